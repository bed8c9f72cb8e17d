//! The fields that later tensors lack, and how a new node gets its gradient.

use crate::abi::*;
use crate::graph::{Context, Tensor, fields};
use crate::report::require;

fields! {
    backend: ggml_backend_type, get placement set set_placement;
    is_param: bool, get is_param set set_param;
    grad: Option<Tensor>, get grad set set_grad;
    perf_runs: c_int, get runs set set_runs;
    perf_time_us: i64, get microseconds set set_microseconds;
    // The graph allocator's promise that one node reads it, after which its memory is used again.
    padding: bool, get is_transient set set_transient;
}

/// Of the later flags, only that of a parameter exists.
impl Tensor {
    pub fn has_flag(self, flag: TensorFlag) -> bool {
        flag == TensorFlag::Param && self.is_param()
    }

    pub fn set_flag(self, flag: TensorFlag) {
        self.set_param(self.is_param() || flag == TensorFlag::Param);
    }

    pub fn copy_flags(self, model: Tensor) {
        self.set_param(model.is_param());
    }

    pub fn is_leaf(self) -> bool {
        !self.is_computed() && self.grad().is_none()
    }
}

impl Context {
    pub fn make_param(self, tensor: Tensor) {
        require!(tensor.grad().is_none(), "{tensor} has a gradient already, so it cannot become a parameter");
        tensor.set_param(true);
        tensor.set_grad(Some(self.new_tensor_like(tensor).name_after(tensor, " (grad)")));
    }

    /// Completes what a builder has made.
    pub fn finish_node(self, node: Tensor) {
        #[cfg(tensor_rank)]
        node.of_rank(rank_of(node));
        if node.sources().any(|source| source.grad().is_some()) && passes_gradients(node) {
            node.set_grad(node.grad().or_else(|| Some(self.new_tensor_like(node))));
        }
    }
}

fn passes_gradients(node: Tensor) -> bool {
    use Op::*;
    match node.op() {
        Argsort | RopeBack | FlashAttnBack | CrossEntropyLossBack => false,
        RmsNormBack => node.source(0).is_some_and(|input| input.grad().is_some()),
        // Their gradients do not need the operand that they overwrite.
        Add1 | Scale | Set | Cpy | DiagMaskInf | DiagMaskZero | SoftMax | SoftMaxBack | Rope | Alibi | Clamp => true,
        op => op.is_view_op() || !node.is_view(),
    }
}

/// Where the caller chooses it, the export sets it afterwards.
#[cfg(tensor_rank)]
fn rank_of(node: Tensor) -> c_int {
    use Op::*;
    let of = |slot| node.source(slot).map_or(1, Tensor::stated_rank);
    match node.op() {
        Sum | CrossEntropyLoss | FlashAttnBack => 1,
        GetRows if cfg!(staged_convolutions) => 2,
        Pool1d => 2,
        Pool2d | WinUnpart | GetRelPos => 3,
        Concat | GetRows | Pad | Upscale | WinPart | Im2col | ConvTranspose1d | ConvTranspose2d => 4,
        Conv1dStage0 | Conv1dStage1 | Conv2dStage0 | Conv2dStage1 => 4,
        GetRowsBack => 2,
        Diag => of(0).max(2),
        MulMat | OutProd => of(0).max(of(1)),
        MulMatId => of(1).max(of(2)),
        Cpy => of(1),
        Reshape | View | Repeat | RepeatBack => node.rank() as c_int,
        _ => of(0),
    }
}
