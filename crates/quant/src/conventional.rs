//! The scales that ggml's own quantisers pick, where [`crate::search`] finds better ones.
//!
//! A graph that writes a quantised tensor must give the same values on every backend, so it follows these rules. Sums
//! run in order, multiply-adds are fused where GCC fuses them at `-O3`, and a later trial wins only if it is strictly
//! better. All three decide near ties.

use crate::numbers::{ROUNDER, clamp, extreme, inverse, map, range, round_even};
use crate::search::Levels;
use crate::search::offset::Grouped;
use half::f16;
use std::array::from_fn;

/// A group whose values are all smaller than this is zero.
const NEGLIGIBLE: f32 = 1e-15;

fn whole(x: f32, low: f32, high: f32) -> f32 {
    round_even(clamp(x, low, high))
}

/// Rounds a product once, straight to a whole number.
fn whole_product(factor: f32, x: f32, low: f32, high: f32) -> f32 {
    clamp(factor.mul_add(x, ROUNDER) - ROUNDER, low, high)
}

/// A least-squares fit of one scale, in which each value's weight is its square.
#[derive(Clone, Copy, Default)]
struct Fit {
    product: f32,
    norm: f32,
}

impl Fit {
    fn of(values: &[f32], level: impl Fn(f32) -> f32) -> Fit {
        values.iter().fold(Fit::default(), |fit, &x| fit.with(x, level(x), 1.0))
    }

    /// Adds a value and its level, or with a `sign` of -1 takes them out.
    fn with(self, x: f32, level: f32, sign: f32) -> Fit {
        let weight = sign * x * x;
        Fit { product: (weight * x).mul_add(level, self.product), norm: (weight * level).mul_add(level, self.norm) }
    }

    /// With each product rounded, as in a loop that became vector code.
    fn unfused(values: &[f32], level: impl Fn(f32) -> f32) -> Fit {
        values.iter().fold(Fit::default(), |Fit { product, norm }, &x| {
            let level = level(x);
            Fit { product: product + x * x * x * level, norm: norm + x * x * level * level }
        })
    }

    /// With the weight times the level taken first.
    fn by_level(values: &[f32], level: impl Fn(f32) -> f32) -> Fit {
        values.iter().fold(Fit::default(), |Fit { product, norm }, &x| {
            let level = level(x);
            Fit { product: (x * x * level).mul_add(x, product), norm: (x * x * level).mul_add(level, norm) }
        })
    }

    fn scale(self) -> f32 {
        if self.norm > 0.0 { self.product / self.norm } else { 0.0 }
    }
}

fn best_scale(fits: impl Iterator<Item = Fit>) -> f32 {
    let best = fits.reduce(|best, fit| {
        if fit.norm > 0.0 && fit.product * fit.product > best.scale() * best.product * fit.norm { fit } else { best }
    });
    best.map_or(0.0, Fit::scale)
}

/// Each group's scale, from its values and the one of them that is farthest from zero.
fn group_scales<const GROUPS: usize>(values: &[f32], scale: impl Fn(&[f32], f32) -> f32) -> [f32; GROUPS] {
    from_fn(|i| {
        let group = &values[i * 256 / GROUPS..][..256 / GROUPS];
        let extreme = extreme(group);
        if extreme.abs() < NEGLIGIBLE { 0.0 } else { scale(group, extreme) }
    })
}

/// Rounds the scales to multiples from `-reach` of one half, and the values to levels from `-zero` of those.
fn centred(values: &[f32], scales: [f32; 16], reach: f32, zero: f32) -> (f16, [i8; 16], [u8; 256]) {
    let largest = extreme(&scales);
    let factor = if largest == 0.0 { 0.0 } else { -reach / largest };
    let (d, multiples) =
        (f16::from_f32(inverse(factor)), scales.map(|scale| whole_product(factor, scale, -reach, reach - 1.0)));
    let code = |i: usize| (whole(values[i] / (d.to_f32() * multiples[i / 16]), -zero, zero - 1.0) + zero) as u8;
    (d, multiples.map(|multiple| multiple as i8), from_fn(code))
}

/// Q3_K moves one code at a time, for up to five passes.
pub fn three_bits(values: &[f32]) -> (f16, [i8; 16], [u8; 256]) {
    let scales = group_scales(values, |group, extreme| {
        let nearest = |x: f32| whole_product(-4.0 / extreme, x, -4.0, 3.0);
        let (mut fit, mut levels): (_, [f32; 16]) = (Fit::of(group, nearest), map(group, nearest));
        for i in (0..16).cycle().take(5 * 16) {
            let (x, rest) = (group[i], fit.with(group[i], levels[i], -1.0));
            let level = whole(x * rest.norm / rest.product, -4.0, 3.0);
            let moved = rest.with(x, level, 1.0);
            let gains = moved.product * moved.product * fit.norm > fit.product * fit.product * moved.norm;
            if rest.product > 0.0 && level != levels[i] && moved.norm > 0.0 && gains {
                (fit, levels[i]) = (moved, level);
            }
        }
        fit.scale()
    });
    centred(values, scales, 32.0, 4.0)
}

