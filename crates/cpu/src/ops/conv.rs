//! Convolutions across channels, as matrix products of patches.
//!
//! A patch is one row: all that the window covers at one position, channel after channel.

use super::Window;
use super::fill::fill;
use super::linear::turned;
use super::window::Sliding;
use crate::error::ensure_fit;
use crate::matmul::mul_mat;
use crate::rows::{SLAB, Stage, cut, for_each_slab};
use crate::work::Work;
use crate::{Result, View};
use rggml_quant::Type;

/// The most elements of patches that a convolution holds at once.
const PATCH_BUDGET: usize = 1 << 21;
/// The fewest pixels that make a transposed convolution's product efficient.
const TILE_POSITIONS: usize = 256;

/// Fills the rows of `patches`, counting through the positions of each image in turn from `first`.
///
/// Each plane of `patches` after the first is for one more image.
fn unfold(work: &Work, sliding: &Sliding, images: &[f32], first: usize, patches: &View) -> Result {
    let (taps, pixels, positions) = (sliding.taps(), sliding.pixels(), sliding.positions());
    let image_len = patches.row_len() / taps * pixels;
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

/// The reverse of [`unfold`]: adds patches, from position `first` on, to channels that are the rows of `dst`.
///
/// `patches` has a plane for each plane of `dst`.
fn fold(work: &Work, sliding: &Sliding, patches: &View, first: usize, dst: &View) -> Result {
    let (taps, [patch_len, positions, ..]) = (sliding.taps(), patches.shape());
    let stage = Stage::new(work, dst);
    let patches = stage.values(patches)?;
    let cost = 4 * (taps * positions).div_ceil(sliding.pixels());
    work.update(dst, dst).cost(cost).each(|out, [], at| {
        let [channel, image, _] = at.index;
        for position in 0..positions {
            let patch = &patches[(image * positions + position) * patch_len + channel * taps..][..taps];
            sliding.for_each_tap(first + position, |tap, pixel| out[pixel] += patch[tap]);
        }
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
    ensure_fit(dst.has_f32_rows())?;
    let sliding = window.sliding(&kernels.shape(), &src.shape(), &dst.shape());
    let (patch_len, positions) = (channels * sliding.taps(), sliding.positions());
    let stage = Stage::new(work, dst);
    let (images, kernels) = (stage.values(src)?, Sliding::as_rows(&stage.packed(kernels, kernels.ty())?, patch_len)?);
    let outputs = kernels.row_count();
    let batches = dst.element_count() / (positions * outputs);
    let dst = dst.reshaped([positions, outputs, batches, 1])?;
    let step = (PATCH_BUDGET / patch_len).max(1).next_multiple_of(64).min(positions);
    let room = stage.tensor(product_type(&kernels), [patch_len, step, 1, 1])?;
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

/// Half-precision kernels meet pixels of the same precision, which halves the memory for patches.
fn product_type(kernels: &View) -> Type {
    if kernels.ty() == Type::F16 { Type::F16 } else { Type::F32 }
}
