//! Products of squares with NEON, which takes a factor from any lane, so one load serves four terms.
//!
//! Little cores run in order, and `asm!` keeps the one that is written here.

use super::Wanted;
use crate::matmul::arm::in_order::{self, Vector};
use crate::matmul::arm::registers::{each_of_four, unrolled};
use crate::recurrent::wide::{Line, Square};
use bytemuck::{Zeroable, cast, cast_mut};
use std::arch::asm;

/// Four rows of up to four vectors.
type Tile = [[Vector; 4]; 4];

/// Tiles are half a square wide, which leaves registers for the totals. A store costs as much as two multiply-adds.
#[inline(never)]
pub fn product(out: &mut Square, row: &[Square], column: &[Square], wanted: Wanted) {
    for (quad, out) in out.as_chunks_mut::<4>().0.iter_mut().enumerate() {
        for half in 0..if wanted == Wanted::All || quad >= 2 { 2 } else { 1 } {
            let mut totals = Tile::zeroed();
            for (a, b) in row.iter().zip(column) {
                let tile = multiply::<2>(&a.as_chunks().0[quad], b, 2 * half);
                unrolled!(vector < 2 => {
                    unrolled!(row < 4 => {
                        totals[row][vector] = in_order::add_floats(totals[row][vector], tile[row][vector]);
                    });
                });
            }
            unrolled!(row < 4 => {
                cast_mut::<_, [[f32; 8]; 2]>(&mut out[row])[half] = cast([totals[row][0], totals[row][1]]);
            });
        }
    }
}

/// `sum = keep * sum + a × b`
#[inline(never)]
pub fn add_product(sum: &mut Square, keep: f32, a: &Square, b: &Square) {
    for (sum, a) in sum.as_chunks_mut::<4>().0.iter_mut().zip(a.as_chunks::<4>().0) {
        let mut tile = multiply::<4>(a, b, 0);
        unrolled!(row < 4 => {
            let old = each_of_four!(vector => load(&sum[row], vector));
            unrolled!(vector < 4 => {
                tile[row][vector] = by_lane::<0>(Some(tile[row][vector]), old[vector], cast([keep; 4]));
            });
        });
        *sum = cast(tile);
    }
}

/// Four rows of `a` times some of the vectors of `b`'s rows, from the `first` on.
#[inline(always)]
fn multiply<const VECTORS: usize>(a: &[Line; 4], b: &Square, first: usize) -> Tile {
    let mut tile = Tile::zeroed();
    unrolled!(quad < 4 => {
        let factors = each_of_four!(row => load(&a[row], quad));
        let mut terms = Tile::zeroed();
        macro_rules! add_terms {
            ($($lane:literal)*) => {$(
                // Four loads at a time give the first of them time to arrive.
                unrolled!(ahead < if $lane * VECTORS % 4 == 0 { 4 / VECTORS } else { 0 } => {
                    unrolled!(vector < VECTORS => {
                        terms[($lane + ahead) % 4][vector] = load(&b[4 * quad + ($lane + ahead) % 4], first + vector);
                    });
                });
                unrolled!(vector < VECTORS => {
                    unrolled!(row < 4 => {
                        let start = (quad + $lane > 0).then_some(tile[row][vector]);
                        tile[row][vector] = by_lane::<$lane>(start, terms[$lane][vector], factors[row]);
                    });
                });
            )*};
        }
        add_terms!(0 1 2 3);
    });
    tile
}

#[inline(always)]
fn load(line: &Line, vector: usize) -> Vector {
    in_order::load(bytemuck::bytes_of(line), 16 * vector)
}

/// `values` times one lane of `factors`, plus `start` if there is one.
#[inline(always)]
fn by_lane<const LANE: u32>(start: Option<Vector>, values: Vector, factors: Vector) -> Vector {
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
