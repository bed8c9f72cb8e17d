//! Hands out and takes back offsets in memory that does not exist yet.
//!
//! Each choice is the one that ggml makes, so that no graph needs more memory here than there.

use arrayvec::ArrayVec;
use rggml_fallible::{Allocated, try_vec};
use std::ops::Range;

const MAX_CHUNKS: usize = 16;

/// More than any buffer holds, with room to add to it.
const UNLIMITED: usize = usize::MAX / 2;

#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub struct Address {
    pub chunk: usize,
    pub offset: usize,
}

/// The part of a space that becomes one buffer.
struct Chunk {
    /// In order, and never touching. The last is normally the open end.
    gaps: Vec<Range<usize>>,
    /// The end of the highest block that was ever taken.
    peak: usize,
}

pub struct Space {
    alignment: usize,
    max_chunk_size: usize,
    chunks: ArrayVec<Chunk, MAX_CHUNKS>,
}

impl Space {
    pub fn new(alignment: usize, max_chunk_size: usize) -> Space {
        Space { alignment, max_chunk_size: max_chunk_size.min(UNLIMITED), chunks: ArrayVec::new() }
    }

    pub fn clear(&mut self) {
        self.chunks.clear();
    }

    /// The size that each chunk's buffer must have.
    pub fn chunk_sizes(&self) -> impl ExactSizeIterator<Item = usize> {
        self.chunks.iter().map(|chunk| chunk.peak)
    }

    pub fn total_size(&self) -> usize {
        self.chunk_sizes().fold(0, usize::saturating_add)
    }

    /// `None` if no address space could hold it.
    pub fn take(&mut self, size: usize) -> Allocated<Option<Address>> {
        let padded = size.checked_next_multiple_of(self.alignment);
        let Some(size) = padded.filter(|&size| size <= UNLIMITED) else { return Ok(None) };
        if size == 0 && !self.chunks.is_empty() {
            return Ok(Some(Address::default()));
        }
        let (index, gap) = match self.tightest_hole(size).or_else(|| self.cheapest_end(size)) {
            Some(place) => place,
            None if self.chunks.is_full() => return Ok(None),
            None => (self.add_chunk(size)?, 0),
        };
        let chunk = &mut self.chunks[index];
        let offset = chunk.gaps[gap].start;
        chunk.gaps[gap].start += size;
        if chunk.gaps[gap].is_empty() {
            chunk.gaps.remove(gap);
        }
        chunk.peak = chunk.peak.max(offset + size);
        Ok(Some(Address { chunk: index, offset }))
    }

    /// The smallest hole that fits, in the last chunk that has one.
    fn tightest_hole(&self, size: usize) -> Option<(usize, usize)> {
        self.chunks.iter().enumerate().rev().find_map(|(index, chunk)| {
            let (_, holes) = chunk.gaps.split_last()?;
            let fitting = holes.iter().enumerate().rev().filter(|(_, hole)| hole.len() >= size);
            Some((index, fitting.min_by_key(|(_, hole)| hole.len())?.0))
        })
    }

    /// The open end that wastes least without growing its chunk, or else grows it least.
    fn cheapest_end(&self, size: usize) -> Option<(usize, usize)> {
        let candidates = self.chunks.iter().enumerate().filter_map(|(index, chunk)| {
            let end = chunk.gaps.last().filter(|gap| gap.len() >= size)?.start + size;
            Some(((end > chunk.peak, end.abs_diff(chunk.peak)), (index, chunk.gaps.len() - 1)))
        });
        Some(candidates.min()?.1)
    }

    /// A chunk exceeds the limit if one tensor does, or if it is the last. Its buffer type may then refuse it.
    fn add_chunk(&mut self, size: usize) -> Allocated<usize> {
        let index = self.chunks.len();
        let capacity = if index + 1 == MAX_CHUNKS { UNLIMITED } else { self.max_chunk_size.max(size) };
        self.chunks.push(Chunk { gaps: try_vec(Some(0..capacity))?, peak: 0 });
        Ok(index)
    }

    /// Takes back a block of `size` bytes, all but the first `kept`.
    pub fn release(&mut self, address: Address, size: usize, kept: usize) -> Allocated {
        let [start, end] = [kept, size].map(|len| address.offset + len.next_multiple_of(self.alignment));
        if start >= end {
            return Ok(());
        }
        let gaps = &mut self.chunks[address.chunk].gaps;
        gaps.try_reserve(1)?;
        let next = gaps.partition_point(|gap| gap.start < start);
        let joins_previous = next > 0 && gaps[next - 1].end == start;
        let joins_next = gaps.get(next).is_some_and(|gap| gap.start == end);
        match (joins_previous, joins_next) {
            (true, true) => gaps[next - 1].end = gaps.remove(next).end,
            (true, false) => gaps[next - 1].end = end,
            (false, true) => gaps[next].start = start,
            (false, false) => gaps.insert(next, start..end),
        }
        Ok(())
    }
}
