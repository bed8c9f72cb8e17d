//! The names of ops and statuses.

use crate::core::capi::prelude::*;

/// An op's name, such as "MUL_MAT".
#[export]
pub fn ggml_op_name(op: Op) -> Text<'static> {
    op.name()
}

/// An op as a short formula, such as "x+y", escaped for Graphviz.
#[export]
pub fn ggml_op_symbol(op: Op) -> Text<'static> {
    op.symbol()
}

/// A unary function's name, such as "GELU".
#[export]
pub fn ggml_unary_op_name(op: UnaryOp) -> Text<'static> {
    op.name()
}

/// A gated linear unit's name, such as "SWIGLU".
#[export]
pub fn ggml_glu_op_name(op: GluOp) -> Text<'static> {
    op.name()
}

/// The name of a tensor's op, or of its function if the op is unary or a gated linear unit.
#[export]
pub fn ggml_op_desc(t: ConstTensor) -> Text<'static> {
    t.op_description()
}

/// The function of a `GGML_OP_UNARY` tensor.
#[export]
pub fn ggml_get_unary_op(tensor: ConstTensor) -> UnaryOp {
    tensor.unary_op()
}

/// The function of a `GGML_OP_GLU` tensor.
#[export]
pub fn ggml_get_glu_op(tensor: ConstTensor) -> GluOp {
    tensor.glu_op()
}

/// Describes a status.
#[export]
pub fn ggml_status_to_string(status: ggml_status) -> Text<'static> {
    match status.checked() {
        Some(Status::AllocFailed) => c"GGML status: error (failed to allocate memory)",
        Some(Status::Failed) => c"GGML status: error (operation failed)",
        Some(Status::Success) => c"GGML status: success",
        Some(Status::Aborted) => c"GGML status: warning (operation aborted)",
        None => c"GGML status: unknown",
    }
}
