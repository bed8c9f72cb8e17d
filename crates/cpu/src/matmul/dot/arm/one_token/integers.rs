//! The method for types whose scales are small integers under one `f16`, as the K types' are.
//!
//! The token has one scale for 256 values, as in ggml. So all of a superblock is summed in integers, and the floats
//! that take a third of the general kernel's time are needed only once for several rows.
//!
//! ```text
//! for each four rows, for each superblock:
//!     for each row:  total = Σ scale[g] * (dot(codes[g], input[g]) + start[g])      four groups g at a time
//!                    minus = Σ minimum[g] * input_sum[g]
//!     sums += token_scale * (d * total - d_min * minus)                             for the four rows at once
//! ```
//!
//! A type has either minimums or an offset, which the start cancels.

use super::{Method, ROWS, Rows, each_row, gather_f16, read};
use crate::matmul::arm::Products;
use crate::matmul::arm::in_order::{self, Vector};
use crate::matmul::arm::registers::{load, unrolled};
use crate::matmul::formats::{Coding, Format, Q2_K, Q3_K, Q6_K};
use crate::matmul::input::{Quantizer, Superblock, arm::quantize_to_one_scale};
use crate::simd::{Bytes, Dotprod, NEON, in_vector, widen_f16};
use bytemuck::{Zeroable, cast};
use std::arch::aarch64::*;
use std::arch::asm;
use std::array::from_fn;

pub trait Whole: Format {
    /// The coding of [`Whole::quad_codes`].
    type Codes: Coding;
    /// Where the `f16` of the scales is. That of the minimums follows it.
    const UNITS: usize;
    /// What that `f16` is multiplied by.
    const FACTOR: f32 = 1.0;
    /// Whether one set of groups can wait while the next is multiplied.
    const HAS_SPARE_REGISTERS: bool = false;

    #[inline(always)]
    fn unit(superblock: &[u8]) -> u16 {
        read(superblock, Self::UNITS)
    }

    /// The scales of a quad, which is half a superblock, and any minimums. With groups of 32, only the first four count.
    fn factors(superblock: &[u8], quad: usize) -> [[int16x4_t; 2]; 2];

    fn quad_codes(superblock: &[u8], quad: usize) -> [int8x16_t; 8];
}

pub struct Integers;

impl<F: Whole> Method<F> for Integers {
    const QUANTIZE: Quantizer = quantize_to_one_scale::<F::Codes>;

    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        cast(add_superblock::<F>(p, rows, token, cast(sums)))
    }
}

