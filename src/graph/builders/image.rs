//! Pooling, resizing, and the windowed attention of image encoders.

use super::node::Node;
use super::prelude::*;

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
    if cfg!(scale_modes) { ggml_scale_mode(mode & 0xff).checked() } else { Some(ScaleMode::Nearest) }
}

impl Node {
    fn pool_window<const N: usize>(self, window: PoolWindow<N>) -> Node {
        self.ints([window.op as i32]).ints(window.size).ints(window.stride).ints(window.padding.map(|len| len as i32))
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
            .pool_window(window)
            .result(Type::F32, shape)
    }

    pub fn pool_2d_back(self, grad: Tensor, input: Tensor, window: PoolWindow<2>) -> Tensor {
        self.node(Op::Pool2dBack, [grad, input]).pool_window(window).result(Type::F32, input.shape())
    }

    /// `mode` is a `ggml_scale_mode` in its low byte, and flags above that.
    pub fn interpolate(self, a: Tensor, shape: Shape, mode: i32) -> Tensor {
        let filter = scale_mode(mode);
        let antialias = mode & GGML_SCALE_FLAG_ANTIALIAS.0 != 0;
        self.node(Op::Upscale, [a])
            .needs_f32()
            .needs(filter.is_some(), format_args!("a known mode, not {mode:#x}"))
            .needs(!antialias || filter == Some(ScaleMode::Bilinear), "the bilinear mode to antialias")
            .ints([mode])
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
            .ints([across as i32, down as i32, side])
            .result(Type::F32, [a.dim(0), side.into(), side.into(), across * down])
    }

    pub fn join_windows(self, a: Tensor, width: i32, height: i32, side: i32) -> Tensor {
        let node = self.node(Op::WinUnpart, [a]).needs_f32().ints([side]);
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
            .ints([(placement == Placement::InPlace).into()])
            .like(a, placement)
    }
}
