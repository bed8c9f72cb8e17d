//! Quantises the input with NEON.

use super::{Grid, PerGroup, Superblock};
use crate::Isa;
use crate::matmul::arm::{counters, registers::unrolled};
use crate::matmul::formats::{Coding, SUPERBLOCK};
use bytemuck::{Zeroable, cast, cast_slice_mut};
use std::arch::aarch64::*;

/// The codes stay in the values' order. A start is an `f32`, which is added after the input's scale.
pub fn quantize<C: Coding>(_: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
    // SAFETY: the target has NEON.
    unsafe { fill::<C, false>(values, grid, superblock) }
}

/// The same on ggml's own grid, for types whose blocks are superblocks. Every group has the same scale.
///
/// A start is an `i32`, which is added before that scale. A type with biases has the sums of its codes there, as `i16`.
pub fn quantize_to_one_scale<C: Coding>(_: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
    // SAFETY: the target has NEON.
    unsafe { fill::<C, true>(values, grid, superblock) }
}

/// Four groups go together, so that their sums and divisions share vectors and a little core has work while it waits.
#[target_feature(enable = "neon")]
fn fill<C: Coding, const ONE_SCALE: bool>(values: &[f32], grid: Grid, superblock: &mut Superblock) {
    let mut padded;
    let values: &[f32; SUPERBLOCK] = match values.try_into() {
        Ok(whole) => whole,
        Err(_) => {
            padded = [0.0; SUPERBLOCK];
            padded[..values.len()].copy_from_slice(values);
            &padded
        }
    };
    let mut peaks = PerGroup::default();
    for (peaks, groups) in peaks.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(values.chunks_exact(4 * C::GROUP))
    {
        *peaks = peaks_of_four::<C>(groups);
    }
    if ONE_SCALE {
        let [a, b, c, d] = cast(peaks);
        peaks = [[vmaxvq_f32(vmaxq_f32(vmaxq_f32(a, b), vmaxq_f32(c, d))); 8]; 2];
    }
    let tops: [float32x4_t; 4] = cast(grid.tops::<C>(&peaks));

    superblock.octets = Zeroable::zeroed();
    let (most, offset) = (vdupq_n_f32(127.0), -C::OFFSET.unwrap_or(0));
    let codes = superblock.codes.chunks_exact_mut(4 * C::GROUP);
    for (index, (groups, codes)) in values.chunks_exact(4 * C::GROUP).zip(codes).enumerate() {
        let totals = round_four::<C>(groups, vdivq_f32(most, tops[index]), cast_slice_mut(codes));
        let (octet, half, scales) = (&mut superblock.octets[index / 2], index % 2, vdivq_f32(tops[index], most));
        let sums = vmulq_f32(scales, vcvtq_f32_s32(totals));
        octet.scales.as_chunks_mut::<4>().0[half] = cast(scales);
        octet.sums.as_chunks_mut::<4>().0[half] = cast(sums);
        match ONE_SCALE {
            true if C::BIASED => cast_slice_mut::<_, [i16; 4]>(&mut octet.starts)[half] = cast(vmovn_s32(totals)),
            true => octet.starts.as_chunks_mut::<4>().0[half] = cast(vmulq_n_s32(totals, offset)),
            false => octet.starts.as_chunks_mut::<4>().0[half] = cast(vmulq_n_f32(sums, offset as f32)),
        }
    }
}

/// The largest magnitude in each of four groups.
#[inline]
#[target_feature(enable = "neon")]
fn peaks_of_four<C: Coding>(groups: &[f32]) -> [f32; 4] {
    let mut peaks = [float32x4_t::zeroed(); 4];
    unrolled!(line < C::GROUP / 16 => {
        unrolled!(vector < 4 => {
            unrolled!(group < 4 => {
                let four = vabsq_f32(cast(groups.as_chunks::<4>().0[group * C::GROUP / 4 + 4 * line + vector]));
                peaks[group] = if line + vector == 0 { four } else { vmaxq_f32(peaks[group], four) };
            });
        });
    });
    cast(vpmaxq_f32(vpmaxq_f32(peaks[0], peaks[1]), vpmaxq_f32(peaks[2], peaks[3])))
}

/// Writes the nearest codes to four groups, each times its lane of `factors`, and gives each group's sum.
///
/// Adding a product to a [counter](counters) rounds it, and leaves the code in the low byte.
#[inline(always)]
fn round_four<C: Coding>(groups: &[f32], factors: float32x4_t, codes: &mut [[i8; 16]]) -> int32x4_t {
    // SAFETY: the target has NEON.
    unsafe {
        let (factors, mut totals): ([f32; 4], _) = (cast(factors), [int16x8_t::zeroed(); 4]);
        unrolled!(line < C::GROUP / 16 => {
            let place = |group: usize| group * C::GROUP / 16 + line;
            let mut lines: [[float32x4_t; 4]; 4] = Zeroable::zeroed();
            unrolled!(group < 4 => {
                let [a, b, c, d] = cast(groups.as_chunks::<16>().0[place(group)]);
                let factor = factors[group];
                let counted = |values| vfmaq_n_f32(cast(counters::zero()), values, factor);
                lines[group] = [counted(a), counted(b), counted(c), counted(d)];
            });
            let mut rounded = [int8x16_t::zeroed(); 4];
            unrolled!(group < 4 => {
                let round = |vector: usize| vreinterpretq_s16_f32(lines[group][vector]);
                rounded[group] = vuzp1q_s8(cast(vuzp1q_s16(round(0), round(1))), cast(vuzp1q_s16(round(2), round(3))));
            });
            unrolled!(group < 4 => {
                totals[group] = vpadalq_s8(totals[group], rounded[group]);
                codes[place(group)] = cast(rounded[group]);
            });
        });
        vpaddlq_s16(vpaddq_s16(vpaddq_s16(totals[0], totals[1]), vpaddq_s16(totals[2], totals[3])))
    }
}
