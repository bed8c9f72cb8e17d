//! Converts rows of any type. Bytes may have any alignment.

use crate::blocks::*;
use crate::wide::widest;
use crate::{Type, floats};
use half::{bf16, f16};
use rayon::prelude::*;

/// Evaluates `$block` with `$B` naming the type's block struct, or else one of the other arms.
macro_rules! with_block {
    ($ty:expr, $B:ident => $block:expr, $($arms:tt)*) => {
        with_block!(@each [
            Q1_0 BlockQ1_0, Q2_0 BlockQ2_0, Q4_0 BlockQ4_0, Q4_1 BlockQ4_1, Q5_0 BlockQ5_0, Q5_1 BlockQ5_1,
            Q8_0 BlockQ8_0, Q8_1 BlockQ8_1, Q2_K BlockQ2K, Q3_K BlockQ3K, Q4_K BlockQ4K, Q5_K BlockQ5K,
            Q6_K BlockQ6K, Q8_K BlockQ8K, IQ4_NL BlockIq4Nl, IQ4_XS BlockIq4Xs, TQ1_0 BlockTq1_0, TQ2_0 BlockTq2_0,
            MXFP4 BlockMxfp4, NVFP4 BlockNvfp4, IQ1_S BlockIq1S, IQ1_M BlockIq1M, IQ2_XXS BlockIq2Xxs,
            IQ2_XS BlockIq2Xs, IQ2_S BlockIq2S, IQ3_XXS BlockIq3Xxs, IQ3_S BlockIq3S
        ] $ty, $B => $block, $($arms)*)
    };
    (@each [$($variant:ident $layout:ident),*] $ty:expr, $B:ident => $block:expr, $($arms:tt)*) => {
        match $ty {
            $(Type::$variant => {
                type $B = $layout;
                const { assert!(size_of::<$B>() == Type::$variant.block_bytes() && $B::TYPE.id() == Type::$variant.id()) };
                $block
            })*
            $($arms)*
        }
    };
}

impl Type {
    /// Whether [`dequantize`] takes this type: all but the integers and F64.
    pub const fn can_dequantize(self) -> bool {
        self.is_quantized() || matches!(self, Type::F32 | Type::F16 | Type::BF16 | Type::F8_E4M3)
    }

    /// Whether [`quantize`] takes this type.
    pub const fn can_quantize(self) -> bool {
        self.can_dequantize()
    }

    /// Whether encoding searches a codebook, which is too slow to do inside a graph.
    pub const fn uses_codebook(self) -> bool {
        self.needs_importance() || matches!(self, Type::IQ1_M | Type::IQ2_S | Type::IQ3_XXS | Type::IQ3_S)
    }

    /// Whether the type is so coarse that a model quantised without importance is useless.
    pub const fn needs_importance(self) -> bool {
        matches!(self, Type::IQ1_S | Type::IQ2_XXS | Type::IQ2_XS)
    }
}

#[track_caller]
fn check_lengths(ty: Type, len: usize, bytes: usize) {
    assert!(len & (ty.block_len() - 1) == 0 && ty.row_bytes(len) == bytes, "{len} of {ty} are not {bytes} bytes");
}

/// Decodes one row.
///
/// # Panics
/// Unless the type [can be dequantised](Type::can_dequantize) and both sides hold the same whole blocks.
pub fn dequantize(ty: Type, src: &[u8], dst: &mut [f32]) {
    check_lengths(ty, dst.len(), src.len());
    with_block!(ty,
        B => decode_row::<B>(bytemuck::cast_slice(src), dst),
        Type::F32 => bytemuck::cast_slice_mut(dst).copy_from_slice(src),
        Type::F16 => floats::decode_f16(src, dst),
        Type::BF16 => floats::decode_bf16(src, dst),
        Type::F8_E4M3 => floats::decode_f8(src, dst),
        _ => panic!("{ty} cannot be dequantised"),
    )
}

/// Encodes one row. `importance` says, for each element, how much its squared error counts.
///
/// # Panics
/// Unless the type [can be quantised](Type::can_quantize) or is I32, and all sides hold the same whole blocks.
pub fn quantize(ty: Type, src: &[f32], dst: &mut [u8], importance: Option<&[f32]>) {
    check_lengths(ty, src.len(), dst.len());
    with_block!(ty,
        B => encode_row::<B>(src, bytemuck::cast_slice_mut(dst), importance),
        Type::F32 => dst.copy_from_slice(bytemuck::cast_slice(src)),
        Type::F16 => floats::encode_f16(src, dst),
        Type::BF16 => floats::encode_bf16(src, dst),
        Type::F8_E4M3 => floats::encode_f8(src, dst),
        Type::I32 => floats::encode_i32(src, dst),
        _ => panic!("{ty} cannot be quantised"),
    )
}

/// Encodes one row as ggml's CPU backend does when a graph writes it. For some types [`quantize`] has a lower error.
///
/// # Panics
/// As [`quantize`] does.
pub fn quantize_conventionally(ty: Type, src: &[f32], dst: &mut [u8]) {
    fn row<B: Block>(src: &[f32], dst: &mut [u8]) {
        check_lengths(B::TYPE, src.len(), dst.len());
        widest(
            #[inline(always)]
            || {
                for (block, values) in bytemuck::cast_slice_mut(dst).iter_mut().zip(src.chunks_exact(B::LEN)) {
                    *block = B::encode_conventionally(values);
                }
            },
        )
    }
    match ty {
        Type::Q8_0 => row::<BlockQ8_0>(src, dst),
        Type::Q2_K => row::<BlockQ2K>(src, dst),
        Type::Q3_K => row::<BlockQ3K>(src, dst),
        Type::Q4_K => row::<BlockQ4K>(src, dst),
        Type::Q5_K => row::<BlockQ5K>(src, dst),
        Type::Q6_K => row::<BlockQ6K>(src, dst),
        Type::IQ4_XS => row::<BlockIq4Xs>(src, dst),
        _ => quantize(ty, src, dst, None),
    }
}

