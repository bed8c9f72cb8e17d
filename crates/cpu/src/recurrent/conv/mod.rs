//! The short convolution over time that comes before a scan. Each channel has a few taps of its own.
//!
//! Its output has a row for each token, but its kernels, its history and the plain op's input have one for each channel.
//!
//! ```text
//! across channels, for each tile of them:                                                  across.rs
//!     spread the kernels and the history into a row for each tap
//!     for each token: put its input in place of the oldest row; output = Σ weights[tap] * rows[tap]
//!     gather the last rows into the new history
//! along time, for each square of sixteen channels and tokens:                              along.rs
//!     line[channel] = Σ weight[channel][tap] * input[channel][tap..]; transpose the lines into the output
//! ```
//!
//! - Across channels, a long input is never transposed. A tile reads each input before it writes that token's output,
//!   and its history before the new one, so both can be updated where they lie.
//! - Along time is for the plain op's prompts, which come transposed. One transposition serves all the taps.

mod across;
mod along;

use super::reference;
use super::wide::WIDTH;
use crate::error::ensure_fit;
use crate::ops::copy;
use crate::rows::Stage;
use crate::simd::dispatch;
use crate::work::Work;
use crate::{Result, View};
use across::{Row, Stream, TILE, convolve, gather, spread, weigh};
use along::along_time;
use std::ops::Range;
use std::{ptr, slice};

/// Channels in a tile along time.
const NARROW_TILE: usize = 64;
/// With more, a tile's scratch would not be small.
const MAX_TAPS: usize = 64;

type TileBody<'a> = &'a (dyn Fn(Range<usize>, usize, &mut [Row]) + Sync);

/// Joining a history to an input, keeping the end of that as the new history, and convolving it. All are aligned `f32`.
pub struct ShortConv {
    /// `[taps - 1, channels, sequences]`, contiguous.
    pub history: View,
    /// `[channels, tokens, sequences]`, with dense rows.
    pub input: View,
    /// `[taps, channels]`, contiguous.
    pub kernels: View,
    /// Like `history`, and either exactly its memory or apart from everything here.
    pub new_history: View,
    /// Contiguous room for `history` and `input`, apart from everything here.
    pub spare: View,
    /// `[channels, tokens, sequences]`, contiguous. It may overlap `input` and `history` in any way.
    pub dst: View,
}

pub fn short_conv(work: &Work, conv: &ShortConv) -> Result {
    let ShortConv { mut history, mut input, kernels, new_history, spare, dst } = *conv;
    let (taps, [channels, tokens, sequences, _]) = (kernels.row_len(), dst.shape());
    ensure_fit(
        taps > 0 && kernels.shape() == [taps, channels, 1, 1] && input.shape() == [channels, tokens, sequences, 1],
    )?;
    ensure_fit(history.shape() == [taps - 1, channels, sequences, 1] && new_history.shape() == history.shape())?;
    ensure_fit([history, kernels, new_history, dst].iter().all(|view| view.is_contiguous() && view.has_f32_rows()))?;
    ensure_fit(dst.shape() == input.shape() && input.has_f32_rows() && spare.has_f32_rows())?;
    let is_tangled = dst.overlaps(&kernels) || [dst, input, kernels].iter().any(|view| view.overlaps(&new_history));
    if work.use_reference || is_tangled || !(2..=MAX_TAPS).contains(&taps) {
        let joined = spare.reshaped([taps - 1 + tokens, channels, sequences, 1])?;
        copy(work, &input.transposed(), &joined.narrowed(0, taps - 1..taps - 1 + tokens))?;
        if taps > 1 {
            copy(work, &history, &joined.narrowed(0, 0..taps - 1))?;
            copy(work, &joined.narrowed(0, tokens..taps - 1 + tokens), &new_history)?;
        }
        return causal_conv(work, &joined, &kernels, &dst);
    }
    let set_aside = |view: &View, start: usize| {
        let aside = spare.part(start, view.shape())?;
        copy(work, view, &aside).map(|()| aside)
    };
    if dst.overlaps(&history) {
        history = set_aside(&history, 0)?;
    }
    if dst.overlaps(&input) && !(dst.data() == input.data() && input.is_contiguous()) {
        input = set_aside(&input, history.element_count())?;
    }
    work.name_kernel("across channels");
    let (isa, cost) = (work.isa, (taps + 2 * tokens) * TILE);
    for_each_tile(work, &dst, TILE, cost, 2 * taps, &|tile, sequence, rows| {
        let (weights, ring) = rows.split_at_mut(taps);
        // SAFETY: only this tile writes its part of the history and of the output, and not while a slice of them lives.
        unsafe {
            spread(isa, &*rows_of(&kernels, &tile, 0), weights);
            spread(isa, &*rows_of(&history, &tile, sequence), &mut ring[..taps - 1]);
            let [input, dst] = [input, dst].map(|view| Stream {
                first: view.row_ptr([0, sequence, 0]).cast::<f32>().wrapping_add(tile.start),
                stride: view.strides()[1],
            });
            convolve(isa, weights, ring, [tile.len(), tokens], input, dst);
            gather(isa, ring, tokens % taps, &mut *rows_of(&new_history, &tile, sequence));
        }
    })
}

