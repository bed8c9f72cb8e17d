//! The convolution with a channel in each lane.

use crate::Isa;
use crate::recurrent::wide::{WIDTH, Wide};
use crate::simd::{Floats, Simd, dispatch, prefetch};
use std::array::from_fn;
use std::slice;

/// Channels in a tile. Its rows fit the first-level cache.
pub const TILE: usize = 256;

pub type Row = [f32; TILE];

/// A tile's channels for each token. They lie too far apart for the CPU to foresee them.
#[derive(Clone, Copy)]
pub struct Stream {
    pub first: *mut f32,
    /// In bytes.
    pub stride: usize,
}

impl Stream {
    #[inline(always)]
    fn at(self, token: usize) -> *mut f32 {
        self.first.wrapping_byte_add(token.wrapping_mul(self.stride))
    }
}

/// Deals `values` out to the rows in turn. With the usual counts spelt out, the compiler does so in vectors.
pub fn spread(isa: Isa, values: &[f32], rows: &mut [Row]) {
    #[inline(always)]
    fn deal(values: &[f32], rows: &mut [Row], count: usize) {
        let rows = &mut rows[..count];
        for (channel, values) in (0..TILE).zip(values.chunks_exact(count)) {
            for i in 0..count {
                rows[i][channel] = values[i];
            }
        }
    }
    dispatch!(isa, _s => match rows.len() {
        2 => deal(values, rows, 2),
        3 => deal(values, rows, 3),
        4 => deal(values, rows, 4),
        count => deal(values, rows, count),
    });
    // The last vector's spare lanes must hold no leftovers, which could be subnormal and slow.
    let channels = values.len() / rows.len();
    rows.iter_mut().for_each(|row| row[channels..channels.next_multiple_of(WIDTH)].fill(0.0));
}

/// The reverse of [`spread`], for all but one of a ring's rows, from `oldest` on.
pub fn gather(isa: Isa, ring: &[Row], oldest: usize, values: &mut [f32]) {
    #[inline(always)]
    fn collect<const COUNT: usize>(ring: &[Row], oldest: usize, values: &mut [f32]) {
        let rows: [&Row; COUNT] = from_fn(|i| &ring[(oldest + i) % (COUNT + 1)]);
        for (channel, values) in (0..TILE).zip(values.as_chunks_mut::<COUNT>().0) {
            *values = rows.map(|row| row[channel]);
        }
    }
    match ring.len() - 1 {
        2 => dispatch!(isa, _s => collect::<2>(ring, oldest, values)),
        3 => dispatch!(isa, _s => collect::<3>(ring, oldest, values)),
        count => {
            for (i, row) in ring.iter().cycle().skip(oldest).take(count).enumerate() {
                values.chunks_exact_mut(count).zip(row).for_each(|(values, &value)| values[i] = value);
            }
        }
    }
}

/// `out = Σ weights[tap] * ring[oldest + tap]`, going round the ring.
pub fn weigh(isa: Isa, weights: &[Row], ring: &[Row], oldest: usize, out: &mut [f32]) {
    #[inline(always)]
    fn weigh_rows<S: Simd>(s: S, weights: &[Row], ring: &[Row], oldest: usize, out: &mut [f32], taps: usize) {
        let (weights, ring, oldest) = (&weights[..taps], &ring[..taps], oldest % taps);
        for (line, out) in (0..TILE / WIDTH).zip(out.chunks_mut(WIDTH)) {
            let (mut sum, mut slot) = (Wide::splat(s, 0.0), oldest);
            for weights in weights {
                sum = Wide::read(s, &ring[slot][line * WIDTH..]).mul_add(Wide::read(s, &weights[line * WIDTH..]), sum);
                slot = if slot + 1 < taps { slot + 1 } else { 0 };
            }
            if out.len() == WIDTH {
                sum.write(out);
            } else {
                let mut last = [0.0; WIDTH];
                sum.write(&mut last);
                out.copy_from_slice(&last[..out.len()]);
            }
        }
    }
    assert!(out.len() <= TILE);
    // With the usual counts spelt out, the compiler finds the rows once.
    dispatch!(isa, s => match weights.len() {
        3 => weigh_rows(s, weights, ring, oldest, out, 3),
        4 => weigh_rows(s, weights, ring, oldest, out, 4),
        taps => weigh_rows(s, weights, ring, oldest, out, taps),
    })
}

