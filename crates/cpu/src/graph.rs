//! Typed nodes, in the order in which they run.

use crate::View;
use crate::ops::Op;
use crate::plan::Plan;
use rggml_fallible::Allocated;
use std::ops::Range;

/// A list of nodes, which keeps its plan from run to run. Clearing and refilling one allocates nothing.
#[derive(Default)]
pub struct Graph {
    entries: Vec<Entry>,
    sources: Vec<Option<View>>,
    pub(crate) plan: Plan,
}

struct Entry {
    op: Op,
    dst: View,
    sources: Range<usize>,
    readers: Option<Readers>,
    /// Whether an earlier step runs it, out of turn.
    is_taken: bool,
}

/// The operands of later nodes that are a node's result, or a view of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Readers {
    pub count: usize,
    /// The last node with such an operand.
    pub last: usize,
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
        self.plan.clear();
    }

    // Inlined, so that the views are built where they stay.
    #[inline(always)]
    pub fn push(
        &mut self,
        op: Op,
        dst: View,
        sources: impl IntoIterator<Item = Option<View>, IntoIter: ExactSizeIterator>,
    ) -> Allocated {
        let (start, sources) = (self.sources.len(), sources.into_iter());
        self.sources.try_reserve(sources.len())?;
        self.entries.try_reserve(1)?;
        self.plan.outdate();
        self.sources.extend(sources);
        self.entries.push(Entry { op, dst, sources: start..self.sources.len(), readers: None, is_taken: false });
        Ok(())
    }

    /// Promises that nothing else reads the node's result, now or after the graph. Without this, it is always stored.
    pub fn set_readers(&mut self, index: usize, readers: Readers) {
        assert!(index < readers.last && readers.last < self.len());
        self.plan.outdate();
        self.entries[index].readers = Some(readers);
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn node(&self, index: usize) -> Node<'_> {
        let Entry { op, dst, sources, .. } = &self.entries[index];
        Node { op, dst, sources: &self.sources[sources.clone()] }
    }
}

/// What the planner asks and changes.
impl Graph {
    #[inline]
    pub(crate) fn readers(&self, index: usize) -> Option<Readers> {
        self.entries[index].readers
    }

    /// Whether a result is one operand of `reader`, and no more.
    #[inline]
    pub(crate) fn is_read_only_by(&self, index: usize, reader: usize) -> bool {
        self.readers(index).is_some_and(|readers| readers.count == 1 && readers.last == reader)
    }

    /// The node, if there is one that no earlier step has taken.
    #[inline]
    pub(crate) fn unplanned(&self, index: usize) -> Option<Node<'_>> {
        self.entries.get(index).filter(|entry| !entry.is_taken).map(|_| self.node(index))
    }

    pub(crate) fn set_taken(&mut self, index: usize, is_taken: bool) {
        self.entries[index].is_taken = is_taken;
    }

    pub(crate) fn replace_source(&mut self, index: usize, slot: usize, view: View) {
        self.sources[self.entries[index].sources.clone()][slot] = Some(view);
    }

    /// Asks for the descriptions of the nodes that come some way after these.
    #[inline]
    pub(crate) fn prefetch_after(&self, nodes: Range<usize>) {
        const ENTRIES_AHEAD: usize = 12;
        const SOURCES_AHEAD: usize = 24;
        let sources = self.entries[nodes.start].sources.start..self.entries[nodes.end - 1].sources.end;
        prefetch_items(self.entries.as_ptr().wrapping_add(ENTRIES_AHEAD), nodes);
        prefetch_items(self.sources.as_ptr().wrapping_add(SOURCES_AHEAD), sources);
    }

    pub(crate) fn may_read(&self, nodes: Range<usize>, view: &View) -> bool {
        let span = view.span();
        let reads = |node: Node| node.sources.iter().flatten().any(|source| source.meets(&span));
        nodes.map(|index| self.node(index)).any(|node| matches!(node.op, Op::Custom(_)) || reads(node))
    }

    pub(crate) fn may_write(&self, nodes: Range<usize>, view: &View) -> bool {
        let (span, writes_elsewhere) = (view.span(), |op: &Op| matches!(op, Op::Custom(_) | Op::AdamW | Op::Sgd));
        self.entries[nodes].iter().any(|entry| writes_elsewhere(&entry.op) || entry.dst.meets(&span))
    }
}

#[inline]
fn prefetch_items<T>(base: *const T, items: Range<usize>) {
    let offsets = (items.start * size_of::<T>()).next_multiple_of(64)..items.end * size_of::<T>();
    offsets.step_by(64).for_each(|offset| crate::prefetch(base.cast::<u8>().wrapping_add(offset)));
}

impl<'a> Node<'a> {
    /// An operand that the op always has.
    #[inline]
    pub fn source(&self, index: usize) -> &'a View {
        self.optional_source(index).expect("the op's builder sets this operand")
    }

    #[inline]
    pub fn optional_source(&self, index: usize) -> Option<&'a View> {
        self.sources.get(index)?.as_ref()
    }
}
