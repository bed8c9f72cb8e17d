//! The method for the codebook types. It sums in integers, as [`super::integers`] does.
//!
//! The time goes with the number of instructions. So each entry of eight weights is loaded into a vector of its own and
//! multiplied there, since joining two would take more. The integer units find the indices, and the signs come from a
//! table like the entries. `rggml_quant::blocks` describes the layouts.

use super::{Method, ROWS, Rows, each_row, gather_f16, read};
use crate::matmul::arm::in_order::*;
use crate::matmul::arm::registers::unrolled;
use crate::matmul::formats::{Coding, Format, IQ1_M, IQ1_S, IQ2_S, IQ2_XS, IQ2_XXS, IQ3_S, IQ3_XXS, Narrow};
use crate::matmul::input::{Quantizer, Superblock, arm::quantize_to_one_scale};
use crate::simd::Dotprod;
use bytemuck::{cast, cast_slice};
use rggml_quant::blocks::BlockIq1M;
use rggml_quant::codebook;
use std::arch::aarch64::*;
use std::mem::replace;

/// For each byte, -1 where it has a bit and 1 elsewhere.
static SIGNS: [[i8; 8]; 256] = signs::<256>();
/// The same for seven bits, whose eighth makes the count even.
static EVEN_SIGNS: [[i8; 8]; 128] = signs::<128>();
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

/// What the last of an entry's indices does. The IQ1 types count eighths, and shift by one of those.
pub enum Flags {
    /// It picks what the entry is multiplied by.
    Signs(&'static [[i8; 8]]),
    /// It picks one of [`SHIFTS`].
    Shift,
    /// Nothing: the bit above a group's scale shifts all of the group.
    GroupShift,
}

pub trait Indexed: Format {
    const BOOK: Book;
    const FLAGS: Flags;
    /// What the superblock's `f16` is multiplied by.
    const FACTOR: f32;
    const SCALE_BITS: u32 = 4;

    #[inline(always)]
    fn units(rows: Rows) -> u64 {
        gather_f16(rows, 0)
    }

    /// The bits that a part of 32 weights takes its indices from.
    fn part(block: &[u8], part: usize) -> [u64; 2];

    /// For a part's eight weights number `i`: one entry or two, and the signs.
    fn entries(part: [u64; 2], i: usize) -> [u64; 3];

    /// A word for each row, with the fields of a quad's scales. A scale is `2 * field + 1`.
    fn scale_words(rows: Rows, quad: usize) -> Vector;

    /// Where that word has the field of one of the quad's groups.
    fn scale_place(quad: usize, group: usize) -> usize;
}

pub struct Codebooks;

impl<F: Indexed> Method<F> for Codebooks {
    /// An offset of one makes each start the negated sum of its group.
    const QUANTIZE: Quantizer = quantize_to_one_scale::<Narrow<32, 1, false>>;

    #[inline(always)]
    fn add_superblock(p: Dotprod, rows: Rows, token: &Superblock, sums: Vector) -> Vector {
        let (input, eights) = (cast_slice::<_, [i8; 8]>(&token.codes), F::Coding::GROUP / 8);
        // The dot products run on from group to group, so nothing is cleared.
        let (mut dots, mut taken, mut total) = (each_row!(_row => zero()), zero(), zero());
        unrolled!(quad < 2 => {
            let words = F::scale_words(rows, quad);
            unrolled!(part < 4 => {
                let bits = each_row!(row => F::part(rows[row], 4 * quad + part));
                unrolled!(pair < 2 => {
                    let first = 4 * (4 * quad + part) + 2 * pair;
                    let loaded = [Entries::load::<F>(bits, 2 * pair), Entries::load::<F>(bits, 2 * pair + 1)];
                    let input = [fetch_half(&input[first]), fetch_half(&input[first + 1])];
                    let joined = [loaded[0].joined::<F>(), loaded[1].joined::<F>()];
                    let weights = [joined[0].weights::<F>(), joined[1].weights::<F>()];
                    unrolled!(i < 2 => {
                        dots = each_row!(row => add_dots(p, dots[row], weights[i][row], input[i]));
                    });
                    if (first + 2) % eights == 0 {
                        let place = F::scale_place(quad, first % 16 / eights);
                        let scales = odd_field::<F>(words, place);
                        let so_far = add_pairs(low_halves(dots[0], dots[1]), low_halves(dots[2], dots[3]));
                        let mut own = subtract_words(so_far, replace(&mut taken, so_far));
                        if let Flags::GroupShift = F::FLAGS {
                            let (down, start) = (sign_of_bit(words, place + 3), &token.octets[0].starts[first / 4]);
                            own = add_product_by_first(shift_words_up::<3>(own), down, fetch_word(start));
                        }
                        total = add_product(total, own, scales);
                    }
                });
            });
        });
        let (units, scale) = (widen_low_f16(from_word(F::units(rows))), F::FACTOR * token.octets[0].scales[0]);
        add_float_product(sums, to_floats(total), multiply_floats_by_first(units, cast([scale; 4])))
    }
}

/// Eight weights of each row, in the low halves of vectors.
struct Entries {
    first: [Vector; ROWS],
    second: [Vector; ROWS],
    flags: [Vector; ROWS],
}

impl Entries {
    #[inline(always)]
    fn load<F: Indexed>(bits: [[u64; 2]; ROWS], i: usize) -> Entries {
        let indices = each_row!(row => F::entries(bits[row], i));
        let entries = |which: usize| {
            each_row!(row => match F::BOOK {
                Book::Eights(book) => fetch_half(&book[indices[row][0] as usize]),
                Book::Fours(book) => fetch_four(&book[indices[row][which] as usize]),
            })
        };
        let first = entries(0);
        let second = if let Book::Fours(_) = F::BOOK { entries(1) } else { first };
        let flags = each_row!(row => match F::FLAGS {
            Flags::Signs(signs) => fetch_half(&signs[indices[row][2] as usize]),
            Flags::Shift => fetch_half(&SHIFTS[indices[row][2] as usize]),
            Flags::GroupShift => first[row],
        });
        Entries { first, second, flags }
    }

