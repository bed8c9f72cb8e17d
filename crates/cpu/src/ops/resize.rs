//! Resizing images. Every filter is separable, so a row is blended down the columns and then along itself.

use super::lanes;
use crate::rows::Stage;
use crate::work::Work;
use crate::{Result, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Nearest,
    Linear,
    /// Linear, widened when shrinking so that every pixel counts.
    Antialiased,
    Cubic,
}

/// One dimension's way from the result back to the source.
struct Axis {
    len: usize,
    zoom: f32,
    /// Where within a pixel its value is taken to lie.
    centre: f32,
}

impl Axis {
    fn new(from: usize, to: usize, align_corners: bool) -> Axis {
        let ends = usize::from(align_corners && from > 1 && to > 1);
        Axis {
            len: from,
            zoom: (to - ends) as f32 / (from - ends) as f32,
            centre: if align_corners { 0.0 } else { 0.5 },
        }
    }

    fn nearest(&self, position: usize) -> usize {
        (if self.zoom == 1.0 { position } else { (position as f32 / self.zoom) as usize }).min(self.len - 1)
    }

    /// Calls `visit(source, weight)` for each pixel that goes into `position`.
    fn for_each_tap(&self, filter: Filter, position: usize, visit: &mut dyn FnMut(usize, f32)) {
        let point = (position as f32 + self.centre) / self.zoom;
        let left = (point - self.centre).floor();
        let fraction = point - self.centre - left;
        let mut around = |offset: f32, weight: f32| visit(((left + offset) as usize).min(self.len - 1), weight);
        match filter {
            Filter::Nearest => visit(self.nearest(position), 1.0),
            Filter::Linear => {
                [(0.0, 1.0 - fraction), (1.0, fraction)].into_iter().for_each(|(offset, weight)| around(offset, weight))
            }
            Filter::Cubic => {
                [-1.0, 0.0, 1.0, 2.0].into_iter().for_each(|offset| around(offset, cubic((offset - fraction).abs())))
            }
            Filter::Antialiased => {
                let reach = (1.0 / self.zoom).max(1.0);
                let sources =
                    (point - reach + self.centre) as usize..((point + reach + self.centre) as usize).min(self.len);
                let weight = |source: usize| 1.0 - ((source as f32 - point + self.centre) / reach).abs();
                let taps = sources.map(|source| (source, weight(source))).filter(|tap| tap.1 > 0.0);
                let total: f32 = taps.clone().map(|tap| tap.1).sum();
                taps.for_each(|(source, weight)| visit(source, weight / total));
            }
        }
    }
}

/// Keys's kernel, with the sharpness that PyTorch uses.
fn cubic(distance: f32) -> f32 {
    const A: f32 = -0.75;
    match distance <= 1.0 {
        true => ((A + 2.0) * distance - (A + 3.0)) * distance * distance + 1.0,
        false => A * (((distance - 5.0) * distance + 8.0) * distance - 4.0),
    }
}

/// Filters along the first two dimensions, and takes the nearest along the others.
pub fn resize(work: &Work, filter: Filter, align_corners: bool, src: &View, dst: &View) -> Result {
    let isa = work.isa;
    let [x, y, plane, batch] =
        [0, 1, 2, 3].map(|dim| Axis::new(src.shape()[dim], dst.shape()[dim], align_corners && dim < 2));
    let stage = Stage::new(work, dst);
    let rows = stage.reader(src)?;
    let width = dst.row_len();
    // Every row takes the same columns with the same weights, so they are listed once.
    let mut count = 0;
    (0..width).for_each(|position| x.for_each_tap(filter, position, &mut |_, _| count += 1));
    let (mut columns, mut weights) = (work.temp::<usize>(count)?, work.temp::<f32>(count)?);
    let (mut ends, mut tap) = (work.temp::<usize>(width)?, 0);
    for (position, end) in ends.iter_mut().enumerate() {
        x.for_each_tap(filter, position, &mut |column, weight| {
            (columns[tap], weights[tap]) = (column, weight);
            tap += 1;
        });
        *end = tap;
    }
    let (columns, weights, ends) = (&*columns, &*weights, &*ends);
    work.rows(dst).cost(4).spare(src.row_len() + rows.room()).each(|out, [], at| {
        let (blend, room) = at.spare.split_at_mut(src.row_len());
        let (plane, batch) = (plane.nearest(at.index[1]), batch.nearest(at.index[2]));
        if filter == Filter::Nearest {
            let row = rows.row([y.nearest(at.index[0]), plane, batch], room);
            return out.iter_mut().zip(columns).for_each(|(out, &column)| *out = row[column]);
        }
        blend.fill(0.0);
        y.for_each_tap(filter, at.index[0], &mut |row, weight| {
            lanes::add_scaled(isa, blend, rows.row([row, plane, batch], room), weight)
        });
        if filter == Filter::Linear {
            for ((out, &[left, right]), [a, b]) in out.iter_mut().zip(columns.as_chunks().0).zip(weights.as_chunks().0)
            {
                *out = a * blend[left] + b * blend[right];
            }
            return;
        }
        let mut start = 0;
        for (out, &end) in out.iter_mut().zip(ends) {
            *out = (start..end).fold(0.0, |sum, tap| sum + weights[tap] * blend[columns[tap]]);
            start = end;
        }
    })
}
