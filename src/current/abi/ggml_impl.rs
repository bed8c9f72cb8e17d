//! The types of `ggml-impl.h`. They are private to ggml, but backends read them.

use super::*;

/// An open-addressing set of tensors. Backends probe it with inline C, so its hash and layout are fixed.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_hash_set {
    pub size: usize,
    /// One bit for each slot of `keys`.
    pub used: *mut u32,
    pub keys: *mut *mut ggml_tensor,
}

#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_cgraph {
    pub size: c_int,
    pub n_nodes: c_int,
    pub n_leafs: c_int,
    pub nodes: *mut *mut ggml_tensor,
    /// Indexed by hash slot, as are `grad_accs` and `use_counts`.
    pub grads: *mut *mut ggml_tensor,
    pub grad_accs: *mut *mut ggml_tensor,
    pub leafs: *mut *mut ggml_tensor,
    #[cfg(use_counts)]
    pub use_counts: *mut i32,
    pub visited_hash_set: ggml_hash_set,
    pub order: ggml_cgraph_eval_order,
    /// Two graphs with the same non-zero value are the same graph.
    #[cfg(graph_uid)]
    pub uid: u64,
}
