//! The method for 512-bit registers.
//!
//! A superblock is four vectors in [the input's order](crate::matmul::x86), and each lane has 16 weights of one group.
//! The time goes with the number of instructions, so formats that are planes of bits are permuted into that order as
//! they are loaded.

use super::{Interleaved, Method, read_ahead};
use crate::matmul::formats::{Coding, Format, Layout, Plane, SUPERBLOCK};
use crate::matmul::input::{Quantizer, Superblock};
use crate::matmul::x86::word_at;
use crate::simd::{Avx512, Bytes, F32x8};
use bytemuck::{cast, pod_read_unaligned};
use std::arch::x86_64::*;
use std::mem::MaybeUninit;

/// The part that a lane has, and whether it is that part's second lane. It is the input's order.
pub const fn place_of(lane: usize) -> (usize, usize) {
    (lane / 8 * 4 + lane % 4, lane % 8 / 4)
}

/// How one plane gets into lanes.
struct Gather {
    /// For each vector, where two loads of 64 bytes start, and which of their pairs of bytes it takes.
    windows: [[usize; 2]; 4],
    indices: [[u16; 32]; 4],
    rotations: [[u32; 16]; 4],
    mask: u8,
}

impl Gather {
    const fn of<C: Coding>(plane: Option<Plane>) -> Option<Gather> {
        let Some(Plane { starts, shifts, width, to }) = plane else { return None };
        let mask = ((1 << width) - 1) << to;
        let mut gather = Gather { windows: [[0; 2]; 4], indices: [[0; 32]; 4], rotations: [[0; 16]; 4], mask };
        let mut i = 0;
        while i < 4 * 16 {
            let (vector, lane, side) = (i / 16, i % 16, i % 16 / 8);
            let (part, second) = place_of(lane);
            let word = word_at::<C>(true, vector, second);
            let half = 2 * part + word / 4;
            // All four vectors share their loads if they can, and otherwise two do.
            let (first, last) = (starts[8 * side], starts[8 * side + 7]);
            let window = (last + if last + 16 <= first + 64 || vector >= 2 { 16 } else { 8 }).saturating_sub(64);
            let offset = starts[half] + word % 4 * 4 - window;
            assert!(offset.is_multiple_of(2) && offset + 4 <= 64);
            gather.windows[vector][side] = window;
            gather.indices[vector][2 * lane] = (32 * side + offset / 2) as u16;
            gather.indices[vector][2 * lane + 1] = (32 * side + offset / 2 + 1) as u16;
            gather.rotations[vector][lane] = (32 + to - shifts[half]) as u32 % 32;
            i += 1;
        }
        Some(gather)
    }

    #[inline(always)]
    unsafe fn vector(&self, superblock: &[u8], word: usize) -> __m512i {
        let load = |side: usize| pod_read_unaligned(&superblock[self.windows[word][side]..][..64]);
        // SAFETY: the caller has the instructions.
        unsafe {
            let bytes = _mm512_permutex2var_epi16(load(0), cast(self.indices[word]), load(1));
            _mm512_and_si512(_mm512_rolv_epi32(bytes, cast(self.rotations[word])), _mm512_set1_epi8(self.mask as i8))
        }
    }
}

/// A whole superblock's codes, unsigned.
#[inline(always)]
unsafe fn unpack<F: Format>(b: Avx512, superblock: &[u8]) -> [__m512i; 4] {
    let flip = if F::Coding::OFFSET.is_none() { i8::MIN } else { 0 };
    // SAFETY: the caller has the instructions.
    unsafe {
        if let Some(low) = const { &Gather::of::<F::Coding>(F::LAYOUT.planes()[0]) } {
            let mut vectors = [_mm512_setzero_si512(); 4];
            for word in 0..4 {
                vectors[word] = low.vector(superblock, word);
                if let Some(high) = const { &Gather::of::<F::Coding>(F::LAYOUT.planes()[1]) } {
                    vectors[word] = _mm512_or_si512(vectors[word], high.vector(superblock, word));
                }
                if let Layout::Nibbles { table: Some(table), .. } = F::LAYOUT {
                    let table = _mm512_broadcast_i32x4(_mm_xor_si128(cast(table), _mm_set1_epi8(flip)));
                    vectors[word] = _mm512_shuffle_epi8(table, vectors[word]);
                }
            }
            return vectors;
        }
        if let Some(vectors) = super::avx512_codebook::unpack::<F>(b, superblock) {
            return vectors;
        }
        let room = &mut MaybeUninit::uninit();
        let superblock = F::decode(b, superblock, room);
        macro_rules! pairs {
            ($($part:literal)*) => {[$({
                let both = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(F::codes(b, superblock, $part)), F::codes(b, superblock, $part + 4));
                _mm512_xor_si512(both, _mm512_set1_epi8(flip))
            }),*]};
        }
        let [p, q, r, s] = pairs!(0 1 2 3);
        let (pq_low, pq_high) = (_mm512_unpacklo_epi32(p, q), _mm512_unpackhi_epi32(p, q));
        let (rs_low, rs_high) = (_mm512_unpacklo_epi32(r, s), _mm512_unpackhi_epi32(r, s));
        if F::Coding::GROUP == 32 {
            let first = _mm512_setr_epi64(0, 8, 1, 9, 4, 12, 5, 13);
            let second = _mm512_setr_epi64(2, 10, 3, 11, 6, 14, 7, 15);
            return [
                _mm512_permutex2var_epi64(pq_low, first, rs_low),
                _mm512_permutex2var_epi64(pq_low, second, rs_low),
                _mm512_permutex2var_epi64(pq_high, first, rs_high),
                _mm512_permutex2var_epi64(pq_high, second, rs_high),
            ];
        }
        [
            _mm512_unpacklo_epi64(pq_low, rs_low),
            _mm512_unpackhi_epi64(pq_low, rs_low),
            _mm512_unpacklo_epi64(pq_high, rs_high),
            _mm512_unpackhi_epi64(pq_high, rs_high),
        ]
    }
}

