//! Attention whose cells, or whose biases, are picked by indices.
//!
//! Both come down to the plain op, which then runs on the tuned kernels:
//!
//! ```text
//! for each batch, and each slab of heads:
//!     k, v = the rows of the cache that the batch lists
//!     for each slab of tokens:
//!         mask = mask + table[bins[cell, token], head, token]
//!         attend(q, k, v, mask)
//! ```

use super::check_choices;
use crate::attention::{Params, flash_attention};
use crate::error::ensure_fit;
use crate::rows::{Stage, cut};
use crate::work::Work;
use crate::{Node, Result, View};
use rggml_quant::Type;
use std::ops::Range;

/// What is copied at a time, unless one head of the cache or one token's biases take more.
const SLAB_BYTES: usize = 1 << 20;

/// The operands of [`flash_attention`], or a part of them.
#[derive(Clone, Copy)]
struct Operands {
    q: View,
    k: View,
    v: View,
    mask: View,
    sinks: Option<View>,
    /// The table, of bins by heads by tokens, and the bin of each cell for each token.
    bias: Option<[View; 2]>,
    dst: View,
}

/// The first five operands are those of [`flash_attention`]. With any of the others, the mask is needed too.
///
/// | Slot | View | Shape |
/// |---|---|---|
/// | 5 | The row of `k` and `v` behind each cell of the mask, or a negative number for padding | cells, batches |
/// | 6 | A table of numbers to add to the mask | bins, heads, the tokens of all batches |
/// | 7 | The bin of each cell | cells, the tokens of all batches |
pub fn attend(work: &Work, params: Params, node: Node) -> Result {
    let ([q, k, v], dst) = (super::sources(node), node.dst);
    let [mask, sinks, rows, table, bins] = [3, 4, 5, 6, 7].map(|slot| node.optional_source(slot));
    if dst.is_empty() || rows.or(table).is_none() {
        return flash_attention(work, q, k, v, mask, sinks, dst, params);
    }
    let ([_, tokens, heads, batches], cells) = (q.shape(), rows.map_or(k.shape()[1], View::row_len));
    let repeats = |view: &View| heads.is_multiple_of(view.shape()[2]) && batches.is_multiple_of(view.shape()[3]);
    ensure_fit(
        mask.is_some_and(|mask| mask.row_len() >= cells && mask.shape()[1] >= tokens && repeats(mask))
            && [k, v].into_iter().all(repeats)
            && k.shape()[1] == v.shape()[1]
            && sinks.is_none_or(|sinks| sinks.row_len() >= heads)
            && rows.is_none_or(|rows| rows.shape() == [cells, batches, 1, 1])
            && table.is_none_or(|table| table.shape()[1..] == [heads, tokens * batches, 1])
            && bins.map(View::shape) == table.map(|_| [cells, tokens * batches, 1, 1])
            && dst.shape()[1..] == [heads, tokens, batches],
    )?;
    let bias = table.zip(bins).map(|(&table, &bins)| [table, bins]);
    bias.map_or(Ok(()), |[table, bins]| check_choices(&bins, table.row_len()))?;
    let all = Operands { q: *q, k: *k, v: *v, mask: *node.source(3), sinks: sinks.copied(), bias, dst: *dst };
    (0..batches).try_for_each(|batch| match rows {
        Some(rows) => all.of_batch(batch).attend_to(work, params, &rows.narrowed(1, batch..batch + 1)),
        None => all.of_batch(batch).attend(work, params),
    })
}

impl Operands {
    fn of_batch(self, batch: usize) -> Operands {
        let [_, tokens, _, batches] = self.q.shape();
        let one = |view: View, index: usize| view.narrowed(3, index..index + 1);
        let [q, k, v, dst] =
            [self.q, self.k, self.v, self.dst].map(|view| one(view, batch / (batches / view.shape()[3])));
        let own = || batch * tokens..(batch + 1) * tokens;
        let bias = self.bias.map(|[table, bins]| [table.narrowed(2, own()), bins.narrowed(1, own())]);
        Operands { q, k, v, mask: one(self.mask, batch % self.mask.shape()[3]), bias, dst, ..self }
    }

