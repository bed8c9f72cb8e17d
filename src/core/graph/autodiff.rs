//! Reverse-mode differentiation: the chain rule for each op. A front end's backward pass applies it.

use super::TensorModel;
use crate::core::abi::*;
use crate::core::graph::builders::Placement::New;
use crate::core::graph::builders::{Placement, Region, params, scatter};
use crate::core::graph::{Context, Tensor};
use crate::core::report::{fatal, require};

/// What one reader adds to a tensor's gradient.
pub enum Term {
    Plus(Tensor),
    Minus(Tensor),
    /// Repeated to the gradient's shape.
    Repeated(Tensor),
    /// Added to a part of the gradient.
    Within(Tensor, Region),
}

impl Term {
    /// The gradient of `tensor`, which other readers have brought to `so_far`, with this term.
    pub fn added_to(self, ctx: Context, tensor: Tensor, so_far: Option<Tensor>, placement: Placement) -> Tensor {
        use Term::*;
        let sum = match (so_far, self) {
            (None, Plus(term)) => term,
            (None, Minus(term)) => ctx.unary(UnaryOp::Neg, term, New),
            (None, Repeated(term)) => ctx.repeat(term, tensor.shape()),
            (None, Within(term, region)) => {
                let zeros = ctx.scale(tensor, 0.0, 0.0, New);
                ctx.update_region(Op::Acc, zeros, term, region, New)
            }
            (Some(sum), Repeated(term)) if GGML_OP_ADD1.checked().is_none() => {
                ctx.binary(Op::Add, sum, ctx.repeat(term, tensor.shape()), placement)
            }
            (Some(sum), Repeated(term)) if term.is_scalar() => ctx.add_scalar(sum, term, placement),
            (Some(sum), Plus(term) | Repeated(term)) => ctx.binary(Op::Add, sum, term, placement),
            (Some(sum), Minus(term)) => ctx.binary(Op::Sub, sum, term, placement),
            (Some(sum), Within(term, region)) => ctx.update_region(Op::Acc, sum, term, region, placement),
        };
        require!(sum.same_shape(tensor), "the gradient of {tensor} came out as {sum}");
        sum
    }
}

/// Whether a small change in one of a node's sources can change the node.
pub fn depends_smoothly_on(node: Tensor, slot: usize) -> bool {
    match (node.op(), slot) {
        (Op::Im2col | Op::Im2colBack, 0) | (Op::Cpy | Op::GetRows | Op::GetRowsBack | Op::Rope, 1) => false,
        (Op::Unary, 0) => !matches!(node.unary_op(), UnaryOp::Sgn | UnaryOp::Step),
        _ => true,
    }
}

/// Takes the gradient of one node to its sources.
pub struct Rule {
    ctx: Context,
    node: Tensor,
    grad: Tensor,
    /// For `Set` and `Acc`, the view of `grad` that both sources share.
    updated_part: Option<Tensor>,
}

impl Rule {
    pub fn new(ctx: Context, node: Tensor, grad: Tensor) -> Rule {
        Rule { ctx, node, grad, updated_part: None }
    }

