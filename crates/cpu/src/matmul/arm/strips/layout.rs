//! How a tile applies a type's scales, and so which lines a superblock has.
//!
//! `smmla` takes four instructions for a vector of groups of 32, so each one that a scale takes counts.
//!
//! | Scaling | Instructions for a group | Strip | Tokens |
//! |---|--:|---|---|
//! | `Floats` | 2 | For each group: codes, scale, bias | For each group: codes, scale, start, sum |
//! | `Integers` | 1 | For each group: codes, step. Then the unit | The codes, and the one scale |
//! | `Folded` | 0 | The codes times their scales, and the unit | The same |
//!
//! The last two need scales that are whole multiples of one unit, and one scale for 256 values of a token. That is how
//! ggml rounds the input of these types. Biases and sums are there only if the type has biases. In the last two, a bias is
//! a byte, its minimum, times a second unit. A strip then ends with that unit and the minimums, and the tokens with a start,
//! and the high and the low bytes of their groups' sums.

use crate::matmul::arm::{codebooks, in_order::Vector};
use crate::matmul::formats::*;

#[derive(PartialEq)]
pub enum Scaling {
    Floats,
    Integers,
    Folded,
}

/// The bits in the low byte of a group's sum.
pub const LOW_BITS: i32 = 7;

pub trait Layout {
    const SCALING: Scaling;
    const GROUP: usize;
    const BIASED: bool;

    const IS_FLOATS: bool = matches!(Self::SCALING, Scaling::Floats);
    /// In a superblock.
    const GROUPS: usize = SUPERBLOCK / Self::GROUP;
    /// The lines from one group's codes to the next's, in a strip and in the tokens.
    const ROW_PITCH: usize = Self::GROUP / 8
        + match Self::SCALING {
            Scaling::Floats => 1 + Self::BIASED as usize,
            Scaling::Integers => 1,
            Scaling::Folded => 0,
        };
    const TOKEN_PITCH: usize = Self::GROUP / 8 + if Self::IS_FLOATS { 2 + Self::BIASED as usize } else { 0 };
    const MINIMUM_LINES: usize = if Self::BIASED && !Self::IS_FLOATS { Self::GROUPS / 8 } else { 0 };
    /// The lines of factors after the last group.
    const UNITS: usize = if Self::IS_FLOATS { 0 } else { 1 + Self::BIASED as usize };
    const ROW_LINES: usize = Self::GROUPS * Self::ROW_PITCH + Self::UNITS + Self::MINIMUM_LINES;
    const TOKEN_LINES: usize = Self::GROUPS * Self::TOKEN_PITCH + Self::UNITS + 2 * Self::MINIMUM_LINES;
}

macro_rules! layouts {
    ($($name:ident)*) => {$(
        pub struct $name<const GROUP: usize, const BIASED: bool>;

        impl<const GROUP: usize, const BIASED: bool> Layout for $name<GROUP, BIASED> {
            const SCALING: Scaling = Scaling::$name;
            const GROUP: usize = GROUP;
            const BIASED: bool = BIASED;
        }
    )*};
}
layouts!(Floats Integers Folded);

pub trait Stripped: Format {
    type Layout: Layout;

    /// For a codebook: [`codebooks::lines`].
    fn lines(_rows: [&[u8]; 2], _part: usize) -> [Vector; 4] {
        unreachable!("there is no codebook")
    }
}

macro_rules! types {
    ($($layout:ty: $($ty:ident $(in $lines:ident)?),*;)*) => {$($(
        impl Stripped for $ty {
            type Layout = $layout;

            $(#[inline(always)]
            fn lines(rows: [&[u8]; 2], part: usize) -> [Vector; 4] {
                $lines::lines::<Self>(rows, part)
            })?
        }
    )*)*};
}

types! {
    Floats<32, false>: Q4_0, Q5_0, Q8_0, IQ4_NL, MXFP4, Q1_0, Q2_0, TQ1_0, TQ2_0, IQ1_S in codebooks,
        IQ2_XXS in codebooks, IQ3_XXS in codebooks;
    Floats<32, true>: Q4_1, Q5_1;
    Integers<32, true>: Q4_K, Q5_K;
    Integers<32, false>: IQ4_XS, IQ3_S in codebooks;
    Floats<16, false>: NVFP4;
    Integers<16, false>: Q6_K, IQ2_XS in codebooks, IQ2_S in codebooks, IQ1_M in codebooks;
    Folded<16, true>: Q2_K;
    Folded<16, false>: Q3_K;
}
