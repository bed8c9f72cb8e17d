//! Rotary position embedding: pairs of a head's elements are turned by angles that grow with the token's position.

use super::lanes::fetch_ahead;
use crate::rows::{Pass, Stage};
use crate::simd::{Floats, MAX_LANES, Simd, dispatch};
use crate::work::Work;
use crate::{Error, Isa, Result, View};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

/// A longer token is left in heads, for threads to share.
const MOST_JOINED: usize = 16 << 10;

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

    fn sections(&self) -> Option<[usize; 4]> {
        match self.mode {
            RopeMode::Neighbours | RopeMode::Halves => None,
            RopeMode::Sections(sections) | RopeMode::InterleavedSections(sections) | RopeMode::Vision(sections) => {
                Some(sections)
            }
        }
    }

    /// Fails unless it can turn `src`.
    pub(crate) fn check(&self, src: &View, positions: &View) -> Result {
        if self.sections() == Some([0; 4]) {
            return Err(Error::Unsupported("every section is empty"));
        }
        if !self.dims.is_multiple_of(2) || self.offset.saturating_add(self.span()) > src.row_len() {
            return Err(Error::Unsupported("the elements to turn are not whole pairs within a row"));
        }
        if positions.ty() != rggml_quant::Type::I32
            || positions.row_len() < self.sections().map_or(1, |_| 4) * src.shape()[2]
        {
            return Err(Error::Unsupported("each token needs its i32 positions"));
        }
        Ok(())
    }

    /// One of `tokens` tokens' position along each axis, from a view that has passed [`Rope::check`].
    pub(crate) fn positions_of(&self, positions: &View, token: usize, tokens: usize) -> [f32; 4] {
        let step = self.sections().map_or(0, |_| tokens);
        [0, 1, 2, 3].map(|axis| positions.integer([axis * step + token, 0, 0]).expect("the type was checked") as f32)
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
        let decay = |angles: &mut [f32], mut current: f32| {
            angles.iter_mut().for_each(|angle| (*angle, current) = (current, current * ratio))
        };
        match self.mode {
            RopeMode::Neighbours | RopeMode::Halves => decay(angles, positions[0]),
            RopeMode::Vision(sections) => {
                let (mut rest, mut axis) = (angles, 0);
                while !rest.is_empty() {
                    let section;
                    (section, rest) = rest.split_at_mut(sections[axis].min(rest.len()));
                    decay(section, positions[axis]);
                    axis = (axis + 1) % 4;
                }
            }
            RopeMode::Sections(sections) | RopeMode::InterleavedSections(sections) => {
                let mut current = positions;
                for (angle, place) in angles.iter_mut().zip((0..sections.iter().sum()).cycle()) {
                    let axis = match self.mode {
                        RopeMode::Sections(_) => section_of(place, sections),
                        _ if place / 3 < sections[place % 3] => place % 3,
                        _ => 3,
                    };
                    *angle = current[axis];
                    current = current.map(|angle| angle * ratio);
                }
            }
        }
    }

    /// Turns one head by its token's table.
    pub(crate) fn apply(&self, isa: Isa, row: &mut [f32], table: &[f32]) {
        let head_len = row.len();
        self.apply_to_heads(isa, Pass::in_place(row), head_len, table)
    }

    /// The same for several heads of one token.
    #[inline(always)]
    pub(crate) fn apply_to_heads(&self, isa: Isa, pass: Pass, head_len: usize, table: &[f32]) {
        let (seed, row) = pass.into_parts();
        self.turn_heads(isa, seed, row, head_len, table)
    }

    /// It takes a pass in parts, since copying a whole one stalls the CPU for as long as a head takes.
    #[inline(never)]
    fn turn_heads(&self, isa: Isa, seed: Option<&[f32]>, row: &mut [f32], head_len: usize, table: &[f32]) {
        let (len, end, mut pass) = (row.len(), self.offset + table.len(), Pass::new(seed, row));
        let (cosines, sines) = table.split_at(table.len() / 2);
        dispatch!(isa, s => {
            let mut start = 0;
            while start < len {
                let mut head = pass.part(start..start + head_len);
                if self.offset > 0 {
                    head.part(0..self.offset).into_row();
                }
                if end < head_len {
                    head.part(end..head_len).into_row();
                }
                if self.mode == RopeMode::Neighbours {
                    turn_neighbours(s, head.part(self.offset..end), cosines, sines)
                } else {
                    turn_halves(s, head.part(self.offset..end), cosines, sines)
                }
                start += head_len;
            }
        })
    }
}

