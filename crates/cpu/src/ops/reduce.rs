//! Sums, counts and orders.

use super::Binary;
use crate::error::ensure_fit;
use crate::rows::{Stage, for_each_slab};
use crate::work::Work;
use crate::{Error, Result, View};
use rggml_quant::Type;

/// Sums in `f64`, for results that must not lose their small terms.
pub fn exact_sum(row: &[f32]) -> f64 {
    let (groups, rest) = row.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for group in groups {
        sums.iter_mut().zip(group).for_each(|(sum, &x)| *sum += f64::from(x));
    }
    sums.into_iter().chain(rest.iter().map(|&x| f64::from(x))).sum()
}

pub fn sum(work: &Work, src: &View, dst: &View) -> Result {
    let mut sum = 0.0;
    for_each_slab(src, usize::from(src.ty().is_quantized()), dst, &mut |slab| {
        sum += exact_sum(Stage::new(work, dst).values(&slab.of(src))?);
        Ok(())
    })?;
    dst.write_row(work.isa, [0; 3], &[sum as f32]);
    Ok(())
}

/// The sum of each row, divided by `divisor`.
pub fn sum_rows(work: &Work, divisor: usize, src: &View, dst: &View) -> Result {
    work.rows(dst).reading([src]).each(|out, [row], _| out[0] = exact_sum(row) as f32 / divisor as f32)
}

pub fn cumulative_sum(work: &Work, src: &View, dst: &View) -> Result {
    work.update(src, dst).cost(4).each(|row, [], _| (1..row.len()).for_each(|i| row[i] += row[i - 1]))
}

/// Sums all the copies of `dst`'s shape that make up `src`.
pub fn repeat_back(work: &Work, src: &View, dst: &View) -> Result {
    let isa = work.isa;
    let (whole, period) = (src.shape(), dst.shape());
    let stage = Stage::new(work, dst);
    let rows = stage.reader(src)?;
    work.rows(dst).cost(src.element_count() / dst.element_count()).spare(rows.room()).each(|sum, [], at| {
        let copies = |dim: usize| (at.index[dim - 1]..whole[dim]).step_by(period[dim]);
        sum.fill(0.0);
        for index in copies(3).flat_map(|i3| copies(2).flat_map(move |i2| copies(1).map(move |i1| [i1, i2, i3]))) {
            let row = rows.row(index, at.spare);
            match sum {
                [sum] => *sum += exact_sum(row) as f32,
                _ => row.chunks(period[0]).for_each(|part| Binary::Add.apply(isa, sum, part)),
            }
        }
    })
}

pub fn count_equal(work: &Work, a: &View, b: &View, dst: &View) -> Result {
    if [a.ty(), b.ty(), dst.ty()] != [Type::I32, Type::I32, Type::I64] {
        return Err(Error::Unsupported("only i32 tensors can be compared"));
    }
    ensure_fit(a.shape() == b.shape())?;
    let (a, b, mut count) = (a.bits_as_f32(), b.bits_as_f32(), 0);
    for_each_slab(if a.is_contiguous() { &b } else { &a }, 0, dst, &mut |slab| {
        let stage = Stage::new(work, dst);
        let pairs = stage.values(&slab.of(&a))?.iter().zip(stage.values(&slab.of(&b))?);
        count += pairs.filter(|(a, b)| a.to_bits() == b.to_bits()).count();
        Ok(())
    })?;
    // SAFETY: the destination has an `i64` there.
    unsafe { dst.row_ptr([0; 3]).cast::<i64>().write_unaligned(count as i64) };
    Ok(())
}

/// The place of each row's largest element; of several, the last.
pub fn argmax(work: &Work, src: &View, dst: &View) -> Result {
    let isa = work.isa;
    work.rows(&dst.bits_as_f32().transposed()).reading([src]).each(|out, [row], _| {
        let max = super::lanes::max(isa, row);
        // Looking at a whole run with no early exit vectorises.
        const RUN: usize = 64;
        let has_max = |run: &[f32]| run.iter().fold(false, |found, &x| found | (x == max));
        let end = row.chunks(RUN).rposition(has_max).map_or(0, |run| row.len().min((run + 1) * RUN));
        out[0] = f32::from_bits(row[..end].iter().rposition(|&x| x == max).unwrap_or(0) as u32);
    })
}

/// The places of each row's elements in sorted order, as many as `dst` has room for. Equal elements keep their order.
pub fn argsort(work: &Work, descending: bool, src: &View, dst: &View) -> Result {
    // A key holds the value above the place, and needs the room of two floats. One more allows for alignment.
    let walk = work.rows(&dst.bits_as_f32()).reading([src]).cost(16).spare(2 * src.row_len() + 1);
    walk.each(|out, [row], at| {
        let keys = &mut bytemuck::pod_align_to_mut::<f32, u64>(at.spare).1[..row.len()];
        for (place, (key, x)) in keys.iter_mut().zip(row).enumerate() {
            // Adding zero makes the two zeros one.
            let bits = (if descending { -x } else { *x } + 0.0).to_bits();
            let rank = if bits >> 31 == 0 { bits | 1 << 31 } else { !bits };
            *key = u64::from(rank) << 32 | place as u64;
        }
        if out.len() < keys.len() {
            keys.select_nth_unstable(out.len());
        }
        keys[..out.len()].sort_unstable();
        out.iter_mut().zip(keys).for_each(|(out, key)| *out = f32::from_bits(*key as u32));
    })
}