    /// The part that reads these heads of `k`. Unless that is all, `v` has as many heads and the mask has one.
    fn of_heads(self, of_cache: Range<usize>) -> Operands {
        if of_cache.len() == self.k.shape()[2] {
            return self;
        }
        let group = self.q.shape()[2] / self.k.shape()[2];
        let heads = || of_cache.start * group..of_cache.end * group;
        Operands {
            q: self.q.narrowed(2, heads()),
            k: self.k.narrowed(2, of_cache.clone()),
            v: self.v.narrowed(2, of_cache.clone()),
            mask: self.mask,
            sinks: self.sinks.map(|sinks| sinks.narrowed(0, heads())),
            bias: self.bias.map(|[table, bins]| [table.narrowed(1, heads()), bins]),
            dst: self.dst.narrowed(1, heads()),
        }
    }

    /// Attends to the listed rows of the cache.
    fn attend_to(self, work: &Work, params: Params, rows: &View) -> Result {
        let (mut first, mut cells, mut is_one_run) = (None, 0, true);
        for cell in 0..rows.row_len() {
            if rows.integer([cell, 0, 0])? >= 0 {
                let row = rows.choice([cell, 0, 0], self.k.shape()[1])?;
                is_one_run &= row == *first.get_or_insert(row) + cell;
                cells = cell + 1;
            }
        }
        let first = first.unwrap_or(0);
        // A sequence that has the cache to itself lies there in order.
        if is_one_run {
            let [k, v] = [self.k, self.v].map(|cache| cache.narrowed(1, first..first + cells));
            return Operands { k, v, ..self }.attend(work, params);
        }

        // ALiBi's slopes and a mask's planes go by a head's place among all heads.
        let (isa, heads) = (work.isa, self.k.shape()[2]);
        let can_part = params.max_bias <= 0.0 && self.mask.shape()[2] == 1 && self.v.shape()[2] == heads;
        let head_bytes = [self.k, self.v].iter().map(|cache| cells * cache.ty().row_bytes(cache.row_len())).sum();
        let slab = if can_part { (SLAB_BYTES / usize::max(head_bytes, 1)).max(1) } else { heads };
        cut(heads, slab).try_for_each(|heads| {
            let (part, stage) = (self.of_heads(heads), Stage::new(work, &self.dst));
            let gather = |cache: &View| -> Result<View> {
                let copy = stage.tensor(cache.ty(), [cache.row_len(), cells, cache.shape()[2], 1])?;
                work.split(copy.row_count(), copy.row_len() / 2 + 8, |range| {
                    for index @ [cell, head, _] in copy.row_indices(range) {
                        // The mask hides padding, so any row will do for it.
                        let row = rows.choice([cell, 0, 0], cache.shape()[1]).unwrap_or(first);
                        cache.line([row, head, 0]).copy_to(isa, copy.line(index));
                    }
                });
                Ok(copy)
            };
            Operands { k: gather(&part.k)?, v: gather(&part.v)?, ..part }.attend(work, params)
        })
    }

    /// Attends to all of `k` and `v`.
    fn attend(self, work: &Work, params: Params) -> Result {
        let Operands { q, k, v, mask, sinks, bias, dst } = self;
        let run = |q: View, mask: View, dst: View| {
            flash_attention(work, &q, &k, &v, Some(&mask), sinks.as_ref(), &dst, params)
        };
        let ([_, tokens, heads, _], cells) = (q.shape(), k.shape()[1]);
        let Some([table, bins]) = bias.filter(|_| cells > 0) else { return run(q, mask, dst) };
        let (isa, mask) = (work.isa, mask.narrowed(0, 0..cells));
        cut(tokens, (SLAB_BYTES / Type::F32.row_bytes(cells * heads)).max(1)).try_for_each(|tokens| {
            let stage = Stage::new(work, &dst);
            let biased = stage.tensor(Type::F32, [cells, tokens.len(), heads, 1])?;
            let table = stage.rows(&table.narrowed(2, tokens.clone()))?;
            work.split_with(biased.row_count(), 4 * cells, cells, |range, row: &mut [f32]| {
                for index @ [token, head, _] in biased.row_indices(range) {
                    let (biases, token) = (table.row([head, token, 0]), tokens.start + token);
                    mask.read_row(isa, mask.repeated_index([token, head, 0]), row);
                    for (cell, value) in row.iter_mut().enumerate() {
                        *value += biases[bins.choice([cell, token, 0], biases.len()).expect("the bins were checked")];
                    }
                    biased.write_row(isa, index, row);
                }
            })?;
            run(q.narrowed(1, tokens.clone()), biased, dst.narrowed(2, tokens))
        })
    }
}
