//! The byte operations that unpack quantised weights, 32 at a time.

use std::ops::{Add, Mul};

/// Proof that the CPU has the instructions. The widths suit block formats, whatever the registers' own.
///
/// Functions that take a slice read its start, and panic if it is too short. Constant lengths fold the check away.
pub trait Bytes: Copy {
    /// 32 bytes.
    type Codes: Copy;
    /// Eight `f32`.
    type Eight: Copy + Add<Output = Self::Eight> + Mul<Output = Self::Eight>;

    fn load(self, bytes: &[u8]) -> Self::Codes;
    fn store(self, codes: Self::Codes, bytes: &mut [u8]);
    /// The low halves of 16 bytes, and then the high halves.
    fn nibbles(self, bytes: &[u8]) -> Self::Codes;
    /// Moves `width` bits of each byte from bit `from` to bit `to`, and clears the rest.
    fn field(self, codes: Self::Codes, from: usize, width: usize, to: usize) -> Self::Codes;
    /// The low four bits of `nibbles`, with `width` bits of `tops` from bit `from` above them.
    #[inline(always)]
    fn above_nibble(self, nibbles: Self::Codes, tops: Self::Codes, from: usize, width: usize) -> Self::Codes {
        self.or(self.field(nibbles, 0, 4, 0), self.field(tops, from, width, 4))
    }
    fn or(self, a: Self::Codes, b: Self::Codes) -> Self::Codes;
    fn xor(self, a: Self::Codes, b: Self::Codes) -> Self::Codes;
    /// Wraps.
    fn add(self, a: Self::Codes, b: Self::Codes) -> Self::Codes;
    /// Wraps. Each pair of bytes has one factor.
    fn multiply(self, codes: Self::Codes, factors: Self::Codes) -> Self::Codes;
    /// Wraps.
    #[inline(always)]
    fn times_power_of_three(self, codes: Self::Codes, exponent: usize) -> Self::Codes {
        self.multiply(codes, self.load(&[3u8.pow(exponent as u32); 32]))
    }
    /// -1 where `a` is greater as a signed byte, and otherwise zero.
    fn greater(self, a: Self::Codes, b: Self::Codes) -> Self::Codes;
    /// -1 where `codes` has the one bit that `bits` has, and otherwise zero.
    fn has_bits(self, codes: Self::Codes, bits: Self::Codes) -> Self::Codes;
    /// The two bits from bit `i % 4 * 2` of each byte `i`.
    #[inline(always)]
    fn own_pairs(self, codes: Self::Codes) -> Self::Codes {
        let (low, high) =
            (self.load([[1, 4, 16, 64]; 8].as_flattened()), self.load([[2, 8, 32, 128]; 8].as_flattened()));
        self.or(self.field(self.has_bits(codes, low), 0, 1, 0), self.field(self.has_bits(codes, high), 1, 1, 1))
    }
    /// The bytes of four words, which may each come from a table.
    fn join_4(self, words: [u64; 4]) -> Self::Codes;
    fn join_8(self, words: [u32; 8]) -> Self::Codes;
    /// Byte `i` is `value` if bit `i` of the four bytes is set, and otherwise zero.
    fn spread_bits(self, bytes: &[u8], value: u8) -> Self::Codes;
    /// Negates byte `i` if bit `i` of the four bytes is set.
    #[inline(always)]
    fn negate(self, codes: Self::Codes, bytes: &[u8]) -> Self::Codes {
        let masks = self.spread_bits(bytes, 0xFF);
        self.xor(self.add(codes, masks), masks)
    }
    /// Replaces each byte below 16 with its entry, and 0x80 with zero.
    fn lookup(self, table: &[i8; 16], codes: Self::Codes) -> Self::Codes;
    /// The same, with 16 bytes of weights for the table.
    fn pick(self, bytes: &[u8], indices: Self::Codes) -> Self::Codes;
    fn swap_middle_quarters(self, codes: Self::Codes) -> Self::Codes;
    /// The even 32-bit words, and the odd ones.
    fn unzip_words(self, both: [Self::Codes; 2]) -> [Self::Codes; 2];
    /// Gives a byte to each of the four fields of seven bits that start a 32-bit word.
    fn spread_sevens(self, words: Self::Codes) -> Self::Codes;
    /// A byte of each in turn.
    fn zip(self, even: Self::Codes, odd: Self::Codes) -> [Self::Codes; 2];
    fn odd_bytes(self, pairs: [Self::Codes; 2]) -> Self::Codes;

    fn splat(self, value: f32) -> Self::Eight;
    fn load_eight(self, values: &[f32; 8]) -> Self::Eight;
    fn to_array(self, eight: Self::Eight) -> [f32; 8];
    fn mul_add(self, a: Self::Eight, b: Self::Eight, addend: Self::Eight) -> Self::Eight;
    fn splat_f16(self, bytes: &[u8]) -> Self::Eight;
    /// The `f16` at `offset` in each of up to eight blocks of `stride` bytes, and zero for the missing blocks.
    fn gather_f16(self, blocks: &[u8], offset: usize, stride: usize) -> Self::Eight;
    fn widen_u8(self, bytes: u64) -> Self::Eight;
    fn widen_i8(self, bytes: u64) -> Self::Eight;

    /// The low four bytes of both words times one `f16`, and their high four times minus the next.
    #[inline(always)]
    fn scale_halves(self, [first, last]: [u64; 2], units: &[u8]) -> [Self::Eight; 2] {
        let (low, high) = (first & 0xFFFF_FFFF | last << 32, first >> 32 | last >> 32 << 32);
        let negated = self.splat_f16(&units[2..]) * self.splat(-1.0);
        [self.widen_u8(low) * self.splat_f16(units), self.widen_u8(high) * negated]
    }

    /// The `width` bits from bit `from` of each word.
    fn field_of_words(self, words: [u32; 8], from: usize, width: usize) -> Self::Eight;
    /// Eight unsigned fields of `width` bits, from the lowest.
    fn widen_fields(self, word: u32, width: usize) -> Self::Eight;
}
