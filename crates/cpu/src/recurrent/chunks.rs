//! Sixteen tokens at a time, as matrix products, for layers in which a head has one factor of decay for each token.
//!
//! With S for the state before the chunk, `left[t]` for the decay from then until token t, and `fade[t][s]` for the
//! decay from token s until token t:
//!
//! ```text
//! for each chunk, for each head of the band, for each strip of sixteen outputs:
//!     for each token t:
//!         recalled  = left[t] * key[t]·S   + Σ(s < t) fade[t][s] * key[t]·key[s]   * amount[s]     0 for Mamba
//!         amount[t] = gain[t] * (value[t] - recalled)
//!         output[t] = left[t] * query[t]·S + Σ(s ≤ t) fade[t][s] * query[t]·key[s] * amount[s]
//!     S = left[last] * S + Σ(s) key[s] ⊗ fade[last][s] * amount[s]
//! ```
//!
//! - The state is decayed, rounded and stored once for a chunk and not for each token. That leaves three multiply-adds
//!   of four for a delta net, and two of three for Mamba.
//! - It is held transposed, in squares, so nothing is summed across lanes and every product is one small function.
//!   Summing a square at a time also rounds less than one long sum would.
//! - Decays are only ever multiplied, so a strong one cannot overflow. Their products drop to 0 before they get slow.
//! - The sums over earlier tokens stop at the diagonal, so a NaN does not reach the tokens before it.
//! - The heads of a band share the packed keys and queries, and their products with each other.

use super::layer::{Head, Layer, Rule, Sizes};
use super::wide::{Line, Square, WIDTH, Wide, transpose};
use crate::Isa;
use crate::simd::{Simd, dispatch, prefetch};
use std::array;
use std::hint::black_box;
use std::ops::Range;

/// A weaker factor than this counts as 0. It leaves room to multiply by small values without becoming subnormal.
const FORGOTTEN: f32 = 1e-24;
/// The most floats of state in a band, unless one head has more. They stay in the second-level cache.
const BAND_STATE: usize = 32 << 10;
const ZEROS: Square = [[0.0; WIDTH]; WIDTH];

/// How many of the first tokens this kernel takes. It makes no state but its last.
pub fn token_count(layer: &Layer) -> usize {
    let has_one_decay = matches!(layer.rule, Rule::Mamba2 | Rule::Delta) && layer.decay.row_len() == 1;
    let tokens = (layer.sizes.tokens + 1).saturating_sub(layer.kept);
    if has_one_decay && layer.sizes.len.is_multiple_of(WIDTH) { tokens / WIDTH * WIDTH } else { 0 }
}

pub fn widest_band(layer: &Layer) -> usize {
    (BAND_STATE / layer.sizes.state_len()).clamp(1, layer.group)
}

pub fn scratch_len(layer: &Layer) -> usize {
    3 * WIDTH * layer.sizes.depth + widest_band(layer) * layer.sizes.state_len()
}

pub fn run(isa: Isa, layer: &Layer, band: Range<usize>, sequence: usize, scratch: &mut [f32]) {
    let (Sizes { depth, len, .. }, tokens) = (layer.sizes, token_count(layer));
    let (squares, first) = (depth / WIDTH, layer.head(band.start, sequence));
    let (packed, states) = bytemuck::cast_slice_mut::<f32, Square>(scratch).split_at_mut(3 * squares);
    let states = &mut states[..band.len() * len / WIDTH * squares];
    // Where a square starts among the rows of the band's states.
    let place = |square: usize| (square / squares * depth + square % squares) * WIDTH;
    let (from, to) = (layer.state(band.start, sequence, 0), layer.state(band.start, sequence, tokens));
    dispatch!(isa, s => {
        for (i, square) in states.iter_mut().enumerate() {
            // SAFETY: the square lies in the band's states.
            unsafe { transpose(s, (from.add(place(i)), depth), (square.as_mut_ptr().cast(), WIDTH)) };
        }
        for start in (0..tokens).step_by(WIDTH) {
            let chunk = Chunk::pack(s, layer, &first, start, packed);
            for (head, state) in band.clone().zip(states.chunks_exact_mut(len / WIDTH * squares)) {
                chunk.advance(s, layer, &layer.head(head, sequence), state);
            }
        }
        for (i, square) in states.iter().enumerate() {
            // SAFETY: as above, and only this thread has the band.
            unsafe { transpose(s, (square.as_ptr().cast(), WIDTH), (to.add(place(i)), depth)) };
        }
    })
}

