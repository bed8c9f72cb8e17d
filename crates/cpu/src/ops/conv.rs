//! Convolutions across channels, as matrix products of patches.
//!
//! A patch is one row: all that the window covers at one position, channel after channel.

use super::fill::fill;
use super::linear::turned;
use super::patches::gather;
use super::window::Sliding;
use super::{Window, direct_conv};
use crate::error::ensure_fit;
use crate::matmul::float::convert::{buffer_len, transpose};
use crate::matmul::mul_mat;
use crate::rows::{SLAB, Stage, cut, for_each_slab};
use crate::work::Work;
use crate::{Result, View};
use rggml_quant::Type;

/// The most elements of patches that a convolution holds at once.
const PATCH_BUDGET: usize = 1 << 20;
/// The positions and the columns of patches that are gathered and transposed at once.
const UNFOLDED_TILE: [usize; 2] = [32, 256];
/// The elements of patches that are folded at once. Each channel reads a little of every patch, so they stay in cache.
const FOLDED_SLAB: usize = 64 << 10;
/// The fewest pixels that make a transposed convolution's product efficient.
const TILE_POSITIONS: usize = 256;

/// Fills the rows of `patches`, counting through the positions of each image in turn from `first`.
///
/// Each plane of `patches` after the first is for one more image.
fn unfold(work: &Work, sliding: &Sliding, images: &[f32], first: usize, patches: &View) -> Result {
    let (taps, pixels, positions) = (sliding.taps(), sliding.pixels(), sliding.positions());
    let image_len = patches.row_len() / taps * pixels;
    if !work.use_reference && sliding.moves_forwards() && first == 0 && patches.shape()[1] >= work.isa.lanes() {
        return unfold_in_tiles(work, &sliding.flattened(), images, patches);
    }
    work.rows(patches).cost(4).each(|patch, [], at| {
        let number = first + at.index[0] + at.index[1] * positions;
        let image = &images[number / positions * image_len..][..image_len];
        patch.fill(0.0);
        sliding.for_each_tap(number % positions, |mut tap, mut pixel| {
            while tap < patch.len() {
                patch[tap] = image[pixel];
                (tap, pixel) = (tap + taps, pixel + pixels);
            }
        });
    })
}

/// As [`unfold`] from the first position. Pixels are gathered a vector at a time, and then transposed into patches.
fn unfold_in_tiles(work: &Work, sliding: &Sliding, images: &[f32], patches: &View) -> Result {
    let (isa, [height, width], [patch_len, rows, planes, _]) = (work.isa, UNFOLDED_TILE, patches.shape());
    let (image_len, positions) = (patch_len / sliding.taps() * sliding.pixels(), sliding.positions().min(rows));
    // Several images may share a plane.
    let images_per_plane = rows / positions;
    let (across, down) = (patch_len.div_ceil(width), positions.div_ceil(height));
    let (count, cost) = (across * down * images_per_plane * planes, 4 * height * width.min(patch_len));
    work.split_with(count, cost, 2 * height * width + buffer_len(height), |tiles, scratch: &mut [f32]| {
        let (gathered, rest) = scratch.split_at_mut(height * width);
        let (transposed, buffer) = rest.split_at_mut(height * width);
        for tile in tiles {
            let (left, top, number) = (tile % across * width, tile / across % down * height, tile / across / down);
            let (columns, own) = (left..patch_len.min(left + width), top..positions.min(top + height));
            let image = &images[number * image_len..][..image_len];
            gather(isa, sliding, image, [columns.clone(), own.clone()], gathered, height);
            // SAFETY: the view is gone before the scratch is written again.
            let gathered = unsafe { View::of_floats(gathered, [height, columns.len()], height) };
            let stride = columns.len().next_multiple_of(isa.lanes());
            transpose(isa, &gathered, transposed, stride, buffer);
            let (first_row, plane) = (number % images_per_plane * positions, number / images_per_plane);
            for (position, values) in own.zip(transposed.chunks(stride)) {
                patches
                    .line([first_row + position, plane, 0])
                    .part(columns.clone())
                    .write(isa, &values[..columns.len()]);
            }
        }
    })
}

