//! The types of `ggml-backend.h`.

use crate::classic::abi::*;

pub enum ggml_backend_sched {}

pub type ggml_backend_buffer_type_t = *mut ggml_backend_buffer_type;
pub type ggml_backend_buffer_t = *mut ggml_backend_buffer;
pub type ggml_backend_t = *mut ggml_backend;
pub type ggml_backend_graph_plan_t = *mut c_void;
pub type ggml_backend_sched_t = *mut ggml_backend_sched;

/// With `ask`, says whether it wants to see `t`. Without, sees it, and says whether to go on.
pub type ggml_backend_sched_eval_callback =
    Option<unsafe extern "C-unwind" fn(t: *mut ggml_tensor, ask: bool, user_data: *mut c_void) -> bool>;

/// Sees a node as each of two backends computed it, and says whether to go on.
pub type ggml_backend_eval_callback = Option<
    unsafe extern "C-unwind" fn(
        node_index: c_int,
        t1: *mut ggml_tensor,
        t2: *mut ggml_tensor,
        user_data: *mut c_void,
    ) -> bool,
>;

/// A graph and its data on another backend.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_graph_copy {
    pub buffer: ggml_backend_buffer_t,
    pub ctx_allocated: *mut ggml_context,
    pub ctx_unallocated: *mut ggml_context,
    pub graph: *mut ggml_cgraph,
}
