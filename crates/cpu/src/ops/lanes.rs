//! Vector loops over slices, and the few slice functions that many ops share.

use crate::Isa;
use crate::simd::{Floats, Simd, dispatch};

/// `update!(s, row, [a, b], |x, a, b| x * a + b)` replaces each vector of `row`.
macro_rules! update {
    ($s:expr, $row:expr, [$($other:expr),*], |$x:pat_param $(, $y:ident)*| $body:expr) => {
        $crate::ops::lanes::update_with($s, $row, [$($other),*], #[inline(always)] |$x, [$($y),*]| $body)
    };
}
pub(crate) use update;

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
pub fn update_with<S: Simd, const N: usize>(
    s: S,
    row: &mut [f32],
    others: [&[f32]; N],
    body: impl Fn(S::F32, [S::F32; N]) -> S::F32,
) {
    assert!(others.iter().all(|other| other.len() >= row.len()));
    let mut at = 0;
    // A core that runs in order needs several chains of work side by side.
    while cfg!(target_arch = "aarch64") && at + 4 * S::LANES <= row.len() {
        // SAFETY: every slice has four whole vectors at this place.
        unsafe {
            macro_rules! results {
                ($($i:literal)*) => {
                    [$(body(s.load(row.as_ptr().add(at + $i * S::LANES)), load_all(s, others, at + $i * S::LANES))),*]
                };
            }
            for result in results!(0 1 2 3) {
                result.store(row.as_mut_ptr().add(at));
                at += S::LANES;
            }
        }
    }
    while at + S::LANES <= row.len() {
        // SAFETY: every slice has a whole vector at this place.
        unsafe { body(s.load(row.as_ptr().add(at)), load_all(s, others, at)).store(row.as_mut_ptr().add(at)) };
        at += S::LANES;
    }
    if at < row.len() {
        s.write(body(s.read(&row[at..], 0.0), read_all(s, others, at, 0.0)), &mut row[at..]);
    }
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
    while at < len {
        totals[0] = body(totals[0], read_all(s, rows, at, fill));
        at += S::LANES;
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

pub fn max(isa: Isa, row: &[f32]) -> f32 {
    dispatch!(isa, s => {
        let [a, b, c, d] = fold!(s, [row], f32::NEG_INFINITY, f32::NEG_INFINITY, |max, x| x.max(max));
        a.max(b).max(c.max(d)).max_lane()
    })
}

/// `row *= factor`
pub fn scale(isa: Isa, row: &mut [f32], factor: f32) {
    dispatch!(isa, s => update!(s, row, [], |x| x * s.splat(factor)))
}

/// `row += factor * other`
pub fn add_scaled(isa: Isa, row: &mut [f32], other: &[f32], factor: f32) {
    dispatch!(isa, s => update!(s, row, [other], |x, y| y.mul_add(s.splat(factor), x)))
}
