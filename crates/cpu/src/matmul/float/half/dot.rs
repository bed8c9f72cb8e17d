//! F16 weights times a few tokens. The rows are read once, where they lie, in four streams.
//!
//! ```text
//! round each token to halves                              Method::round
//! for each four rows, which stay in the first-level cache, for each token:
//!     sums = their dot products                           Method::dot
//!     for each sum that the method gave up on:  make it again in f32
//! ```
//!
//! A row is walked in runs of 64 columns. The last run ends with the row, and the token has zeros where it overlaps:
//!
//! ```text
//! row     | run 0          | run 1          |
//!                                  | 0 0 0 0 run 2  |
//! ```

use super::widened_dot;
use crate::Isa;
use crate::matmul::Product;
use crate::matmul::float::dot as float_dot;
use crate::matmul::float::gemv::{STREAMS, step_count};
use crate::matmul::kernel::{Cut, Kernel, Task};
use crate::simd::{Floats, NEON, Proof, Simd};
use crate::work::Work;
use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};
use std::arch::aarch64::*;
use std::array::from_fn;

pub const RUN: usize = 64;
/// The most tokens that are rounded at a time.
const BATCH: usize = 16;

/// 64 values of a token. Value `i` is `halves[i / 8][i % 8] * scales[i % 8]`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Run {
    pub halves: [uint16x8_t; 8],
    pub scales: [float32x4_t; 2],
}

/// A value that stays in `f32`, and is zero in its run.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Apart {
    pub column: u32,
    pub value: f32,
}

/// A token, as a [`Method`] has rounded it.
#[derive(Clone, Copy)]
pub struct Halves<'a> {
    pub runs: &'a [Run],
    pub apart: &'a [Apart],
    /// The size under which a sum is not to be trusted.
    pub least: f32,
}

/// Room for a run's values, and for a quarter of them apart.
const RUN_FLOATS: usize = (size_of::<Run>() + RUN / 4 * size_of::<Apart>()) / size_of::<f32>();

pub trait Method: Proof {
    /// Fills the runs. `None` if halves cannot hold the token.
    fn round<'a>(self, token: Values, runs: &'a mut [Run], apart: &'a mut [Apart]) -> Option<Halves<'a>>;

    /// Each row's result, and a mask of those that hold.
    ///
    /// # Safety
    /// The rows are as long as the token, which is `depth`.
    unsafe fn dot(self, rows: [*const u16; STREAMS], depth: usize, token: &Halves) -> (float32x4_t, uint32x4_t);
}

/// A token's `f32`, which may be unaligned. It has at least one run.
#[derive(Clone, Copy)]
pub struct Values<'a>(&'a [[u8; 4]]);

impl Values<'_> {
    pub fn depth(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn run(self, index: usize) -> [[f32; 8]; 8] {
        let start = run_start(index, self.depth());
        let mut values: [f32; RUN] = bytemuck::pod_read_unaligned(self.0[start..][..RUN].as_flattened());
        if start < index * RUN {
            values[..index * RUN - start].fill(0.0);
        }
        cast(values)
    }

    /// The sum of the squares.
    pub fn energy(self) -> f32 {
        let mut sums = [NEON.zero(); 4];
        for index in 0..self.depth().div_ceil(RUN) {
            for (i, four) in self.run(index).as_flattened().chunks_exact(4).enumerate() {
                sums[i % 4] = NEON.read(four, 0.0).mul_add(NEON.read(four, 0.0), sums[i % 4]);
            }
        }
        ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum_lanes()
    }
}

#[inline(always)]
pub fn run_start(index: usize, depth: usize) -> usize {
    (index * RUN).min(depth - RUN)
}

pub fn suits(isa: Isa, product: &Product) -> bool {
    super::suits(isa, product) && float_dot::suits(isa, product)
}

pub fn kernel<M: Method>() -> Kernel {
    Kernel { rounding: None, cut, multiply: multiply::<M>, twin: None }
}

fn cut(work: &Work, product: &Product) -> Cut {
    let scratch_len = product.mean_tokens().min(BATCH) * product.depth.div_ceil(RUN) * RUN_FLOATS;
    Cut { scratch_len, ..float_dot::cut(work, product) }
}

fn multiply<M: Method>(task: &Task, scratch: &mut [f32]) {
    let (m, Task { product, input, weights, rows, .. }) = (M::of(task.isa), task);
    let (depth, run_count, steps) = (product.depth, product.depth.div_ceil(RUN), step_count(rows.len()));
    // The last streams may overlap the ones before them, and store the same sums again.
    let firsts: [_; STREAMS] = from_fn(|stream| (rows.start + stream * steps).min(rows.end - steps));
    let batch_len = product.mean_tokens().min(BATCH);
    for first in task.tokens.clone().step_by(batch_len) {
        let batch = first..task.tokens.end.min(first + batch_len);
        let mut rounded = [None; BATCH];
        for (token, room) in batch.clone().zip(scratch.chunks_exact_mut(run_count * RUN_FLOATS)) {
            let (runs, apart) = room.split_at_mut(run_count * size_of::<Run>() / size_of::<f32>());
            // SAFETY: the token is that long, and nothing writes the input.
            let values = Values(unsafe { std::slice::from_raw_parts(input.floats(product, token).cast(), depth) });
            rounded[token - first] = m.round(values, cast_slice_mut(runs), cast_slice_mut(apart));
        }
        let mut cursors = firsts.map(|row| weights.row(row).as_ptr().cast::<u16>());
        for step in 0..steps {
            for (index, (token, halves)) in product.tokens[batch.clone()].iter().zip(&rounded).enumerate() {
                // SAFETY: the rows lie in the weights and the output, and are this task's to write.
                unsafe {
                    let (sums, hold) =
                        halves.as_ref().map_or(Zeroable::zeroed(), |halves| m.dot(cursors, depth, halves));
                    let outputs = firsts.map(|row| token.output().add(row + step));
                    for (output, sum) in outputs.into_iter().zip(cast::<_, [f32; STREAMS]>(sums)) {
                        output.write_unaligned(sum);
                    }
                    if cast::<_, u64>(vmovn_u32(hold)) != u64::MAX {
                        make_again(cursors, input.floats(product, first + index), depth, hold, outputs);
                    }
                }
            }
            cursors = cursors.map(|row| row.wrapping_byte_add(weights.stride));
        }
    }
}

#[cold]
unsafe fn make_again(
    rows: [*const u16; STREAMS],
    token: *const f32,
    depth: usize,
    hold: uint32x4_t,
    outputs: [*mut f32; STREAMS],
) {
    for stream in (0..STREAMS).filter(|&stream| cast::<_, [u32; STREAMS]>(hold)[stream] == 0) {
        // SAFETY: the caller's promise.
        unsafe { outputs[stream].write_unaligned(widened_dot(rows[stream], token, depth)) };
    }
}
