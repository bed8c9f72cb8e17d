//! One token at a time, for states that have a row for each element of the output.
//!
//! ```text
//! for each token, for each four rows:
//!     recalled = row · probe                            not for Mamba
//!     row      = row * decay + amount * key             RWKV 7 adds recalled * b
//!     output   = row · query
//! ```
//!
//! - The amount is the value times its gain. A delta net first takes away what it recalled, and its probe is the key
//!   times the decay, so that the row is written only once.
//! - Four rows share each load of the token's vectors, and one sum across lanes. Mamba has few such loads, and
//!   shares only the sum: its state moves faster as one stream than as four.
//! - A token reads the state where the last one left it and writes it where it is wanted, so neither the initial state
//!   nor a snapshot is ever copied. In generation this is one pass over memory, which is all that it costs.

use super::layer::{Head, Layer, Rule, Sizes};
use super::wide::{WIDTH, Wide};
use crate::Isa;
use crate::simd::math::precise_exp;
use crate::simd::{Floats, Simd, dispatch, prefetch};

const ROWS: usize = 4;
/// How far ahead the state is asked for, in floats.
const AHEAD: usize = 1024;
/// The CPU foresees a single stream, and asking further ahead only slows it.
const SCAN_AHEAD: usize = 256;

/// Runs the tokens from `first` on. `scratch` has room for two rows.
pub fn run(isa: Isa, layer: &Layer, head: &Head, first: usize, scratch: &mut [f32]) {
    dispatch!(isa, s => for token in first..layer.sizes.tokens {
        if layer.rule == Rule::Mamba2 { scan_step(s, layer, head, token) } else { step(s, layer, head, token, scratch) }
    })
}

#[inline(always)]
fn scan_step<S: Simd>(s: S, layer: &Layer, head: &Head, token: usize) {
    let ((decay, gain), output) = (layer.gates(head, token), head.output(token));
    let (keys, queries) = (head.key.at(token).as_chunks::<WIDTH>().0, head.query.at(token).as_chunks::<WIDTH>().0);
    let [mut from, mut to] = [token, token + 1].map(|done| layer.state(head.index, head.sequence, done));
    for (group, values) in head.value.at(token).as_chunks::<ROWS>().0.iter().enumerate() {
        let mut sums = [s.zero(); ROWS];
        for (folded, value) in sums.iter_mut().zip(values) {
            let (amount, mut sum) = (Wide::splat(s, value * gain), Wide::splat(s, 0.0));
            for (key, query) in keys.iter().zip(queries) {
                prefetch(from.wrapping_add(SCAN_AHEAD).cast());
                // SAFETY: the head's state has a row as long as the key for each value.
                unsafe {
                    let state = Wide::load(s, from).mul_add(Wide::splat(s, decay), Wide::read(s, key).times(amount));
                    sum = state.mul_add(Wide::read(s, query), sum);
                    state.store(to);
                    (from, to) = (from.add(WIDTH), to.add(WIDTH));
                }
            }
            *folded = sum.folded();
        }
        // SAFETY: the outputs are this head's.
        unsafe { output.cast::<[f32; ROWS]>().add(group).write(s.sum_each(sums)) };
    }
}

