//! Float weights times many tokens. The weights are packed as for [`panel`], and the tokens are the wide side.
//!
//! [`FLOATS`] is that kernel's twin. [`HALVES`] leaves F16 weights as they are, two to a lane, and rounds the input to
//! halves as ggml does. That halves the unit's work, but NEON cannot keep pace with its rounding, so every thread uses it.

use super::streaming::{FloatProduct, PANEL, Unit, Words};
use super::{FEWEST_TOKENS, GATHERED_TOKENS};
use crate::matmul::Product;
use crate::matmul::arm::registers::transpose;
use crate::matmul::float::convert::buffer_len;
use crate::matmul::float::panel::{self, Blocks};
use crate::matmul::kernel::{Cut, Kernel, Task};
use crate::simd::{Floats, NEON, Simd};
use crate::work::Work;
use crate::{Isa, View};
use bytemuck::{Zeroable, cast, cast_slice_mut};
use half::f16;
use rggml_quant::Type;
use std::arch::aarch64::*;
use std::arch::asm;
use std::array::from_fn;
use std::ops::Range;

pub const FLOATS: Kernel = Kernel { cut: cut::<1>, twin: Some(multiply_floats), ..panel::KERNEL };
pub const HALVES: Kernel = Kernel { rounding: None, cut: cut::<2>, multiply: multiply_halves, twin: None };

/// The lanes of packed weights. Each block gathers the tokens again, so it is larger than NEON's.
const BLOCK_WORDS: usize = 96 << 10;
/// Whole tiles, of the unit and of NEON.
const CHUNK_TOKENS: usize = 96;
/// The tokens whose factors are kept at a time.
const SCALED_TOKENS: usize = 6 * GATHERED_TOKENS;

pub fn suits(_: Isa, product: &Product) -> bool {
    product.typical_tokens > FEWEST_TOKENS && product.outputs >= PANEL && product.depth >= 32
}

/// Rows are dense pairs, and long enough to pay for rounding the tokens.
pub fn suits_halves(isa: Isa, product: &Product) -> bool {
    let Product { depth, weight_strides: [step, _], .. } = *product;
    suits(isa, product) && step == size_of::<f16>() && depth.is_multiple_of(2) && depth >= 64
}

/// A lane has `COLUMNS` columns.
fn cut<const COLUMNS: usize>(work: &Work, product: &Product) -> Cut {
    let depth = panel::block_depth(product);
    let blocks =
        Blocks { weights: COLUMNS * BLOCK_WORDS, depth, chunk_tokens: CHUNK_TOKENS, tile_tokens: CHUNK_TOKENS };
    let (cut, block_words) = (blocks.cut(work, product), depth / COLUMNS);
    Cut { scratch_len: buffer_len(block_words) + (GATHERED_TOKENS + cut.band_rows) * block_words, ..cut }
}

fn multiply_floats(task: &Task, scratch: &mut [f32]) {
    multiply::<1>(task, &task.matrix(), scratch, |_, [floats]| floats);
}

fn multiply_halves(task: &Task, scratch: &mut [f32]) {
    let (matrix, depth) = (task.matrix(), task.product.depth);
    // SAFETY: these are the same bytes, which packing only moves.
    let pairs = unsafe {
        View::new(matrix.data(), Type::F32, [depth / 2, matrix.shape()[1], 1, 1], [4, task.weights.stride, 0, 0])
    };
    for first in task.tokens.clone().step_by(SCALED_TOKENS) {
        let task = &Task { tokens: first..task.tokens.end.min(first + SCALED_TOKENS), ..task.clone() };
        let mut factors = [1.0; SCALED_TOKENS];
        for (token, factor) in task.tokens.clone().zip(&mut factors) {
            // SAFETY: a token is as long as a row.
            *factor = factor_into_halves(unsafe { peak(task.input.floats(task.product, token), depth) });
        }
        multiply::<2>(task, &pairs, scratch, |token, eight| narrow(eight, factors[token - first]));
        for (token, factor) in task.own_tokens().iter().zip(factors).filter(|(_, factor)| *factor != 1.0) {
            for result in task.rows.clone().map(|row| token.output().wrapping_add(row)) {
                // SAFETY: the result is this task's to write.
                unsafe { result.write_unaligned(result.read_unaligned() * factor.recip()) };
            }
        }
    }
}

/// `matrix` has a word for each `COLUMNS` columns, and `to_words` makes four such words from a token's values.
#[inline(always)]
fn multiply<const COLUMNS: usize>(
    task: &Task,
    matrix: &View,
    scratch: &mut [f32],
    to_words: impl Fn(usize, [float32x4_t; COLUMNS]) -> float32x4_t,
) {
    let (unit, depth) = (Unit::of(task.isa).expect("the row is for SME"), matrix.row_len());
    let block_words = panel::block_depth(task.product) / COLUMNS;
    let (buffer, scratch) = scratch.split_at_mut(buffer_len(block_words));
    let (lines, packed) = scratch.split_at_mut(GATHERED_TOKENS * block_words);
    for start in (0..depth).step_by(block_words) {
        let words = start..depth.min(start + block_words);
        panel::pack(
            task.isa,
            &matrix.row_window(task.rows.clone()).column_window(words.clone()),
            packed,
            block_words,
            buffer,
        );
        for (first, tokens) in
            task.tokens.clone().step_by(GATHERED_TOKENS).zip(task.own_tokens().chunks(GATHERED_TOKENS))
        {
            for lane in (0..tokens.len()).step_by(4) {
                let four = from_fn(|i| (first + lane + i).min(task.tokens.end - 1));
                let columns = COLUMNS * words.start..COLUMNS * words.end;
                gather(task, four, columns, &to_words, &mut cast_slice_mut(lines)[lane / 4..]);
            }
            let outputs: [_; GATHERED_TOKENS] =
                from_fn(|i| tokens[i.min(tokens.len() - 1)].output().wrapping_add(task.rows.start));
            let product = FloatProduct {
                words: if COLUMNS == 1 { Words::Floats } else { Words::Halves },
                depth: words.len(),
                wide: lines.as_ptr(),
                wide_pitch: GATHERED_TOKENS,
                panels: packed.as_ptr(),
                panel_pitch: PANEL * block_words,
                lanes: task.rows.len(),
                outputs: &outputs[..tokens.len()],
                add: start > 0,
            };
            // SAFETY: both sides have these words, and the results are this task's to write.
            unsafe { unit.multiply_floats(&product) };
        }
    }
}

