//! Adding to each row the row of a table that its id picks, as experts do with their biases.

use crate::rows::{Pass, STREAMING_GAIN, Stage};
use crate::simd::dispatch;
use crate::work::Work;
use crate::{Isa, Result, View};
use rggml_quant::Type;
use std::ops::Range;
use std::slice;

/// Threads share out runs of this many elements, since one token has too few rows to divide well.
const RUN: usize = 64;

/// No operand is empty, and the ids have been checked. One of -1 adds nothing.
pub fn add_id(work: &Work, src: &View, table: &View, ids: &View, dst: &View) -> Result {
    let (isa, choices) = (work.isa, table.shape()[1]);
    if let Some(operands) = Flat::new(src, table, ids, dst) {
        let (runs, cost) = (operands.elements.div_ceil(RUN), 3 * RUN / STREAMING_GAIN);
        work.split_owned(runs, cost, move |runs| operands.add(isa, runs.start * RUN..runs.end * RUN));
        return Ok(());
    }
    let stage = Stage::new(work, dst);
    let table = stage.reader(table)?;
    work.update(src, dst).spare(table.room()).each_pass(|pass, [], at| {
        match ids.optional_choice([at.index[0], at.index[1], 0], choices).expect("the ids were checked") {
            Some(id) => add_picked(isa, pass, table.row([id, 0, 0], at.spare)),
            None => _ = pass.into_row(),
        }
    })
}

/// The usual operands, in few enough bytes to hand to a worker quickly. Only `src` may share memory with `dst`, and
/// then it is the same.
struct Flat {
    src: *const f32,
    dst: *mut f32,
    elements: usize,
    len: usize,
    slots: usize,
    /// Where each starts, and its bytes from row to row.
    table: (*const f32, usize),
    ids: (*const i32, usize),
}

// SAFETY: as for the views, of which each thread writes its own elements.
unsafe impl Sync for Flat {}

impl Flat {
    #[inline]
    fn new(src: &View, table: &View, ids: &View, dst: &View) -> Option<Flat> {
        let [len, slots, tokens, _] = dst.shape();
        let (row, plane) = (4 * len, 4 * len * slots);
        // Tuples, since comparing arrays goes through memory and stalls.
        let is_flat = |view: &View| {
            let ([n0, n1, n2, n3], [_, s1, s2, _]) = (view.shape(), view.strides());
            view.has_f32_rows() && (n0, n1, n2, n3, s1, s2) == (len, slots, tokens, 1, row, plane)
        };
        // `View::overlaps` takes longer, as it works for any layout.
        let (start, size) = (dst.data().addr(), plane * tokens);
        let is_apart = |view: &View, bytes| view.data().addr() + bytes <= start || start + size <= view.data().addr();
        let (table_step, ids_step) = (table.strides()[1], ids.strides()[1]);
        let fits = (is_flat(dst) && is_flat(src) && (src.data() == dst.data() || is_apart(src, size)))
            && (table.has_f32_rows() && table.row_len() == len)
            && is_apart(table, (table.shape()[1] - 1) * table_step + row)
            && (ids.ty(), ids.strides()[0], ids.shape()[0], ids.shape()[1]) == (Type::I32, 4, slots, tokens)
            && is_apart(ids, (tokens - 1) * ids_step + 4 * slots);
        fits.then(|| Flat {
            src: src.data().cast(),
            dst: dst.data().cast(),
            elements: dst.element_count(),
            len,
            slots,
            table: (table.data().cast(), table_step),
            ids: (ids.data().cast(), ids_step),
        })
    }

