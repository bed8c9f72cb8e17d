//! Convolutions across channels, as matrix products of patches.
//!
//! A patch is one row: all that the window covers at one position, channel after channel.

use super::Window;
use super::window::Sliding;
use crate::error::ensure_fit;
use crate::matmul::mul_mat;
use crate::rows::Stage;
use crate::work::Work;
use crate::{Result, View};
use rggml_quant::Type;

/// The most elements of patches that a convolution holds at once.
const PATCH_BUDGET: usize = 1 << 21;

/// Fills the rows of `patches`, counting through the positions of each image in turn from `first`.
fn unfold(work: &Work, sliding: &Sliding, images: &[f32], first: usize, patches: &View) -> Result {
    let (taps, pixels, positions) = (sliding.taps(), sliding.pixels(), sliding.positions());
    let image_len = patches.row_len() / taps * pixels;
    work.rows(patches).cost(4).each(|patch, [], at| {
        let number = first + at.index[0];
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

/// The reverse of [`unfold`], which sums where patches overlap.
fn fold(work: &Work, sliding: &Sliding, patches: &View, dst: &View) -> Result {
    let (taps, positions, patch_len) = (sliding.taps(), sliding.positions(), patches.row_len());
    let (channels, images) = (patch_len / taps, patches.row_count() / positions);
    ensure_fit(channels * taps == patch_len && images * channels * sliding.pixels() == dst.element_count())?;
    let stage = Stage::new(work, dst);
    let patches = stage.values(patches)?;
    let cost = 4 * (taps * positions).div_ceil(sliding.pixels());
    work.rows(&Sliding::as_rows(dst, sliding.pixels())?).cost(cost).each(|out, [], at| {
        let (image, channel) = (at.index[0] / channels, at.index[0] % channels);
        out.fill(0.0);
        for position in 0..positions {
            let patch = &patches[(image * positions + position) * patch_len + channel * taps..][..taps];
            sliding.for_each_tap(position, |tap, pixel| out[pixel] += patch[tap]);
        }
    })
}

/// `kernel` gives only the window's size.
pub fn im2col(work: &Work, window: Window, kernel: &View, src: &View, dst: &View) -> Result {
    let mut grid = [dst.shape()[1], dst.shape()[2], dst.shape()[3]];
    if window.rank == 3 {
        // Volumes leave no dimension for the batch, so it shares the last.
        let channels = dst.row_len() / kernel.shape()[..3].iter().product::<usize>();
        grid[2] /= src.shape()[3] / channels;
    }
    let stage = Stage::new(work, dst);
    let sliding = window.sliding(&kernel.shape(), &src.shape(), &grid);
    unfold(work, &sliding, stage.values(src)?, 0, &Sliding::as_rows(dst, dst.row_len())?)
}

pub fn col2im(work: &Work, window: Window, size: [usize; 2], patches: &View, dst: &View) -> Result {
    fold(work, &window.sliding(&size, &dst.shape(), &patches.shape()[1..]), patches, dst)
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
    let channels_first = |view: &View, shape| {
        stage.packed(&stage.packed(view, view.ty())?.reshaped(shape)?.transposed(), product_type(kernels))
    };
    let weights = channels_first(kernels, [patch_len, channels, 1, 1])?;
    let pixels = channels_first(src, [positions, channels, batches, 1])?;
    let patches = stage.tensor(Type::F32, [patch_len, positions, batches, 1])?;
    mul_mat(work, &weights, &pixels, &patches)?;
    fold(work, &sliding, &patches, dst)
}

/// Half-precision kernels meet pixels of the same precision, which halves the memory for patches.
fn product_type(kernels: &View) -> Type {
    if kernels.ty() == Type::F16 { Type::F16 } else { Type::F32 }
}
