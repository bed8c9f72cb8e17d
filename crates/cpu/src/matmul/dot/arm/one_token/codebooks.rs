//! The codebook types for [`super::integers`]'s method, since their scales too are whole multiples of one unit.
//!
//! The vector units are the busy ones. So the integer units take the indices straight from the block, and the signs come
//! from a table like the entries. `rggml_quant::blocks` describes the layouts.

use super::integers::{Whole, widen};
use super::read;
use crate::matmul::arm::registers::unrolled;
use crate::matmul::formats::*;
use crate::simd::in_vector;
use bytemuck::{Zeroable, cast};
use rggml_quant::blocks::BlockIq1M;
use rggml_quant::codebook;
use std::arch::aarch64::*;

/// For each byte, -1 where it has a bit and 1 elsewhere. Then the same for seven bits, whose eighth makes the count even.
static SIGNS: [[i8; 8]; 256 + 128] = {
    let (mut signs, mut i) = ([[1; 8]; _], 0);
    while i < 8 * signs.len() {
        let low = (i / 8 % 256) as u8;
        let bits = if i / 8 < 256 { low } else { low | (low.count_ones() as u8) << 7 };
        signs[i / 8][i % 8] = 1 - 2 * (bits >> (i % 8) & 1) as i8;
        i += 1;
    }
    signs
};

#[inline(always)]
fn even_signs(bits: u32) -> [i8; 8] {
    SIGNS[256 + bits as usize % 128]
}

/// A quad's vectors, from the entries that `eight(i)` gives for each eight weights.
#[inline(always)]
fn join(eight: impl Fn(usize) -> [i8; 8]) -> [int8x16_t; 8] {
    let mut vectors = [int8x16_t::zeroed(); 8];
    unrolled!(part < 4 => {
        unrolled!(half < 2 => {
            let vector = 2 * part + half;
            // SAFETY: the target has NEON.
            vectors[vector] = unsafe { vcombine_s8(cast(eight(2 * vector)), cast(eight(2 * vector + 1))) };
        });
    });
    vectors
}

#[inline(always)]
fn signed(magnitudes: impl Fn(usize) -> [i8; 8], signs: impl Fn(usize) -> [i8; 8]) -> [int8x16_t; 8] {
    let (mut codes, signs) = (join(magnitudes), join(signs));
    for (codes, signs) in codes.iter_mut().zip(signs) {
        // SAFETY: the target has NEON.
        *codes = unsafe { vmulq_s8(*codes, signs) };
    }
    codes
}

/// `2 * field + 1` for the field in each byte.
#[inline(always)]
fn odd(fields: u64) -> [[int16x4_t; 2]; 2] {
    [widen(cast(in_vector(fields << 1 | 0x0101_0101_0101_0101))); 2]
}

/// Gives a byte to each nibble.
#[inline(always)]
fn spread_nibbles(nibbles: u32) -> u64 {
    let pairs = (u64::from(nibbles) | u64::from(nibbles) << 16) & 0x0000_FFFF_0000_FFFF;
    let bytes = (pairs | pairs << 8) & 0x00FF_00FF_00FF_00FF;
    (bytes | bytes << 4) & 0x0F0F_0F0F_0F0F_0F0F
}

/// The top nibbles of four bytes, `step` apart.
#[inline(always)]
fn top_nibbles(bytes: &[u8], step: usize) -> u64 {
    u64::from(u32::from_le_bytes([bytes[0], bytes[step], bytes[2 * step], bytes[3 * step]]) >> 4 & 0x0F0F_0F0F)
}

macro_rules! whole {
    ($ty:ident, $group:literal, $factor:literal, |$block:ident, $quad:ident| $scales:expr, $codes:expr) => {
        impl Whole for $ty {
            type Codes = Signed<$group>;
            const UNITS: usize = 0;
            const FACTOR: f32 = $factor;

            #[inline(always)]
            fn factors($block: &[u8], $quad: usize) -> [[int16x4_t; 2]; 2] {
                odd($scales)
            }

            #[inline(always)]
            fn quad_codes($block: &[u8], $quad: usize) -> [int8x16_t; 8] {
                $codes
            }
        }
    };
}

whole!(IQ2_XXS, 32, 0.125, |block, quad| top_nibbles(&block[9 + 32 * quad..], 8), {
    let part = |i: usize| read::<u64>(block, 2 + 32 * quad + i / 4 * 8);
    let entry = |i: usize| codebook::IQ2_XXS.points[(part(i) >> (i % 4 * 8)) as usize % 256];
    signed(entry, |i| even_signs((part(i) >> (32 + i % 4 * 7)) as u32))
});

