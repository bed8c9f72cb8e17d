//! Linear algebra beside the plain matrix product.

use super::Binary;
use super::binary::binary;
use super::fill::fill;
use super::lanes;
use crate::matmul::mul_mat;
use crate::rows::{Pass, SLAB, Stage, cut};
use crate::simd::{Floats, MAX_LANES, Simd, dispatch};
use crate::work::Work;
use crate::{Result, View};
use rggml_quant::Type;

/// The sum of the outer products of the rows of `a` and `b`, which is the product of their transposes.
pub fn outer_product(work: &Work, a: &View, b: &View, dst: &View) -> Result {
    if a.is_empty() {
        return fill(work, 0.0, dst);
    }
    let stage = Stage::new(work, dst);
    let (a, b) = (stage.apart(a)?, stage.apart(b)?);
    if a.element_count().max(b.element_count()) <= SLAB {
        return mul_mat(work, &turned(&stage, &a, Type::F32)?, &turned(&stage, &b, Type::F32)?, dst);
    }
    let [.., planes, batches] = dst.shape();
    for index in 0..planes * batches {
        let (plane, batch) = (index % planes, index / planes);
        let own = a.plane([plane / (planes / a.shape()[2]), batch / (batches / a.shape()[3])]);
        outer_product_in_tiles(work, &own, &b.plane([plane, batch]), &dst.plane([plane, batch]))?;
    }
    Ok(())
}

/// For single matrices, a tile of each at a time.
fn outer_product_in_tiles(work: &Work, a: &View, b: &View, dst: &View) -> Result {
    const TILE_DEPTH: usize = 1024;
    // Whole blocks of every type.
    const TILE_SIDE: usize = SLAB / TILE_DEPTH;
    for terms in cut(a.shape()[1], TILE_DEPTH) {
        let tile = |stage: &Stage, view: &View, part| {
            turned(stage, &view.narrowed(1, terms.clone()).narrowed(0, part), Type::F32)
        };
        for columns in cut(a.row_len(), TILE_SIDE) {
            let stage = Stage::new(work, dst);
            let left = tile(&stage, a, columns.clone())?;
            for rows in cut(b.row_len(), TILE_SIDE) {
                let (stage, sum) = (Stage::new(work, dst), dst.narrowed(0, columns.clone()).narrowed(1, rows.clone()));
                let product = if terms.start == 0 { sum } else { stage.tensor(Type::F32, sum.shape())? };
                mul_mat(work, &left, &tile(&stage, b, rows)?, &product)?;
                if terms.start > 0 {
                    binary(work, Binary::Add, &sum, &product, &sum)?;
                }
            }
        }
    }
    Ok(())
}

/// A contiguous copy of the transpose.
pub(super) fn turned(stage: &Stage, view: &View, ty: Type) -> Result<View> {
    let plain = if view.ty().is_quantized() { stage.packed(view, Type::F32)? } else { *view };
    stage.packed(&plain.transposed(), ty)
}

/// Multiplies by a matrix that the caller says is the orthonormal Hadamard matrix, without reading it.
pub fn hadamard(work: &Work, matrix: &View, src: &View, dst: &View) -> Result {
    let isa = work.isa;
    let len = src.row_len();
    if work.use_reference || !len.is_power_of_two() || len < isa.lanes() || src.shape() != dst.shape() {
        return mul_mat(work, matrix, src, dst);
    }
    let factor = 1.0 / (len as f32).sqrt();
    let walk = work.update(src, dst).cost(len.ilog2() as usize / 2);
    walk.each_pass(|pass, [], _| dispatch!(isa, s => butterflies(s, pass, factor)))
}

/// The corners of this Hadamard matrix are the smaller ones.
static SIGNS: [[f32; MAX_LANES]; MAX_LANES] = {
    let (mut signs, mut i) = ([[1.0; MAX_LANES]; MAX_LANES], 0);
    while i < MAX_LANES * MAX_LANES {
        let (row, column) = (i / MAX_LANES, i % MAX_LANES);
        signs[row][column] = if (row & column).count_ones() % 2 == 0 { 1.0 } else { -1.0 };
        i += 1;
    }
    signs
};

/// The levels within a vector are one small product, which needs no shuffle. The others add and subtract vectors.
#[inline(always)]
fn butterflies<S: Simd>(s: S, pass: Pass, factor: f32) {
    let (seed, row) = pass.into_parts();
    for at in (0..row.len()).step_by(S::LANES) {
        let mut sum = s.zero();
        for (&x, signs) in seed.unwrap_or(row)[at..][..S::LANES].iter().zip(&SIGNS) {
            sum = s.splat(x).mul_add(s.read(signs, 0.0) * s.splat(factor), sum);
        }
        s.write(sum, &mut row[at..][..S::LANES]);
    }
    for half in (S::LANES.ilog2()..row.len().ilog2()).map(|level| 1 << level) {
        for at in (0..row.len() / 2).step_by(S::LANES) {
            let low = at + (at & !(half - 1));
            let (a, b) = (s.read(&row[low..][..S::LANES], 0.0), s.read(&row[low + half..][..S::LANES], 0.0));
            s.write(a + b, &mut row[low..][..S::LANES]);
            s.write(a - b, &mut row[low + half..][..S::LANES]);
        }
    }
}

/// Solves `lower * x = rhs` by substitution, reading only the lower triangle.
pub fn solve_triangular(work: &Work, lower: &View, rhs: &View, dst: &View) -> Result {
    let isa = work.isa;
    let [width, height, planes, batches] = dst.shape();
    let stage = Stage::new(work, dst);
    let (lower, rhs) = (stage.rows(lower)?, stage.rows(rhs)?);
    work.rows(&dst.reshaped([width * height, planes, batches, 1])?).cost(height).each(|matrix, [], at| {
        for i in 0..height {
            let index = [i, at.index[0], at.index[1]];
            let ((solved, rest), factors) = (matrix.split_at_mut(i * width), lower.row(index));
            let row = &mut rest[..width];
            row.fill(0.0);
            solved.chunks(width).zip(factors).for_each(|(solved, &factor)| lanes::add_scaled(isa, row, solved, factor));
            row.iter_mut().zip(rhs.row(index)).for_each(|(x, rhs)| *x = (rhs - *x) / factors[i]);
        }
    })
}
