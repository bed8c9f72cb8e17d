//! Tells whether a graph is the one that was last lowered, as llama.cpp's is from token to token.
//!
//! A caller may change any field between two runs, so a graph's address or `uid` proves nothing. This compares every
//! field that lowering and the census read, and never a tensor's values.

use super::operands;
use crate::core::abi::*;
use crate::core::graph::{Graph, ParamWords, Shape, Sources, Tensor, TensorModel, ggml_tensor};
use rggml_fallible::{Allocated, TryVec};
use std::mem::{self, offset_of};

/// The most that differs from the last graph.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Change {
    Nothing,
    /// Types, shapes, addresses or parameters, as in whisper.cpp's decoder, whose views move along its cache.
    Layout,
    /// Who reads what.
    Wiring,
}

#[derive(Default)]
pub struct Snapshot {
    nodes: Vec<Node>,
    /// One for each node.
    layouts: Vec<(Layout, ParamWords)>,
    /// Each leaf, and what it views.
    leaves: Vec<(Tensor, Option<Tensor>)>,
    /// At least the operands that are not nodes, each with what it views.
    operands: Vec<(Tensor, Option<Tensor>, Layout)>,
    /// Whether all of that was lowered without a failure.
    is_confirmed: bool,
}

/// A node's place in its graph.
#[derive(PartialEq)]
pub struct Node {
    pub tensor: Tensor,
    pub sources: Sources,
    pub owner: Option<Tensor>,
    /// How many operands it is in the whole graph, or 0 if anything else may read it.
    pub uses: u32,
    pub op: Op,
    pub has_work: bool,
}

#[derive(PartialEq)]
struct Layout {
    data: *mut u8,
    shape: Shape,
    strides: [usize; GGML_MAX_DIMS],
    ty: ggml_type,
    runs_across_blocks: bool,
}

impl Layout {
    #[inline(always)]
    fn of(tensor: Tensor) -> Layout {
        let (data, shape, strides, ty) = (tensor.data(), tensor.shape(), tensor.strides(), tensor.raw_type());
        Layout {
            data,
            shape,
            strides,
            ty,
            runs_across_blocks: tensor.is_view() && operands::runs_across_blocks(tensor),
        }
    }
}

/// How many tensors ahead to fetch. A token's weights have pushed them out of the cache, and waiting for each would be
/// most of this work.
const LEAD: usize = 12;

impl Snapshot {
    /// After a change of wiring, it is whole only with [`Snapshot::add_operands`].
    pub fn retake(&mut self, graph: Graph, uses: impl Fn(Tensor) -> Option<usize>) -> Allocated<Change> {
        let Snapshot { nodes, layouts, leaves, operands, is_confirmed } = self;
        let sizes = (graph.node_count(), graph.leaf_count());
        let (mut is_rewired, mut is_moved) = (!mem::take(is_confirmed) || (nodes.len(), leaves.len()) != sizes, false);
        nodes.truncate(sizes.0);
        layouts.truncate(sizes.0);
        leaves.truncate(sizes.1);

        let mut later = graph.nodes().skip(LEAD);
        for (index, tensor) in graph.nodes().enumerate() {
            later.next().inspect(|&later| prefetch(later));
            let (op, uses) = (tensor.op(), uses(tensor).map_or(0, |count| count as u32));
            let has_work = !op.is_empty() && tensor.is_wanted() && !tensor.is_empty();
            let node = Node { tensor, sources: tensor.source_slots(), owner: tensor.view_source(), uses, op, has_work };
            is_rewired |= store(nodes, index, node)?;
            is_moved |= store(layouts, index, (Layout::of(tensor), tensor.param_words()))?;
        }
        for (index, leaf) in graph.leafs().enumerate() {
            is_rewired |= store(leaves, index, (leaf, leaf.view_source()))?;
        }
        // Only the same wiring shows that these tensors are still alive.
        for index in if is_rewired { 0..0 } else { 0..operands.len() } {
            operands.get(index + LEAD).inspect(|later| prefetch(later.0));
            let (tensor, owner, layout) = &mut operands[index];
            is_rewired |= *owner != tensor.view_source();
            is_moved |= replace(layout, Layout::of(*tensor));
        }
        Ok(match (is_rewired, is_moved) {
            (true, _) => Change::Wiring,
            (false, true) => Change::Layout,
            (false, false) => Change::Nothing,
        })
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn add_operands(&mut self, tensors: &[Tensor]) -> Allocated {
        self.operands.clear();
        self.operands.try_extend(tensors.iter().map(|&tensor| (tensor, tensor.view_source(), Layout::of(tensor))))
    }

    pub fn confirm(&mut self) {
        self.is_confirmed = true;
    }
}

/// Puts `item` at `index`, which may be the list's end. Gives whether that changed the list.
#[inline(always)]
fn store<T: PartialEq>(list: &mut Vec<T>, index: usize, item: T) -> Allocated<bool> {
    match list.get_mut(index) {
        Some(kept) => Ok(replace(kept, item)),
        None => list.try_push(item).map(|()| true),
    }
}

#[inline(always)]
fn replace<T: PartialEq>(kept: &mut T, item: T) -> bool {
    let differs = *kept != item;
    if differs {
        *kept = item;
    }
    differs
}

/// Asks for the fields that come before the name. A tensor may start anywhere in a cache line.
#[inline]
fn prefetch(tensor: Tensor) {
    let lines = (0..offset_of!(ggml_tensor, name) + 63).step_by(64);
    lines.for_each(|offset| rggml_cpu::prefetch(tensor.as_ptr().cast::<u8>().wrapping_add(offset)));
}
