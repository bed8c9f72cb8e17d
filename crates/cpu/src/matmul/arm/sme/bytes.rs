//! Quantised weights times many tokens: the twin of [`strips`], whose unpacking it uses.
//!
//! ```text
//! for each block of rows, and each block of columns that strips would take:
//!     unpack it into strips, and turn those into lines
//!     for each 64 tokens:  gather them into lines, and run the unit
//! ```
//!
//! Scaling a tile costs about as much as a group's products. So where a type's scales are integers, they go into its
//! codes, which then take two bytes, and a run is a whole superblock. Otherwise a run is a group.

use super::streaming::{ByteProduct, Unit};
use super::{FEWEST_TOKENS, GATHERED_TOKENS, MOST_LANES};
use crate::Isa;
use crate::matmul::arm::registers::transpose;
use crate::matmul::arm::strips::layout::{Layout, Scaling, Stripped};
use crate::matmul::arm::strips::{self, BLOCK_SUPERBLOCKS, ROWS, RowLine, Unpacker, shortened, whole_sums};
use crate::matmul::formats::SUPERBLOCK;
use crate::matmul::input::{Octet, Rounding, Superblock};
use crate::matmul::kernel::{Cut, Kernel, Task};
use crate::matmul::{Product, panel};
use crate::simd::I8mm;
use crate::work::Work;
use bytemuck::{Zeroable, cast, cast_slice, cast_slice_mut};
use std::arch::aarch64::*;
use std::array::from_fn;
use std::ops::Range;

/// Whole panels, with vectors of any length.
const BLOCK_ROWS: usize = 2 * MOST_LANES;
/// Whole strips, and whole tiles of 512 bits.
const BAND_ROWS: usize = 48;
/// Two strips are three vectors of rows.
const TURNED_ROWS: usize = 2 * ROWS;

/// Which lines a layout's runs have.
trait Runs: Layout {
    /// In a run.
    const RUN_GROUPS: usize = if Self::IS_FLOATS { 1 } else { Self::GROUPS };
    const WORDS: usize = Self::RUN_GROUPS * Self::GROUP / 4;
    const HIGH_WORDS: usize = if matches!(Self::SCALING, Scaling::Integers) { Self::WORDS } else { 0 };
    const BIASES: usize = if Self::BIASED { Self::RUN_GROUPS } else { 0 };
    const TOKEN_RUN: usize = Self::WORDS + 1 + Self::BIASES + (Self::MINIMUM_LINES > 0) as usize;
    const ROW_RUN: usize = Self::HIGH_WORDS + Self::TOKEN_RUN;
    /// In a superblock.
    const RUNS: usize = Self::GROUPS / Self::RUN_GROUPS;
    /// The floats that the strips, the rows' lines and the tokens' take.
    const SCRATCH: [usize; 3] = [
        2 * BLOCK_SUPERBLOCKS * Self::ROW_LINES * size_of::<RowLine>() / size_of::<f32>(),
        BLOCK_ROWS * BLOCK_SUPERBLOCKS * Self::RUNS * Self::ROW_RUN,
        GATHERED_TOKENS * BLOCK_SUPERBLOCKS * Self::RUNS * Self::TOKEN_RUN,
    ];
}

impl<L: Layout> Runs for L {}

pub fn suits(isa: Isa, product: &Product) -> bool {
    panel::suits(isa, product) && product.typical_tokens >= FEWEST_TOKENS
}

pub fn kernel<F: Stripped>() -> Kernel {
    Kernel {
        // The twin has tiles of its own.
        rounding: Rounding::by(strips::quantizer::<F>()),
        cut: cut::<F::Layout>,
        twin: Some(|task, scratch| multiply::<F::Layout>(task, strips::unpack::rows::<F>, scratch)),
        ..strips::kernel::<I8mm, F>()
    }
}

fn cut<L: Layout>(work: &Work, product: &Product) -> Cut {
    let cut = strips::cut::<L>(work, product);
    let (cost, scratch_len) = (cut.cost * (BAND_ROWS / cut.band_rows), cut.scratch_len.max(L::SCRATCH.iter().sum()));
    Cut { band_rows: BAND_ROWS, cost, scratch_len, ..cut }
}

