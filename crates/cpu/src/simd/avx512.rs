//! AVX-512 with VNNI.

use super::*;
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub struct Avx512(());

#[derive(Clone, Copy)]
pub struct F32x16(pub(crate) __m512);

define_set!(
    Avx512, "avx512", adds [c"AVX512", c"AVX512_VNNI"] to Some(Avx2::SET), with Avx512,
    if is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vnni")
);

operators!(F32x16: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

impl Simd for Avx512 {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;
    type F32 = F32x16;

    #[inline(always)]
    fn enable<R>(self, body: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` proves the instructions.
        unsafe { enabled(body) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x16 {
        // SAFETY: `self` proves the instructions.
        unsafe { F32x16(_mm512_set1_ps(value)) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> F32x16 {
        // SAFETY: the caller's promise.
        unsafe { F32x16(_mm512_loadu_ps(from)) }
    }

    #[inline(always)]
    unsafe fn load_f16(self, from: *const u16) -> F32x16 {
        // SAFETY: the caller's promise.
        unsafe { F32x16(_mm512_cvtph_ps(_mm256_loadu_si256(from.cast()))) }
    }

    #[inline(always)]
    unsafe fn load_bf16(self, from: *const u16) -> F32x16 {
        // SAFETY: the caller's promise.
        unsafe {
            F32x16(_mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast())))))
        }
    }

    #[inline(always)]
    unsafe fn load_doubled(self, from: *const f32) -> F32x16 {
        // SAFETY: the caller's promise.
        unsafe {
            let places = _mm512_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7);
            F32x16(_mm512_permutexvar_ps(places, _mm512_zextps256_ps512(_mm256_loadu_ps(from))))
        }
    }

    #[inline(always)]
    unsafe fn load_i8(self, from: *const i8) -> F32x16 {
        // SAFETY: the caller's promise.
        unsafe { F32x16(_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast())))) }
    }

    #[inline(always)]
    unsafe fn load_splat_f16(self, from: *const u16) -> F32x16 {
        // SAFETY: the caller's promise.
        unsafe { F32x16(_mm512_cvtph_ps(_mm256_set1_epi16(from.cast::<i16>().read_unaligned()))) }
    }

    #[inline(always)]
    unsafe fn load_nibbles(self, from: *const u8, high: bool) -> F32x16 {
        // SAFETY: the caller's promise.
        unsafe {
            let bytes = _mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast()));
            let nibbles =
                if high { _mm512_srli_epi32::<4>(bytes) } else { _mm512_and_si512(bytes, _mm512_set1_epi32(15)) };
            F32x16(_mm512_cvtepi32_ps(nibbles))
        }
    }

    #[inline(always)]
    fn sum_each(self, [F32x16(a), F32x16(b), F32x16(c), F32x16(d)]: [F32x16; 4]) -> [f32; 4] {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let ab = _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
            let cd = _mm512_add_ps(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
            let quarters = _mm512_add_ps(_mm512_shuffle_ps::<0x44>(ab, cd), _mm512_shuffle_ps::<0xEE>(ab, cd));
            let halves = _mm256_add_ps(_mm512_castps512_ps256(quarters), _mm512_extractf32x8_ps::<1>(quarters));
            bytemuck::cast(_mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps::<1>(halves)))
        }
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [F32x16; MAX_LANES]) {
        // SAFETY: `self` proves the instructions.
        unsafe {
            // Each run of four rows is transposed within its 128-bit lanes, and then the lanes are exchanged.
            let mut t = [_mm512_setzero_ps(); 16];
            for i in 0..4 {
                let [a, b, c, d] = [rows[4 * i].0, rows[4 * i + 1].0, rows[4 * i + 2].0, rows[4 * i + 3].0];
                let (ab_low, ab_high) = (_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
                let (cd_low, cd_high) = (_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
                t[4 * i] = _mm512_shuffle_ps::<0x44>(ab_low, cd_low);
                t[4 * i + 1] = _mm512_shuffle_ps::<0xEE>(ab_low, cd_low);
                t[4 * i + 2] = _mm512_shuffle_ps::<0x44>(ab_high, cd_high);
                t[4 * i + 3] = _mm512_shuffle_ps::<0xEE>(ab_high, cd_high);
            }
            for i in 0..4 {
                let (even_top, odd_top) =
                    (_mm512_shuffle_f32x4::<0x88>(t[i], t[i + 4]), _mm512_shuffle_f32x4::<0xDD>(t[i], t[i + 4]));
                let even_bottom = _mm512_shuffle_f32x4::<0x88>(t[i + 8], t[i + 12]);
                let odd_bottom = _mm512_shuffle_f32x4::<0xDD>(t[i + 8], t[i + 12]);
                rows[i].0 = _mm512_shuffle_f32x4::<0x88>(even_top, even_bottom);
                rows[i + 4].0 = _mm512_shuffle_f32x4::<0x88>(odd_top, odd_bottom);
                rows[i + 8].0 = _mm512_shuffle_f32x4::<0xDD>(even_top, even_bottom);
                rows[i + 12].0 = _mm512_shuffle_f32x4::<0xDD>(odd_top, odd_bottom);
            }
        }
    }
}

impl Floats for F32x16 {
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { _mm512_storeu_ps(to, self.0) }
    }

    #[inline(always)]
    unsafe fn store_f16(self, to: *mut u16) {
        // SAFETY: the caller's promise.
        unsafe { _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0)) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm512_fmadd_ps(self.0, factor.0, addend.0)) }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm512_max_ps(self.0, other.0)) }
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm512_min_ps(self.0, other.0)) }
    }

    #[inline(always)]
    fn swap_neighbours(self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm512_permute_ps::<0xB1>(self.0)) }
    }

    #[inline(always)]
    fn abs(self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm512_andnot_ps(_mm512_set1_ps(-0.0), self.0)) }
    }

    #[inline(always)]
    fn select_below(self, limit: Self, below: Self, otherwise: Self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, limit.0), otherwise.0, below.0)) }
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(_mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0)))) }
    }

    #[inline(always)]
    fn sum_lanes(self) -> f32 {
        // SAFETY: the vector proves the instructions.
        unsafe { _mm512_reduce_add_ps(self.0) }
    }

    #[inline(always)]
    fn max_lane(self) -> f32 {
        // SAFETY: the vector proves the instructions.
        unsafe { _mm512_reduce_max_ps(self.0) }
    }
}
