//! The vector operations that kernels are written in, once for every instruction set.
//!
//! A kernel is an `#[inline(always)]` function that is generic in [`Simd`], entered through [`dispatch`]. Anything
//! between the entry and a vector operation must inline, closures included, or it is compiled for the baseline CPU.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bytes;
#[cfg(target_arch = "aarch64")]
mod bytes_neon;
#[cfg(target_arch = "x86_64")]
mod bytes_x86;
mod isa;
pub mod math;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod prefetch;

pub use bytes::Bytes;
pub use isa::{InstructionSet, Isa, Proof, Vectors};
pub(crate) use isa::{define_set, dispatch, with_vectors};
pub use portable::Portable;
pub use prefetch::{prefetch, prefetch_at};
#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, avx2::F32x8, avx512::Avx512, bytes_x86::X86};
#[cfg(target_arch = "aarch64")]
pub use {
    bytes_neon::{F32x8, ORIGIN},
    neon::{Bf16, Dotprod, F32x4, Fhm, I8mm, NEON, Neon, Unaligned, widen_eight_f16, widen_f16},
};

use std::ops::{Add, Div, Mul, Sub};

/// The most lanes that any instruction set has.
pub const MAX_LANES: usize = 16;

/// Vectors of `f32`. A value is proof that the CPU has their instructions.
///
/// Pointers need no alignment, and must be good for `LANES` elements.
#[allow(clippy::missing_safety_doc)]
pub trait Simd: Copy + Send + Sync {
    const LANES: usize;
    /// How many vectors fit in registers.
    const REGISTERS: usize;
    type F32: Floats;

    /// Runs `body`, which must be `#[inline(always)]`, in a function of its own that may use these instructions.
    fn enable<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::F32;
    unsafe fn load(self, from: *const f32) -> Self::F32;
    unsafe fn load_f16(self, from: *const u16) -> Self::F32;
    unsafe fn load_bf16(self, from: *const u16) -> Self::F32;
    unsafe fn load_i8(self, from: *const i8) -> Self::F32;
    /// Half a vector's worth, with each value in two neighbouring lanes.
    unsafe fn load_doubled(self, from: *const f32) -> Self::F32;

    /// Transposes the square that the first `LANES` vectors form.
    fn transpose(self, rows: &mut [Self::F32; MAX_LANES]);

    #[inline(always)]
    fn zero(self) -> Self::F32 {
        self.splat(0.0)
    }

    /// The value that fills the array, for a multiply-add to add to. Where that overwrites it, a load spares a copy.
    #[inline(always)]
    fn addend(self, value: &'static [f32; 4]) -> Self::F32 {
        self.splat(value[0])
    }

    /// The `f16` at `from`, in every lane.
    #[inline(always)]
    unsafe fn load_splat_f16(self, from: *const u16) -> Self::F32 {
        // SAFETY: the caller's promise, and no vector is longer than the array.
        unsafe { self.load_f16([from.read_unaligned(); MAX_LANES].as_ptr()) }
    }

    /// The low or the high four bits of each byte.
    #[inline(always)]
    unsafe fn load_nibbles(self, from: *const u8, high: bool) -> Self::F32 {
        let mut nibbles = [0; MAX_LANES];
        // SAFETY: the caller's promise, and no vector is longer than the array.
        unsafe {
            for (lane, nibble) in nibbles[..Self::LANES].iter_mut().enumerate() {
                *nibble = (from.add(lane).read() >> if high { 4 } else { 0 } & 15) as i8;
            }
            self.load_i8(nibbles.as_ptr())
        }
    }

    /// Sums the lanes of four vectors at once.
    #[inline(always)]
    fn sum_each(self, [a, b, c, d]: [Self::F32; 4]) -> [f32; 4] {
        [a.sum_lanes(), b.sum_lanes(), c.sum_lanes(), d.sum_lanes()]
    }

    /// The first `LANES` values, with `fill` for any that are missing.
    #[inline(always)]
    fn read(self, values: &[f32], fill: f32) -> Self::F32 {
        if values.len() >= Self::LANES {
            // SAFETY: the length was checked.
            return unsafe { self.load(values.as_ptr()) };
        }
        let mut padded = [fill; MAX_LANES];
        padded[..values.len()].copy_from_slice(values);
        // SAFETY: no vector is longer than the array.
        unsafe { self.load(padded.as_ptr()) }
    }

    /// Stores as many lanes as `values` has room for.
    #[inline(always)]
    fn write(self, vector: Self::F32, values: &mut [f32]) {
        if values.len() >= Self::LANES {
            // SAFETY: the length was checked.
            return unsafe { vector.store(values.as_mut_ptr()) };
        }
        let mut padded = [0.0; MAX_LANES];
        // SAFETY: no vector is longer than the array.
        unsafe { vector.store(padded.as_mut_ptr()) };
        values.copy_from_slice(&padded[..values.len()]);
    }
}

/// A vector of `f32`. Only a [`Simd`] can make one.
#[allow(clippy::missing_safety_doc)]
pub trait Floats: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    unsafe fn store(self, to: *mut f32);
    unsafe fn store_f16(self, to: *mut u16);

    /// `self * factor + addend`, fused where the CPU can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// A NaN in `other` comes through. One in `self` may not.
    fn max(self, other: Self) -> Self;
    /// A NaN in `other` comes through. One in `self` may not.
    fn min(self, other: Self) -> Self;
    fn abs(self) -> Self;
    /// Exchanges each even lane with the next.
    fn swap_neighbours(self) -> Self;
    /// `if self < limit { below } else { otherwise }` in each lane.
    fn select_below(self, limit: Self, below: Self, otherwise: Self) -> Self;
    /// Moves the low nine bits of each lane into the sign and exponent.
    fn low_bits_as_exponent(self) -> Self;

    /// Has the compiler finish this vector before it starts any later load. For loops that need every one of 16
    /// registers, where it would otherwise load early and spill a sum.
    #[inline(always)]
    fn settled(self) -> Self {
        self
    }

    fn sum_lanes(self) -> f32;
    fn max_lane(self) -> f32;
}

/// Implements the arithmetic operators of a vector type with one intrinsic each.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the vector exists, so the CPU has its instructions.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use operators;
