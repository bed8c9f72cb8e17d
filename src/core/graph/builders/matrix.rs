//! Matrix products, and ops on a matrix's triangles.

use super::prelude::*;

params! {
    /// The precisions are those of the sums, and the least that the second operand may be converted to.
    MulMat for MulMat | MulMatId { precision: ggml_prec, hint: ggml_op_hint, unused: i32, input_precision: ggml_prec }
    DiagMask for DiagMaskInf | DiagMaskZero { past: i32 }
    Tri for Tri { triangle: ggml_tri_type }
}

/// Whether each matrix of `a` serves a whole number of those of `b`.
pub(super) fn broadcasts_over(a: Tensor, b: Tensor) -> bool {
    divides(a.dim(2), b.dim(2)) && divides(a.dim(3), b.dim(3))
}

impl Context {
    pub fn mul_mat(self, a: Tensor, b: Tensor) -> Tensor {
        self.node(Op::MulMat, [a, b])
            .needs(a.dim(0) == b.dim(0), "rows of one length")
            .needs(broadcasts_over(a, b), "a first operand that broadcasts over the second")
            .needs(!a.is_transposed(), "a first operand that is not transposed")
            .result(Type::F32, [a.dim(1), b.dim(1), b.dim(2), b.dim(3)])
    }

    pub fn mul_mat_id(self, experts: Tensor, b: Tensor, ids: Tensor) -> Tensor {
        let ([_, inputs, tokens, _], chosen) = (b.shape(), ids.dim(0));
        self.node(Op::MulMatId, [experts, b, ids])
            .needs(experts.dim(0) == b.dim(0), "rows of one length")
            .needs(experts.dim(3) == 1 && b.dim(3) == 1, "operands of three dimensions")
            .needs(!experts.is_transposed(), "experts that are not transposed")
            .needs(ids.ty() == Type::I32 && ids.shape() == [chosen, tokens, 1, 1], "a row of i32 ids for each token")
            .needs(divides(inputs, chosen), "inputs that broadcast over the chosen experts")
            .result(Type::F32, [experts.dim(1), chosen, tokens, 1])
    }

    pub fn out_prod(self, a: Tensor, b: Tensor) -> Tensor {
        self.node(Op::OutProd, [a, b])
            .needs(a.dim(1) == b.dim(1), "operands with as many rows")
            .needs(broadcasts_over(a, b), "a first operand that broadcasts over the second")
            .needs(!a.is_transposed(), "a first operand that is not transposed")
            .result(Type::F32, [a.dim(0), b.dim(0), b.dim(2), b.dim(3)])
    }

    pub fn diag(self, a: Tensor) -> Tensor {
        let [len, rows, planes, batches] = a.shape();
        self.node(Op::Diag, [a]).needs(rows == 1, "one row for each matrix").result(a.ty(), [len, len, planes, batches])
    }

    /// `DiagMaskInf` or `DiagMaskZero`.
    pub fn diag_mask(self, op: Op, a: Tensor, past: i32, placement: Placement) -> Tensor {
        self.node(op, [a]).with(params::DiagMask { past }).like(a, placement)
    }

    pub fn tri(self, a: Tensor, triangle: TriType) -> Tensor {
        let node = self.node(Op::Tri, [a]).needs_contiguous();
        let node = match cfg!(half_triangles) {
            true => node.needs(matches!(a.ty(), Type::F32 | Type::F16 | Type::BF16), "f32, f16 or bf16"),
            false => node.needs_f32(),
        };
        let node = node.needs(a.dim(0) == a.dim(1), "square matrices");
        node.with(params::Tri { triangle: triangle.into_c() }).like(a, Placement::New)
    }

    pub fn solve_tri(self, a: Tensor, b: Tensor, left: bool, lower: bool, unit_diagonal: bool) -> Tensor {
        let [_, size, planes, batches] = b.shape();
        self.node(Op::SolveTri, [a, b])
            .needs_f32()
            .needs_contiguous()
            .needs(a.shape() == [size, size, planes, batches], "a square matrix as tall as each right-hand side")
            .needs(left && lower && !unit_diagonal, "a lower triangle on the left, with its own diagonal")
            .like(b, Placement::New)
    }
}

impl Tensor {
    pub fn set_matmul_precision(self, precision: Precision) {
        self.require_op(Op::MulMat);
        self.try_set_precision(precision, None);
    }

    /// Records the precision of an op's sums, or with `source` of that operand. False if the op has no place for it.
    pub fn try_set_precision(self, precision: Precision, source: Option<c_int>) -> bool {
        let value = precision.into_c();
        match (self.op(), source) {
            (Op::MulMat | Op::MulMatId, None) => {
                self.update_params(|params: &mut params::MulMat| params.precision = value)
            }
            (Op::MulMat | Op::MulMatId, Some(1)) => {
                self.update_params(|params: &mut params::MulMat| params.input_precision = value)
            }
            (Op::FlashAttnExt, None) => self.set_attention_precision(precision),
            _ => return false,
        }
        true
    }

    /// What `try_set_precision` has recorded. It is undefined if the op has no place for it.
    pub fn precision(self, source: Option<c_int>) -> ggml_prec {
        require!(source.is_none_or(|slot| (slot as usize) < GGML_MAX_SRC), "{self} has no slot {source:?}");
        match (self.op(), source) {
            (Op::MulMat | Op::MulMatId, None) => self.params::<params::MulMat>().precision,
            (Op::MulMat | Op::MulMatId, Some(1)) => self.params::<params::MulMat>().input_precision,
            (Op::FlashAttnExt, None) => self.attention_precision(),
            _ => GGML_PREC_UNDEFINED,
        }
    }

    pub fn set_matmul_hint(self, hint: OpHint) {
        self.require_op(Op::MulMat);
        self.update_params(|params: &mut params::MulMat| params.hint = hint.into_c());
    }
}
