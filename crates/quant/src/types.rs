//! The element types, with the numbers that GGUF files store for them.

use std::ffi::CStr;
use std::fmt;

#[derive(Clone, Copy)]
struct Block {
    /// Its length is 2 to this power, which lets the compiler divide by shifting.
    len_bits: u8,
    bytes: u16,
}

macro_rules! types {
    ($($variant:ident = $id:literal, $name:literal, $block_len:literal, $block_bytes:literal;)*) => {
        /// How a tensor's elements are stored. A plain number counts as a block of one.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Type {
            $($variant = $id,)*
        }

        impl Type {
            pub const ALL: &[Type] = &[$(Type::$variant,)*];

            /// `None` for an unknown or retired number.
            #[inline]
            pub const fn from_id(id: u32) -> Option<Type> {
                match id {
                    $($id => Some(Type::$variant),)*
                    _ => None,
                }
            }

            pub const fn name(self) -> &'static CStr {
                match self {
                    $(Type::$variant => $name,)*
                }
            }
        }

        /// By id. A `match` compiles to indirect jumps, and these are asked of every operand.
        const BLOCKS: [Block; 64] = {
            let mut blocks = [Block { len_bits: 0, bytes: 0 }; _];
            $(
                assert!(u32::is_power_of_two($block_len));
                blocks[$id] = Block { len_bits: u32::ilog2($block_len) as u8, bytes: $block_bytes };
            )*
            blocks
        };
    };
}

types! {
    F32 = 0, c"f32", 1, 4;
    F16 = 1, c"f16", 1, 2;
    Q4_0 = 2, c"q4_0", 32, 18;
    Q4_1 = 3, c"q4_1", 32, 20;
    Q5_0 = 6, c"q5_0", 32, 22;
    Q5_1 = 7, c"q5_1", 32, 24;
    Q8_0 = 8, c"q8_0", 32, 34;
    Q8_1 = 9, c"q8_1", 32, 36;
    Q2_K = 10, c"q2_K", 256, 84;
    Q3_K = 11, c"q3_K", 256, 110;
    Q4_K = 12, c"q4_K", 256, 144;
    Q5_K = 13, c"q5_K", 256, 176;
    Q6_K = 14, c"q6_K", 256, 210;
    Q8_K = 15, c"q8_K", 256, 292;
    IQ2_XXS = 16, c"iq2_xxs", 256, 66;
    IQ2_XS = 17, c"iq2_xs", 256, 74;
    IQ3_XXS = 18, c"iq3_xxs", 256, 98;
    IQ1_S = 19, c"iq1_s", 256, 50;
    IQ4_NL = 20, c"iq4_nl", 32, 18;
    IQ3_S = 21, c"iq3_s", 256, 110;
    IQ2_S = 22, c"iq2_s", 256, 82;
    IQ4_XS = 23, c"iq4_xs", 256, 136;
    I8 = 24, c"i8", 1, 1;
    I16 = 25, c"i16", 1, 2;
    I32 = 26, c"i32", 1, 4;
    I64 = 27, c"i64", 1, 8;
    F64 = 28, c"f64", 1, 8;
    IQ1_M = 29, c"iq1_m", 256, 56;
    BF16 = 30, c"bf16", 1, 2;
    TQ1_0 = 34, c"tq1_0", 256, 54;
    TQ2_0 = 35, c"tq2_0", 256, 66;
    MXFP4 = 39, c"mxfp4", 32, 17;
    NVFP4 = 40, c"nvfp4", 64, 36;
    Q1_0 = 41, c"q1_0", 128, 18;
    Q2_0 = 42, c"q2_0", 64, 18;
    F8_E4M3 = 43, c"f8_e4m3", 1, 1;
}

impl Type {
    #[inline]
    pub const fn id(self) -> u32 {
        self as u32
    }

    /// Elements in one block.
    #[inline]
    pub const fn block_len(self) -> usize {
        1 << BLOCKS[self as usize].len_bits
    }

    #[inline]
    pub const fn block_bytes(self) -> usize {
        BLOCKS[self as usize].bytes as usize
    }

    #[inline]
    pub const fn is_quantized(self) -> bool {
        self.block_len() > 1
    }

    /// Bytes that hold `len` elements, which must be whole blocks.
    #[inline]
    pub const fn row_bytes(self, len: usize) -> usize {
        len / self.block_len() * self.block_bytes()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name().to_string_lossy())
    }
}
