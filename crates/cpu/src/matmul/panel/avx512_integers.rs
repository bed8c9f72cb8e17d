//! AVX-512 tiles for the K types, whose scales are small integers under one `f16`.
//!
//! A token has one scale for 256 values, as in ggml, so a whole superblock is summed in integers. A group then takes one
//! multiplication where floats take two or three, on the units that the dot products need.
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

use super::avx512::{BLOCK_ROWS, ROWS, dot_group, settled};
use super::microkernel::{Microkernel, Square, Tile};
use super::{CODE_WORDS, superblock_words};
use crate::Isa;
use crate::matmul::formats::{Coding, Format, Narrow, Q4_K, Q5_K, Q6_K, SUPERBLOCK, six_bit_scales_and_minimums};
use crate::matmul::input::{Grid, Superblock};
use crate::simd::{Avx512, Bytes, InstructionSet, Proof};
use bytemuck::{cast, pod_read_unaligned};
use rggml_quant::Type;
use std::arch::x86_64::*;
use std::marker::PhantomData;

/// A type with the factors that these tiles read.
pub struct InUnits<F>(PhantomData<F>);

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

impl<F: Whole> Format for InUnits<F> {
    const TYPE: Type = F::TYPE;
    type Coding = WithUnits<<F as Whole>::Coding>;

    #[inline(always)]
    fn codes<B: Bytes>(b: B, superblock: &[u8], part: usize) -> B::Codes {
        F::codes(b, superblock, part)
    }

    #[inline(always)]
    fn scales<B: Bytes>(b: B, superblock: &[u8], octet: usize) -> B::Eight {
        // SAFETY: on x86-64, a `Bytes` proves AVX2.
        b.load_eight(&cast(unsafe { _mm256_cvtepi8_epi32(cast([F::factors(superblock, octet)[0], 0])) }))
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

#[derive(Clone, Copy)]
pub struct Integers(Avx512);

impl Proof for Integers {
    const SET: &'static InstructionSet = Avx512::SET;
    type Vectors = Avx512;

    fn of(isa: Isa) -> Integers {
        Integers(Avx512::of(isa))
    }

    #[inline(always)]
    fn vectors(self) -> Avx512 {
        self.0
    }
}

/// The types with minimums are those without an offset.
const fn has_minimums<C: Coding>() -> bool {
    matches!(C::OFFSET, Some(0))
}

impl Microkernel for Integers {
    const BLOCK_ROWS: usize = BLOCK_ROWS;

    /// With minimums, the starts are the sums of each group's codes, as `i16`.
    fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
        if has_minimums::<C>() {
            Avx512::quantize::<Narrow<32, -1, false>>(isa, values, grid.undivided(), superblock);
            let starts = &mut superblock.octets[0].starts;
            *starts = cast([starts.map(|sum| sum as i16); 2]);
        } else {
            Avx512::quantize::<C>(isa, values, grid.undivided(), superblock);
        }
    }

    #[inline(always)]
    fn arrange<C: Coding>(self, square: &mut Square<Self>) {
        self.0.arrange::<C>(square);
    }

    #[inline(always)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, operands: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe { tile::<C, TOKENS>(operands, &mut *sums.cast()) }
    }
}

/// There are no registers for `sums`, which change only once in a superblock.
#[inline(never)]
#[target_feature(enable = "avx512f,avx512vnni")]
unsafe fn tile<C: Coding, const TOKENS: usize>(tile: Tile, sums: &mut [[__m512; 2]; TOKENS]) {
    for superblock in 0..tile.parts / 8 {
        // SAFETY: the panel and the input have this superblock, as `Microkernel::tile`'s caller promises.
        unsafe {
            let panel = tile.panel.add(superblock * superblock_words::<C>() * ROWS);
            let input = &*tile.input.add(superblock * tile.input_stride).cast::<[Superblock; TOKENS]>();
            let line = |word: usize| *panel.add((CODE_WORDS + word) * ROWS).cast::<[__m512i; 2]>();
            let mut totals = [[_mm512_setzero_si512(); 2]; TOKENS];
            for group in 0..SUPERBLOCK / C::GROUP {
                let (dots, scales) = (dot_group::<C, TOKENS>(panel, input, group), line(group / 8 * 16 + group % 8));
                for (totals, dots) in totals.iter_mut().zip(dots) {
                    for half in 0..2 {
                        totals[half] =
                            settled(_mm512_add_epi32(totals[half], _mm512_mullo_epi32(dots[half], scales[half])));
                    }
                }
            }
            for ((sums, totals), input) in std::hint::black_box(&mut *sums).iter_mut().zip(totals).zip(input) {
                let Superblock { octets: [factors, _], .. } = input;
                for half in 0..2 {
                    let mut value = _mm512_mul_ps(_mm512_cvtepi32_ps(totals[half]), cast(line(12)[half]));
                    if has_minimums::<C>() {
                        let mut minus = _mm512_setzero_si512();
                        for pair in 0..4 {
                            minus = _mm512_dpwssd_epi32(
                                minus,
                                line(8 + pair)[half],
                                _mm512_set1_epi32(factors.starts[pair]),
                            );
                        }
                        value = _mm512_fmadd_ps(_mm512_cvtepi32_ps(minus), cast(line(13)[half]), value);
                    }
                    sums[half] = _mm512_fmadd_ps(value, _mm512_set1_ps(factors.scales[0]), sums[half]);
                }
            }
        }
    }
}
