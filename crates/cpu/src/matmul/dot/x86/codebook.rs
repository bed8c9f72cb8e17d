//! The method for codebooks, whose entries can be loaded into any lane.
//!
//! A vector has eight weights from each of four groups. An octet of groups is two sets of vectors, chosen so that one
//! shuffle of their sums puts the groups in order.

use super::{Method, add_octet, read_ahead};
use crate::Isa;
use crate::matmul::formats::{ByteCodebook, Coding, Flags, Format, SUPERBLOCK};
use crate::matmul::input::{Grid, Quantizer, Superblock, x86::in_order};
use crate::matmul::x86::{settled, widen};
use crate::simd::{Bytes, F32x8, X86};
use bytemuck::{Zeroable, cast, cast_ref};
use std::arch::x86_64::*;
use std::mem::MaybeUninit;

/// Superblocks whose indices are worked out before any is looked up. One superblock's steps wait for each other too long.
const BATCH: usize = 8;

/// Which eight weights of a superblock a quarter of a vector has.
const fn eight_at<C: Coding>(vector: usize, quarter: usize) -> usize {
    let (set, within) = (vector / (C::GROUP / 8), vector % (C::GROUP / 8));
    let group = set / 2 * 8 + set % 2 * 2 + quarter / 2 * 4 + quarter % 2;
    group * C::GROUP / 8 + within
}

fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
    in_order::<C>(isa, values, grid, superblock, |vector, lane| 2 * eight_at::<C>(vector, lane / 2) + lane % 2);
}

/// A superblock's flags, and its indices, which all lie within the codebook.
struct Decoded {
    flags: __m256i,
    indices: [__m256i; 4],
}

pub struct Codebook;

impl<B: X86, F: Format> Method<B, F> for Codebook {
    const QUANTIZE: Quantizer = quantize::<F::Coding>;

    fn add_superblock<const TOKENS: usize>(_: B, _: &[u8], _: &[Superblock; TOKENS], _: &mut [F32x8; TOKENS]) {
        unreachable!("rows are whole superblocks")
    }

    #[inline(always)]
    unsafe fn whole<const TOKENS: usize>(
        b: B,
        row: &[u8],
        mut input: *const Superblock,
        stride: usize,
        lead: usize,
    ) -> [F32x8; TOKENS] {
        let len = F::TYPE.row_bytes(SUPERBLOCK);
        let mut sums = [b.splat(0.0); TOKENS];
        for batch in row.chunks(BATCH * len) {
            let mut rooms = [const { MaybeUninit::uninit() }; BATCH];
            for (superblock, room) in batch.chunks_exact(len).zip(&mut rooms) {
                read_ahead(superblock, lead);
                // SAFETY: `b` proves the instructions.
                room.write(unsafe { decode::<B, F>(b, superblock) });
            }
            for (superblock, room) in batch.chunks_exact(len).zip(&rooms) {
                // SAFETY: the room has just been filled. The rest is the caller's promise.
                unsafe {
                    add_decoded::<B, F, TOKENS>(b, superblock, room.assume_init_ref(), &*input.cast(), &mut sums)
                };
                input = input.wrapping_add(stride);
            }
        }
        sums
    }
}

// The functions below need AVX2, which `b` proves.

#[inline(always)]
unsafe fn decode<B: X86, F: Format>(b: B, superblock: &[u8]) -> Decoded {
    let [flags, mut indices @ ..] = F::indices(b, superblock);
    let ByteCodebook { dim, codes, flags: kind, .. } = const { F::LAYOUT.codebook() };
    // SAFETY: the caller has the instructions.
    unsafe {
        let last = _mm256_set1_epi16((codes.len() / dim - 1) as i16);
        for i in 0..4 {
            let is_used = i < 16 / dim;
            indices[i] = if is_used { _mm256_and_si256(indices[i], last) } else { Zeroable::zeroed() };
        }
        match kind {
            Flags::Raise(step) => Decoded { flags: _mm256_and_si256(flags, _mm256_set1_epi8(step)), indices },
            _ => Decoded { flags, indices },
        }
    }
}

