//! Quantises the input in 256-bit registers.

use super::{interleave, order_words};
use crate::Isa;
use crate::matmul::int8::formats::{Coding, PART};
use crate::matmul::int8::grid::{Grid, PerGroup};
use crate::matmul::int8::input::{Run, Span};
use bytemuck::{cast, pod_read_unaligned};
use std::arch::x86_64::*;

/// Fills `span` for an engine's tiles, given how far the weights' codes lie above their values.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn quantize<C: Coding, const WIDE: bool>(values: &[f32], grid: Grid, offset: i32, span: &mut Span) {
    let mut parts = quantize_parts::<C, WIDE>(values, grid, offset, &mut span.runs);
    for part in &mut parts {
        *part = order_words::<C, WIDE>(*part);
    }
    let [first, second] = cast(parts);
    let (first, second) = (interleave(first), interleave(second));
    span.codes = cast([0, 1, 2, 3].map(|word| [first[word], second[word]]));
}

/// Fills `span` for `vpmaddubsw`, with the four codes from `4 * word(vector, lane)` on in each lane.
pub fn in_order<C: Coding>(
    isa: Isa,
    values: &[f32],
    grid: Grid,
    span: &mut Span,
    word: impl Fn(usize, usize) -> usize,
) {
    assert!(!matches!(isa, Isa::Portable(_)));
    // SAFETY: the other instruction sets have AVX2.
    let parts = unsafe { quantize_parts::<C, false>(values, grid, C::OFFSET.unwrap_or(0), &mut span.runs) };
    let words: [u32; 64] = cast(parts);
    span.codes = cast::<[u32; 64], _>(std::array::from_fn(|i| words[word(i / 8, i % 8)]));
}

/// Fills `runs`, and returns the codes in the values' order.
///
/// Unless the engine is `WIDE`, a start is two `i16`, which cancel the offset in the even and the odd pairs of a group.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn quantize_parts<C: Coding, const WIDE: bool>(
    values: &[f32],
    grid: Grid,
    offset: i32,
    runs: &mut [Run; 2],
) -> [__m256i; 8] {
    let values_of = |run: usize| {
        let values = values.get(run * 8 * C::GROUP..).unwrap_or_default();
        &values[..values.len().min(8 * C::GROUP)]
    };
    let mut peaks = PerGroup::default();
    for (run, peaks) in peaks[..C::RUNS].iter_mut().enumerate() {
        *peaks = run_peaks::<C>(values_of(run));
    }
    let tops = grid.tops::<C>(&peaks);

    let mut parts = [_mm256_setzero_si256(); 8];
    for (run, out) in runs[..C::RUNS].iter_mut().enumerate() {
        let (values, tops) = (values_of(run), cast(tops[run]));
        let scales = _mm256_div_ps(tops, _mm256_set1_ps(127.0));
        let inverses: [f32; 8] = cast(_mm256_div_ps(_mm256_set1_ps(127.0), tops));

        let mut pairs = [_mm256_setzero_ps(); 8];
        for (index, part) in values.as_chunks::<PART>().0.iter().enumerate() {
            let group = index * C::RUNS;
            let codes = round(part, inverses[group], inverses[group + C::RUNS - 1]);
            parts[run * 4 + index] = codes;
            let sums = _mm256_maddubs_epi16(_mm256_set1_epi8(1), codes);
            if C::GROUP == 16 {
                pairs[group] = cast(_mm256_zextsi128_si256(_mm256_castsi256_si128(sums)));
                pairs[group + 1] = cast(_mm256_zextsi128_si256(_mm256_extracti128_si256::<1>(sums)));
            } else {
                pairs[group] = cast(sums);
            }
        }
        let pairs: __m256i = cast(fold_each(pairs, |a, b| cast(_mm256_add_epi16(cast(a), cast(b)))));
        let totals = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
        let cancel = _mm256_set1_epi16(-offset as i16);
        out.scales = cast(scales);
        out.starts = cast(if WIDE { _mm256_madd_epi16(pairs, cancel) } else { _mm256_mullo_epi16(pairs, cancel) });
        out.sums = cast(_mm256_mul_ps(_mm256_cvtepi32_ps(totals), scales));
    }
    parts
}

/// The largest magnitude in each of up to eight groups.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn run_peaks<C: Coding>(values: &[f32]) -> [f32; 8] {
    let mut peaks = [_mm256_setzero_ps(); 8];
    for (peak, group) in peaks.iter_mut().zip(values.chunks_exact(C::GROUP)) {
        for eight in group.as_chunks::<8>().0 {
            *peak = _mm256_max_ps(_mm256_andnot_ps(_mm256_set1_ps(-0.0), cast(*eight)), *peak);
        }
    }
    cast(fold_each(peaks, |a, b| _mm256_max_ps(a, b)))
}

/// The nearest codes to a part's halves, each times its own factor.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn round(part: &[f32; PART], first: f32, second: f32) -> __m256i {
    let eight = |index: usize, factor: f32| {
        let values = pod_read_unaligned(bytemuck::cast_slice(&part[8 * index..][..8]));
        _mm256_cvtps_epi32(_mm256_mul_ps(values, _mm256_set1_ps(factor)))
    };
    let low = _mm256_packs_epi32(eight(0, first), eight(1, first));
    let high = _mm256_packs_epi32(eight(2, second), eight(3, second));
    _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
}

/// Lane `i` of the result combines all the lanes of `vectors[i]`.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn fold_each(vectors: [__m256; 8], combine: impl Fn(__m256, __m256) -> __m256) -> __m256 {
    let join = |a, b| combine(_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xDD>(a, b));
    let [a, b, c, d, e, f, g, h] = vectors;
    let (first, last) = (join(join(a, b), join(c, d)), join(join(e, f), join(g, h)));
    combine(_mm256_permute2f128_ps::<0x20>(first, last), _mm256_permute2f128_ps::<0x31>(first, last))
}