/// Writes four tokens to the first vector of each line.
#[inline(always)]
fn gather<const COLUMNS: usize>(
    task: &Task,
    tokens: [usize; 4],
    columns: Range<usize>,
    to_words: impl Fn(usize, [float32x4_t; COLUMNS]) -> float32x4_t,
    lines: &mut [float32x4_t],
) {
    const PITCH: usize = GATHERED_TOKENS / 4;
    let (step, starts) =
        (4 * COLUMNS, tokens.map(|token| task.input.floats(task.product, token).wrapping_add(columns.start)));
    let (whole, rest) = (columns.len() / step, columns.len() % step);
    let lines = lines[..=(4 * columns.len().div_ceil(step) - 1) * PITCH].as_mut_ptr();
    // SAFETY: the tokens have these columns, and the lines were checked.
    unsafe {
        let put = |index: usize, values: [[float32x4_t; COLUMNS]; 4]| {
            for (i, line) in transpose(from_fn(|i| to_words(tokens[i], values[i]))).into_iter().enumerate() {
                lines.add((4 * index + i) * PITCH).write(line);
            }
        };
        for index in 0..whole {
            put(index, starts.map(|start| start.add(index * step).cast::<[float32x4_t; COLUMNS]>().read_unaligned()));
        }
        if rest > 0 {
            let mut padded = [[float32x4_t::zeroed(); COLUMNS]; 4];
            for (room, start) in padded.iter_mut().zip(starts) {
                room.as_mut_ptr().cast::<u8>().copy_from(start.add(whole * step).cast(), rest * size_of::<f32>());
            }
            put(whole, padded);
        }
    }
}

/// The largest magnitude, or NaN.
///
/// # Safety
/// There are `len` values, which is at least 16.
unsafe fn peak(values: *const f32, len: usize) -> f32 {
    let mut peaks = [NEON.zero(); 4];
    for first in (0..len).step_by(16) {
        for (i, peak) in peaks.iter_mut().enumerate() {
            // SAFETY: the caller's promise. The last 16 overlap those before them.
            *peak = peak.max(unsafe { NEON.load(values.add(first.min(len - 16) + 4 * i)) }.abs());
        }
    }
    peaks[0].max(peaks[1]).max(peaks[2].max(peaks[3])).max_lane()
}

/// A power of two that keeps a token's halves from overflowing, or from losing its small values. Most need none.
fn factor_into_halves(peak: f32) -> f32 {
    const BIAS: i32 = 127;
    if peak == 0.0 || !peak.is_finite() || (0.125..=f16::MAX.to_f32_const()).contains(&peak) {
        return 1.0;
    }
    let exponent = (peak.to_bits() >> 23) as i32 - BIAS;
    f32::from_bits((((14 - exponent).min(BIAS - 1) + BIAS) as u32) << 23)
}

#[inline(always)]
fn narrow([low, high]: [float32x4_t; 2], factor: f32) -> float32x4_t {
    let halves: uint16x8_t;
    // SAFETY: the instructions are part of NEON, and touch only registers.
    unsafe {
        asm!(
            "fcvtn {halves:v}.4h, {low:v}.4s",
            "fcvtn2 {halves:v}.8h, {high:v}.4s",
            halves = out(vreg) halves, low = in(vreg) vmulq_n_f32(low, factor), high = in(vreg) vmulq_n_f32(high, factor),
            options(pure, nomem, nostack),
        );
    }
    cast(halves)
}

impl Unit {
    /// `out[row][lane] = Σ matrix[i · pitch + row] · panel[i][lane]`, with the bits that NEON's tiles give.
    pub fn multiply_panel(self, panel: &[f32], matrix: &[f32], pitch: usize, out: &mut [f32], add: bool) {
        const MOST_ROWS: usize = 128;
        let depth = panel.len() / PANEL;
        assert!(depth > 0 && (depth - 1) * pitch + out.len() / PANEL <= matrix.len());
        for (first, out) in (0..).step_by(MOST_ROWS).zip(out.chunks_mut(MOST_ROWS * PANEL)) {
            let (count, out) = (out.len() / PANEL, out.as_mut_ptr());
            let outputs = &from_fn::<_, MOST_ROWS, _>(|row| out.wrapping_add(row * PANEL))[..count];
            let (words, wide, panels) = (Words::Floats, matrix[first..].as_ptr(), panel.as_ptr());
            let product = FloatProduct {
                words,
                depth,
                wide,
                wide_pitch: pitch,
                panels,
                panel_pitch: 0,
                lanes: PANEL,
                outputs,
                add,
            };
            // SAFETY: the sizes come from the slices, or were checked.
            unsafe { self.multiply_floats(&product) };
        }
    }
}
