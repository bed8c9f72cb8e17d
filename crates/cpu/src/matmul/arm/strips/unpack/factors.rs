//! The lines of a pair of rows that hold scales and biases.

use super::{Lines, Pair};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::unrolled;
use crate::matmul::arm::strips::layout::{Layout, Scaling};
use crate::matmul::formats::{Coding, Format, read, six_bit_scales_and_minimums};
use crate::simd::{Bytes, F32x8, NEON};
use bytemuck::{Zeroable, cast};
use rggml_quant::Type;
use rggml_quant::blocks::BlockIq1M;
use std::arch::aarch64::*;

/// Also gives each row's [`in_units`] multiples, unless the scales are floats.
#[inline(always)]
pub fn put<F: Format, L: Layout>([a, b]: Pair, out: &mut Lines) -> [Vector; 2] {
    let (scale_line, mut multiples) = (|group| group * L::ROW_PITCH + L::GROUP / 8, [Vector::zeroed(); 2]);
    if !L::IS_FLOATS {
        let [(unit_a, of_a), (unit_b, of_b)] = [in_units::<F>(a), in_units::<F>(b)];
        out.put(L::GROUPS * L::ROW_PITCH, cast([unit_a, unit_a, unit_b, unit_b]));
        multiples = [of_a, of_b];
    }
    if L::MINIMUM_LINES > 0 {
        let ([(unit_a, of_a), (unit_b, of_b)], line) = ([minimums::<F>(a), minimums::<F>(b)], L::GROUPS * L::ROW_PITCH);
        out.put(line + 1, cast([unit_a, unit_a, unit_b, unit_b]));
        unrolled!(octet < L::MINIMUM_LINES => {
            out.put(line + L::UNITS + octet, [low_halves, high_halves][octet](of_a, of_b));
        });
    }
    unrolled!(octet < F::Coding::OCTETS => {
        match L::SCALING {
            Scaling::Floats => put_octet(octet, [scales::<F>(a, octet), scales::<F>(b, octet)], scale_line, out),
            Scaling::Integers => put_octet(octet, [steps(multiples[0], octet), steps(multiples[1], octet)], scale_line, out),
            Scaling::Folded => {}
        }
        if L::IS_FLOATS && L::BIASED {
            let biases = [vectors(F::biases(NEON, a, octet)), vectors(F::biases(NEON, b, octet))];
            put_octet(octet, biases, |group| scale_line(group) + 1, out);
        }
    });
    multiples
}

/// Eight words.
type Octet = [Vector; 2];

#[inline(always)]
fn vectors(eight: F32x8) -> Octet {
    [cast(eight.0.0), cast(eight.1.0)]
}

#[inline(always)]
fn scales<F: Format>(superblock: &[u8], octet: usize) -> Octet {
    let scales = F::scales(NEON, superblock, octet);
    // Its codes count eighths, so that they can hold the group's shift.
    vectors(if F::TYPE == Type::IQ1_S { scales * NEON.splat(0.125) } else { scales })
}

/// Writes `[a, a, b, b]` to the line of each of an octet's groups.
#[inline(always)]
fn put_octet(octet: usize, [a, b]: [Octet; 2], line: impl Fn(usize) -> usize, out: &mut Lines) {
    // With intrinsics, the compiler would make slow interleaving stores of these.
    let zip = |a: Vector, b: Vector| [zip_low_words(a, b), zip_high_words(a, b)];
    let ([p, q], [r, s]) = (zip(a[0], b[0]), zip(a[1], b[1]));
    let doubled = [zip(p, p), zip(q, q), zip(r, r), zip(s, s)];
    unrolled!(pair < 4 => {
        out.put(line(8 * octet + 2 * pair), doubled[pair][0]);
        out.put(line(8 * octet + 2 * pair + 1), doubled[pair][1]);
    });
}

/// Each of an octet's multiples less the next. After the last group comes a multiple of zero.
#[inline(always)]
fn steps(multiples: Vector, octet: usize) -> Octet {
    // SAFETY: the target has NEON.
    unsafe {
        let next = vextq_s8::<1>(multiples, Vector::zeroed());
        let steps = if octet == 0 {
            vsubl_s8(vget_low_s8(multiples), vget_low_s8(next))
        } else {
            vsubl_high_s8(multiples, next)
        };
        cast([vmovl_s16(vget_low_s16(steps)), vmovl_high_s16(steps)])
    }
}

