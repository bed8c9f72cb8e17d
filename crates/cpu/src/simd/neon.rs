//! NEON, which every 64-bit ARM CPU has, and proofs of its extensions.

use super::*;
use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

/// It needs no proof, so [`NEON`] lends one.
#[derive(Clone, Copy)]
pub struct Neon(());

pub const NEON: Neon = Neon(());

/// NEON with `sdot`, and arithmetic in `f16`.
#[derive(Clone, Copy)]
pub struct Dotprod(());

/// That with `fmlal`.
#[derive(Clone, Copy)]
pub struct Fhm(());

/// That with `smmla`.
#[derive(Clone, Copy)]
pub struct I8mm(());

/// That with a `bfmmla` that is fast.
#[derive(Clone, Copy)]
pub struct Bf16(());

define_set!(Neon, "neon", adds [c"NEON", c"ARM_FMA"] to Some(Portable::SET), with Neon, if true);
define_set!(
    Dotprod, "dotprod", adds [c"DOTPROD"] to Some(Neon::SET), with Neon,
    if is_aarch64_feature_detected!("dotprod") && is_aarch64_feature_detected!("fp16")
);
define_set!(Fhm, "fhm", adds [] to Some(Dotprod::SET), with Neon, if is_aarch64_feature_detected!("fhm"));
define_set!(I8mm, "i8mm", adds [c"MATMUL_INT8"] to Some(Fhm::SET), with Neon, if is_aarch64_feature_detected!("i8mm"));
define_set!(
    Bf16, "bf16", adds [] to Some(I8mm::SET), with Neon, if is_aarch64_feature_detected!("bf16") && is_designed_by_arm()
);

/// On Arm's own cores `bfmmla` has four times the pace of `fmla`. On Apple's and Qualcomm's it has at most twice, and
/// our kernel, which needs two for each product, would lose.
fn is_designed_by_arm() -> bool {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    {
        const HWCAP_CPUID: libc::c_ulong = 1 << 11;
        const ARM: u64 = 0x41;
        const EMULATOR: u64 = 0;
        // SAFETY: with that flag, the kernel answers a read of the register.
        unsafe {
            if libc::getauxval(libc::AT_HWCAP) & HWCAP_CPUID != 0 {
                let id: u64;
                asm!("mrs {}, midr_el1", out(reg) id, options(nomem, nostack, preserves_flags));
                return matches!(id >> 24 & 0xFF, ARM | EMULATOR);
            }
        }
    }
    false
}

#[derive(Clone, Copy)]
pub struct F32x4(pub(crate) float32x4_t);

impl F32x4 {
    pub const fn constant(value: f32) -> F32x4 {
        // SAFETY: any four floats are a vector.
        F32x4(unsafe { std::mem::transmute::<[f32; 4], float32x4_t>([value; 4]) })
    }
}

operators!(F32x4: Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);

/// The intrinsics for `f16` need a newer Rust.
#[inline(always)]
pub fn widen_f16(halves: uint16x4_t) -> float32x4_t {
    let floats;
    // SAFETY: the instruction is part of NEON, and touches only registers.
    unsafe { asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) floats, in(vreg) halves, options(pure, nomem, nostack)) };
    floats
}

/// The same for a whole vector.
#[inline(always)]
pub fn widen_eight_f16(halves: uint16x8_t) -> [float32x4_t; 2] {
    let (low, high);
    // SAFETY: the instructions are part of NEON, and touch only registers.
    unsafe {
        asm!(
            "fcvtl {low:v}.4s, {halves:v}.4h",
            "fcvtl2 {high:v}.4s, {halves:v}.8h",
            low = out(vreg) low, high = lateout(vreg) high, halves = in(vreg) halves, options(pure, nomem, nostack),
        );
    }
    [low, high]
}

