//! What a quantised type supplies: how to unpack its blocks to bytes and scales.

// Each engine reads only some of the hints.
#![allow(dead_code)]

mod books;
mod codebooks;
mod fp4;
mod k_quants;
mod simple;
mod ternary;

use crate::simd::Bytes;
pub use books::{Book, Marks, Packed};
use codebooks::Points;
use rggml_quant::Type;
use std::mem::MaybeUninit;

/// Weights that are unpacked together. A row's last span may be shorter, if the type's blocks are.
pub const SPAN: usize = 256;
/// Weights in one vector of codes.
pub const PART: usize = 32;

/// A weight is `scale * (code - OFFSET) + bias`, with a scale and a bias for each group of weights.
///
/// Tiles are compiled for a coding, so types that share one share their tiles.
pub trait Coding {
    /// 16 or 32.
    const GROUP: usize;
    /// Codes are unsigned, and `GROUP * |code - OFFSET|` is at most 512. `None` if they are any signed byte.
    const OFFSET: Option<i32>;
    const BIASED: bool;
    /// How many runs of eight groups a span has.
    const RUNS: usize = SPAN / Self::GROUP / 8;
}

pub struct Narrow<const GROUP: usize, const OFFSET: i32, const BIASED: bool>;
pub struct Signed<const GROUP: usize>;

impl<const GROUP: usize, const OFFSET: i32, const BIASED: bool> Coding for Narrow<GROUP, OFFSET, BIASED> {
    const GROUP: usize = GROUP;
    const OFFSET: Option<i32> = Some(OFFSET);
    const BIASED: bool = BIASED;
}

impl<const GROUP: usize> Coding for Signed<GROUP> {
    const GROUP: usize = GROUP;
    const OFFSET: Option<i32> = None;
    const BIASED: bool = false;
}

/// Some bits of every code in a span, where each run of 16 weights has them in 16 neighbouring bytes.
#[derive(Clone, Copy)]
pub struct Plane {
    /// For each run, its first byte and its lowest bit.
    pub starts: [usize; 16],
    pub shifts: [usize; 16],
    pub width: usize,
    /// Where the bits go in the code.
    pub to: usize,
}

/// `plane!(part, half => start, shift; width, to)` describes both halves of each part.
macro_rules! plane {
    ($part:ident, $half:ident => $start:expr, $shift:expr; $width:expr, $to:expr) => {{
        let (mut plane, mut run) = (Plane { starts: [0; 16], shifts: [0; 16], width: $width, to: $to }, 0);
        while run < 16 {
            let ($part, $half) = (run / 2, run % 2);
            (plane.starts[run], plane.shifts[run]) = ($start, $shift);
            run += 1;
        }
        Some(plane)
    }};
}
use plane;

/// Blocks with the low nibbles of 16 bytes first, and then the high ones.
const fn nibble_plane(start: usize, stride: usize) -> Option<Plane> {
    plane!(part, half => start + part * stride, 4 * half; 4, 0)
}

/// Where a span has whole-number scales and biases for groups of 16, whose codes have no offset.
#[derive(Clone, Copy)]
pub struct Multiples {
    /// A byte for each group, with the scale in its low half.
    pub nibbles: usize,
    /// The scales' `f16` unit, and then minus the biases'.
    pub units: usize,
}

pub trait Format {
    const TYPE: Type;
    type Coding: Coding;
    /// What [`Format::codes`] does, if that is to join two planes and look the result up. An engine may know a faster way.
    const PLANES: [Option<Plane>; 2] = [None; 2];
    const TABLE: Option<[i8; 16]> = None;
    /// Whether a block is an `f16` scale and a part's codes as they are.
    const IS_BYTE_BLOCKS: bool = false;
    /// The first part's first byte, and the bytes to the next part's, if codes are [`Bytes::nibbles`] under the table.
    const NIBBLES: Option<[usize; 2]> = None;
    /// Whether all of a span's groups have the same scale, and codes below four.
    const HAS_ONE_SCALE: bool = false;
    const MULTIPLES: Option<Multiples> = None;
    /// The codebook, if weights are its points.
    const BOOK: Option<Book> = None;
    /// The same, if it is small and its marks are signs.
    const PACKED: Option<Packed> = None;

    /// Then these are a span's marks, a bit for each weight, and its indices as `u16`. Points of eight need only half.
    fn points<B: Bytes>(_b: B, _span: &[u8]) -> [B::Codes; 5] {
        unreachable!("there is no codebook")
    }

