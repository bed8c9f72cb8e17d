//! AVX-VNNI: `vpdpbusd` in 256-bit registers, for CPUs without AVX-512, such as Intel's for laptops since 2021.
//!
//! The tile is AVX2's, with one instruction in place of two or four. Dot products wait for memory, so they stay AVX2's.

use super::avx2::{add_group, for_each_group};
use super::microkernel::{Microkernel, Square, Tile};
use crate::Isa;
use crate::matmul::formats::Coding;
use crate::matmul::input::{Grid, Superblock, x86::in_sequence};
use crate::simd::{Avx2, Proof, Simd, define_set};
use bytemuck::cast;
use std::arch::x86_64::_mm256_xor_ps;

#[derive(Clone, Copy)]
pub struct AvxVnni(());

define_set!(
    AvxVnni, "avxvnni", adds [c"AVX_VNNI"] to Some(Avx2::SET), with Avx2, if is_x86_feature_detected!("avxvnni")
);

impl Microkernel for AvxVnni {
    fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
        in_sequence::<Avx2, C, true>(isa, values, grid, superblock);
    }

    #[inline(always)]
    fn arrange<C: Coding>(self, square: &mut Square<Self>) {
        for row in square[..Avx2::LANES].iter_mut().filter(|_| C::OFFSET.is_none()) {
            // SAFETY: `self` proves the instructions.
            row.0 = unsafe { _mm256_xor_ps(row.0, cast([128u8; 32])) };
        }
        self.vectors().transpose(square);
    }

    #[inline(never)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, tile: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        for_each_group::<C>(tile, |group| unsafe {
            add_group!(C, TOKENS, group, sums, starts: true,
                step: [
                    ".if \\word == 0", "vmovdqa \\low, \\earlier", ".endif",
                    "{{vex}} vpdpbusd \\low, ymm12, ymm14", "{{vex}} vpdpbusd \\high, ymm13, ymm14"
                ],
                widen: [],
            )
        });
    }
}