pub fn six_bits(values: &[f32]) -> (f16, [i8; 16], [u8; 256]) {
    let scales = group_scales(values, |group, extreme| {
        let nearest = |step: i8| move |x| whole_product(-f32::from(step).mul_add(0.1, 32.0) / extreme, x, -32.0, 31.0);
        let later = (-9..0).chain(1..10).map(|step| Fit::unfused(group, nearest(step)));
        best_scale([Fit::of(group, nearest(0))].into_iter().chain(later))
    });
    centred(values, scales, 128.0, 32.0)
}

/// IQ4_XS, whose lowest level is -127.
pub fn uneven(levels: impl Levels, values: &[f32]) -> (f16, [i8; 8], [u8; 256]) {
    let scales: [f32; 8] = group_scales(values, |group, extreme| {
        let factors = [1.0 / (extreme / 127.0)].into_iter().chain((-134..=-120).map(|reach| reach as f32 / extreme));
        best_scale(factors.map(|factor| Fit::by_level(group, |x| levels.nearest(factor * x))))
    });
    let d = extreme(&scales) / -32.0;
    let multiples = scales.map(|scale| whole_product(inverse(d), scale, -32.0, 31.0));
    let codes = from_fn(|i| levels.code(inverse(d * multiples[i / 32]) * values[i]));
    (f16::from_f32(d), multiples.map(|multiple| multiple as i8), codes)
}

/// How a format with offsets is searched.
#[derive(Clone, Copy)]
pub struct Sweep {
    /// The highest code, and the highest multiple of a block's scale.
    top: f32,
    limit: f32,
    /// The trials stretch a group's range over `top + first` codes, and a tenth more each time.
    first: f32,
    trials: u8,
}

impl Sweep {
    pub const Q2_K: Sweep = Sweep { top: 3.0, limit: 15.0, first: -0.5, trials: 16 };
    pub const Q4_K: Sweep = Sweep { top: 15.0, limit: 63.0, first: -1.0, trials: 21 };
    pub const Q5_K: Sweep = Sweep { top: 31.0, limit: 63.0, first: -0.5, trials: 16 };

    pub fn encode<const GROUPS: usize>(self, values: &[f32]) -> Grouped<GROUPS> {
        let len = 256 / GROUPS;
        let lines: [(f32, f32); GROUPS] = from_fn(|i| self.line(&values[i * len..][..len]));
        let share = |parts: [f32; GROUPS]| {
            let largest = parts.into_iter().fold(0.0, f32::max);
            let factor = if largest > 0.0 { self.limit / largest } else { 0.0 };
            (f16::from_f32(largest / self.limit), parts.map(|part| whole_product(factor, part, 0.0, self.limit) as u8))
        };
        let ((d, scales), (dmin, mins)) = (share(lines.map(|line| line.0)), share(lines.map(|line| -line.1)));
        let codes = from_fn(|i| {
            let (scale, min) = (d.to_f32() * f32::from(scales[i / len]), dmin.to_f32() * f32::from(mins[i / len]));
            whole((values[i] + min) / scale, 0.0, self.top) as u8
        });
        Grouped { d, dmin, scales, mins, codes }
    }

    /// A group's scale and offset. The offset is never positive.
    fn line(self, group: &[f32]) -> (f32, f32) {
        let sum = |term: &dyn Fn(f32) -> f32| group.iter().fold(0.0, |sum, &x| sum + term(x));
        let dot =
            |a: &dyn Fn(f32) -> f32, b: &dyn Fn(f32) -> f32| group.iter().fold(0.0, |sum, &x| a(x).mul_add(b(x), sum));
        // Two bits are judged by the size of the error, and more by its square, with a floor under the weights.
        let is_coarse = self.top == 3.0;
        let floor = if is_coarse { 0.0 } else { (sum(&|x| x * x) / group.len() as f32).sqrt() };
        let weight = |x: f32| floor + x.abs();
        let (low, high) = range(group);
        let low = low.min(0.0);
        if high == low {
            return (0.0, low);
        }
        let rounding = |reach: f32, low: f32| move |x: f32| whole_product(reach / (high - low), x - low, 0.0, self.top);
        let error = |(scale, offset): (f32, f32), code: &dyn Fn(f32) -> f32| {
            dot(&weight, &|x| {
                let miss = scale.mul_add(code(x), offset) - x;
                if is_coarse { miss.abs() } else { miss * miss }
            })
        };
        let (weights, moment) = (sum(&weight), sum(&|x| weight(x) * x));
        let mut best = (1.0 / (self.top / (high - low)), low);
        let mut least = error(best, &rounding(self.top, low));
        for trial in 0..self.trials {
            // Each trial starts its range at the best offset so far.
            let code = rounding(f32::from(trial).mul_add(0.1, self.first) + self.top, best.1);
            let weighted = |x: f32| weight(x) * code(x);
            let (codes, squares, product) = (sum(&weighted), dot(&weighted, &code), dot(&weighted, &|x| x));
            let determinant = weights.mul_add(squares, -codes * codes);
            let line = match squares.mul_add(moment, -codes * product) / determinant {
                offset if offset > 0.0 => (product / squares, 0.0),
                offset => (moment.mul_add(-codes, weights * product) / determinant, offset),
            };
            let cost = error(line, &code);
            if determinant > 0.0 && cost < least {
                (best, least) = (line, cost);
            }
        }
        best
    }
}
