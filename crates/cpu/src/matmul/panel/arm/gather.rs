//! Lays a tile's tokens out in pairs, once for all the panels that they meet.

use crate::matmul::arm::registers::zip_halves;
use crate::matmul::formats::{Coding, SUPERBLOCK};
use crate::matmul::input::{Octet, Superblock};
use crate::matmul::panel::{TILE_TOKENS, Tile};
use std::arch::aarch64::*;

pub const PAIRS: usize = TILE_TOKENS / 2;

/// Vectors for one group: eight codes of each token at a time, then `[a, a, b, b]` of the scales and of the sums.
/// Each of those has a vector for every pair.
pub const fn group_len<C: Coding>() -> usize {
    PAIRS * (C::GROUP / 8 + 1 + C::BIASED as usize)
}

/// # Safety
/// As for `Microkernel::gather`.
#[inline(never)]
pub unsafe fn gather<C: Coding>(tile: Tile) {
    let mut out = tile.gathered.cast::<[float32x4_t; PAIRS]>();
    // SAFETY: the caller's promise. The superblocks and the room are whole octets, so four groups at a time fit.
    unsafe {
        for first in (0..tile.parts * C::OCTETS).step_by(4) {
            let (superblock, first) = (first / (SUPERBLOCK / C::GROUP), first % (SUPERBLOCK / C::GROUP));
            let pairs = &*tile.input.add(superblock * tile.input_stride).cast::<[[Superblock; 2]; PAIRS]>();
            let rows = group_len::<C>() / PAIRS;
            for (pair, [a, b]) in pairs.iter().enumerate() {
                let put = |group: usize, row: usize, vector| (*out.add(group * rows + row))[pair] = vector;
                for i in 0..C::GROUP / 4 {
                    let codes =
                        |token: &Superblock| *token.codes.as_ptr().add(first * C::GROUP).cast::<float32x4_t>().add(i);
                    let (group, step, [low, high]) =
                        (16 * i / C::GROUP, 2 * i % (C::GROUP / 8), zip_halves(codes(a), codes(b)));
                    put(group, step, low);
                    put(group, step + 1, high);
                }
                let put_factors = |row: usize, of: fn(&Octet) -> &[f32; 8]| {
                    let [a, b] = [a, b].map(|token| vld1q_f32(of(&token.octets[first / 8]).as_ptr().add(first % 8)));
                    for (half, both) in [vzip1q_f32(a, b), vzip2q_f32(a, b)].into_iter().enumerate() {
                        put(2 * half, row, vzip1q_f32(both, both));
                        put(2 * half + 1, row, vzip2q_f32(both, both));
                    }
                };
                put_factors(C::GROUP / 8, |octet| &octet.scales);
                if C::BIASED {
                    put_factors(C::GROUP / 8 + 1, |octet| &octet.sums);
                }
            }
            out = out.add(4 * rows);
        }
    }
}
