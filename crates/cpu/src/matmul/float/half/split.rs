//! Splits weights and tokens into the two `bf16` parts that [`super::panel`] multiplies.
//!
//! ```text
//! first  = the value, rounded away from zero to 8 bits
//! second = value - 7/8 * first, rounded to 8 bits         about an eighth of the value, so its last bit is the 11th
//! ```
//!
//! A half has 11 bits, so its second part needs no rounding. A token's is rounded, to points that include ggml's.
//! Rounding the first part outwards keeps the second from growing into an exponent with coarser steps.
//!
//! A vector holds four columns of two rows, as `bfmmla` takes them. For each part, a group of rows is laid out like this:
//!
//! ```text
//! columns 0-3   | row 0 | row 1 |   | row 2 | row 3 |   ...
//! columns 4-7   | row 0 | row 1 |   | row 2 | row 3 |   ...
//! ```

use crate::simd::{Bf16, widen_eight_f16};
use bytemuck::{Pod, Zeroable, cast};
use std::arch::aarch64::*;
use std::arch::asm;

/// Columns are padded with zeros to a multiple of this.
pub const STRIDE: usize = 8;

/// Fills `out` with the parts of `len` columns of each row.
///
/// # Safety
/// The rows are that long.
#[inline(never)]
pub unsafe fn weights(proof: Bf16, rows: [*const u16; 8], len: usize, out: &mut [[uint16x8_t; 4]]) {
    let (firsts, seconds) = out.split_at_mut(out.len() / 2);
    for (index, (firsts, seconds)) in firsts.chunks_exact_mut(2).zip(seconds.chunks_exact_mut(2)).enumerate() {
        // SAFETY: the caller's promise, and the target has NEON.
        unsafe {
            let halves: [uint64x2_t; 8] = read(rows, index * STRIDE, len);
            for (pair, &[a, b]) in halves.as_chunks().0.iter().enumerate() {
                for (step, both) in [vzip1q_u64(a, b), vzip2q_u64(a, b)].into_iter().enumerate() {
                    let (first, [low, high]) = split(widen_eight_f16(cast(both)));
                    // Infinity less itself is NaN, so an infinite weight is both of its own parts.
                    let second = vbslq_u16(is_infinite(proof, cast(both)), first, vuzp2q_u16(cast(low), cast(high)));
                    (firsts[step][pair], seconds[step][pair]) = (first, second);
                }
            }
        }
    }
}

/// The same for tokens. Gives the sum of each one's squares.
///
/// # Safety
/// As for [`weights`].
#[inline(never)]
pub unsafe fn tokens(rows: [*const f32; 6], len: usize, out: &mut [[uint16x8_t; 3]]) -> [f32; 6] {
    let ((firsts, seconds), mut energies) = (out.split_at_mut(out.len() / 2), [float32x4_t::zeroed(); 6]);
    // SAFETY: the caller's promise, and the target has NEON.
    unsafe {
        for (index, (firsts, seconds)) in firsts.iter_mut().zip(seconds).enumerate() {
            let values: [float32x4_t; 6] = read(rows, 4 * index, len);
            for (pair, &both) in values.as_chunks().0.iter().enumerate() {
                let (first, rest) = split(both);
                (firsts[pair], seconds[pair]) = (first, top_halves(rest, 0x8000));
            }
            for (energy, value) in energies.iter_mut().zip(values) {
                *energy = vfmaq_f32(*energy, value, value);
            }
        }
        energies.map(|energy| vaddvq_f32(energy))
    }
}

/// A vector from column `at` of each row, with zeros from column `len` on.
#[inline(always)]
unsafe fn read<T, V: Pod, const N: usize>(rows: [*const T; N], at: usize, len: usize) -> [V; N] {
    #[cold]
    unsafe fn padded<T, V: Pod>(row: *const T, at: usize, len: usize) -> V {
        let mut vector = V::zeroed();
        if at < len {
            // SAFETY: the caller's promise. Less than a vector is left.
            unsafe { (&raw mut vector).cast::<u8>().copy_from(row.add(at).cast(), (len - at) * size_of::<T>()) };
        }
        vector
    }
    let mut vectors = [V::zeroed(); N];
    // SAFETY: the caller's promise.
    unsafe {
        if at + size_of::<V>() / size_of::<T>() <= len {
            (0..N).for_each(|i| vectors[i] = rows[i].add(at).cast::<V>().read_unaligned());
        } else {
            (0..N).for_each(|i| vectors[i] = padded(rows[i], at, len));
        }
    }
    vectors
}

/// The first parts, and the second before they are rounded.
#[inline(always)]
fn split(values: [float32x4_t; 2]) -> (uint16x8_t, [float32x4_t; 2]) {
    let first = top_halves(values, 0xFFFF);
    // SAFETY: the target has NEON.
    unsafe {
        let zeros = vdupq_n_u16(0);
        let rest = |value, first: uint16x8_t| vfmsq_n_f32(value, cast(first), 7.0 / 8.0);
        (first, [rest(values[0], vzip1q_u16(zeros, first)), rest(values[1], vzip2q_u16(zeros, first))])
    }
}

/// The top half of each value's bits, after `rounding` is added to them.
#[inline(always)]
fn top_halves([low, high]: [float32x4_t; 2], rounding: u32) -> uint16x8_t {
    // SAFETY: the target has NEON.
    unsafe { vaddhn_high_u32(vaddhn_u32(cast(low), vdupq_n_u32(rounding)), cast(high), vdupq_n_u32(rounding)) }
}

#[inline(always)]
fn is_infinite(_: Bf16, halves: uint16x8_t) -> uint16x8_t {
    let mask;
    // SAFETY: the proof covers the instruction, which touches only registers.
    unsafe {
        asm!(
            ".arch_extension fp16",
            "facge {:v}.8h, {:v}.8h, {:v}.8h",
            lateout(vreg) mask, in(vreg) halves, in(vreg) vdupq_n_u16(half::f16::INFINITY.to_bits()),
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    mask
}
