//! F16 weights times many tokens with `bfmmla`, which does 16 multiply-adds where `fmla` does four.
//!
//! A `bf16` has 8 bits and a half has 11, so [`split`] gives each operand two parts. Multiplying those out would take
//! three or four instructions. But the second parts are chosen so that two are enough:
//!
//! ```text
//! w = 7/8 * w1 + w2      x = 7/8 * x1 + x2
//! 7/8 * w1 * x1 + 8 * w2 * x2  =  w * x + 7 * (w1 - w) * (x1 - x)
//! ```
//!
//! The last term is 0.00005 of the product on average, a quarter of what rounding `x` to a half costs, and under 0.0004.
//!
//! ```text
//! for each block of tokens and columns that fits the second-level cache:  split it
//!     for each 16 rows:  split them, into the first level
//!         for each 12 tokens, for each 8 of the rows:                     this is a tile, with its sums in f32
//!             sums = Σ w1 * x1;   sums = 7/64 * sums + Σ w2 * x2;   results += 8 * sums
//! ```
//!
//! `bfmmla` takes subnormals for zeros, so it gives up on tokens that are tiny, as on those that are huge or not finite.

use super::split::{self, STRIDE};
use super::{ORDINARY_ENERGY, widened_dot};
use crate::Isa;
use crate::matmul::Product;
use crate::matmul::arm::registers::{load, unrolled};
use crate::matmul::kernel::{Cut, Kernel, Task};
use crate::simd::{Bf16, Proof, prefetch};
use crate::work::Work;
use bytemuck::{Zeroable, cast, cast_slice_mut};
use std::arch::aarch64::*;
use std::arch::asm;
use std::array::from_fn;
use std::ops::Range;

/// The rows of a panel, and the tokens of a group. A tile is a panel by one or two groups.
const ROWS: usize = 8;
const GROUP: usize = 6;
/// Two panels fill a cache line of each token's results.
const PANELS: usize = 2;
const BLOCK_DEPTH: usize = 384;
const BLOCK_TOKENS: usize = 192;
/// The fewest rows that are worth splitting the tokens for a second time.
const BAND_ROWS: usize = 128;

pub const KERNEL: Kernel = Kernel { rounding: None, cut, multiply, twin: None };

/// With fewer tokens, splitting the weights costs more than it saves.
pub fn suits(isa: Isa, product: &Product) -> bool {
    super::suits(isa, product) && product.typical_tokens > 16
}

fn block_depth(depth: usize) -> usize {
    depth.div_ceil(depth.div_ceil(BLOCK_DEPTH)).next_multiple_of(STRIDE)
}

/// Both parts of a value take the room of one float.
fn cut(_: &Work, product: &Product) -> Cut {
    let (Product { depth, outputs, .. }, tokens) = (*product, product.mean_tokens());
    let band_rows = outputs.div_ceil(outputs.div_ceil(BAND_ROWS)).next_multiple_of(PANELS * ROWS);
    let (chunks, block_tokens) = (tokens.div_ceil(BLOCK_TOKENS), tokens.min(BLOCK_TOKENS).next_multiple_of(GROUP));
    let scratch_len = (PANELS * ROWS + block_tokens) * block_depth(depth);
    Cut {
        band_rows,
        chunks,
        tile_tokens: GROUP,
        joins_chunks: false,
        cost: band_rows * depth * block_tokens.div_ceil(16),
        scratch_len,
    }
}

fn multiply(task: &Task, scratch: &mut [f32]) {
    let (Task { product, input, .. }, depth) = (task, task.product.depth);
    let (panels, groups) = scratch.split_at_mut(PANELS * ROWS * block_depth(depth));
    let block_tokens = groups.len() / block_depth(depth);
    for first in task.tokens.clone().step_by(block_tokens) {
        let tokens = first..task.tokens.end.min(first + block_tokens);
        let mut energies = [[0.0; GROUP]; BLOCK_TOKENS / GROUP];
        for start in (0..depth).step_by(block_depth(depth)) {
            let columns = start..depth.min(start + block_depth(depth));
            let rooms = groups.chunks_exact_mut(GROUP * columns.len().next_multiple_of(STRIDE));
            for ((first, room), energies) in tokens.clone().step_by(GROUP).zip(rooms).zip(&mut energies) {
                let rows = from_fn(|i| input.floats(product, (first + i).min(tokens.end - 1)).wrapping_add(start));
                // SAFETY: the tokens have these columns.
                let more = unsafe { split::tokens(rows, columns.len(), cast_slice_mut(room)) };
                *energies = from_fn(|i| energies[i] + more[i]);
            }
            multiply_block(&Task { tokens: tokens.clone(), ..task.clone() }, columns, panels, groups);
        }
        for (token, energy) in tokens.zip(energies.as_flattened()) {
            if !ORDINARY_ENERGY.contains(energy) {
                make_again(task, token);
            }
        }
    }
}

#[cold]
fn make_again(task: &Task, token: usize) {
    let (depth, values) = (task.product.depth, task.input.floats(task.product, token));
    // SAFETY: the token and the rows are that long, and the results are this task's to write.
    unsafe {
        // Padding is common, and came out right.
        if (0..depth).all(|i| values.add(i).read_unaligned() == 0.0) {
            return;
        }
        for row in task.rows.clone() {
            let result = widened_dot(task.weights.row(row).as_ptr().cast(), values, depth);
            task.product.tokens[token].output().add(row).write_unaligned(result);
        }
    }
}

