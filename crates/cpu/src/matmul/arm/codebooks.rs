//! Looks up the codebook types' weights, eight at a time. `rggml_quant::blocks` describes their layouts.
//!
//! The time goes with the number of instructions. So the integer units find the indices, each entry is loaded into the
//! low half of a vector of its own, and the signs come from a table like the entries.

use super::in_order::*;
use super::registers::each_of_four;
use crate::matmul::formats::{Format, IQ1_M, IQ1_S, IQ2_S, IQ2_XS, IQ2_XXS, IQ3_S, IQ3_XXS, read};
use bytemuck::cast;
use rggml_quant::codebook;

/// For each byte, -1 where it has a bit and 1 elsewhere.
static SIGNS: [[i8; 8]; 256] = signs();
/// The same for seven bits, whose eighth makes the count even.
static EVEN_SIGNS: [[i8; 8]; 128] = signs();
static SHIFTS: [[i8; 8]; 2] = [[1; 8], [-1; 8]];

const fn signs<const N: usize>() -> [[i8; 8]; N] {
    let (mut signs, mut i) = ([[1; 8]; N], 0);
    while i < 8 * N {
        let low = (i / 8) as u8;
        let bits = if N == 256 { low } else { low | (low.count_ones() as u8) << 7 };
        signs[i / 8][i % 8] = 1 - 2 * (bits >> (i % 8) & 1) as i8;
        i += 1;
    }
    signs
}

