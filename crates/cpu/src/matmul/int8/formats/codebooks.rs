//! The IQ1, IQ2 and IQ3 formats, whose codes are runs of eight or four from a codebook.
//!
//! `rggml_quant::blocks` describes their layouts.

use super::books::{from_zero, pack};
use super::*;
use bytemuck::cast;
use rggml_quant::blocks::BlockIq1M;
use rggml_quant::codebook::{self, Codebook};
use std::ptr::read_volatile;

/// A span's marks, a bit for each weight, and then its indices as `u16`.
#[repr(align(32))]
pub struct Points {
    _bytes: [u8; 5 * PART],
}

impl Points {
    #[inline(always)]
    pub fn put<B: Bytes, const N: usize>(b: B, room: &mut MaybeUninit<Points>, vectors: [B::Codes; N]) -> &[u8] {
        // Otherwise the compiler breaks the room up into a variable for each index.
        let start = std::hint::black_box(room.as_mut_ptr()).cast::<[u8; PART]>();
        const { assert!(N * PART <= size_of::<Points>()) };
        for i in 0..N {
            let mut bytes = [0; PART];
            b.store(vectors[i], &mut bytes);
            // SAFETY: the room is long enough.
            unsafe { start.add(i).write(bytes) };
        }
        // SAFETY: these bytes have just been written.
        unsafe { std::slice::from_raw_parts(start.cast(), N * PART) }
    }

    /// An index into `N` points.
    #[inline(always)]
    fn index<const N: usize>(points: &[u8], number: usize) -> usize {
        let bytes = &points[PART + 2 * number..][..2];
        // SAFETY: they are references. The compiler would take the index out of a vector, which costs more than a load.
        unsafe {
            match N {
                256 => read_volatile(&bytes[0]).into(),
                _ => usize::from(read_volatile(bytemuck::from_bytes::<u16>(bytes))) % N,
            }
        }
    }
}

/// `width` bits for each of 32 indices, where those of index `i` start at bit `first(i)` of 16 bytes.
#[inline(always)]
fn high_bits<B: Bytes>(b: B, source: &[u8], width: usize, first: impl Fn(usize) -> usize) -> B::Codes {
    let mut highs = b.load(&[0; PART]);
    macro_rules! bits {
        ($($bit:literal)*) => {$(
            if $bit < width {
                let holders = b.pick(source, bytes(b, |i| (first(i) + $bit) / 8));
                let is_set = b.has_bits(holders, bytes(b, |i| 1 << ((first(i) + $bit) % 8)));
                highs = b.or(highs, b.field(is_set, $bit, 1, $bit));
            }
        )*};
    }
    bits!(0 1 2);
    highs
}

#[inline(always)]
fn four_points<B: Bytes, const N: usize>(b: B, book: &Codebook<8, N>, points: &[u8], part: usize) -> B::Codes {
    let point = |i| cast(book.points[Points::index::<N>(points, 4 * part + i)]);
    b.join_4([point(0), point(1), point(2), point(3)])
}

#[inline(always)]
fn eight_points<B: Bytes, const N: usize>(b: B, book: &Codebook<4, N>, points: &[u8], part: usize) -> B::Codes {
    let point = |i| cast(book.points[Points::index::<N>(points, 8 * part + i)]);
    b.join_8([point(0), point(1), point(2), point(3), point(4), point(5), point(6), point(7)])
}

/// Completes the seven signs in each byte with the eighth, which makes the number of negative weights even.
#[inline(always)]
fn with_parity<B: Bytes>(b: B, signs: B::Codes) -> B::Codes {
    const PARITY: [i8; 16] = [0, -128, -128, 0, -128, 0, 0, -128, -128, 0, 0, -128, 0, -128, -128, 0];
    b.or(signs, b.lookup(&PARITY, b.xor(b.field(signs, 0, 4, 0), b.field(signs, 4, 4, 0))))
}

/// `d * unit * (2 * field + 1)`.
#[inline(always)]
fn odd_multiples<B: Bytes>(b: B, fields: B::Eight, d: B::Eight, unit: f32) -> B::Eight {
    b.mul_add(fields, b.splat(2.0 * unit), b.splat(unit)) * d
}

