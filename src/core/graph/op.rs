//! Facts about ops.

use super::Tensor;
use super::builders::params;
use crate::core::abi::*;
use crate::core::report::fatal;
use std::ffi::CStr;
use std::fmt;

impl Op {
    /// Whether the op only gives another shape to its source's data.
    #[inline]
    pub fn is_view_op(self) -> bool {
        matches!(self, Op::View | Op::Reshape | Op::Permute | Op::Transpose)
    }

    /// The formula that stands for the op in a drawing.
    pub fn symbol(self) -> &'static CStr {
        // These took their longer names when the family of `MapUnary` went.
        match (self, GGML_OP_MAP_UNARY.checked()) {
            (Op::MapCustom1, Some(_)) => c"custom(x)",
            (Op::MapCustom2, Some(_)) => c"custom(x,y)",
            (Op::MapCustom3, Some(_)) => c"custom(x,y,z)",
            _ => self.formula(),
        }
    }

    /// Whether there is nothing to compute.
    #[inline]
    pub fn is_empty(self) -> bool {
        self == Op::None || self.is_view_op()
    }

    /// Whether a backend may want more memory for the result than its size, to work in.
    pub fn may_need_more_memory(self) -> bool {
        matches!(self, Op::FlashAttnExt | Op::MulMat | Op::MulMatId | Op::Cumsum | Op::Argsort | Op::TopK | Op::Argmax)
            || (cfg!(conv_2d_may_expand) && self == Op::Conv2d)
    }

    /// Whether the result may overwrite a source of the same layout.
    pub fn can_inplace(self) -> bool {
        use Op::*;
        matches!(self, Add | AddId | Add1 | Sub | Mul | Div | Sqr | Sqrt | Log | Unary | Scale)
            || matches!(self, DiagMaskZero | DiagMaskInf | Rope | RopeBack | SiluBack | SigmoidBack)
            || matches!(self, RmsNorm | RmsNormBack | SoftMax | SoftMaxBack)
            || (cfg!(clamp_inplace) && self == Clamp)
            || (cfg!(fill_reuses_source) && self == Fill)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.name().to_string_lossy())
    }
}

impl Tensor {
    #[inline]
    pub fn unary_op(self) -> UnaryOp {
        let function = (self.op() == Op::Unary).then(|| self.params::<params::Unary>().function.checked()).flatten();
        function.unwrap_or_else(|| fatal!("{self} is not the result of a known unary op"))
    }

    #[inline]
    pub fn glu_op(self) -> GluOp {
        let function = (self.op() == Op::Glu).then(|| self.params::<params::Glu>().function.checked()).flatten();
        function.unwrap_or_else(|| fatal!("{self} is not the result of a known gated linear unit"))
    }

    /// The op's name, or for a family of functions the function's.
    pub fn op_description(self) -> &'static CStr {
        match self.op() {
            Op::Unary => self.unary_op().name(),
            Op::Glu => self.glu_op().name(),
            op => op.name(),
        }
    }
}
