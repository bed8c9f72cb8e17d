//! Sorting rows, and finding their first few elements in sorted order.
//!
//! ```text
//! keep the best so far in a heap, with the worst of them on top
//! for each run of elements:
//!     if any beats the top, try them one by one
//! ```
//!
//! Few elements of a long row ever enter the heap, so nearly all the time goes to the test, which is vectorised. In a
//! shorter row the heap would take the time, so a first pass finds a bound that hardly more than the wanted ones meet.

use crate::rows::ShortRows;
use crate::simd::dispatch;
use crate::work::Work;
use crate::{Isa, Result, View};

/// A heap is quicker than partitioning if no more than one element in this many is wanted.
const HEAP_SHARE: usize = 16;
const RUN: usize = 16;
/// A bound is worth its pass if more than one element in this many is wanted.
const BOUND_SHARE: usize = 128;
const MOST_GROUPS: usize = 256;

/// The places of each row's elements in sorted order, as many as `dst` has room for. Equal elements keep their order.
pub fn argsort(work: &Work, descending: bool, src: &View, dst: &View) -> Result {
    let (isa, len, wanted) = (work.isa, src.row_len(), dst.row_len());
    let (flip, uses_heap) = (u32::from(descending) << 31, !work.use_reference && wanted <= len / HEAP_SHARE);
    let (kept, cost) = if uses_heap { (wanted, 2) } else { (len, 16) };
    let places = &dst.bits_as_f32();
    let needs_no_scratch = !work.use_reference && (len <= RUN || wanted == 1 && !uses_heap);
    if let Some(rows) = needs_no_scratch.then(|| ShortRows::new(places, places, src)).flatten() {
        rows.split(work, cost, |rows| {
            rows.each(|out, row| match out.into_row() {
                [best] => *best = f32::from_bits(best_place(row, flip)),
                out => sort_run(row, flip, out),
            })
        });
        return Ok(());
    }
    let uses_bound = uses_heap && wanted > len / BOUND_SHARE && 2 * wanted <= MOST_GROUPS;
    // A key needs the room of two floats. One more allows for alignment.
    work.rows(places).reading([src]).cost(cost).spare(2 * kept + 1).each(|out, [row], at| {
        if uses_bound && write_best_within_bound(isa, row, flip, out) {
            return;
        }
        let keys = &mut bytemuck::pod_align_to_mut::<f32, u64>(at.spare).1[..kept];
        keys.iter_mut().zip(row).enumerate().for_each(|(place, (slot, &x))| *slot = key(rank(x, flip), place));
        if uses_heap {
            keep_best(isa, row, flip, keys);
        } else if wanted < len {
            keys.select_nth_unstable(wanted);
        }
        keys[..wanted].sort_unstable();
        out.iter_mut().zip(keys).for_each(|(out, key)| *out = f32::from_bits(*key as u32));
    })
}

/// A number that is ordered as `x` is, once `flip` is applied to its sign.
#[inline(always)]
fn rank(x: f32, flip: u32) -> u32 {
    // Adding zero makes the two zeros one.
    let bits = (f32::from_bits(x.to_bits() ^ flip) + 0.0).to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}

#[inline(always)]
fn ranks(run: &[f32; RUN], flip: u32) -> [u32; RUN] {
    let mut ranks = [0; RUN];
    ranks.iter_mut().zip(run).for_each(|(slot, &x)| *slot = rank(x, flip));
    ranks
}

#[inline(always)]
fn key(rank: u32, place: usize) -> u64 {
    u64::from(rank) << 32 | place as u64
}

/// For a row no longer than a run.
fn sort_run(row: &[f32], flip: u32, out: &mut [f32]) {
    let keys = &mut [0; RUN][..row.len()];
    keys.iter_mut().zip(row).enumerate().for_each(|(place, (slot, &x))| *slot = key(rank(x, flip), place));
    keys.sort_unstable();
    out.iter_mut().zip(keys).for_each(|(out, key)| *out = f32::from_bits(*key as u32));
}

