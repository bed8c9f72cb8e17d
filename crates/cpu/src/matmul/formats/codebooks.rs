//! The IQ1, IQ2 and IQ3 formats, whose codes are runs of eight or four from a codebook.
//!
//! `rggml_quant::blocks` describes their layouts.

use super::lookup::{from_zero, pack};
use super::*;
use bytemuck::cast;
use rggml_quant::blocks::BlockIq1M;
use rggml_quant::codebook::{self, Codebook};
use std::ptr::read_volatile;

/// The layout of a small codebook of magnitudes, whose flags are signs.
macro_rules! signed {
    ($codebook:path) => {
        Layout::Codebook(
            ByteCodebook::of(&$codebook.points, Flags::Negate),
            Some(PackedCodebook::of(&$codebook, &const { pack(&$codebook) })),
        )
    };
}

/// A superblock's flags, a bit for each weight, and then its indices as `u16`.
#[repr(align(32))]
pub struct Indices {
    _bytes: [u8; 5 * PART],
}

impl Indices {
    #[inline(always)]
    pub fn put<B: Bytes, const N: usize>(b: B, room: &mut MaybeUninit<Indices>, vectors: [B::Codes; N]) -> &[u8] {
        // Otherwise the compiler breaks the room up into a variable for each index.
        let start = std::hint::black_box(room.as_mut_ptr()).cast::<[u8; PART]>();
        const { assert!(N * PART <= size_of::<Indices>()) };
        for i in 0..N {
            let mut bytes = [0; PART];
            b.store(vectors[i], &mut bytes);
            // SAFETY: the room is long enough.
            unsafe { start.add(i).write(bytes) };
        }
        // SAFETY: these bytes have just been written.
        unsafe { std::slice::from_raw_parts(start.cast(), N * PART) }
    }

    /// An index into `N` entries.
    #[inline(always)]
    fn index<const N: usize>(indices: &[u8], number: usize) -> usize {
        #[derive(Clone, Copy)]
        #[repr(C, packed)]
        struct Unaligned(u16);
        let bytes = &indices[PART + 2 * number..][..2];
        // SAFETY: the slice has the bytes. The compiler would take the index out of a vector, which costs more than a load.
        unsafe {
            match N {
                256 => read_volatile(&bytes[0]).into(),
                _ => usize::from(read_volatile(bytes.as_ptr().cast::<Unaligned>()).0) % N,
            }
        }
    }
}

/// `width` bits for each of 32 indices, where those of index `i` start at bit `first(i)` of 16 bytes.
#[inline(always)]
fn high_bits<B: Bytes>(b: B, source: &[u8], width: usize, first: impl Fn(usize) -> usize) -> B::Codes {
    let mut highs = b.load(&[0; PART]);
    macro_rules! bits {
        ($($bit:literal)*) => {$(
            if $bit < width {
                let holders = b.pick(source, bytes(b, |i| (first(i) + $bit) / 8));
                let is_set = b.has_bits(holders, bytes(b, |i| 1 << ((first(i) + $bit) % 8)));
                highs = b.or(highs, b.field(is_set, $bit, 1, $bit));
            }
        )*};
    }
    bits!(0 1 2);
    highs
}

#[inline(always)]
fn four_entries<B: Bytes, const N: usize>(b: B, book: &Codebook<8, N>, indices: &[u8], part: usize) -> B::Codes {
    let entry = |i| cast(book.points[Indices::index::<N>(indices, 4 * part + i)]);
    b.join_4([entry(0), entry(1), entry(2), entry(3)])
}

#[inline(always)]
fn eight_entries<B: Bytes, const N: usize>(b: B, book: &Codebook<4, N>, indices: &[u8], part: usize) -> B::Codes {
    let entry = |i| cast(book.points[Indices::index::<N>(indices, 8 * part + i)]);
    b.join_8([entry(0), entry(1), entry(2), entry(3), entry(4), entry(5), entry(6), entry(7)])
}

/// Completes the seven signs in each byte with the eighth, which makes the number of negative weights even.
#[inline(always)]
fn with_parity<B: Bytes>(b: B, signs: B::Codes) -> B::Codes {
    const PARITY: [i8; 16] = [0, -128, -128, 0, -128, 0, 0, -128, -128, 0, 0, -128, 0, -128, -128, 0];
    b.or(signs, b.lookup(&PARITY, b.xor(b.field(signs, 0, 4, 0), b.field(signs, 4, 4, 0))))
}

