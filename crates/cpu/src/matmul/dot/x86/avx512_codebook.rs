//! Looks up a whole superblock's codebook entries with 512-bit permutations, where narrower registers take a load for each.

use super::avx512::place_of;
use crate::matmul::formats::{Coding, Format, PackedCodebook};
use crate::matmul::x86::word_at;
use crate::simd::Avx512;
use bytemuck::{cast, cast_slice, pod_read_unaligned};
use std::arch::x86_64::*;

/// Where each pair of bytes in a superblock's four vectors of codes comes from.
struct Sources {
    entries: [[u16; 32]; 4],
    shifts: [[u16; 32]; 4],
    /// The byte of signs, and the bit in it for each of the pair.
    signs: [[u16; 32]; 4],
    sign_bits: [[u16; 32]; 4],
    /// The code of each level.
    codes: [u8; 16],
}

impl Sources {
    const fn of<C: Coding>(book: Option<PackedCodebook>) -> Option<Sources> {
        let Some(PackedCodebook { dim, levels, .. }) = book else { return None };
        let none = [[0; 32]; 4];
        let mut sources = Sources { entries: none, shifts: none, signs: none, sign_bits: none, codes: [0; 16] };
        let mut i = 0;
        while i < 4 * 32 {
            let (vector, pair) = (i / 32, i % 32);
            let (part, second) = place_of(pair / 2);
            let weight = 32 * part + 4 * word_at::<C>(true, vector, second) + pair % 2 * 2;
            sources.entries[vector][pair] = (weight / dim) as u16;
            sources.shifts[vector][pair] = (weight % dim / 2 * 16 / dim) as u16;
            sources.signs[vector][pair] = (weight / 8) as u16;
            sources.sign_bits[vector][pair] = 0x0201 << (weight % 8);
            if i < levels.len() {
                sources.codes[i] = levels[i] as u8 + zero::<C>();
            }
            i += 1;
        }
        Some(sources)
    }
}

const fn zero<C: Coding>() -> u8 {
    if let Some(offset) = C::OFFSET { offset as u8 } else { 128 }
}

#[inline(always)]
unsafe fn look_up(entries: &[u16], [first, last]: [__m256i; 2]) -> __m512i {
    // SAFETY: the caller has the instructions.
    unsafe {
        let indices = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(first), last);
        let (mut found, mut len) = ([_mm512_setzero_si512(); 16], entries.len() / 64);
        for i in 0..len {
            let [low, high] = pod_read_unaligned(cast_slice(&entries[64 * i..][..64]));
            found[i] = _mm512_permutex2var_epi16(low, indices, high);
        }
        for bit in 6..entries.len().ilog2() {
            let is_set = _mm512_test_epi16_mask(indices, _mm512_set1_epi16(1 << bit));
            len /= 2;
            for i in 0..len {
                found[i] = _mm512_mask_blend_epi16(is_set, found[2 * i], found[2 * i + 1]);
            }
        }
        found[0]
    }
}

/// A whole superblock's codes, unsigned and in the input's order, if the format has a packed codebook.
///
/// # Safety
/// The caller has AVX-512.
#[inline(always)]
pub unsafe fn unpack<F: Format>(b: Avx512, superblock: &[u8]) -> Option<[__m512i; 4]> {
    let (book, sources) =
        (const { F::LAYOUT.packed() }?, const { &Sources::of::<F::Coding>(F::LAYOUT.packed()) }.as_ref()?);
    let [signs, p, q, r, s] = F::indices(b, superblock);
    // SAFETY: the caller's promise.
    unsafe {
        let signs = _mm512_mullo_epi16(_mm512_cvtepu8_epi16(signs), _mm512_set1_epi16(0x0101));
        let first = look_up(book.entries, [p, q]);
        let last = if book.dim == 8 { first } else { look_up(book.entries, [r, s]) };
        let mut vectors = [_mm512_setzero_si512(); 4];
        for i in 0..4 {
            let entries = _mm512_permutex2var_epi16(first, cast(sources.entries[i]), last);
            let levels = _mm512_srlv_epi16(entries, cast(sources.shifts[i]));
            let levels = _mm512_and_si512(levels, _mm512_set1_epi8((1 << (16 / book.dim)) - 1));
            let codes = _mm512_shuffle_epi8(_mm512_broadcast_i32x4(cast(sources.codes)), levels);
            let signs = _mm512_permutexvar_epi16(cast(sources.signs[i]), signs);
            let is_negative = _mm512_test_epi8_mask(signs, cast(sources.sign_bits[i]));
            let twice_zero = _mm512_set1_epi8(zero::<F::Coding>().wrapping_mul(2) as i8);
            vectors[i] = _mm512_mask_sub_epi8(codes, is_negative, twice_zero, codes);
        }
        Some(vectors)
    }
}
