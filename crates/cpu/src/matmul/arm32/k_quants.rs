//! Dot products with the K types, whose scales are small integers under one `f16`. A token has one scale for 256 values,
//! as in ggml, so one `asm!` sums a superblock in integers:
//!
//! ```text
//! total = Σ scale[g] * dot(codes[g], input[g]);   minus = Σ minimum[g] * input_sum[g]
//! sum += token_scale * (d * total - d_min * minus)
//! ```
//!
//! A type without minimums has its scales in their place, and `d` times its offset for `d_min`. The assembler writes each
//! type's unpacking from its [`Plane`]s.

use super::Neon32;
use super::dot::{for_each_pair, round};
use crate::Isa;
use crate::matmul::formats::{Coding, Format, Plane, SUPERBLOCK, six_bit_scales_and_minimums};
use crate::matmul::input::Rounding;
use crate::matmul::input::{Grid, PerGroup, Superblock};
use crate::matmul::kernel::{Kernel, Task};
use crate::matmul::panel::cut;
use crate::simd::Proof;
use bytemuck::{cast, cast_slice_mut, pod_read_unaligned};
use rggml_quant::Type;

pub fn kernel<F: Format>() -> Kernel {
    Kernel { rounding: Rounding::by(quantize::<F::Coding>), cut, multiply: multiply::<F>, twin: None }
}

/// The codes stay in order. The first octet has the one scale, and as its starts each group's sum in an `i16`.
fn quantize<C: Coding>(_: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
    let peak = f32::from_bits(values.iter().fold(0, |peak, value| peak.max(value.abs().to_bits())));
    let peaks: PerGroup = [[peak; 8]; 2];
    let (top, octet) = (grid.tops::<C>(&peaks)[0][0], &mut superblock.octets[0]);
    (octet.scales[0], octet.starts) = (top / 127.0, [0; 8]);
    let groups = values.chunks_exact(C::GROUP).zip(superblock.codes.chunks_exact_mut(C::GROUP));
    for ((values, codes), sum) in groups.zip(cast_slice_mut::<_, i16>(&mut octet.starts)) {
        *sum = round(values, top, codes) as i16;
    }
}

fn multiply<F: Format>(task: &Task, _: &mut [f32]) {
    let (neon, stride) = (Neon32::of(task.isa), task.input.stride());
    for_each_pair(task, |rows, token| {
        rows.map(|row| {
            let superblocks = task.weights.row(row).chunks_exact(F::TYPE.row_bytes(SUPERBLOCK));
            superblocks
                .zip(task.input.from(0, token).iter().step_by(stride))
                .map(|(bytes, input)| neon.dot::<F>(bytes, input))
                .sum()
        })
    });
}

/// Each group's scale and then each group's minimum, a signed byte each, and where `d` is.
#[inline(always)]
fn factors<F: Format>(bytes: &[u8]) -> ([u64; 4], usize) {
    const NIBBLES: u64 = 0x0F0F_0F0F_0F0F_0F0F;
    let read = |offset: usize| pod_read_unaligned::<u64>(&bytes[offset..offset + 8]);
    match F::TYPE {
        Type::Q2_K => ([read(0), read(8), read(0) >> 4, read(8) >> 4].map(|word| word & NIBBLES), 80),
        Type::Q3_K => {
            let eight = |half: usize| {
                let tops = read(100) >> 32 >> (4 * half);
                let scales = read(96) >> (4 * half) & NIBBLES | ((tops | tops >> 2 << 32) & 0x0303_0303_0303_0303) << 4;
                // Adding 96 and flipping the top bit takes 32 from each byte, with no borrow between them.
                (scales + 0x6060_6060_6060_6060) ^ 0x8080_8080_8080_8080
            };
            ([eight(0), eight(1), eight(0), eight(1)], 108)
        }
        Type::Q4_K | Type::Q5_K => {
            let [scales, minimums] = six_bit_scales_and_minimums(bytes);
            ([scales, 0, minimums, 0], 0)
        }
        Type::Q6_K => ([read(192), read(200), read(192), read(200)], 208),
        ty => unreachable!("{ty} is no K type"),
    }
}

/// The plane of a type's low bits, or of its top ones. A missing plane has no width.
const fn plane<F: Format>(index: usize) -> Plane {
    match F::LAYOUT.planes()[index] {
        Some(plane) => plane,
        None => Plane { starts: [0; 16], shifts: [0; 16], width: 0, to: 0 },
    }
}