/// The first of the best. The row is too short for vectors to repay their setting up.
#[inline(always)]
fn best_place(row: &[f32], flip: u32) -> u32 {
    let (mut best, mut place) = (u32::MAX, 0);
    for (i, &x) in row.iter().enumerate() {
        (best, place) = if rank(x, flip) < best { (rank(x, flip), i) } else { (best, place) };
    }
    place as u32
}

/// Deals the row into twice as many groups as there are places in `out`. The better half of the groups' best fill `out`, so
/// nothing worse is wanted. It gives up if too many elements tie with that bound.
fn write_best_within_bound(isa: Isa, row: &[f32], flip: u32, out: &mut [f32]) -> bool {
    let (mut bests, mut keys, mut count) = ([u32::MAX; MOST_GROUPS], [0; MOST_GROUPS + 1], 0);
    let bests = &mut bests[..(2 * out.len()).next_multiple_of(RUN)];
    dispatch!(isa, _s => for deal in row.chunks_exact(bests.len()) {
        for (bests, run) in bests.as_chunks_mut::<RUN>().0.iter_mut().zip(deal.as_chunks::<RUN>().0) {
            let ranks = ranks(run, flip);
            *bests = std::array::from_fn(|i| bests[i].min(ranks[i]));
        }
    });
    let bound = *bests.select_nth_unstable(out.len() - 1).1;
    dispatch!(isa, _s => for first in (0..row.len()).step_by(RUN) {
        // The last run overlaps the one before it.
        let start = first.min(row.len() - RUN);
        let (ranks, mut within) = (ranks(&row[start..].as_chunks().0[0], flip), 0u32);
        for i in 0..RUN {
            within |= u32::from(ranks[i] <= bound) << i;
        }
        within &= u32::MAX << (first - start);
        while within != 0 && count <= MOST_GROUPS {
            let i = within.trailing_zeros() as usize;
            (keys[count], count, within) = (key(ranks[i], start + i), count + 1, within & (within - 1));
        }
    });
    if count > MOST_GROUPS {
        return false;
    }
    keys[..count].sort_unstable();
    out.iter_mut().zip(keys).for_each(|(out, key)| *out = f32::from_bits(key as u32));
    true
}

/// Given the keys of the start of `row`, leaves the smallest keys of all of it, in any order.
fn keep_best(isa: Isa, row: &[f32], flip: u32, heap: &mut [u64]) {
    (0..heap.len() / 2).rev().for_each(|place| sink(heap, place, heap[place]));
    let (mut place, (runs, rest)) = (heap.len(), row[heap.len()..].as_chunks::<RUN>());
    let offer = |heap: &mut [u64], rank: u32, place: usize| {
        if rank < (heap[0] >> 32) as u32 {
            sink(heap, 0, key(rank, place));
        }
    };
    dispatch!(isa, _s => for run in runs {
        let (ranks, worst) = (ranks(run, flip), (heap[0] >> 32) as u32);
        if ranks.iter().fold(u32::MAX, |best, &rank| best.min(rank)) < worst {
            ranks.iter().enumerate().for_each(|(i, &rank)| offer(heap, rank, place + i));
        }
        place += RUN;
    });
    rest.iter().enumerate().for_each(|(i, &x)| offer(heap, rank(x, flip), place + i));
}

/// Puts `key` at `place`, or below it until no child is larger.
#[inline(never)]
fn sink(heap: &mut [u64], mut place: usize, key: u64) {
    while let Some(&left) = heap.get(2 * place + 1) {
        let child = 2 * place + 1 + usize::from(heap.get(2 * place + 2).is_some_and(|&right| right > left));
        if heap[child] < key {
            break;
        }
        (heap[place], place) = (heap[child], child);
    }
    heap[place] = key;
}
