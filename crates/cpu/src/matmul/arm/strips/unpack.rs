//! Unpacks weights into strips, two rows at a time. Their codes lose the offset, and are zipped eight bytes at a time.

use super::layout::{Layout, Scaling, Stripped};
use super::{ROWS, RowLine};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::{unrolled, zip_halves};
use crate::matmul::formats::{self, Coding, PART, SUPERBLOCK};
use crate::matmul::kernel::Weights;
use crate::simd::{Bytes, F32x8, NEON, ORIGIN, prefetch};
use bytemuck::{Zeroable, cast};
use rggml_quant::Type;
use std::arch::aarch64::*;
use std::ops::Range;

/// Places past the last row repeat it, and their results are dropped.
pub fn rows<F: Stripped, L: Layout>(
    weights: &Weights,
    rows: Range<usize>,
    superblocks: Range<usize>,
    strips: &mut [RowLine],
) {
    let (weights, len, strip_len) = (*weights, F::TYPE.row_bytes(SUPERBLOCK), superblocks.len() * L::ROW_LINES);
    let strips = &mut strips[..rows.len().div_ceil(ROWS) * strip_len];
    for (first, strip) in rows.clone().step_by(ROWS).zip(strips.chunks_exact_mut(strip_len)) {
        for pair in 0..ROWS / 2 {
            let [a, b] = [0, 1].map(|i| weights.row((first + 2 * pair + i).min(rows.end - 1)));
            for (index, lines) in superblocks.clone().zip(strip.chunks_exact_mut(L::ROW_LINES)) {
                let (a, b) = (&a[index * len..], &b[index * len..]);
                for line in 0..len.div_ceil(64) {
                    [a, b]
                        .iter()
                        .for_each(|row| prefetch(row.as_ptr().wrapping_add(ROWS * weights.stride + 64 * line)));
                }
                let mut put = |line: usize, vector: float32x4_t| lines[line][pair] = vector;
                match (a.get(..len), b.get(..len)) {
                    (Some(a), Some(b)) => unpack::<F, L>([a, b], &mut put),
                    _ if F::TYPE.block_len() < SUPERBLOCK => unpack_short::<F, L>([a, b], &mut put),
                    _ => unreachable!("rows are whole blocks"),
                }
            }
        }
    }
}

/// Rows that end part way through a superblock are padded with zeros, which no tile reads.
#[inline(never)]
fn unpack_short<F: Stripped, L: Layout>(rows: [&[u8]; 2], put: &mut impl FnMut(usize, float32x4_t)) {
    // No type has more than nine bits for a weight.
    let mut padded = [[0; SUPERBLOCK * 9 / 8]; 2];
    (0..2).for_each(|i| padded[i][..rows[i].len()].copy_from_slice(rows[i]));
    unpack::<F, L>(padded.each_ref().map(|row| &row[..F::TYPE.row_bytes(SUPERBLOCK)]), put);
}

#[inline(always)]
fn unpack<F: Stripped, L: Layout>([a, b]: [&[u8]; 2], put: &mut impl FnMut(usize, float32x4_t)) {
    let scale_line = |group| group * L::ROW_PITCH + L::GROUP / 8;
    let (mut units, mut multiples) = ([0.0; 2], [[cast([ORIGIN; 4]); 5]; 2]);
    if !L::IS_FLOATS {
        (units[0], units[1]) = (find_multiples::<F>(a, &mut multiples[0]), find_multiples::<F>(b, &mut multiples[1]));
        put(L::GROUPS * L::ROW_PITCH, cast([units[0], units[0], units[1], units[1]]));
    }
    unrolled!(octet < F::Coding::OCTETS => {
        match L::SCALING {
            Scaling::Floats => put_factors(octet, [scales::<F>(a, octet), scales::<F>(b, octet)], scale_line, put),
            Scaling::Integers => put_factors(octet, [steps(&multiples[0], octet), steps(&multiples[1], octet)], scale_line, put),
            Scaling::Folded => {}
        }
        if L::BIASED {
            let biases = [F::biases(NEON, a, octet), F::biases(NEON, b, octet)];
            put_factors(octet, biases, |group| L::bias_line(group, L::ROW_PITCH), put);
        }
    });

    match F::LAYOUT {
        formats::Layout::Nibbles { .. } => put_nibbles::<F, L>([a, b], put),
        formats::Layout::Codebook(..) => put_entries::<F, L>([a, b], put),
        _ => put_codes::<F, L>([a, b], &multiples, put),
    }
}

