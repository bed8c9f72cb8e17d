//! Softmax and attention.

use super::matrix::broadcasts_over;
use super::prelude::*;

params! {
    SoftMax for SoftMax | SoftMaxBack { scale: f32, max_bias: f32 }
    Attention for FlashAttnExt {
        scale: f32, max_bias: f32, softcap: f32, precision: ggml_prec, most_visible_keys: i32, has_indexed_bias: i32,
    }
    AttentionBack for FlashAttnBack { is_causal: i32 }
}

impl Context {
    pub fn soft_max(self, a: Tensor, mask: Option<Tensor>, scale: f32, max_bias: f32, placement: Placement) -> Tensor {
        let covers = |mask: Tensor| mask.dim(0) == a.dim(0) && mask.dim(1) >= a.dim(1) && broadcasts_over(mask, a);
        self.node(Op::SoftMax, [Some(a), mask])
            .needs_contiguous()
            .needs(mask.is_none_or(|mask| matches!(mask.ty(), Type::F16 | Type::F32)), "an f16 or f32 mask")
            .needs(mask.is_none_or(covers), "a mask that covers each matrix")
            .needs(mask.is_some() || max_bias <= 0.0, "a mask for ALiBi")
            .with(params::SoftMax { scale, max_bias })
            .like(a, placement)
    }

    pub fn soft_max_back(
        self,
        grad: Tensor,
        output: Tensor,
        scale: f32,
        max_bias: f32,
        placement: Placement,
    ) -> Tensor {
        let node = self.node(Op::SoftMaxBack, [grad, output]);
        if super::GRADIENT_FIRST {
            return node.with(params::SoftMax { scale, max_bias }).like(grad, placement);
        }
        // The op has no parameters in these releases.
        let unscaled = node.like(grad, placement);
        if scale == 1.0 { unscaled } else { self.scale(unscaled, scale, 0.0, Placement::New) }
    }

    /// With `rows`, all batches share `k` and `v`, and each lists the row behind each cell of its mask.
    pub fn flash_attention(
        self,
        [q, k, v]: [Tensor; 3],
        mask: Option<Tensor>,
        rows: Option<Tensor>,
        scale: f32,
        max_bias: f32,
        softcap: f32,
    ) -> Tensor {
        let [head_len, tokens, heads, batches] = q.shape();
        let caches = if rows.is_some() { 1 } else { batches };
        let lists_cells = |rows: Tensor| mask.is_some_and(|mask| rows.shape() == [mask.dim(0), batches, 1, 1]);
        self.node(Op::FlashAttnExt, [Some(q), Some(k), Some(v), mask, None, rows])
            .needs(k.dim(0) == head_len && divides(k.dim(2), heads), "keys whose heads fit the queries")
            .needs(k.dim(3) == caches && v.dim(3) == caches, "keys and values for each batch, or with rows for all")
            .needs(rows.is_none_or(|rows| rows.ty() == Type::I32 && rows.is_contiguous()), "contiguous i32 rows")
            .needs(rows.is_none_or(lists_cells), "a mask, and for each batch a row for each of its cells")
            .needs(mask.is_none_or(|mask| mask.ty() == Type::F16 && mask.is_contiguous()), "a contiguous f16 mask")
            .needs(mask.is_none_or(|mask| broadcasts_over(mask, q)), "a mask that broadcasts over the queries")
            .needs(mask.is_some() || max_bias <= 0.0, "a mask for ALiBi")
            .with(params::Attention { scale, max_bias, softcap, ..Zeroable::zeroed() })
            .result(Type::F32, [v.dim(0), heads, tokens, batches])
    }

    /// The gradients of `q`, `k` and `v`, one after another, each aligned. `v` is transposed here.
    pub fn flash_attention_back(self, [q, k, v]: [Tensor; 3], grad: Tensor, masked: bool) -> Tensor {
        let ([head_len, _, heads, batches], [_, keys, key_heads, _]) = (q.shape(), k.shape());
        let aligned_len = |x: Tensor| (x.element_count() as usize).next_multiple_of(GGML_MEM_ALIGN / 4) as i64;
        self.node(Op::FlashAttnBack, [q, k, v, grad])
            .needs(k.shape() == [head_len, keys, key_heads, batches], "keys that fit the queries")
            .needs(divides(key_heads, heads), "key heads that broadcast over the query heads")
            .needs(v.shape() == [keys, head_len, key_heads, batches], "values shaped as the transposed keys")
            .needs(grad.same_shape(q), "a gradient shaped as the queries")
            .with(params::AttentionBack { is_causal: masked.into() })
            .result(Type::F32, [aligned_len(q) + aligned_len(k) + aligned_len(v), 1, 1, 1])
    }

