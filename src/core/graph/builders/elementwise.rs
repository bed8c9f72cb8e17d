//! Ops that compute each element from the matching elements of their operands.

use super::prelude::*;

params! {
    Scale for Scale { factor: f32, bias: f32 }
    Clamp for Clamp { min: f32, max: f32 }
    Fill for Fill { value: f32 }
    /// Only xIELU has the numbers.
    Unary for Unary { function: ggml_unary_op, alpha_n: f32, alpha_p: f32, beta: f32, eps: f32 }
    LeakyRelu for LeakyRelu { slope: f32 }
    /// Only the functions that are limited have the numbers.
    Glu for Glu { function: ggml_glu_op, is_swapped: i32, alpha: f32, limit: f32 }
    Arange for Arange { start: f32, stop: f32, step: f32 }
    Sleep for Sleep { microseconds: i32 }
}

impl Context {
    /// An op of one operand and no parameters, such as `Sqrt`.
    pub fn map(self, op: Op, a: Tensor, placement: Placement) -> Tensor {
        self.node(op, [a]).like(a, placement)
    }

    /// `Add`, `Sub`, `Mul` or `Div`, with `b` repeated to the shape of `a`.
    pub fn binary(self, op: Op, a: Tensor, b: Tensor, placement: Placement) -> Tensor {
        self.node(op, [a, b]).needs(b.can_repeat(a), "a second operand that tiles the first").like(a, placement)
    }

    pub fn add_cast(self, a: Tensor, b: Tensor, ty: Type) -> Tensor {
        self.node(Op::Add, [a, b])
            .needs(a.dim(0) == b.dim(0) && b.can_repeat(a), "a second operand whose rows tile the first")
            .needs(a.ty().is_quantized() || matches!(a.ty(), Type::F16 | Type::BF16), "a narrow type to cast from")
            .result(ty, a.shape())
    }

    pub fn add_id(self, a: Tensor, rows: Tensor, ids: Tensor) -> Tensor {
        self.node(Op::AddId, [a, rows, ids])
            .needs(a.dim(0) == rows.dim(0), "rows of one length")
            .needs(ids.ty() == Type::I32 && ids.shape()[..2] == a.shape()[1..3], "an i32 id for each row")
            .like(a, Placement::New)
    }

    pub fn add_scalar(self, a: Tensor, scalar: Tensor, placement: Placement) -> Tensor {
        self.node(Op::Add1, [a, scalar])
            .needs(scalar.is_scalar(), "a scalar to add")
            .needs(a.has_even_rows(), "contiguous, evenly spaced rows")
            .like(a, placement)
    }

    pub fn scale(self, a: Tensor, factor: f32, bias: f32, placement: Placement) -> Tensor {
        if cfg!(scale_tensor) {
            return self.node(Op::Scale, [a, self.new_scalar(Type::F32, factor.into())]).like(a, placement);
        }
        let node = match cfg!(scale_any_rows) {
            true => self.node(Op::Scale, [a]).needs(a.has_contiguous_rows(), "contiguous rows"),
            false => self.node(Op::Scale, [a]).needs(a.has_even_rows(), "contiguous, evenly spaced rows"),
        };
        node.with(params::Scale { factor, bias }).like(a, placement)
    }

    pub fn clamp(self, a: Tensor, min: f32, max: f32, placement: Placement) -> Tensor {
        self.node(Op::Clamp, [a]).with(params::Clamp { min, max }).like(a, placement)
    }

    pub fn fill(self, a: Tensor, value: f32, placement: Placement) -> Tensor {
        let node = self.node(Op::Fill, [a]).needs(matches!(a.ty(), Type::F32 | Type::F16), "f32 or f16");
        node.needs_contiguous().with(params::Fill { value }).like(a, placement)
    }

    pub fn unary(self, function: UnaryOp, a: Tensor, placement: Placement) -> Tensor {
        let node = self.node(Op::Unary, [a]).needs(a.has_contiguous_rows(), "contiguous rows");
        node.with(params::Unary { function: function.into_c(), ..Zeroable::zeroed() }).like(a, placement)
    }

    pub fn leaky_relu(self, a: Tensor, slope: f32, placement: Placement) -> Tensor {
        self.node(Op::LeakyRelu, [a]).with(params::LeakyRelu { slope }).like(a, placement)
    }

    /// The two alphas are trained without bounds, and go to the kernel made positive.
    pub fn xielu(self, a: Tensor, alpha_negative: f32, alpha_positive: f32, beta: f32, eps: f32) -> Tensor {
        let ln_1p = |x: f32| if cfg!(exact_softplus) { x.ln_1p() } else { (1.0 + x).ln() };
        let softplus = |x: f32| if x > 20.0 { x } else { ln_1p(x.exp()) };
        let (alpha_n, alpha_p) = (beta + softplus(alpha_negative), softplus(alpha_positive));
        let params = params::Unary { function: GGML_UNARY_OP_XIELU, alpha_n, alpha_p, beta, eps };
        self.node(Op::Unary, [a]).with(params).like(a, Placement::New)
    }

    pub fn silu_back(self, grad: Tensor, input: Tensor) -> Tensor {
        self.gradient_node(Op::SiluBack, [grad, input]).like(grad, Placement::New)
    }

    pub fn sigmoid_back(self, grad: Tensor, input: Tensor) -> Tensor {
        self.node(Op::SigmoidBack, [grad, input]).like(grad, Placement::New)
    }

    /// All of `a`, after a wait.
    pub fn sleep(self, a: Tensor, microseconds: i32) -> Tensor {
        let node = self.node(Op::Sleep, [a]).needs(microseconds >= 0, format_args!("a time, not {microseconds}"));
        node.with(params::Sleep { microseconds }).onto(self.alias(a).name_after(a, " (sleep)"))
    }

    /// A gated linear unit. Without `gate`, the operands are the halves of each row of `a`.
    pub fn glu(self, function: GluOp, a: Tensor, gate: Option<Tensor>, swapped: bool) -> Tensor {
        let mut shape = a.shape();
        if gate.is_none() {
            shape[0] /= 2;
        }
        self.node(Op::Glu, [Some(a), gate])
            .needs(gate.into_iter().chain([a]).all(|x| x.is_contiguous_above(1)), "contiguous, evenly spaced rows")
            .needs(gate.is_none_or(|gate| gate.same_shape(a) && gate.ty() == a.ty()), "operands of one type and shape")
            .with(params::Glu { function: function.into_c(), is_swapped: swapped.into(), ..Zeroable::zeroed() })
            .result(a.ty(), shape)
    }

    /// `SwigluOai` or `SwigluClamp`.
    pub fn limited_glu(self, function: GluOp, a: Tensor, gate: Option<Tensor>, alpha: f32, limit: f32) -> Tensor {
        let result = self.glu(function, a, gate, false);
        result.update_params(|params: &mut params::Glu| (params.alpha, params.limit) = (alpha, limit));
        result
    }

    pub fn arange(self, start: f32, stop: f32, step: f32) -> Tensor {
        self.node(Op::Arange, None::<Tensor>)
            .needs(stop > start && step > 0.0, format_args!("a rising range, not {start} to {stop} by {step}"))
            .with(params::Arange { start, stop, step })
            .result(Type::F32, [((stop - start) / step).ceil() as i64, 1, 1, 1])
    }
}
