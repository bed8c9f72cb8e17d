//! Folds the scales of a span's groups into its codes.
//!
//! Weights of four bits or fewer have room in a byte for their group's scale. That rounds them again, by about a twelfth
//! of the step that they already have.

use super::{Method, Step, Strip, Sums, Tiling, VECTORS};
use crate::matmul::int8::engine::Engine;
use crate::matmul::int8::formats::{Coding, Format, SPAN};
use crate::matmul::int8::stage::{CODE_WORDS, Staged};
use crate::matmul::int8::{Stager, Weights};
use crate::simd::{Floats, MAX_LANES, Simd};
use std::ops::Range;

type Vector<E> = <<E as Engine>::Floats as Simd>::F32;

/// What an engine with 32 registers and a dot product of whole bytes supplies.
pub trait Folding: Tiling {
    fn sum_ints(self, ints: Self::Ints) -> i32;

    /// The nearest codes to `values * factor`. An engine that has an offset adds them to `totals`.
    fn round(self, values: &[f32; 16], factor: f32, totals: &mut Self::Ints) -> [i8; 16];

    /// The low 16 bits of each lane, in both its halves.
    fn low_halves(self, bits: Vector<Self>) -> Self::Ints;

    /// Replaces each byte with the high one of `byte * factor + addend`. `SIGNED` adds 128 to it first.
    fn remap<const SIGNED: bool>(self, codes: Vector<Self>, factor_and_addend: [Self::Ints; 2]) -> Vector<Self>;

    /// Turns a step's two words of each row into the two vectors that a panel holds.
    #[inline(always)]
    fn arrange_step(self, words: [Vector<Self>; 2]) -> [Vector<Self>; 2] {
        words
    }

    /// Adds the products of one step, whose two words lie `VECTORS` vectors apart, and moves both pointers past it.
    ///
    /// # Safety
    /// They are good for the step, and aligned.
    unsafe fn step<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<Self>; VECTORS]; PAIRS],
        weights: &mut *const Self::Ints,
        input: &mut *const Step,
    );
}

/// What folding needs to know of a format.
pub struct Foldable {
    group: usize,
    offset: Option<i32>,
    is_biased: bool,
    range: [f32; 2],
    /// What the largest weight becomes. It is a multiple of the largest code, so that its group is not rounded.
    top: f32,
}

impl Foldable {
    pub const fn of<F: Format>() -> Option<Foldable> {
        let Some([low, high]) = F::FOLDABLE_RANGE else { return None };
        let largest = if -low > high { -low } else { high };
        Some(Foldable {
            group: F::Coding::GROUP,
            offset: F::Coding::OFFSET,
            is_biased: F::Coding::BIASED,
            range: [low as f32, high as f32],
            top: if F::Coding::BIASED { 127.0 } else { (127 / largest * largest) as f32 },
        })
    }
}

#[derive(Clone, Copy)]
pub struct Folded<'a, E>(pub E, pub Stager<'a>, pub &'a Foldable);

impl<E: Folding> Method for Folded<'_, E> {
    type Engine = E;
    const NAME: &'static str = "int8 folded";
    const SPAN: usize = SPAN;
    const HAS_OFFSET: bool = E::SIGNED_OFFSET != 0;

    #[inline(always)]
    fn engine(self) -> E {
        self.0
    }

    #[inline(always)]
    fn quantize(self, values: &[f32], strip: &mut Strip, slot: usize) {
        quantize_span(self.0, values, strip, slot);
    }

    fn fill(self, weights: &Weights, rows: Range<usize>, span: usize, staged: &mut Staged, out: &mut [f32]) {
        let Folded(e, stage, codes) = self;
        stage(weights, rows, span, staged);
        let len = SPAN.min(weights.depth - span * SPAN);
        e.floats().enable(
            #[inline(always)]
            move || match codes.offset.is_none() && E::SIGNED_OFFSET == 0 {
                true => fold_span::<E, true>(e, codes, staged, len, out),
                false => fold_span::<E, false>(e, codes, staged, len, out),
            },
        );
    }

    #[inline(always)]
    unsafe fn add_steps<const PAIRS: usize>(
        self,
        sums: &mut [[Sums<E>; VECTORS]; PAIRS],
        mut weights: *const E::Ints,
        steps: &[Step],
    ) {
        let Range { start: mut input, end } = steps.as_ptr_range();
        while input != end {
            // SAFETY: the caller's promise.
            unsafe { self.0.step(sums, &mut weights, &mut input) };
        }
    }
}

