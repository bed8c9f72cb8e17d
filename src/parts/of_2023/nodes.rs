//! What a node of 2023 has and later ones lack: its own gradient, its rank and its counters.

use crate::core::graph::{Tensor, fields};
use crate::front::abi::*;

impl Tensor {
    fields! {
        pub is_param: bool, get is_param set set_param;
        pub grad: Option<Tensor>, get grad set set_grad;
        pub perf_runs: c_int, get runs set set_runs;
        pub perf_time_us: i64, get microseconds set set_microseconds;
    }
}

/// Whether a new node gets a gradient if an operand has one.
pub fn passes_gradients(node: Tensor, is_view: bool) -> bool {
    use Op::*;
    match node.op() {
        Argsort | RopeBack | FlashAttnBack | CrossEntropyLossBack => false,
        RmsNormBack => node.source(0).is_some_and(|input| input.grad().is_some()),
        // Their gradients do not need the operand that they overwrite.
        Add1 | Scale | Set | Cpy | DiagMaskInf | DiagMaskZero | SoftMax | SoftMaxBack | Rope | Alibi | Clamp => true,
        op => op.is_view_op() || !is_view,
    }
}

/// The rank of a new node, for the ops whose rule did not change.
pub fn usual_rank(node: Tensor) -> c_int {
    use Op::*;
    let of = |slot| node.source(slot).map_or(1, Tensor::stated_rank);
    match node.op() {
        Sum | CrossEntropyLoss => 1,
        GetRowsBack => 2,
        WinUnpart => 3,
        WinPart => 4,
        Diag => of(0).max(2),
        Cpy => of(1),
        Reshape | View | Repeat | RepeatBack => node.rank() as c_int,
        _ => of(0),
    }
}