#[inline(always)]
fn line_of<L: Layout>(column: usize) -> usize {
    column / L::GROUP * L::ROW_PITCH + column % L::GROUP / 8
}

#[inline(always)]
fn put_entries<F: Stripped, L: Layout>(rows: [&[u8]; 2], put: &mut impl FnMut(usize, float32x4_t)) {
    unrolled!(quad < 2 => {
        unrolled!(part < 4 => {
            let lines = F::lines(rows, 4 * quad + part);
            unrolled!(i < 4 => {
                put(line_of::<L>((4 * quad + part) * PART + 8 * i), cast(lines[i]));
            });
        });
    });
}

#[inline(always)]
fn put_codes<F: Stripped, L: Layout>(
    [a, b]: [&[u8]; 2],
    multiples: &[[int32x4_t; 5]; 2],
    put: &mut impl FnMut(usize, float32x4_t),
) {
    unrolled!(quad < 2 => {
        unrolled!(pair < 2 => {
            // Two parts go through each step together, so that a little core need not wait for either.
            let (first, mut lines) = (4 * quad + 2 * pair, [[[float32x4_t::zeroed(); 2]; 2]; 2]);
            let codes = [
                [F::codes(NEON, a, first), F::codes(NEON, b, first)],
                [F::codes(NEON, a, first + 1), F::codes(NEON, b, first + 1)],
            ];
            unrolled!(half < 2 => {
                unrolled!(i < 2 => {
                    let column = (first + i) * PART + 16 * half;
                    // SAFETY: the target has NEON.
                    let signed = |row: usize| unsafe {
                        let codes = vsubq_u8(codes[i][row][half], vdupq_n_u8(F::Coding::OFFSET.unwrap_or(0) as u8));
                        let multiple = cast::<_, [u8; 16]>(multiples[row][column / L::GROUP / 4])[column / L::GROUP % 4 * 4];
                        cast(if L::SCALING == Scaling::Folded { vmulq_u8(codes, vdupq_n_u8(multiple)) } else { codes })
                    };
                    lines[i][half] = [signed(0), signed(1)];
                });
            });
            unrolled!(half < 2 => {
                unrolled!(i < 2 => {
                    lines[i][half] = zip_halves(lines[i][half][0], lines[i][half][1]);
                });
            });
            unrolled!(half < 2 => {
                unrolled!(i < 2 => {
                    let line = line_of::<L>((first + i) * PART + 16 * half);
                    put(line, lines[i][half][0]);
                    put(line + 1, lines[i][half][1]);
                });
            });
        });
    });
}

/// Q4_0's codes go to the top of their bytes, where flipping one bit takes off the offset.
const fn is_magnified<F: Stripped>() -> bool {
    matches!(F::TYPE, Type::Q4_0)
}

#[inline(always)]
fn scales<F: Stripped>(superblock: &[u8], octet: usize) -> F32x8 {
    let scales = F::scales(NEON, superblock, octet);
    if is_magnified::<F>() { scales * NEON.splat(1.0 / 16.0) } else { scales }
}