#[inline(always)]
unsafe fn look_up<B: X86, F: Format>(b: B, decoded: &Decoded, vector: usize) -> __m256i {
    let ByteCodebook { dim, codes, .. } = const { F::LAYOUT.codebook() };
    macro_rules! entries {
            ($($i:literal)*) => {[$({
                let number = (8 * eight_at::<F::Coding>(vector, $i * dim / 8) + $i * dim % 8) / dim;
                // SAFETY: the index lies within the codebook.
                unsafe {
                    let index = (&raw const cast_ref::<_, [u16; 64]>(&decoded.indices)[number]).read_volatile();
                    std::ptr::read_unaligned(codes.as_ptr().add(dim * usize::from(index)).cast())
                }
            }),*]};
        }
    if dim == 8 { b.join_4(entries!(0 1 2 3)) } else { b.join_8(entries!(0 1 2 3 4 5 6 7)) }
}

/// Each weight's byte of flags.
#[inline(always)]
unsafe fn flags_of<C: Coding>(decoded: &Decoded, vector: usize) -> __m256i {
    let byte = |quarter| (eight_at::<C>(vector, quarter) % 16) as i64 * 0x0101_0101_0101_0101;
    // SAFETY: the caller has the instructions.
    unsafe {
        let flags = match C::OCTETS {
            1 => decoded.flags,
            _ => _mm256_broadcastsi128_si256(cast_ref::<_, [__m128i; 2]>(&decoded.flags)[vector / 4]),
        };
        _mm256_shuffle_epi8(flags, _mm256_setr_epi64x(byte(0), byte(1), byte(2), byte(3)))
    }
}

#[inline(always)]
unsafe fn add_decoded<B: X86, F: Format, const TOKENS: usize>(
    b: B,
    superblock: &[u8],
    decoded: &Decoded,
    input: &[Superblock; TOKENS],
    sums: &mut [F32x8; TOKENS],
) {
    let ByteCodebook { flags, largest, .. } = const { F::LAYOUT.codebook() };
    let set_len = F::Coding::GROUP / 8;
    // Otherwise sums are widened after every second vector.
    let is_narrow = F::Coding::GROUP / 2 * largest * 127 <= i16::MAX as usize;
    // SAFETY: the caller has the instructions.
    unsafe {
        let add = |a, b| if is_narrow { _mm256_add_epi16(a, b) } else { _mm256_add_epi32(a, b) };
        let mut sets = [[_mm256_setzero_si256(); 4]; TOKENS];
        macro_rules! pair {
            ($first:expr) => {
                let mut pairs = [_mm256_setzero_si256(); TOKENS];
                vector!(pairs, $first);
                vector!(pairs, $first + 1);
                for token in 0..TOKENS {
                    let set = &mut sets[token][$first / set_len];
                    *set = add(*set, if is_narrow { pairs[token] } else { widen(pairs[token]) });
                }
            };
        }
        macro_rules! vector {
            ($pairs:ident, $vector:expr) => {
                let (mut codes, own) = (look_up::<B, F>(b, decoded, $vector), flags_of::<F::Coding>(decoded, $vector));
                if let Flags::Raise(_) = flags {
                    codes = _mm256_add_epi8(codes, own);
                }
                // A weight's own bit carries into the top one, and no byte is left zero.
                let bits = _mm256_and_si256(own, _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64));
                let signs = _mm256_add_epi8(bits, _mm256_set1_epi64x(0x0140_6070_787C_7E7F));
                for token in 0..TOKENS {
                    let mut values = cast::<_, [__m256i; 8]>(input[token].codes)[$vector];
                    if let Flags::Negate = flags {
                        values = _mm256_sign_epi8(values, signs);
                    }
                    $pairs[token] = settled(_mm256_add_epi16($pairs[token], _mm256_maddubs_epi16(codes, values)));
                }
            };
        }
        macro_rules! octet {
            ($octet:literal) => {
                add_octet!(F, b, superblock, $octet, input, sums, |token, starts| {
                    let [first, last] = [cast(sets[token][2 * $octet]), cast(sets[token][2 * $octet + 1])];
                    let evens = cast(_mm256_shuffle_ps::<0x88>(first, last));
                    let mut totals = add(evens, cast(_mm256_shuffle_ps::<0xDD>(first, last)));
                    if !matches!(flags, Flags::Negate) {
                        assert!(is_narrow, "starts are 16-bit");
                        totals = add(totals, cast(*starts));
                    }
                    F32x8(_mm256_cvtepi32_ps(if is_narrow { widen(totals) } else { totals }))
                })
            };
        }
        pair!(0);
        pair!(2);
        if F::Coding::OCTETS == 2 {
            octet!(0);
        }
        pair!(4);
        pair!(6);
        if F::Coding::OCTETS == 2 {
            octet!(1);
        } else {
            octet!(0);
        }
    }
}
