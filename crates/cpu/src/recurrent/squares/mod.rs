//! Products of squares. Each square's terms are summed on their own, which rounds less than one long sum would.

#[cfg(target_arch = "aarch64")]
mod neon;

use super::wide::{Square, WIDTH, Wide};
use crate::simd::Simd;
use std::hint::black_box;

/// Which elements of a product are needed. The others may be left as they were.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    All,
    UpToDiagonal,
}

/// How many rows of sums take half of the registers.
pub const fn tile_rows<S: Simd>() -> usize {
    let rows = S::REGISTERS / 2 * S::LANES / WIDTH;
    if rows < WIDTH / 2 { rows } else { WIDTH / 2 }
}

/// `out` = a row of squares times a column of them.
#[inline(always)]
pub fn product<S: Simd>(s: S, out: &mut Square, row: &[Square], column: &[Square], wanted: Wanted) {
    #[cfg(target_arch = "aarch64")]
    if S::REGISTERS == crate::simd::Neon::REGISTERS {
        return neon::product(out, row, column, wanted);
    }
    let _ = wanted;
    *out = [[0.0; WIDTH]; WIDTH];
    for (a, b) in row.iter().zip(column) {
        add_product(s, out, 1.0, a, b);
    }
}

/// `sum = keep * sum + a × b`
#[inline(always)]
pub fn add_product<S: Simd>(s: S, sum: &mut Square, keep: f32, a: &Square, b: &Square) {
    #[cfg(target_arch = "aarch64")]
    if S::REGISTERS == crate::simd::Neon::REGISTERS {
        return neon::add_product(sum, keep, a, b);
    }
    s.enable(
        #[inline(always)]
        move || {
            // Given the count, the compiler unrolls the terms and finishes one sum before the next, at half the speed.
            let terms = &b[..black_box(WIDTH)];
            let rows = const { tile_rows::<S>() };
            for (sum, a) in sum.chunks_exact_mut(rows).zip(a.chunks_exact(rows)) {
                let mut tile = [Wide::splat(s, 0.0); WIDTH / 2];
                for row in 0..rows {
                    tile[row] = Wide::read(s, &b[0]).times(Wide::splat(s, a[row][0]));
                }
                for (i, b) in terms.iter().enumerate().skip(1) {
                    let b = Wide::read(s, b);
                    for row in 0..rows {
                        tile[row] = b.mul_add(Wide::splat(s, a[row][i]), tile[row]);
                    }
                }
                for row in 0..rows {
                    Wide::read(s, &sum[row]).mul_add(Wide::splat(s, keep), tile[row]).write(&mut sum[row]);
                }
            }
        },
    )
}