#[inline(never)]
fn multiply<L: Layout>(task: &Task, unpack: Unpacker, scratch: &mut [f32]) {
    let (unit, depth) = (Unit::of(task.isa).expect("the row is for SME"), task.product.depth);
    let (strips, scratch) = scratch.split_at_mut(L::SCRATCH[0]);
    let (row_lines, token_lines) = scratch.split_at_mut(L::SCRATCH[1]);
    for first_row in task.rows.clone().step_by(BLOCK_ROWS) {
        let rows = first_row..task.rows.end.min(first_row + BLOCK_ROWS);
        for superblocks in strips::column_blocks(depth) {
            let runs = (depth.min(superblocks.end * SUPERBLOCK) - superblocks.start * SUPERBLOCK) / (4 * L::WORDS);
            let mut panels = Panels::new(row_lines, 2 * unit.lanes(), runs * L::ROW_RUN);
            for first in rows.clone().step_by(TURNED_ROWS) {
                let (turned, strips) = (first..rows.end.min(first + TURNED_ROWS), cast_slice_mut(strips));
                unpack(&task.weights, turned.clone(), superblocks.clone(), strips);
                for quad in 0..turned.len().div_ceil(4) {
                    let lines = panels.lines_of(first - rows.start + 4 * quad);
                    turn::<L>(&strips[..2 * superblocks.len() * L::ROW_LINES], quad, runs, lines);
                }
            }
            for (first, tokens) in
                task.tokens.clone().step_by(GATHERED_TOKENS).zip(task.own_tokens().chunks(GATHERED_TOKENS))
            {
                let mut panels = Panels::new(token_lines, unit.lanes(), runs * L::TOKEN_RUN);
                for lane in (0..tokens.len()).step_by(4) {
                    gather::<L>(task, first + lane, superblocks.clone(), runs, panels.lines_of(lane));
                }
                let outputs: [_; GATHERED_TOKENS] =
                    from_fn(|i| tokens[i.min(tokens.len() - 1)].output().wrapping_add(rows.start));
                let product = ByteProduct {
                    rows: row_lines.as_ptr(),
                    row_count: rows.len(),
                    tokens: token_lines.as_ptr(),
                    outputs: &outputs[..tokens.len()],
                    runs,
                    words: L::WORDS,
                    has_high_bytes: L::HIGH_WORDS > 0,
                    biases: L::BIASES,
                    has_minimums: L::MINIMUM_LINES > 0,
                    add: superblocks.start > 0,
                };
                // SAFETY: the scratch has room for whole panels, and the results are this task's to write.
                unsafe { unit.multiply_bytes(&product) };
            }
        }
    }
}

/// Panels of `len` lines, in which a line is `pitch` of NEON's vectors.
struct Panels<'a> {
    vectors: &'a mut [float32x4_t],
    pitch: usize,
    len: usize,
}

impl Panels<'_> {
    fn new(floats: &mut [f32], lanes: usize, len: usize) -> Panels<'_> {
        Panels { vectors: cast_slice_mut(floats), pitch: lanes / 4, len }
    }

    /// The place of four lanes in each line of their panel.
    fn lines_of(&mut self, lane: usize) -> Lines {
        let (panel, within) = (lane / 4 / self.pitch, lane / 4 % self.pitch);
        let panel = &mut self.vectors[panel * self.len * self.pitch..][..self.len * self.pitch];
        Lines { first: panel[within..].as_mut_ptr(), pitch: self.pitch }
    }
}

#[derive(Clone, Copy)]
struct Lines {
    first: *mut float32x4_t,
    pitch: usize,
}

impl Lines {
    #[inline(always)]
    fn from(self, line: usize) -> Lines {
        Lines { first: self.first.wrapping_add(line * self.pitch), ..self }
    }

    /// # Safety
    /// The panel has the line.
    #[inline(always)]
    unsafe fn put(self, line: usize, vector: impl bytemuck::Pod) {
        // SAFETY: the caller's promise.
        unsafe { self.from(line).first.write(cast(vector)) }
    }
}

