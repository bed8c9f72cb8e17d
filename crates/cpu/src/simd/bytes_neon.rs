//! Byte operations in pairs of NEON registers.

use super::neon::{F32x4, widen_f16};
use super::{Bytes, Floats, Neon};
use bytemuck::{cast, pod_read_unaligned};
use std::arch::aarch64::*;
use std::arch::asm;
use std::ops::{Add, Mul};

#[derive(Clone, Copy)]
pub struct F32x8(pub(crate) F32x4, pub(crate) F32x4);

impl Add for F32x8 {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        F32x8(self.0 + other.0, self.1 + other.1)
    }
}

impl Mul for F32x8 {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        F32x8(self.0 * other.0, self.1 * other.1)
    }
}

impl F32x8 {
    #[inline(always)]
    pub(crate) fn from_i32([low, high]: [int32x4_t; 2]) -> F32x8 {
        // SAFETY: the target has NEON.
        unsafe { F32x8(F32x4(vcvtq_f32_s32(low)), F32x4(vcvtq_f32_s32(high))) }
    }
}

#[inline(always)]
fn load_half(bytes: &[u8]) -> uint8x16_t {
    pod_read_unaligned(&bytes[..16])
}

/// Between 2²³ and 2²⁴, a float's bits count in ones. Adding an integer to those of this one and then subtracting it
/// spares a conversion, which takes two turns of the one unit that has it.
pub const ORIGIN: f32 = 12_582_912.0;

#[inline(always)]
fn origin() -> F32x4 {
    F32x4(cast([ORIGIN; 4]))
}