#[inline(always)]
fn add_superblock<F: Whole>(p: Dotprod, rows: Rows, input: &Superblock, sums: float32x4_t) -> float32x4_t {
    let (sets, vectors) = (F::Codes::OCTETS, F::Codes::GROUP / 16);
    let [mut totals, mut minus] = [[int32x4_t::zeroed(); ROWS]; 2];
    // The dot products run on from group to group, so nothing is cleared.
    let (mut lanes, mut taken) = ([int32x4_t::zeroed(); 4], int32x4_t::zeroed());
    // SAFETY: the input has two quads, and the target has NEON.
    unsafe {
        // Each step of this waits for the one before. So it comes after the next four groups' products, which fill the gaps.
        let mut waiting = None;
        macro_rules! scale {
            ($set:expr) => {
                if let Some((row, four, [first, last], [scales, minimums])) = $set {
                    let (row, four): (usize, usize) = (row, four);
                    let (so_far, starts) = (vpaddq_s32(first, last), input.octets[four / 2].starts);
                    let mut dots = vsubq_s32(so_far, std::mem::replace(&mut taken, so_far));
                    if F::Codes::BIASED {
                        minus[row] =
                            settled(vmlal_s16(minus[row], minimums, cast::<_, [int16x4_t; 4]>(starts)[four % 2]));
                    } else if F::Codes::OFFSET.is_some() {
                        dots = vaddq_s32(dots, cast::<_, [int32x4_t; 2]>(starts)[four % 2]);
                    }
                    totals[row] = settled(vmlaq_s32(totals[row], dots, vmovl_s16(scales)));
                }
            };
        }
        unrolled!(quad < 2 => {
            let codes: [int8x16_t; 8] = from_fn(|i| load(&input.codes, 8 * quad + i));
            unrolled!(row < ROWS => {
                let (weights, [scales, minimums]) = (F::quad_codes(rows[row], quad), F::factors(rows[row], quad));
                unrolled!(set < sets => {
                    unrolled!(i < vectors => {
                        unrolled!(group < 4 => {
                            let i = (4 * set + group) * vectors + i;
                            lanes[group] = p.dot_words(lanes[group], weights[i], codes[i]);
                        });
                    });
                    let halves = [vpaddq_s32(lanes[0], lanes[1]), vpaddq_s32(lanes[2], lanes[3])];
                    let newest = Some((row, quad * sets + set, halves, [scales[set], minimums[set]]));
                    scale!(if F::HAS_SPARE_REGISTERS { std::mem::replace(&mut waiting, newest) } else { newest });
                });
            });
        });
        scale!(waiting);
        let in_lanes = |[a, b, c, d]: [int32x4_t; ROWS]| vcvtq_f32_s32(vpaddq_s32(vpaddq_s32(a, b), vpaddq_s32(c, d)));
        let [a, b, c, d] = each_row!(row => u64::from(F::unit(rows[row])) << (16 * row));
        let (units, scale) = (widen_f16(cast(a | b | c | d)), F::FACTOR * input.octets[0].scales[0]);
        if F::Codes::BIASED {
            let minimum_units = widen_f16(cast(gather_f16(rows, F::UNITS + 2)));
            vfmaq_n_f32(sums, vfmsq_f32(vmulq_f32(in_lanes(totals), units), in_lanes(minus), minimum_units), scale)
        } else {
            vfmaq_f32(sums, in_lanes(totals), vmulq_n_f32(units, scale))
        }
    }
}

/// Has the sum finished before any later load starts.
#[inline(always)]
fn settled(mut sum: int32x4_t) -> int32x4_t {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {:v} */", inout(vreg) sum, options(nostack, preserves_flags)) };
    sum
}

/// Two loads that stay apart, since a pair takes the little cores three times as long.
#[inline(always)]
fn load_part(bytes: &[u8]) -> [uint8x16_t; 2] {
    cast([in_order::load(bytes, 0), in_order::load(bytes, 16)])
}

/// Eight signed bytes, as two halves.
#[inline(always)]
pub fn widen(bytes: int8x8_t) -> [int16x4_t; 2] {
    // SAFETY: the target has NEON.
    unsafe { [vget_low_s16(vmovl_s8(bytes)), vget_high_s16(vmovl_s8(bytes))] }
}

#[inline(always)]
fn shifted(bytes: [uint8x16_t; 2], by: usize) -> [uint8x16_t; 2] {
    NEON.field(bytes, by, 8 - by, 0)
}

/// The low `width` bits of each byte of `low`, under bit number `bit` of `tops`.
#[inline(always)]
fn with_top_bit(low: [uint8x16_t; 2], tops: [uint8x16_t; 2], bit: usize, width: usize) -> [uint8x16_t; 2] {
    let mut codes = NEON.field(tops, bit, 1, width);
    for i in 0..2 {
        // SAFETY: it is part of NEON, and touches only registers. The compiler would mask both sides, and then join them.
        unsafe {
            asm!(
                "bit {:v}.16b, {:v}.16b, {:v}.16b",
                inout(vreg) codes[i], in(vreg) low[i], in(vreg) vdupq_n_u8((1 << width) - 1),
                options(pure, nomem, nostack, preserves_flags),
            );
        }
    }
    codes
}

impl Whole for Q2_K {
    type Codes = Self::Coding;
    const UNITS: usize = 80;

