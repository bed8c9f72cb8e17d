//! What the byte kernels of x86-64 share: the order of the input's codes, and the two ways to multiply bytes.
//!
//! Both instructions multiply unsigned bytes, the weights, by signed ones, the input. The weights' codes lie some offset
//! above their values, so each group's sum gets a *start* of minus that offset times the sum of the input's codes.
//!
//! - VNNI's `vpdpbusd` adds four products to 32 bits. Signed codes are first raised by 128.
//! - AVX2's `vpmaddubsw` adds two products in 16 bits, and saturates. Narrow codes cannot saturate it, and a whole
//!   group's sum fits in 16 bits once the start is added, so the additions may wrap on the way. Signed codes give their
//!   sign to the input, and are widened after every step.
//!
//! A superblock of input is four lines of 64 bytes. Its parts are interleaved in words of four codes, so that a dot
//! product has half a part in each lane, and sums across none:
//!
//! ```text
//! line i     | p0 p1 p2 p3 | p0 p1 p2 p3 | p4 p5 p6 p7 | p4 p5 p6 p7 |
//!              word i        word i + 4    word i        word i + 4        (word_at has VNNI's order)
//! ```

use super::formats::Coding;
use crate::simd::F32x8;
use bytemuck::cast;
use std::arch::asm;
use std::arch::x86_64::*;

/// How far the codes that are multiplied lie above their values.
#[inline(always)]
pub const fn offset<C: Coding>(vnni: bool) -> i32 {
    match C::OFFSET {
        Some(offset) => offset,
        None => 128 * vnni as i32,
    }
}

/// Where a group's first word lies in a superblock's codes.
#[inline(always)]
pub const fn group_offset<C: Coding>(group: usize) -> usize {
    let (part, half) = (group / C::OCTETS, group % C::OCTETS);
    part / 4 * 32 + part % 4 * 4 + half * 16
}

/// Which word of a part one of its two lanes has in each line.
///
/// With VNNI, two lines have the same place in both halves of a group, so that one permutation serves both nibbles.
pub const fn word_at<C: Coding>(vnni: bool, line: usize, lane: usize) -> usize {
    if vnni && C::GROUP == 32 { line % 2 * 4 + line / 2 * 2 + lane } else { lane * 4 + line }
}

/// How far a group's word lies from its first.
#[inline(always)]
pub const fn word_offset<C: Coding>(vnni: bool, word: usize) -> usize {
    if vnni && C::GROUP == 32 {
        (word % 4 / 2 * 2 + word / 4) * 64 + word % 2 * 16
    } else {
        word % 4 * 64 + word / 4 * 16
    }
}

/// Four parts, in the input's order: a vector for each line.
#[inline]
#[target_feature(enable = "avx2")]
pub fn to_lines<C: Coding, const VNNI: bool>([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    let order: [i32; 8] = std::array::from_fn(|i| word_at::<C>(VNNI, i % 4, i / 4) as i32);
    let ordered = |part| if VNNI { _mm256_permutevar8x32_epi32(part, cast(order)) } else { part };
    interleave([ordered(a), ordered(b), ordered(c), ordered(d)])
}

/// Transposes the 32-bit words within each half.
#[inline]
#[target_feature(enable = "avx2")]
pub fn interleave([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    let (ab_low, ab_high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
    let (cd_low, cd_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
    [
        _mm256_unpacklo_epi64(ab_low, cd_low),
        _mm256_unpackhi_epi64(ab_low, cd_low),
        _mm256_unpacklo_epi64(ab_high, cd_high),
        _mm256_unpackhi_epi64(ab_high, cd_high),
    ]
}

/// Each word's products without VNNI: as two `i16` for narrow codes, and otherwise as one `i32`.
#[inline]
#[target_feature(enable = "avx2")]
pub fn products<C: Coding>(codes: __m256i, input: __m256i) -> __m256i {
    match C::OFFSET {
        Some(_) => _mm256_maddubs_epi16(codes, input),
        None => widen(_mm256_maddubs_epi16(_mm256_abs_epi8(codes), _mm256_sign_epi8(input, codes))),
    }
}

/// Adds two results of [`products`].
#[inline]
#[target_feature(enable = "avx2")]
pub fn add<C: Coding>(a: __m256i, b: __m256i) -> __m256i {
    if C::OFFSET.is_some() { _mm256_add_epi16(a, b) } else { _mm256_add_epi32(a, b) }
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn to_f32<C: Coding>(totals: __m256i) -> __m256 {
    _mm256_cvtepi32_ps(if C::OFFSET.is_some() { widen(totals) } else { totals })
}

/// The dot products of an octet's groups, from the sums of their [`products`].
#[inline]
#[target_feature(enable = "avx2")]
pub fn finish<C: Coding>(totals: __m256i, starts: &[i32; 8]) -> F32x8 {
    F32x8(to_f32::<C>(if offset::<C>(false) == 0 { totals } else { add::<C>(totals, cast(*starts)) }))
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn widen(pairs: __m256i) -> __m256i {
    _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))
}

/// Stops the compiler from regrouping a chain of additions into a tree, for which there are too few registers.
#[inline]
#[target_feature(enable = "avx2")]
pub fn settled(mut sum: __m256i) -> __m256i {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {} */", inout(ymm_reg) sum, options(nostack, preserves_flags)) };
    sum
}

/// Runs the block for each word of a group, unrolled, so that the words lie at constant offsets.
macro_rules! for_each_word {
    ($word:ident in $coding:ty => $body:block) => {
        for_each_word!(@ $word $body 0 1 2 3);
        if <$coding>::GROUP == 32 {
            for_each_word!(@ $word $body 4 5 6 7);
        }
    };
    (@ $word:ident $body:block $($index:literal)*) => {$({
        let $word: usize = $index;
        $body
    })*};
}
pub(super) use for_each_word;