/// Moves the first, second or third four rows of two strips into their lanes.
#[inline(never)]
fn turn<L: Layout>(strips: &[RowLine], quad: usize, runs: usize, lines: Lines) {
    assert!(quad < 3 && runs.div_ceil(L::RUNS) * L::ROW_LINES <= strips.len() / 2);
    let pair = |pair: usize| strips[pair / 3 * strips.len() / 2..].as_ptr().cast::<int32x4_t>().wrapping_add(pair % 3);
    let pairs = [pair(2 * quad), pair(2 * quad + 1)];
    // SAFETY: the strips were checked, the panel has these runs, and the target has NEON.
    unsafe {
        for run in 0..runs {
            let (first, lines) =
                (run / L::RUNS * L::ROW_LINES + run % L::RUNS * L::ROW_PITCH, lines.from(run * L::ROW_RUN));
            // A line of a strip has two words of each row, or a factor twice.
            let words = |line: usize| {
                let [a, b] = pairs.map(|pair| pair.add(3 * (first + line)).read());
                [vuzp1q_s32(a, b), vuzp2q_s32(a, b)]
            };
            let mut multiples = int32x4_t::zeroed();
            for group in (0..L::RUN_GROUPS).rev() {
                if L::HIGH_WORDS > 0 {
                    multiples = vaddq_s32(multiples, words(group * L::ROW_PITCH + L::GROUP / 8)[0]);
                }
                let factors = vqtbl1q_s8(cast(multiples), cast([0u32, 0x0404_0404, 0x0808_0808, 0x0C0C_0C0C]));
                for line in 0..L::GROUP / 8 {
                    for (word, codes) in words(group * L::ROW_PITCH + line).into_iter().enumerate() {
                        let index = group * L::GROUP / 4 + 2 * line + word;
                        if L::HIGH_WORDS > 0 {
                            let [high, low] = times(cast(codes), factors);
                            lines.put(index, high);
                            lines.put(L::HIGH_WORDS + index, low);
                        } else {
                            lines.put(index, codes);
                        }
                    }
                }
            }
            let scale = if L::IS_FLOATS { L::GROUP / 8 } else { L::GROUPS * L::ROW_PITCH };
            let factors = lines.from(L::HIGH_WORDS + L::WORDS);
            factors.put(0, words(scale)[0]);
            if L::BIASED {
                factors.put(if L::IS_FLOATS { 1 } else { 1 + L::BIASES }, words(scale + 1)[0]);
            }
            for four in 0..2 * L::MINIMUM_LINES {
                let bytes: uint32x4_t = cast(words(scale + L::UNITS + four / 2)[four % 2]);
                for byte in 0..4 {
                    let minimums = vandq_u32(vshlq_u32(bytes, vdupq_n_s32(-8 * byte as i32)), vdupq_n_u32(0xFF));
                    factors.put(1 + 4 * four + byte, vcvtq_f32_u32(minimums));
                }
            }
        }
    }
}

/// Each product as `256 * high + low`, where both are signed.
#[inline(always)]
fn times(codes: int8x16_t, factors: int8x16_t) -> [int8x16_t; 2] {
    // SAFETY: the target has NEON.
    unsafe {
        let (first, last) = (vmull_s8(vget_low_s8(codes), vget_low_s8(factors)), vmull_high_s8(codes, factors));
        [vrshrn_high_n_s16::<8>(vrshrn_n_s16::<8>(first), last), vuzp1q_s8(cast(first), cast(last))]
    }
}

/// Moves four tokens into their lanes. Those past the task's last are any tokens, and their results are dropped.
#[inline(never)]
fn gather<L: Layout>(task: &Task, first: usize, superblocks: Range<usize>, runs: usize, lines: Lines) {
    let [group_words, run_words] = [L::GROUP / 4, L::WORDS];
    for (index, superblock) in superblocks.enumerate() {
        let tokens: &[Superblock; 4] = task.input.from(superblock, first).first_chunk().expect("spare tokens follow");
        let (lines, runs) = (lines.from(index * L::RUNS * L::TOKEN_RUN), L::RUNS.min(runs - index * L::RUNS));
        let factors = |of: fn(&Octet) -> &[f32; 8], group: usize| {
            transpose(from_fn(|i| cast(of(&tokens[i].octets[group / 8]).as_chunks::<4>().0[group % 8 / 4])))
        };
        // SAFETY: the panel has these runs.
        unsafe {
            for word in (0..runs * run_words).step_by(4) {
                let lines = lines.from(word / run_words * L::TOKEN_RUN + word % run_words);
                let codes = transpose(from_fn(|i| cast_slice(&tokens[i].codes)[word / 4]));
                (0..4).for_each(|i| lines.put(i, codes[i]));
            }
            for first in (0..runs * run_words / group_words).step_by(4) {
                let whole = |token: &Superblock| {
                    let sums: [int16x4_t; 2] = cast(whole_sums(&token.octets[first / 8]));
                    vcvtq_f32_s32(vmovl_s16(sums[first % 8 / 4]))
                };
                let scales = factors(|octet| &octet.scales, first);
                let sums = if L::IS_FLOATS {
                    factors(|octet| &octet.sums, first)
                } else {
                    transpose(from_fn(|i| whole(&tokens[i])))
                };
                for i in (0..4).filter(|i| (first + i) / L::RUN_GROUPS < runs) {
                    let (lines, group) =
                        (lines.from((first + i) / L::RUN_GROUPS * L::TOKEN_RUN), (first + i) % L::RUN_GROUPS);
                    if group == 0 {
                        lines.put(L::WORDS, shortened(scales[i]));
                        if L::MINIMUM_LINES > 0 {
                            lines.put(L::TOKEN_RUN - 1, shortened(scales[i]));
                        }
                    }
                    if L::BIASED {
                        lines.put(L::WORDS + 1 + group, sums[i]);
                    }
                }
            }
        }
    }
}
