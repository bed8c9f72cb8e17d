//! Sixteen floats in as many vectors as they need, so that tiles are one cache line wide on every instruction set.

use crate::simd::{Floats, MAX_LANES, Simd};

pub const WIDTH: usize = 16;

pub type Line = [f32; WIDTH];
pub type Square = [Line; WIDTH];

#[derive(Clone, Copy)]
pub struct Wide<S: Simd>(pub [S::F32; WIDTH / 4]);

impl<S: Simd> Wide<S> {
    const VECTORS: usize = WIDTH / S::LANES;

    #[inline(always)]
    pub fn splat(s: S, value: f32) -> Self {
        Wide([s.splat(value); _])
    }

    /// # Safety
    /// `from` is good for [`WIDTH`] elements.
    #[inline(always)]
    pub unsafe fn load(s: S, from: *const f32) -> Self {
        let mut wide = Self::splat(s, 0.0);
        for i in 0..Self::VECTORS {
            // SAFETY: the caller's promise.
            wide.0[i] = unsafe { s.load(from.add(i * S::LANES)) };
        }
        wide
    }

    /// # Safety
    /// `to` is good for [`WIDTH`] elements.
    #[inline(always)]
    pub unsafe fn store(self, to: *mut f32) {
        for i in 0..Self::VECTORS {
            // SAFETY: the caller's promise.
            unsafe { self.0[i].store(to.add(i * S::LANES)) };
        }
    }

    /// The first [`WIDTH`] values.
    #[inline(always)]
    pub fn read(s: S, values: &[f32]) -> Self {
        // SAFETY: slicing checks the length.
        unsafe { Self::load(s, values[..WIDTH].as_ptr()) }
    }

    #[inline(always)]
    pub fn write(self, values: &mut [f32]) {
        // SAFETY: slicing checks the length.
        unsafe { self.store(values[..WIDTH].as_mut_ptr()) }
    }

    #[inline(always)]
    pub fn times(mut self, factor: Self) -> Self {
        for i in 0..Self::VECTORS {
            self.0[i] = self.0[i] * factor.0[i];
        }
        self
    }

    #[inline(always)]
    pub fn minus(mut self, other: Self) -> Self {
        for i in 0..Self::VECTORS {
            self.0[i] = self.0[i] - other.0[i];
        }
        self
    }

    #[inline(always)]
    pub fn mul_add(mut self, factor: Self, addend: Self) -> Self {
        for i in 0..Self::VECTORS {
            self.0[i] = self.0[i].mul_add(factor.0[i], addend.0[i]);
        }
        self
    }

    #[inline(always)]
    pub fn select_below(mut self, limit: Self, below: Self, otherwise: Self) -> Self {
        for i in 0..Self::VECTORS {
            self.0[i] = self.0[i].select_below(limit.0[i], below.0[i], otherwise.0[i]);
        }
        self
    }

    /// The sum of the vectors.
    #[inline(always)]
    pub fn folded(self) -> S::F32 {
        let [a, b, c, d] = self.0;
        match Self::VECTORS {
            1 => a,
            2 => a + b,
            _ => (a + b) + (c + d),
        }
    }
}

/// Transposes a square of [`WIDTH`] rows. Each side is a pointer, and the distance in floats between its rows.
///
/// # Safety
/// Both squares are valid, and lie apart.
#[inline(always)]
pub unsafe fn transpose<S: Simd>(s: S, (from, from_stride): (*const f32, usize), (to, to_stride): (*mut f32, usize)) {
    s.enable(
        #[inline(always)]
        move || {
            for column in (0..WIDTH).step_by(S::LANES) {
                for row in (0..WIDTH).step_by(S::LANES) {
                    let mut vectors = [s.zero(); MAX_LANES];
                    for (i, vector) in vectors[..S::LANES].iter_mut().enumerate() {
                        // SAFETY: the caller's promise.
                        *vector = unsafe { s.load(from.add((row + i) * from_stride + column)) };
                    }
                    s.transpose(&mut vectors);
                    for (i, vector) in vectors[..S::LANES].iter().enumerate() {
                        // SAFETY: the caller's promise.
                        unsafe { vector.store(to.add((column + i) * to_stride + row)) };
                    }
                }
            }
        },
    )
}