#[inline(always)]
fn quantize_span<E: Folding>(e: E, values: &[f32], strip: &mut Strip, slot: usize) {
    let s = e.floats();
    let mut peaks = [s.zero(); 2];
    for pair in values.chunks_exact(2 * E::LANES) {
        for half in 0..2 {
            peaks[half] = peaks[half].max(s.read(&pair[half * E::LANES..], 0.0).abs());
        }
    }
    let peak = peaks[0].max(peaks[1]).max_lane();
    // A span too small to have a finite inverse still gets codes in range.
    let inverse = (127.0 / peak).min(f32::MAX);
    let mut totals = e.splat_int(0);
    for (sixteen, steps) in values.as_chunks().0.iter().zip(strip.steps.as_chunks_mut::<2>().0) {
        [steps[0][slot], steps[1][slot]] = bytemuck::cast(e.round(sixteen, inverse, &mut totals));
    }
    strip.scales[slot] = peak / 127.0;
    // The total of a span that is not finite may be anything.
    strip.starts[slot] = e.sum_ints(totals).wrapping_mul(-E::SIGNED_OFFSET);
}

#[inline(always)]
fn fold_span<E: Folding, const SIGNED: bool>(e: E, codes: &Foldable, staged: &Staged, len: usize, out: &mut [f32]) {
    let (s, width, groups) = (e.floats(), VECTORS * E::LANES, len / codes.group);
    // For each run, eight scales and eight biases. Those that a format lacks are zero.
    let mut factors = [s.zero(); 32];
    for word in (0..groups.div_ceil(8) * 16).step_by(E::LANES) {
        if codes.is_biased || word % 16 < 8 {
            let mut square = staged.square(s, CODE_WORDS + word);
            s.transpose(&mut square);
            factors[word..][..E::LANES].copy_from_slice(&square[..E::LANES]);
        }
    }
    let of_group = |group: usize| (group / 8 * 16 + group % 8) % 24;

    // A NaN could be lost in a maximum, so `poison` carries it.
    let (mut peak, mut poison) = (s.zero(), s.zero());
    for group in 0..groups {
        let (scale, bias) = (factors[of_group(group)], factors[of_group(group) + 8]);
        let low = scale.mul_add(s.splat(codes.range[0]), bias);
        peak = peak.max(low.abs()).max(scale.mul_add(s.splat(codes.range[1]), bias).abs());
        poison = low.mul_add(s.zero(), poison);
    }
    s.write(peak.mul_add(s.splat(codes.top.recip()), poison), &mut out[CODE_WORDS * width..]);

    // A new code is the high byte of `old * factor + addend` in 16 bits, where the addend also rounds and moves the offset.
    let inverse = (s.splat(256.0 * codes.top) / peak).min(s.splat(f32::MAX));
    let (offset, middle) = (codes.offset.unwrap_or(128) as f32, (128 + 256 * E::SIGNED_OFFSET) as f32);
    let mut maps = [[e.splat_int(0); 2]; 16];
    for (group, map) in maps[..groups].iter_mut().enumerate() {
        const ROUNDER: f32 = 12_582_912.0;
        let factor = factors[of_group(group)].mul_add(inverse, s.splat(ROUNDER));
        let addend = factors[of_group(group) + 8].mul_add(inverse, s.splat(ROUNDER + middle));
        *map = [e.low_halves(factor), e.low_halves((factor - s.splat(ROUNDER)).mul_add(s.splat(-offset), addend))];
    }

    let group_shift = codes.group.ilog2() - 2;
    for word in (0..len / 4).step_by(E::LANES) {
        let mut square: [_; MAX_LANES] = staged.square(s, word);
        s.transpose(&mut square);
        let out = &mut out[word * width..][..(E::LANES - 1) * width + E::LANES];
        for four in (0..E::LANES).step_by(4) {
            let map = maps[((word + four) >> group_shift) % 16];
            for i in [four, four + 2] {
                let step = e.arrange_step([e.remap::<SIGNED>(square[i], map), e.remap::<SIGNED>(square[i + 1], map)]);
                s.write(step[0], &mut out[i * width..]);
                s.write(step[1], &mut out[(i + 1) * width..]);
            }
        }
    }
}
