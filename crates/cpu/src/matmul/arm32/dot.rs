//! Dot products with the types that have blocks of 32, which are those of whisper's models.
//!
//! ```text
//! for each two rows, whose steps alternate so that neither waits, for each block:
//!     factors = [scale, minimum] * [token_scale, token_sum]
//!     sums += factors[0] * dot(codes, input);   biases += factors[1]
//! ```
//!
//! A type without minimums has its scale in their place, and the token's sum is multiplied by minus the codes' offset.

use super::Neon32;
use crate::Isa;
use crate::matmul::formats::{Coding, Format, PART, SUPERBLOCK};
use crate::matmul::input::Rounding;
use crate::matmul::input::{Grid, PerGroup, Superblock};
use crate::matmul::kernel::{Kernel, Task};
use crate::matmul::{Product, panel};
use crate::simd::Proof;
use bytemuck::cast_slice_mut;
use rggml_quant::Type;

/// The tokens that meet each two rows, and stay in the cache meanwhile.
const BLOCK_TOKENS: usize = 16;

/// Unpacking five bits is slow, so with many tokens it is faster to widen those weights once.
pub fn suits(isa: Isa, product: &Product) -> bool {
    let has_five_bits = matches!(product.weight_type, Type::Q5_0 | Type::Q5_1);
    (!has_five_bits || product.typical_tokens <= 48) && panel::suits(isa, product)
}

pub fn kernel<F: Format>() -> Kernel {
    Kernel { rounding: Rounding::by(quantize::<F::Coding>), cut: panel::cut, multiply: multiply::<F>, twin: None }
}

/// The codes stay in order. Each block's two factors lie together, from the start of the octets.
fn quantize<C: Coding>(_: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
    let mut peaks = PerGroup::default();
    for (peak, block) in peaks[0].iter_mut().zip(values.chunks_exact(PART)) {
        *peak = f32::from_bits(block.iter().fold(0, |peak, value| peak.max(value.abs().to_bits())));
    }
    let per_sum = if C::BIASED { 1 } else { -C::OFFSET.unwrap_or(0) };
    let factors = cast_slice_mut::<_, [f32; 2]>(&mut superblock.octets);
    let blocks = values.chunks_exact(PART).zip(superblock.codes.chunks_exact_mut(PART));
    for (((values, codes), factors), top) in blocks.zip(factors).zip(grid.tops::<C>(&peaks)[0]) {
        *factors = [top / 127.0, top / 127.0 * (round(values, top, codes) * per_sum) as f32];
    }
}

/// Writes the codes, of which 127 stands for `top`, and gives their sum.
#[inline(always)]
pub fn round(values: &[f32], top: f32, codes: &mut [u8]) -> i32 {
    /// Adding it leaves the nearest integer in a float's lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let (inverse, mut total) = (127.0 / top, 0);
    for (code, value) in codes.iter_mut().zip(values) {
        *code = (value * inverse + ROUNDER).to_bits() as u8;
        total += i32::from(*code as i8);
    }
    total
}

fn multiply<F: Format>(task: &Task, _: &mut [f32]) {
    let (neon, blocks) = (Neon32::of(task.isa), task.product.depth / PART);
    for_each_pair(task, |rows, token| {
        let (starts, input) = (rows.map(|row| task.weights.row(row).as_ptr()), task.input.from(0, token).as_ptr());
        // SAFETY: the rows and the token have these blocks.
        unsafe { neon.dot_two::<F>(starts, input, task.input.stride(), blocks) }
    });
}

/// Stores what `dot` gives for each two rows and each token. A last row that is alone comes twice.
#[inline(always)]
pub fn for_each_pair(task: &Task, dot: impl Fn([usize; 2], usize) -> [f32; 2]) {
    for (first, tokens) in task.tokens.clone().step_by(BLOCK_TOKENS).zip(task.own_tokens().chunks(BLOCK_TOKENS)) {
        for rows in task.rows.clone().step_by(2).map(|row| [row, (row + 1).min(task.rows.end - 1)]) {
            for (index, token) in (first..).zip(tokens) {
                for (row, sum) in rows.into_iter().zip(dot(rows, index)) {
                    // SAFETY: the result is this task's to write.
                    unsafe { token.output().add(row).write_unaligned(sum) };
                }
            }
        }
    }
}

/// Runs the lines for row `\r`, each for both rows before the next.
macro_rules! both {
    ($($line:literal),* $(,)?) => { lines!($(".irp r, 0, 1", $line, ".endr"),*) };
}

/// Gives each row's registers their names. A vector's halves are its name with `a` and `b`.
macro_rules! names {
    () => {
        lines!(
            "row0 .req {first}",
            "row1 .req {second}",
            "low0 .req q8",
            "lowa0 .req d16",
            "lowb0 .req d17",
            "low1 .req q9",
            "lowa1 .req d18",
            "lowb1 .req d19",
            "high0 .req q10",
            "higha0 .req d20",
            "highb0 .req d21",
            "high1 .req q11",
            "higha1 .req d22",
            "highb1 .req d23",
            "left0 .req q12",
            "lefta0 .req d24",
            "leftb0 .req d25",
            "left1 .req q14",
            "lefta1 .req d28",
            "leftb1 .req d29",
            "right0 .req q13",
            "righta0 .req d26",
            "rightb0 .req d27",
            "right1 .req q15",
            "righta1 .req d30",
            "rightb1 .req d31",
            "factors0 .req d0",
            "factors1 .req d1",
            "sums0 .req q2",
            "sums1 .req q3",
        )
    };
}