    #[inline(always)]
    fn factors(superblock: &[u8], quad: usize) -> [[int16x4_t; 2]; 2] {
        let nibbles = |shift: usize| read::<u64>(superblock, 8 * quad) >> shift & 0x0F0F_0F0F_0F0F_0F0F;
        [widen(cast(in_vector(nibbles(0)))), widen(cast(in_vector(nibbles(4))))]
    }

    #[inline(always)]
    fn quad_codes(superblock: &[u8], quad: usize) -> [int8x16_t; 8] {
        let codes = load_part(&superblock[16 + 32 * quad..]);
        cast([0, 2, 4, 6].map(|bit| NEON.field(codes, bit, 2, 0)))
    }
}

impl Whole for Q3_K {
    type Codes = Self::Coding;
    const UNITS: usize = 108;

    #[inline(always)]
    fn factors(superblock: &[u8], quad: usize) -> [[int16x4_t; 2]; 2] {
        let low = read::<u64>(superblock, 96) >> (4 * quad) & 0x0F0F_0F0F_0F0F_0F0F;
        let tops = u64::from(read::<u32>(superblock, 104) >> (4 * quad));
        let scales = low | ((tops | tops >> 2 << 32) & 0x0303_0303_0303_0303) << 4;
        // Adding 96 and flipping the top bit takes 32 from each byte, with no borrow between them.
        [widen(cast(in_vector((scales + 0x6060_6060_6060_6060) ^ 0x8080_8080_8080_8080))); 2]
    }

    #[inline(always)]
    fn quad_codes(superblock: &[u8], quad: usize) -> [int8x16_t; 8] {
        let (low, tops) = (load_part(&superblock[32 + 32 * quad..]), load_part(superblock));
        let part = |i: usize| with_top_bit(shifted(low, 2 * i), tops, 4 * quad + i, 2);
        cast([part(0), part(1), part(2), part(3)])
    }
}

impl Whole for Q6_K {
    type Codes = Self::Coding;
    const UNITS: usize = 208;
    const HAS_SPARE_REGISTERS: bool = true;

    #[inline(always)]
    fn factors(superblock: &[u8], quad: usize) -> [[int16x4_t; 2]; 2] {
        [widen(read(superblock, 192 + 8 * quad)); 2]
    }

    /// Shifts that insert make four vectors in nine instructions.
    #[inline(always)]
    fn quad_codes(superblock: &[u8], quad: usize) -> [int8x16_t; 8] {
        let (even, odd) = (load_part(&superblock[64 * quad..]), load_part(&superblock[64 * quad + 32..]));
        let tops = load_part(&superblock[128 + 32 * quad..]);
        let mut codes = [[uint8x16_t::zeroed(); 2]; 4];
        for i in 0..2 {
            // SAFETY: the instructions are part of NEON, and touch only registers. In another order they need copies.
            unsafe {
                asm!(
                    "and {third:v}.16b, {tops:v}.16b, {six_bits:v}.16b",
                    "ushr {later:v}.16b, {tops:v}.16b, #2",
                    "sri {third:v}.16b, {even:v}.16b, #4",
                    "sli {even:v}.16b, {tops:v}.16b, #4",
                    "ushr {tops:v}.16b, {tops:v}.16b, #2",
                    "sri {tops:v}.16b, {odd:v}.16b, #4",
                    "sli {odd:v}.16b, {later:v}.16b, #4",
                    "and {even:v}.16b, {even:v}.16b, {six_bits:v}.16b",
                    "and {odd:v}.16b, {odd:v}.16b, {six_bits:v}.16b",
                    even = inout(vreg) even[i] => codes[0][i], odd = inout(vreg) odd[i] => codes[1][i],
                    third = out(vreg) codes[2][i], tops = inout(vreg) tops[i] => codes[3][i],
                    later = out(vreg) _, six_bits = in(vreg) vdupq_n_u8(0x3F),
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
        }
        cast(codes)
    }
}
