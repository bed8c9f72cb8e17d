//! AVX2, with FMA and F16C.

use super::*;
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub struct Avx2(());

#[derive(Clone, Copy)]
pub struct F32x8(pub(crate) __m256);

define_set!(
    Avx2, "avx2", adds [c"SSE3", c"SSSE3", c"AVX", c"AVX2", c"F16C", c"FMA"] to Some(Portable::SET), with Avx2,
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
);

operators!(F32x8: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

impl Simd for Avx2 {
    const LANES: usize = 8;
    const REGISTERS: usize = 16;
    type F32 = F32x8;

    #[inline(always)]
    fn enable<R>(self, body: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,f16c")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` proves the instructions.
        unsafe { enabled(body) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x8 {
        // SAFETY: `self` proves the instructions.
        unsafe { F32x8(_mm256_set1_ps(value)) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> F32x8 {
        // SAFETY: the caller's promise.
        unsafe { F32x8(_mm256_loadu_ps(from)) }
    }

    #[inline(always)]
    unsafe fn load_f16(self, from: *const u16) -> F32x8 {
        // SAFETY: the caller's promise.
        unsafe { F32x8(_mm256_cvtph_ps(_mm_loadu_si128(from.cast()))) }
    }

    #[inline(always)]
    unsafe fn load_bf16(self, from: *const u16) -> F32x8 {
        // SAFETY: the caller's promise.
        unsafe {
            F32x8(_mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())))))
        }
    }

    #[inline(always)]
    unsafe fn load_doubled(self, from: *const f32) -> F32x8 {
        // SAFETY: the caller's promise.
        unsafe {
            let four = _mm_loadu_ps(from);
            // Left to itself, the compiler picks a slower shuffle that crosses the halves.
            let twice = F32x8(_mm256_set_m128(four, four)).settled();
            F32x8(_mm256_permutevar_ps(twice.0, _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3)))
        }
    }

    #[inline(always)]
    unsafe fn load_i8(self, from: *const i8) -> F32x8 {
        // SAFETY: the caller's promise.
        unsafe { F32x8(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(from.cast())))) }
    }

    #[inline(always)]
    unsafe fn load_splat_f16(self, from: *const u16) -> F32x8 {
        // SAFETY: the caller's promise.
        unsafe { F32x8(_mm256_cvtph_ps(_mm_set1_epi16(from.cast::<i16>().read_unaligned()))) }
    }

    #[inline(always)]
    unsafe fn load_nibbles(self, from: *const u8, high: bool) -> F32x8 {
        // SAFETY: the caller's promise.
        unsafe {
            let bytes = _mm256_cvtepu8_epi32(_mm_loadl_epi64(from.cast()));
            let nibbles =
                if high { _mm256_srli_epi32::<4>(bytes) } else { _mm256_and_si256(bytes, _mm256_set1_epi32(15)) };
            F32x8(_mm256_cvtepi32_ps(nibbles))
        }
    }

    #[inline(always)]
    fn sum_each(self, [F32x8(a), F32x8(b), F32x8(c), F32x8(d)]: [F32x8; 4]) -> [f32; 4] {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
            let halves = _mm256_add_ps(_mm256_shuffle_ps::<0x44>(ab, cd), _mm256_shuffle_ps::<0xEE>(ab, cd));
            bytemuck::cast(_mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps::<1>(halves)))
        }
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [F32x8; MAX_LANES]) {
        // SAFETY: `self` proves the instructions.
        unsafe {
            // Each run of four rows is transposed within its 128-bit lanes, and then the lanes are exchanged.
            let mut t = [_mm256_setzero_ps(); 8];
            for i in 0..2 {
                let [a, b, c, d] = [rows[4 * i].0, rows[4 * i + 1].0, rows[4 * i + 2].0, rows[4 * i + 3].0];
                let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                t[4 * i] = _mm256_shuffle_ps::<0x44>(ab_low, cd_low);
                t[4 * i + 1] = _mm256_shuffle_ps::<0xEE>(ab_low, cd_low);
                t[4 * i + 2] = _mm256_shuffle_ps::<0x44>(ab_high, cd_high);
                t[4 * i + 3] = _mm256_shuffle_ps::<0xEE>(ab_high, cd_high);
            }
            for i in 0..4 {
                rows[i].0 = _mm256_permute2f128_ps::<0x20>(t[i], t[i + 4]);
                rows[i + 4].0 = _mm256_permute2f128_ps::<0x31>(t[i], t[i + 4]);
            }
        }
    }
}

impl Floats for F32x8 {
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { _mm256_storeu_ps(to, self.0) }
    }

    #[inline(always)]
    unsafe fn store_f16(self, to: *mut u16) {
        // SAFETY: the caller's promise.
        unsafe { _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0)) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm256_fmadd_ps(self.0, factor.0, addend.0)) }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm256_max_ps(self.0, other.0)) }
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm256_min_ps(self.0, other.0)) }
    }

    #[inline(always)]
    fn swap_neighbours(self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm256_permute_ps::<0xB1>(self.0)) }
    }

    #[inline(always)]
    fn abs(self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm256_andnot_ps(_mm256_set1_ps(-0.0), self.0)) }
    }

    #[inline(always)]
    fn select_below(self, limit: Self, below: Self, otherwise: Self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm256_blendv_ps(otherwise.0, below.0, _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, limit.0))) }
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0)))) }
    }

    #[inline(always)]
    fn settled(self) -> Self {
        #[inline]
        #[target_feature(enable = "avx")]
        fn settle(mut vector: __m256) -> __m256 {
            // SAFETY: there is no instruction.
            unsafe { std::arch::asm!("/* {} */", inout(ymm_reg) vector, options(nostack, preserves_flags)) };
            vector
        }
        // SAFETY: the vector proves the instructions.
        unsafe { Self(settle(self.0)) }
    }

    #[inline(always)]
    fn sum_lanes(self) -> f32 {
        // SAFETY: the vector proves the instructions.
        unsafe {
            let four = _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }

    #[inline(always)]
    fn max_lane(self) -> f32 {
        // SAFETY: the vector proves the instructions.
        unsafe {
            let four = _mm_max_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        }
    }
}
