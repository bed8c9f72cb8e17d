//! Where a tensor keeps what the core asks of it, the fields that later tensors lack, and a new node's gradient.

use super::builders::STAGED_CONVOLUTIONS;
use super::nodes::{passes_gradients, usual_rank};
use super::scratch::Scratch;
use crate::classic::abi::*;
use crate::core::graph::{Context, ContextModel, ParamWords, Sources, Tensor, TensorModel, fields};
use crate::core::report::require;
use rggml_fallible::Allocated;

impl Tensor {
    fields! {
        pub backend: ggml_backend_type, get placement set set_placement;
        // The graph allocator's promise that one node reads it, after which its memory is used again.
        pub padding: bool, get is_transient set set_transient;
    }
}

impl TensorModel for Tensor {
    fields! {
        src: Sources, get source_slots set set_source_slots;
        op_params: ParamWords, get param_words set set_param_words;
        view_src: Option<Tensor>, get view_source set set_view_source;
        view_offs: usize, get view_offset set set_view_offset;
    }

    /// Of the later flags, only that of a parameter exists.
    fn flags(self) -> i32 {
        if self.is_param() { TensorFlag::Param as i32 } else { 0 }
    }

    fn set_flags(self, flags: i32) {
        self.set_param(flags & TensorFlag::Param as i32 != 0);
    }

    fn is_leaf(self) -> bool {
        !self.is_computed() && self.grad().is_none()
    }

    fn recorded_rank(self) -> Option<c_int> {
        ggml_tensor::HAS_N_DIMS.then(|| field!(self, n_dims()))
    }

    fn record_rank(self, rank: c_int) {
        // SAFETY: a handle's object is live, and no other reference to it is.
        self.grad().into_iter().chain([self]).for_each(|tensor| unsafe { (*tensor.as_ptr()).set_n_dims(rank) });
    }
}

impl Context {
    pub fn make_param(self, tensor: Tensor) {
        require!(tensor.grad().is_none(), "{tensor} has a gradient already, so it cannot become a parameter");
        tensor.set_param(true);
        tensor.set_grad(Some(self.new_tensor_like(tensor).name_after(tensor, " (grad)")));
    }
}

// SAFETY: the promise of `Scratch::replace`.
unsafe impl ContextModel for Context {
    type State = Scratch;

    fn take_scratch(scratch: &Scratch, size: usize) -> Option<Allocated<*mut u8>> {
        scratch.take(size)
    }

    fn finish_node(self, node: Tensor, params: ParamWords) {
        node.set_param_words(params);
        if ggml_tensor::HAS_N_DIMS {
            node.record_rank(rank_of(node));
        }
        if node.sources().any(|source| source.grad().is_some()) && passes_gradients(node, node.is_view()) {
            node.set_grad(node.grad().or_else(|| Some(self.new_tensor_like(node))));
        }
    }
}

/// Where the caller chooses it, the export sets it afterwards.
fn rank_of(node: Tensor) -> c_int {
    use Op::*;
    let of = |slot| node.source(slot).map_or(1, Tensor::stated_rank);
    match node.op() {
        FlashAttnBack => 1,
        GetRows if STAGED_CONVOLUTIONS => 2,
        Pool1d => 2,
        Pool2d | GetRelPos => 3,
        Concat | GetRows | Pad | Upscale | Im2col | ConvTranspose1d | ConvTranspose2d => 4,
        Conv1dStage0 | Conv1dStage1 | Conv2dStage0 | Conv2dStage1 => 4,
        MulMat | OutProd => of(0).max(of(1)),
        MulMatId => of(1).max(of(2)),
        _ => usual_rank(node),
    }
}