macro_rules! load_factors {
    (scale) => {
        both!(r"vld1.16 {{lefta\r[]}}, [row\r]!", r"vcvt.f32.f16 left\r, lefta\r", r"vmul.f32 factors\r, lefta\r, d12")
    };
    (scale_and_minimum) => {
        both!(r"vld1.32 {{lefta\r[]}}, [row\r]!", r"vcvt.f32.f16 left\r, lefta\r", r"vmul.f32 factors\r, lefta\r, d12")
    };
}

/// Leaves the first 16 codes in `low`, and the rest in `high`. `q7` has the bit of each byte's position.
macro_rules! load_codes {
    (8) => {
        both!(r"vld1.8 {{low\r}}, [row\r]!", r"vld1.8 {{high\r}}, [row\r]!")
    };
    (4) => {
        lines!(
            "vmov.i8 q6, #15",
            both!(r"vld1.8 {{low\r}}, [row\r]!", r"vshr.u8 high\r, low\r, #4", r"vand low\r, low\r, q6")
        )
    };
    (5) => {
        lines!(
            both!(r"vld4.8 {{lefta\r[], leftb\r[], righta\r[], rightb\r[]}}, [row\r]!"),
            load_codes!(4),
            "vmov.i8 q6, #16",
            both!(
                r"vtst.8 left\r, left\r, q7",
                r"vtst.8 right\r, right\r, q7",
                r"vbit low\r, left\r, q6",
                r"vbit high\r, right\r, q6"
            ),
        )
    };
}

impl Neon32 {
    /// `stride` is from one of the token's superblocks to its next.
    #[inline(always)]
    unsafe fn dot_two<F: Format>(
        self,
        rows: [*const u8; 2],
        input: *const Superblock,
        stride: usize,
        blocks: usize,
    ) -> [f32; 2] {
        static BITS: [u8; 8] = [1, 2, 4, 8, 16, 32, 64, 128];
        let mut sums = [0.0; 2];
        macro_rules! kernel {
            ($factors:tt, $bits:tt) => {
                neon!(
                    names!(),
                    "vmov.i32 q1, #0",
                    both!(r"vmov.i32 sums\r, #0"),
                    "vld1.8 {{d14}}, [{codes}]",
                    "vmov d15, d14",
                    "2:",
                    "mov {codes}, {input}",
                    "add {factors}, {input}, #256",
                    "add {end}, {input}, #320",
                    "add {input}, {input}, {stride}",
                    "3:",
                    "vld1.32 {{d12}}, [{factors}]!",
                    "vld1.8 {{q4, q5}}, [{codes}]!",
                    load_factors!($factors),
                    load_codes!($bits),
                    // The input lies within ±127, so two products fit in 16 bits.
                    both!(
                        r"vmull.s8 left\r, lowa\r, d8",
                        r"vmull.s8 right\r, higha\r, d10",
                        r"vmlal.s8 left\r, lowb\r, d9",
                        r"vmlal.s8 right\r, highb\r, d11",
                        r"vpaddl.s16 left\r, left\r",
                        r"vpadal.s16 left\r, right\r",
                        r"vcvt.f32.s32 left\r, left\r",
                        r"vmla.f32 sums\r, left\r, factors\r[0]",
                    ),
                    "vadd.f32 q1, q1, q0",
                    "subs {blocks}, {blocks}, #1",
                    "beq 4f",
                    "cmp {factors}, {end}",
                    "bne 3b",
                    "b 2b",
                    "4:",
                    "vpadd.f32 d4, d4, d5",
                    "vpadd.f32 d6, d6, d7",
                    "vpadd.f32 d4, d4, d6",
                    "vtrn.32 d2, d3",
                    "vadd.f32 d4, d4, d3",
                    "vst1.32 {{d4}}, [{sums}]";
                    first = inout(reg) rows[0] => _, second = inout(reg) rows[1] => _, input = inout(reg) input => _,
                    stride = in(reg) stride * size_of::<Superblock>(), blocks = inout(reg) blocks => _, sums = in(reg) &mut sums,
                    codes = inout(reg) BITS.as_ptr() => _, factors = out(reg) _, end = out(reg) _,
                )
            };
        }
        const { assert!(std::mem::offset_of!(Superblock, octets) == SUPERBLOCK) };
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe {
            match F::TYPE {
                Type::Q4_0 => kernel!(scale, 4),
                Type::Q4_1 => kernel!(scale_and_minimum, 4),
                Type::Q5_0 => kernel!(scale, 5),
                Type::Q5_1 => kernel!(scale_and_minimum, 5),
                Type::Q8_0 => kernel!(scale, 8),
                ty => unreachable!("{ty} has other blocks"),
            }
        }
        sums
    }
}
