//! From a C node to typed ones. Some ops take several kernels, or an operand that their node does not have.

use super::lower_of_2023;
use crate::core::cpu::Lowered;
use crate::core::cpu::lower::{check_blocks, unary};
use crate::core::cpu::{failure, operands};
use crate::core::graph::Tensor;
use crate::core::graph::builders::Window;
use crate::early::abi::{Op as C, Outcome, Status, Type};
use crate::early::graph::{Rotary, function_of, params};
use rggml_cpu::View;
use rggml_cpu::ops::{Binary, Op, SoftMax, Unary};
use rggml_fallible::{Allocated, TryVec};
use std::iter;

/// Adds one node's work to the list.
pub struct Listing<'a> {
    lowered: &'a mut Lowered,
    /// The memory of the operands that are made here.
    extras: &'a mut Vec<Vec<u32>>,
    node: Tensor,
}

impl<'a> Listing<'a> {
    /// # Safety
    /// As for [`View::new`], for the node and its operands. `extras` keeps its entries until the graph has run.
    pub unsafe fn new(lowered: &'a mut Lowered, extras: &'a mut Vec<Vec<u32>>, node: Tensor) -> Self {
        Listing { lowered, extras, node }
    }

    pub fn add(mut self) -> Outcome {
        let node = self.node;
        let refuse = |cause| failure(node, cause, Status::Failed);
        if node.data().is_null() {
            return Err(refuse("it has no memory"));
        }
        check_blocks(node).map_err(refuse)?;
        // SAFETY: the promise made to `new`.
        let view = |tensor| unsafe { operands::view(tensor) };
        let operands = operands::in_order(node);
        let source = |slot: usize| operands[slot].map(view).ok_or_else(|| refuse("an operand is missing"));
        let (dst, shared) = (view(node), || lower_of_2023::op(node).map_err(refuse));
        if let Some(function) = function_of(node.op()) {
            return Ok(self.push(Op::Unary(unary(node, function).map_err(refuse)?), dst, [source(0)?])?);
        }
        match node.op() {
            C::Rope | C::RopeBack => {
                let positions = self.positions()?;
                self.push(shared()?, dst, [source(0)?, positions])?
            }
            C::Alibi => {
                let biases = self.biases()?;
                self.push(Op::Binary(Binary::Add), dst, [source(0)?, biases])?
            }
            op @ (C::Conv1dS1Ph | C::Conv1dS2Ph) => {
                let (kernel, stride) = (source(0)?, if op == C::Conv1dS1Ph { 1 } else { 2 });
                let window = Window { stride: [stride], padding: [kernel.row_len() as i32 / 2], dilation: [1] }.into();
                self.push(Op::Conv { window, channels: kernel.shape()[1] }, dst, [kernel, source(1)?])?
            }
            C::Conv2dSkP0 => {
                let [width, height, channels, _] = source(0)?.shape();
                let window = Window { stride: [width as i32, height as i32], padding: [0; 2], dilation: [1; 2] }.into();
                self.push(Op::Conv { window, channels }, dst, [source(0)?, source(1)?])?
            }
            // The loss is the sum over the rows, and the kernel gives their mean.
            C::CrossEntropyLoss => {
                self.push(Op::CrossEntropy, dst, [source(0)?, source(1)?])?;
                self.push(Op::Unary(Unary::Scale { factor: source(0)?.row_count() as f32, bias: 0.0 }), dst, [dst])?
            }
            C::CrossEntropyLossBack => self.cross_entropy_back([source(0)?, source(1)?, source(2)?], dst)?,
            C::FlashAttnBack => {
                self.attention_back(shared()?, [source(0)?, source(1)?, source(2)?, source(3)?], dst)?
            }
            _ => {
                self.lowered.graph.push(shared()?, dst, operands.map(|operand| operand.map(view)))?;
                self.lowered.origins.try_push(node)?
            }
        }
        Ok(())
    }