/// The reverse of [`unfold`]: adds patches, from position `first` on, to channels that are the rows of `dst`.
///
/// `patches` has a plane for each plane of `dst`.
fn fold(work: &Work, sliding: &Sliding, patches: &View, first: usize, dst: &View) -> Result {
    let (taps, [patch_len, positions, ..], [across, down, _]) = (sliding.taps(), patches.shape(), sliding.kernel);
    let stage = Stage::new(work, dst);
    let patches = stage.rows(patches)?;
    // A result of a narrow type must be summed at once.
    let step = if dst.has_f32_rows() { (FOLDED_SLAB / patch_len).max(16) } else { positions };
    cut(positions, step).try_for_each(|slab| {
        let cost = 4 * (taps * slab.len()).div_ceil(sliding.pixels());
        work.update(dst, dst).cost(cost).each(|out, [], at| {
            let [channel, image, _] = at.index;
            for line in sliding.lines(first + slab.start..first + slab.end) {
                let top = slab.start + line.skipped;
                let patches = patches.rows(top..top + line.xs.len(), image);
                for tap_row in 0..taps / across {
                    let Some(start) = sliding.pixel_row(&line, [tap_row % down, tap_row / down]) else { continue };
                    let out = &mut out[start..][..sliding.image[0]];
                    let own = channel * taps + tap_row * across;
                    for (patch, x) in patches.clone().zip(line.xs.clone()) {
                        for (tap, value) in patch[own..own + across].iter().enumerate() {
                            if let Some(pixel) = out.get_mut(sliding.coordinate(0, x, tap) as usize) {
                                *pixel += value;
                            }
                        }
                    }
                }
            }
        })
    })
}

/// Clears `dst`, and gives it a row for each channel and a plane for each image.
fn blank_channels(work: &Work, sliding: &Sliding, patch_len: usize, images: usize, dst: &View) -> Result<View> {
    let shape = [sliding.pixels(), patch_len / sliding.taps(), images, 1];
    ensure_fit(shape[1] * sliding.taps() == patch_len && shape.iter().product::<usize>() == dst.element_count())?;
    fill(work, 0.0, dst)?;
    dst.reshaped(shape)
}

/// `kernel` gives only the window's size.
pub fn im2col(work: &Work, window: Window, kernel: &View, src: &View, dst: &View) -> Result {
    let mut grid = [dst.shape()[1], dst.shape()[2], dst.shape()[3]];
    if window.rank == 3 {
        // Volumes leave no dimension for the batch, so it shares the last.
        let channels = dst.row_len() / kernel.shape()[..3].iter().product::<usize>();
        grid[2] /= src.shape()[3] / channels;
    }
    let sliding = window.sliding(&kernel.shape(), &src.shape(), &grid);
    let (rank, taps, rows) = (window.rank, sliding.taps(), Sliding::as_rows(dst, dst.row_len())?);
    let (channels, positions) = (dst.row_len() / taps, sliding.positions());
    // Only images whose channels and batch each have a dimension can be taken in slabs.
    let images = rows.row_count() / positions;
    if rank == 3 || src.shape()[rank..rank + 2] != [channels, images] {
        return unfold(work, &sliding, Stage::new(work, dst).values(src)?, 0, &rows);
    }
    let patches = dst.reshaped([dst.row_len(), positions, images, 1])?;
    for_each_slab(src, rank, dst, &mut |slab| {
        let (channels, images) = (&slab.ranges[rank], slab.ranges[rank + 1].clone());
        let patches = patches.narrowed(0, channels.start * taps..channels.end * taps).narrowed(2, images);
        unfold(work, &sliding, Stage::new(work, dst).values(&slab.of(src))?, 0, &patches)
    })
}

pub fn col2im(work: &Work, window: Window, size: [usize; 2], patches: &View, dst: &View) -> Result {
    let sliding = window.sliding(&size, &dst.shape(), &patches.shape()[1..]);
    let (patch_len, positions, stage) = (patches.row_len(), sliding.positions(), Stage::new(work, dst));
    let shape = [patch_len, positions, patches.row_count() / positions, 1];
    let patches = stage.packed(patches, patches.ty())?.reshaped(shape)?;
    let channels = blank_channels(work, &sliding, patch_len, shape[2], dst)?;
    // A slab of whole channels, since a result of a narrow type must be summed at once.
    let taps = sliding.taps();
    let step = if patches.has_f32_rows() { patch_len } else { (SLAB / (taps * patches.row_count())).max(1) };
    cut(channels.shape()[1], step).try_for_each(|range| {
        fold(
            work,
            &sliding,
            &patches.narrowed(0, range.start * taps..range.end * taps),
            0,
            &channels.narrowed(1, range),
        )
    })
}

