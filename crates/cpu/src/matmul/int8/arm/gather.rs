//! Lays a tile's tokens out in pairs, once for all the panels that they meet.

use super::zip_halves;
use crate::matmul::int8::engine::{TILE_TOKENS, Tile};
use crate::matmul::int8::formats::{Coding, PART, SPAN};
use crate::matmul::int8::input::Span;
use std::arch::aarch64::*;

/// Vectors for one group of one pair: eight codes of each token at a time, then `[a, a, b, b]` of the scales and of
/// the sums. A group's pairs follow each other.
pub const fn pair_len<C: Coding>() -> usize {
    C::GROUP / 8 + 1 + C::BIASED as usize
}

/// # Safety
/// As for `Engine::gather`.
#[inline(never)]
pub unsafe fn gather<C: Coding>(tile: Tile) {
    let mut out = tile.gathered.cast::<float32x4_t>();
    // SAFETY: the caller's promise.
    unsafe {
        let mut push = |vector| {
            out.write(vector);
            out = out.add(1);
        };
        for index in 0..tile.parts * C::RUNS {
            let (span, group) = (index / (SPAN / C::GROUP), index % (SPAN / C::GROUP));
            for [a, b] in &*tile.input.add(span * tile.input_stride).cast::<[[Span; 2]; TILE_TOKENS / 2]>() {
                for offset in (0..C::GROUP).step_by(PART / 2) {
                    let codes = |token: &Span| {
                        token.codes.as_ptr().byte_add(group * C::GROUP + offset).cast::<float32x4_t>().read()
                    };
                    zip_halves(codes(a), codes(b)).into_iter().for_each(&mut push);
                }
                let (a, b, lane) = (&a.runs[group / 8], &b.runs[group / 8], group % 8);
                push(vcombine_f32(vdup_n_f32(a.scales[lane]), vdup_n_f32(b.scales[lane])));
                if C::BIASED {
                    push(vcombine_f32(vdup_n_f32(a.sums[lane]), vdup_n_f32(b.sums[lane])));
                }
            }
        }
    }
}