pub enum Book {
    Eights(&'static [[i8; 8]]),
    Fours(&'static [[i8; 4]]),
}

/// What the flags of eight weights do. The IQ1 types shift an entry by an eighth.
pub enum Flags {
    /// They pick what the entry is multiplied by.
    Signs(&'static [[i8; 8]]),
    /// They pick a shift, and the weights count eighths.
    Shift,
    /// There are none. The bit above a group's scale shifts all of the group, which is left to the caller.
    GroupShift,
}

pub trait Indexed: Format {
    const BOOK: Book;
    const FLAGS: Flags;

    /// The bits that a part of 32 weights takes its indices from.
    fn part_bits(block: &[u8], part: usize) -> [u64; 2];

    /// For a part's eight weights number `i`: the index of one entry or two, and the flags.
    fn entries(bits: [u64; 2], i: usize) -> [u64; 3];
}

/// Four times eight weights, between being loaded and being used. The steps are apart so that callers can interleave them.
pub struct Entries {
    first: [Vector; 4],
    second: [Vector; 4],
    flags: [Vector; 4],
}

impl Entries {
    #[inline(always)]
    pub fn load<F: Indexed>(indices: [[u64; 3]; 4]) -> Entries {
        let entry = |i: usize, which: usize| match F::BOOK {
            Book::Eights(book) => fetch_half(&book[indices[i][0] as usize]),
            Book::Fours(book) => fetch_four(&book[indices[i][which] as usize]),
        };
        let first = each_of_four!(i => entry(i, 0));
        let second = if let Book::Fours(_) = F::BOOK { each_of_four!(i => entry(i, 1)) } else { first };
        let flags = each_of_four!(i => match F::FLAGS {
            Flags::Signs(signs) => fetch_half(&signs[indices[i][2] as usize]),
            Flags::Shift => fetch_half(&SHIFTS[indices[i][2] as usize]),
            Flags::GroupShift => first[i],
        });
        Entries { first, second, flags }
    }

    /// The weights of two such loads.
    #[inline(always)]
    pub fn weights<F: Indexed>([a, b]: [Entries; 2]) -> [[Vector; 4]; 2] {
        let (first, last) = (a.joined::<F>(), b.joined::<F>());
        [a.flagged::<F>(first), b.flagged::<F>(last)]
    }

    #[inline(always)]
    fn joined<F: Indexed>(&self) -> [Vector; 4] {
        match F::BOOK {
            Book::Eights(_) => self.first,
            Book::Fours(_) => each_of_four!(i => zip_low_words(self.first[i], self.second[i])),
        }
    }

    #[inline(always)]
    fn flagged<F: Indexed>(&self, entries: [Vector; 4]) -> [Vector; 4] {
        each_of_four!(i => match F::FLAGS {
            Flags::Signs(_) => multiply_bytes(entries[i], self.flags[i]),
            Flags::Shift => add_byte_product(self.flags[i], entries[i], cast([8u8; 16])),
            Flags::GroupShift => entries[i],
        })
    }
}

/// A part's four lines of a strip, each with eight weights of both rows. They hold any shift, and then count eighths.
#[inline(always)]
pub fn lines<F: Indexed>(rows: [&[u8]; 2], part: usize) -> [Vector; 4] {
    let bits = [F::part_bits(rows[0], part), F::part_bits(rows[1], part)];
    let first = Entries::load::<F>(each_of_four!(i => F::entries(bits[0], i)));
    let [a, b] = Entries::weights::<F>([first, Entries::load::<F>(each_of_four!(i => F::entries(bits[1], i)))]);
    let Flags::GroupShift = F::FLAGS else { return each_of_four!(i => low_halves(a[i], b[i])) };
    let shift = |row: usize| fetch_half(&SHIFTS[field(bits[row][1], 15, 1) as usize]);
    let (shifts, lines) = ([shift(0), shift(1)], each_of_four!(i => low_halves(a[i], b[i])));
    let (shifts, eighths) = (low_halves(shifts[0], shifts[1]), each_of_four!(i => shift_bytes_up::<3>(lines[i])));
    each_of_four!(i => add_bytes(eighths[i], shifts))
}

#[inline(always)]
fn field(bits: u64, start: usize, width: usize) -> u64 {
    bits >> start & ((1 << width) - 1)
}

/// Byte `i` of `bytes` under the field of `high`, in two instructions where the compiler would take four.
#[inline(always)]
fn under_field(bytes: u64, i: usize, high: u64, start: usize, width: usize) -> u64 {
    let index = ready(ready(field(high << 8, start, 8 + width)) & !0xFF | field(bytes, 8 * i, 8));
    // SAFETY: it is a field of that many bits, with another low byte.
    unsafe { std::hint::assert_unchecked(index < 256 << width) };
    index
}

#[inline(always)]
fn word(block: &[u8], offset: usize) -> u64 {
    read::<u32>(block, offset).into()
}

macro_rules! indexed {
    ($ty:ident: $book:expr, $flags:expr; |$block:ident, $part:ident| $bits:expr; |$both:pat_param, $i:ident| $indices:expr) => {
        impl Indexed for $ty {
            const BOOK: Book = $book;
            const FLAGS: Flags = $flags;

            #[inline(always)]
            fn part_bits($block: &[u8], $part: usize) -> [u64; 2] {
                $bits
            }

            #[inline(always)]
            fn entries($both: [u64; 2], $i: usize) -> [u64; 3] {
                $indices
            }
        }
    };
}

indexed!(IQ2_XXS: Book::Eights(&codebook::IQ2_XXS.points), Flags::Signs(&EVEN_SIGNS);
    |block, part| [read(block, 2 + 8 * part), 0];
    |[bits, _], i| [field(bits, 8 * i, 8), 0, field(bits, 32 + 7 * i, 7)]
);

indexed!(IQ2_XS: Book::Eights(&codebook::IQ2_XS.points), Flags::Signs(&EVEN_SIGNS);
    |block, part| [read(block, 2 + 8 * part), 0];
    |[bits, _], i| [field(bits, 16 * i, 9), 0, field(bits, 16 * i + 9, 7)]
);

indexed!(IQ2_S: Book::Eights(&codebook::IQ2_S.points), Flags::Signs(&SIGNS);
    |block, part| [word(block, 2 + 4 * part) | word(block, 34 + 4 * part) << 32, block[66 + part].into()];
    |[bits, high], i| [under_field(bits, i, high, 2 * i, 2), 0, field(bits, 32 + 8 * i, 8)]
);

indexed!(IQ3_XXS: Book::Fours(&codebook::IQ3_XXS.points), Flags::Signs(&EVEN_SIGNS);
    |block, part| [read(block, 2 + 8 * part), word(block, 66 + 4 * part)];
    |[bytes, signs], i| [field(bytes, 16 * i, 8), field(bytes, 16 * i + 8, 8), field(signs, 7 * i, 7)]
);

indexed!(IQ3_S: Book::Fours(&codebook::IQ3_S.points), Flags::Signs(&SIGNS);
    |block, part| [read(block, 2 + 8 * part), word(block, 74 + 4 * part) | u64::from(block[66 + part]) << 32];
    |[bytes, rest], i| {
        let entry = |j: usize| under_field(bytes, j, rest, 32 + j, 1);
        [entry(2 * i), entry(2 * i + 1), field(rest, 8 * i, 8)]
    }
);

indexed!(IQ1_S: Book::Eights(&codebook::IQ1.points), Flags::GroupShift;
    |block, part| [word(block, 2 + 4 * part), read::<u16>(block, 34 + 2 * part).into()];
    |[bytes, high], i| [under_field(bytes, i, high, 3 * i, 3), 0, 0]
);

indexed!(IQ1_M: Book::Eights(&codebook::IQ1.points), Flags::Shift;
    |block, part| [word(block, 4 * part), read::<u16>(block, 32 + 2 * part).into()];
    |[bytes, high], i| [under_field(bytes, i, high, 4 * i, 3), 0, field(high, 4 * i + 3, 1)]
);
