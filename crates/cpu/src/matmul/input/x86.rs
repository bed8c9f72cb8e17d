//! Quantises the input in 256-bit registers.

use super::{Grid, Octet, PerGroup, Superblock};
use crate::Isa;
use crate::matmul::formats::{Coding, PART};
use crate::matmul::x86::{offset, to_lines};
use crate::simd::{Avx2, Proof, Simd, X86};
use bytemuck::{cast, pod_read_unaligned};
use std::arch::x86_64::*;

/// Fills `superblock` in [the usual order](crate::matmul::x86).
pub fn in_lines<B: X86, C: Coding, const VNNI: bool>(
    isa: Isa,
    values: &[f32],
    grid: Grid,
    superblock: &mut Superblock,
) {
    B::of(isa).vectors().enable(
        #[inline(always)]
        // SAFETY: `B` proves the instructions.
        || unsafe {
            let [first, second] = cast(quantize_parts::<C, VNNI>(values, grid, &mut superblock.octets));
            let ([a, b, c, d], [e, f, g, h]) = (to_lines::<C, VNNI>(first), to_lines::<C, VNNI>(second));
            superblock.codes = cast([a, e, b, f, c, g, d, h]);
        },
    );
}

/// Fills `superblock` with the codes in the values' order.
pub fn in_sequence<B: X86, C: Coding, const VNNI: bool>(
    isa: Isa,
    values: &[f32],
    grid: Grid,
    superblock: &mut Superblock,
) {
    let _proof = B::of(isa);
    // SAFETY: the CPU has the instructions.
    superblock.codes = cast(unsafe { quantize_parts::<C, VNNI>(values, grid, &mut superblock.octets) });
}

/// Fills `superblock` for `vpmaddubsw`, with the four codes from `4 * word(vector, lane)` on in each lane.
pub fn in_order<C: Coding>(
    isa: Isa,
    values: &[f32],
    grid: Grid,
    superblock: &mut Superblock,
    word: impl Fn(usize, usize) -> usize,
) {
    let _proof = Avx2::of(isa);
    // SAFETY: the CPU has the instructions.
    let parts = unsafe { quantize_parts::<C, false>(values, grid, &mut superblock.octets) };
    let words: [u32; 64] = cast(parts);
    superblock.codes = cast::<[u32; 64], _>(std::array::from_fn(|i| words[word(i / 8, i % 8)]));
}

/// Fills `octets`, and returns the codes in the values' order.
///
/// Without VNNI, a start is two `i16`, which cancel the offset in the even and the odd pairs of a group.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn quantize_parts<C: Coding, const VNNI: bool>(values: &[f32], grid: Grid, octets: &mut [Octet; 2]) -> [__m256i; 8] {
    let values_of = |octet: usize| {
        let values = values.get(octet * 8 * C::GROUP..).unwrap_or_default();
        &values[..values.len().min(8 * C::GROUP)]
    };
    let mut peaks = PerGroup::default();
    for (octet, peaks) in peaks[..C::OCTETS].iter_mut().enumerate() {
        *peaks = octet_peaks::<C>(values_of(octet));
    }
    let tops = grid.tops::<C>(&peaks);

    let mut parts = [_mm256_setzero_si256(); 8];
    for (octet, out) in octets[..C::OCTETS].iter_mut().enumerate() {
        let (values, tops) = (values_of(octet), cast(tops[octet]));
        let scales = _mm256_div_ps(tops, _mm256_set1_ps(127.0));
        let inverses: [f32; 8] = cast(_mm256_div_ps(_mm256_set1_ps(127.0), tops));

        let mut pairs = [_mm256_setzero_ps(); 8];
        for (index, part) in values.as_chunks::<PART>().0.iter().enumerate() {
            let group = index * C::OCTETS;
            let codes = round(part, inverses[group], inverses[group + C::OCTETS - 1]);
            parts[octet * 4 + index] = codes;
            let sums = _mm256_maddubs_epi16(_mm256_set1_epi8(1), codes);
            if C::GROUP == 16 {
                pairs[group] = cast(_mm256_zextsi128_si256(_mm256_castsi256_si128(sums)));
                pairs[group + 1] = cast(_mm256_zextsi128_si256(_mm256_extracti128_si256::<1>(sums)));
            } else {
                pairs[group] = cast(sums);
            }
        }
        let pairs: __m256i = cast(reduce_each(pairs, |a, b| cast(_mm256_add_epi16(cast(a), cast(b)))));
        let totals = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
        let cancel = _mm256_set1_epi16(-offset::<C>(VNNI) as i16);
        out.scales = cast(scales);
        out.starts = cast(if VNNI { _mm256_madd_epi16(pairs, cancel) } else { _mm256_mullo_epi16(pairs, cancel) });
        out.sums = cast(_mm256_mul_ps(_mm256_cvtepi32_ps(totals), scales));
    }
    parts
}

/// The largest magnitude in each of up to eight groups.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn octet_peaks<C: Coding>(values: &[f32]) -> [f32; 8] {
    let mut peaks = [_mm256_setzero_ps(); 8];
    for (peak, group) in peaks.iter_mut().zip(values.chunks_exact(C::GROUP)) {
        for eight in group.as_chunks::<8>().0 {
            *peak = _mm256_max_ps(_mm256_andnot_ps(_mm256_set1_ps(-0.0), cast(*eight)), *peak);
        }
    }
    cast(reduce_each(peaks, |a, b| _mm256_max_ps(a, b)))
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
fn reduce_each(vectors: [__m256; 8], combine: impl Fn(__m256, __m256) -> __m256) -> __m256 {
    let join = |a, b| combine(_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xDD>(a, b));
    let [a, b, c, d, e, f, g, h] = vectors;
    let (first, last) = (join(join(a, b), join(c, d)), join(join(e, f), join(g, h)));
    combine(_mm256_permute2f128_ps::<0x20>(first, last), _mm256_permute2f128_ps::<0x31>(first, last))
}