/// For a delta net and RWKV 7.
#[inline(always)]
fn step<S: Simd>(s: S, layer: &Layer, head: &Head, token: usize, scratch: &mut [f32]) {
    let (rule, Sizes { depth, len, .. }) = (layer.rule, layer.sizes);
    let (key, query, value) = (head.key.at(token), head.query.at(token), head.value.at(token));
    let (decay, probe, gain) = if rule == Rule::Rwkv7 {
        (head.decay.at(token), head.probe.at(token), 1.0)
    } else {
        let ((shared, gain), logs) = (layer.gates(head, token), head.decay.at(token));
        let (decay, probe) = scratch[..2 * depth].split_at_mut(depth);
        for at in (0..depth).step_by(S::LANES) {
            // SAFETY: these rows are `depth` long, which is whole vectors.
            unsafe {
                let factors =
                    if logs.len() == depth { precise_exp(s, s.load(logs.as_ptr().add(at))) } else { s.splat(shared) };
                factors.store(decay.as_mut_ptr().add(at));
                (factors * s.load(key.as_ptr().add(at))).store(probe.as_mut_ptr().add(at));
            }
        }
        (&*decay, &*probe, gain)
    };
    let (from, to) = (layer.state(head.index, head.sequence, token), layer.state(head.index, head.sequence, token + 1));
    let (output, b) = (head.output(token), head.gain.at(token));
    let ahead = if head.has_next { AHEAD } else { 0 };
    for (row, values) in (0..len).step_by(ROWS).zip(value.as_chunks::<ROWS>().0) {
        // SAFETY: the four rows and their outputs are this head's, and the token's vectors are `depth` long.
        unsafe {
            let rows = Rows { from: from.add(row * depth), to: to.add(row * depth), depth, ahead };
            let recalled = rows.dot(s, probe);
            let sums = if rule == Rule::Rwkv7 {
                rows.update(s, decay, [(*values, key), (recalled, b)], query)
            } else {
                let amounts = std::array::from_fn(|i| (values[i] - recalled[i]) * gain);
                rows.update(s, decay, [(amounts, key)], query)
            };
            output.add(row).cast::<[f32; ROWS]>().write(sums.map(|sum| sum * layer.scale));
        }
    }
}

/// Four rows, before and after a token. Its functions need valid rows, and vectors of the same length.
struct Rows {
    from: *const f32,
    to: *mut f32,
    depth: usize,
    ahead: usize,
}

impl Rows {
    #[inline(always)]
    unsafe fn dot<S: Simd>(&self, s: S, probe: &[f32]) -> [f32; ROWS] {
        let mut sums = [Wide::splat(s, 0.0); ROWS];
        for at in (0..self.depth / WIDTH).map(|line| line * WIDTH) {
            // SAFETY: the caller's promise.
            unsafe {
                let probe = Wide::load(s, probe.as_ptr().add(at));
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = Wide::load(s, self.from.add(row * self.depth + at)).mul_add(probe, *sum);
                }
            }
        }
        s.sum_each([sums[0].folded(), sums[1].folded(), sums[2].folded(), sums[3].folded()])
    }

    /// Decays the rows, adds each term's vector in that row's amount, and gives their products with `query`.
    #[inline(always)]
    unsafe fn update<S: Simd, const TERMS: usize>(
        &self,
        s: S,
        decay: &[f32],
        terms: [([f32; ROWS], &[f32]); TERMS],
        query: &[f32],
    ) -> [f32; ROWS] {
        let mut sums = [s.zero(); ROWS];
        for at in (0..self.depth / S::LANES).map(|vector| vector * S::LANES) {
            for line in 0..ROWS * S::LANES / WIDTH {
                prefetch(self.from.wrapping_add(self.ahead + ROWS * at + line * WIDTH).cast());
            }
            // SAFETY: the caller's promise.
            unsafe {
                let (decay, query) = (s.load(decay.as_ptr().add(at)), s.load(query.as_ptr().add(at)));
                // Every load comes before any store, which the compiler must assume to overlap it.
                let mut states = [s.zero(); ROWS];
                for (row, state) in states.iter_mut().enumerate() {
                    let mut added = s.load(terms[0].1.as_ptr().add(at)) * s.splat(terms[0].0[row]);
                    for (amounts, vector) in &terms[1..] {
                        added = s.load(vector.as_ptr().add(at)).mul_add(s.splat(amounts[row]), added);
                    }
                    *state = s.load(self.from.add(row * self.depth + at)).mul_add(decay, added);
                }
                for (row, (state, sum)) in states.iter().zip(&mut sums).enumerate() {
                    state.store(self.to.add(row * self.depth + at));
                    *sum = state.mul_add(query, *sum);
                }
            }
        }
        s.sum_each(sums)
    }
}
