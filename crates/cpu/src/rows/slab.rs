//! Taking a large operand a part at a time, so that no copy of it grows with the tensor.

use crate::{Result, View};
use std::ops::Range;

/// The most elements that an op copies at once, unless its smallest unit of work has more.
pub const SLAB: usize = 512 << 10;

/// `0..len` in ranges of `step`.
pub fn cut(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}

/// Some positions along the dimensions from `first` on.
pub struct Slab {
    first: usize,
    pub ranges: [Range<usize>; 4],
}

impl Slab {
    /// The same part of any view that has those dimensions.
    pub fn of(&self, view: &View) -> View {
        (self.first..4).fold(*view, |view, dim| view.narrowed(dim, self.ranges[dim].clone()))
    }
}

/// Covers `src` with slabs, for an op that treats the positions along its dimensions from `first` on independently.
///
/// There is only one if `src` needs no copy, or if it needs a whole one because the op would overwrite it. A slab of a
/// contiguous view is contiguous.
pub fn for_each_slab(src: &View, first: usize, dst: &View, body: &mut dyn FnMut(&Slab) -> Result) -> Result {
    let shape = src.shape();
    let mut slab = Slab { first, ranges: shape.map(|len| 0..len) };
    if src.element_count() <= SLAB || (src.has_f32_rows() && src.is_contiguous()) || src.overlaps(dst) {
        return body(&slab);
    }
    let mut size: usize = shape[..first].iter().product();
    let mut steps = shape;
    for dim in first..4 {
        steps[dim] = (SLAB / size).clamp(1, shape[dim]);
        size *= shape[dim];
    }
    let counts = [0, 1, 2, 3].map(|dim| shape[dim].div_ceil(steps[dim]));
    for mut number in 0..counts.iter().product() {
        for dim in first..4 {
            let start = number % counts[dim] * steps[dim];
            slab.ranges[dim] = start..shape[dim].min(start + steps[dim]);
            number /= counts[dim];
        }
        body(&slab)?;
    }
    Ok(())
}