/// Runs every row past the split tokens. Rows and tokens past the last repeat it, and their results are dropped.
fn multiply_block(task: &Task, columns: Range<usize>, panels: &mut [f32], groups: &[f32]) {
    let (proof, rows, len) = (Bf16::of(task.isa), &task.rows, columns.len().next_multiple_of(STRIDE));
    let row = |index: usize| task.weights.row(index.min(rows.end - 1))[2 * columns.start..].as_ptr();
    for first in rows.clone().step_by(PANELS * ROWS) {
        let firsts = (first..rows.end.min(first + PANELS * ROWS)).step_by(ROWS);
        for (first, panel) in firsts.clone().zip(panels.chunks_exact_mut(ROWS * len)) {
            // SAFETY: the rows have these columns.
            unsafe { split::weights(proof, from_fn(|i| row(first + i).cast()), columns.len(), cast_slice_mut(panel)) };
        }
        // The next rows come from memory. Each pair of tiles asks for one.
        let mut upcoming = first + PANELS * ROWS..first + 2 * PANELS * ROWS;
        for (tokens, groups) in task.own_tokens().chunks(2 * GROUP).zip(groups.chunks(2 * GROUP * len)) {
            if let Some(next) = upcoming.next().map(row) {
                (0..2 * len).step_by(64).for_each(|line| prefetch(next.wrapping_add(line)));
            }
            for (first, panel) in firsts.clone().zip(panels.chunks_exact(ROWS * len)) {
                let mut sums = [Zeroable::zeroed(); 2 * GROUP];
                // SAFETY: both operands were split for `len` columns, and the results are this task's to write.
                unsafe {
                    match tokens.len() {
                        ..=GROUP => tile::<1>(proof, panel.as_ptr(), groups.as_ptr(), len, &mut sums),
                        _ => tile::<2>(proof, panel.as_ptr(), groups.as_ptr(), len, &mut sums),
                    }
                    for (token, &sums) in tokens.iter().zip(&sums) {
                        emit(sums, token.output().add(first), rows.end - first, columns.start > 0);
                    }
                }
            }
        }
    }
}

/// Writes or adds eight times the sums, as far as there is `room`.
#[inline(always)]
unsafe fn emit(sums: [float32x4_t; 2], out: *mut f32, room: usize, add: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        if room >= ROWS {
            let out = out.cast::<[float32x4_t; 2]>();
            let earlier = if add { out.read_unaligned() } else { Zeroable::zeroed() };
            return out.write_unaligned(from_fn(|i| vfmaq_n_f32(earlier[i], sums[i], 8.0)));
        }
        for (i, sum) in cast::<_, [f32; ROWS]>(sums)[..room].iter().enumerate() {
            out.add(i).write_unaligned(sum.mul_add(8.0, if add { out.add(i).read_unaligned() } else { 0.0 }));
        }
    }
}

/// An eighth of each token's results. Its 24 sums and seven operands take all the registers but one.
#[inline(never)]
unsafe fn tile<const GROUPS: usize>(
    proof: Bf16,
    mut panel: *const f32,
    groups: *const f32,
    len: usize,
    out: &mut [[float32x4_t; 2]; 2 * GROUP],
) {
    let mut sums = [[[float32x4_t::zeroed(); ROWS / 2]; GROUP / 2]; GROUPS];
    // SAFETY: the caller's promise.
    unsafe {
        let mut groups: [_; GROUPS] = from_fn(|group| groups.add(group * GROUP * len));
        for part in 0..2 {
            for _ in 0..len / 4 {
                let rows = [0, 1, 2, 3].map(|i| load(panel, i));
                panel = panel.add(2 * ROWS);
                unrolled!(group < GROUPS => {
                    let tokens = [0, 1, 2].map(|i| load(groups[group], i));
                    groups[group] = groups[group].add(2 * GROUP);
                    unrolled!(pair < GROUP / 2 => {
                        unrolled!(i < ROWS / 2 => {
                            add_two_by_two(proof, &mut sums[group][pair][i], rows[i], tokens[pair]);
                        });
                    });
                });
            }
            if part == 0 {
                sums.as_flattened_mut()
                    .as_flattened_mut()
                    .iter_mut()
                    .for_each(|sum| *sum = vmulq_n_f32(*sum, 7.0 / 64.0));
            }
        }
        for (&pair, out) in sums.as_flattened().iter().zip(out.as_chunks_mut().0) {
            let [a, b, c, d]: [uint64x2_t; 4] = cast(pair);
            *out = cast::<_, [_; 2]>([vzip1q_u64(a, b), vzip1q_u64(c, d), vzip2q_u64(a, b), vzip2q_u64(c, d)]);
        }
    }
}

/// Adds `[t0·r0, t0·r1, t1·r0, t1·r1]`.
#[inline(always)]
fn add_two_by_two(_: Bf16, sum: &mut float32x4_t, rows: int8x16_t, tokens: int8x16_t) {
    // SAFETY: the proof covers the instruction, which touches only registers.
    unsafe {
        asm!(
            ".arch_extension bf16",
            "bfmmla {:v}.4s, {:v}.8h, {:v}.8h",
            inout(vreg) *sum, in(vreg) tokens, in(vreg) rows,
            options(nomem, nostack, preserves_flags),
        );
    }
}
