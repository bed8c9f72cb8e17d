//! Plain attention: one query at a time, with all of its scores at hand.

use super::problem::{Problem, Query};
use crate::work::Work;
use crate::{Isa, Result};

pub fn attend(work: &Work, problem: &Problem, is_wanted: impl Fn(Query) -> bool + Sync) -> Result {
    let cell_len = problem.key_len + problem.value_len;
    work.split_with(problem.q.row_count(), problem.cells * cell_len, 2 * cell_len + problem.cells, |rows, scratch| {
        let queries = rows.map(|row| problem.q.row_index(row)).filter(|&query| is_wanted(query));
        queries.for_each(|query| attend_one(problem, query, scratch));
    })
}

fn attend_one(problem: &Problem, query: Query, scratch: &mut [f32]) {
    let Problem { k, v, params, key_len, value_len, cells, .. } = *problem;
    let (q_row, scratch) = scratch.split_at_mut(key_len);
    let (k_row, scratch) = scratch.split_at_mut(key_len);
    let (v_row, scratch) = scratch.split_at_mut(value_len);
    let (out, scratch) = scratch.split_at_mut(value_len);
    let scores = &mut scratch[..cells];

    problem.q.read_row(Isa::PORTABLE, query, q_row);
    match problem.mask_row(query) {
        Some(mask) => mask.read_row(Isa::PORTABLE, [0; 3], scores),
        None => scores.fill(0.0),
    }
    let (slope, sink) = (problem.slope(query), problem.sink(query));
    for (cell, score) in scores.iter_mut().enumerate().filter(|(_, mask)| **mask != f32::NEG_INFINITY) {
        k.read_row(Isa::PORTABLE, problem.cache_index(k, query, cell), k_row);
        let dot: f64 = q_row.iter().zip(&*k_row).map(|(&q, &k)| f64::from(q) * f64::from(k)).sum();
        let scaled = dot as f32 * params.scale;
        let capped = if params.softcap == 0.0 { scaled } else { params.softcap * (scaled / params.softcap).tanh() };
        *score = capped + slope * *score;
    }

    let max = scores.iter().copied().fold(sink.max(f32::MIN), f32::max);
    let mut total = f64::from((sink - max).exp());
    out.fill(0.0);
    for (cell, score) in scores.iter().enumerate().filter(|(_, score)| **score != f32::NEG_INFINITY) {
        let weight = (score - max).exp();
        total += f64::from(weight);
        v.read_row(Isa::PORTABLE, problem.cache_index(v, query, cell), v_row);
        out.iter_mut().zip(&*v_row).for_each(|(out, value)| *out += weight * value);
    }
    if total != 0.0 {
        out.iter_mut().for_each(|out| *out /= total as f32);
    }
    problem.write(query, out);
}