/// A unit, and for each group a signed byte with the number of those in its scale. Bytes past the last group are zero.
#[inline(always)]
fn in_units<F: Format>(superblock: &[u8]) -> (f32, Vector) {
    let (nibble, half) = (cast([15u8; 16]), |offset: usize| cast::<_, uint8x8_t>(read::<u64>(superblock, offset)));
    // SAFETY: the target has NEON.
    unsafe {
        let odd = |fields: uint8x16_t| cast(vsliq_n_u8::<1>(vdupq_n_u8(1), fields));
        let odd_nibbles = |bytes: uint8x8_t| {
            let bytes = vcombine_u8(bytes, bytes);
            odd(vzip1q_u8(vandq_u8(bytes, nibble), vshrq_n_u8::<4>(bytes)))
        };
        match F::TYPE {
            Type::Q2_K => (widen(&superblock[80..]), cast(vandq_u8(read(superblock, 0), nibble))),
            Type::Q3_K => {
                let (low, tops) = (half(96), cast(vdupq_n_u32(read(superblock, 104))));
                let low = vandq_u8(vcombine_u8(low, vshr_n_u8::<4>(low)), nibble);
                let tops = vandq_u8(vshlq_u8(tops, cast([[4i8; 4], [2; 4], [0; 4], [-2; 4]])), vdupq_n_u8(0x30));
                // A code of -4 times a scale of -32 fits a byte only when it is negated.
                (-widen(&superblock[108..]), cast(vsubq_u8(vdupq_n_u8(32), vorrq_u8(low, tops))))
            }
            Type::Q4_K | Type::Q5_K => (widen(superblock), from_word(six_bit_scales_and_minimums(superblock)[0])),
            Type::Q6_K => (widen(&superblock[208..]), read(superblock, 192)),
            Type::IQ4_XS => {
                let (low, tops) = (
                    cast::<_, uint8x16_t>(from_word(read::<u32>(superblock, 4).into())),
                    vdupq_n_u16(read(superblock, 2)),
                );
                let low = vget_low_u8(vzip1q_u8(vandq_u8(low, nibble), vshrq_n_u8::<4>(low)));
                let tops = vmovn_u16(vshlq_u16(tops, cast([4i16, 2, 0, -2, -4, -6, -8, -10])));
                let scales = vsub_u8(vbsl_u8(vdup_n_u8(0x30), tops, low), vdup_n_u8(32));
                (widen(superblock), cast(vcombine_u8(scales, vdup_n_u8(0))))
            }
            Type::IQ2_XS => (0.125 * widen(superblock), odd_nibbles(half(66))),
            Type::IQ2_S => (0.125 * widen(superblock), odd_nibbles(half(74))),
            Type::IQ3_S => {
                let multiples: Vector = odd_nibbles(cast([read::<u32>(superblock, 106); 2]));
                (widen(superblock), vcombine_s8(vget_low_s8(multiples), vdup_n_s8(0)))
            }
            Type::IQ1_M => {
                // Each of four words has four fields of three bits.
                let (words, shifts) = (vcombine_u8(half(48), half(48)), cast([[0i16, -3, -6, -9]; 2]));
                let doubled = vzip1q_u16(cast(words), cast(words));
                let (first, last) = (vzip1q_u16(doubled, doubled), vzip2q_u16(doubled, doubled));
                let fields = vuzp1q_u8(cast(vshlq_u16(first, shifts)), cast(vshlq_u16(last, shifts)));
                let unit = widen(&read::<BlockIq1M>(superblock, 0).d().to_le_bytes());
                (0.125 * unit, odd(vandq_u8(fields, vdupq_n_u8(7))))
            }
            _ => unreachable!("the scales are floats"),
        }
    }
}

/// The same for the biases.
#[inline(always)]
fn minimums<F: Format>(superblock: &[u8]) -> (f32, Vector) {
    match F::TYPE {
        Type::Q2_K => (-widen(&superblock[82..]), shift_bytes_down::<4>(read(superblock, 0))),
        Type::Q4_K | Type::Q5_K => (-widen(&superblock[2..]), from_word(six_bit_scales_and_minimums(superblock)[1])),
        _ => unreachable!("the biases are floats"),
    }
}

#[inline(always)]
fn widen(half: &[u8]) -> f32 {
    NEON.to_array(NEON.splat_f16(half))[0]
}
