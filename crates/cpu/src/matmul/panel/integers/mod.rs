//! Tiles of x86-64 for the K types, whose scales are small integers under one `f16`.
//!
//! A token has one scale for 256 values, as in ggml, so a whole superblock is summed in integers. A group then takes two
//! instructions, where floats take three to five.
//!
//! ```text
//! total = Σ scale[g] * dot(codes[g], input[g])
//! minus = Σ minimum[g] * input_sum[g]                    two groups to an instruction
//! sum += token_scale * (d * total - d_min * minus)
//! ```
//!
//! A panel's scales are those integers. In place of its first eight biases it has:
//!
//! ```text
//! | minimums 0, 1 | 2, 3 | 4, 5 | 6, 7 | d | -d_min | unused | unused |
//! ```

mod avx2;
mod avx512;

use crate::Isa;
use crate::matmul::formats::{Coding, Format, Narrow, Q4_K, Q5_K, Q6_K, six_bit_scales_and_minimums};
use crate::matmul::input::Superblock;
use crate::simd::{Bytes, InstructionSet, Proof};
use bytemuck::{cast, pod_read_unaligned};
use rggml_quant::Type;
use std::arch::x86_64::*;
use std::marker::PhantomData;

/// Where a superblock's other factors lie, in lines from its first scale.
const MINIMUMS: usize = 8;
const UNIT: usize = 12;
const MINIMUM_UNIT: usize = 13;

/// A type with the factors that these tiles read. A scale is an `i32`, or with `PAIRED` the same `i16` twice.
pub struct InUnits<F, const PAIRED: bool>(PhantomData<F>);

pub trait Whole: Format {
    /// Its own, but that a type with minimums has no offset.
    type Coding: Coding;
    /// Where `d` is. Any `d_min` follows it.
    const UNITS: usize;

    /// An octet's scales and its minimums, a signed byte each.
    fn factors(superblock: &[u8], octet: usize) -> [u64; 2];
}

impl Whole for Q4_K {
    type Coding = Narrow<32, 0, true>;
    const UNITS: usize = 0;

    #[inline(always)]
    fn factors(superblock: &[u8], _octet: usize) -> [u64; 2] {
        six_bit_scales_and_minimums(superblock)
    }
}

impl Whole for Q5_K {
    type Coding = Narrow<32, 0, true>;
    const UNITS: usize = 0;

    #[inline(always)]
    fn factors(superblock: &[u8], octet: usize) -> [u64; 2] {
        Q4_K::factors(superblock, octet)
    }
}

impl Whole for Q6_K {
    type Coding = <Q6_K as Format>::Coding;
    const UNITS: usize = 208;

    #[inline(always)]
    fn factors(superblock: &[u8], octet: usize) -> [u64; 2] {
        [pod_read_unaligned(&superblock[192 + 8 * octet..][..8]), 0]
    }
}

/// Every such coding has biases, since the units lie there.
pub struct WithUnits<C>(PhantomData<C>);

impl<C: Coding> Coding for WithUnits<C> {
    const GROUP: usize = C::GROUP;
    const OFFSET: Option<i32> = C::OFFSET;
    const BIASED: bool = true;
}

impl<F: Whole, const PAIRED: bool> Format for InUnits<F, PAIRED> {
    const TYPE: Type = F::TYPE;
    type Coding = WithUnits<<F as Whole>::Coding>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        F::codes(b, superblock, part)
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        let bytes = cast([F::factors(superblock, octet)[0], 0]);
        // SAFETY: on x86-64, a `Bytes` proves AVX2.
        b.load_eight(&cast(unsafe {
            if PAIRED { _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(bytes, bytes)) } else { _mm256_cvtepi8_epi32(bytes) }
        }))
    }

    #[inline(always)]
    fn biases<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        let len = if <F as Whole>::Coding::BIASED { 4 } else { 2 };
        let mut halves = [0; 16];
        halves[..len].copy_from_slice(&superblock[F::UNITS..][..len]);
        // SAFETY: on x86-64, a `Bytes` proves AVX2 and F16C.
        b.load_eight(&cast(unsafe {
            let units = _mm_xor_ps(_mm_cvtph_ps(cast(halves)), _mm_setr_ps(0.0, -0.0, 0.0, 0.0));
            [cast(_mm_cvtepi8_epi16(cast([F::factors(superblock, octet)[1], 0]))), units]
        }))
    }
}

/// These tiles, on the instruction set `P`.
#[derive(Clone, Copy)]
pub struct Integers<P>(P);

impl<P: Proof> Proof for Integers<P> {
    const SET: &'static InstructionSet = P::SET;
    type Vectors = P::Vectors;

    fn of(isa: Isa) -> Self {
        Integers(P::of(isa))
    }

    #[inline(always)]
    fn vectors(self) -> P::Vectors {
        self.0.vectors()
    }
}

/// The types with minimums are those without an offset.
const fn has_minimums<C: Coding>() -> bool {
    matches!(C::OFFSET, Some(0))
}

/// With this coding and VNNI, a quantiser's starts are the sums of each group's codes.
type Summing = Narrow<32, -1, false>;

/// Narrows such starts to `i16`, which is how the minimums read them.
fn narrow_sums(superblock: &mut Superblock) {
    let starts = &mut superblock.octets[0].starts;
    *starts = cast([starts.map(|sum| sum as i16); 2]);
}