pub fn conv(work: &Work, window: Window, channels: usize, kernels: &View, src: &View, dst: &View) -> Result {
    if kernels.is_empty() || src.is_empty() {
        return fill(work, 0.0, dst);
    }
    ensure_fit(dst.has_f32_rows())?;
    let sliding = window.sliding(&kernels.shape(), &src.shape(), &dst.shape());
    let (patch_len, positions) = (channels * sliding.taps(), sliding.positions());
    let stage = Stage::new(work, dst);
    let (images, kernels) = (stage.values(src)?, Sliding::as_rows(&stage.packed(kernels, kernels.ty())?, patch_len)?);
    let outputs = kernels.row_count();
    let batches = dst.element_count() / (positions * outputs);
    let dst = dst.reshaped([positions, outputs, batches, 1])?;
    if direct_conv::suits(work, &sliding, &kernels) {
        return direct_conv::convolve(work, &sliding, &kernels, images, &dst);
    }
    let step = (PATCH_BUDGET / patch_len).max(1).next_multiple_of(64).min(positions);
    let room = stage.tensor(Type::F32, [patch_len, step, 1, 1])?;
    for batch in 0..batches {
        for start in (0..positions).step_by(step) {
            let range = start..positions.min(start + step);
            let patches = room.narrowed(1, 0..range.len());
            unfold(work, &sliding, images, batch * positions + start, &patches)?;
            // With the patches as weights, each row of the product is a stretch of one output channel.
            mul_mat(work, &patches, &kernels, &dst.narrowed(2, batch..batch + 1).narrowed(0, range))?;
        }
    }
    Ok(())
}

/// Each pixel of `src` makes a patch of `dst`. The kernels' last dimension is the input channel.
pub fn transposed_conv(work: &Work, window: Window, kernels: &View, src: &View, dst: &View) -> Result {
    let sliding = window.sliding(&kernels.shape(), &dst.shape(), &src.shape());
    ensure_fit(!kernels.ty().is_quantized() && !src.ty().is_quantized())?;
    let (positions, channels) = (sliding.positions(), src.shape()[window.rank]);
    let (patch_len, batches) = (kernels.element_count() / channels, src.element_count() / (positions * channels));
    let stage = Stage::new(work, dst);
    let kernels = stage.packed(kernels, kernels.ty())?.reshaped([patch_len, channels, 1, 1])?;
    let src = stage.packed(src, src.ty())?.reshaped([positions, channels, batches, 1])?;
    let dst = blank_channels(work, &sliding, patch_len, batches, dst)?;
    let (taps, ty) = (sliding.taps(), product_type(&kernels));
    // A tile of the kernels, one of the pixels and their product each fit a slab.
    let output_step = (SLAB / channels.max(TILE_POSITIONS) / taps).clamp(1, dst.shape()[1]);
    let step = (SLAB / channels.max(output_step * taps)).max(1);
    for outputs in cut(dst.shape()[1], output_step) {
        let stage = Stage::new(work, &dst);
        let weights = turned(&stage, &kernels.narrowed(0, outputs.start * taps..outputs.end * taps), ty)?;
        for images in cut(batches, (step / positions).max(1)) {
            for range in cut(positions, step) {
                let stage = Stage::new(work, &dst);
                let pixels = turned(&stage, &src.narrowed(0, range.clone()).narrowed(2, images.clone()), ty)?;
                let patches = stage.tensor(Type::F32, [outputs.len() * taps, range.len(), images.len(), 1])?;
                mul_mat(work, &weights, &pixels, &patches)?;
                fold(
                    work,
                    &sliding,
                    &patches,
                    range.start,
                    &dst.narrowed(1, outputs.clone()).narrowed(2, images.clone()),
                )?;
            }
        }
    }
    Ok(())
}

/// Half-precision kernels meet pixels of the same precision, as in ggml.
fn product_type(kernels: &View) -> Type {
    if kernels.ty() == Type::F16 { Type::F16 } else { Type::F32 }
}
