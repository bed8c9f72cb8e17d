//! A window that slides over images, and pooling.

use crate::error::ensure_fit;
use crate::rows::{Stage, for_each_slab};
use crate::work::Work;
use crate::{Result, View};
use std::ops::Range;

/// How a window moves along x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// How many of the axes are in use. The others must be as in [`Window::UNIT`].
    pub rank: usize,
    pub stride: [i32; 3],
    pub padding: [i32; 3],
    pub dilation: [i32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    Max,
    /// Over the window's pixels that lie in the image.
    MeanOfPixels,
    /// Over the whole window, with padding counted as zero.
    MeanOfWindow,
}

/// A window of a known size on an image of a known size.
#[derive(Clone, Copy)]
pub struct Sliding {
    pub window: Window,
    pub kernel: [usize; 3],
    pub image: [usize; 3],
    /// The positions that the window takes.
    pub grid: [usize; 3],
}

/// Positions of a window that differ only in x.
pub struct GridLine {
    pub xs: Range<usize>,
    y_and_z: [usize; 2],
    /// How many of the positions that were asked for come before these.
    pub skipped: usize,
}

impl Window {
    pub const UNIT: Window = Window { rank: 0, stride: [1; 3], padding: [0; 3], dilation: [1; 3] };

    /// Takes the sizes from the leading dimensions of three shapes.
    pub(super) fn sliding(self, kernel: &[usize], image: &[usize], grid: &[usize]) -> Sliding {
        let size = |shape: &[usize]| [0, 1, 2].map(|axis| if axis < self.rank { shape[axis] } else { 1 });
        Sliding { window: self, kernel: size(kernel), image: size(image), grid: size(grid) }
    }
}

impl Sliding {
    pub fn taps(&self) -> usize {
        self.kernel.iter().product()
    }

    pub fn pixels(&self) -> usize {
        self.image.iter().product()
    }

    pub fn positions(&self) -> usize {
        self.grid.iter().product()
    }

    pub fn moves_forwards(&self) -> bool {
        self.window.stride.iter().chain(&self.window.dilation).all(|&step| step > 0)
    }

    /// The same with the image as one long line, if the window only visits each pixel in turn.
    pub fn flattened(&self) -> Sliding {
        let is_pointwise = self.taps() == 1 && self.window.stride == [1; 3] && self.window.padding == [0; 3];
        let line = [self.pixels(), 1, 1];
        if is_pointwise && self.grid == self.image { Sliding { image: line, grid: line, ..*self } } else { *self }
    }

    /// Cuts a range of positions where the grid's lines end.
    #[inline(always)]
    pub fn lines(&self, positions: Range<usize>) -> impl Iterator<Item = GridLine> + use<> {
        let [across, down, _] = self.grid;
        (positions.start / across..positions.end.div_ceil(across)).map(move |line| {
            let first = line * across;
            let xs = positions.start.saturating_sub(first)..across.min(positions.end - first);
            GridLine { skipped: first + xs.start - positions.start, xs, y_and_z: [line % down, line / down] }
        })
    }

    /// The first pixel of the row that a row of taps falls on, if it is in the image.
    #[inline(always)]
    pub fn pixel_row(&self, line: &GridLine, [tap_y, tap_z]: [usize; 2]) -> Option<usize> {
        let y = self.coordinate(1, line.y_and_z[0], tap_y) as usize;
        let z = self.coordinate(2, line.y_and_z[1], tap_z) as usize;
        (y < self.image[1] && z < self.image[2]).then(|| (z * self.image[1] + y) * self.image[0])
    }

    /// Those of `positions` along one axis at which a tap falls in the image. The window must move forwards.
    #[inline(always)]
    pub fn inside(&self, axis: usize, positions: Range<usize>, tap: usize) -> Range<usize> {
        let (stride, first) = (self.window.stride[axis] as usize, self.coordinate(axis, positions.start, tap));
        // Dividing is slow, and most runs are far from the edges.
        let steps_to = |edge: usize| match (edge as isize - first).max(0) as usize {
            distance if distance >= positions.len() * stride => positions.len(),
            distance if distance == 0 || stride == 1 => distance,
            distance => distance.div_ceil(stride),
        };
        positions.start + steps_to(0)..positions.start + steps_to(self.image[axis])
    }

    /// Where a tap falls along one axis, which may be outside the image.
    #[inline(always)]
    pub fn coordinate(&self, axis: usize, position: usize, tap: usize) -> isize {
        let Window { stride, padding, dilation, .. } = self.window;
        position as isize * stride[axis] as isize + tap as isize * dilation[axis] as isize - padding[axis] as isize
    }

