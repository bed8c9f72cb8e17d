//! Rotary position embedding: pairs of a head's elements are turned by angles that grow with the token's position.

use crate::rows::Stage;
use crate::simd::{Simd, dispatch};
use crate::work::Work;
use crate::{Error, Isa, Result, View};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

/// Which elements pair up, and which of a token's positions turns each pair.
///
/// With sections a token has four positions, and each number says how many pairs follow that one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RopeMode {
    /// Neighbours pair up. In every other mode, the first half pairs with the second.
    Neighbours,
    Halves,
    Sections([usize; 4]),
    /// The sections take turns, pair by pair.
    InterleavedSections([usize; 4]),
    /// Each section starts again from the highest frequency, and twice as many elements turn.
    Vision([usize; 4]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rope {
    pub mode: RopeMode,
    /// How many elements turn, and how many come before them.
    pub dims: usize,
    pub offset: usize,
    pub frequency_base: f32,
    pub frequency_scale: f32,
    pub magnitude: f32,
    /// How far YaRN undoes `frequency_scale` for the fast pairs, and the pairs over which that fades out.
    pub extrapolation: f32,
    pub ramp: [f32; 2],
    pub backwards: bool,
}

impl Rope {
    /// How many elements turn, which is also the length of a token's table.
    pub(crate) fn span(&self) -> usize {
        if matches!(self.mode, RopeMode::Vision(_)) { 2 * self.dims } else { self.dims }
    }

    /// Fills `table` with a token's cosines and then its sines. `divisors` slow the pairs down.
    pub(crate) fn fill_table(&self, isa: Isa, positions: [f32; 4], divisors: Option<&[f32]>, table: &mut [f32]) {
        let (angles, sines) = table.split_at_mut(self.span() / 2);
        self.plain_angles(positions, angles);
        angles.iter_mut().zip(divisors.unwrap_or_default()).for_each(|(angle, divisor)| *angle /= divisor);
        let mut magnitude = self.magnitude;
        if self.extrapolation == 0.0 {
            angles.iter_mut().for_each(|angle| *angle *= self.frequency_scale);
        } else {
            let [start, end] = self.ramp;
            for (pair, angle) in angles.iter_mut().enumerate() {
                let faded = ((pair as f32 - start) / (end - start).max(0.001)).clamp(0.0, 1.0);
                let kept = (1.0 - faded) * self.extrapolation;
                *angle = self.frequency_scale * *angle * (1.0 - kept) + *angle * kept;
            }
            magnitude *= 1.0 - 0.1 * self.frequency_scale.ln();
        }
        let sine_magnitude = if self.backwards { -magnitude } else { magnitude };
        dispatch!(isa, _s => for (angle, sine) in angles.iter_mut().zip(sines) {
            let (sin, cos) = sin_cos(*angle);
            (*angle, *sine) = (cos * magnitude, sin * sine_magnitude);
        })
    }

    /// Each angle is the one before times a ratio. That rounds as ggml does, which shows at large positions.
    fn plain_angles(&self, positions: [f32; 4], angles: &mut [f32]) {
        let ratio = self.frequency_base.powf(-2.0 / self.dims as f32);
        let mut current = positions;
        for (pair, angle) in angles.iter_mut().enumerate() {
            let axis = match self.mode {
                RopeMode::Neighbours | RopeMode::Halves => 0,
                RopeMode::Sections(sections) => section_of(pair, sections).0,
                RopeMode::InterleavedSections(sections) => {
                    let place = pair % sections.iter().sum::<usize>();
                    if place / 3 < sections[place % 3] { place % 3 } else { 3 }
                }
                RopeMode::Vision(sections) => {
                    let (axis, place) = section_of(pair, sections);
                    if place == 0 {
                        current[axis] = positions[axis];
                    }
                    axis
                }
            };
            *angle = current[axis];
            current = current.map(|angle| angle * ratio);
        }
    }

    /// Turns one head by its token's table.
    pub(crate) fn apply(&self, isa: Isa, row: &mut [f32], table: &[f32]) {
        let row = &mut row[self.offset..][..table.len()];
        let (cosines, sines) = table.split_at(table.len() / 2);
        if self.mode == RopeMode::Neighbours {
            dispatch!(isa, _s => for (([x, y], cos), sin) in row.as_chunks_mut().0.iter_mut().zip(cosines).zip(sines) {
                (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
            })
        } else {
            dispatch!(isa, s => turn_halves(s, row, cosines, sines))
        }
    }
}

#[inline(always)]
fn turn_halves<S: Simd>(s: S, row: &mut [f32], cosines: &[f32], sines: &[f32]) {
    let (xs, ys) = row.split_at_mut(cosines.len());
    for at in (0..cosines.len()).step_by(S::LANES) {
        let (x, y) = (s.read(&xs[at..], 0.0), s.read(&ys[at..], 0.0));
        let (cos, sin) = (s.read(&cosines[at..], 0.0), s.read(&sines[at..], 0.0));
        s.write(x * cos - y * sin, &mut xs[at..]);
        s.write(x * sin + y * cos, &mut ys[at..]);
    }
}

/// The section that a pair falls in when the sections repeat, and its place there.
fn section_of(pair: usize, sections: [usize; 4]) -> (usize, usize) {
    let (mut axis, mut place) = (0, pair % sections.iter().sum::<usize>());
    while place >= sections[axis] {
        place -= sections[axis];
        axis += 1;
    }
    (axis, place)
}

/// Good to about 1e-7 for any angle that a position gives. It has no branch, so a loop over it is vectorised.
#[inline(always)]
fn sin_cos(angle: f32) -> (f32, f32) {
    // Adding this rounds to a whole number, and leaves it in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    let quarters = f64::from(angle) * FRAC_2_PI;
    let rounded = quarters + ROUNDER;
    let x = ((quarters - (rounded - ROUNDER)) * FRAC_PI_2) as f32;
    let z = x * x;
    let sin = x + x * z * (-1.0 / 6.0 + z * (1.0 / 120.0 + z * (-1.0 / 5040.0 + z * (1.0 / 362_880.0))));
    let cos = 1.0 + z * (-0.5 + z * (1.0 / 24.0 + z * (-1.0 / 720.0 + z * (1.0 / 40320.0))));
    let quadrant = rounded.to_bits() as u32;
    let (sin, cos) = if quadrant & 1 == 0 { (sin, cos) } else { (cos, -sin) };
    if quadrant & 2 == 0 { (sin, cos) } else { (-sin, -cos) }
}

/// The planes of `src` are tokens, and their rows are heads.
pub fn rope(work: &Work, rope: &Rope, src: &View, positions: &View, divisors: Option<&View>, dst: &View) -> Result {
    let (isa, tokens) = (work.isa, src.shape()[2]);
    let axes = match rope.mode {
        RopeMode::Neighbours | RopeMode::Halves => 1,
        RopeMode::Sections(sections) | RopeMode::InterleavedSections(sections) | RopeMode::Vision(sections) => {
            if sections == [0; 4] {
                return Err(Error::Unsupported("every section is empty"));
            }
            4
        }
    };
    if !rope.dims.is_multiple_of(2) || rope.offset.saturating_add(rope.span()) > src.row_len() {
        return Err(Error::Unsupported("the elements to turn are not whole pairs within a row"));
    }
    if positions.ty() != rggml_quant::Type::I32 || positions.row_len() < axes * tokens {
        return Err(Error::Unsupported("each token needs its i32 positions"));
    }
    let stage = Stage::new(work, dst);
    let divisors = divisors.map(|divisors| stage.values(divisors)).transpose()?;
    work.update(src, dst).spare(rope.span()).each(|row, [], at| {
        let [head, token, _] = at.index;
        if head == 0 || !at.follows {
            let position = |axis: usize| positions.integer([axis.min(axes - 1) * tokens + token, 0, 0]);
            let positions = [0, 1, 2, 3].map(|axis| position(axis).expect("the type was checked") as f32);
            rope.fill_table(isa, positions, divisors, at.spare);
        }
        rope.apply(isa, row, at.spare);
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn sin_cos_is_close_for_small_and_huge_angles() {
        for angle in (-4000..4000).flat_map(|i| [i as f32 * 0.003, i as f32 * 2741.7]) {
            let ((sin, cos), exact) = (super::sin_cos(angle), f64::from(angle).sin_cos());
            assert!((f64::from(sin) - exact.0).abs() < 2e-7 && (f64::from(cos) - exact.1).abs() < 2e-7, "{angle}");
        }
    }
}
