//! Tensors made from a formula, in whole or in part.

use crate::rows::Stage;
use crate::work::Work;
use crate::{Result, View};

pub fn fill(work: &Work, value: f32, dst: &View) -> Result {
    work.rows(dst).each_piece(|row, []| row.fill(value))
}

pub fn arange(work: &Work, start: f32, step: f32, dst: &View) -> Result {
    work.rows(dst).each(|row, [], _| row.iter_mut().enumerate().for_each(|(i, x)| *x = start + step * i as f32))
}

/// Makes each row of `src` the diagonal of a matrix.
pub fn diagonal(work: &Work, src: &View, dst: &View) -> Result {
    work.rows(dst).reading([src]).each(|row, [src], at| {
        row.fill(0.0);
        row[at.index[0]] = src[at.index[0]];
    })
}

/// Overwrites one side of each matrix's diagonal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Triangle {
    /// Row `i` is cut before column `i + shift`.
    pub shift: usize,
    pub keeps_left: bool,
    pub fill: f32,
}

pub fn triangle(work: &Work, triangle: Triangle, src: &View, dst: &View) -> Result {
    work.update(src, dst).each(|row, [], at| {
        let (left, right) = row.split_at_mut(at.index[0].saturating_add(triangle.shift).min(row.len()));
        if triangle.keeps_left { right } else { left }.fill(triangle.fill);
    })
}

/// A row of cosines and then sines for each time step, at frequencies that fall from 1 towards `1 / max_period`.
pub fn timestep_embedding(work: &Work, dims: usize, max_period: f32, steps: &View, dst: &View) -> Result {
    let stage = Stage::new(work, dst);
    let (steps, half) = (stage.values(steps)?, dims / 2);
    work.rows(dst).cost(32).each(|row, [], at| {
        row[2 * half..].fill(0.0);
        for i in 0..half {
            let frequency = (-max_period.ln() * i as f32 / half as f32).exp();
            (row[half + i], row[i]) = (steps[at.index[0]] * frequency).sin_cos();
        }
    })
}
