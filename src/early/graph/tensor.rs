//! Where a tensor keeps what the core asks of it, and how a new node is completed.

use super::holders;
use super::nodes::{passes_gradients, usual_rank};
use super::scratch::Scratch;
use crate::core::graph::builders::params;
use crate::core::graph::{Context, ContextModel, ParamWords, Shape, Sources, Tensor, TensorModel, fields};
use crate::early::abi::*;
use rggml_fallible::Allocated;
use std::iter;

/// Each function that later became a case of `Unary` is an op here.
const FUNCTIONS: [(Op, UnaryOp); 8] = [
    (Op::Abs, UnaryOp::Abs),
    (Op::Sgn, UnaryOp::Sgn),
    (Op::Neg, UnaryOp::Neg),
    (Op::Step, UnaryOp::Step),
    (Op::Relu, UnaryOp::Relu),
    (Op::Gelu, UnaryOp::Gelu),
    (Op::GeluQuick, UnaryOp::GeluQuick),
    (Op::Silu, UnaryOp::Silu),
];

pub fn function_of(op: Op) -> Option<UnaryOp> {
    FUNCTIONS.into_iter().find_map(|(own, function)| (own == op).then_some(function))
}

/// What `ggml_nbytes` gives. For a view with gaps, it counts the gap after the last row too.
pub fn stated_len(ty: Type, shape: Shape, strides: [usize; GGML_MAX_DIMS]) -> usize {
    let packed = shape.into_iter().fold(ty.block_bytes(), |bytes, len| bytes.saturating_mul(len as usize));
    strides[3].saturating_mul(shape[3] as usize).max(packed / ty.block_len())
}

impl Tensor {
    fields! {
        // Whether it was made over another tensor's data. No field says whose, so that is found from its op.
        pub padding: bool, get is_borrowing set set_borrowing;
    }

    /// The operand whose data it shares, and how far into that it starts. C may have pointed it elsewhere since.
    fn lender(self) -> Option<(Tensor, usize)> {
        let op = self.is_borrowing().then(|| self.op())?;
        let lender = self.source(usize::from(op == Op::Cpy))?;
        let offset = if op == Op::View { self.params::<params::View>().offset } else { 0 };
        let start = if lender.data().is_null() { lender.data() } else { lender.data().wrapping_add(offset) };
        (self.data() == start).then_some((lender, offset))
    }

    fn lenders(self) -> impl Iterator<Item = (Tensor, usize)> {
        iter::successors(self.lender(), |(lender, _)| lender.lender())
    }
}

impl TensorModel for Tensor {
    fn source_slots(self) -> Sources {
        // SAFETY: a handle's object is live, and `src0`, `src1` and `opt` lie one after another.
        unsafe { *(&raw const (*self.as_ptr()).src0).cast() }
    }

    fn set_source_slots(self, sources: Sources) {
        // SAFETY: as above, and no reference to it is live.
        unsafe { *(&raw mut (*self.as_ptr()).src0).cast() = sources }
    }

    fn param_words(self) -> ParamWords {
        holders::read(self)
    }

    fn set_param_words(self, words: ParamWords) {
        holders::write(self, words);
    }

    fn view_source(self) -> Option<Tensor> {
        self.lenders().last().map(|(owner, _)| owner)
    }

    fn set_view_source(self, owner: Option<Tensor>) {
        self.set_borrowing(owner.is_some());
    }

    fn view_offset(self) -> usize {
        self.lenders().fold(0, |sum, (_, offset)| sum.wrapping_add(offset))
    }

    /// It follows from the views' parameters.
    fn set_view_offset(self, _offset: usize) {}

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
        Some(field!(self, n_dims))
    }

    fn record_rank(self, rank: c_int) {
        // SAFETY: a handle's object is live, and no other reference to it is.
        self.grad().into_iter().chain([self]).for_each(|tensor| unsafe { (*tensor.as_ptr()).n_dims = rank });
    }
}

impl crate::core::graph::TensorData for Tensor {}

// SAFETY: the promise of `Scratch::replace`.
unsafe impl ContextModel for Context {
    type State = Scratch;

    fn take_scratch(scratch: &Scratch, size: usize) -> Option<Allocated<*mut u8>> {
        scratch.take(size.checked_next_multiple_of(GGML_MEM_ALIGN).unwrap_or(size))
    }

    fn finish_node(self, node: Tensor, params: ParamWords) {
        if node.raw_op() == GGML_OP_UNARY {
            let own = FUNCTIONS.into_iter().find(|&(_, function)| function as i32 == params[0]);
            node.set_raw_op(own.expect("only these functions are exported, or enter a gradient").0.into_c());
        }
        node.record_rank(rank_of(node));
        // The backward pass adds in place, and may itself be differentiated.
        let passes = node.op() == Op::Add || passes_gradients(node, node.is_borrowing());
        if passes && node.sources().any(|source| source.grad().is_some()) {
            node.set_grad(Some(self.new_tensor_like(node)));
        }
        holders::attach(self, node, params);
    }
}

/// Where the caller chooses it, the export sets it afterwards.
fn rank_of(node: Tensor) -> c_int {
    use Op::*;
    match node.op() {
        GetRows | Conv1dS1Ph | Conv1dS2Ph => 2,
        Conv2dSkP0 | FlashAttn | FlashAttnBack | FlashFf => 4,
        MulMat | OutProd => node.sources().map(Tensor::stated_rank).min().unwrap_or(1),
        _ => usual_rank(node),
    }
}
