//! The search for formats whose values are `scale * code + offset`, with codes from 0 to `top`.

use super::{Group, Target, beats, cheapest, covering};
use crate::numbers::{clamp, inverse, largest_magnitude, low_bits, map, max, min, range, round_even, saturate};
use crate::wide::widest;
use half::f16;
use std::array::from_fn;

const LANES: usize = 8;
type Lanes = [f32; LANES];

/// How far past the first and the last code to try putting a group's lowest and highest value.
const OVERSHOOTS: [[Lanes; 2]; 2] = [
    [[0.0, 0.0, 0.35, 0.35, 0.0, -0.35, -0.35, 0.35], [0.0, 0.35, 0.0, 0.35, -0.35, 0.0, 0.35, -0.35]],
    [[-0.35, 0.7, 0.0, 0.7, 0.35, 0.1, -0.45, 0.7], [-0.35, 0.0, 0.7, 0.35, 0.7, -0.7, 0.1, -0.4]],
];

#[derive(Clone, Copy, Default)]
struct Line {
    scale: f32,
    offset: f32,
}

/// A group with the sums that no trial changes. Values are measured from their mean, so that sums do not cancel.
struct Centred<'a> {
    group: Group<'a>,
    top: f32,
    weight: f32,
    mean: f32,
}

/// For each trial, the weighted sums of `code`, `code²` and `code * (value - mean)`. Codes count from `top / 2`.
#[derive(Clone, Copy)]
struct Trials {
    sums: Lanes,
    norms: Lanes,
    products: Lanes,
}

impl<'a> Centred<'a> {
    fn new(group: Group<'a>, top: f32) -> Self {
        let (weight, total) = group.iter().fold((0.0, 0.0), |(weights, total), (x, w)| (weights + w, total + w * x));
        Self { group, top, weight, mean: total / weight }
    }

    #[inline(never)]
    fn trials(&self, scales: &Lanes, offsets: &Lanes) -> Trials {
        widest(
            #[inline(always)]
            || {
                let factors: Lanes = map(scales, inverse);
                let (mut sums, mut norms, mut products) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
                for (x, weight) in self.group.iter() {
                    for lane in 0..LANES {
                        let code =
                            round_even(clamp((x - offsets[lane]) * factors[lane], 0.0, self.top)) - self.top / 2.0;
                        sums[lane] += weight * code;
                        norms[lane] += weight * code * code;
                        products[lane] += weight * code * (x - self.mean);
                    }
                }
                Trials { sums, norms, products }
            },
        )
    }

    /// The error of one trial's codes on `line`, less a constant.
    #[inline(always)]
    fn cost(&self, trials: &Trials, lane: usize, Line { scale, offset }: Line) -> f32 {
        let shift = offset + scale * self.top / 2.0 - self.mean;
        scale * (scale * trials.norms[lane] + 2.0 * (shift * trials.sums[lane] - trials.products[lane]))
            + shift * shift * self.weight
    }

    /// The least-squares line through one trial's codes whose offset is at most `ceiling`.
    #[inline(always)]
    fn refit(&self, trials: &Trials, lane: usize, ceiling: f32) -> Line {
        let (sum, norm, product) = (trials.sums[lane], trials.norms[lane], trials.products[lane]);
        let mean_code = sum / self.weight + self.top / 2.0;
        let spread = norm - sum * sum / self.weight;
        let scale = max(product / max(spread, 1e-6 * norm), 0.0);
        let offset = self.mean - scale * mean_code;
        let pinned = (product + (self.mean - ceiling) * mean_code * self.weight)
            / (spread + mean_code * mean_code * self.weight);
        Line { scale: if offset > ceiling { pinned } else { scale }, offset: min(offset, ceiling) }
    }

    /// The best line, were it stored exactly.
    fn fit(&self, ceiling: f32) -> Line {
        let (low, high) = range(self.group.values);
        let low = min(low, ceiling);
        let (mut best_cost, mut best) = (f32::INFINITY, Line::default());
        for [below, above] in &OVERSHOOTS {
            let scales: Lanes = from_fn(|lane| (high - low) / (self.top + below[lane] + above[lane]));
            let trials = self.trials(&scales, &from_fn(|lane| low + below[lane] * scales[lane]));
            let lines: [Line; LANES] = from_fn(|lane| self.refit(&trials, lane, ceiling));
            let costs: Lanes = from_fn(|lane| self.cost(&trials, lane, lines[lane]));
            let lane = cheapest(costs);
            if beats(costs[lane], best_cost) {
                (best_cost, best) = (costs[lane], lines[lane]);
            }
        }
        best
    }

    #[inline(always)]
    fn write_codes(&self, Line { scale, offset }: Line, codes: &mut [u8]) {
        let factor = inverse(scale);
        for (code, x) in codes.iter_mut().zip(self.group.values) {
            *code = low_bits(clamp((x - offset) * factor, 0.0, self.top)) as u8;
        }
    }
}

/// The scale, offset and codes of a block that is one group.
pub fn single(top: f32, target: &Target<32>) -> (f16, f16, [u8; 32]) {
    let [group] = target.groups().map(|group| Centred::new(group, top));
    let line = group.fit(f32::MAX);
    let d = saturate(line.scale);
    // The offset makes up for the scale's rounding at the middle code.
    let m = saturate(line.offset + (line.scale - d.to_f32()) * top / 2.0);
    let mut codes = [0; 32];
    group.write_codes(Line { scale: d.to_f32(), offset: m.to_f32() }, &mut codes);
    (d, m, codes)
}

