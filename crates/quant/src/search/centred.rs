//! The search for formats whose values are `scale * level`.

use super::{Group, Target, beats, cheapest};
use crate::numbers::{clamp, extreme, floor, inverse, low_bits, map, round_even, saturate};
use crate::wide::widest;
use half::f16;
use std::array::from_fn;

/// The levels that a format's codes stand for.
pub trait Levels: Copy {
    /// Where to try putting a group's extreme value.
    fn reaches(self) -> &'static [[f32; 8]];

    /// The level nearest to `x`.
    fn nearest(self, x: f32) -> f32;

    /// That level's code.
    fn code(self, x: f32) -> u8;
}

/// The integers from `-zero` to `zero - 1`.
#[derive(Clone, Copy)]
pub struct Integers {
    zero: f32,
    reaches: &'static [[f32; 8]],
}

impl Integers {
    pub const BITS_3: Self = Self {
        zero: 4.0,
        reaches: &[[-4.0, -5.2, -4.8, -4.5, -4.25, -3.8, -3.6, -3.35], [-3.1, -2.8, -2.4, 2.5, 2.9, 3.2, 3.5, 3.9]],
    };
    pub const BITS_4: Self = Self {
        zero: 8.0,
        reaches: &[[-8.0, -9.1, -8.8, -8.55, -8.35, -8.17, -7.8, -7.6], [-7.35, -7.1, -6.8, -6.4, 6.6, 7.0, 7.35, 7.7]],
    };
    pub const BITS_5: Self = Self {
        zero: 16.0,
        reaches: &[
            [-16.0, -17.0, -16.7, -16.45, -16.22, -15.78, -15.55, -15.3],
            [-15.05, -14.8, -14.5, -14.15, -13.8, 14.7, 15.05, 15.4],
        ],
    };
    pub const BITS_6: Self = Self {
        zero: 32.0,
        reaches: &[
            [-32.0, -32.7, -32.35, -31.7, -31.35, -31.0, -30.7, -30.3],
            [-30.0, -29.7, -29.2, -28.8, -28.2, -27.8, -27.0, -26.0],
        ],
    };
}

impl Levels for Integers {
    fn reaches(self) -> &'static [[f32; 8]] {
        self.reaches
    }

    #[inline(always)]
    fn nearest(self, x: f32) -> f32 {
        round_even(clamp(x, -self.zero, self.zero - 1.0))
    }

    #[inline(always)]
    fn code(self, x: f32) -> u8 {
        low_bits(self.nearest(x) + self.zero) as u8
    }
}

/// For each factor, the weighted sums of `level * value` and `level²`, where the level is nearest to `factor * value`.
#[inline(never)]
fn trials(levels: impl Levels, group: Group, factors: &[f32; 8]) -> [[f32; 8]; 2] {
    widest(
        #[inline(always)]
        || {
            let (mut products, mut norms) = ([0.0; 8], [0.0; 8]);
            for (x, weight) in group.iter() {
                for lane in 0..8 {
                    let level = levels.nearest(factors[lane] * x);
                    products[lane] += weight * level * x;
                    norms[lane] += weight * level * level;
                }
            }
            [products, norms]
        },
    )
}

/// The best scale so far for one group, were it stored exactly.
#[derive(Clone, Copy, Default)]
struct Fit {
    scale: f32,
    cost: f32,
}

impl Fit {
    fn new(levels: impl Levels, group: Group) -> Fit {
        let per_extreme = inverse(extreme(group.values));
        let factors = levels.reaches().iter().map(|reaches| map(reaches, |reach| reach * per_extreme));
        factors.fold(Fit::default(), |fit, factors| fit.improved(levels, group, &factors))
    }

    #[inline(always)]
    fn improved(self, levels: impl Levels, group: Group, factors: &[f32; 8]) -> Fit {
        let [products, norms] = trials(levels, group, factors);
        let scales: [f32; 8] = from_fn(|lane| products[lane] / norms[lane]);
        let costs: [f32; 8] = from_fn(|lane| -scales[lane] * products[lane]);
        let lane = cheapest(costs);
        if beats(costs[lane], self.cost) { Fit { scale: scales[lane], cost: costs[lane] } } else { self }
    }
}

