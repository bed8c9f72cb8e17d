//! Examples and their labels, in main memory, served in batches.

use super::storage::Storage;
use crate::core::graph::Tensor;
use crate::core::report::{fatal, require};
use crate::current::abi::Type;
use crate::current::buffer::host;
use std::cell::Cell;
use std::slice;

pub struct Examples {
    /// Each has a row for each example.
    pub data: Tensor,
    pub labels: Option<Tensor>,
    /// Examples are shuffled and copied in runs of this many.
    shard_len: i64,
    /// The shards, in the order in which they are served.
    order: Vec<Cell<usize>>,
    _storage: Storage,
}

impl Examples {
    /// `data` and `labels` are the type and length of a row. `None` if there is no memory.
    pub fn new(data: (Type, i64), labels: Option<(Type, i64)>, count: i64, shard_len: i64) -> Option<Self> {
        let lengths = [data.1, labels.map_or(1, |labels| labels.1), count, shard_len];
        require!(
            lengths.iter().all(|&len| len > 0),
            "a dataset needs positive lengths for an example, a label, the whole and a shard, not {lengths:?}"
        );
        let (storage, (data, labels)) = Storage::new(host::buffer_type(), 2, |context| {
            let table = |(ty, len)| context.try_new_tensor(ty, [len, count, 1, 1]);
            Some((table(data)?, labels.map_or(Some(None), |labels| table(labels).map(Some))?))
        })?;
        let (mut order, shards) = (Vec::new(), (count / shard_len) as usize);
        order.try_reserve_exact(shards).ok()?;
        order.extend((0..shards).map(Cell::new));
        Some(Self { data, labels, shard_len, order, _storage: storage })
    }

    pub fn count(&self) -> i64 {
        self.data.dim(1)
    }

    /// Shuffles the first `count` examples, or all of them.
    pub fn shuffle(&self, random: &mut fastrand::Rng, count: Option<i64>) {
        let shards = count.map_or(self.order.len(), |count| {
            let (total, shard_len) = (self.count(), self.shard_len);
            require!(
                count <= total && count % shard_len == 0,
                "cannot shuffle {count} of {total} examples in shards of {shard_len}"
            );
            (count / shard_len) as usize
        });
        for last in 1..shards {
            self.order[last].swap(&self.order[random.u64(..=last as u64) as usize]);
        }
    }

    /// Fills two tensors with batch `index`, which is as long as `data` has room for.
    pub fn load_batch(&self, index: i64, data: Tensor, labels: Option<Tensor>) {
        let shards = self.batch(index, data.byte_len(), labels.is_some());
        for (target, table) in [(data, self.data)].into_iter().chain(labels.zip(self.labels)) {
            let fits = target.ty() == table.ty() && target.byte_len() == shards.len() * self.shard_size(table);
            require!(fits && target.is_contiguous(), "{target} cannot take {} shards of {table}", shards.len());
            self.pieces(table, shards).for_each(|(offset, bytes)| target.write_bytes(offset, bytes));
        }
    }

    /// As [`Self::load_batch`], to memory.
    ///
    /// # Safety
    /// `data` has room for `data_size` bytes, and `labels` is NULL or has room for as many examples' labels.
    pub unsafe fn copy_batch(&self, index: i64, data: *mut u8, data_size: usize, labels: *mut u8) {
        let shards = self.batch(index, data_size, !labels.is_null());
        for (target, table) in [(data, self.data)].into_iter().chain(self.labels.map(|table| (labels, table))) {
            for (offset, bytes) in self.pieces(table, shards) {
                // SAFETY: the caller's promise.
                unsafe { target.add(offset).copy_from(bytes.as_ptr(), bytes.len()) }
            }
        }
    }

    /// The shards of batch `index`, if each batch has `data_size` bytes of examples.
    fn batch(&self, index: i64, data_size: usize, with_labels: bool) -> &[Cell<usize>] {
        let (data, shard_size) = (self.data, self.shard_size(self.data));
        require!(with_labels == self.labels.is_some(), "a batch of {data} must have labels just if the dataset does");
        require!(
            data_size > 0 && data_size.is_multiple_of(shard_size),
            "a batch of {data_size} bytes is not whole shards of {shard_size} bytes of {data}"
        );
        let batch =
            usize::try_from(index).ok().and_then(|index| self.order.chunks_exact(data_size / shard_size).nth(index));
        batch.unwrap_or_else(|| fatal!("{data} has no batch {index} of {data_size} bytes"))
    }

    fn shard_size(&self, table: Tensor) -> usize {
        table.strides()[1].saturating_mul(self.shard_len as usize)
    }

    /// Each shard's bytes in `table`, and their offset in a batch.
    fn pieces(&self, table: Tensor, shards: &[Cell<usize>]) -> impl Iterator<Item = (usize, &[u8])> {
        let size = self.shard_size(table);
        // SAFETY: the table is in main memory, and holds every shard that `order` names.
        let bytes = move |shard: usize| unsafe { slice::from_raw_parts(table.data().add(shard * size), size) };
        shards.iter().enumerate().map(move |(place, shard)| (place * size, bytes(shard.get())))
    }
}
