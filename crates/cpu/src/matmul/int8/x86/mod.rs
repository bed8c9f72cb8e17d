//! The byte engines of x86-64.

mod avx2;
mod quantize;
mod vnni;

use super::formats::Coding;
use super::input::QUAD;
use std::arch::x86_64::*;

/// Where a group's first word lies in a span's codes.
///
/// Four parts are interleaved word by word, so that a dot product has a part in each lane and sums across none.
#[inline(always)]
const fn group_offset<C: Coding>(group: usize) -> usize {
    let (part, half) = (group / C::RUNS, group % C::RUNS);
    part / 4 * QUAD + part % 4 * 4 + half * 16
}

/// How far a group's word lies from its first.
#[inline(always)]
const fn word_offset(word: usize) -> usize {
    word % 4 * 32 + word / 4 * 16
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
