//! Ops that reduce, normalise or sort rows.

use super::prelude::*;

params! {
    Norm for Norm | RmsNorm | RmsNormBack | L2Norm { eps: f32 }
    GroupNorm for GroupNorm { groups: i32, eps: f32 }
    Argsort for Argsort { order: ggml_sort_order }
}

/// The shape of `a` with rows of another length.
fn with_row_len(a: Tensor, len: i64) -> Shape {
    [len, a.dim(1), a.dim(2), a.dim(3)]
}

fn has_i32_columns(a: Tensor) -> bool {
    i32::try_from(a.dim(0)).is_ok()
}

impl Context {
    pub fn sum(self, a: Tensor) -> Tensor {
        self.node(Op::Sum, [a]).result(a.ty(), [1; 4])
    }

    pub fn sum_rows(self, a: Tensor) -> Tensor {
        self.node(Op::SumRows, [a]).result(a.ty(), with_row_len(a, 1))
    }

    pub fn cumsum(self, a: Tensor) -> Tensor {
        self.node(Op::Cumsum, [a]).needs_f32().like(a, Placement::New)
    }

    pub fn mean(self, a: Tensor) -> Tensor {
        self.node(Op::Mean, [a]).result(Type::F32, with_row_len(a, 1))
    }

    pub fn argmax(self, a: Tensor) -> Tensor {
        self.node(Op::Argmax, [a])
            .needs(a.is_matrix() && has_i32_columns(a), "a matrix whose rows an i32 can index")
            .result(Type::I32, [a.dim(1), 1, 1, 1])
    }

    pub fn count_equal(self, a: Tensor, b: Tensor) -> Tensor {
        self.node(Op::CountEqual, [a, b]).needs(a.same_shape(b), "operands of one shape").result(Type::I64, [1; 4])
    }

    /// `Norm`, `RmsNorm` or `L2Norm`.
    pub fn normalize(self, op: Op, a: Tensor, eps: f32, placement: Placement) -> Tensor {
        self.node(op, [a]).with(params::Norm { eps }).like(a, placement)
    }

    pub fn group_norm(self, a: Tensor, groups: i32, eps: f32, placement: Placement) -> Tensor {
        self.node(Op::GroupNorm, [a]).with(params::GroupNorm { groups, eps }).like(a, placement)
    }

    pub fn rms_norm_back(self, grad: Tensor, input: Tensor, eps: f32) -> Tensor {
        self.gradient_node(Op::RmsNormBack, [grad, input]).with(params::Norm { eps }).like(grad, Placement::New)
    }

    pub fn argsort(self, a: Tensor, order: SortOrder) -> Tensor {
        let node = self.node(Op::Argsort, [a]).needs(has_i32_columns(a), "rows that an i32 can index");
        node.with(params::Argsort { order: order.into_c() }).result(Type::I32, a.shape())
    }

    pub fn argsort_top_k(self, a: Tensor, k: i64) -> Tensor {
        require!(k <= a.dim(0), "the rows of {a} do not have {k} elements to take");
        let order = self.argsort(a, SortOrder::Desc);
        self.view(order, with_row_len(a, k), &order.strides()[1..], 0).of_rank(4)
    }

    pub fn top_k(self, a: Tensor, k: i64) -> Tensor {
        if !cfg!(top_k_op) {
            return self.argsort_top_k(a, k);
        }
        let node = self.node(Op::TopK, [a]).needs(k <= a.dim(0), format_args!("rows of at least {k} elements"));
        node.result(Type::I32, with_row_len(a, k))
    }
}
