//! The types that kernels widen to `f32` in registers. Any other is widened in memory first.

use crate::simd::Simd;
use crate::{Isa, View};
use rggml_quant::Type;

/// Kernels walk a row in blocks of this many elements, which is whole vectors.
pub const BLOCK: usize = 32;

pub trait Format {
    const BLOCK_BYTES: usize;
    /// Whether each block starts with an `f16` scale.
    const IS_SCALED: bool = false;

    /// The `LANES` elements of `row` from `at`, without their scale.
    ///
    /// # Safety
    /// They lie in the row, and within one block.
    unsafe fn load_unscaled<S: Simd>(s: S, row: *const u8, at: usize) -> S::F32;

    /// # Safety
    /// As for [`Format::load_unscaled`], and the format is scaled.
    #[inline(always)]
    unsafe fn load_scale<S: Simd>(s: S, row: *const u8, at: usize) -> S::F32 {
        // SAFETY: the caller's promise.
        unsafe { s.load_splat_f16(row.add(at / BLOCK * Self::BLOCK_BYTES).cast()) }
    }

    /// # Safety
    /// As for [`Format::load_unscaled`].
    #[inline(always)]
    unsafe fn load<S: Simd>(s: S, row: *const u8, at: usize) -> S::F32 {
        // SAFETY: the caller's promise.
        unsafe {
            let values = Self::load_unscaled(s, row, at);
            if Self::IS_SCALED { values * Self::load_scale(s, row, at) } else { values }
        }
    }
}

pub struct F32;
pub struct F16;
pub struct BF16;
pub struct Q8;
pub struct Q4;

impl Format for F32 {
    const BLOCK_BYTES: usize = Type::F32.row_bytes(BLOCK);

    #[inline(always)]
    unsafe fn load_unscaled<S: Simd>(s: S, row: *const u8, at: usize) -> S::F32 {
        // SAFETY: the caller's promise.
        unsafe { s.load(row.cast::<f32>().add(at)) }
    }
}

impl Format for F16 {
    const BLOCK_BYTES: usize = Type::F16.row_bytes(BLOCK);

    #[inline(always)]
    unsafe fn load_unscaled<S: Simd>(s: S, row: *const u8, at: usize) -> S::F32 {
        // SAFETY: the caller's promise.
        unsafe { s.load_f16(row.cast::<u16>().add(at)) }
    }
}

impl Format for BF16 {
    const BLOCK_BYTES: usize = Type::BF16.row_bytes(BLOCK);

    #[inline(always)]
    unsafe fn load_unscaled<S: Simd>(s: S, row: *const u8, at: usize) -> S::F32 {
        // SAFETY: the caller's promise.
        unsafe { s.load_bf16(row.cast::<u16>().add(at)) }
    }
}

impl Format for Q8 {
    const BLOCK_BYTES: usize = Type::Q8_0.row_bytes(BLOCK);
    const IS_SCALED: bool = true;

    #[inline(always)]
    unsafe fn load_unscaled<S: Simd>(s: S, row: *const u8, at: usize) -> S::F32 {
        // SAFETY: a block is an `f16` scale and then a byte for each element.
        unsafe {
            let block = row.add(at / BLOCK * Self::BLOCK_BYTES);
            s.load_i8(block.add(2 + at % BLOCK).cast())
        }
    }
}

impl Format for Q4 {
    const BLOCK_BYTES: usize = Type::Q4_0.row_bytes(BLOCK);
    const IS_SCALED: bool = true;

    #[inline(always)]
    unsafe fn load_unscaled<S: Simd>(s: S, row: *const u8, at: usize) -> S::F32 {
        // SAFETY: a block is an `f16` scale and then 16 bytes, whose low nibbles are the first 16 elements.
        unsafe {
            let block = row.add(at / BLOCK * Self::BLOCK_BYTES);
            let nibbles = s.load_nibbles(block.add(2 + at % 16), at % BLOCK >= 16);
            nibbles - s.splat(8.0)
        }
    }
}

/// Whether [`with_format`] takes the view's type, and its rows are dense and fill a vector.
#[inline]
pub fn is_loadable(isa: Isa, view: &View) -> bool {
    has_loadable_rows(isa, view.ty(), view.row_len(), view.strides()[0])
}

/// The same for rows of `len` elements, whose blocks are `step` bytes apart.
#[inline]
pub fn has_loadable_rows(isa: Isa, ty: Type, len: usize, step: usize) -> bool {
    matches!(ty, Type::F32 | Type::F16 | Type::BF16 | Type::Q8_0 | Type::Q4_0)
        && (step == ty.block_bytes() || len <= ty.block_len())
        && len >= isa.lanes()
}

/// `with_format!(ty, F => kernel::<F>())` compiles the expression for each format, and runs one.
macro_rules! with_format {
    ($ty:expr, $format:ident => $body:expr) => {
        with_format!($ty, $format => $body; F32 F32, F16 F16, BF16 BF16, Q8_0 Q8, Q4_0 Q4)
    };
    ($ty:expr, $format:ident => $body:expr; $($variant:ident $name:ident),*) => {
        match $ty {
            $(rggml_quant::Type::$variant => {
                type $format = $crate::matmul::float::format::$name;
                $body
            })*
            ty => unreachable!("{ty} is not loadable"),
        }
    };
}
pub(crate) use with_format;
