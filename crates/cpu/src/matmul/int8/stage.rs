//! Unpacks a span of a few rows to memory, on their way into a panel.

use super::Weights;
use super::engine::Engine;
use super::formats::{Coding, Format, PART, SPAN};
use crate::Isa;
use crate::simd::{Bytes, MAX_LANES, Simd, prefetch};
use std::mem::MaybeUninit;
use std::ops::Range;

pub const CODE_WORDS: usize = SPAN / 4;
pub const MAX_WORDS: usize = CODE_WORDS + 32;

/// Four-byte words for each row: the codes, and then for each run its eight scales and its eight biases.
#[repr(align(64))]
pub struct Staged(pub [[f32; MAX_WORDS]; MAX_LANES]);

impl Staged {
    pub fn new() -> Staged {
        Staged([[0.0; MAX_WORDS]; MAX_LANES])
    }

    /// `LANES` words of each row, from `word` on.
    #[inline(always)]
    pub fn square<S: Simd>(&self, s: S, word: usize) -> [S::F32; MAX_LANES] {
        let mut square = [s.zero(); MAX_LANES];
        for row in 0..S::LANES {
            square[row] = s.read(&self.0[row][word..word + S::LANES], 0.0);
        }
        square
    }
}

/// Stages a vector's worth of rows from the start of `rows`. Lanes past the end repeat the last row.
pub fn stage<E: Engine, F: Format>(isa: Isa, weights: &Weights, rows: Range<usize>, span: usize, staged: &mut Staged) {
    let e = E::of(isa);
    e.floats().enable(
        #[inline(always)]
        move || {
            // The compiler cannot see that writing a staged row leaves the originals alone.
            let (weights, span_bytes) = (*weights, F::TYPE.row_bytes(SPAN));
            for (i, words) in staged.0[..E::LANES].iter_mut().enumerate() {
                let rest = &weights.row((rows.start + i).min(rows.end - 1))[span * span_bytes..];
                let ahead = rest.as_ptr().wrapping_add(E::LANES * weights.stride);
                for line in 0..span_bytes.div_ceil(64) {
                    prefetch(ahead.wrapping_add(64 * line));
                }
                match rest.get(..span_bytes) {
                    Some(whole) => unpack::<E, F>(e, whole, words),
                    None if F::TYPE.block_len() < SPAN => unpack::<E, F>(e, rest, words),
                    None => unreachable!("rows are whole blocks"),
                }
            }
        },
    );
}

#[inline(always)]
fn unpack<E: Engine, F: Format>(e: E, span: &[u8], words: &mut [f32; MAX_WORDS]) {
    let b = e.bytes();
    let (codes, factors) = words.split_at_mut(CODE_WORDS);
    let codes = bytemuck::cast_slice_mut(codes);
    let room = &mut MaybeUninit::uninit();
    let decoded = F::decode(b, span, room);
    macro_rules! parts {
        ($($part:literal)*) => {$(
            if span.len() > F::TYPE.row_bytes($part * PART) {
                b.store(e.prepare::<F::Coding>(F::codes(b, decoded, $part)), &mut codes[$part * PART..]);
            }
        )*};
    }
    parts!(0 1 2 3 4 5 6 7);
    for run in 0..F::Coding::RUNS {
        factors[16 * run..][..8].copy_from_slice(&b.to_array(F::scales(b, span, run)));
        if F::Coding::BIASED {
            factors[16 * run + 8..][..8].copy_from_slice(&b.to_array(F::biases(b, span, run)));
        }
    }
}