/// What a band's heads share. Squares have a row for each token, except those of `turned_keys`.
struct Chunk<'a> {
    start: usize,
    keys: &'a [Square],
    queries: &'a [Square],
    turned_keys: &'a [Square],
    key_by_key: Square,
    query_by_key: Square,
}

impl<'a> Chunk<'a> {
    #[inline(always)]
    fn pack<S: Simd>(s: S, layer: &Layer, head: &Head, start: usize, packed: &'a mut [Square]) -> Chunk<'a> {
        let (keys, rest) = packed.split_at_mut(packed.len() / 3);
        let (queries, turned_keys) = rest.split_at_mut(keys.len());
        for (squares, track) in [(&mut *keys, &head.key), (&mut *queries, &head.query)] {
            for token in 0..WIDTH {
                for (square, line) in squares.iter_mut().zip(track.at(start + token).as_chunks().0) {
                    square[token] = *line;
                }
            }
        }
        for (square, turned) in keys.iter().zip(&mut *turned_keys) {
            // SAFETY: both are squares.
            unsafe { transpose(s, (square.as_ptr().cast(), WIDTH), (turned.as_mut_ptr().cast(), WIDTH)) };
        }
        let key_by_key = if layer.rule == Rule::Delta { product(s, keys, turned_keys) } else { ZEROS };
        Chunk { start, keys, queries, turned_keys, key_by_key, query_by_key: product(s, queries, turned_keys) }
    }

    #[inline(always)]
    fn advance<S: Simd>(&self, s: S, layer: &Layer, head: &Head, state: &mut [Square]) {
        let (is_delta, last) = (layer.rule == Rule::Delta, WIDTH - 1);
        let Weights { left, gains, last_fade, recalls, reads } = &self.weigh(s, layer, head);
        let mut amounts = ZEROS;
        for (strip, state) in state.chunks_exact_mut(self.keys.len()).enumerate() {
            let column = strip * WIDTH;
            // A head's rows lie too far apart for the CPU to foresee them.
            for token in self.start..self.start + WIDTH {
                prefetch(head.value.at(token).as_ptr().wrapping_add(column).cast());
                prefetch(head.output(token).wrapping_add(column).cast());
            }
            if is_delta {
                amounts = product(s, self.keys, state);
            }
            let read_before = product(s, self.queries, state);
            for t in 0..WIDTH {
                let (mut recalled, mut read) = (Wide::splat(s, 0.0), Wide::splat(s, 0.0));
                let mut amount = Wide::read(s, &head.value.at(self.start + t)[column..]);
                for earlier in 0..t {
                    let amount = Wide::read(s, &amounts[earlier]);
                    read = amount.mul_add(Wide::splat(s, reads[t][earlier]), read);
                    if is_delta {
                        recalled = amount.mul_add(Wide::splat(s, recalls[t][earlier]), recalled);
                    }
                }
                if is_delta {
                    recalled = Wide::read(s, &amounts[t]).mul_add(Wide::splat(s, left[t]), recalled);
                    amount = recalled.mul_add(Wide::splat(s, -1.0), amount);
                }
                amount = amount.times(Wide::splat(s, gains[t]));
                amount.write(&mut amounts[t]);
                read = amount.mul_add(Wide::splat(s, reads[t][t]), read);
                read = Wide::read(s, &read_before[t]).mul_add(Wide::splat(s, left[t]), read);
                // SAFETY: the outputs are this head's.
                unsafe { read.times(Wide::splat(s, layer.scale)).store(head.output(self.start + t).add(column)) };
            }
            for (amount, &fade) in amounts.iter_mut().zip(last_fade) {
                Wide::read(s, amount).times(Wide::splat(s, fade)).write(amount);
            }
            for (square, keys) in state.iter_mut().zip(self.turned_keys) {
                add_product(s, square, left[last], keys, &amounts);
            }
        }
    }

    #[inline(always)]
    fn weigh<S: Simd>(&self, s: S, layer: &Layer, head: &Head) -> Weights {
        let gates: [_; WIDTH] = array::from_fn(|t| layer.gates(head, self.start + t));
        let line = [0.0; WIDTH];
        let mut weights = Weights { left: line, gains: line, last_fade: line, recalls: ZEROS, reads: ZEROS };
        let positions = Wide::read(s, &array::from_fn::<_, WIDTH, _>(|t| t as f32));
        let (mut left, mut fade) = (1.0, Wide::splat(s, 1.0));
        for (t, (decay, gain)) in gates.into_iter().enumerate() {
            left = if left * decay < FORGOTTEN { 0.0 } else { left * decay };
            (weights.left[t], weights.gains[t]) = (left, gain);
            fade = fade.times(Wide::splat(s, decay));
            fade = fade.select_below(Wide::splat(s, FORGOTTEN), Wide::splat(s, 0.0), fade);
            fade = positions.select_below(Wide::splat(s, t as f32), fade, Wide::splat(s, 1.0));
            fade.times(Wide::read(s, &self.key_by_key[t])).write(&mut weights.recalls[t]);
            fade.times(Wide::read(s, &self.query_by_key[t])).write(&mut weights.reads[t]);
        }
        fade.write(&mut weights.last_fade);
        weights
    }
}

/// What one head's gates make of a chunk.
struct Weights {
    left: Line,
    gains: Line,
    last_fade: Line,
    /// How much of each earlier token's amount a token's key recalls, and how much its query reads.
    recalls: Square,
    reads: Square,
}

/// A row of squares times a column of them.
#[inline(always)]
fn product<S: Simd>(s: S, row: &[Square], column: &[Square]) -> Square {
    let mut sum = ZEROS;
    for (a, b) in row.iter().zip(column) {
        add_product(s, &mut sum, 1.0, a, b);
    }
    sum
}

/// `sum = keep * sum + a × b`
#[inline(always)]
fn add_product<S: Simd>(s: S, sum: &mut Square, keep: f32, a: &Square, b: &Square) {
    #[cfg(target_arch = "aarch64")]
    if S::REGISTERS == crate::simd::Neon::REGISTERS {
        return super::square_neon::add_product(sum, keep, a, b);
    }
    s.enable(
        #[inline(always)]
        move || {
            // Given the count, the compiler unrolls the terms and finishes one sum before the next, at half the speed.
            let terms = &b[..black_box(WIDTH)];
            // Half of the registers hold sums.
            let rows = (S::REGISTERS / 2 * S::LANES / WIDTH).min(WIDTH / 2);
            for (sum, a) in sum.chunks_exact_mut(rows).zip(a.chunks_exact(rows)) {
                let mut tile = [Wide::splat(s, 0.0); WIDTH / 2];
                for row in 0..rows {
                    tile[row] = Wide::read(s, &b[0]).times(Wide::splat(s, a[row][0]));
                }
                for (i, b) in terms.iter().enumerate().skip(1) {
                    let b = Wide::read(s, b);
                    for row in 0..rows {
                        tile[row] = b.mul_add(Wide::splat(s, a[row][i]), tile[row]);
                    }
                }
                for row in 0..rows {
                    Wide::read(s, &sum[row]).mul_add(Wide::splat(s, keep), tile[row]).write(&mut sum[row]);
                }
            }
        },
    )
}
