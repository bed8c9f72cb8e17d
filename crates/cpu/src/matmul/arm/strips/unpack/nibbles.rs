//! The codes of types that have 16 bytes of nibbles in each part. Zipping those takes half the instructions that their codes would.

use super::{Lines, Pair, byte_of_each_half, each};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::{each_of_four, unrolled};
use crate::matmul::arm::strips::layout::Layout;
use crate::matmul::formats::{self, Coding, Format};
use bytemuck::cast;

#[inline(always)]
pub fn put<F: Format, L: Layout>(rows: Pair, out: &mut Lines) {
    let formats::Layout::Nibbles { start, stride, table } = F::LAYOUT else { unreachable!() };
    let table = table.map(|table| table.map(|code| code - F::Coding::OFFSET.unwrap_or(0) as i8));
    unrolled!(quad < 2 => {
        let bytes = each!(part, row => load(rows[row], start + (4 * quad + part) * stride));
        let bytes = each!(part, half => [low_halves, high_halves][half](bytes[part][0], bytes[part][1]));
        unrolled!(nibble < 2 => {
            let mut codes = each!(part, half => match nibble {
                0 => and(bytes[part][half], cast([0x0Fu8; 16])),
                _ => shift_bytes_down::<4>(bytes[part][half]),
            });
            if let Some(table) = table {
                codes = each!(part, half => pick(cast(table), codes[part][half]));
            }
            unrolled!(part < 4 => {
                out.put((4 * quad + part) * L::ROW_PITCH + 2 * nibble, codes[part][0]);
                out.put((4 * quad + part) * L::ROW_PITCH + 2 * nibble + 1, codes[part][1]);
            });
        });
    });
}

/// The codes less 16, as `dot/arm/five_bits.rs` explains.
#[inline(always)]
pub fn put_with_fifths<F: Format, L: Layout>(rows: Pair, out: &mut Lines) {
    let (bits, nibble) = (cast([0x8040_2010_0804_0201u64; 2]), cast([15u8; 16]));
    unrolled!(quad < 2 => {
        let start = |part: usize| (4 * quad + part + 1) * F::TYPE.block_bytes() - 20;
        let fifths = each_of_four!(part => [load(rows[0], start(part)), load(rows[1], start(part))]);
        let fifths = each_of_four!(part => low_halves(fifths[part][0], fifths[part][1]));
        let clear = each_of_four!(part => not(fifths[part]));
        unrolled!(part < 4 => {
            let [a, b] = [load(rows[0], start(part) + 4), load(rows[1], start(part) + 4)];
            let own = each_of_four!(line => pick(clear[part], byte_of_each_half(line)));
            let nibbles = [low_halves(a, b), high_halves(a, b)];
            let tops = each_of_four!(line => test_bytes(own[line], bits));
            let codes = each_of_four!(line => match line {
                0 | 1 => insert(tops[line], nibbles[line % 2], nibble),
                _ => insert_shifted_down::<4>(tops[line], nibbles[line % 2]),
            });
            each_of_four!(line => out.put((4 * quad + part) * L::ROW_PITCH + line, codes[line]));
        });
    });
}
