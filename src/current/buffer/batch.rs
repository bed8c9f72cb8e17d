//! Moves the data of many tensors in one call, which spares a remote or a queueing backend its cost for each.

use super::{Buffer, Region};
use crate::core::graph::Tensor;
use crate::current::abi::{Outcome, c_void};
use crate::current::vtable::{try_call, vouch};
use rggml_fallible::try_vec;
use std::iter::zip;
use std::ops::Range;

/// A run of bytes in each of some tensors. The slices have one length.
pub struct Runs<'a> {
    pub tensors: &'a [Tensor],
    pub offsets: &'a [usize],
    pub sizes: &'a [usize],
    /// Where each lies in the caller's memory.
    pub data_offsets: &'a [usize],
}

/// Neighbours with one type of buffer, for all of which the first one's buffer can act.
fn groups(tensors: &[Tensor]) -> impl Iterator<Item = (Option<Buffer>, Range<usize>)> {
    let kind = |tensor: &Tensor| tensor.storage().map(Buffer::kind);
    tensors.chunk_by(move |a, b| kind(a) == kind(b)).scan(0, |end, group| {
        *end += group.len();
        Some((group[0].storage(), *end - group.len()..*end))
    })
}

/// Defines a method that offers each group to its buffer, and failing that moves one run at a time.
macro_rules! transfer {
    ($(#[$doc:meta])* $name:ident($pointer:ty as $c_pointer:ty), $function:ident) => {
        $(#[$doc])*
        pub unsafe fn $name(&self, data: $pointer) {
            let place = |index: usize| data.wrapping_add(self.data_offsets[index]);
            for (buffer, group) in groups(self.tensors) {
                group.clone().for_each(|index| _ = self.region(index).check(self.tensors[index]));
                let is_done = buffer.and_then(|buffer| {
                    let places = try_vec(group.clone().map(|index| place(index) as $c_pointer)).ok()?;
                    let [offsets, sizes] = [self.offsets, self.sizes].map(|list| list[group.clone()].as_ptr());
                    let (tensors, count) = (self.tensors[group.clone()].as_ptr().cast(), group.len());
                    let (tensors, places, offsets, sizes) =
                        // SAFETY: the caller's promise. Each list has `count` entries, and the runs have been checked.
                        unsafe { (vouch(tensors), vouch(places.as_ptr()), vouch(offsets), vouch(sizes)) };
                    try_call!(buffer, $function(tensors, places, offsets, sizes, count))
                });
                if is_done.is_none() {
                    // SAFETY: the caller's promise.
                    group.for_each(|index| unsafe { self.tensors[index].$name(place(index), self.region(index)) });
                }
            }
        }
    };
}

impl Runs<'_> {
    fn region(&self, index: usize) -> Region {
        Region::run(self.offsets[index], self.sizes[index])
    }

    transfer! {
        /// # Safety
        /// `data` is readable for each run.
        upload(*const u8 as *const c_void), set_tensor_n
    }

    transfer! {
        /// # Safety
        /// `data` is writable for each run.
        download(*mut u8 as *mut c_void), get_tensor_n
    }
}

/// Copies each source to the target at its index. Fails only for lack of memory.
pub fn copy_all(sources: &[Tensor], targets: &[Tensor]) -> Outcome {
    zip(sources, targets).for_each(|(&source, target)| target.require_layout_of(source));
    for (buffer, group) in groups(targets) {
        let (sources, targets, count) = (&sources[group.clone()], &targets[group.clone()], group.len());
        // SAFETY: each list has `count` tensors, and their layouts agree.
        let (from, to) = unsafe { (vouch(sources.as_ptr().cast()), vouch(targets.as_ptr().cast())) };
        if buffer.and_then(|buffer| try_call!(buffer, cpy_tensor_n(from, to, count))) != Some(true) {
            zip(sources, targets).try_for_each(|(&source, target)| target.copy_from(source))?;
        }
    }
    Ok(())
}
