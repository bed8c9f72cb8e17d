//! Walks a graph, giving each tensor memory before it is written and taking that back after its last reader.

use super::TensorAllocator;
use crate::classic::abi::c_int;
use crate::core::graph::{Tensor, TensorModel};
use crate::core::report::fatal;
use rustc_hash::FxHashMap;

/// What still needs a tensor.
#[derive(Clone, Copy, Default, PartialEq)]
struct Needs {
    readers: usize,
    views: usize,
}

const ONE_READER: Needs = Needs { readers: 1, views: 0 };

struct Walk<F> {
    needs: FxHashMap<Tensor, Needs>,
    allocator_of: F,
}

/// With a `sequence`, it lists the nodes by number, and those between two entries of -1 may run at the same time.
pub fn allocate_graph(nodes: &[Tensor], sequence: &[c_int], allocator_of: impl Fn(Tensor) -> TensorAllocator) {
    let mut walk = Walk { needs: FxHashMap::default(), allocator_of };
    for &node in nodes {
        node.sources().filter(|&source| source != node).for_each(|source| walk.needs_of(source).readers += 1);
        // A view that is a leaf is never counted off, so its owner stays.
        let leaves = node.sources().filter(|source| !source.is_computed());
        leaves.chain([node]).filter_map(Tensor::view_source).for_each(|owner| walk.needs_of(owner).views += 1);
    }
    let alone = Vec::from_iter(nodes.iter().map(|node| walk.needs.get(node) == Some(&ONE_READER)));

    if sequence.is_empty() {
        nodes.chunks(1).for_each(|group| walk.run(group));
    }
    let node = |&number: &c_int| {
        nodes.get(number as usize).copied().unwrap_or_else(|| fatal!("the graph has no node {number}"))
    };
    for group in sequence.split(|&number| number == -1) {
        walk.run(&Vec::from_iter(group.iter().map(node)));
    }
    for (&node, is_alone) in nodes.iter().zip(alone) {
        node.set_transient(node.is_transient() && is_alone);
    }
}

impl<F: Fn(Tensor) -> TensorAllocator> Walk<F> {
    fn needs_of(&mut self, tensor: Tensor) -> &mut Needs {
        self.needs.entry(tensor).or_default()
    }

    fn run(&mut self, group: &[Tensor]) {
        for &node in group {
            node.sources().chain([node]).for_each(|tensor| self.place(tensor));
        }
        for &node in group {
            node.sources().filter(|&source| source != node).for_each(|source| self.finish_reading(source));
        }
    }

    fn place(&mut self, tensor: Tensor) {
        let allocator = (self.allocator_of)(tensor);
        if let Some(owner) = tensor.view_source() {
            if tensor.data().is_null() || tensor.buffer().is_none() {
                self.place(owner);
                tensor.follow_owner();
                allocator.tell(|_| tensor.buffer().into_iter().for_each(|buffer| buffer.init_tensor(tensor)));
            }
        } else if tensor.data().is_null() {
            match tensor.sources().find_map(|source| self.spare_memory(source, tensor)) {
                Some(holder) => allocator.bequeath(holder, tensor),
                None => allocator.allocate(tensor),
            }
            tensor.set_transient(true);
        }
    }

    /// The holder of the memory of `source`, if `node` is the last to need it and can write over it.
    fn spare_memory(&self, source: Tensor, node: Tensor) -> Option<Tensor> {
        let has_needs = |tensor, needs| self.needs.get(&tensor) == Some(&needs);
        let holder = source.view_source().unwrap_or(source);
        let is_last = has_needs(source, ONE_READER)
            && (holder == source || source.is_computed() && has_needs(holder, Needs { readers: 0, views: 1 }));
        let fits = node.op().can_inplace() && node.same_layout(source) && holder.data() == source.data();
        (is_last && fits && (self.allocator_of)(node).holds(holder)).then_some(holder)
    }

    fn finish_reading(&mut self, tensor: Tensor) {
        let needs = self.needs_of(tensor);
        needs.readers = needs.readers.saturating_sub(1);
        if *needs != Needs::default() {
            return;
        }
        let owner = tensor.view_source().unwrap_or(tensor);
        if owner != tensor && tensor.is_computed() {
            let needs = self.needs_of(owner);
            needs.views = needs.views.saturating_sub(1);
        }
        if *self.needs_of(owner) == Needs::default() {
            (self.allocator_of)(owner).release(owner);
        }
    }
}