// The target has NEON, so what is left to be unsafe is the pointers, for which the callers answer.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Simd for Neon {
    const LANES: usize = 4;
    const REGISTERS: usize = 32;
    type F32 = F32x4;

    #[inline(never)]
    fn enable<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x4 {
        unsafe { F32x4(vdupq_n_f32(value)) }
    }

    #[inline(always)]
    fn addend(self, value: &'static [f32; 4]) -> F32x4 {
        unsafe { F32x4(value.as_ptr().cast::<Unaligned<float32x4_t>>().read_volatile().0) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> F32x4 {
        unsafe { F32x4(from.cast::<float32x4_t>().read_unaligned()) }
    }

    #[inline(always)]
    unsafe fn load_f16(self, from: *const u16) -> F32x4 {
        unsafe { F32x4(widen_f16(from.cast::<uint16x4_t>().read_unaligned())) }
    }

    #[inline(always)]
    unsafe fn load_bf16(self, from: *const u16) -> F32x4 {
        unsafe { F32x4(vreinterpretq_f32_u32(vshll_n_u16::<16>(from.cast::<uint16x4_t>().read_unaligned()))) }
    }

    #[inline(always)]
    unsafe fn load_doubled(self, from: *const f32) -> F32x4 {
        // SAFETY: the caller's promise.
        unsafe {
            let two = vcombine_f32(from.cast::<float32x2_t>().read_unaligned(), vdup_n_f32(0.0));
            F32x4(vzip1q_f32(two, two))
        }
    }

    #[inline(always)]
    unsafe fn load_i8(self, from: *const i8) -> F32x4 {
        // Each byte goes to the top of its lane, and the conversion divides it back down.
        const TOPS: [u8; 16] = [16, 16, 16, 0, 16, 16, 16, 1, 16, 16, 16, 2, 16, 16, 16, 3];
        unsafe {
            let bytes = vreinterpretq_u8_u32(vdupq_n_u32(from.cast::<u32>().read_unaligned()));
            F32x4(vcvtq_n_f32_s32::<24>(vreinterpretq_s32_u8(vqtbl1q_u8(bytes, bytemuck::cast(TOPS)))))
        }
    }

    #[inline(always)]
    unsafe fn load_nibbles(self, from: *const u8, high: bool) -> F32x4 {
        const BOTTOMS: [u8; 16] = [0, 16, 16, 16, 1, 16, 16, 16, 2, 16, 16, 16, 3, 16, 16, 16];
        unsafe {
            let bytes = vreinterpretq_u8_u32(vdupq_n_u32(from.cast::<u32>().read_unaligned()));
            let lanes = vreinterpretq_u32_u8(vqtbl1q_u8(bytes, bytemuck::cast(BOTTOMS)));
            F32x4(vcvtq_f32_u32(if high { vshrq_n_u32::<4>(lanes) } else { vandq_u32(lanes, vdupq_n_u32(15)) }))
        }
    }

    #[inline(always)]
    fn sum_each(self, [a, b, c, d]: [F32x4; 4]) -> [f32; 4] {
        unsafe { bytemuck::cast(vpaddq_f32(vpaddq_f32(a.0, b.0), vpaddq_f32(c.0, d.0))) }
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [F32x4; MAX_LANES]) {
        unsafe {
            // With intrinsics, the compiler would make slow interleaving stores of these.
            asm!(
                "zip1 {p:v}.4s, {a:v}.4s, {c:v}.4s", "zip1 {q:v}.4s, {b:v}.4s, {d:v}.4s",
                "zip2 {r:v}.4s, {a:v}.4s, {c:v}.4s", "zip2 {d:v}.4s, {b:v}.4s, {d:v}.4s",
                "zip1 {a:v}.4s, {p:v}.4s, {q:v}.4s", "zip2 {b:v}.4s, {p:v}.4s, {q:v}.4s",
                "zip1 {c:v}.4s, {r:v}.4s, {d:v}.4s", "zip2 {d:v}.4s, {r:v}.4s, {d:v}.4s",
                a = inout(vreg) rows[0].0, b = inout(vreg) rows[1].0, c = inout(vreg) rows[2].0, d = inout(vreg) rows[3].0,
                p = out(vreg) _, q = out(vreg) _, r = out(vreg) _, options(pure, nomem, nostack, preserves_flags),
            );
        }
    }
}

#[allow(clippy::undocumented_unsafe_blocks)]
impl Floats for F32x4 {
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        unsafe { to.cast::<float32x4_t>().write_unaligned(self.0) }
    }

    #[inline(always)]
    unsafe fn store_f16(self, to: *mut u16) {
        let halves: uint16x4_t;
        unsafe {
            asm!("fcvtn {:v}.4h, {:v}.4s", lateout(vreg) halves, in(vreg) self.0, options(pure, nomem, nostack));
            to.cast::<uint16x4_t>().write_unaligned(halves);
        }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        unsafe { Self(vfmaq_f32(addend.0, self.0, factor.0)) }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        unsafe { Self(vmaxq_f32(self.0, other.0)) }
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        unsafe { Self(vminq_f32(self.0, other.0)) }
    }

    #[inline(always)]
    fn swap_neighbours(self) -> Self {
        // SAFETY: the vector proves the instructions.
        unsafe { Self(vrev64q_f32(self.0)) }
    }

    #[inline(always)]
    fn abs(self) -> Self {
        unsafe { Self(vabsq_f32(self.0)) }
    }

    #[inline(always)]
    fn select_below(self, limit: Self, below: Self, otherwise: Self) -> Self {
        unsafe { Self(vbslq_f32(vcltq_f32(self.0, limit.0), below.0, otherwise.0)) }
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        unsafe { Self(vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(self.0)))) }
    }

    #[inline(always)]
    fn sum_lanes(self) -> f32 {
        unsafe { vaddvq_f32(self.0) }
    }

    #[inline(always)]
    fn max_lane(self) -> f32 {
        unsafe { vmaxvq_f32(self.0) }
    }
}

/// What lets a volatile load be unaligned.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Unaligned<T>(pub T);