#[inline(always)]
fn write_codes(levels: impl Levels, group: Group, scale: f32, codes: &mut [u8]) {
    let factor = inverse(scale);
    codes.iter_mut().zip(group.values).for_each(|(code, x)| *code = levels.code(factor * x));
}

/// The scale and codes of a block that is one group.
pub fn single(levels: impl Levels, target: &Target<32>) -> (f16, [u8; 32]) {
    let [group] = target.groups();
    let fit = Fit::new(levels, group);
    let nearby = [1.0, 0.995, 1.005, 0.99, 1.01, 0.983, 1.017, 1.025].map(|ratio| ratio * inverse(fit.scale));
    let d = saturate(fit.improved(levels, group, &nearby).scale);
    let mut codes = [0; 32];
    write_codes(levels, group, d.to_f32(), &mut codes);
    (d, codes)
}

/// The block's scale, each group's multiple of it from `-limit` to `limit - 1`, and the codes.
pub fn grouped<const GROUPS: usize>(
    levels: impl Levels,
    limit: f32,
    target: &Target<256>,
) -> (f16, [i8; GROUPS], [u8; 256]) {
    let groups = target.groups::<GROUPS>();
    let fits = groups.map(|group| Fit::new(levels, group));
    let scales = fits.map(|fit| fit.scale);
    // The scales are themselves a group to fit, and each counts as much as its levels' weighted squares.
    let norms = fits.map(|fit| -fit.cost * inverse(fit.scale) * inverse(fit.scale));
    let fitted = Fit::new(Integers::BITS_6, Group { values: &scales, weights: &norms }).scale * 32.0 / limit;
    let [first, second] = [extreme(&scales) / -limit, fitted]
        .map(|unit| Multiples::choose(levels, &groups, &scales, super::covering(unit), limit));
    let Multiples { multiples, product, norm } = if beats(second.cost(), first.cost()) { second } else { first };
    let d = saturate(product * inverse(norm));
    let mut codes = [0; 256];
    for (i, codes) in codes.chunks_exact_mut(256 / GROUPS).enumerate() {
        write_codes(levels, groups[i], d.to_f32() * multiples[i], codes);
    }
    (d, multiples.map(|multiple| low_bits(multiple) as i8), codes)
}

/// Each group's multiple of the block's scale, with the sums of [`trials`] over the whole block.
struct Multiples<const GROUPS: usize> {
    multiples: [f32; GROUPS],
    product: f32,
    norm: f32,
}

impl<const GROUPS: usize> Multiples<GROUPS> {
    fn choose(levels: impl Levels, groups: &[Group; GROUPS], scales: &[f32; GROUPS], unit: f32, limit: f32) -> Self {
        const STEPS: [f32; 7] = [0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0];
        let (mut product, mut norm) = (0.0, 0.0);
        let multiples = from_fn(|i| {
            let ideal = clamp(scales[i] * inverse(unit), -limit, limit);
            // The last try turns the sign, for a group that fits as well that way and wants the one unpaired multiple.
            let multiples: [f32; 8] = from_fn(|lane| {
                clamp(STEPS.get(lane).map_or(-round_even(ideal), |step| floor(ideal) + step), -limit, limit - 1.0)
            });
            let scales = map::<_, _, 8>(&multiples, |multiple| multiple * unit);
            let [products, norms] = trials(levels, groups[i], &map(&scales, inverse));
            let lane =
                cheapest::<8>(from_fn(|lane| scales[lane] * (scales[lane] * norms[lane] - 2.0 * products[lane])));
            product += multiples[lane] * products[lane];
            norm += multiples[lane] * multiples[lane] * norms[lane];
            multiples[lane]
        });
        Multiples { multiples, product, norm }
    }

    /// The error with the best scale, less a constant.
    fn cost(&self) -> f32 {
        -self.product * inverse(self.norm) * self.product
    }
}
