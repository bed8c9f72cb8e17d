//! Convolving each channel with a kernel of its own. The lanes run along whichever dimension is dense.
//!
//! Where each channel is a plane of pixels:
//!
//! ```text
//! for each channel and tile of the result, on any thread:
//!     copy the pixels that it needs into a frame of zeros, one frame for each phase of the stride
//!     for each few vectors of the tile, taken as one long row:
//!         sum = Σ weight[tap] * frames[offset[tap] + position]
//!     copy the tile's rows out
//! ```
//!
//! With a stride of 2, the phases are the even and odd pixels along each axis. So in the frames, every tap of every
//! window reads consecutive floats, and no loop knows of edges. The sums between two rows of a tile are thrown away.
//!
//! Where a pixel's channels lie together, each pixel of the result is a sum of products of vectors as they lie.

use super::Window;
use super::patches::copy_run;
use super::window::Sliding;
use crate::error::ensure_fit;
use crate::rows::{Stage, for_each_slab};
use crate::simd::{Floats, MAX_LANES, Simd, dispatch};
use crate::work::Work;
use crate::{Result, View};
use rggml_quant::Type;
use std::ops::Range;

/// About how many pixels a tile copies, so that they stay in the first-level cache.
const TILE_PIXELS: usize = 4096;
/// The rows of a tile if the image has them. With fewer, too much would be copied twice.
const TILE_ROWS: usize = 16;
/// A window that reaches further than frames of this size is left to the plain kernel.
const MAX_FRAMES_LEN: usize = 64 << 10;
/// How many vectors are summed side by side, to hide the time that an addition takes.
const PLANE_SUMS: usize = 8;
const CHANNEL_SUMS: usize = 4;
/// The last vectors of a tile may run this far past its end.
const SLACK: usize = PLANE_SUMS * MAX_LANES;
const CHANNELS_FIRST: [usize; 4] = [2, 0, 1, 3];

pub fn depthwise_conv(work: &Work, window: Window, kernels: &View, src: &View, dst: &View) -> Result {
    let sliding = window.sliding(&kernels.shape(), &src.shape(), &dst.shape());
    let (stage, taps, channels) = (Stage::new(work, dst), sliding.taps(), dst.shape()[2]);
    ensure_fit(src.shape()[2..] == dst.shape()[2..] && kernels.element_count() >= taps * channels)?;
    let is_tuned = !work.use_reference && window.rank == 2 && sliding.moves_forwards();
    let has_dense_channels = |view: &View| view.ty() == Type::F32 && view.permuted(CHANNELS_FIRST).has_f32_rows();
    if is_tuned && channels >= work.isa.lanes() && has_dense_channels(src) && has_dense_channels(dst) {
        let kernels =
            stage.values(&stage.packed(kernels, Type::F32)?.reshaped([taps, channels, 1, 1])?.transposed())?;
        return convolve_pixels(work, &sliding, kernels, &src.permuted(CHANNELS_FIRST), &dst.permuted(CHANNELS_FIRST));
    }
    let frames = (is_tuned && dst.has_f32_rows()).then(|| Frames::new(&sliding)).flatten();
    let kernels = stage.values(kernels)?;
    for_each_slab(src, 2, dst, &mut |slab| {
        let (kernels, src, dst) = (&kernels[slab.ranges[2].start * taps..], slab.of(src), slab.of(dst));
        match &frames {
            Some(frames) => convolve_planes(work, &sliding, frames, kernels, &src, &dst),
            None => convolve_plainly(work, &sliding, kernels, &src, &dst),
        }
    })
}

/// The layout of a tile's pixels in scratch. Each pair is for x and y.
struct Frames {
    /// The same window with a tap for each phase.
    phases: Sliding,
    tile: [usize; 2],
    /// How much larger than its tile a frame is.
    margin: [usize; 2],
    row_len: usize,
    frame_len: usize,
}

impl Frames {
    fn new(sliding: &Sliding) -> Option<Frames> {
        let (Window { stride, dilation, .. }, [width, height, _]) = (sliding.window, sliding.grid);
        let reach = [0, 1].map(|axis| (sliding.kernel[axis] - 1).saturating_mul(dilation[axis] as usize));
        let margin = [0, 1].map(|axis| (reach[axis] / stride[axis] as usize).min(MAX_FRAMES_LEN));
        let [across, down] = [0, 1].map(|axis| reach[axis].min(stride[axis] as usize - 1) + 1);
        let window = Window { dilation: [1; 3], ..sliding.window };
        let phases = Sliding { window, kernel: [across, down, 1], ..*sliding };
        let evenly = |len: usize, most: usize| len.div_ceil(len.div_ceil(most.max(1)));
        let positions = TILE_PIXELS / across / down;
        let columns = evenly(width, (positions / height.min(TILE_ROWS)).max(SLACK));
        let tile = [columns, evenly(height, positions / columns)];
        let row_len = columns + margin[0];
        let frame_len = row_len.checked_mul(tile[1] + margin[1])?;
        let fits = frame_len.checked_mul(across)?.checked_mul(down)? <= MAX_FRAMES_LEN;
        fits.then_some(Frames { phases, tile, margin, row_len, frame_len })
    }