impl Neon32 {
    #[inline(always)]
    fn dot<F: Format>(self, bytes: &[u8], input: &Superblock) -> f32 {
        assert!(bytes.len() == F::TYPE.row_bytes(SUPERBLOCK));
        let ((mut factors, units), octet) = (factors::<F>(bytes), &input.octets[0]);
        // Each vector of 16 codes takes four numbers: where its low bits start and their shift, and the same of its top bits.
        macro_rules! kernel {
            ($($vector:literal)*) => {
                neon!(
                    "vld1.8 {{q12, q13}}, [{factors}]",
                    "vmovl.s8 q0, d24",
                    "vmovl.s8 q1, d25",
                    "vmovl.s8 q2, d26",
                    "vmovl.s8 q3, d27",
                    "vld1.16 {{q4, q5}}, [{sums}]",
                    "vmull.s16 q6, d4, d8",
                    "vmlal.s16 q6, d5, d9",
                    "vmlal.s16 q6, d6, d10",
                    "vmlal.s16 q6, d7, d11",
                    "vmov.i32 q14, #0",
                    "vmov.i32 q15, #0",
                    "vmov.i8 q7, #{mask}",
                    $(
                        concat!(".set .Lgroup, ", $vector, " * 16 / {group}"),
                        ".set .Llow, {}", ".set .Llow_shift, {}", ".set .Ltop, {}", ".set .Ltop_shift, {}",
                        "add {at}, {row}, #.Llow",
                        "vld1.8 {{q8}}, [{at}]",
                        "vld1.8 {{q4}}, [{codes}]!",
                        ".if .Llow_shift", "vshr.u8 q8, q8, #.Llow_shift", ".endif",
                        ".if {top_width}",
                        "add {at}, {row}, #.Ltop",
                        "vld1.8 {{q9}}, [{at}]",
                        ".if .Ltop_shift", "vshr.u8 q9, q9, #.Ltop_shift", ".endif",
                        "vsli.8 q8, q9, #{low_width}",
                        ".endif",
                        ".if {top_width} || .Llow_shift + {low_width} < 8", "vand q8, q8, q7", ".endif",
                        "vmull.s8 q10, d16, d8",
                        "vmlal.s8 q10, d17, d9",
                        ".irp d, 0, 1, 2, 3",
                        r".if .Lgroup / 4 == \d",
                        r"vmlal.s16 q14, d20, d\d[.Lgroup % 4]",
                        r"vmlal.s16 q15, d21, d\d[.Lgroup % 4]",
                        ".endif",
                        ".endr",
                    )*
                    "vadd.i32 q14, q14, q15",
                    "vpadd.i32 d28, d28, d29",
                    "vpadd.i32 d12, d12, d13",
                    "vpadd.i32 d0, d28, d12",
                    "vcvt.f32.s32 d0, d0",
                    "vld1.16 {{d2[]}}, [{unit}]",
                    "vld1.16 {{d2[1]}}, [{minimum_unit}]",
                    "vcvt.f32.f16 q1, d2",
                    "vmul.f32 d0, d0, d2",
                    "vst1.32 {{d0}}, [{factors}]";
                    $(
                        const plane::<F>(0).starts[$vector], const plane::<F>(0).shifts[$vector],
                        const plane::<F>(1).starts[$vector], const plane::<F>(1).shifts[$vector],
                    )*
                    low_width = const plane::<F>(0).width, top_width = const plane::<F>(1).width, group = const F::Coding::GROUP,
                    mask = const (1 << (plane::<F>(0).width + plane::<F>(1).width)) - 1,
                    row = in(reg) bytes.as_ptr(), codes = inout(reg) input.codes.as_ptr() => _, sums = in(reg) &octet.starts,
                    factors = in(reg) &mut factors, at = out(reg) _, unit = in(reg) bytes[units..].as_ptr(),
                    minimum_unit = in(reg) bytes[units + 2 * usize::from(F::Coding::BIASED)..].as_ptr(),
                )
            };
        }
        // SAFETY: the superblock is whole, and `self` proves the instructions.
        unsafe { kernel!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
        let [total, minus]: [f32; 2] = cast(factors[0]);
        let per_minimum = if F::Coding::BIASED { 1 } else { F::Coding::OFFSET.unwrap_or(0) };
        octet.scales[0] * (total - per_minimum as f32 * minus)
    }
}