#[inline(always)]
fn above_origin(numbers: int16x8_t) -> [F32x4; 2] {
    let (low, high);
    // SAFETY: it touches only registers. With intrinsics, the compiler widens before it adds.
    unsafe {
        asm!(
            "saddw {low:v}.4s, {bits:v}.4s, {numbers:v}.4h",
            "saddw2 {high:v}.4s, {bits:v}.4s, {numbers:v}.8h",
            low = out(vreg) low, high = lateout(vreg) high, bits = in(vreg) origin().0, numbers = in(vreg) numbers,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    [F32x4(low), F32x4(high)]
}

/// Keeps the compiler from moving the work that made the word to the vector units, which are the busy ones.
#[inline(always)]
fn in_vector(word: u64) -> uint16x4_t {
    let vector;
    // SAFETY: it touches only registers.
    unsafe {
        asm!("fmov {:d}, {}", lateout(vreg) vector, in(reg) word, options(pure, nomem, nostack, preserves_flags));
    }
    vector
}

// Every block is sound because the target has NEON, and the one pointer is to a slice of the right length.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Bytes for Neon {
    type Codes = [uint8x16_t; 2];
    type Eight = F32x8;

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> Self::Codes {
        [load_half(bytes), load_half(&bytes[16..])]
    }

    #[inline(always)]
    fn store(self, [low, high]: Self::Codes, bytes: &mut [u8]) {
        bytes[..16].copy_from_slice(&cast::<_, [u8; 16]>(low));
        bytes[16..32].copy_from_slice(&cast::<_, [u8; 16]>(high));
    }

    #[inline(always)]
    fn nibbles(self, bytes: &[u8]) -> Self::Codes {
        let bytes = load_half(bytes);
        unsafe { [vandq_u8(bytes, vdupq_n_u8(15)), vshrq_n_u8::<4>(bytes)] }
    }

    #[inline(always)]
    fn field(self, [low, high]: Self::Codes, from: usize, width: usize, to: usize) -> Self::Codes {
        unsafe {
            let (distance, mask) = (vdupq_n_s8(to as i8 - from as i8), vdupq_n_u8((((1 << width) - 1) << to) as u8));
            let [low, high] =
                if from == to { [low, high] } else { [vshlq_u8(low, distance), vshlq_u8(high, distance)] };
            // The shift alone clears the rest when the field is the top of the byte.
            if to == 0 && from + width == 8 { [low, high] } else { [vandq_u8(low, mask), vandq_u8(high, mask)] }
        }
    }

    #[inline(always)]
    fn above_nibble(self, nibbles: Self::Codes, tops: Self::Codes, from: usize, width: usize) -> Self::Codes {
        let tops = if from == 0 { tops } else { self.field(tops, from, 8 - from, 0) };
        self.field(
            unsafe { [vsliq_n_u8::<4>(nibbles[0], tops[0]), vsliq_n_u8::<4>(nibbles[1], tops[1])] },
            0,
            4 + width,
            0,
        )
    }

    #[inline(always)]
    fn or(self, a: Self::Codes, b: Self::Codes) -> Self::Codes {
        unsafe { [vorrq_u8(a[0], b[0]), vorrq_u8(a[1], b[1])] }
    }

    #[inline(always)]
    fn xor(self, a: Self::Codes, b: Self::Codes) -> Self::Codes {
        unsafe { [veorq_u8(a[0], b[0]), veorq_u8(a[1], b[1])] }
    }

    #[inline(always)]
    fn add(self, a: Self::Codes, b: Self::Codes) -> Self::Codes {
        unsafe { [vaddq_u8(a[0], b[0]), vaddq_u8(a[1], b[1])] }
    }

    #[inline(always)]
    fn has_bits(self, a: Self::Codes, b: Self::Codes) -> Self::Codes {
        unsafe { [vtstq_u8(a[0], b[0]), vtstq_u8(a[1], b[1])] }
    }

    #[inline(always)]
    fn own_pairs(self, [low, high]: Self::Codes) -> Self::Codes {
        let shifts = cast([[0i8, -2, -4, -6]; 4]);
        self.field(unsafe { [vshlq_u8(low, shifts), vshlq_u8(high, shifts)] }, 0, 2, 0)
    }

    #[inline(always)]
    fn multiply(self, codes: Self::Codes, factors: Self::Codes) -> Self::Codes {
        unsafe { [vmulq_u8(codes[0], factors[0]), vmulq_u8(codes[1], factors[1])] }
    }

    #[inline(always)]
    fn greater(self, a: Self::Codes, b: Self::Codes) -> Self::Codes {
        unsafe { [vcgtq_s8(cast(a[0]), cast(b[0])), vcgtq_s8(cast(a[1]), cast(b[1]))] }
    }

    #[inline(always)]
    fn join_4(self, words: [u64; 4]) -> Self::Codes {
        cast(words)
    }

    #[inline(always)]
    fn join_8(self, words: [u32; 8]) -> Self::Codes {
        cast(words)
    }

    #[inline(always)]
    fn spread_bits(self, bytes: &[u8], value: u8) -> Self::Codes {
        const ONES: u64 = 0x0101_0101_0101_0101;
        unsafe {
            let word = vreinterpretq_u8_u32(vdupq_n_u32(pod_read_unaligned(&bytes[..4])));
            let bits = cast([0x8040_2010_0804_0201_u64; 2]);
            let spread = |from: [u64; 2]| vandq_u8(vtstq_u8(vqtbl1q_u8(word, cast(from)), bits), vdupq_n_u8(value));
            [spread([0, ONES]), spread([2 * ONES, 3 * ONES])]
        }
    }

    #[inline(always)]
    fn lookup(self, table: &[i8; 16], [low, high]: Self::Codes) -> Self::Codes {
        unsafe { [vqtbl1q_u8(cast(*table), low), vqtbl1q_u8(cast(*table), high)] }
    }

    #[inline(always)]
    fn pick(self, bytes: &[u8], indices: Self::Codes) -> Self::Codes {
        self.lookup(bytemuck::from_bytes(&bytes[..16]), indices)
    }

    #[inline(always)]
    fn swap_middle_quarters(self, codes: Self::Codes) -> Self::Codes {
        let [a, b, c, d]: [u64; 4] = cast(codes);
        cast([a, c, b, d])
    }

    #[inline(always)]
    fn unzip_words(self, both: [Self::Codes; 2]) -> [Self::Codes; 2] {
        let [a, b, c, d]: [uint32x4_t; 4] = cast(both);
        unsafe { cast([vuzp1q_u32(a, b), vuzp1q_u32(c, d), vuzp2q_u32(a, b), vuzp2q_u32(c, d)]) }
    }

    #[inline(always)]
    fn spread_sevens(self, [low, high]: Self::Codes) -> Self::Codes {
        let spread = |words: uint32x4_t| unsafe {
            let pairs = cast(vsliq_n_u32::<16>(words, vshrq_n_u32::<14>(words)));
            vandq_u8(cast(vsliq_n_u16::<8>(pairs, vshrq_n_u16::<7>(pairs))), vdupq_n_u8(0x7F))
        };
        [spread(cast(low)), spread(cast(high))]
    }

    #[inline(always)]
    fn zip(self, even: Self::Codes, odd: Self::Codes) -> [Self::Codes; 2] {
        let zip = |i: usize| unsafe { [vzip1q_u8(even[i], odd[i]), vzip2q_u8(even[i], odd[i])] };
        [zip(0), zip(1)]
    }

    #[inline(always)]
    fn odd_bytes(self, [a, b]: [Self::Codes; 2]) -> Self::Codes {
        unsafe { [vuzp2q_u8(a[0], a[1]), vuzp2q_u8(b[0], b[1])] }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x8 {
        self.load_eight(&[value; 8])
    }

    #[inline(always)]
    fn load_eight(self, values: &[f32; 8]) -> F32x8 {
        let [low, high] = cast(*values);
        F32x8(F32x4(low), F32x4(high))
    }

    #[inline(always)]
    fn to_array(self, eight: F32x8) -> [f32; 8] {
        cast([eight.0.0, eight.1.0])
    }

    #[inline(always)]
    fn mul_add(self, a: F32x8, b: F32x8, addend: F32x8) -> F32x8 {
        F32x8(a.0.mul_add(b.0, addend.0), a.1.mul_add(b.1, addend.1))
    }

    #[inline(always)]
    fn splat_f16(self, bytes: &[u8]) -> F32x8 {
        let half: u16 = pod_read_unaligned(&bytes[..2]);
        let value;
        // Converting one value takes half the time of four, and a product can take its factor from a lane.
        unsafe {
            asm!("fcvt {:s}, {:h}", lateout(vreg) value, in(vreg) half, options(pure, nomem, nostack, preserves_flags));
        }
        self.splat(value)
    }

    #[inline(always)]
    fn gather_f16(self, blocks: &[u8], offset: usize, stride: usize) -> F32x8 {
        let mut words = [0; 2];
        macro_rules! insert {
            ($($block:literal)*) => {$(
                if blocks.len() >= ($block + 1) * stride {
                    let half: u16 = pod_read_unaligned(&blocks[$block * stride + offset..][..2]);
                    words[$block / 4] |= u64::from(half) << ($block % 4 * 16);
                }
            )*};
        }
        insert!(0 1 2 3 4 5 6 7);
        F32x8(F32x4(widen_f16(in_vector(words[0]))), F32x4(widen_f16(in_vector(words[1]))))
    }

    #[inline(always)]
    fn widen_u8(self, bytes: u64) -> F32x8 {
        let [low, high] = above_origin(cast(unsafe { vmovl_u8(cast(in_vector(bytes))) }));
        F32x8(low - origin(), high - origin())
    }

    #[inline(always)]
    fn widen_i8(self, bytes: u64) -> F32x8 {
        let [low, high] = above_origin(unsafe { vmovl_s8(vcreate_s8(bytes)) });
        F32x8(low - origin(), high - origin())
    }

    #[inline(always)]
    fn scale_halves(self, [first, last]: [u64; 2], units: &[u8]) -> [F32x8; 2] {
        let pair: f32 = pod_read_unaligned(&units[..4]);
        let units = widen_f16(cast([pair, 0.0]));
        let halves = |word| unsafe {
            let [low, high] = above_origin(cast(vmovl_u8(cast(in_vector(word)))));
            [vmulq_laneq_f32::<0>((low - origin()).0, units), vmulq_laneq_f32::<1>((origin() - high).0, units)]
        };
        let ([a, b], [c, d]) = (halves(first), halves(last));
        [F32x8(F32x4(a), F32x4(c)), F32x8(F32x4(b), F32x4(d))]
    }

    #[inline(always)]
    fn field_of_words(self, words: [u32; 8], from: usize, width: usize) -> F32x8 {
        F32x8::from_i32(cast(words.map(|word| word >> from & ((1 << width) - 1))))
    }

    #[inline(always)]
    fn widen_fields(self, word: u32, width: usize) -> F32x8 {
        let w = width as i32;
        let four = |first: i32| unsafe {
            let shifts = cast([-first * w, -(first + 1) * w, -(first + 2) * w, -(first + 3) * w]);
            vreinterpretq_s32_u32(vandq_u32(vshlq_u32(vdupq_n_u32(word), shifts), vdupq_n_u32((1 << w) - 1)))
        };
        F32x8::from_i32([four(0), four(4)])
    }
}