/// Zipping bytes of nibbles takes half the instructions that their codes would.
#[inline(always)]
fn put_nibbles<F: Stripped, L: Layout>(rows: [&[u8]; 2], put: &mut impl FnMut(usize, float32x4_t)) {
    let formats::Layout::Nibbles { start, stride, table } = F::LAYOUT else { unreachable!() };
    let table = table.map(|table| table.map(|code| code - F::Coding::OFFSET.unwrap_or(0) as i8));
    // Each step is taken for four parts, so that a little core need not wait.
    macro_rules! each {
        ($part:ident, $side:ident => $value:expr) => {{
            let mut vectors = [[Vector::zeroed(); 2]; 4];
            unrolled!($part < 4 => {
                unrolled!($side < 2 => {
                    vectors[$part][$side] = $value;
                });
            });
            vectors
        }};
    }
    unrolled!(quad < 2 => {
        let mut bytes = each!(part, row => load(rows[row], start + (4 * quad + part) * stride));
        if is_magnified::<F>() {
            bytes = each!(part, row => xor(bytes[part][row], cast([0x88u8; 16])));
        }
        let bytes = each!(part, half => [low_halves, high_halves][half](bytes[part][0], bytes[part][1]));
        unrolled!(nibble < 2 => {
            let mut codes = each!(part, half => match (is_magnified::<F>(), nibble) {
                (true, 0) => shift_bytes_up::<4>(bytes[part][half]),
                (true, _) => and(bytes[part][half], cast([0xF0u8; 16])),
                (false, 0) => and(bytes[part][half], cast([0x0Fu8; 16])),
                (false, _) => shift_bytes_down::<4>(bytes[part][half]),
            });
            if let Some(table) = table {
                codes = each!(part, half => pick(cast(table), codes[part][half]));
            }
            unrolled!(part < 4 => {
                put((4 * quad + part) * L::ROW_PITCH + 2 * nibble, cast(codes[part][0]));
                put((4 * quad + part) * L::ROW_PITCH + 2 * nibble + 1, cast(codes[part][1]));
            });
        });
    });
}

/// Writes `[a, a, b, b]` to the line of each of an octet's groups.
#[inline(always)]
fn put_factors(
    octet: usize,
    [a, b]: [F32x8; 2],
    line: impl Fn(usize) -> usize,
    put: &mut impl FnMut(usize, float32x4_t),
) {
    // With intrinsics, the compiler would make slow interleaving stores of these.
    let zip = |a: Vector, b: Vector| [zip_low_words(a, b), zip_high_words(a, b)];
    let ([p, q], [r, s]) = (zip(cast(a.0.0), cast(b.0.0)), zip(cast(a.1.0), cast(b.1.0)));
    let doubled = [zip(p, p), zip(q, q), zip(r, r), zip(s, s)];
    unrolled!(pair < 4 => {
        put(line(8 * octet + 2 * pair), cast(doubled[pair][0]));
        put(line(8 * octet + 2 * pair + 1), cast(doubled[pair][1]));
    });
}

/// Gives the unit, and for each scale [`ORIGIN`] plus its number of units. That number is then in the lowest bits.
///
/// If the unit is zero or not finite, they are any numbers, and the unit decides the result.
#[inline(always)]
fn find_multiples<F: Stripped>(superblock: &[u8], multiples: &mut [int32x4_t; 5]) -> f32 {
    let (half, factor) = F::unit(superblock);
    let unit = NEON.to_array(NEON.splat_f16(&half))[0] * factor;
    unrolled!(octet < F::Coding::OCTETS => {
        let eight = NEON.mul_add(F::scales(NEON, superblock, octet), NEON.splat(unit.recip()), NEON.splat(ORIGIN));
        (multiples[2 * octet], multiples[2 * octet + 1]) = (cast(eight.0.0), cast(eight.1.0));
    });
    unit
}

/// Each of an octet's multiples less the next, as the bits of floats. After the last group comes a multiple of zero.
#[inline(always)]
fn steps(multiples: &[int32x4_t; 5], octet: usize) -> F32x8 {
    // SAFETY: the target has NEON.
    let four = |i: usize| unsafe { vsubq_s32(multiples[i], vextq_s32::<1>(multiples[i], multiples[i + 1])) };
    NEON.load_eight(&cast([four(2 * octet), four(2 * octet + 1)]))
}
