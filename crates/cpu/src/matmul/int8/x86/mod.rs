//! The byte engines of x86-64.

mod avx2;
mod dots;
mod quantize;
mod vnni;

use super::formats::Coding;
use super::input::Span;
use std::arch::x86_64::*;

/// Where a group's first word lies in a span's codes.
///
/// Four parts are interleaved word by word, so that a dot product has a part in each lane and sums across none.
#[inline(always)]
const fn group_offset<C: Coding>(group: usize) -> usize {
    let (part, half) = (group / C::RUNS, group % C::RUNS);
    part / 4 * 32 + part % 4 * 4 + half * 16
}

/// Which word of a part one of its two lanes has in each vector.
///
/// `WIDE` gives two vectors the same place in both halves of a group, so that one permutation serves both nibbles.
const fn word_at<C: Coding, const WIDE: bool>(vector: usize, lane: usize) -> usize {
    if WIDE && C::GROUP == 32 { vector % 2 * 4 + vector / 2 * 2 + lane } else { lane * 4 + vector }
}

/// How far a group's word lies from its first.
#[inline(always)]
const fn word_offset<C: Coding, const WIDE: bool>(word: usize) -> usize {
    if WIDE && C::GROUP == 32 {
        (word % 4 / 2 * 2 + word / 4) * 64 + word % 2 * 16
    } else {
        word % 4 * 64 + word / 4 * 16
    }
}

/// Puts a part's words where [`interleave`] takes them to those places.
#[inline]
#[target_feature(enable = "avx2")]
fn order_words<C: Coding, const WIDE: bool>(part: __m256i) -> __m256i {
    let order: [i32; 8] = std::array::from_fn(|i| word_at::<C, WIDE>(i % 4, i / 4) as i32);
    _mm256_permutevar8x32_epi32(part, bytemuck::cast(order))
}

/// The interleaved codes of the first four parts or the last, which take turns in a span.
#[inline(always)]
fn quad_codes(span: &Span, quad: usize) -> [__m256i; 4] {
    let all: [[__m256i; 2]; 4] = bytemuck::cast(span.codes);
    [all[0][quad], all[1][quad], all[2][quad], all[3][quad]]
}

#[inline]
#[target_feature(enable = "avx2")]
fn interleave([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    let (ab_low, ab_high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
    let (cd_low, cd_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
    [
        _mm256_unpacklo_epi64(ab_low, cd_low),
        _mm256_unpackhi_epi64(ab_low, cd_low),
        _mm256_unpacklo_epi64(ab_high, cd_high),
        _mm256_unpackhi_epi64(ab_high, cd_high),
    ]
}

/// Puts the sums of half parts in the order of their groups, joining halves with `add` if a group has two.
#[inline]
#[target_feature(enable = "avx2")]
fn by_group<C: Coding>([first, second]: [__m256i; 2], add: impl Fn(__m256i, __m256i) -> __m256i) -> __m256i {
    match C::GROUP {
        16 => _mm256_permutevar8x32_epi32(first, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)),
        _ => add(_mm256_blend_epi32::<0xF0>(first, second), _mm256_permute2x128_si256::<0x21>(first, second)),
    }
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
use for_each_word;
