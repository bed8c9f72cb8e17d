//! The product of two squares with NEON, which takes a factor from any lane, so one load serves four terms.

use super::wide::{Line, Square};
use crate::matmul::arm::{in_order, registers::unrolled};
use bytemuck::cast;
use std::arch::aarch64::*;
use std::arch::asm;

/// `sum = keep * sum + a × b`. Little cores run in order, and `asm!` keeps the one that is written here.
#[inline(never)]
pub fn add_product(sum: &mut Square, keep: f32, a: &Square, b: &Square) {
    for (sum, a) in sum.as_chunks_mut::<4>().0.iter_mut().zip(a.as_chunks::<4>().0) {
        let mut tile: [[float32x4_t; 4]; 4] = cast([[0.0f32; 16]; 4]);
        unrolled!(quad < 4 => {
            let factors = [load(&a[0], quad), load(&a[1], quad), load(&a[2], quad), load(&a[3], quad)];
            macro_rules! terms {
                ($($lane:literal)*) => {$(
                    let terms = load_line(&b[4 * quad + $lane]);
                    unrolled!(vector < 4 => {
                        unrolled!(row < 4 => {
                            let start = (quad + $lane > 0).then_some(tile[row][vector]);
                            tile[row][vector] = by_lane::<$lane>(start, terms[vector], factors[row]);
                        });
                    });
                )*};
            }
            terms!(0 1 2 3);
        });
        unrolled!(row < 4 => {
            let old = load_line(&sum[row]);
            unrolled!(vector < 4 => {
                tile[row][vector] = by_lane::<0>(Some(tile[row][vector]), old[vector], cast([keep; 4]));
            });
        });
        *sum = cast(tile);
    }
}

#[inline(always)]
fn load_line(line: &Line) -> [float32x4_t; 4] {
    [load(line, 0), load(line, 1), load(line, 2), load(line, 3)]
}

#[inline(always)]
fn load(line: &Line, vector: usize) -> float32x4_t {
    cast(in_order::load(bytemuck::bytes_of(line), 16 * vector))
}

/// `values` times one lane of `factors`, plus `start` if there is one.
#[inline(always)]
fn by_lane<const LANE: u32>(start: Option<float32x4_t>, values: float32x4_t, factors: float32x4_t) -> float32x4_t {
    let sum;
    // SAFETY: the instructions are part of NEON, and touch only registers.
    unsafe {
        match start {
            Some(start) => asm!(
                "fmla {:v}.4s, {:v}.4s, {:v}.s[{}]",
                inlateout(vreg) start => sum, in(vreg) values, in(vreg) factors, const LANE, options(nomem, nostack, preserves_flags),
            ),
            None => asm!(
                "fmul {:v}.4s, {:v}.4s, {:v}.s[{}]",
                lateout(vreg) sum, in(vreg) values, in(vreg) factors, const LANE, options(nomem, nostack, preserves_flags),
            ),
        }
    }
    sum
}
