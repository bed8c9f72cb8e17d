//! The search for formats that take runs of values from a codebook.
//!
//! The error is a sum over coordinates, so a point's error is that of its low half plus that of its high half. With
//! both tabulated, a point costs one look-up and one minimum, for eight scales at once. That is cheap enough to try
//! every point, so there are no neighbour tables to build and keep.

use super::{Group, Target, cheapest, covering};
use crate::codebook::{Codebook, MAX_HALVES};
use crate::numbers::{clamp, inverse, largest_magnitude, map, min, round_even, saturate};
use crate::wide::widest;
use half::f16;
use std::array::from_fn;

const LANES: usize = 8;
type Lanes = [f32; LANES];

/// What IQ1 adds to, or takes from, every level.
pub const SHIFT: f32 = 0.125;

/// What the `flags` byte of each run of eight values says.
#[derive(Clone, Copy, PartialEq)]
pub enum Flags {
    /// Which values are negative.
    Signs,
    /// The same, but their number must be even.
    EvenSigns,
    /// 1 to subtract [`SHIFT`] and 0 to add it.
    Shift,
    /// The same, but a group's runs must agree.
    GroupShift,
}

/// A format whose groups have the scale `d * unit * (2 * scale + 1)`.
pub struct Format<const DIM: usize, const N: usize> {
    pub codebook: &'static Codebook<DIM, N>,
    pub flags: Flags,
    pub group_len: usize,
    pub unit: f32,
    pub top_scale: u8,
    /// The root mean square of a well-scaled group, in levels.
    pub typical_level: f32,
}

/// A block's fields, unpacked. Formats with longer groups or points use the start of `scales` and `indices`.
pub struct Fields {
    pub d: f16,
    pub scales: [u8; 16],
    pub indices: [u16; 64],
    pub flags: [u8; 32],
}

/// For each lane, the least error of a point and that point's high half.
#[derive(Clone, Copy, Default)]
struct Nearest {
    costs: Lanes,
    highs: [u32; LANES],
}

#[inline(always)]
fn add(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| a[lane] + b[lane])
}

#[inline(always)]
fn lower(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| min(a[lane], b[lane]))
}

impl<const DIM: usize, const N: usize> Codebook<DIM, N> {
    const LEVELS: usize = if DIM == 8 { 3 } else { 8 };
    const HALVES: usize = Self::LEVELS.pow(DIM as u32 / 2);

    /// Tabulates the error of every half against the `DIM / 2` values of `half`.
    #[inline(always)]
    fn half_costs(&self, half: Group, scales: &Lanes, shifts: &Lanes, costs: &mut [Lanes]) {
        let mut axes = [[[0.0; LANES]; 8]; 4];
        for axis in 0..DIM / 2 {
            for digit in 0..Self::LEVELS {
                let level = f32::from(self.levels[digit]);
                let errors: Lanes = from_fn(|lane| scales[lane] * (level + shifts[lane]) - half.values[axis]);
                axes[axis][digit] = map(&errors, |error| half.weights[axis] * error * error);
            }
        }
        let (levels, pairs) = (Self::LEVELS, Self::LEVELS * Self::LEVELS);
        for upper in 0..Self::HALVES / pairs {
            let upper_cost = add(axes[2][upper % levels], axes[3][upper / levels]);
            for second in 0..levels {
                let cost = add(upper_cost, axes[1][second]);
                for first in 0..levels {
                    costs[upper * pairs + second * levels + first] = add(cost, axes[0][first]);
                }
            }
        }
    }

    /// The indices of the points with this high half.
    #[inline(always)]
    fn with_high(&self, high: usize) -> std::ops::Range<usize> {
        usize::from(self.starts[high])..usize::from(self.starts[high + 1])
    }

    /// `low_costs` is scratch, long enough that a byte indexes it unchecked.
    #[inline(always)]
    fn nearest(&self, run: Group, scales: &Lanes, shifts: &Lanes, low_costs: &mut [Lanes; 256]) -> Nearest {
        let mut high_costs = [[0.0; LANES]; MAX_HALVES];
        self.half_costs(run.part(0, DIM / 2), scales, shifts, low_costs);
        self.half_costs(run.part(1, DIM / 2), scales, shifts, &mut high_costs);
        let least_low = low_costs[..Self::HALVES].iter().copied().fold([f32::MAX; LANES], lower);
        let mut best = Nearest { costs: [f32::MAX; LANES], highs: [0; LANES] };
        for (high, &high_cost) in high_costs[..Self::HALVES].iter().enumerate() {
            if !(0..LANES).fold(false, |any, lane| any | (high_cost[lane] + least_low[lane] < best.costs[lane])) {
                continue;
            }
            let mut low_cost = [f32::MAX; LANES];
            for &low in &self.lows[self.with_high(high)] {
                low_cost = lower(low_cost, low_costs[usize::from(low)]);
            }
            let costs = add(high_cost, low_cost);
            best.highs = from_fn(|lane| if costs[lane] < best.costs[lane] { high as u32 } else { best.highs[lane] });
            best.costs = lower(costs, best.costs);
        }
        best
    }

    /// The index of the nearest point among those with this high half.
    fn nearest_with_high(&self, high: usize, run: Group, scale: f32, shift: f32) -> usize {
        let cost = |&index: &usize| {
            let errors = (0..DIM / 2).map(|axis| {
                run.weights[axis] * (scale * (f32::from(self.points[index][axis]) + shift) - run.values[axis]).powi(2)
            });
            // Floats that are not negative are ordered as their bits are.
            errors.sum::<f32>().to_bits()
        };
        self.with_high(high).min_by_key(cost).unwrap_or(0)
    }
}

