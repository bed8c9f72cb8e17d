//! Quantises the input with NEON.

use super::{Grid, PerGroup, Superblock};
use crate::Isa;
use crate::matmul::formats::Coding;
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

#[target_feature(enable = "neon")]
fn fill<C: Coding, const ONE_SCALE: bool>(values: &[f32], grid: Grid, superblock: &mut Superblock) {
    let mut peaks = PerGroup::default();
    for (peak, group) in peaks.as_flattened_mut().iter_mut().zip(values.chunks_exact(C::GROUP)) {
        let mut lanes = vdupq_n_f32(0.0);
        for four in group.as_chunks::<4>().0 {
            lanes = vmaxq_f32(lanes, vabsq_f32(cast(*four)));
        }
        *peak = vmaxvq_f32(lanes);
    }
    if ONE_SCALE {
        peaks = [[peaks.as_flattened().iter().fold(0.0, |peak, group| group.max(peak)); 8]; 2];
    }
    let tops = grid.tops::<C>(&peaks);

    superblock.octets = Zeroable::zeroed();
    let codes = cast_slice_mut::<_, [i8; 16]>(&mut superblock.codes).chunks_exact_mut(C::GROUP / 16);
    for (index, (group, codes)) in values.chunks_exact(C::GROUP).zip(codes).enumerate() {
        let top = tops.as_flattened()[index];
        let inverse = 127.0 / top;
        let mut total = vdupq_n_s16(0);
        for (sixteen, out) in group.as_chunks::<16>().0.iter().zip(&mut *codes) {
            let codes = round(sixteen, inverse);
            total = vpadalq_s8(total, codes);
            *out = cast(codes);
        }
        let (octet, lane, total) = (&mut superblock.octets[index / 8], index % 8, i32::from(vaddvq_s16(total)));
        octet.scales[lane] = top / 127.0;
        octet.sums[lane] = octet.scales[lane] * total as f32;
        match ONE_SCALE {
            true if C::BIASED => cast_slice_mut(&mut octet.starts)[lane] = total as i16,
            true => octet.starts[lane] = total * -C::OFFSET.unwrap_or(0),
            false => octet.starts[lane] = cast(octet.sums[lane] * -C::OFFSET.unwrap_or(0) as f32),
        }
    }
}

/// The nearest codes to `values * factor`.
#[inline]
#[target_feature(enable = "neon")]
fn round(values: &[f32; 16], factor: f32) -> int8x16_t {
    let [a, b, c, d]: [float32x4_t; 4] = cast(*values);
    let round = |four| vreinterpretq_s16_s32(vcvtnq_s32_f32(vmulq_n_f32(four, factor)));
    vuzp1q_s8(cast(vuzp1q_s16(round(a), round(b))), cast(vuzp1q_s16(round(c), round(d))))
}