/// A block whose groups have the scale `d * scales[i]` and the offset `-dmin * mins[i]`.
pub struct Grouped<const GROUPS: usize> {
    pub d: f16,
    pub dmin: f16,
    pub scales: [u8; GROUPS],
    pub mins: [u8; GROUPS],
    pub codes: [u8; 256],
}

/// Encodes a block whose scales and mins go from 0 to `limit`.
pub fn grouped<const GROUPS: usize>(top: f32, limit: f32, target: &Target<256>) -> Grouped<GROUPS> {
    let groups = target.groups::<GROUPS>().map(|group| Centred::new(group, top));
    let lines: [Line; GROUPS] = from_fn(|i| groups[i].fit(0.0));
    let d = covering(largest_magnitude(&lines.map(|line| line.scale)) / limit);
    let dmin = covering(largest_magnitude(&lines.map(|line| line.offset)) / limit);
    let choices: [Choice; GROUPS] = from_fn(|i| best_multiples(&groups[i], lines[i], (d, dmin), limit));
    let (d, dmin) = refit_units(&groups, &choices, (d, dmin));
    let mut codes = [0; 256];
    for ((group, choice), codes) in groups.iter().zip(&choices).zip(codes.chunks_exact_mut(256 / GROUPS)) {
        group.write_codes(choice.line((d, dmin)), codes);
    }
    let (scales, mins) = (choices.map(|choice| choice.scale), choices.map(|choice| choice.min));
    let [scales, mins] = [scales, mins].map(|multiples| multiples.map(|multiple| low_bits(multiple) as u8));
    Grouped { d: saturate(d), dmin: saturate(dmin), scales, mins, codes }
}

/// A group's multiples of `d` and `dmin`, and the trial whose codes go with them.
#[derive(Clone, Copy)]
struct Choice {
    scale: f32,
    min: f32,
    trials: Trials,
    lane: usize,
}

impl Choice {
    fn line(&self, (d, dmin): (f32, f32)) -> Line {
        Line { scale: d * self.scale, offset: -dmin * self.min }
    }
}

/// The least-squares `d` and `dmin` for the chosen codes, if they are still better as halves.
fn refit_units(groups: &[Centred], choices: &[Choice], units: (f32, f32)) -> (f32, f32) {
    // A value is `d * u - dmin * v`. These are the weighted sums of products of `u`, `v` and the value `x`.
    let [mut uu, mut uv, mut vv, mut ux, mut vx] = [0f64; 5];
    for (group, &Choice { scale, min, trials, lane }) in groups.iter().zip(choices) {
        let [scale, min, weight, mean, middle] = [scale, min, group.weight, group.mean, group.top / 2.0].map(f64::from);
        let [sum, norm, product] = [trials.sums, trials.norms, trials.products].map(|sums| f64::from(sums[lane]));
        let codes = sum + middle * weight;
        uu += scale * scale * (norm + middle * (sum + codes));
        uv += scale * min * codes;
        vv += min * min * weight;
        ux += scale * (product + mean * codes);
        vx += min * mean * weight;
    }
    let determinant = uu * vv - uv * uv;
    let d = if vv == 0.0 { ux / uu } else { (ux * vv - uv * vx) / determinant };
    let d = saturate(d as f32).to_f32();
    let refitted = (d, if vv == 0.0 { units.1 } else { saturate(((f64::from(d) * uv - vx) / vv) as f32).to_f32() });
    let cost = |units| -> f32 {
        groups
            .iter()
            .zip(choices)
            .map(|(group, choice)| group.cost(&choice.trials, choice.lane, choice.line(units)))
            .sum()
    };
    if refitted.0 > 0.0 && refitted.1 >= 0.0 && cost(refitted) < cost(units) { refitted } else { units }
}

/// Tries four scales around the ideal one, each with the two mins that best keep the middle of the line in place.
fn best_multiples(group: &Centred, ideal: Line, (d, dmin): (f32, f32), limit: f32) -> Choice {
    const SCALE_STEPS: Lanes = [-0.5, -0.5, 0.5, 0.5, -1.5, -1.5, 1.5, 1.5];
    const MIN_STEPS: Lanes = [-0.5, 0.5, -0.5, 0.5, -0.5, 0.5, -0.5, 0.5];
    let multiple = |x: f32| round_even(clamp(x, 0.0, limit));
    // The nudge keeps an exact multiple from lying on a tie, where both steps could miss it.
    let scales: Lanes = map(&SCALE_STEPS, |step| multiple(ideal.scale * inverse(d) + 0.001 + step));
    let middle = clamp((group.mean - ideal.offset) * inverse(ideal.scale), 0.0, group.top);
    let mins: Lanes = from_fn(|lane| {
        let offset = ideal.offset + (ideal.scale - d * scales[lane]) * middle;
        multiple(-offset * inverse(dmin) + 0.001 + MIN_STEPS[lane])
    });
    let (steps, offsets) = (map(&scales, |scale| d * scale), map(&mins, |min| -dmin * min));
    let trials = group.trials(&steps, &offsets);
    let line = |lane: usize| Line { scale: steps[lane], offset: offsets[lane] };
    let lane = cheapest::<LANES>(from_fn(|lane| group.cost(&trials, lane, line(lane))));
    Choice { scale: scales[lane], min: mins[lane], trials, lane }
}
