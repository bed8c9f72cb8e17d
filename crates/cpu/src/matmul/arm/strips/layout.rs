//! How a tile applies a type's scales, and so which lines a superblock has.
//!
//! `smmla` takes four instructions for a vector of groups of 32, so each one that a scale takes counts.
//!
//! | Scaling | Instructions for a group | Strip | Tokens |
//! |---|--:|---|---|
//! | `Floats` | 2 | For each group: codes, scale, bias | For each group: codes, scale, start, sum |
//! | `Integers` | 1 | For each group: codes, step. Then the unit, and the biases | The codes, the one scale, and the sums |
//! | `Folded` | 0 | The codes times their scales, the unit, and the biases | The same |
//!
//! The last two need scales that are whole multiples of one unit, and one scale for 256 values of a token. That is how
//! ggml rounds the input of these types. Biases and sums are there only if the type has biases.

use crate::matmul::arm::{codebooks, in_order::Vector};
use crate::matmul::formats::*;

#[derive(PartialEq)]
pub enum Scaling {
    Floats,
    Integers,
    Folded,
}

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
    /// The lines after the last group.
    const TRAILER: usize = if Self::IS_FLOATS { 0 } else { 1 + Self::BIASED as usize * Self::GROUPS };
    const ROW_LINES: usize = Self::GROUPS * Self::ROW_PITCH + Self::TRAILER;
    const TOKEN_LINES: usize = Self::GROUPS * Self::TOKEN_PITCH + Self::TRAILER;

    /// The line of a group's bias or sum, given that side's pitch.
    #[inline(always)]
    fn bias_line(group: usize, pitch: usize) -> usize {
        if Self::IS_FLOATS { (group + 1) * pitch - 1 } else { Self::GROUPS * pitch + 1 + group }
    }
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
    /// The usual one.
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
    Floats<32, false>: Q4_0, Q5_0, Q8_0, IQ4_NL, IQ4_XS, MXFP4, Q1_0, Q2_0, TQ1_0, TQ2_0,
        IQ1_S in codebooks, IQ2_XXS in codebooks, IQ3_XXS in codebooks, IQ3_S in codebooks;
    Floats<32, true>: Q4_1, Q5_1, Q4_K, Q5_K;
    Floats<16, false>: NVFP4;
    Integers<16, false>: Q6_K, IQ2_XS in codebooks, IQ2_S in codebooks, IQ1_M in codebooks;
    Folded<16, true>: Q2_K;
    Folded<16, false>: Q3_K;
}