    /// Where a tap's pixel for the tile's first position lies.
    fn offset(&self, sliding: &Sliding, tap: usize) -> usize {
        let (Window { stride, dilation, .. }, across) = (sliding.window, sliding.kernel[0]);
        let (x, y) = (tap % across * dilation[0] as usize, tap / across * dilation[1] as usize);
        let (step_x, step_y) = (stride[0] as usize, stride[1] as usize);
        (y % step_y * self.phases.kernel[0] + x % step_x) * self.frame_len + y / step_y * self.row_len + x / step_x
    }

    /// Copies the pixels of a tile into zeros.
    ///
    /// # Safety
    /// `image` is a matrix with `f32` rows, of the size that the window slides over, and nothing writes it.
    #[inline(always)]
    unsafe fn fill<S: Simd>(&self, s: S, image: &View, tile: &[Range<usize>; 2], frames: &mut [f32]) {
        let Frames { phases, margin, row_len, frame_len, .. } = self;
        let inside = |axis: usize, phase| phases.inside(axis, tile[axis].start..tile[axis].end + margin[axis], phase);
        for phase_x in 0..phases.kernel[0] {
            let xs = inside(0, phase_x);
            for phase_y in (0..phases.kernel[1]).filter(|_| !xs.is_empty()) {
                let left = phases.coordinate(0, xs.start, phase_x) as usize;
                let start = (phase_y * phases.kernel[0] + phase_x) * frame_len + xs.start - tile[0].start;
                for y in inside(1, phase_y) {
                    let from = image.row_ptr([phases.coordinate(1, y, phase_y) as usize, 0, 0]).cast::<f32>();
                    let to = frames[start + (y - tile[1].start) * row_len..][..xs.len()].as_mut_ptr();
                    // SAFETY: at these positions, the phase falls in the image.
                    unsafe { copy_run(s, from.add(left), phases.window.stride[0] as usize, to, xs.len()) };
                }
            }
        }
    }
}

fn convolve_planes(work: &Work, sliding: &Sliding, layout: &Frames, kernels: &[f32], src: &View, dst: &View) -> Result {
    work.name_kernel("planes");
    let (isa, taps, [width, height, channels, batches]) = (work.isa, sliding.taps(), dst.shape());
    let stage = Stage::new(work, dst);
    let images = if src.has_f32_rows() { stage.apart(src)? } else { stage.packed(src, Type::F32)? };
    let mut offsets = work.temp::<usize>(taps)?;
    offsets.iter_mut().enumerate().for_each(|(tap, offset)| *offset = layout.offset(sliding, tap));
    let (offsets, [columns, rows], row_len) = (&*offsets, layout.tile, layout.row_len);
    let (across, down) = (width.div_ceil(columns), height.div_ceil(rows));
    let (frames_len, sums_len) = (layout.phases.taps() * layout.frame_len + SLACK, rows * row_len + SLACK);
    let (count, cost) = (across * down * channels * batches, frames_len + sums_len * (1 + taps / 2));
    work.split_with(count, cost, frames_len + sums_len, |items, scratch: &mut [f32]| {
        let (sums, frames) = scratch.split_at_mut(sums_len);
        for item in items {
            let (left, top, plane) = (item % across * columns, item / across % down * rows, item / across / down);
            let (channel, batch) = (plane % channels, plane / channels);
            let tile = [left..width.min(left + columns), top..height.min(top + rows)];
            let (image, weights) = (images.plane([channel, batch]), &kernels[channel * taps..][..taps]);
            frames.fill(0.0);
            dispatch!(isa, s => {
                // SAFETY: the image has `f32` rows, and lies apart from the result.
                unsafe { layout.fill(s, &image, &tile, frames) };
                sum_taps(s, frames, offsets, weights, (tile[1].len() - 1) * row_len + tile[0].len(), sums);
                for y in tile[1].clone() {
                    let from = sums[(y - top) * row_len..][..tile[0].len()].as_ptr();
                    // SAFETY: the result has `f32` rows, and only this item has this part.
                    unsafe { copy_run(s, from, 1, dst.row_ptr([y, channel, batch]).cast::<f32>().add(left), tile[0].len()) };
                }
            })
        }
    })
}