/// Puts each token's input in the ring, and writes its output. The ring starts with the history, oldest first.
///
/// # Safety
/// The input and the output have `len` channels for each token, and are the same or lie apart. Nothing else writes them.
pub unsafe fn convolve(
    isa: Isa,
    weights: &[Row],
    ring: &mut [Row],
    [len, tokens]: [usize; 2],
    input: Stream,
    out: Stream,
) {
    let taps = weights.len();
    let in_turns = if matches!(taps, 3 | 4) && len.is_multiple_of(WIDTH) { tokens / taps * taps } else { 0 };
    // SAFETY: the caller's promise.
    unsafe {
        for first in (0..in_turns).step_by(taps) {
            let ends = |i: usize| (input.at(first + i).cast_const(), out.at(first + i));
            let ahead = [input, out].map(|rows| if first + taps < tokens { rows.stride.wrapping_mul(taps) } else { 0 });
            match taps {
                3 => dispatch!(isa, s => take_turn::<_, 3>(s, weights, ring, len, from_fn(ends), ahead)),
                _ => dispatch!(isa, s => take_turn::<_, 4>(s, weights, ring, len, from_fn(ends), ahead)),
            }
        }
        for token in in_turns..tokens {
            for at in (0..if token + 2 < tokens { len } else { 0 }).step_by(WIDTH) {
                [input, out].iter().for_each(|rows| prefetch(rows.at(token + 2).add(at).cast()));
            }
            ring[(token + taps - 1) % taps][..len].copy_from_slice(slice::from_raw_parts(input.at(token), len));
            weigh(isa, weights, ring, token % taps, slice::from_raw_parts_mut(out.at(token), len));
        }
    }
}

/// Takes as many tokens as there are taps, after which the ring is as it began. So the sums can read their inputs from
/// registers. `ahead` has the bytes to the next turn's inputs and outputs.
///
/// # Safety
/// Each token's input and output are good for `len` channels, which are whole lines. They are the same or lie apart.
#[inline(always)]
unsafe fn take_turn<S: Simd, const TAPS: usize>(
    s: S,
    weights: &[Row],
    ring: &mut [Row],
    len: usize,
    tokens: [(*const f32, *mut f32); TAPS],
    ahead: [usize; 2],
) {
    let (weights, history) = (&weights[..TAPS], &mut ring[..TAPS - 1]);
    for line in (0..len.min(TILE) / WIDTH).map(|line| line * WIDTH) {
        // Rows can share a cache set, so each line is read whole.
        let mut lines = [Wide::splat(s, 0.0); TAPS];
        for (values, (from, to)) in lines.iter_mut().zip(tokens) {
            // SAFETY: the caller's promise.
            *values = unsafe { Wide::load(s, from.add(line)) };
            prefetch(from.wrapping_add(line).wrapping_byte_add(ahead[0]).cast());
            prefetch(to.wrapping_add(line).wrapping_byte_add(ahead[1]).cast());
        }
        for vector in 0..WIDTH / S::LANES {
            let at = line + vector * S::LANES..line + (vector + 1) * S::LANES;
            let mut window = [[s.zero(); TAPS]; 2];
            let window = window.as_flattened_mut();
            for i in 0..TAPS - 1 {
                window[i] = s.read(&history[i][at.clone()], 0.0);
            }
            for i in 0..TAPS {
                window[TAPS - 1 + i] = lines[i].0[vector];
            }
            let mut sums = [s.zero(); TAPS];
            for (tap, weights) in weights.iter().enumerate() {
                let weight = s.read(&weights[at.clone()], 0.0);
                for i in 0..TAPS {
                    sums[i] = window[i + tap].mul_add(weight, if tap == 0 { s.addend(&[0.0; 4]) } else { sums[i] });
                }
            }
            for i in 0..TAPS - 1 {
                s.write(window[TAPS + i], &mut history[i][at.clone()]);
            }
            for (sum, (_, to)) in sums.into_iter().zip(tokens) {
                // SAFETY: the caller's promise.
                unsafe { sum.store(to.add(at.start)) };
            }
        }
    }
}