    #[inline(always)]
    fn joined<F: Indexed>(&self) -> Entries {
        match F::BOOK {
            Book::Eights(_) => Entries { ..*self },
            Book::Fours(_) => {
                Entries { first: each_row!(row => zip_low_words(self.first[row], self.second[row])), ..*self }
            }
        }
    }

    #[inline(always)]
    fn weights<F: Indexed>(&self) -> [Vector; ROWS] {
        each_row!(row => match F::FLAGS {
            Flags::Signs(_) => multiply_bytes(self.first[row], self.flags[row]),
            Flags::Shift => add_byte_product(self.flags[row], self.first[row], cast([8u8; 16])),
            Flags::GroupShift => self.first[row],
        })
    }
}

#[inline(always)]
fn odd_field<F: Indexed>(words: Vector, place: usize) -> Vector {
    // SAFETY: the target has NEON.
    unsafe {
        let doubled = vshlq_u32(cast(words), vdupq_n_s32(1 - place as i32));
        cast(vorrq_u32(vandq_u32(doubled, vdupq_n_u32((2 << F::SCALE_BITS) - 1)), vdupq_n_u32(1)))
    }
}

/// 1 in the words that have this bit, and -1 in the others.
#[inline(always)]
fn sign_of_bit(words: Vector, bit: usize) -> Vector {
    // SAFETY: the target has NEON.
    cast(unsafe { vorrq_u32(vceqzq_u32(vandq_u32(cast(words), vdupq_n_u32(1 << bit))), vdupq_n_u32(1)) })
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

#[inline(always)]
fn words_at(rows: Rows, offset: usize) -> Vector {
    cast(each_row!(row => read::<u32>(rows[row], offset)))
}

/// The top byte of each of a row's four words.
#[inline(always)]
fn top_bytes([a, b, c, d]: [Vector; ROWS]) -> Vector {
    // SAFETY: the target has NEON.
    unsafe { vuzp2q_s8(cast(vuzp2q_s16(cast(a), cast(b))), cast(vuzp2q_s16(cast(c), cast(d)))) }
}

macro_rules! indexed {
    ($ty:ident { $($constants:item)* }
     |$block:ident, $part:ident| $bits:expr,
     |$both:pat_param, $i:ident| $indices:expr,
     |$rows:ident, $quad:ident| $words:expr,
     |$place_quad:pat_param, $group:ident| $place:expr) => {
        impl Indexed for $ty {
            $($constants)*

            #[inline(always)]
            fn part($block: &[u8], $part: usize) -> [u64; 2] {
                $bits
            }

            #[inline(always)]
            fn entries($both: [u64; 2], $i: usize) -> [u64; 3] {
                $indices
            }

            #[inline(always)]
            fn scale_words($rows: Rows, $quad: usize) -> Vector {
                $words
            }

            #[inline(always)]
            fn scale_place($place_quad: usize, $group: usize) -> usize {
                $place
            }
        }
    };
}

indexed!(IQ2_XXS {
        const BOOK: Book = Book::Eights(&codebook::IQ2_XXS.points);
        const FLAGS: Flags = Flags::Signs(&EVEN_SIGNS);
        const FACTOR: f32 = 0.125;
    }
    |block, part| [read(block, 2 + 8 * part), 0],
    |[bits, _], i| [field(bits, 8 * i, 8), 0, field(bits, 32 + 7 * i, 7)],
    // SAFETY: the target has NEON.
    |rows, quad| top_bytes(each_row!(row => cast(unsafe {
        vuzp2q_s32(read(rows[row], 2 + 32 * quad), read(rows[row], 18 + 32 * quad))
    }))),
    |_, group| 8 * group + 4
);

indexed!(IQ2_XS {
        const BOOK: Book = Book::Eights(&codebook::IQ2_XS.points);
        const FLAGS: Flags = Flags::Signs(&EVEN_SIGNS);
        const FACTOR: f32 = 0.125;
    }
    |block, part| [read(block, 2 + 8 * part), 0],
    |[bits, _], i| [field(bits, 16 * i, 9), 0, field(bits, 16 * i + 9, 7)],
    |rows, quad| words_at(rows, 66 + 4 * quad),
    |_, group| 4 * group
);

indexed!(IQ2_S {
        const BOOK: Book = Book::Eights(&codebook::IQ2_S.points);
        const FLAGS: Flags = Flags::Signs(&SIGNS);
        const FACTOR: f32 = 0.125;
    }
    |block, part| [word(block, 2 + 4 * part) | word(block, 34 + 4 * part) << 32, block[66 + part].into()],
    |[bits, high], i| [under_field(bits, i, high, 2 * i, 2), 0, field(bits, 32 + 8 * i, 8)],
    |rows, quad| words_at(rows, 74 + 4 * quad),
    |_, group| 4 * group
);

indexed!(IQ3_XXS {
        const BOOK: Book = Book::Fours(&codebook::IQ3_XXS.points);
        const FLAGS: Flags = Flags::Signs(&EVEN_SIGNS);
        const FACTOR: f32 = 0.25;
    }
    |block, part| [read(block, 2 + 8 * part), word(block, 66 + 4 * part)],
    |[bytes, signs], i| [field(bytes, 16 * i, 8), field(bytes, 16 * i + 8, 8), field(signs, 7 * i, 7)],
    |rows, quad| top_bytes(each_row!(row => read(rows[row], 66 + 16 * quad))),
    |_, group| 8 * group + 4
);

indexed!(IQ3_S {
        const BOOK: Book = Book::Fours(&codebook::IQ3_S.points);
        const FLAGS: Flags = Flags::Signs(&SIGNS);
        const FACTOR: f32 = 1.0;
    }
    |block, part| [read(block, 2 + 8 * part), word(block, 74 + 4 * part) | u64::from(block[66 + part]) << 32],
    |[bytes, rest], i| {
        let entry = |j: usize| under_field(bytes, j, rest, 32 + j, 1);
        [entry(2 * i), entry(2 * i + 1), field(rest, 8 * i, 8)]
    },
    |rows, _quad| words_at(rows, 106),
    |quad, group| 16 * quad + 4 * group
);

indexed!(IQ1_S {
        const BOOK: Book = Book::Eights(&codebook::IQ1.points);
        const FLAGS: Flags = Flags::GroupShift;
        const FACTOR: f32 = 0.125;
        const SCALE_BITS: u32 = 3;
    }
    |block, part| [word(block, 2 + 4 * part), read::<u16>(block, 34 + 2 * part).into()],
    |[bytes, high], i| [under_field(bytes, i, high, 3 * i, 3), 0, 0],
    // SAFETY: the target has NEON.
    |rows, quad| unsafe {
        let pair = |row: usize| vcombine_s8(read(rows[row], 34 + 8 * quad), read(rows[row + 1], 34 + 8 * quad));
        vuzp2q_s8(pair(0), pair(2))
    },
    |_, group| 8 * group + 4
);

indexed!(IQ1_M {
        const BOOK: Book = Book::Eights(&codebook::IQ1.points);
        const FLAGS: Flags = Flags::Shift;
        const FACTOR: f32 = 0.125;
        const SCALE_BITS: u32 = 3;

        #[inline(always)]
        fn units(rows: Rows) -> u64 {
            let [a, b, c, d] = each_row!(row => u64::from(read::<BlockIq1M>(rows[row], 0).d().to_bits()) << (16 * row));
            a | b | c | d
        }
    }
    |block, part| [word(block, 4 * part), read::<u16>(block, 32 + 2 * part).into()],
    |[bytes, high], i| [under_field(bytes, i, high, 4 * i, 3), 0, field(high, 4 * i + 3, 1)],
    |rows, quad| words_at(rows, 48 + 4 * quad),
    |_, group| 16 * (group / 4) + 3 * (group % 4)
);
