//! `sdot` on Q8_0's blocks of an `f16` and 32 bytes.
//!
//! With nothing to unpack, loads and scales are half of the work. These loads fill several registers and move the
//! cursor, which the compiler does not arrange. The integer units gather the first four scales and a table lookup the
//! last four, so that neither is the limit.

use crate::simd::{F32x4, widen_f16};
use bytemuck::cast;
use std::arch::aarch64::*;
use std::arch::asm;

const BLOCK: usize = 34;
/// The last four blocks are loaded from this far back, so that a vector ends with the scale.
const LEAD: usize = 14;

/// The last two bytes of each of four vectors.
const LAST_HALVES: [u8; 8] = [14, 15, 30, 31, 46, 47, 62, 63];

/// Adds the products of the first or last four of a superblock's blocks to a vector each, and gives their scales.
///
/// # Safety
/// The CPU has `sdot`, and the superblock is whole. `cursor` is its start, or where the first four left it. The last
/// four leave it at the superblock's end.
#[inline(always)]
pub unsafe fn dot(sums: &mut [int32x4_t; 4], cursor: &mut *const u8, quad: usize, input: &[int8x16_t; 8]) -> F32x4 {
    let scales;
    macro_rules! blocks {
        ($($line:literal)*; $($operands:tt)*) => {
            asm!(
                ".arch_extension dotprod",
                $($line,)*
                a = inout(vreg) sums[0], b = inout(vreg) sums[1], c = inout(vreg) sums[2], d = inout(vreg) sums[3],
                a0 = in(vreg) input[0], a1 = in(vreg) input[1], b0 = in(vreg) input[2], b1 = in(vreg) input[3],
                c0 = in(vreg) input[4], c1 = in(vreg) input[5], d0 = in(vreg) input[6], d1 = in(vreg) input[7],
                at = inout(reg) *cursor, block = in(reg) BLOCK, scales = lateout(vreg) scales,
                $($operands)*
                options(readonly, nostack, preserves_flags),
            )
        };
    }
    // SAFETY: the caller's promise. Every load lies in the superblock.
    unsafe {
        if quad == 0 {
            blocks!(
                "ldrh {first:w}, [{at}], #2"
                "ldrh {other:w}, [{at}, #32]"
                "orr {first}, {first}, {other}, lsl #16"
                "ldrh {other:w}, [{at}, #66]"
                "orr {first}, {first}, {other}, lsl #32"
                "ldrh {other:w}, [{at}, #100]"
                "ld1 {{v0.16b, v1.16b}}, [{at}], {block}"
                "ld1 {{v2.16b, v3.16b}}, [{at}], {block}"
                "ld1 {{v4.16b, v5.16b}}, [{at}], {block}"
                "orr {first}, {first}, {other}, lsl #48"
                "sdot {a:v}.4s, v0.16b, {a0:v}.16b"
                "sdot {a:v}.4s, v1.16b, {a1:v}.16b"
                "ld1 {{v0.16b, v1.16b}}, [{at}], {last}"
                "sdot {b:v}.4s, v2.16b, {b0:v}.16b"
                "sdot {c:v}.4s, v4.16b, {c0:v}.16b"
                "sdot {b:v}.4s, v3.16b, {b1:v}.16b"
                "sdot {c:v}.4s, v5.16b, {c1:v}.16b"
                "sdot {d:v}.4s, v0.16b, {d0:v}.16b"
                "sdot {d:v}.4s, v1.16b, {d1:v}.16b"
                "fmov {scales:d}, {first}";
                last = in(reg) BLOCK - 2 - LEAD, first = out(reg) _, other = out(reg) _,
                out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _, out("v5") _,
            );
        } else {
            blocks!(
                "ld1 {{v0.16b, v1.16b, v2.16b}}, [{at}], {block}"
                "sdot {a:v}.4s, v1.16b, {a0:v}.16b"
                "sdot {a:v}.4s, v2.16b, {a1:v}.16b"
                "ld1 {{v1.16b, v2.16b, v3.16b}}, [{at}], {block}"
                "sdot {b:v}.4s, v2.16b, {b0:v}.16b"
                "sdot {b:v}.4s, v3.16b, {b1:v}.16b"
                "ld1 {{v2.16b, v3.16b, v4.16b}}, [{at}], {block}"
                "sdot {c:v}.4s, v3.16b, {c0:v}.16b"
                "sdot {c:v}.4s, v4.16b, {c1:v}.16b"
                "ld1 {{v3.16b, v4.16b, v5.16b}}, [{at}], #48"
                "sdot {d:v}.4s, v4.16b, {d0:v}.16b"
                "sdot {d:v}.4s, v5.16b, {d1:v}.16b"
                "tbl {scales:v}.8b, {{v0.16b, v1.16b, v2.16b, v3.16b}}, {indices:v}.8b";
                indices = in(vreg) cast::<_, uint8x8_t>(LAST_HALVES),
                out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _, out("v5") _,
            );
        }
    }
    F32x4(widen_f16(scales))
}
