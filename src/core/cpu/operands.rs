//! A node's operands, in the order and the shapes that the kernels take them in, whatever the release's are.

use crate::core::abi::*;
use crate::core::graph::builders::{
    DELTA_NET_COUNTS_SNAPSHOTS, GRADIENT_FIRST, PACKED_HEADS, SCAN_HAS_HEADS, gradient_first, heads_shape, params,
};
use crate::core::graph::{Sources, Tensor, TensorModel};
use rggml_cpu::View;

/// # Safety
/// As for [`View::new`].
#[inline]
pub unsafe fn view(tensor: Tensor) -> View {
    // SAFETY: the caller's promise.
    unsafe { View::new(tensor.data(), tensor.ty(), tensor.shape().map(|len| len as usize), tensor.strides()) }
}

#[inline]
pub fn in_order(node: Tensor) -> [Option<Tensor>; GGML_MAX_SRC] {
    let mut slots = node.source_slots();
    let [a, b, c, ..] = slots;
    match node.op() {
        _ if GRADIENT_FIRST => {}
        Op::SiluBack | Op::RmsNormBack | Op::Im2colBack => slots[..2].copy_from_slice(&gradient_first([a, b])),
        Op::CrossEntropyLossBack => slots[..3].copy_from_slice(&gradient_first([a, b, c])),
        _ => {}
    }
    slots
}

/// `slots` are the node's operands [in order](in_order).
///
/// # Safety
/// As for [`View::new`].
#[inline]
pub unsafe fn views(node: Tensor, slots: &Sources) -> impl ExactSizeIterator<Item = Option<View>> {
    let count = slots.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    // SAFETY: the caller's promise.
    slots[..count]
        .iter()
        .enumerate()
        .map(move |(slot, operand)| operand.map(|operand| unsafe { reshaped(node, slot, operand) }))
}

/// # Safety
/// As for [`View::new`].
#[inline]
unsafe fn reshaped(node: Tensor, slot: usize, operand: Tensor) -> View {
    let ([n0, n1, n2, _], [s0, s1, s2, _]) = (operand.shape(), operand.strides());
    let (shape, strides) = match (node.op(), slot) {
        // Each channel is a head of one element, and all heads are in one group.
        (Op::SsmScan, 0 | 4 | 5) if !SCAN_HAS_HEADS => ([n0, 1, n1, n2], [s0, s1, s1, s2]),
        (Op::SsmScan, 1) if !SCAN_HAS_HEADS => ([1, n0, n1, n2], [s0, s0, s1, s2]),
        (Op::RwkvWkv6, 0) if !PACKED_HEADS => {
            let ([len, heads, tokens], [element, _, head, token]) = (heads_shape(operand), operand.strides());
            ([len, heads, tokens, 1], [element, head, token, token * tokens as usize])
        }
        // Of the states that each sequence has room for, the first is the one to start from.
        (Op::GatedDeltaNet, 5) if !DELTA_NET_COUNTS_SNAPSHOTS && keeps_snapshots(node) => {
            ([n0, 1, n2, 1], operand.strides())
        }
        _ => (operand.shape(), operand.strides()),
    };
    // SAFETY: the caller's promise, and each shape above covers only elements of the tensor.
    unsafe { View::new(operand.data(), operand.ty(), shape.map(|len| len as usize), strides) }
}

/// Whether `operand` is quantised, and was turned so that its rows run across the blocks.
///
/// With one block in a row the strides do not show that, so this follows the ops that made the view.
pub fn runs_across_blocks(operand: Tensor) -> bool {
    // The dimension of `view` that the operand's rows run along.
    let (mut view, mut along) = (operand, 0);
    while view.is_view() && view.ty().is_quantized() {
        along = match view.op() {
            Op::Transpose => [1, 0, 2, 3][along],
            Op::Permute => {
                view.params::<params::Permute>().axes.iter().position(|&axis| axis == along as i32).unwrap_or(along)
            }
            Op::Reshape if along == 0 => 0,
            _ => break,
        };
        let Some(source) = view.source(0) else { break };
        view = source;
    }
    along != 0
}

fn keeps_snapshots(delta_net: Tensor) -> bool {
    let [len, _, tokens, sequences] = delta_net.source(2).map_or([0; 4], Tensor::shape);
    delta_net.dim(1) > (tokens + len) * sequences
}
