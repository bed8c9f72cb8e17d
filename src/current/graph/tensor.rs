//! Where a tensor keeps what the core asks of it.

use crate::core::abi::TensorFlag;
use crate::core::graph::{Context, ContextModel, ParamWords, Sources, Tensor, TensorModel, fields};

impl TensorModel for Tensor {
    fields! {
        src: Sources, get source_slots set set_source_slots;
        op_params: ParamWords, get param_words set set_param_words;
        view_src: Option<Tensor>, get view_source set set_view_source;
        view_offs: usize, get view_offset set set_view_offset;
        flags: i32, get flags set set_flags;
    }

    #[inline]
    fn is_leaf(self) -> bool {
        !self.is_computed() && !self.has_flag(TensorFlag::Param)
    }
}

// SAFETY: it lends no scratch memory.
unsafe impl ContextModel for Context {
    type State = ();
}