/// The top nibbles of eight words.
#[inline(always)]
fn top_nibbles<B: Bytes>(b: B, words: B::Codes) -> B::Eight {
    let mut bytes = [0; PART];
    b.store(words, &mut bytes);
    b.field_of_words(cast(bytes), 28, 4)
}

pub struct Iq2Xxs;

impl Format for Iq2Xxs {
    const TYPE: Type = Type::IQ2_XXS;
    type Coding = Signed<32>;
    const BOOK: Option<Book> = Some(Book::of(&codebook::IQ2_XXS.points, Marks::Negate));
    const PACKED: Option<Packed> = Some(Packed::of(&codebook::IQ2_XXS, &const { pack(&codebook::IQ2_XXS) }));

    #[inline(always)]
    fn points<B: Bytes>(b: B, span: &[u8]) -> [B::Codes; 5] {
        let [indices, signs] = b.unzip_words([b.load(&span[2..]), b.load(&span[34..])]);
        let [first, last] = b.zip(indices, b.load(&[0; PART]));
        [with_parity(b, b.spread_sevens(signs)), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, points: &[u8], part: usize) -> B::Codes {
        b.negate(four_points(b, &codebook::IQ2_XXS, points, part), &points[4 * part..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        let [_, words] = b.unzip_words([b.load(&span[2..]), b.load(&span[34..])]);
        odd_multiples(b, top_nibbles(b, words), b.splat_f16(span), 0.125)
    }
}

pub struct Iq2Xs;

impl Format for Iq2Xs {
    const TYPE: Type = Type::IQ2_XS;
    type Coding = Signed<16>;
    const BOOK: Option<Book> = Some(Book::of(&codebook::IQ2_XS.points, Marks::Negate));
    const PACKED: Option<Packed> = Some(Packed::of(&codebook::IQ2_XS, &const { pack(&codebook::IQ2_XS) }));

    #[inline(always)]
    fn points<B: Bytes>(b: B, span: &[u8]) -> [B::Codes; 5] {
        let [first, last] = [b.load(&span[2..]), b.load(&span[34..])];
        [with_parity(b, b.field(b.odd_bytes([first, last]), 1, 7, 0)), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, points: &[u8], part: usize) -> B::Codes {
        b.negate(four_points(b, &codebook::IQ2_XS, points, part), &points[4 * part..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        odd_multiples(b, b.widen_fields(read(span, 66 + 4 * run), 4), b.splat_f16(span), 0.125)
    }
}

pub struct Iq2S;

impl Format for Iq2S {
    const TYPE: Type = Type::IQ2_S;
    type Coding = Signed<16>;
    const BOOK: Option<Book> = Some(Book::of(&codebook::IQ2_S.points, Marks::Negate));
    const PACKED: Option<Packed> = Some(Packed::of(&codebook::IQ2_S, &const { pack(&codebook::IQ2_S) }));

    #[inline(always)]
    fn points<B: Bytes>(b: B, span: &[u8]) -> [B::Codes; 5] {
        let [first, last] = b.zip(b.load(&span[2..]), high_bits(b, &span[66..], 2, |i| 2 * i));
        [b.load(&span[34..]), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, points: &[u8], part: usize) -> B::Codes {
        b.negate(four_points(b, &codebook::IQ2_S, points, part), &points[4 * part..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        odd_multiples(b, b.widen_fields(read(span, 74 + 4 * run), 4), b.splat_f16(span), 0.125)
    }
}

pub struct Iq3Xxs;

impl Format for Iq3Xxs {
    const TYPE: Type = Type::IQ3_XXS;
    type Coding = Signed<32>;
    const BOOK: Option<Book> = Some(Book::of(&codebook::IQ3_XXS.points, Marks::Negate));
    const PACKED: Option<Packed> = Some(Packed::of(&codebook::IQ3_XXS, &const { pack(&codebook::IQ3_XXS) }));

    #[inline(always)]
    fn points<B: Bytes>(b: B, span: &[u8]) -> [B::Codes; 5] {
        let [p, q] = b.zip(b.load(&span[2..]), b.load(&[0; PART]));
        let [r, s] = b.zip(b.load(&span[34..]), b.load(&[0; PART]));
        [with_parity(b, b.spread_sevens(b.load(&span[66..]))), p, q, r, s]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, points: &[u8], part: usize) -> B::Codes {
        b.negate(eight_points(b, &codebook::IQ3_XXS, points, part), &points[4 * part..])
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        odd_multiples(b, top_nibbles(b, b.load(&span[66..])), b.splat_f16(span), 0.25)
    }
}

pub struct Iq3S;

impl Format for Iq3S {
    const TYPE: Type = Type::IQ3_S;
    type Coding = Narrow<32, 16, false>;
    const BOOK: Option<Book> = Some(Book::of(&codebook::IQ3_S.points, Marks::Negate));
    const PACKED: Option<Packed> = Some(Packed::of(&codebook::IQ3_S, &const { pack(&codebook::IQ3_S) }));

    #[inline(always)]
    fn points<B: Bytes>(b: B, span: &[u8]) -> [B::Codes; 5] {
        let [p, q] = b.zip(b.load(&span[2..]), b.spread_bits(&span[66..], 1));
        let [r, s] = b.zip(b.load(&span[34..]), b.spread_bits(&span[70..], 1));
        [b.load(&span[74..]), p, q, r, s]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, points: &[u8], part: usize) -> B::Codes {
        let levels = eight_points(b, &codebook::IQ3_S, points, part);
        b.add(b.negate(levels, &points[4 * part..]), b.load(&[16; PART]))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        odd_multiples(b, b.widen_fields(read(span, 106), 4), b.splat_f16(span), 1.0)
    }
}

/// A group's shift is its bias.
pub struct Iq1S;

impl Iq1S {
    #[inline(always)]
    fn group_field<B: Bytes>(b: B, span: &[u8], from: usize, width: usize) -> B::Eight {
        b.field_of_words(read::<[u16; 8]>(span, 34).map(u32::from), from, width)
    }
}

impl Format for Iq1S {
    const TYPE: Type = Type::IQ1_S;
    type Coding = Narrow<32, 1, true>;
    const BOOK: Option<Book> = Some(Book::of(&const { from_zero(&codebook::IQ1, 1) }, Marks::None));

    #[inline(always)]
    fn points<B: Bytes>(b: B, span: &[u8]) -> [B::Codes; 5] {
        let [first, last] = b.zip(b.load(&span[2..]), high_bits(b, &span[34..], 3, |i| i / 4 * 16 + i % 4 * 3));
        [b.load(&[0; PART]), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, points: &[u8], part: usize) -> B::Codes {
        b.add(four_points(b, &codebook::IQ1, points, part), b.load(&[1; PART]))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], _run: usize) -> B::Eight {
        odd_multiples(b, Self::group_field(b, span, 12, 3), b.splat_f16(span), 1.0)
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        Self::scales(b, span, run) * b.mul_add(Self::group_field(b, span, 15, 1), b.splat(-0.25), b.splat(0.125))
    }
}

/// Shifts vary within a group, so codes count eighths.
pub struct Iq1M;

impl Format for Iq1M {
    const TYPE: Type = Type::IQ1_M;
    type Coding = Narrow<16, 9, false>;
    const BOOK: Option<Book> = Some(Book::of(&const { from_zero(&codebook::IQ1, 8) }, Marks::Raise(2)));

    #[inline(always)]
    fn points<B: Bytes>(b: B, span: &[u8]) -> [B::Codes; 5] {
        let [first, last] = b.zip(b.load(span), high_bits(b, &span[32..], 3, |i| 4 * i));
        let is_negative = b.has_bits(b.pick(&span[32..], bytes(b, |i| i / 2)), bytes(b, |i| 8 << (i % 2 * 4)));
        [b.xor(is_negative, b.load(&[0xFF; PART])), first, last, first, last]
    }

    #[inline(always)]
    fn codes<B: Bytes>(b: B, points: &[u8], part: usize) -> B::Codes {
        /// By a level's low two bits.
        const CODES: [i8; 16] = [8, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        let levels = four_points(b, &codebook::IQ1, points, part);
        b.add(b.lookup(&CODES, b.field(levels, 0, 2, 0)), b.spread_bits(&points[4 * part..], 2))
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight {
        let words = read::<u32>(span, 48 + 4 * run);
        let d = b.splat_f16(&read::<BlockIq1M>(span, 0).d().to_le_bytes());
        odd_multiples(b, b.widen_fields((words & 0xFFF) | words >> 16 << 12, 3), d, 0.125)
    }
}
