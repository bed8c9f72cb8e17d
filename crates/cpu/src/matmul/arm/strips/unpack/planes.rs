//! The codes of types that keep them in [`Plane`]s. Zipping the rows' packed bytes takes fewer instructions than their codes.
//!
//! The four parts of a quad have each of their halves in the same 16 bytes of a plane, or in two such. Those halves are a
//! column.

use super::{Lines, Pair, byte_of_each_half, each, line_of};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::{each_of_four, unrolled};
use crate::matmul::arm::strips::layout::{Layout, Scaling};
use crate::matmul::formats::{self, Coding, Format, Plane};
use bytemuck::cast;

/// Two lines for each part.
type Column = [[Vector; 2]; 4];

#[inline(always)]
pub fn put<F: Format, L: Layout>(rows: Pair, [a, b]: [Vector; 2], out: &mut Lines) {
    let formats::Layout::Planes(low, high) = F::LAYOUT else { unreachable!() };
    assert!(high.is_none_or(|high| F::Coding::OFFSET == Some(1 << (high.to + high.width - 1)) && high.to == low.width));
    let multiples = if L::SCALING == Scaling::Folded { [low_halves(a, b), high_halves(a, b)] } else { [a, b] };
    unrolled!(column < 4 => {
        let halves = each_of_four!(part => 8 * (column / 2) + 2 * part + column % 2);
        let (bytes, shifts) = (zipped(rows, &low, halves, None), each_of_four!(part => low.shifts[halves[part]]));
        let mut codes = match &high {
            Some(high) => below(signed_tops(rows, high, halves), bytes, shifts, low.width),
            None => fields(bytes, shifts, low.width),
        };
        if let (None, Some(offset @ 1..)) = (high, F::Coding::OFFSET) {
            codes = each!(part, line => subtract_bytes(codes[part][line], cast([offset as u8; 16])));
        }
        // Whole minimums cannot make up for an offset.
        if let (1.., Some(offset @ 1..)) = (L::MINIMUM_LINES, F::Coding::OFFSET) {
            codes = each!(part, line => add_bytes(codes[part][line], cast([offset as u8; 16])));
        }
        if L::SCALING == Scaling::Folded {
            let own = each_of_four!(part => pick(multiples[column / 2], byte_of_each_half(halves[part] % 8)));
            codes = each!(part, line => multiply_bytes(codes[part][line], own[part]));
        }
        each!(part, line => out.put(line_of::<L>(16 * halves[part]) + line, codes[part][line]));
    });
}

/// The bytes that hold the column's bits of a plane, with some of those bits flipped.
#[inline(always)]
fn zipped([a, b]: Pair, plane: &Plane, halves: [usize; 4], flipped: Option<u8>) -> Column {
    let (first, last) = (plane.starts[halves[0]], plane.starts[halves[3]]);
    let zip = |[a, b]: [Vector; 2]| {
        let [low, high] = [low_halves(a, b), high_halves(a, b)];
        flipped.map_or([low, high], |bits| [xor(low, cast([bits; 16])), xor(high, cast([bits; 16]))])
    };
    let loaded = [load(a, first), load(b, first)];
    let lines = if first == last {
        [zip(loaded); 2]
    } else {
        let other = [load(a, last), load(b, last)];
        [zip(loaded), zip(other)]
    };
    each_of_four!(part => lines[usize::from(plane.starts[halves[part]] != first)])
}

#[inline(always)]
fn fields(bytes: Column, shifts: [usize; 4], width: usize) -> Column {
    let (lowered, mask) = (each!(part, line => shifted_down(bytes[part][line], shifts[part])), low_bits(width));
    each!(part, line => if shifts[part] + width == 8 { lowered[part][line] } else { and(lowered[part][line], mask) })
}

/// The high plane's bits in their place, less the offset. That is their top bit, so flipping it makes a sign of it.
#[inline(always)]
fn signed_tops(rows: Pair, plane: &Plane, halves: [usize; 4]) -> Column {
    let shift = |part: usize| plane.shifts[halves[part]];
    if plane.width == 1 {
        let clear = zipped(rows, plane, halves, Some(0xFF));
        return each!(part, line => test_bytes(clear[part][line], cast([1u8 << shift(part); 16])));
    }
    assert!(plane.width == 2 && plane.to == 4);
    let signed = zipped(rows, plane, halves, Some(0xAA));
    let raised = each!(part, line => match shift(part) {
        0 => shift_bytes_up::<6>(signed[part][line]),
        2 => shift_bytes_up::<4>(signed[part][line]),
        4 => shift_bytes_up::<2>(signed[part][line]),
        _ => signed[part][line],
    });
    each!(part, line => shift_signed_bytes_down::<2>(raised[part][line]))
}

/// Puts the low plane's fields under those.
#[inline(always)]
fn below(tops: Column, bytes: Column, shifts: [usize; 4], width: usize) -> Column {
    let is_last = |part: usize| shifts[part] + width == 8;
    let lowered = each!(part, line => shifted_down(bytes[part][line], if is_last(part) { 0 } else { shifts[part] }));
    each!(part, line => match (is_last(part), width) {
        (true, 2) => insert_shifted_down::<6>(tops[part][line], bytes[part][line]),
        (true, _) => insert_shifted_down::<4>(tops[part][line], bytes[part][line]),
        (false, _) => insert(tops[part][line], lowered[part][line], low_bits(width)),
    })
}

#[inline(always)]
fn shifted_down(bytes: Vector, by: usize) -> Vector {
    match by {
        0 => bytes,
        2 => shift_bytes_down::<2>(bytes),
        4 => shift_bytes_down::<4>(bytes),
        6 => shift_bytes_down::<6>(bytes),
        _ => unreachable!("fields have two bits or four"),
    }
}

#[inline(always)]
fn low_bits(width: usize) -> Vector {
    cast([(1u8 << width) - 1; 16])
}
