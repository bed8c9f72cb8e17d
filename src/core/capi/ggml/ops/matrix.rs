//! Matrix products and triangles.

use crate::core::capi::prelude::*;

/// The dot product of each row of `a` with each row of `b`: [k, m] and [k, n] give an f32 [m, n].
///
/// `a` is broadcast over dimensions 2 and 3 of `b`.
#[export]
pub fn ggml_mul_mat(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.mul_mat(a, b)
}

/// Sets the precision that a matrix product accumulates in.
#[export]
pub fn ggml_mul_mat_set_prec(a: Tensor, prec: Precision) {
    a.set_matmul_precision(prec);
}

/// Sets the least precision of the sums in a product or in attention. Returns false for any other op.
#[export]
pub fn ggml_prec_set_acc(a: Tensor, prec: Precision) -> bool {
    a.try_set_precision(prec, None)
}

/// Sets the least precision that a backend may convert operand `idx` to. Returns false but for operand 1 of a product.
#[export]
pub fn ggml_prec_set_src(a: Tensor, prec: Precision, idx: c_int) -> bool {
    a.try_set_precision(prec, Some(idx))
}

/// What `ggml_prec_set_acc` has set, or `GGML_PREC_UNDEFINED`.
#[export]
pub fn ggml_prec_get_acc(a: ConstTensor) -> ggml_prec {
    a.precision(None)
}

/// What `ggml_prec_set_src` has set for operand `idx`, or `GGML_PREC_UNDEFINED`.
#[export]
pub fn ggml_prec_get_src(a: ConstTensor, idx: c_int) -> ggml_prec {
    a.precision(Some(idx))
}

/// Tells backends something about a matrix product that may let them compute it faster.
#[export]
pub fn ggml_mul_mat_set_hint(a: Tensor, hint: OpHint) {
    a.set_matmul_hint(hint);
}

/// Multiplies each token's rows by the experts that `ids` chooses for it.
///
/// [k, m, experts], [k, chosen or 1, tokens] and [chosen, tokens] give [m, chosen, tokens].
#[export]
pub fn ggml_mul_mat_id(ctx: Context, experts: Tensor, b: Tensor, ids: Tensor) -> Tensor {
    ctx.mul_mat_id(experts, b, ids)
}

/// The sum of the outer products of matching rows: [m, k] and [n, k] give an f32 [m, n].
#[export]
pub fn ggml_out_prod(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.out_prod(a, b)
}

/// A diagonal matrix from each row.
#[export]
pub fn ggml_diag(ctx: Context, a: Tensor) -> Tensor {
    ctx.diag(a)
}

/// Sets to minus infinity each element whose column is greater than its row plus `n_past`.
#[export]
pub fn ggml_diag_mask_inf(ctx: Context, a: Tensor, n_past: c_int, placement: Placement) -> Tensor {
    ctx.diag_mask(Op::DiagMaskInf, a, n_past, placement)
}

/// Sets to 0 each element whose column is greater than its row plus `n_past`.
#[export]
pub fn ggml_diag_mask_zero(ctx: Context, a: Tensor, n_past: c_int, placement: Placement) -> Tensor {
    ctx.diag_mask(Op::DiagMaskZero, a, n_past, placement)
}

/// Keeps one triangle of each square matrix, and sets the rest to 0.
#[export]
pub fn ggml_tri(ctx: Context, a: Tensor, r#type: TriType) -> Tensor {
    ctx.tri(a, r#type)
}

/// Solves `a x = b` for a lower triangular `a`. `left` and `lower` must be true, and `uni` false.
#[export]
pub fn ggml_solve_tri(ctx: Context, a: Tensor, b: Tensor, left: bool, lower: bool, uni: bool) -> Tensor {
    ctx.solve_tri(a, b, left, lower, uni)
}
