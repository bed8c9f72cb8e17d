//! The codes of Q5_0 and Q5_1 less their offset of 16, in seven instructions where [`Format::codes`] takes ten.
//!
//! Such a code is its nibble under four ones if its fifth bit is clear, and under zeros if it is set. A test of the
//! inverted bits gives those ones and zeros, and one instruction puts a nibble below them.

use crate::matmul::formats::Format;
use bytemuck::{cast, pod_read_unaligned};
use rggml_quant::Type;
use std::arch::aarch64::*;
use std::arch::asm;

pub const fn suits<F: Format>() -> bool {
    matches!(F::TYPE, Type::Q5_0 | Type::Q5_1)
}

/// A block ends with four bytes of fifth bits and 16 of nibbles.
#[inline(always)]
pub fn signed_codes<F: Format>(superblock: &[u8], part: usize) -> [uint8x16_t; 2] {
    const ONES: u64 = 0x0101_0101_0101_0101;
    const BITS: u64 = 0x8040_2010_0804_0201;
    let bytes = &superblock[(part + 1) * F::TYPE.block_bytes() - 20..][..20];
    let nibbles: uint8x16_t = pod_read_unaligned(&bytes[4..]);
    // SAFETY: the instructions are part of NEON, and touch only registers.
    unsafe {
        let fifths = vmvnq_u8(pod_read_unaligned(&bytes[..16]));
        let mut clear =
            [[0, ONES], [2 * ONES, 3 * ONES]].map(|from| vtstq_u8(vqtbl1q_u8(fifths, cast(from)), cast([BITS; 2])));
        // The compiler would mask both sides, and then join them.
        asm!(
            "bit {:v}.16b, {:v}.16b, {:v}.16b",
            inout(vreg) clear[0], in(vreg) nibbles, in(vreg) vdupq_n_u8(15), options(pure, nomem, nostack, preserves_flags),
        );
        [clear[0], vsriq_n_u8::<4>(clear[1], nibbles)]
    }
}
