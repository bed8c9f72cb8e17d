//! Typed nodes, in the order in which they run.

use crate::View;
use crate::ops::Op;
use rggml_fallible::{Allocated, TryVec};
use std::ops::Range;

/// A list of nodes. Clearing and refilling one allocates nothing.
#[derive(Default)]
pub struct Graph {
    entries: Vec<Entry>,
    sources: Vec<Option<View>>,
}

struct Entry {
    op: Op,
    dst: View,
    sources: Range<usize>,
    is_private: bool,
}

/// One op, with its operands in ggml's order.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub op: &'a Op,
    pub dst: &'a View,
    pub sources: &'a [Option<View>],
}

impl Graph {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.sources.clear();
    }

    pub fn push(&mut self, op: Op, dst: View, sources: impl IntoIterator<Item = Option<View>>) -> Allocated {
        let start = self.sources.len();
        self.sources.try_extend(sources)?;
        self.entries.try_push(Entry { op, dst, sources: start..self.sources.len(), is_private: false })
    }

    /// Promises that nothing but the next node reads the last node's result, so that it need not be stored.
    pub fn make_last_private(&mut self) {
        self.entries.last_mut().expect("there is a node").is_private = true;
    }

    pub(crate) fn is_private(&self, index: usize) -> bool {
        self.entries[index].is_private
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn node(&self, index: usize) -> Node<'_> {
        let Entry { op, dst, sources, .. } = &self.entries[index];
        Node { op, dst, sources: &self.sources[sources.clone()] }
    }
}

impl<'a> Node<'a> {
    /// An operand that the op always has.
    pub fn source(&self, index: usize) -> &'a View {
        self.optional_source(index).expect("the op's builder sets this operand")
    }

    pub fn optional_source(&self, index: usize) -> Option<&'a View> {
        self.sources.get(index)?.as_ref()
    }
}