    /// Calls `visit(tap, pixel)` for each tap that falls in the image. All three numbers count along x first.
    #[inline]
    pub fn for_each_tap(&self, position: usize, mut visit: impl FnMut(usize, usize)) {
        let (line, [across, down, _]) = (position / self.grid[0], self.grid);
        let position = [position % across, line % down, line / down];
        let inside = |axis: usize| {
            let coordinates =
                (0..self.kernel[axis]).map(move |tap| (tap, self.coordinate(axis, position[axis], tap) as usize));
            coordinates.filter(move |&(_, coordinate)| coordinate < self.image[axis])
        };
        for (tap_z, z) in inside(2) {
            for (tap_y, y) in inside(1) {
                let (tap, pixel) =
                    ((tap_z * self.kernel[1] + tap_y) * self.kernel[0], (z * self.image[1] + y) * self.image[0]);
                inside(0).for_each(|(tap_x, x)| visit(tap + tap_x, pixel + x));
            }
        }
    }

    /// One channel of contiguous images.
    pub fn channel<'a>(&self, images: &'a [f32], channel: usize) -> &'a [f32] {
        &images[channel * self.pixels()..][..self.pixels()]
    }

    /// `view` with each channel of `len` elements as one row.
    pub fn as_rows(view: &View, len: usize) -> Result<View> {
        view.reshaped([len, view.element_count() / len, 1, 1])
    }

    /// The largest pixel under the window; of several, the first.
    fn brightest(&self, image: &[f32], position: usize) -> Option<usize> {
        let mut best = (f32::MIN, None);
        self.for_each_tap(position, |_, pixel| {
            if image[pixel] > best.0 {
                best = (image[pixel], Some(pixel));
            }
        });
        best.1
    }
}

pub fn pool(work: &Work, pooling: Pooling, window: Window, size: [usize; 2], src: &View, dst: &View) -> Result {
    let sliding = window.sliding(&size, &src.shape(), &dst.shape());
    // Older releases build a result without the outer dimensions.
    if src.shape()[window.rank..] != dst.shape()[window.rank..] {
        return pool_channels(work, pooling, &sliding, src, dst);
    }
    for_each_slab(src, window.rank, dst, &mut |slab| {
        pool_channels(work, pooling, &sliding, &slab.of(src), &slab.of(dst))
    })
}

fn pool_channels(work: &Work, pooling: Pooling, sliding: &Sliding, src: &View, dst: &View) -> Result {
    let stage = Stage::new(work, dst);
    let images = stage.values(src)?;
    work.rows(&Sliding::as_rows(dst, sliding.positions())?).cost(8 * sliding.taps()).each(|out, [], at| {
        let image = sliding.channel(images, at.index[0]);
        for (position, out) in out.iter_mut().enumerate() {
            if pooling == Pooling::Max {
                *out = sliding.brightest(image, position).map_or(f32::MIN, |pixel| image[pixel]);
                continue;
            }
            let (mut sum, mut count) = (0.0, 0);
            sliding.for_each_tap(position, |_, pixel| (sum, count) = (sum + image[pixel], count + 1));
            *out = sum / if pooling == Pooling::MeanOfPixels { count.max(1) } else { sliding.taps() } as f32;
        }
    })
}

pub fn pool_back(
    work: &Work,
    pooling: Pooling,
    window: Window,
    size: [usize; 2],
    gradient: &View,
    src: &View,
    dst: &View,
) -> Result {
    ensure_fit(gradient.shape()[2..] == dst.shape()[2..] && src.shape() == dst.shape())?;
    let sliding = window.sliding(&size, &dst.shape(), &gradient.shape());
    let sparse = if src.has_f32_rows() && src.is_contiguous() { gradient } else { src };
    for_each_slab(sparse, 2, dst, &mut |slab| {
        pool_channels_back(work, pooling, &sliding, [gradient, src, dst].map(|view| slab.of(view)))
    })
}

fn pool_channels_back(work: &Work, pooling: Pooling, sliding: &Sliding, views: [View; 3]) -> Result {
    let [gradient, src, dst] = &views;
    let stage = Stage::new(work, dst);
    let (gradients, images) = (stage.values(gradient)?, stage.values(src)?);
    work.rows(&Sliding::as_rows(dst, sliding.pixels())?).cost(8).each(|out, [], at| {
        out.fill(0.0);
        let gradients = &gradients[at.index[0] * sliding.positions()..][..sliding.positions()];
        for (position, gradient) in gradients.iter().enumerate() {
            if pooling != Pooling::Max {
                sliding.for_each_tap(position, |_, pixel| out[pixel] += gradient / sliding.taps() as f32);
            } else if let Some(pixel) = sliding.brightest(sliding.channel(images, at.index[0]), position) {
                out[pixel] += gradient;
            }
        }
    })
}
