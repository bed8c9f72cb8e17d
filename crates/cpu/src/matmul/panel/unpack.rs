//! Unpacks rows of weights into panels: first each row's superblock to memory, and then those into lanes.

use super::microkernel::Microkernel;
use crate::Isa;
use crate::matmul::formats::{Coding, Format, PART, SUPERBLOCK};
use crate::matmul::kernel::Weights;
use crate::simd::{Bytes, Floats, MAX_LANES, Proof, Simd, prefetch};
use std::mem::MaybeUninit;
use std::ops::Range;

pub const CODE_WORDS: usize = SUPERBLOCK / 4;
pub const MAX_WORDS: usize = CODE_WORDS + 32;

/// Words in one superblock of a row.
pub const fn superblock_words<C: Coding>() -> usize {
    CODE_WORDS + 16 * C::OCTETS
}

/// Four-byte words for each row: the codes, and then for each octet its eight scales and its eight biases.
#[repr(align(64))]
pub struct Unpacked([[f32; MAX_WORDS]; MAX_LANES]);

/// [`unpack_rows`] for one type. Calling it through a pointer lets types of one coding share all the rest.
pub type Unpacker = fn(Isa, &Weights, Range<usize>, usize, &mut Unpacked);

/// Fills a panel for each `M::ROWS` rows. Lanes past the last row repeat it, and their results are dropped.
#[inline(always)]
pub fn fill_panels<M: Microkernel, C: Coding>(
    (isa, unpack): (Isa, Unpacker),
    weights: &Weights,
    rows: Range<usize>,
    superblocks: Range<usize>,
    panels: &mut [f32],
) {
    let (m, words) = (M::of(isa), superblock_words::<C>());
    let mut unpacked = Unpacked([[0.0; MAX_WORDS]; MAX_LANES]);
    for first in (0..rows.len().next_multiple_of(M::ROWS)).step_by(M::Vectors::LANES) {
        let (panel, lane) = (first / M::ROWS, first % M::ROWS);
        for superblock in superblocks.clone() {
            unpack(isa, weights, rows.start + first..rows.end, superblock, &mut unpacked);
            let start = (panel * superblocks.len() + superblock - superblocks.start) * words * M::ROWS;
            transpose::<M, C>(m, &unpacked, &mut panels[start..][..words * M::ROWS], lane);
        }
    }
}

/// Moves a vector's worth of rows into the lanes of one superblock of a panel, from `lane` on.
#[inline(always)]
fn transpose<M: Microkernel, C: Coding>(m: M, unpacked: &Unpacked, superblock: &mut [f32], lane: usize) {
    let (s, lanes) = (m.vectors(), M::Vectors::LANES);
    assert!(lane + lanes <= M::ROWS && superblock.len() <= MAX_WORDS * M::ROWS);
    for (index, out) in superblock.chunks_exact_mut(lanes * M::ROWS).enumerate() {
        let mut square = [s.zero(); MAX_LANES];
        for row in 0..lanes {
            square[row] = s.read(&unpacked.0[row][index * lanes..][..lanes], 0.0);
        }
        match index * lanes < CODE_WORDS {
            true => m.arrange::<C>(&mut square),
            false => s.transpose(&mut square),
        }
        for (i, words) in square[..lanes].iter().enumerate() {
            // SAFETY: the lanes lie within word `i` of this chunk.
            unsafe { words.store(out.as_mut_ptr().add(i * M::ROWS + lane)) };
        }
    }
}

/// Unpacks one superblock of a vector's worth of rows, from the start of `rows`.
pub fn unpack_rows<V: Simd + Bytes + Proof, F: Format>(
    isa: Isa,
    weights: &Weights,
    rows: Range<usize>,
    superblock: usize,
    unpacked: &mut Unpacked,
) {
    let b = V::of(isa);
    b.enable(
        #[inline(always)]
        move || {
            // The compiler cannot see that writing an unpacked row leaves the originals alone.
            let (weights, len) = (*weights, F::TYPE.row_bytes(SUPERBLOCK));
            for (i, words) in unpacked.0[..V::LANES].iter_mut().enumerate() {
                let rest = &weights.row((rows.start + i).min(rows.end - 1))[superblock * len..];
                let ahead = rest.as_ptr().wrapping_add(V::LANES * weights.stride);
                for line in 0..len.div_ceil(64) {
                    prefetch(ahead.wrapping_add(64 * line));
                }
                match rest.get(..len) {
                    Some(whole) => unpack::<V, F>(b, whole, words),
                    None if F::TYPE.block_len() < SUPERBLOCK => unpack::<V, F>(b, rest, words),
                    None => unreachable!("rows are whole blocks"),
                }
            }
        },
    );
}

#[inline(always)]
fn unpack<B: Bytes, F: Format>(b: B, superblock: &[u8], words: &mut [f32; MAX_WORDS]) {
    let (codes, factors) = words.split_at_mut(CODE_WORDS);
    let codes = bytemuck::cast_slice_mut(codes);
    let room = &mut MaybeUninit::uninit();
    let decoded = F::decode(b, superblock, room);
    macro_rules! parts {
        ($($part:literal)*) => {$(
            if superblock.len() > F::TYPE.row_bytes($part * PART) {
                b.store(F::codes(b, decoded, $part), &mut codes[$part * PART..]);
            }
        )*};
    }
    parts!(0 1 2 3 4 5 6 7);
    for octet in 0..F::Coding::OCTETS {
        factors[16 * octet..][..8].copy_from_slice(&b.to_array(F::scales(b, superblock, octet)));
        if F::Coding::BIASED {
            factors[16 * octet + 8..][..8].copy_from_slice(&b.to_array(F::biases(b, superblock, octet)));
        }
    }
}
