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
//! - Decays are only ever multiplied, so a strong one cannot overflow. Their products drop to 0 before they get slow.
//! - The sums over earlier tokens stop at the diagonal, so a NaN does not reach the tokens before it.
//! - The heads of a band share the packed keys and queries, and their products with each other.

use super::layer::{Head, Layer, Rule, Sizes};
use super::squares::{Wanted, add_product, product};
use super::strip::{Strip, Weights};
use super::wide::{Square, WIDTH, Wide, transpose};
use crate::Isa;
use crate::simd::{Simd, dispatch, prefetch};
use bytemuck::{Pod, Zeroable};
use std::array;
use std::ops::Range;

/// A weaker factor than this counts as 0. It leaves room to multiply by small values without becoming subnormal.
const FORGOTTEN: f32 = 1e-24;
/// The most floats of state in a band, unless one head has more. They stay in the second-level cache.
const BAND_STATE: usize = 32 << 10;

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
    size_of::<Room>() / size_of::<f32>() + 3 * WIDTH * layer.sizes.depth + widest_band(layer) * layer.sizes.state_len()
}

pub fn run(isa: Isa, layer: &Layer, band: Range<usize>, sequence: usize, scratch: &mut [f32]) {
    let (Sizes { depth, len, .. }, tokens) = (layer.sizes, token_count(layer));
    let (squares, first) = (depth / WIDTH, layer.head(band.start, sequence));
    let (room, scratch) = scratch.split_at_mut(size_of::<Room>() / size_of::<f32>());
    let Room { overlaps, weights, strip } = bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(room));
    let (packed, states) =
        bytemuck::cast_slice_mut::<f32, Square>(&mut scratch[..3 * WIDTH * depth + band.len() * len * depth])
            .split_at_mut(3 * squares);
    // Leftovers above the diagonal might be subnormal, which is slow on some CPUs.
    *overlaps = Overlaps::zeroed();
    // Where a square starts among the rows of the band's states.
    let place = |square: usize| (square / squares * depth + square % squares) * WIDTH;
    let (from, to) = (layer.state(band.start, sequence, 0), layer.state(band.start, sequence, tokens));
    dispatch!(isa, s => {
        for (i, square) in states.iter_mut().enumerate() {
            // SAFETY: the square lies in the band's states.
            unsafe { transpose(s, (from.add(place(i)), depth), (square.as_mut_ptr().cast(), WIDTH)) };
        }
        for start in (0..tokens).step_by(WIDTH) {
            let chunk = Chunk::pack(s, layer, &first, start, packed, overlaps);
            for (head, state) in band.clone().zip(states.chunks_exact_mut(len / WIDTH * squares)) {
                let head = &layer.head(head, sequence);
                chunk.weigh(s, layer, head, weights);
                chunk.advance(s, layer, head, weights, strip, state);
            }
        }
        for (i, square) in states.iter().enumerate() {
            // SAFETY: as above, and only this thread has the band.
            unsafe { transpose(s, (square.as_ptr().cast(), WIDTH), (to.add(place(i)), depth)) };
        }
    })
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Room {
    overlaps: Overlaps,
    weights: Weights,
    strip: Strip,
}

/// The products of each token's key and query with the keys up to its own.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Overlaps {
    key_by_key: Square,
    query_by_key: Square,
}

/// What a band's heads share. Squares have a row for each token, except those of `turned_keys`.
struct Chunk<'a> {
    start: usize,
    keys: &'a [Square],
    queries: &'a [Square],
    turned_keys: &'a [Square],
    overlaps: &'a Overlaps,
}

impl<'a> Chunk<'a> {
    #[inline(always)]
    fn pack<S: Simd>(
        s: S,
        layer: &Layer,
        head: &Head,
        start: usize,
        packed: &'a mut [Square],
        overlaps: &'a mut Overlaps,
    ) -> Chunk<'a> {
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
        if layer.rule == Rule::Delta {
            product(s, &mut overlaps.key_by_key, keys, turned_keys, Wanted::UpToDiagonal);
        }
        product(s, &mut overlaps.query_by_key, queries, turned_keys, Wanted::UpToDiagonal);
        Chunk { start, keys, queries, turned_keys, overlaps }
    }

    #[inline(always)]
    fn weigh<S: Simd>(&self, s: S, layer: &Layer, head: &Head, weights: &mut Weights) {
        let gates: [_; WIDTH] = array::from_fn(|t| layer.gates(head, self.start + t));
        let positions = Wide::read(s, &array::from_fn::<_, WIDTH, _>(|t| t as f32));
        let (mut left, mut fade) = (1.0, Wide::splat(s, 1.0));
        for (t, (decay, gain)) in gates.into_iter().enumerate() {
            left = if left * decay < FORGOTTEN { 0.0 } else { left * decay };
            (weights.left[t], weights.gains[t]) = (left, gain);
            fade = fade.times(Wide::splat(s, decay));
            fade = fade.select_below(Wide::splat(s, FORGOTTEN), Wide::splat(s, 0.0), fade);
            fade = positions.select_below(Wide::splat(s, t as f32), fade, Wide::splat(s, 1.0));
            fade.times(Wide::read(s, &self.overlaps.key_by_key[t])).write(&mut weights.recalls[t]);
            fade.times(Wide::read(s, &self.overlaps.query_by_key[t])).write(&mut weights.reads[t]);
        }
        fade.write(&mut weights.last_fade);
    }

    #[inline(always)]
    fn advance<S: Simd>(
        &self,
        s: S,
        layer: &Layer,
        head: &Head,
        weights: &Weights,
        strip: &mut Strip,
        state: &mut [Square],
    ) {
        let values: [_; WIDTH] = array::from_fn(|t| head.value.at(self.start + t)[..layer.sizes.len].as_ptr());
        let outputs: [_; WIDTH] = array::from_fn(|t| head.output(self.start + t));
        for (column, state) in (0..layer.sizes.len).step_by(WIDTH).zip(state.chunks_exact_mut(self.keys.len())) {
            // A head's rows lie too far apart for the CPU to foresee them.
            for t in 0..WIDTH {
                prefetch(values[t].wrapping_add(column).cast());
                prefetch(outputs[t].wrapping_add(column).cast());
            }
            product(s, &mut strip.read_before, self.queries, state, Wanted::All);
            // SAFETY: the rows are whole strips, and the outputs are this head's.
            unsafe {
                if layer.rule == Rule::Delta {
                    product(s, &mut strip.amounts, self.keys, state, Wanted::All);
                    strip.find_amounts::<S, true>(s, weights, (&values, column));
                } else {
                    strip.find_amounts::<S, false>(s, weights, (&values, column));
                }
                strip.write_outputs(s, weights, layer.scale, (&outputs, column));
            }
            for (square, keys) in state.iter_mut().zip(self.turned_keys) {
                add_product(s, square, weights.left[WIDTH - 1], keys, &strip.faded);
            }
        }
    }
}