    /// The term for `x`, which is source `slot` and has the gradient `so_far` from its other readers.
    pub fn term(&mut self, slot: usize, x: Tensor, so_far: Option<Tensor>) -> Term {
        use Term::*;
        let Rule { ctx, node, grad, .. } = *self;
        let mul = |a, b| ctx.binary(Op::Mul, a, b, New);
        let div = |a, b| ctx.binary(Op::Div, a, b, New);
        let scale = |a, factor| ctx.scale(a, factor, 0.0, New);
        let unbroadcast = |a: Tensor| if a.same_shape(x) { a } else { ctx.repeat_back(a, x) };
        let reshaped = |a: Tensor| ctx.reshape(if a.is_contiguous() { a } else { ctx.cont(a, a.shape()) }, x.shape());

        match (node.op(), slot) {
            (Op::Dup | Op::Add | Op::Add1 | Op::Sub | Op::Acc, 0) => Plus(grad),
            (Op::Add, 1) => Plus(unbroadcast(grad)),
            (Op::Add1, 1) => Plus(ctx.sum(grad)),
            (Op::Sub, 1) => Minus(unbroadcast(grad)),
            (Op::Mul, 0) if cfg!(narrow_gradients) && grad.same_shape(self.source(1)) => {
                Plus(mul(self.source(1), grad))
            }
            (Op::Mul, 0) => Plus(mul(grad, self.source(1))),
            (Op::Mul, 1) => Plus(unbroadcast(mul(self.source(0), grad))),
            (Op::Div, 0) => Plus(div(grad, self.source(1))),
            (Op::Div, 1) => Minus(unbroadcast(mul(grad, div(node, x)))),
            (Op::Scale, 0) => Plus(scale(grad, node.params::<params::Scale>().factor)),
            (Op::Sqr, 0) => Plus(scale(mul(x, grad), 2.0)),
            (Op::Sqrt, 0) => Plus(scale(div(grad, node), 0.5)),
            (Op::Log, 0) => Plus(div(grad, x)),
            (Op::Sin, 0) => Plus(mul(grad, ctx.map(Op::Cos, x, New))),
            (Op::Cos, 0) => Minus(mul(grad, ctx.map(Op::Sin, x, New))),
            (Op::Unary, 0) => self.unary_term(node.unary_op(), x),
            (Op::Glu, _) if node.glu_op() != GluOp::Swiglu || node.source(1).is_none() => self.unsupported(x),
            (Op::Glu, 0) => Plus(ctx.silu_back(mul(grad, self.source(1)), x)),
            (Op::Glu, 1) => Plus(mul(ctx.unary(UnaryOp::Silu, self.source(0), New), grad)),

            (Op::Sum, 0) => Repeated(grad),
            (Op::Mean, 0) => Repeated(scale(grad, 1.0 / x.dim(0) as f32)),
            (Op::SumRows | Op::RepeatBack, 0) => Plus(ctx.repeat(grad, x.shape())),
            (Op::Repeat, 0) => Plus(ctx.repeat_back(grad, x)),
            (Op::RmsNorm, 0) => Plus(ctx.rms_norm_back(grad, x, node.params::<params::Norm>().eps)),
            (Op::SoftMax, 0) => {
                let params::SoftMax { scale, max_bias } = node.params();
                Plus(ctx.soft_max_back(grad, node, scale, max_bias, New))
            }
            (Op::CrossEntropyLoss, 0) => Plus(ctx.cross_entropy_loss_back(grad, x, self.source(1))),

            (Op::MulMat, 0) => Plus(self.sum_over_broadcast(ctx.out_prod(self.source(1), grad), x)),
            (Op::MulMat, 1) => Plus(ctx.out_prod(self.source(0), ctx.transpose(grad))),
            (Op::DiagMaskInf | Op::DiagMaskZero, 0) => {
                Plus(ctx.diag_mask(Op::DiagMaskZero, grad, node.params::<params::DiagMask>().past, New))
            }
            (Op::Tri, 0) => match node.params::<params::Tri>().triangle.checked() {
                Some(triangle) => {
                    Plus(ctx.tri(if grad.is_contiguous() { grad } else { ctx.cont(grad, x.shape()) }, triangle))
                }
                None => self.unsupported(x),
            },
            (Op::Rope, 0) => Plus(ctx.undo_rope(grad, node)),
            (Op::GetRows, 0) => Plus(ctx.get_rows_back(grad, self.source(1), x)),
            (Op::Im2col, 1) => {
                let params::Im2col { window, is_2d } = node.params();
                Plus(ctx.im2col_back(grad, self.source(0), x.shape(), window, is_2d == 1))
            }
            (Op::Pool2d, 0) => Plus(ctx.pool_2d_back(grad, x, node.params())),
            (Op::Set, 0) => {
                let overwritten = ctx.unary(UnaryOp::Neg, self.updated_part(), New);
                Plus(ctx.update_region(Op::Acc, grad, overwritten, self.updated_region(), New))
            }
            (Op::Set | Op::Acc, 1) => Plus(ctx.reshape(ctx.cont(self.updated_part(), x.shape()), x.shape())),
            (Op::Cont, 0) if node.same_shape(x) => Plus(grad),
            (Op::Cpy, 0) if !cfg!(copy_gradient_reshaped) && node.same_shape(x) => Plus(grad),
            (Op::Cont | Op::Cpy | Op::Reshape, 0) => Plus(reshaped(grad)),
            (Op::Permute, 0) => Plus(ctx.permute(grad, scatter([0, 1, 2, 3], node.params::<params::Permute>().axes))),
            (Op::Transpose, 0) => Plus(ctx.transpose(grad)),
            (Op::View, 0) => Within(grad, self.viewed_region(x, so_far.unwrap_or(x).ty())),
            _ => self.unsupported(x),
        }
    }