/// Sets at least `len` of `out`, and at most [`SLACK`] more.
#[inline(always)]
fn sum_taps<S: Simd>(s: S, frames: &[f32], offsets: &[usize], weights: &[f32], len: usize, out: &mut [f32]) {
    let len = len.next_multiple_of(PLANE_SUMS * S::LANES);
    assert!(offsets.iter().all(|offset| offset + len <= frames.len()) && len <= out.len());
    for at in (0..len).step_by(PLANE_SUMS * S::LANES) {
        let mut sums = [s.zero(); PLANE_SUMS];
        // SAFETY: the lengths were checked.
        unsafe {
            for (offset, &weight) in offsets.iter().zip(weights) {
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum = s.load(frames.as_ptr().add(at + offset + i * S::LANES)).mul_add(s.splat(weight), *sum);
                }
            }
            for (i, sum) in sums.iter().enumerate() {
                sum.store(out.as_mut_ptr().add(at + i * S::LANES));
            }
        }
    }
}

/// The rows of `src` and `dst` are pixels with at least a vector of channels, and `kernels` has such a row for each tap.
fn convolve_pixels(work: &Work, sliding: &Sliding, kernels: &[f32], src: &View, dst: &View) -> Result {
    work.name_kernel("pixels");
    let (isa, stage) = (work.isa, Stage::new(work, dst));
    let images = stage.apart(src)?;
    assert!(images.has_f32_rows() && kernels.len() == sliding.taps() * src.row_len());
    work.rows(dst).cost(sliding.taps()).each(|out, [], at| {
        // SAFETY: the sizes were checked, and the images lie apart from the result.
        dispatch!(isa, s => unsafe { sum_channels(s, sliding, kernels, &images, at.index, out) })
    })
}

/// # Safety
/// As [`convolve_pixels`] has its operands, and `out` is one of its rows.
#[inline(always)]
unsafe fn sum_channels<S: Simd>(
    s: S,
    sliding: &Sliding,
    kernels: &[f32],
    images: &View,
    [out_x, out_y, batch]: [usize; 3],
    out: &mut [f32],
) {
    let (channels, [across, down, _], [width, height, _]) = (out.len(), sliding.kernel, sliding.image);
    let (image, [_, pixel_bytes, row_bytes, _]) = (images.row_ptr([0, 0, batch]), images.strides());
    for first in (0..channels).step_by(CHANNEL_SUMS * S::LANES) {
        // Vectors past the end repeat the last one.
        let places: [_; CHANNEL_SUMS] = std::array::from_fn(|i| (first + i * S::LANES).min(channels - S::LANES));
        let mut sums = [s.zero(); CHANNEL_SUMS];
        // SAFETY: the caller's promise, and taps outside the image are skipped.
        unsafe {
            for tap_y in 0..down {
                let y = sliding.coordinate(1, out_y, tap_y) as usize;
                for tap_x in 0..if y < height { across } else { 0 } {
                    let x = sliding.coordinate(0, out_x, tap_x) as usize;
                    if x < width {
                        let pixel = image.add(y * row_bytes + x * pixel_bytes).cast::<f32>();
                        let weights = kernels.as_ptr().add((tap_y * across + tap_x) * channels);
                        for (sum, at) in sums.iter_mut().zip(places) {
                            *sum = s.load(pixel.add(at)).mul_add(s.load(weights.add(at)), *sum);
                        }
                    }
                }
            }
            for (sum, at) in sums.iter().zip(places) {
                sum.store(out.as_mut_ptr().add(at));
            }
        }
    }
}

fn convolve_plainly(work: &Work, sliding: &Sliding, kernels: &[f32], src: &View, dst: &View) -> Result {
    let ([width, height, _], stride) = (sliding.image, sliding.window.stride[0].max(1) as usize);
    let stage = Stage::new(work, dst);
    let images = stage.rows(src)?;
    work.rows(dst).cost(sliding.taps()).each(|out, [], at| {
        let [out_y, channel, batch] = at.index;
        out.fill(0.0);
        for (tap_y, weights) in
            kernels[channel * sliding.taps()..][..sliding.taps()].chunks(sliding.kernel[0]).enumerate()
        {
            let y = sliding.coordinate(1, out_y, tap_y) as usize;
            for (tap_x, &weight) in weights.iter().enumerate().filter(|_| y < height) {
                let left = sliding.coordinate(0, 0, tap_x);
                let skipped = left.min(0).unsigned_abs().div_ceil(stride).min(out.len());
                let x = ((left + (skipped * stride) as isize) as usize).min(width);
                let (out, pixels) = (&mut out[skipped..], &images.row([y, channel, batch])[x..]);
                match stride {
                    1 => out.iter_mut().zip(pixels).for_each(|(out, pixel)| *out += weight * pixel),
                    _ => out.iter_mut().zip(pixels.chunks(stride)).for_each(|(out, pixel)| *out += weight * pixel[0]),
                }
            }
        }
    })
}