// Out of line, so that a row of one type does not pay for the stack frames of all.
#[inline(never)]
fn decode_row<B: Block>(src: &[B], dst: &mut [f32]) {
    widest(
        #[inline(always)]
        || {
            // The copy shows the compiler that writing values does not change the block.
            for (block, values) in src.iter().copied().zip(dst.chunks_exact_mut(B::LEN)) {
                block.decode(values);
            }
        },
    )
}

#[inline(never)]
fn encode_row<B: Block>(src: &[f32], dst: &mut [B], importance: Option<&[f32]>) {
    let blocks = dst.iter_mut().zip(src.chunks_exact(B::LEN));
    let Some(importance) = importance else {
        return widest(
            #[inline(always)]
            || {
                for (block, values) in blocks {
                    *block = B::encode(values);
                }
            },
        );
    };
    for ((block, values), importance) in blocks.zip(importance[..src.len()].chunks_exact(B::LEN)) {
        *block = B::encode_weighted(values, importance);
    }
}

/// Encodes a model's weights, in rows of `row_len` that share one row of `importance`. Large inputs use every core.
///
/// # Panics
/// As [`quantize`] does.
pub fn quantize_rows(ty: Type, src: &[f32], dst: &mut [u8], row_len: usize, importance: Option<&[f32]>) {
    /// Callers with their own threads pass about 16,000 elements at a time, and should not wake ours.
    const PARALLEL_FROM: usize = 1 << 18;

    check_lengths(ty, src.len(), dst.len());
    if src.is_empty() {
        return;
    }
    // IQ4_NL's plain encoder is a quick one for KV caches. Weights deserve the search.
    let uniform = (ty == Type::IQ4_NL && importance.is_none()).then(|| vec![1.0; row_len]);
    let importance = importance.or(uniform.as_deref());
    let row_bytes = ty.row_bytes(row_len);
    let encode = |(src, dst): (&[f32], &mut [u8])| quantize(ty, src, dst, importance);
    // The pool ends with the call, so an app keeps no idle threads and can fork or unload the library.
    let wants_pool = ty.is_quantized() && src.len() >= PARALLEL_FROM && src.len() > row_len;
    let pooled = wants_pool
        && rayon::ThreadPoolBuilder::new()
            .build_scoped(rayon::ThreadBuilder::run, |pool| {
                pool.install(|| src.par_chunks(row_len).zip(dst.par_chunks_mut(row_bytes)).for_each(encode));
            })
            .is_ok();
    if !pooled {
        src.chunks(row_len).zip(dst.chunks_mut(row_bytes)).for_each(encode);
    }
}

/// The dot product of two rows of `len` elements, by decoding both.
pub fn dot(len: usize, (a_type, a): (Type, &[u8]), (b_type, b): (Type, &[u8])) -> f32 {
    const STEP: usize = 256;
    let (mut a_values, mut b_values) = ([0.0; STEP], [0.0; STEP]);
    let mut sum = 0.0;
    for start in (0..len).step_by(STEP) {
        let count = STEP.min(len - start);
        for (ty, bytes, values) in [(a_type, a, &mut a_values), (b_type, b, &mut b_values)] {
            dequantize(ty, &bytes[ty.row_bytes(start)..][..ty.row_bytes(count)], &mut values[..count]);
            values[count..].fill(0.0);
        }
        let products: [f32; STEP] = std::array::from_fn(|i| a_values[i] * b_values[i]);
        sum += f64::from(crate::numbers::sum_by(&products, |product| product));
    }
    sum as f32
}

/// The index of the first block that is, or is scaled by, an infinity or a NaN. `bytes` holds whole blocks.
pub fn first_non_finite(ty: Type, bytes: &[u8]) -> Option<usize> {
    /// Tests a run of plain numbers at a time, since a loop with no early exit vectorises.
    fn first<T: bytemuck::Pod>(bytes: &[u8], is_finite: impl Fn(&T) -> bool) -> Option<usize> {
        const RUN: usize = 256;
        let items: &[T] = bytemuck::cast_slice(bytes);
        let start =
            RUN * items.chunks(RUN).position(|run| !run.iter().fold(true, |all, item| all & is_finite(item)))?;
        (start..items.len()).find(|&i| !is_finite(&items[i]))
    }
    with_block!(ty,
        B => bytemuck::cast_slice(bytes).iter().position(|block| !B::is_finite(block)),
        Type::F16 => first(bytes, |&bytes| f16::from_ne_bytes(bytes).is_finite()),
        Type::BF16 => first(bytes, |&bytes| bf16::from_ne_bytes(bytes).is_finite()),
        Type::F8_E4M3 => first(bytes, |&byte: &u8| byte & floats::F8_NAN != floats::F8_NAN),
        Type::F32 => first(bytes, |&bytes| f32::from_ne_bytes(bytes).is_finite()),
        Type::F64 => first(bytes, |&bytes| f64::from_ne_bytes(bytes).is_finite()),
        _ => None,
    )
}
