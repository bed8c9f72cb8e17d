//! Sums, counts and orders.

use super::Binary;
use super::lanes::{LANE_NUMBERS, fold, max_in};
use crate::error::ensure_fit;
use crate::rows::{ShortRows, Stage, for_each_slab};
use crate::simd::{Floats, Simd, dispatch};
use crate::work::Work;
use crate::{Error, Isa, Result, View};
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

/// The place of each row's largest element; of several, the last. NaN is passed over, and a row of only that gives 0.
pub fn argmax(work: &Work, src: &View, dst: &View) -> Result {
    let (isa, places) = (work.isa, &dst.bits_as_f32().transposed());
    if let Some(rows) = ShortRows::new(places, places, src) {
        rows.split(work, 2, |rows| {
            dispatch!(isa, s => rows.each(#[inline(always)] |out, row| {
                out.into_row()[0] = f32::from_bits(last_max_of_few(s, row).unwrap_or_else(|| place_of_max(isa, row)) as u32);
            }))
        });
        return Ok(());
    }
    work.rows(places).reading([src]).each(|out, [row], _| out[0] = f32::from_bits(place_of_max(isa, row) as u32))
}

#[inline(never)]
fn place_of_max(isa: Isa, row: &[f32]) -> usize {
    dispatch!(isa, s => last_max(s, row))
}

/// One pass, in which each lane waits for its last step. `None` for less than a vector, or nothing above minus infinity.
#[inline(always)]
fn last_max_of_few<S: Simd>(s: S, row: &[f32]) -> Option<usize> {
    let (mut start, lanes) = (row.len().checked_sub(S::LANES)?, s.read(&LANE_NUMBERS, 0.0));
    let (mut bests, mut places) = (s.splat(f32::NEG_INFINITY), s.zero());
    // Backwards, so that a tie keeps the later place. The first vector may overlap the second.
    loop {
        let x = s.read(&row[start..][..S::LANES], 0.0);
        places = bests.select_below(x, lanes + s.splat(start as i32 as f32), places);
        bests = bests.select_below(x, x, bests);
        if start == 0 {
            break;
        }
        start = start.saturating_sub(S::LANES);
    }
    let max = bests.max_lane();
    (max > f32::NEG_INFINITY).then_some(bests.select_below(s.splat(max), s.zero(), places).max_lane() as i32 as usize)
}

#[inline(always)]
fn last_max<S: Simd>(s: S, row: &[f32]) -> usize {
    const LEAST: f32 = f32::NEG_INFINITY;
    let mut max = max_in(s, row);
    // Some instruction sets' maxima keep a NaN.
    if max.is_nan() {
        let [a, b, c, d] = fold!(s, [row], LEAST, LEAST, |max, x| max.select_below(x, x, max));
        max = a.max(b).max(c.max(d)).max_lane();
    }
    if max > LEAST {
        let just_below = s.splat(max.next_down());
        return last_place(
            s,
            row,
            max,
            #[inline(always)]
            |x, place, found| just_below.select_below(x, place, found),
        );
    }
    // The row holds only minus infinity and NaN. One quick pass spares a row of NaN the whole search.
    let [a, b, c, d] = fold!(s, [row], 0.0, 0.0, |any, x| x.select_below(s.zero(), s.splat(1.0), any));
    if a.max(b).max(c.max(d)).max_lane() == 0.0 {
        return 0;
    }
    last_place(
        s,
        row,
        max,
        #[inline(always)]
        |x, place, found| x.select_below(s.zero(), place, found),
    )
}

/// Where `value` last stands in the row. `pick(x, place, found)` is `place` in the lanes where `x` is that value.
#[inline(always)]
fn last_place<S: Simd>(s: S, row: &[f32], value: f32, pick: impl Fn(S::F32, S::F32, S::F32) -> S::F32) -> usize {
    /// The search looks at this many elements before it asks whether it is done.
    const RUN: usize = 64;
    let mut end = row.len();
    while end >= S::LANES {
        let (start, mut found) = (end.saturating_sub(RUN), s.splat(-1.0));
        let (run, mut places) = (&row[start..end], s.read(&LANE_NUMBERS, 0.0));
        // Whole vectors that end where the run does.
        let skipped = run.len() % S::LANES;
        for vector in run[skipped..].chunks_exact(S::LANES) {
            found = pick(s.read(vector, 0.0), places, found);
            places = places + s.splat(S::LANES as f32);
        }
        end = start + skipped;
        if let Ok(place) = usize::try_from(found.max_lane() as i32) {
            return end + place;
        }
    }
    row[..end].iter().rposition(|&x| x == value).unwrap_or(0)
}
