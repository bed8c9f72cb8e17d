//! Rotary embeddings that one table of angles for a token cannot express.

use crate::error::ensure_fit;
use crate::ops::{Rope, RopeMode};
use crate::work::Work;
use crate::{Result, View};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// Block after block of the row turns, with ever lower frequencies.
    Blocks,
    /// The first block turns by the position up to `limit`, and the second by the rest of it.
    Glm { limit: i32 },
    /// Each pair is also scaled, by a factor that changes once over in `period` positions.
    Xpos { period: f32 },
}

/// The fields are those of [`Rope`], which would make every op larger.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rotation {
    form: Form,
    dims: usize,
    numbers: [f32; 4],
    ramp: [f32; 2],
    backwards: bool,
}

impl Rotation {
    pub fn new(form: Form, rope: Rope) -> Rotation {
        let numbers = [rope.frequency_base, rope.frequency_scale, rope.magnitude, rope.extrapolation];
        Rotation { form, dims: rope.dims, numbers, ramp: rope.ramp, backwards: rope.backwards }
    }

    fn rope(&self, block: usize) -> Rope {
        let Rotation {
            form,
            dims,
            numbers: [frequency_base, frequency_scale, magnitude, extrapolation],
            ramp,
            backwards,
        } = *self;
        Rope {
            mode: if matches!(form, Form::Xpos { .. }) { RopeMode::Neighbours } else { RopeMode::Halves },
            dims,
            offset: block * dims,
            frequency_base,
            frequency_scale,
            magnitude,
            extrapolation,
            ramp,
            backwards,
        }
    }

    pub(super) fn run(&self, work: &Work, src: &View, positions: &View, dst: &View) -> Result {
        let (isa, dims) = (work.isa, self.dims);
        let blocks = if let Form::Glm { .. } = self.form { 2 } else { src.row_len() / dims.max(1) };
        ensure_fit(dims > 0 && dims.is_multiple_of(2) && blocks * dims <= src.row_len())?;
        ensure_fit(positions.row_len() >= src.shape()[2])?;
        positions.integer([0; 3])?;
        work.update(src, dst).cost(8).spare(dims).each(|row, [], at| {
            let position = positions.integer([at.index[1], 0, 0]).expect("the type was checked");
            for block in 0..blocks {
                let (rope, table) = (self.rope(block), &mut at.spare[..dims]);
                let turns = match (self.form, block) {
                    (Form::Glm { limit }, 0) => position.min(limit.into()) as f32,
                    (Form::Glm { limit }, _) => (position - i64::from(limit)).max(0) as f32,
                    // Slowing the position lowers YaRN's extrapolated frequencies along with the scaled ones.
                    _ => position as f32 / rope.frequency_base.powi(block as i32),
                };
                rope.fill_table(isa, [turns; 4], None, table);
                if let Form::Xpos { period } = self.form {
                    for (index, entry) in table.iter_mut().enumerate() {
                        let place = (2 * index % dims) as f32 / dims as f32;
                        *entry *= ((place + 0.4) / 1.4).powf(position as f32 / period);
                    }
                }
                rope.apply(isa, row, table);
            }
        })
    }
}
