//! Byte operations in 256-bit registers, which AVX-512 uses too.

use super::avx2::F32x8;
use super::{Avx2, Avx512, Bytes, Floats, Proof};
use bytemuck::{cast, pod_read_unaligned};
use std::arch::asm;
use std::arch::x86_64::*;

/// Proof of AVX2 and F16C.
pub trait X86: Proof {
    const HAS_AVX512: bool;
}

impl X86 for Avx2 {
    const HAS_AVX512: bool = false;
}

impl X86 for Avx512 {
    const HAS_AVX512: bool = true;
}

#[inline(always)]
fn load_half(bytes: &[u8]) -> __m128i {
    pod_read_unaligned(&bytes[..16])
}

/// Stops the compiler from moving the vector's elements one at a time.
#[inline]
#[target_feature(enable = "avx2")]
fn whole(mut vector: __m256i) -> __m256i {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {} */", inout(ymm_reg) vector, options(pure, nomem, nostack, preserves_flags)) };
    vector
}

// Every block is sound because `self` proves its instructions, and no intrinsic here takes a pointer.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<T: X86> Bytes for T {
    type Codes = __m256i;
    type Eight = F32x8;

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> __m256i {
        pod_read_unaligned(&bytes[..32])
    }

    #[inline(always)]
    fn store(self, codes: __m256i, bytes: &mut [u8]) {
        bytes[..32].copy_from_slice(&cast::<_, [u8; 32]>(codes));
    }

    #[inline(always)]
    fn nibbles(self, bytes: &[u8]) -> __m256i {
        unsafe {
            let twice = _mm256_broadcastsi128_si256(load_half(bytes));
            _mm256_and_si256(_mm256_srlv_epi64(twice, _mm256_setr_epi64x(0, 0, 4, 4)), _mm256_set1_epi8(15))
        }
    }

    #[inline(always)]
    fn field(self, codes: __m256i, from: usize, width: usize, to: usize) -> __m256i {
        unsafe {
            let distance = _mm_cvtsi32_si128(from.abs_diff(to) as i32);
            let moved = if from >= to { _mm256_srl_epi16(codes, distance) } else { _mm256_sll_epi16(codes, distance) };
            _mm256_and_si256(moved, _mm256_set1_epi8((((1 << width) - 1) << to) as i8))
        }
    }

    #[inline(always)]
    fn or(self, a: __m256i, b: __m256i) -> __m256i {
        unsafe { _mm256_or_si256(a, b) }
    }

    #[inline(always)]
    fn xor(self, a: __m256i, b: __m256i) -> __m256i {
        unsafe { _mm256_xor_si256(a, b) }
    }

    #[inline(always)]
    fn add(self, a: __m256i, b: __m256i) -> __m256i {
        unsafe { _mm256_add_epi8(a, b) }
    }

    #[inline(always)]
    fn multiply(self, codes: __m256i, factors: __m256i) -> __m256i {
        unsafe {
            let (lows, factors) = (_mm256_set1_epi16(0xFF), _mm256_srli_epi16::<8>(factors));
            let high = _mm256_mullo_epi16(_mm256_andnot_si256(lows, codes), factors);
            _mm256_or_si256(_mm256_and_si256(_mm256_mullo_epi16(codes, factors), lows), high)
        }
    }

    #[inline(always)]
    fn times_power_of_three(self, mut codes: __m256i, exponent: usize) -> __m256i {
        // No instruction multiplies bytes, and each power can start from the one before.
        for _ in 0..exponent {
            codes = self.add(unsafe { whole(self.add(codes, codes)) }, codes);
        }
        codes
    }

    #[inline(always)]
    fn greater(self, a: __m256i, b: __m256i) -> __m256i {
        unsafe { _mm256_cmpgt_epi8(a, b) }
    }

    #[inline(always)]
    fn has_bits(self, codes: __m256i, bits: __m256i) -> __m256i {
        unsafe { _mm256_cmpeq_epi8(_mm256_and_si256(codes, bits), bits) }
    }

    #[inline(always)]
    fn join_4(self, words: [u64; 4]) -> __m256i {
        // A broadcast needs only the load unit, and a blend any other. An insertion needs a shuffle.
        unsafe {
            let mut joined = whole(_mm256_set1_epi64x(words[0] as i64));
            joined = _mm256_blend_epi32::<0x0C>(joined, whole(_mm256_set1_epi64x(words[1] as i64)));
            joined = _mm256_blend_epi32::<0x30>(joined, whole(_mm256_set1_epi64x(words[2] as i64)));
            _mm256_blend_epi32::<0xC0>(joined, whole(_mm256_set1_epi64x(words[3] as i64)))
        }
    }

    #[inline(always)]
    fn join_8(self, words: [u32; 8]) -> __m256i {
        unsafe {
            let mut joined = whole(_mm256_set1_epi32(words[0] as i32));
            macro_rules! blend {
                ($($i:literal)*) => {$(
                    joined = _mm256_blend_epi32::<{ 1 << $i }>(joined, whole(_mm256_set1_epi32(words[$i] as i32)));
                )*};
            }
            blend!(1 2 3 4 5 6 7);
            joined
        }
    }

    #[inline(always)]
    fn spread_bits(self, bytes: &[u8], value: u8) -> __m256i {
        const ONES: i64 = 0x0101_0101_0101_0101;
        unsafe {
            if T::HAS_AVX512 {
                return _mm256_maskz_set1_epi8(pod_read_unaligned(&bytes[..4]), value as i8);
            }
            let word = _mm256_set1_epi32(pod_read_unaligned(&bytes[..4]));
            let repeated = _mm256_shuffle_epi8(word, _mm256_setr_epi64x(0, ONES, 2 * ONES, 3 * ONES));
            let bits = _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64);
            _mm256_and_si256(_mm256_cmpeq_epi8(_mm256_and_si256(repeated, bits), bits), _mm256_set1_epi8(value as i8))
        }
    }

    #[inline(always)]
    fn negate(self, codes: __m256i, bytes: &[u8]) -> __m256i {
        if T::HAS_AVX512 {
            return unsafe {
                _mm256_mask_sub_epi8(codes, pod_read_unaligned(&bytes[..4]), _mm256_setzero_si256(), codes)
            };
        }
        let masks = self.spread_bits(bytes, 0xFF);
        self.xor(self.add(codes, masks), masks)
    }

    #[inline(always)]
    fn lookup(self, table: &[i8; 16], codes: __m256i) -> __m256i {
        unsafe { _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(*table)), codes) }
    }

    #[inline(always)]
    fn pick(self, bytes: &[u8], indices: __m256i) -> __m256i {
        unsafe { _mm256_shuffle_epi8(whole(_mm256_broadcastsi128_si256(load_half(bytes))), indices) }
    }

    #[inline(always)]
    fn swap_middle_quarters(self, codes: __m256i) -> __m256i {
        unsafe { _mm256_permute4x64_epi64::<0xD8>(codes) }
    }

    #[inline(always)]
    fn unzip_words(self, [a, b]: [__m256i; 2]) -> [__m256i; 2] {
        unsafe {
            let (even, odd) =
                (_mm256_shuffle_ps::<0x88>(cast(a), cast(b)), _mm256_shuffle_ps::<0xDD>(cast(a), cast(b)));
            [_mm256_permute4x64_epi64::<0xD8>(cast(even)), _mm256_permute4x64_epi64::<0xD8>(cast(odd))]
        }
    }

    #[inline(always)]
    fn spread_sevens(self, words: __m256i) -> __m256i {
        unsafe {
            let pairs = _mm256_blend_epi16::<0xAA>(words, _mm256_slli_epi32::<2>(words));
            let high = _mm256_and_si256(_mm256_slli_epi16::<1>(pairs), _mm256_set1_epi16(0x7F00));
            _mm256_or_si256(_mm256_and_si256(pairs, _mm256_set1_epi16(0x7F)), high)
        }
    }

    #[inline(always)]
    fn zip(self, even: __m256i, odd: __m256i) -> [__m256i; 2] {
        unsafe {
            let (low, high) = (_mm256_unpacklo_epi8(even, odd), _mm256_unpackhi_epi8(even, odd));
            [_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high)]
        }
    }

    #[inline(always)]
    fn odd_bytes(self, [a, b]: [__m256i; 2]) -> __m256i {
        unsafe {
            _mm256_permute4x64_epi64::<0xD8>(_mm256_packus_epi16(_mm256_srli_epi16::<8>(a), _mm256_srli_epi16::<8>(b)))
        }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x8 {
        unsafe { F32x8(_mm256_set1_ps(value)) }
    }

    #[inline(always)]
    fn load_eight(self, values: &[f32; 8]) -> F32x8 {
        F32x8(cast(*values))
    }

    #[inline(always)]
    fn to_array(self, eight: F32x8) -> [f32; 8] {
        cast(eight.0)
    }

    #[inline(always)]
    fn mul_add(self, a: F32x8, b: F32x8, addend: F32x8) -> F32x8 {
        a.mul_add(b, addend)
    }

    #[inline(always)]
    fn splat_f16(self, bytes: &[u8]) -> F32x8 {
        unsafe { F32x8(_mm256_cvtph_ps(_mm_set1_epi16(pod_read_unaligned(&bytes[..2])))) }
    }

    #[inline(always)]
    fn gather_f16(self, blocks: &[u8], offset: usize, stride: usize) -> F32x8 {
        if T::HAS_AVX512 && blocks.len() >= 8 * stride && 3 * stride + offset + 2 <= 64 {
            let four = |first: usize| pod_read_unaligned(&blocks[first * stride..][..64]);
            let mut indices = [0u16; 32];
            for block in 0..8 {
                indices[block] = (block / 4 * 32 + (block % 4 * stride + offset) / 2) as u16;
            }
            let halves = unsafe { _mm512_castsi512_si128(_mm512_permutex2var_epi16(four(0), cast(indices), four(4))) };
            return unsafe { F32x8(_mm256_cvtph_ps(halves)) };
        }
        // A load that starts two bytes earlier in each block has that block's value one lane further on.
        let mut halves = unsafe { _mm_setzero_si128() };
        macro_rules! blend {
            ($($block:literal)*) => {$(
                if blocks.len() >= ($block + 1) * stride {
                    let start = offset + $block * (stride - 2);
                    halves = unsafe { _mm_blend_epi16::<{ 1 << $block }>(halves, load_half(&blocks[start..])) };
                }
            )*};
        }
        blend!(0 1 2 3 4 5 6 7);
        unsafe { F32x8(_mm256_cvtph_ps(halves)) }
    }

    #[inline(always)]
    fn widen_u8(self, bytes: u64) -> F32x8 {
        unsafe { F32x8(_mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes as i64)))) }
    }

    #[inline(always)]
    fn widen_i8(self, bytes: u64) -> F32x8 {
        unsafe { F32x8(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(bytes as i64)))) }
    }

    #[inline(always)]
    fn field_of_words(self, words: [u32; 8], from: usize, width: usize) -> F32x8 {
        unsafe {
            let moved = _mm256_srl_epi32(cast(words), _mm_cvtsi32_si128(from as i32));
            F32x8(_mm256_cvtepi32_ps(_mm256_and_si256(moved, _mm256_set1_epi32((1 << width) - 1))))
        }
    }

    #[inline(always)]
    fn widen_fields(self, word: u32, width: usize) -> F32x8 {
        let w = width as i32;
        unsafe {
            let shifts = _mm256_setr_epi32(0, w, 2 * w, 3 * w, 4 * w, 5 * w, 6 * w, 7 * w);
            let moved = _mm256_srlv_epi32(_mm256_set1_epi32(word as i32), shifts);
            F32x8(_mm256_cvtepi32_ps(_mm256_and_si256(moved, _mm256_set1_epi32((1 << w) - 1))))
        }
    }
}
