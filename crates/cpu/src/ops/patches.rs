//! Copying what a window covers into scratch, with the window's positions side by side.
//!
//! ```text
//! for each line of the grid that the positions touch, for each tap:
//!     find the positions at which the tap falls in the image
//!     for each channel:  copy those pixels
//! ```
//!
//! Neighbouring positions see neighbouring pixels, so a copy moves whole vectors. The edges are found once for all channels.

use super::window::Sliding;
use crate::Isa;
use crate::simd::{Floats, Simd, dispatch, prefetch};
use std::ops::Range;

/// Gives each of a patch's `columns` a row of `width` elements in `out`: its pixel at each position, and then zeros.
///
/// The window must move forwards.
pub fn gather(
    isa: Isa,
    sliding: &Sliding,
    image: &[f32],
    [columns, positions]: [Range<usize>; 2],
    out: &mut [f32],
    width: usize,
) {
    /// In floats. The channels are too many streams for the CPU's own prefetching.
    const AHEAD: usize = 32;
    let (taps, pixels, stride) = (sliding.taps(), sliding.pixels(), sliding.window.stride[0] as usize);
    assert!(sliding.moves_forwards() && positions.len() <= width && columns.end.div_ceil(taps) * pixels <= image.len());
    let out = &mut out[..columns.len() * width];
    out.fill(0.0);
    let [across, down, deep] = sliding.kernel;
    let first = [columns.start % across, columns.start / across % down, columns.start / (across * down) % deep];
    dispatch!(isa, s => for line in sliding.lines(positions) {
        let (mut tap, mut channel) = (first, columns.start / taps);
        for column in 0..taps.min(columns.len()) {
            let xs = sliding.inside(0, line.xs.clone(), tap[0]);
            if let Some(row) = sliding.pixel_row(&line, [tap[1], tap[2]]).filter(|_| !xs.is_empty()) {
                let mut from = channel * pixels + row + sliding.coordinate(0, xs.start, tap[0]) as usize;
                let mut to = column * width + line.skipped + xs.start - line.xs.start;
                while to < out.len() {
                    prefetch(image.as_ptr().wrapping_add(from + AHEAD).cast());
                    // SAFETY: the pixels lie in a channel that the image has, and the positions in a row of `out`.
                    unsafe { copy_run(s, image.as_ptr().add(from), stride, out.as_mut_ptr().add(to), xs.len()) };
                    (from, to) = (from + pixels, to + taps * width);
                }
            }
            (tap, channel) = match tap {
                [x, y, z] if x + 1 < across => ([x + 1, y, z], channel),
                [_, y, z] if y + 1 < down => ([0, y + 1, z], channel),
                [_, _, z] if z + 1 < deep => ([0, 0, z + 1], channel),
                _ => ([0; 3], channel + 1),
            };
        }
    })
}

/// Copies `len` floats that lie `stride` apart. For short runs, this is much quicker than a call.
///
/// # Safety
/// Both pointers are good for those elements, which do not overlap. They need no alignment.
#[inline(always)]
pub unsafe fn copy_run<S: Simd>(s: S, from: *const f32, stride: usize, to: *mut f32, len: usize) {
    // SAFETY: the caller's promise. The last vector overlaps the one before it.
    unsafe {
        if stride != 1 || len < S::LANES {
            return (0..len).for_each(|i| to.add(i).write_unaligned(from.add(i * stride).read_unaligned()));
        }
        let mut at = 0;
        while at + S::LANES < len {
            // Without this, the compiler makes the loop a call after all.
            s.load(from.add(at)).settled().store(to.add(at));
            at += S::LANES;
        }
        s.load(from.add(len - S::LANES)).store(to.add(len - S::LANES));
    }
}