/// Each row of `src` is one channel's history and then its input.
pub fn causal_conv(work: &Work, src: &View, kernels: &View, dst: &View) -> Result {
    let (isa, taps, [channels, tokens, sequences, _]) = (work.isa, kernels.row_len(), dst.shape());
    let fits = src.shape() == [taps + tokens - 1, channels, sequences, 1] && kernels.shape() == [taps, channels, 1, 1];
    if work.use_reference || !fits || !(1..=MAX_TAPS).contains(&taps) || !dst.has_f32_rows() || !dst.is_contiguous() {
        work.name_kernel("reference");
        return reference::causal_conv(work, src, kernels, dst);
    }
    let (stage, span) = (Stage::new(work, dst), src.row_len());
    let (src, kernels) = (stage.values(src)?, stage.values(kernels)?);
    let operands = |tile: &Range<usize>, sequence: usize| {
        let src = &src[(sequence * channels + tile.start) * span..][..tile.len() * span];
        (src, &kernels[tile.start * taps..tile.end * taps])
    };
    let output = |channel, token, sequence| dst.row_ptr([token, sequence, 0]).cast::<f32>().wrapping_add(channel);
    if tokens < WIDTH {
        work.name_kernel("across channels");
        return for_each_tile(work, dst, TILE, (taps + 2 * tokens) * TILE, taps + span, &|tile, sequence, rows| {
            let ((src, kernels), (weights, rows)) = (operands(&tile, sequence), rows.split_at_mut(taps));
            spread(isa, kernels, weights);
            spread(isa, src, rows);
            for token in 0..tokens {
                // SAFETY: these outputs are the tile's.
                let out = unsafe { slice::from_raw_parts_mut(output(tile.start, token, sequence), tile.len()) };
                weigh(isa, weights, &rows[token..token + taps], 0, out);
            }
        });
    }
    work.name_kernel("along time");
    for_each_tile(work, dst, NARROW_TILE, 2 * span * NARROW_TILE, 0, &|tile, sequence, _| {
        let (src, kernels) = operands(&tile, sequence);
        // SAFETY: these outputs are the tile's.
        dispatch!(isa, s => unsafe { along_time(s, src, kernels, [taps, tokens, channels], output(tile.start, 0, sequence)) })
    })
}

/// Calls `body` with a range of channels, a sequence, and `rows` rows of scratch.
fn for_each_tile(work: &Work, dst: &View, width: usize, cost: usize, rows: usize, body: TileBody) -> Result {
    let [channels, _, sequences, _] = dst.shape();
    let tiles = channels.div_ceil(width);
    work.split_with(tiles * sequences, cost, rows * TILE, |items, scratch| {
        for item in items {
            let start = item % tiles * width;
            body(start..channels.min(start + width), item / tiles, scratch.as_chunks_mut().0);
        }
    })
}

/// Some channels' rows of a contiguous view.
fn rows_of(view: &View, channels: &Range<usize>, sequence: usize) -> *mut [f32] {
    ptr::slice_from_raw_parts_mut(view.row_ptr([channels.start, sequence, 0]).cast(), channels.len() * view.row_len())
}