    /// What [`Format::codes`] reads in place of the span, for work that is cheaper on all its parts at once.
    #[inline(always)]
    fn decode<'a, B: Bytes>(b: B, span: &'a [u8], room: &'a mut MaybeUninit<Points>) -> &'a [u8] {
        let Some(dim) = (const { if let Some(book) = Self::BOOK { Some(book.dim) } else { None } }) else {
            return span;
        };
        let all @ [marks, first, last, ..] = Self::points(b, span);
        if dim == 8 { Points::put(b, room, [marks, first, last]) } else { Points::put(b, room, all) }
    }

    /// The codes of the span's weights from `PART * part` on.
    fn codes<B: Bytes>(b: B, span: &[u8], part: usize) -> B::Codes;

    /// The scales of the span's groups from `8 * run` on. Groups that a short span lacks get a finite value.
    fn scales<B: Bytes>(b: B, span: &[u8], run: usize) -> B::Eight;

    /// Their biases, if the coding has any.
    #[inline(always)]
    fn biases<B: Bytes>(b: B, _span: &[u8], _run: usize) -> B::Eight {
        b.splat(0.0)
    }
}

pub trait Visitor {
    type Output;
    fn visit<F: Format>(self) -> Self::Output;
}

/// Calls `visitor` with the format of `ty`, if it has one.
pub fn visit<V: Visitor>(ty: Type, visitor: V) -> Option<V::Output> {
    use {codebooks::*, fp4::*, k_quants::*, simple::*, ternary::*};
    Some(match ty {
        Type::Q4_0 => visitor.visit::<Q4_0>(),
        Type::Q4_1 => visitor.visit::<Q4_1>(),
        Type::Q5_0 => visitor.visit::<Q5_0>(),
        Type::Q5_1 => visitor.visit::<Q5_1>(),
        Type::Q8_0 => visitor.visit::<Q8_0>(),
        Type::IQ4_NL => visitor.visit::<Iq4Nl>(),
        Type::Q2_K => visitor.visit::<Q2K>(),
        Type::Q3_K => visitor.visit::<Q3K>(),
        Type::Q4_K => visitor.visit::<Q4K>(),
        Type::Q5_K => visitor.visit::<Q5K>(),
        Type::Q6_K => visitor.visit::<Q6K>(),
        Type::IQ4_XS => visitor.visit::<Iq4Xs>(),
        Type::IQ1_S => visitor.visit::<Iq1S>(),
        Type::IQ1_M => visitor.visit::<Iq1M>(),
        Type::IQ2_XXS => visitor.visit::<Iq2Xxs>(),
        Type::IQ2_XS => visitor.visit::<Iq2Xs>(),
        Type::IQ2_S => visitor.visit::<Iq2S>(),
        Type::IQ3_XXS => visitor.visit::<Iq3Xxs>(),
        Type::IQ3_S => visitor.visit::<Iq3S>(),
        Type::Q1_0 => visitor.visit::<Q1_0>(),
        Type::Q2_0 => visitor.visit::<Q2_0>(),
        Type::TQ1_0 => visitor.visit::<Tq1_0>(),
        Type::TQ2_0 => visitor.visit::<Tq2_0>(),
        Type::MXFP4 => visitor.visit::<Mxfp4>(),
        Type::NVFP4 => visitor.visit::<Nvfp4>(),
        _ => return None,
    })
}

/// The little-endian number at `offset`.
#[inline(always)]
fn read<T: bytemuck::Pod>(span: &[u8], offset: usize) -> T {
    bytemuck::pod_read_unaligned(&span[offset..offset + size_of::<T>()])
}

/// Like `array::from_fn`, which the compiler may not inline.
#[inline(always)]
fn each<T: bytemuck::Pod, const N: usize>(item: impl Fn(usize) -> T) -> [T; N] {
    let mut items = [T::zeroed(); N];
    for i in 0..N {
        items[i] = item(i);
    }
    items
}

/// A pattern of bytes, which the compiler folds to a constant.
#[inline(always)]
fn bytes<B: Bytes>(b: B, byte: impl Fn(usize) -> usize) -> B::Codes {
    let mut pattern = [0; PART];
    for (i, slot) in pattern.iter_mut().enumerate() {
        *slot = byte(i) as u8;
    }
    b.load(&pattern)
}