    /// The term for `x`, if the node is `function` of it.
    pub fn unary_term(&self, function: UnaryOp, x: Tensor) -> Term {
        use Term::*;
        let Rule { ctx, node, grad, .. } = *self;
        let mul = |a, b| ctx.binary(Op::Mul, a, b, New);
        match function {
            UnaryOp::Neg => Minus(grad),
            UnaryOp::Abs => Plus(mul(ctx.unary(UnaryOp::Sgn, x, New), grad)),
            UnaryOp::Relu => Plus(mul(ctx.unary(UnaryOp::Step, x, New), grad)),
            UnaryOp::Silu => Plus(ctx.silu_back(grad, x)),
            UnaryOp::Sigmoid if GGML_OP_SIGMOID_BACK.checked().is_some() => Plus(ctx.sigmoid_back(grad, x)),
            UnaryOp::Tanh if cfg!(tanh_gradient) => {
                Plus(mul(grad, ctx.scale(ctx.map(Op::Sqr, node, New), -1.0, 1.0, New)))
            }
            UnaryOp::Exp => Plus(mul(node, grad)),
            UnaryOp::Expm1 => Plus(mul(grad, ctx.unary(UnaryOp::Exp, x, New))),
            UnaryOp::Softplus => Plus(mul(grad, ctx.unary(UnaryOp::Sigmoid, x, New))),
            _ => self.unsupported(x),
        }
    }

    fn unsupported(&self, source: Tensor) -> ! {
        fatal!("{} {} cannot pass a gradient to {source}", self.node.op_description().to_string_lossy(), self.node)
    }

    fn source(&self, slot: usize) -> Tensor {
        self.node.source(slot).unwrap_or_else(|| fatal!("{} {} lacks source {slot}", self.node.op(), self.node))
    }

    fn updated_region(&self) -> Region {
        let params::Patch { strides, offset, .. } = self.node.params();
        Region { strides: strides.map(|bytes| bytes as usize), offset: offset as usize }
    }

    fn updated_part(&mut self) -> Tensor {
        let (Region { strides, offset }, shape) = (self.updated_region(), self.source(1).shape());
        *self.updated_part.get_or_insert_with(|| self.ctx.view(self.grad, shape, &strides, offset))
    }

    /// Where a view of `source` lies in a gradient of type `ty`.
    fn viewed_region(&self, source: Tensor, ty: Type) -> Region {
        let rescale = |bytes: usize| bytes / source.ty().block_bytes() * ty.block_bytes();
        let [_, strides @ ..] = self.node.strides().map(rescale);
        Region { strides, offset: rescale(self.node.view_offset() - source.view_offset()) }
    }

    /// Adds up the matrices of `terms` that each matrix of `weights` was broadcast to, which are neighbours.
    fn sum_over_broadcast(&self, terms: Tensor, weights: Tensor) -> Tensor {
        if terms.same_shape(weights) {
            return terms;
        }
        let ([columns, rows, matrices, batches], [_, row, matrix, _]) = (weights.shape(), terms.strides());
        let copies = terms.dim(2) / matrices;
        if terms.dim(3) > 1 {
            // A tensor has too few dimensions to sum over both at once.
            let sum_neighbours = |a: Tensor, len: i64, copies: i64, count: i64| {
                let by_copy = self.ctx.reshape(a, [len, copies, count, 1]);
                self.ctx.node(Op::RepeatBack, [by_copy]).result(a.ty(), [len, 1, count, 1])
            };
            let by_batch = sum_neighbours(terms, columns * rows, copies, matrices * terms.dim(3));
            let sum = sum_neighbours(by_batch, columns * rows * matrices, terms.dim(3) / batches, batches);
            return self.ctx.reshape(sum, weights.shape());
        }
        let by_copy =
            self.ctx.view(terms, [columns, rows, matrices, copies], &[row, matrix * copies as usize, matrix], 0);
        self.ctx.repeat_back(by_copy, weights)
    }
}