/// Replaces values by their magnitudes and returns the signs. To make them even, the cheapest value gets the wrong one.
fn take_signs(target: &mut Target<256>, even: bool) -> [u8; 32] {
    from_fn(|run| {
        let (values, weights) = (&mut target.values.as_chunks_mut::<8>().0[run], &target.weights[8 * run..]);
        let mut signs = (0..8).fold(0u8, |signs, i| signs | u8::from(values[i] < 0.0) << i);
        *values = values.map(f32::abs);
        if even && signs.count_ones() % 2 == 1 {
            let wrong = cheapest::<8>(from_fn(|i| weights[i] * values[i]));
            values[wrong] = -values[wrong];
            signs ^= 1 << wrong;
        }
        signs
    })
}

impl<const DIM: usize, const N: usize> Format<DIM, N> {
    #[inline(always)]
    pub fn shifts(&self) -> bool {
        matches!(self.flags, Flags::Shift | Flags::GroupShift)
    }

    /// A scale near the best, from the group's spread and its largest value.
    fn estimate(&self, group: Group) -> f32 {
        let (weight, squares) = group.iter().fold((0.0, 0.0), |(weights, sum), (x, w)| (weights + w, sum + w * x * x));
        let top_level = f32::from(self.codebook.levels[self.codebook.levels.len() - 1]);
        let reach = if self.shifts() { 0.6 } else { 0.9 };
        let fitting_top = largest_magnitude(group.values) / top_level;
        clamp((squares / weight).sqrt() / self.typical_level, reach * fitting_top, 1.3 * fitting_top)
    }

    /// The scale fields to try around `ideal`, and the shift for each. With shifts, lanes come in pairs.
    fn candidates(&self, ideal: f32) -> (Lanes, Lanes) {
        let (count, shift) = if self.shifts() { (LANES / 2, SHIFT) } else { (LANES, 0.0) };
        let span = (count - 1) as f32;
        let first = round_even(clamp((ideal - 1.0 - span) / 2.0, 0.0, f32::from(self.top_scale) - span));
        (from_fn(|lane| first + (lane * count / LANES) as f32), from_fn(|lane| [shift, -shift][lane % 2]))
    }

    /// The lane that each of a group's runs takes. They agree on the scale.
    fn choose_lanes(&self, runs: &[Nearest]) -> [usize; 8] {
        let lane_for = |run: &Nearest, lane: usize| match self.flags {
            Flags::Shift if run.costs[lane ^ 1] < run.costs[lane] => lane ^ 1,
            _ => lane,
        };
        let total = |lane| runs.iter().map(|run| run.costs[lane_for(run, lane)]).sum();
        let best = cheapest::<LANES>(from_fn(total));
        from_fn(|i| runs.get(i).map_or(best, |run| lane_for(run, best)))
    }

    pub fn search(&self, target: &Target<256>) -> Fields {
        widest(
            #[inline(always)]
            || self.search_inline(*target),
        )
    }

    #[inline(always)]
    fn search_inline(&self, mut target: Target<256>) -> Fields {
        let flags = if self.shifts() { [0; 32] } else { take_signs(&mut target, self.flags == Flags::EvenSigns) };
        let mut fields = Fields { d: f16::ZERO, scales: [0; 16], indices: [0; 64], flags };
        let [block] = target.groups();
        let (groups, runs_per_group) = (256 / self.group_len, self.group_len / DIM);
        let estimates: [f32; 16] =
            from_fn(|i| if i < groups { self.estimate(block.part(i, self.group_len)) } else { 0.0 });
        // A little room above the largest estimate lets that group try larger scales too.
        let top = 1.1 * largest_magnitude(&estimates);
        let step = self.unit * covering(top / (self.unit * f32::from(2 * self.top_scale + 1)));

        let mut scratch = [[0.0; LANES]; 256];
        let (mut squares, mut product, mut norm) = (0.0, 0.0, 0.0);
        for (group, estimate) in estimates[..groups].iter().enumerate() {
            let (candidates, shifts) = self.candidates(estimate * inverse(step));
            let multiples: Lanes = map(&candidates, |scale| 2.0 * scale + 1.0);
            let scales = map(&multiples, |multiple| multiple * step);
            let first_run = group * runs_per_group;
            let mut nearest = [Nearest::default(); 8];
            for (i, nearest) in nearest[..runs_per_group].iter_mut().enumerate() {
                let run = block.part(first_run + i, DIM);
                *nearest = self.codebook.nearest(run, &scales, &shifts, &mut scratch);
            }
            for (i, &lane) in self.choose_lanes(&nearest[..runs_per_group])[..runs_per_group].iter().enumerate() {
                let (run, high) = (block.part(first_run + i, DIM), nearest[i].highs[lane] as usize);
                let index = self.codebook.nearest_with_high(high, run, scales[lane], shifts[lane]);
                fields.scales[group] = candidates[lane] as u8;
                fields.indices[first_run + i] = index as u16;
                if self.shifts() {
                    fields.flags[first_run + i] = u8::from(shifts[lane] < 0.0);
                }
                for ((x, weight), level) in run.iter().zip(self.codebook.points[index]) {
                    let level = multiples[lane] * (f32::from(level) + shifts[lane]);
                    squares += weight * x * x;
                    product += weight * level * x;
                    norm += weight * level * level;
                }
            }
        }
        // Least squares would shrink the values by their relative error, which is large here. This goes half way.
        fields.d = saturate(((squares / norm).sqrt() + product / norm) / (2.0 * self.unit));
        fields
    }
}
