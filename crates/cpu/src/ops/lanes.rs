//! Vector loops over slices, and the few slice functions that many ops share.

use crate::Isa;
use crate::rows::Pass;
use crate::simd::{Floats, MAX_LANES, Simd, dispatch, prefetch};

pub const LANE_NUMBERS: [f32; MAX_LANES] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// `update!(s, row, [a, b], |x, a, b| x * a + b)` replaces each vector of `row`.
macro_rules! update {
    ($s:expr, $row:expr, [$($other:expr),*], |$x:pat_param $(, $y:ident)*| $body:expr) => {
        $crate::ops::lanes::map!($s, $crate::rows::Pass::in_place($row), [$($other),*], |$x $(, $y)*| $body)
    };
}
pub(crate) use update;

/// The same for a [`Pass`].
macro_rules! map {
    ($s:expr, $pass:expr, [$($other:expr),*], |$x:pat_param $(, $y:ident)*| $body:expr) => {
        $crate::ops::lanes::map_with($s, $pass, [$($other),*], #[inline(always)] |$x, [$($y),*]| $body)
    };
}
pub(crate) use map;

/// `fold!(s, [a, b], fill, start, |sum, a, b| a.mul_add(b, sum))` gives four vectors of partial results.
///
/// `fill` stands in for the lanes past the end.
macro_rules! fold {
    ($s:expr, [$($row:expr),*], $fill:expr, $start:expr, |$total:ident $(, $x:ident)*| $body:expr) => {
        $crate::ops::lanes::fold_with($s, [$($row),*], $fill, $start, #[inline(always)] |$total, [$($x),*]| $body)
    };
}
pub(crate) use fold;

#[inline(always)]
pub fn map_with<S: Simd, const N: usize>(
    s: S,
    pass: Pass,
    others: [&[f32]; N],
    body: impl Fn(S::F32, [S::F32; N]) -> S::F32,
) {
    // A reference to `body` is called through a shim, which need not inline.
    #[allow(clippy::redundant_closure)]
    map_in_fours(
        s,
        pass,
        others,
        #[inline(always)]
        |x, y| body(x, y),
        #[inline(always)]
        |x, y| [body(x[0], y[0]), body(x[1], y[1]), body(x[2], y[2]), body(x[3], y[3])],
    )
}

/// `four` does to four vectors what `body` does to one.
#[inline(always)]
pub fn map_in_fours<S: Simd, const N: usize>(
    s: S,
    pass: Pass,
    others: [&[f32]; N],
    body: impl Fn(S::F32, [S::F32; N]) -> S::F32,
    four: impl Fn([S::F32; 4], [[S::F32; N]; 4]) -> [S::F32; 4],
) {
    let len = pass.values().len();
    assert!(others.iter().all(|other| other.len() >= len));
    let (seed, row) = pass.into_parts();
    let to = row.as_mut_ptr();
    let (from, mut at) = (seed.map_or(to.cast_const(), <[f32]>::as_ptr), 0);
    // A core that runs in order needs several chains of work side by side.
    while cfg!(target_arch = "aarch64") && at + 4 * S::LANES <= len {
        // SAFETY: every slice has four whole vectors at this place.
        unsafe {
            macro_rules! results {
                ($($i:literal)*) => {
                    four([$(s.load(from.add(at + $i * S::LANES))),*], [$(load_all(s, others, at + $i * S::LANES)),*])
                };
            }
            for result in results!(0 1 2 3) {
                result.store(to.add(at));
                at += S::LANES;
            }
        }
    }
    while at + S::LANES <= len {
        // SAFETY: every slice has a whole vector at this place.
        unsafe { body(s.load(from.add(at)), load_all(s, others, at)).store(to.add(at)) };
        fetch_ahead(from, to, others, at);
        at += S::LANES;
    }
    if at < len {
        // A padded copy is slow, so the last vector overlaps the one before it, whose results it keeps.
        let start = len.saturating_sub(S::LANES);
        let mut last = body(s.read(&seed.unwrap_or(row)[start..], 0.0), read_all(s, others, start, 0.0));
        if at > 0 {
            last = first_lanes_from(s, at - start, s.read(&row[start..][..S::LANES], 0.0), last);
        }
        s.write(last, &mut row[start..]);
    }
}

/// Asks for what a pass will soon read, since the CPU's own prefetching stops at the end of each page.
///
/// A row that changes in place is not asked for. It is often scratch or part of a tile, beside those of other threads.
#[inline(always)]
pub fn fetch_ahead<const N: usize>(from: *const f32, to: *const f32, others: [&[f32]; N], at: usize) {
    const FLOATS: usize = 1536;
    let ahead = if from == to { 0 } else { FLOATS };
    prefetch(from.wrapping_add(ahead).wrapping_add(at).cast());
    for other in others {
        prefetch(other.as_ptr().wrapping_add(FLOATS).wrapping_add(at).cast());
    }
}

/// `count` lanes of `first`, and the rest of `second`.
#[inline(always)]
fn first_lanes_from<S: Simd>(s: S, count: usize, first: S::F32, second: S::F32) -> S::F32 {
    s.read(&LANE_NUMBERS, 0.0).select_below(s.splat(count as i32 as f32), first, second)
}

/// Keeps four totals, so that each step need not wait for the last.
#[inline(always)]
pub fn fold_with<S: Simd, const N: usize>(
    s: S,
    rows: [&[f32]; N],
    fill: f32,
    start: f32,
    body: impl Fn(S::F32, [S::F32; N]) -> S::F32,
) -> [S::F32; 4] {
    let len = rows[0].len();
    assert!(rows.iter().all(|row| row.len() == len));
    let (mut totals, mut at) = ([s.splat(start); 4], 0);
    while at + 4 * S::LANES <= len {
        for total in &mut totals {
            // SAFETY: every slice has a whole vector at this place.
            *total = body(*total, unsafe { load_all(s, rows, at) });
            at += S::LANES;
        }
    }
    while at + S::LANES <= len {
        // SAFETY: as above.
        totals[0] = body(totals[0], unsafe { load_all(s, rows, at) });
        at += S::LANES;
    }
    if at < len {
        // A padded copy is slow, so the last vector overlaps the one before it, and hides what they share.
        let start = len.saturating_sub(S::LANES);
        let mut last = read_all(s, rows, start, fill);
        for vector in &mut last {
            *vector = first_lanes_from(s, at - start, s.splat(fill), *vector);
        }
        totals[1] = body(totals[1], last);
    }
    totals
}

#[inline(always)]
unsafe fn load_all<S: Simd, const N: usize>(s: S, rows: [&[f32]; N], at: usize) -> [S::F32; N] {
    let mut vectors = [s.zero(); N];
    for i in 0..N {
        // SAFETY: the caller's promise that a whole vector lies there.
        vectors[i] = unsafe { s.load(rows[i].as_ptr().add(at)) };
    }
    vectors
}

#[inline(always)]
fn read_all<S: Simd, const N: usize>(s: S, rows: [&[f32]; N], at: usize, fill: f32) -> [S::F32; N] {
    let mut vectors = [s.zero(); N];
    for i in 0..N {
        vectors[i] = s.read(&rows[i][at..], fill);
    }
    vectors
}

#[inline(always)]
pub fn total<F: Floats>([a, b, c, d]: [F; 4]) -> f32 {
    ((a + b) + (c + d)).sum_lanes()
}

#[inline(always)]
pub fn dot_in<S: Simd>(s: S, a: &[f32], b: &[f32]) -> f32 {
    total(fold!(s, [a, b], 0.0, 0.0, |sum, a, b| a.mul_add(b, sum)))
}

pub fn dot(isa: Isa, a: &[f32], b: &[f32]) -> f32 {
    dispatch!(isa, s => dot_in(s, a, b))
}

pub fn sum(isa: Isa, row: &[f32]) -> f32 {
    dispatch!(isa, s => total(fold!(s, [row], 0.0, 0.0, |sum, x| sum + x)))
}

#[inline(always)]
pub fn max_in<S: Simd>(s: S, row: &[f32]) -> f32 {
    let [a, b, c, d] = fold!(s, [row], f32::NEG_INFINITY, f32::NEG_INFINITY, |max, x| x.max(max));
    a.max(b).max(c.max(d)).max_lane()
}

pub fn max(isa: Isa, row: &[f32]) -> f32 {
    dispatch!(isa, s => max_in(s, row))
}

/// `row *= factor`
pub fn scale(isa: Isa, row: &mut [f32], factor: f32) {
    scale_pass(isa, Pass::in_place(row), factor)
}

pub fn scale_pass(isa: Isa, pass: Pass, factor: f32) {
    dispatch!(isa, s => map!(s, pass, [], |x| x * s.splat(factor)))
}

/// `row += factor * other`
pub fn add_scaled(isa: Isa, row: &mut [f32], other: &[f32], factor: f32) {
    dispatch!(isa, s => update!(s, row, [other], |x, y| y.mul_add(s.splat(factor), x)))
}
