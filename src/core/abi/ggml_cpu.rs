//! The types of `ggml-cpu.h`.

use super::*;

/// Stores in `s` the dot product of `n` elements of `x` and of `y`, whose type is the `vec_dot_type` of `x`'s.
/// `nrc` must be 1, and the strides are unused.
pub type ggml_vec_dot_t = Option<
    unsafe extern "C-unwind" fn(
        n: c_int,
        s: *mut f32,
        bs: usize,
        x: *const c_void,
        bx: usize,
        y: *const c_void,
        by: usize,
        nrc: c_int,
    ),
>;

/// Row functions for an element type. Either may be NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_type_traits_cpu {
    pub from_float: ggml_from_float_t,
    pub vec_dot: ggml_vec_dot_t,
    /// The type of `vec_dot`'s second row.
    pub vec_dot_type: ggml_type,
    /// Rows that `vec_dot` takes at once.
    pub nrows: i64,
}
