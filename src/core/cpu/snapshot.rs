//! Tells whether a graph is the one that was last lowered, as llama.cpp's is from token to token.
//!
//! A caller may change any field between two runs, so a graph's address or `uid` proves nothing. This compares every
//! field that lowering and the census read, and never a tensor's values.

use super::operands;
use crate::core::abi::*;
use crate::core::graph::{Graph, ParamWords, Shape, Sources, Tensor, TensorModel, ggml_tensor};
use rggml_fallible::{Allocated, TryVec};
use std::iter;
use std::mem::{self, offset_of};

/// The most that differs from the last graph.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
    /// Each leaf, and what it views.
    leaves: Vec<(Tensor, Option<Tensor>)>,
    /// At least the operands that are not nodes, each with what it views.
    operands: Vec<(Tensor, Option<Tensor>, Layout)>,
    /// Whether all of that was lowered without a failure.
    is_confirmed: bool,
}

pub struct Node {
    pub tensor: Tensor,
    pub sources: Sources,
    pub owner: Option<Tensor>,
    /// How many operands it is in the whole graph, or 0 if anything else may read it.
    pub uses: u32,
    pub op: Op,
    pub has_work: bool,
    layout: Layout,
    params: ParamWords,
}

struct Layout {
    data: *mut u8,
    shape: Shape,
    strides: [usize; GGML_MAX_DIMS],
    ty: ggml_type,
    runs_across_blocks: bool,
}

impl Node {
    fn of(tensor: Tensor, uses: u32) -> Node {
        let (sources, owner, layout) = (tensor.source_slots(), tensor.view_source(), Layout::of(tensor));
        Node {
            tensor,
            sources,
            owner,
            uses,
            op: tensor.op(),
            has_work: has_work(tensor),
            layout,
            params: tensor.param_words(),
        }
    }

    /// It reads the fields where they lie, which is quicker than making a second `Node`.
    #[inline(always)]
    fn change(&self, now: Tensor, uses_now: u32) -> Change {
        let Node { tensor, sources, owner, uses, op, has_work: had_work, layout, params } = self;
        let address = |source: Option<Tensor>| source.map_or(0, |source| source.as_ptr().addr());
        let moved_sources =
            iter::zip(sources, now.source_slots()).fold(0, |bits, (&a, b)| bits | address(a) ^ address(b));
        if (*tensor, *owner, *uses, *op, *had_work) != (now, now.view_source(), uses_now, now.op(), has_work(now))
            || moved_sources != 0
        {
            Change::Wiring
        } else if !layout.describes(now) || (*had_work && *params != now.param_words()) {
            Change::Layout
        } else {
            Change::Nothing
        }
    }
}

impl Layout {
    fn of(tensor: Tensor) -> Layout {
        let (data, shape, strides, ty) = (tensor.data(), tensor.shape(), tensor.strides(), tensor.raw_type());
        Layout { data, shape, strides, ty, runs_across_blocks: operands::runs_across_blocks(tensor) }
    }

    #[inline(always)]
    fn describes(&self, tensor: Tensor) -> bool {
        let Layout { data, shape, strides, ty, runs_across_blocks } = self;
        (*data, *ty) == (tensor.data(), tensor.raw_type())
            && *shape == tensor.shape()
            && *strides == tensor.strides()
            && *runs_across_blocks == (tensor.is_view() && operands::runs_across_blocks(tensor))
    }
}

#[inline(always)]
fn has_work(node: Tensor) -> bool {
    !node.op().is_empty() && node.is_wanted() && !node.is_empty()
}

/// How many tensors ahead to fetch. A token's weights have pushed them out of the cache, and waiting for each would be
/// most of this work.
const LEAD: usize = 12;

impl Snapshot {
    /// After a change of wiring, it is whole only with [`Snapshot::add_operands`].
    pub fn retake(&mut self, graph: Graph, uses: impl Fn(Tensor) -> Option<usize>) -> Allocated<Change> {
        let Snapshot { nodes, leaves, operands, is_confirmed } = self;
        let mut most =
            if mem::take(is_confirmed) && nodes.len() == graph.node_count() { Change::Nothing } else { Change::Wiring };
        nodes.truncate(graph.node_count());

        let mut later = graph.nodes().skip(LEAD);
        for (index, tensor) in graph.nodes().enumerate() {
            later.next().inspect(|&later| prefetch(later));
            let uses = uses(tensor).map_or(0, |count| count as u32);
            let Some(node) = nodes.get_mut(index) else {
                nodes.try_push(Node::of(tensor, uses))?;
                continue;
            };
            let change = node.change(tensor, uses);
            if change != Change::Nothing {
                (*node, most) = (Node::of(tensor, uses), most.max(change));
            }
        }
        let leaves_now = graph.leafs().map(|leaf| (leaf, leaf.view_source()));
        if !leaves.iter().copied().eq(leaves_now.clone()) {
            most = Change::Wiring;
            leaves.clear();
            leaves.try_extend(leaves_now)?;
        }
        // Only the same wiring shows that these tensors are still alive.
        for index in if most == Change::Wiring { 0..0 } else { 0..operands.len() } {
            operands.get(index + LEAD).inspect(|later| prefetch(later.0));
            let (tensor, owner, layout) = &mut operands[index];
            if *owner != tensor.view_source() {
                return Ok(Change::Wiring);
            }
            if !layout.describes(*tensor) {
                (*layout, most) = (Layout::of(*tensor), Change::Layout);
            }
        }
        Ok(most)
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

/// Asks for the fields that come before the name. A tensor may start anywhere in a cache line.
#[inline]
fn prefetch(tensor: Tensor) {
    let lines = (0..offset_of!(ggml_tensor, name) + 63).step_by(64);
    lines.for_each(|offset| rggml_cpu::prefetch(tensor.as_ptr().cast::<u8>().wrapping_add(offset)));
}
