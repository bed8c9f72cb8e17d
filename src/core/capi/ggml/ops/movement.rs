//! Copying, gathering, repeating and padding.

use crate::core::capi::prelude::*;
use crate::core::graph::builders::Region;

/// The region from `offset` on with rows `nb1` bytes apart, and the outer strides of `a`.
fn rows_in(a: Tensor, nb1: usize, offset: usize) -> Region {
    Region { strides: [nb1, a.strides()[2], a.strides()[3]], offset }
}

/// Copies the elements of `a` into `b` in order, converting their type. Returns a view of `b`.
#[export]
pub fn ggml_cpy(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.copy(a, b)
}

/// A copy of `a` as another type.
#[export]
pub fn ggml_cast(ctx: Context, a: Tensor, r#type: Type) -> Tensor {
    ctx.cast(a, r#type)
}

/// A contiguous copy of `a`.
#[export]
pub fn ggml_cont(ctx: Context, a: Tensor) -> Tensor {
    ctx.cont(a, a.shape())
}

/// A contiguous copy of `a` as a vector.
#[export]
pub fn ggml_cont_1d(ctx: Context, a: Tensor, ne0: i64) -> Tensor {
    ctx.cont(a, [ne0, 1, 1, 1]).of_rank(4)
}

/// A contiguous copy of `a` as a matrix.
#[export]
pub fn ggml_cont_2d(ctx: Context, a: Tensor, ne0: i64, ne1: i64) -> Tensor {
    ctx.cont(a, [ne0, ne1, 1, 1]).of_rank(4)
}

/// A contiguous copy of `a` with three dimensions.
#[export]
pub fn ggml_cont_3d(ctx: Context, a: Tensor, ne0: i64, ne1: i64, ne2: i64) -> Tensor {
    ctx.cont(a, [ne0, ne1, ne2, 1]).of_rank(4)
}

/// A contiguous copy of `a` with four dimensions.
#[export]
pub fn ggml_cont_4d(ctx: Context, a: Tensor, ne0: i64, ne1: i64, ne2: i64, ne3: i64) -> Tensor {
    ctx.cont(a, [ne0, ne1, ne2, ne3]).of_rank(4)
}

/// `a`, with `b` added to the part that has these strides and offset in bytes.
#[export]
pub fn ggml_acc(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    nb1: usize,
    nb2: usize,
    nb3: usize,
    offset: usize,
    placement: Placement,
) -> Tensor {
    ctx.update_region(Op::Acc, a, b, Region { strides: [nb1, nb2, nb3], offset }, placement)
}

/// `a`, with `b` in place of the part that has these strides and offset in bytes.
#[export]
pub fn ggml_set(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    nb1: usize,
    nb2: usize,
    nb3: usize,
    offset: usize,
    placement: Placement,
) -> Tensor {
    ctx.update_region(Op::Set, a, b, Region { strides: [nb1, nb2, nb3], offset }, placement)
}

/// `ggml_set` with the strides of `a`.
#[export]
pub fn ggml_set_1d(ctx: Context, a: Tensor, b: Tensor, offset: usize, placement: Placement) -> Tensor {
    ctx.update_region(Op::Set, a, b, rows_in(a, a.strides()[1], offset), placement)
}

/// `ggml_set` with the outer two strides of `a`.
#[export]
pub fn ggml_set_2d(ctx: Context, a: Tensor, b: Tensor, nb1: usize, offset: usize, placement: Placement) -> Tensor {
    ctx.update_region(Op::Set, a, b, rows_in(a, nb1, offset), placement)
}

/// `a` repeated to the shape of `b`.
#[export]
pub fn ggml_repeat(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.repeat(a, b.shape()).of_rank(b.stated_rank())
}

/// `a` repeated to the given shape.
#[export]
pub fn ggml_repeat_4d(ctx: Context, a: Tensor, ne0: i64, ne1: i64, ne2: i64, ne3: i64) -> Tensor {
    ctx.repeat(a, [ne0, ne1, ne2, ne3])
}

/// The sum of the tiles of `a` that have the shape of `b`.
#[export]
pub fn ggml_repeat_back(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.repeat_back(a, b)
}

/// `a` and then `b`, along dimension `dim`.
#[export]
pub fn ggml_concat(ctx: Context, a: Tensor, b: Tensor, dim: c_int) -> Tensor {
    ctx.concat(a, b, dim)
}

/// The rows of `a` that the i32 `b` names. They are f32, unless `a` is i32.
#[export]
pub fn ggml_get_rows(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.get_rows(a, b)
}

/// A matrix shaped as `c`, with each row of `a` added to the row that `b` names.
#[export]
pub fn ggml_get_rows_back(ctx: Context, a: Tensor, b: Tensor, c: Tensor) -> Tensor {
    ctx.get_rows_back(a, b, c)
}

/// Writes the rows of `b` over the rows of `a` that `c` names, converting their type. Returns a view of `a`.
#[export]
pub fn ggml_set_rows(ctx: Context, a: Tensor, b: Tensor, c: Tensor) -> Tensor {
    ctx.set_rows(a, b, c)
}

/// Adds zeros after the end of each dimension.
#[export]
pub fn ggml_pad(ctx: Context, a: Tensor, p0: c_int, p1: c_int, p2: c_int, p3: c_int) -> Tensor {
    ctx.pad(a, [p0, p1, p2, p3].map(|after| [0, after]), false)
}

/// Lengthens each dimension by wrapping round to its start.
#[export]
pub fn ggml_pad_circular(ctx: Context, a: Tensor, p0: c_int, p1: c_int, p2: c_int, p3: c_int) -> Tensor {
    ctx.pad(a, [p0, p1, p2, p3].map(|after| [0, after]), true)
}

/// Adds zeros before and after each dimension.
#[export]
pub fn ggml_pad_ext(
    ctx: Context,
    a: Tensor,
    lp0: c_int,
    rp0: c_int,
    lp1: c_int,
    rp1: c_int,
    lp2: c_int,
    rp2: c_int,
    lp3: c_int,
    rp3: c_int,
) -> Tensor {
    ctx.pad(a, [[lp0, rp0], [lp1, rp1], [lp2, rp2], [lp3, rp3]], false)
}

/// Lengthens each dimension at both ends by wrapping round.
#[export]
pub fn ggml_pad_ext_circular(
    ctx: Context,
    a: Tensor,
    lp0: c_int,
    rp0: c_int,
    lp1: c_int,
    rp1: c_int,
    lp2: c_int,
    rp2: c_int,
    lp3: c_int,
    rp3: c_int,
) -> Tensor {
    ctx.pad(a, [[lp0, rp0], [lp1, rp1], [lp2, rp2], [lp3, rp3]], true)
}

/// Lengthens each row by mirroring it about its first and last elements.
#[export]
pub fn ggml_pad_reflect_1d(ctx: Context, a: Tensor, p0: c_int, p1: c_int) -> Tensor {
    ctx.pad_reflect(a, [p0, p1])
}

/// Shifts the elements along each dimension. Those that leave at one end return at the other.
#[export]
pub fn ggml_roll(ctx: Context, a: Tensor, shift0: c_int, shift1: c_int, shift2: c_int, shift3: c_int) -> Tensor {
    ctx.roll(a, [shift0, shift1, shift2, shift3])
}