/// `d * unit * (2 * field + 1)`.
#[inline(always)]
fn odd_multiples<B: Bytes>(b: B, fields: B::Eight, d: B::Eight, unit: f32) -> B::Eight {
    b.mul_add(fields, b.splat(2.0 * unit), b.splat(unit)) * d
}

/// The top nibbles of eight words.
#[inline(always)]
fn top_nibbles<B: Bytes>(b: B, words: B::Codes) -> B::Eight {
    let mut bytes = [0; PART];
    b.store(words, &mut bytes);
    b.field_of_words(cast(bytes), 28, 4)
}

pub struct IQ2_XXS;

impl Format for IQ2_XXS {
    const TYPE: Type = Type::IQ2_XXS;
    type Coding = Signed<32>;
    const LAYOUT: Layout = signed!(codebook::IQ2_XXS);

    #[inline(always)]
    fn indices<B: Bytes>(b: B, superblock: &[u8]) -> [B::Codes; 5] {
        let [indices, signs] = b.unzip_words([b.load(&superblock[2..]), b.load(&superblock[34..])]);
        let [first, last] = b.zip(indices, b.load(&[0; PART]));
        [with_parity(b, b.spread_sevens(signs)), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, indices: &[u8], part: usize) -> B::Codes {
        b.negate(four_entries(b, &codebook::IQ2_XXS, indices, part), &indices[4 * part..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        let [_, words] = b.unzip_words([b.load(&superblock[2..]), b.load(&superblock[34..])]);
        odd_multiples(b, top_nibbles(b, words), b.splat_f16(superblock), 0.125)
    }
}

pub struct IQ2_XS;

impl Format for IQ2_XS {
    const TYPE: Type = Type::IQ2_XS;
    type Coding = Signed<16>;
    const LAYOUT: Layout = signed!(codebook::IQ2_XS);

    #[inline(always)]
    fn indices<B: Bytes>(b: B, superblock: &[u8]) -> [B::Codes; 5] {
        let [first, last] = [b.load(&superblock[2..]), b.load(&superblock[34..])];
        [with_parity(b, b.field(b.odd_bytes([first, last]), 1, 7, 0)), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, indices: &[u8], part: usize) -> B::Codes {
        b.negate(four_entries(b, &codebook::IQ2_XS, indices, part), &indices[4 * part..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        odd_multiples(b, b.widen_fields(read(superblock, 66 + 4 * octet), 4), b.splat_f16(superblock), 0.125)
    }
}

pub struct IQ2_S;

impl Format for IQ2_S {
    const TYPE: Type = Type::IQ2_S;
    type Coding = Signed<16>;
    const LAYOUT: Layout = signed!(codebook::IQ2_S);

    #[inline(always)]
    fn indices<B: Bytes>(b: B, superblock: &[u8]) -> [B::Codes; 5] {
        let [first, last] = b.zip(b.load(&superblock[2..]), high_bits(b, &superblock[66..], 2, |i| 2 * i));
        [b.load(&superblock[34..]), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, indices: &[u8], part: usize) -> B::Codes {
        b.negate(four_entries(b, &codebook::IQ2_S, indices, part), &indices[4 * part..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        odd_multiples(b, b.widen_fields(read(superblock, 74 + 4 * octet), 4), b.splat_f16(superblock), 0.125)
    }
}

pub struct IQ3_XXS;

impl Format for IQ3_XXS {
    const TYPE: Type = Type::IQ3_XXS;
    type Coding = Signed<32>;
    const LAYOUT: Layout = signed!(codebook::IQ3_XXS);

    #[inline(always)]
    fn indices<B: Bytes>(b: B, superblock: &[u8]) -> [B::Codes; 5] {
        let [p, q] = b.zip(b.load(&superblock[2..]), b.load(&[0; PART]));
        let [r, s] = b.zip(b.load(&superblock[34..]), b.load(&[0; PART]));
        [with_parity(b, b.spread_sevens(b.load(&superblock[66..]))), p, q, r, s]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, indices: &[u8], part: usize) -> B::Codes {
        b.negate(eight_entries(b, &codebook::IQ3_XXS, indices, part), &indices[4 * part..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        odd_multiples(b, top_nibbles(b, b.load(&superblock[66..])), b.splat_f16(superblock), 0.25)
    }
}

pub struct IQ3_S;

impl Format for IQ3_S {
    const TYPE: Type = Type::IQ3_S;
    type Coding = Narrow<32, 16, false>;
    const LAYOUT: Layout = signed!(codebook::IQ3_S);

    #[inline(always)]
    fn indices<B: Bytes>(b: B, superblock: &[u8]) -> [B::Codes; 5] {
        let [p, q] = b.zip(b.load(&superblock[2..]), b.spread_bits(&superblock[66..], 1));
        let [r, s] = b.zip(b.load(&superblock[34..]), b.spread_bits(&superblock[70..], 1));
        [b.load(&superblock[74..]), p, q, r, s]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, indices: &[u8], part: usize) -> B::Codes {
        let levels = eight_entries(b, &codebook::IQ3_S, indices, part);
        b.add(b.negate(levels, &indices[4 * part..]), b.load(&[16; PART]))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        odd_multiples(b, b.widen_fields(read(superblock, 106), 4), b.splat_f16(superblock), 1.0)
    }
}

/// A group's shift is its bias.
pub struct IQ1_S;

impl IQ1_S {
    #[inline(always)]
    fn group_field<B: Bytes>(b: B, superblock: &[u8], from: usize, width: usize) -> B::Eight {
        b.field_of_words(read::<[u16; 8]>(superblock, 34).map(u32::from), from, width)
    }
}

impl Format for IQ1_S {
    const TYPE: Type = Type::IQ1_S;
    type Coding = Narrow<32, 1, true>;
    const LAYOUT: Layout =
        Layout::Codebook(ByteCodebook::of(&const { from_zero(&codebook::IQ1, 1) }, Flags::None), None);

    #[inline(always)]
    fn indices<B: Bytes>(b: B, superblock: &[u8]) -> [B::Codes; 5] {
        let [first, last] =
            b.zip(b.load(&superblock[2..]), high_bits(b, &superblock[34..], 3, |i| i / 4 * 16 + i % 4 * 3));
        [b.load(&[0; PART]), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, indices: &[u8], part: usize) -> B::Codes {
        b.add(four_entries(b, &codebook::IQ1, indices, part), b.load(&[1; PART]))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], _octet: usize) -> B::Eight {
        odd_multiples(b, Self::group_field(b, superblock, 12, 3), b.splat_f16(superblock), 1.0)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        Self::scales(b, superblock, octet)
            * b.mul_add(Self::group_field(b, superblock, 15, 1), b.splat(-0.25), b.splat(0.125))
    }
}

/// Shifts vary within a group, so codes count eighths.
pub struct IQ1_M;

impl Format for IQ1_M {
    const TYPE: Type = Type::IQ1_M;
    type Coding = Narrow<16, 9, false>;
    const LAYOUT: Layout =
        Layout::Codebook(ByteCodebook::of(&const { from_zero(&codebook::IQ1, 8) }, Flags::Raise(2)), None);

    #[inline(always)]
    fn indices<B: Bytes>(b: B, superblock: &[u8]) -> [B::Codes; 5] {
        let [first, last] = b.zip(b.load(superblock), high_bits(b, &superblock[32..], 3, |i| 4 * i));
        let is_negative = b.has_bits(b.pick(&superblock[32..], bytes(b, |i| i / 2)), bytes(b, |i| 8 << (i % 2 * 4)));
        [b.xor(is_negative, b.load(&[0xFF; PART])), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, indices: &[u8], part: usize) -> B::Codes {
        /// By a level's low two bits.
        const CODES: [i8; 16] = [8, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        let levels = four_entries(b, &codebook::IQ1, indices, part);
        b.add(b.lookup(&CODES, b.field(levels, 0, 2, 0)), b.spread_bits(&indices[4 * part..], 2))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        let words = read::<u32>(superblock, 48 + 4 * octet);
        let d = b.splat_f16(&read::<BlockIq1M>(superblock, 0).d().to_le_bytes());
        odd_multiples(b, b.widen_fields((words & 0xFFF) | words >> 16 << 12, 3), d, 0.125)
    }
}
