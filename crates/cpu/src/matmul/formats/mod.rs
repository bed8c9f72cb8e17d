//! What a quantised type supplies to the byte kernels: how to unpack its blocks to codes and scales.
//!
//! Kernels see every type alike, as superblocks of 256 weights:
//!
//! ```text
//! superblock | part 0          | part 1          | ... | part 7          |     a part is one vector of 32 codes
//!            | group  | group  | group  | group  | ...                         a group, of 16 or 32, has one scale
//!            | an octet: eight groups, whose scales are one vector ...
//! ```

// Each architecture reads only some layouts, and the formats have the names of their types.
#![allow(dead_code, non_camel_case_types, clippy::upper_case_acronyms)]

mod codebooks;
mod fp4;
mod k_quants;
mod layout;
mod lookup;
mod simple;
mod ternary;

pub use layout::{Layout, Plane};
pub use lookup::{ByteCodebook, Flags, PackedCodebook};
pub use {codebooks::*, fp4::*, k_quants::*, simple::*, ternary::*};

use crate::simd::Bytes;
use layout::plane;
use rggml_quant::Type;
use std::mem::MaybeUninit;

/// Weights that are unpacked together. A row's last superblock may be shorter, if the type's blocks are.
pub const SUPERBLOCK: usize = 256;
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
    /// How many octets a superblock has.
    const OCTETS: usize = SUPERBLOCK / Self::GROUP / 8;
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

/// Its functions take the bytes of one superblock, and are inlined with constant parts and octets.
pub trait Format {
    const TYPE: Type;
    type Coding: Coding;
    const LAYOUT: Layout = Layout::Other;

    /// The codes of the weights from `PART * part` on, from what [`Format::decode`] gave. Nibbles need none of their own.
    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        let (start, stride, table) = const { Self::LAYOUT.nibbles() };
        let nibbles = b.nibbles(&superblock[start + part * stride..]);
        if let Some(table) = &table { b.lookup(table, nibbles) } else { nibbles }
    }

    /// For a codebook: a bit of [`Flags`] for each weight, and then the indices as `u16`. Entries of eight need only half.
    fn indices<B: Bytes>(_b: B, _superblock: &[u8]) -> [B::Codes; 5] {
        unreachable!("there is no codebook")
    }

    /// The superblock itself, or for a codebook its indices, which are cheaper to work out for all the parts at once.
    #[inline(always)]
    fn decode<'a, B: Bytes>(b: B, superblock: &'a [u8], room: &'a mut MaybeUninit<Indices>) -> &'a [u8] {
        let Layout::Codebook(ByteCodebook { dim, .. }, _) = Self::LAYOUT else { return superblock };
        let all @ [flags, first, last, ..] = Self::indices(b, superblock);
        if dim == 8 { Indices::put(b, room, [flags, first, last]) } else { Indices::put(b, room, all) }
    }

    /// The scales of the superblock's groups from `8 * octet` on. Groups that a short superblock lacks get a finite value.
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight;

    /// Their biases, if the coding has any.
    #[inline(always)]
    fn biases<B: Bytes>(b: B, _superblock: &[u8], _octet: usize) -> B::Eight {
        b.splat(0.0)
    }
}

/// The little-endian number at `offset`.
#[inline(always)]
pub fn read<T: bytemuck::Pod>(superblock: &[u8], offset: usize) -> T {
    bytemuck::pod_read_unaligned(&superblock[offset..offset + size_of::<T>()])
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