whole!(IQ2_XS, 16, 0.125, |block, quad| spread_nibbles(read(block, 66 + 4 * quad)), {
    let word = |i: usize| (read::<u64>(block, 2 + 32 * quad + i / 4 * 8) >> (i % 4 * 16)) as u32;
    signed(|i| codebook::IQ2_XS.points[word(i) as usize % 512], |i| even_signs(word(i) >> 9))
});

whole!(IQ2_S, 16, 0.125, |block, quad| spread_nibbles(read(block, 74 + 4 * quad)), {
    let high = |i: usize| (read::<u32>(block, 66 + 4 * quad) >> (2 * i)) as usize % 4;
    let entry = |i: usize| codebook::IQ2_S.points[usize::from(block[2 + 16 * quad + i]) | high(i) << 8];
    signed(entry, |i| SIGNS[usize::from(block[34 + 16 * quad + i])])
});

whole!(IQ3_XXS, 32, 0.25, |block, quad| top_nibbles(&block[69 + 16 * quad..], 4), {
    let entry = |i: usize| codebook::IQ3_XXS.points[usize::from(block[2 + 32 * quad + i])];
    let signs = |i: usize| even_signs(read::<u32>(block, 66 + 16 * quad + i / 4 * 4) >> (i % 4 * 7));
    signed(|i| cast([entry(2 * i), entry(2 * i + 1)]), signs)
});

whole!(IQ3_S, 32, 1.0, |block, quad| spread_nibbles(read::<u16>(block, 106 + 2 * quad).into()), {
    let high = |i: usize| (read::<u32>(block, 66 + 4 * quad) >> i) as usize % 2;
    let entry = |i: usize| codebook::IQ3_S.points[usize::from(block[2 + 32 * quad + i]) | high(i) << 8];
    signed(|i| cast([entry(2 * i), entry(2 * i + 1)]), |i| SIGNS[usize::from(block[74 + 16 * quad + i])])
});

/// The IQ1 types count eighths. Each entry is shifted by one of those, down if its flag is set.
#[inline(always)]
fn shifted(index: impl Fn(usize) -> usize, two_flags: impl Fn(usize) -> usize) -> [int8x16_t; 8] {
    static SHIFTS: [[[i8; 8]; 2]; 4] = [[[1; 8], [1; 8]], [[-1; 8], [1; 8]], [[1; 8], [-1; 8]], [[-1; 8], [-1; 8]]];
    let mut codes = join(|i| codebook::IQ1.points[index(i)]);
    for (vector, codes) in codes.iter_mut().enumerate() {
        // SAFETY: the target has NEON.
        *codes = unsafe { vmlaq_s8(cast(SHIFTS[two_flags(vector) % 4]), *codes, vdupq_n_s8(8)) };
    }
    codes
}

whole!(IQ1_S, 32, 0.125, |block, quad| top_nibbles(&block[35 + 8 * quad..], 2) & 0x0707_0707, {
    let word = |part: usize| usize::from(read::<u16>(block, 34 + 8 * quad + 2 * part));
    let index = |i: usize| usize::from(block[2 + 16 * quad + i]) | (word(i / 4) >> (i % 4 * 3) & 7) << 8;
    shifted(index, |vector| 3 * (word(vector / 2) >> 15))
});

impl Whole for IQ1_M {
    type Codes = Signed<16>;
    const UNITS: usize = 48;
    const FACTOR: f32 = 0.125;

    #[inline(always)]
    fn unit(block: &[u8]) -> u16 {
        read::<BlockIq1M>(block, 0).d().to_bits()
    }

    #[inline(always)]
    fn factors(block: &[u8], quad: usize) -> [[int16x4_t; 2]; 2] {
        let words = u64::from(read::<u32>(block, Self::UNITS + 4 * quad));
        let fours = (words | words << 16) & 0x0000_0FFF_0000_0FFF;
        let twos = (fours | fours << 10) & 0x003F_003F_003F_003F;
        odd((twos | twos << 5) & 0x0707_0707_0707_0707)
    }

    #[inline(always)]
    fn quad_codes(block: &[u8], quad: usize) -> [int8x16_t; 8] {
        let nibble = |i: usize| (read::<u64>(block, 32 + 8 * quad) >> (4 * i)) as usize % 16;
        let index = |i: usize| usize::from(block[16 * quad + i]) | (nibble(i) & 7) << 8;
        shifted(index, |vector| nibble(2 * vector) >> 3 | nibble(2 * vector + 1) >> 3 << 1)
    }
}