/// The pairs stay interleaved, since it takes fewer shuffles to spread the table over them than to part them.
#[inline(always)]
fn turn_neighbours<S: Simd>(s: S, pass: Pass, cosines: &[f32], sines: &[f32]) {
    const SIGNS: [[f32; 2]; MAX_LANES / 2] = [[-1.0, 1.0]; _];
    let (seed, row) = pass.into_parts();
    assert!(row.len() == 2 * cosines.len() && sines.len() == cosines.len());
    let (whole, to) = (row.len() / S::LANES * S::LANES, row.as_mut_ptr());
    let from = seed.map_or(to.cast_const(), <[f32]>::as_ptr);
    // SAFETY: the lengths were checked.
    unsafe {
        for at in (0..whole).step_by(S::LANES) {
            fetch_ahead(from, to, [], at);
            let (own, partners) = (s.load(from.add(at)), s.load(from.add(at)).swap_neighbours());
            let (cos, sin) = (s.load_doubled(cosines.as_ptr().add(at / 2)), s.load_doubled(sines.as_ptr().add(at / 2)));
            own.mul_add(cos, partners * (sin * s.read(SIGNS.as_flattened(), 0.0))).store(to.add(at));
        }
        for at in (whole..row.len()).step_by(2) {
            let ([x, y], cos, sin) = (from.add(at).cast::<[f32; 2]>().read(), cosines[at / 2], sines[at / 2]);
            to.add(at).cast::<[f32; 2]>().write([x * cos - y * sin, x * sin + y * cos]);
        }
    }
}

#[inline(always)]
fn turn_halves<S: Simd>(s: S, pass: Pass, cosines: &[f32], sines: &[f32]) {
    let half = cosines.len();
    assert!(pass.values().len() == 2 * half && sines.len() == half);
    if half < S::LANES {
        let (xs, ys) = pass.into_row().split_at_mut(half);
        for (((x, y), cos), sin) in xs.iter_mut().zip(ys).zip(cosines).zip(sines) {
            (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
        }
        return;
    }
    let (seed, row) = pass.into_parts();
    let to = row.as_mut_ptr();
    let from = seed.map_or(to.cast_const(), <[f32]>::as_ptr);
    // SAFETY: the lengths were checked, and no vector starts after `start`.
    unsafe {
        macro_rules! turned {
            ($at:expr) => {{
                let (x, y) = (s.load(from.add($at)), s.load(from.add(half + $at)));
                let (cos, sin) = (s.load(cosines.as_ptr().add($at)), s.load(sines.as_ptr().add($at)));
                (x * cos - y * sin, x * sin + y * cos)
            }};
        }
        // The last vector overlaps the one before it, so it is read before that one is written.
        let start = half - S::LANES;
        let last = turned!(start);
        for at in (0..start).step_by(S::LANES) {
            let (x, y) = turned!(at);
            x.store(to.add(at));
            y.store(to.add(half + at));
        }
        last.0.store(to.add(start));
        last.1.store(to.add(half + start));
    }
}

/// The section that a place within all of them falls in.
fn section_of(place: usize, [first, second, third, _]: [usize; 4]) -> usize {
    [first, first + second, first + second + third].into_iter().filter(|&end| place >= end).count()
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
    rope.check(src, positions)?;
    let stage = Stage::new(work, dst);
    let divisors = divisors.map(|divisors| stage.values(divisors)).transpose()?;
    // A head is too short to be worth a call of its own, so a token's heads are one row if they lie together.
    let [head_len, heads, ..] = src.shape();
    let joined = |view: &View| view.with_rows_joined().filter(|_| head_len * heads <= MOST_JOINED);
    let (src, dst) = joined(src).zip(joined(dst)).unwrap_or((*src, *dst));
    work.update(&src, &dst).spare(rope.span()).each_pass(|pass, [], at| {
        let [head, token, _] = at.index;
        if head == 0 || !at.follows {
            rope.fill_table(isa, rope.positions_of(positions, token, tokens), divisors, at.spare);
        }
        rope.apply_to_heads(isa, pass, head_len, at.spare);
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
