//! Vectors as plain arrays, for any CPU.

use super::{Floats, MAX_LANES, Simd, define_set};
use half::{bf16, f16};
use std::array::from_fn;

#[derive(Clone, Copy)]
pub struct Portable(());

define_set!(Portable, "portable", adds [] to None, with Portable, if true);

#[derive(Clone, Copy)]
pub struct F32x4([f32; 4]);

impl F32x4 {
    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        let (a, b) = (self.0, other.0);
        F32x4([combine(a[0], b[0]), combine(a[1], b[1]), combine(a[2], b[2]), combine(a[3], b[3])])
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl std::ops::$operator for F32x4 {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, f32::$method)
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Simd for Portable {
    const LANES: usize = 4;
    const REGISTERS: usize = 16;
    type F32 = F32x4;

    #[inline(never)]
    fn enable<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x4 {
        F32x4([value; 4])
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> F32x4 {
        // SAFETY: the caller's promise.
        F32x4(unsafe { from.cast::<[f32; 4]>().read_unaligned() })
    }

    #[inline]
    unsafe fn load_f16(self, from: *const u16) -> F32x4 {
        // SAFETY: the caller's promise.
        F32x4(unsafe { from.cast::<[f16; 4]>().read_unaligned() }.map(f16::to_f32))
    }

    #[inline]
    unsafe fn load_bf16(self, from: *const u16) -> F32x4 {
        // SAFETY: the caller's promise.
        F32x4(unsafe { from.cast::<[bf16; 4]>().read_unaligned() }.map(bf16::to_f32))
    }

    #[inline]
    unsafe fn load_doubled(self, from: *const f32) -> F32x4 {
        // SAFETY: the caller's promise.
        let [a, b] = unsafe { from.cast::<[f32; 2]>().read_unaligned() };
        F32x4([a, a, b, b])
    }

    #[inline(always)]
    unsafe fn load_i8(self, from: *const i8) -> F32x4 {
        // SAFETY: the caller's promise.
        F32x4(unsafe { from.cast::<[i8; 4]>().read() }.map(f32::from))
    }

    #[inline]
    fn transpose(self, rows: &mut [F32x4; MAX_LANES]) {
        let columns: [F32x4; 4] = from_fn(|column| F32x4(from_fn(|row| rows[row].0[column])));
        rows[..4].copy_from_slice(&columns);
    }
}

impl Floats for F32x4 {
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<[f32; 4]>().write_unaligned(self.0) }
    }

    #[inline]
    unsafe fn store_f16(self, to: *mut u16) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<[f16; 4]>().write_unaligned(self.0.map(f16::from_f32)) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.zip(other, |a, b| if a < b { a } else { b })
    }

    #[inline(always)]
    fn swap_neighbours(self) -> Self {
        let [a, b, c, d] = self.0;
        F32x4([b, a, d, c])
    }

    #[inline(always)]
    fn abs(self) -> Self {
        F32x4(self.0.map(f32::abs))
    }

    #[inline(always)]
    fn select_below(self, limit: Self, below: Self, otherwise: Self) -> Self {
        F32x4(from_fn(|i| if self.0[i] < limit.0[i] { below.0[i] } else { otherwise.0[i] }))
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        F32x4(self.0.map(|lane| f32::from_bits(lane.to_bits() << 23)))
    }

    #[inline(always)]
    fn sum_lanes(self) -> f32 {
        (self.0[0] + self.0[2]) + (self.0[1] + self.0[3])
    }

    #[inline(always)]
    fn max_lane(self) -> f32 {
        self.0[0].max(self.0[2]).max(self.0[1].max(self.0[3]))
    }
}