    pub fn lightning_indexer(self, q: Tensor, k: Tensor, weights: Tensor, mask: Tensor) -> Tensor {
        let ([head_len, heads, tokens, streams], keys) = (q.shape(), k.dim(2));
        self.node(Op::LightningIndexer, [q, k, weights, mask])
            .needs(q.ty() == Type::F32 && weights.ty() == Type::F32, "f32 queries and weights")
            .needs(k.shape() == [head_len, 1, keys, streams], "keys of one head that fit the queries")
            .needs(weights.shape() == [heads, tokens, 1, streams], "a weight for each query head")
            .needs(mask.ty() == Type::F16, "an f16 mask")
            .needs(mask.shape()[..3] == [keys, tokens, 1] && divides(mask.dim(3), streams), "a mask of keys by tokens")
            .result(Type::F32, [keys, tokens, 1, streams])
    }

    /// `mask` with all hidden but the cells of each row's `picks`, and its `extra` cells.
    pub fn top_k_mask(self, mask: Tensor, picks: Tensor, [scores, blocks, extra]: [Option<Tensor>; 3]) -> Tensor {
        let [_, rows, planes, batches] = picks.shape();
        let has_rows =
            |ty| move |operand: Tensor| operand.ty() == ty && operand.shape()[1..] == [rows, planes, batches];
        let fits_scores = |blocks: Tensor| scores.is_none_or(|scores| scores.dim(0) == blocks.dim(1));
        self.node(Op::TopKMask, [Some(mask), Some(picks), scores, blocks, extra])
            .needs(matches!(mask.ty(), Type::F16 | Type::F32) && mask.has_contiguous_rows(), "an f16 or f32 mask")
            .needs(divides(mask.dim(1), rows) && broadcasts_over(mask, picks), "a mask that broadcasts over the picks")
            .needs(picks.ty() == Type::I32 && extra.is_none_or(has_rows(Type::I32)), "i32 picks and cells for each row")
            .needs(scores.is_none_or(has_rows(Type::F32)), "f32 scores for each row")
            .needs(
                blocks.is_none_or(|x| x.ty() == Type::I32 && x.is_matrix() && fits_scores(x)),
                "i32 cells for each pick",
            )
            .result(mask.ty(), [mask.dim(0), rows, planes, batches])
    }
}

impl Tensor {
    pub fn set_soft_max_sinks(self, sinks: Option<Tensor>) {
        self.set_sinks(Op::SoftMax, 2, sinks);
    }

    pub fn set_attention_sinks(self, sinks: Option<Tensor>) {
        self.set_sinks(Op::FlashAttnExt, 4, sinks);
    }

    fn set_sinks(self, op: Op, slot: usize, sinks: Option<Tensor>) {
        if let Some(sinks) = sinks {
            self.require_op(op);
            require!(self.source(slot).is_none(), "{op} {self} already has sinks");
            let has_one_per_head = self.source(0).is_some_and(|input| input.dim(2) == sinks.dim(0));
            require!(has_one_per_head && sinks.ty() == Type::F32, "{op} {self} needs an f32 sink a head, not {sinks}");
        }
        self.set_source(slot, sinks);
    }

    pub fn has_indexed_bias(self) -> bool {
        self.op() == Op::FlashAttnExt && self.params::<params::Attention>().has_indexed_bias != 0
    }

    /// Adds `table[bins[cell, token], head, token]` to the mask. The tokens of all batches are counted together.
    pub fn set_indexed_bias(self, table: Option<Tensor>, bins: Option<Tensor>) {
        self.require_op(Op::FlashAttnExt);
        require!(table.is_some() == bins.is_some(), "the bias of {self} needs both a table and indices, or neither");
        if let Some((table, bins)) = table.zip(bins) {
            let [_, heads, tokens, batches] = self.shape();
            let cells = self.source(5).map(|rows| rows.dim(0)).or(self.source(1).map(|k| k.dim(1))).unwrap_or(0);
            let shape = [cells, tokens, 1, batches];
            let has_mask = self.source(3).is_some_and(|mask| mask.shape() == shape);
            require!(has_mask, "the bias of {self} needs a mask of shape {shape:?}");
            let is = |x: Tensor, ty, shape| x.ty() == ty && x.is_contiguous() && x.shape() == shape;
            let shape = [table.dim(0).max(1), heads, tokens * batches, 1];
            require!(is(table, Type::F32, shape), "the bias of {self} needs a contiguous f32 {shape:?}, not {table}");
            let shape = [cells, tokens * batches, 1, 1];
            require!(is(bins, Type::I32, shape), "the bias of {self} needs a contiguous i32 {shape:?}, not {bins}");
        }
        self.set_source(6, table);
        self.set_source(7, bins);
        self.update_params(|params: &mut params::Attention| params.has_indexed_bias = table.is_some().into());
    }

    pub fn attention_precision(self) -> ggml_prec {
        self.require_op(Op::FlashAttnExt);
        self.params::<params::Attention>().precision
    }

    pub fn set_attention_precision(self, precision: Precision) {
        self.require_op(Op::FlashAttnExt);
        self.update_params(|params: &mut params::Attention| params.precision = precision.into_c());
    }

    /// Promises that no row of the mask shows more cells. 0 promises nothing.
    pub fn set_most_visible_keys(self, count: i32) {
        self.require_op(Op::FlashAttnExt);
        require!(count >= 0, "{self} cannot see {count} keys");
        self.update_params(|params: &mut params::Attention| params.most_visible_keys = count);
    }
}