    fn push<const N: usize>(&mut self, op: Op, dst: View, sources: [View; N]) -> Allocated {
        self.lowered.graph.push(op, dst, sources.map(Some))?;
        self.lowered.origins.try_push(self.node)
    }

    /// A contiguous tensor of a 32-bit type, with the bits that `element` gives for each index.
    fn extra(&mut self, ty: Type, shape: [usize; 4], element: impl Fn(usize) -> u32) -> Allocated<View> {
        let mut words = Vec::new();
        words.try_extend((0..shape.iter().product()).map(element))?;
        let data = words.as_mut_ptr();
        self.extras.try_push(words)?;
        // SAFETY: the promise made to `new`. Moving a vector leaves its elements where they are.
        Ok(unsafe { View::contiguous(data.cast(), ty, shape) })
    }

    /// In an odd mode the tensor has the past tokens too. They stay as they are, as position 0 turns nothing.
    fn positions(&mut self) -> Allocated<View> {
        let Rotary { past, mode, .. } = Rotary::of(self.node);
        let position = |token: i32| match mode & 1 {
            0 => past.saturating_add(token),
            _ if token < past => 0,
            _ => token,
        };
        self.extra(Type::I32, [self.node.dim(2) as usize, 1, 1, 1], |token| position(token as i32) as u32)
    }

    /// ALiBi counts back from the last column here, and takes each matrix for another head.
    fn biases(&mut self) -> Allocated<View> {
        let params::Alibi { heads, max_bias, .. } = self.node.params();
        let ([len, _, planes, batches], base) = (self.node.shape().map(|len| len as usize), 1 << heads.max(1).ilog2());
        self.extra(Type::F32, [len, 1, planes, batches], |index| {
            let (head, distance) = (index / len, len - 1 - index % len);
            let step = if head < base { (head + 1) as f32 } else { (head - base) as f32 + 0.5 };
            (distance as f32 * -(-max_bias * step / base as f32).exp2()).to_bits()
        })
    }

    /// The kernel for this takes each row of labels to add up to 1, which later releases do.
    fn cross_entropy_back(&mut self, [gradient, logits, labels]: [View; 3], dst: View) -> Allocated {
        let [_, rows, planes, batches] = labels.shape();
        let totals = self.extra(Type::F32, [1, rows, planes, batches], |_| 0)?;
        self.push(Op::SumRows, totals, [labels])?;
        self.push(Op::SoftMax(SoftMax { scale: 1.0, max_bias: 0.0 }), dst, [logits])?;
        let steps = [(Binary::Mul, totals), (Binary::Sub, labels), (Binary::Mul, gradient)];
        steps.into_iter().try_for_each(|(op, operand)| self.push(Op::Binary(op), dst, [dst, operand]))
    }

    /// The kernel aligns each of the three gradients. Where `dst` has no room for that, they are copied into it.
    fn attention_back(&mut self, op: Op, sources: [View; 4], dst: View) -> Allocated {
        let count = |view: View| view.shape().iter().product::<usize>();
        let aligned = |len: usize| len.next_multiple_of(crate::early::abi::GGML_MEM_ALIGN / 4);
        let lengths = [0, 1, 2].map(|slot| count(sources[slot]));
        let total = lengths.map(aligned).iter().sum();
        // SAFETY: each use below lies within the contiguous floats of `view`.
        let part = |view: View, start: usize, len| unsafe {
            View::contiguous(view.data().wrapping_add(4 * start), Type::F32, [len, 1, 1, 1])
        };
        if count(dst) != lengths.iter().sum() || count(dst) == total {
            return self.push(op, part(dst, 0, count(dst)), sources);
        }
        let roomy = self.extra(Type::F32, [total, 1, 1, 1], |_| 0)?;
        self.push(op, roomy, sources)?;
        let [q, k, _] = lengths;
        let starts = [(0, 0), (q, aligned(q)), (q + k, aligned(q) + aligned(k))];
        iter::zip(starts, lengths)
            .try_for_each(|((to, from), len)| self.push(Op::Copy, part(dst, to, len), [part(roomy, from, len)]))
    }
}