/// Gives each lane its group's value, from one vector for each octet.
#[inline(always)]
unsafe fn to_lanes<C: Coding>(octets: [__m256; 2], lanes: __mmask16) -> __m512 {
    let groups = const {
        let (mut groups, mut lane) = ([0; 16], 0);
        while lane < 16 {
            let (part, second) = place_of(lane);
            groups[lane] = ((2 * part + second) * 16 / C::GROUP) as i32;
            lane += 1;
        }
        groups
    };
    // SAFETY: the caller has the instructions.
    unsafe {
        let first = _mm512_castps256_ps512(octets[0]);
        let all = if C::OCTETS == 2 { _mm512_insertf32x8::<1>(first, octets[1]) } else { first };
        _mm512_maskz_permutexvar_ps(lanes, cast(groups), all)
    }
}

pub struct Permuted;

impl<F: Format> Method<Avx512, F> for Permuted {
    const QUANTIZE: Quantizer = <Interleaved as Method<Avx512, F>>::QUANTIZE;

    #[inline(always)]
    fn add_superblock<const TOKENS: usize>(
        b: Avx512,
        bytes: &[u8],
        input: &[Superblock; TOKENS],
        sums: &mut [F32x8; TOKENS],
    ) {
        <Interleaved as Method<_, F>>::add_superblock(b, bytes, input, sums);
    }

    #[inline(always)]
    unsafe fn whole<const TOKENS: usize>(
        b: Avx512,
        mut row: &[u8],
        mut input: *const Superblock,
        stride: usize,
        lead: usize,
    ) -> [F32x8; TOKENS] {
        let last = F::Coding::OCTETS - 1;
        // SAFETY: the caller's promise, and `b` proves the instructions.
        unsafe {
            let (mut sums, mut biased) = ([_mm512_setzero_ps(); TOKENS], [b.splat(0.0); TOKENS]);
            while let Some(superblock) = row.split_off(..F::TYPE.row_bytes(SUPERBLOCK)) {
                read_ahead(superblock, lead);
                let codes = unpack::<F>(b, superblock);
                let scales = [F::scales(b, superblock, 0), F::scales(b, superblock, last)];
                let biases = [F::biases(b, superblock, 0), F::biases(b, superblock, last)];
                for token in 0..TOKENS {
                    let Superblock { codes: values, octets } = &*input.add(token);
                    let mut dots = _mm512_setzero_si512();
                    if F::Coding::OFFSET != Some(0) {
                        // A group that has two lanes starts only one.
                        let lanes = if F::Coding::OCTETS == 2 { 0xFFFF } else { 0x0F0F };
                        dots = cast(to_lanes::<F::Coding>([cast(octets[0].starts), cast(octets[last].starts)], lanes));
                    }
                    let values: [__m512i; 4] = cast(*values);
                    for word in 0..4 {
                        dots = _mm512_dpbusd_epi32(dots, codes[word], values[word]);
                    }
                    let factors =
                        [scales[0] * b.load_eight(&octets[0].scales), scales[1] * b.load_eight(&octets[last].scales)];
                    let factors = to_lanes::<F::Coding>([factors[0].0, factors[1].0], 0xFFFF);
                    sums[token] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(dots), factors, sums[token]);
                    for octet in 0..F::Coding::OCTETS * usize::from(F::Coding::BIASED) {
                        biased[token] = b.mul_add(biases[octet], b.load_eight(&octets[octet].sums), biased[token]);
                    }
                }
                input = input.wrapping_add(stride);
            }
            for token in 0..TOKENS {
                let halves =
                    F32x8(_mm512_castps512_ps256(sums[token])) + F32x8(_mm512_extractf32x8_ps::<1>(sums[token]));
                biased[token] = if F::Coding::BIASED { biased[token] + halves } else { halves };
            }
            biased
        }
    }
}
