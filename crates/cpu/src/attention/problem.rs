//! Attention's operands, and how a query finds its part of each.

use super::Params;
use crate::error::ensure_fit;
use crate::matmul::float::convert::widen;
use crate::{Isa, Result, View};
use rggml_quant::Type;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Problem<'a> {
    pub q: &'a View,
    pub k: &'a View,
    pub v: &'a View,
    pub mask: Option<&'a View>,
    sinks: Option<&'a View>,
    dst: &'a View,
    pub params: Params,
    pub key_len: usize,
    pub value_len: usize,
    pub cells: usize,
    /// How many neighbouring heads share both their K and their V.
    group_heads: usize,
    wrote_nan: AtomicBool,
}

/// A token, a head and a batch: the index of a row of Q.
pub type Query = [usize; 3];

/// The queries that share one matrix of K and one of V.
#[derive(Clone, Copy)]
pub struct Group {
    pub k: View,
    pub v: View,
    heads: usize,
    first_head: usize,
    batch: usize,
}

impl Group {
    /// A token's heads come together, since they usually share a row of the mask.
    #[inline]
    pub fn query(&self, index: usize) -> Query {
        [index / self.heads, self.first_head + index % self.heads, self.batch]
    }
}

impl<'a> Problem<'a> {
    pub fn new(
        q: &'a View,
        k: &'a View,
        v: &'a View,
        mask: Option<&'a View>,
        sinks: Option<&'a View>,
        dst: &'a View,
        params: Params,
    ) -> Result<Problem<'a>> {
        let ([key_len, tokens, heads, batches], [value_len, cells, ..]) = (q.shape(), v.shape());
        let repeats = |view: &View| heads.is_multiple_of(view.shape()[2]) && batches.is_multiple_of(view.shape()[3]);
        let fits = k.shape()[..2] == [key_len, cells]
            && repeats(k)
            && repeats(v)
            && mask.is_none_or(|mask| mask.row_len() >= cells && mask.shape()[1] >= tokens && repeats(mask))
            && sinks.is_none_or(|sinks| sinks.ty() == Type::F32 && sinks.row_len() >= heads && !sinks.is_empty())
            && dst.shape() == [value_len, heads, tokens, batches]
            && dst.ty() == Type::F32
            && dst.has_dense_rows();
        ensure_fit(fits)?;
        let group_heads = if k.shape()[2] == v.shape()[2] { heads / k.shape()[2] } else { 1 };
        let wrote_nan = AtomicBool::new(false);
        Ok(Problem { q, k, v, mask, sinks, dst, params, key_len, value_len, cells, group_heads, wrote_nan })
    }

    pub fn batch_groups(&self) -> usize {
        self.q.shape()[2] / self.group_heads
    }

    pub fn group_count(&self) -> usize {
        self.batch_groups() * self.q.shape()[3]
    }

    pub fn group_queries(&self) -> usize {
        self.q.shape()[1] * self.group_heads
    }

    pub fn group(&self, index: usize) -> Group {
        let (heads, all_heads) = (self.group_heads, self.q.shape()[2]);
        let (first_head, batch) = (index * heads % all_heads, index * heads / all_heads);
        let plane = |cache: &View| {
            let [_, head, batch] = self.cache_index(cache, [0, first_head, batch], 0);
            cache.plane([head, batch])
        };
        Group { k: plane(self.k), v: plane(self.v), heads, first_head, batch }
    }

    /// Reads a row of Q, times the scale.
    pub fn read_query(&self, isa: Isa, [token, head, batch]: Query, out: &mut [f32]) {
        widen(isa, &self.q.plane([head, batch]).row_window(token..token + 1), out, self.key_len);
        out[..self.key_len].iter_mut().for_each(|value| *value *= self.params.scale);
    }

    /// The index of a cell's row in `cache`, which is K or V. Neighbouring heads share a row.
    pub fn cache_index(&self, cache: &View, [_, head, batch]: Query, cell: usize) -> [usize; 3] {
        let ([.., heads, batches], [.., cache_heads, cache_batches]) = (self.q.shape(), cache.shape());
        [cell, head / (heads / cache_heads), batch / (batches / cache_batches)]
    }

    /// A query's row of the mask, one element for each cell. The mask's planes repeat in turn.
    pub fn mask_row(&self, [token, head, batch]: Query) -> Option<View> {
        self.mask.map(|mask| {
            let row = mask.row_ptr([token, head % mask.shape()[2], batch % mask.shape()[3]]);
            // SAFETY: this is the start of one of the mask's rows.
            unsafe { View::new(row, mask.ty(), [self.cells, 1, 1, 1], mask.strides()) }
        })
    }

    /// What a head multiplies the mask by.
    pub fn slope(&self, [_, head, _]: Query) -> f32 {
        crate::ops::softmax::alibi_slope(self.params.max_bias, head, self.q.shape()[2])
    }

    /// The score of a cell that takes its share of the softmax and has no value.
    pub fn sink(&self, [_, head, _]: Query) -> f32 {
        self.sinks.map_or(f32::NEG_INFINITY, |sinks| {
            // SAFETY: `new` checked that there is an `f32` for each head.
            unsafe { sinks.data().add(head * sinks.strides()[0]).cast::<f32>().read_unaligned() }
        })
    }

    pub fn write(&self, [token, head, batch]: Query, values: &[f32]) {
        assert_eq!(values.len(), self.value_len);
        // SAFETY: `new` checked that the row is dense, and one task writes each query.
        unsafe { self.dst.row_ptr([head, token, batch]).copy_from(values.as_ptr().cast(), size_of_val(values)) };
        if values.iter().fold(false, |any, value| any | value.is_nan()) {
            self.wrote_nan.store(true, Relaxed);
        }
    }

    pub fn wrote_nan(&self) -> bool {
        self.wrote_nan.load(Relaxed)
    }

    /// Whether what was written for a query holds a NaN.
    pub fn has_nan(&self, [token, head, batch]: Query) -> bool {
        let row = self.dst.row_ptr([head, token, batch]).cast::<f32>();
        // SAFETY: `new` checked that the row is dense, and one task handles each query.
        (0..self.value_len).any(|i| unsafe { row.add(i).read_unaligned() }.is_nan())
    }
}