    /// Computes those of `elements` that the destination has.
    #[inline]
    fn add(&self, isa: Isa, elements: Range<usize>) {
        let &Flat { src, dst, len, slots, table: (table, table_step), ids: (ids, ids_step), .. } = self;
        let (mut at, end) = (elements.start, elements.end.min(self.elements));
        let (mut column, mut slot, mut token) = (at % len, at / len % slots, at / len / slots);
        while at < end {
            let count = (len - column).min(end - at);
            // SAFETY: the ids were checked, what is borrowed lies apart from `dst`, and no other thread has these elements.
            unsafe {
                let seed = (src != dst).then(|| slice::from_raw_parts(src.add(at), count));
                let pass = Pass::new(seed, slice::from_raw_parts_mut(dst.add(at), count));
                match usize::try_from(ids.byte_add(token * ids_step).add(slot).read_unaligned()) {
                    Ok(id) => {
                        add_picked(isa, pass, slice::from_raw_parts(table.byte_add(id * table_step).add(column), count))
                    }
                    Err(_) => _ = pass.into_row(),
                }
            }
            (at, column) = (at + count, 0);
            (slot, token) = if slot + 1 < slots { (slot + 1, token) } else { (0, token + 1) };
        }
    }
}

/// Adds a row that an id has picked. The usual loop would fetch the table's next row, which nobody reads.
#[inline]
pub fn add_picked(isa: Isa, pass: Pass, picked: &[f32]) {
    let (seed, row) = pass.into_parts();
    let picked = &picked[..row.len()];
    dispatch!(isa, _s => match seed {
        Some(seed) => row.iter_mut().zip(seed).zip(picked).for_each(|((out, x), y)| *out = x + y),
        None => row.iter_mut().zip(picked).for_each(|(x, y)| *x += y),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Tensor, run};

    const CHOICES: usize = 5;

    /// Every seventh is -1.
    fn id(slot: usize, token: usize) -> Option<usize> {
        ((slot + 3 * token) % 7 != 2).then_some((2 * slot + token) % CHOICES)
    }

    /// Rows that have `gaps` unused elements after them: those of the source, the table and the ids.
    fn check(shape @ [len, slots, tokens, _]: [usize; 4], gaps: [usize; 3], in_place: bool, isa: Isa, threads: usize) {
        let src = Tensor::random(Type::F32, [len + gaps[0], slots, tokens, 1], 1).cropped(shape);
        let table = Tensor::random(Type::F32, [len + gaps[1], CHOICES, 1, 1], 2).cropped([len, CHOICES, 1, 1]);
        let mut ids = Tensor::garbage(Type::I32, [slots + gaps[2], tokens, 1, 1]).cropped([slots, tokens, 1, 1]);
        for token in 0..tokens {
            for (slot, bytes) in ids.row_bytes([token, 0, 0]).chunks_mut(4).enumerate() {
                bytes.copy_from_slice(&id(slot, token).map_or(-1, |id| id as i32).to_ne_bytes());
            }
        }
        let (mut expected, biases) = (src.values(), table.values());
        for (index, row) in expected.chunks_mut(len).enumerate() {
            if let Some(id) = id(index % slots, index / slots) {
                row.iter_mut().zip(&biases[id * len..]).for_each(|(value, bias)| *value += bias);
            }
        }
        let apart = Tensor::garbage(Type::F32, shape);
        let dst = if in_place { &src } else { &apart };
        run(isa, threads, false, |work| add_id(work, src.view(), table.view(), ids.view(), dst.view())).unwrap();
        assert!(dst.values() == expected, "{shape:?}, {gaps:?}, {in_place}, {} on {threads}", isa.name());
    }

    #[test]
    #[cfg_attr(miri, ignore = "its tensors are mapped")]
    fn each_row_gets_the_row_of_its_id() {
        // For one thread, for an errand, and for the board.
        for shape in [[1, 3, 2, 1], [19, 4, 3, 1], [2880, 4, 1, 1], [1001, 3, 3, 1], [77, 5, 200, 1]] {
            for gaps in [[0, 0, 0], [0, 3, 2], [5, 0, 0]] {
                for (isa, threads) in Isa::available().flat_map(|isa| [(isa, 1), (isa, 3)]) {
                    check(shape, gaps, false, isa, threads);
                    check(shape, gaps, true, isa, threads);
                }
            }
        }
    }
}
