//! Pooling, resizing, and the windowed attention of image encoders.

use super::prelude::*;
use crate::core::graph::Params;

params! {
    /// A `ggml_scale_mode` in the low byte, and flags above that.
    Upscale for Upscale { mode: i32 }
    WinPart for WinPart { across: i32, down: i32, side: i32 }
    WinUnpart for WinUnpart { side: i32 }
    AddRelPos for AddRelPos { is_in_place: i32 }
}

/// What to take from each window, and how it slides along each of `N` dimensions.
#[derive(Clone, Copy)]
pub struct PoolWindow<const N: usize> {
    pub op: PoolOp,
    pub size: [i32; N],
    pub stride: [i32; N],
    /// A half pads only the far side.
    pub padding: [f32; N],
}

/// The filter in the low byte of a resizing op's parameter.
pub fn scale_mode(mode: i32) -> Option<ScaleMode> {
    // A release without modes has only this one.
    if GGML_SCALE_MODE_NEAREST.checked().is_some() {
        ggml_scale_mode(mode & 0xff).checked()
    } else {
        Some(ScaleMode::Nearest)
    }
}

/// The parameters of pooling along `N` dimensions.
#[repr(C)]
#[derive(Clone, Copy, Zeroable)]
pub struct Pool<const N: usize> {
    pub op: ggml_op_pool,
    pub size: [i32; N],
    pub stride: [i32; N],
    pub padding: [i32; N],
}

// SAFETY: it holds only `i32`s, and so no padding.
unsafe impl<const N: usize> Pod for Pool<N> {}

impl<const N: usize> Params for Pool<N> {
    const OPS: &[Op] = if N == 1 { &[Op::Pool1d] } else { &[Op::Pool2d, Op::Pool2dBack] };
}

impl<const N: usize> PoolWindow<N> {
    pub fn params(self) -> Pool<N> {
        Pool { op: self.op.into_c(), size: self.size, stride: self.stride, padding: self.padding.map(|len| len as i32) }
    }
}

impl Context {
    pub fn pool<const N: usize>(self, a: Tensor, window: PoolWindow<N>) -> Tensor {
        let mut shape = a.shape();
        for (dim, len) in shape[..N].iter_mut().enumerate() {
            let slack = *len as f64 + 2.0 * f64::from(window.padding[dim]) - f64::from(window.size[dim]);
            *len = (slack / f64::from(window.stride[dim]) + 1.0) as i64;
        }
        self.node(if N == 1 { Op::Pool1d } else { Op::Pool2d }, [a])
            .needs(window.stride.iter().all(|&stride| stride > 0), "positive strides")
            .needs(shape[..N].iter().all(|&len| len > 0), format_args!("room for a window of {:?}", window.size))
            .with(window.params())
            .result(Type::F32, shape)
    }

    pub fn pool_2d_back(self, grad: Tensor, input: Tensor, params: Pool<2>) -> Tensor {
        self.node(Op::Pool2dBack, [grad, input]).with(params).result(Type::F32, input.shape())
    }

    /// `mode` is a `ggml_scale_mode` in its low byte, and flags above that.
    pub fn interpolate(self, a: Tensor, shape: Shape, mode: i32) -> Tensor {
        let filter = scale_mode(mode);
        let antialias = mode & GGML_SCALE_FLAG_ANTIALIAS.0 != 0;
        self.node(Op::Upscale, [a])
            .needs_f32()
            .needs(filter.is_some(), format_args!("a known mode, not {mode:#x}"))
            .needs(!antialias || filter == Some(ScaleMode::Bilinear), "the bilinear mode to antialias")
            .with(params::Upscale { mode })
            .result(Type::F32, shape)
    }

    pub fn upscale(self, a: Tensor, factor: i64, mode: i32) -> Tensor {
        require!(factor > 0, "UPSCALE of {a} needs a positive factor, not {factor}");
        self.interpolate(a, [a.dim(0) * factor, a.dim(1) * factor, a.dim(2), a.dim(3)], mode)
    }

    pub fn split_windows(self, a: Tensor, side: i32) -> Tensor {
        let [across, down] = [1, 2].map(|dim| (a.dim(dim) as u64).div_ceil(side.max(1) as u64) as i64);
        self.node(Op::WinPart, [a])
            .needs_f32()
            .needs(a.dim(3) == 1 && side > 0, "one image, and windows that are not empty")
            .with(params::WinPart { across: across as i32, down: down as i32, side })
            .result(Type::F32, [a.dim(0), side.into(), side.into(), across * down])
    }

    pub fn join_windows(self, a: Tensor, width: i32, height: i32, side: i32) -> Tensor {
        let node = self.node(Op::WinUnpart, [a]).needs_f32().with(params::WinUnpart { side });
        node.result(Type::F32, [a.dim(0), width.into(), height.into(), 1])
    }

    pub fn get_rel_pos(self, table: Tensor, queries: i64, keys: i64) -> Tensor {
        self.node(Op::GetRelPos, [table])
            .needs(queries == keys, format_args!("as many queries as keys, not {queries} and {keys}"))
            .needs(table.dim(1) == 2 * keys - 1, format_args!("a row for each distance between {keys} positions"))
            .result(Type::F16, [table.dim(0), keys, queries, 1])
    }

    pub fn add_rel_pos(self, a: Tensor, across: Tensor, down: Tensor, placement: Placement) -> Tensor {
        let [side, width, height, heads] = across.shape();
        self.node(Op::AddRelPos, [a, across, down])
            .needs_contiguous()
            .needs(across.same_shape(down) && [across.ty(), down.ty()] == [Type::F32; 2], "f32 biases of one shape")
            .needs(a.shape()[..3] == [side * side, width * height, heads], "a score for each key and query")
            .with(params::AddRelPos { is_in_place: (placement == Placement::InPlace).into() })
            .like(a, placement)
    }
}
