//! The method for codebooks, whose points can be loaded into any lane.
//!
//! A vector has eight weights from each of four groups. A run of groups is two sets of vectors, chosen so that one
//! shuffle of their sums puts the groups in order.

use super::{Method, add_run};
use crate::Isa;
use crate::matmul::int8::dot::read_ahead;
use crate::matmul::int8::formats::{Book, Coding, Format, Marks, SPAN};
use crate::matmul::int8::grid::Grid;
use crate::matmul::int8::input::Span;
use crate::matmul::int8::x86::avx2::settled;
use crate::matmul::int8::x86::quantize::in_order;
use crate::simd::{Bytes, F32x8};
use bytemuck::{Zeroable, cast, cast_ref};
use std::arch::x86_64::*;
use std::mem::MaybeUninit;

/// Spans whose indices are worked out before any is looked up. One span's steps wait for each other too long.
const BATCH: usize = 8;

/// Which eight weights of a span a quarter of a vector has.
const fn eight_at<C: Coding>(vector: usize, quarter: usize) -> usize {
    let (set, within) = (vector / (C::GROUP / 8), vector % (C::GROUP / 8));
    let group = set / 2 * 8 + set % 2 * 2 + quarter / 2 * 4 + quarter % 2;
    group * C::GROUP / 8 + within
}

pub fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, span: &mut Span) {
    in_order::<C>(isa, values, grid, span, |vector, lane| 2 * eight_at::<C>(vector, lane / 2) + lane % 2);
}

/// A span's marks, and its indices, which all lie within the codebook.
struct Decoded {
    marks: __m256i,
    indices: [__m256i; 4],
}

#[derive(Clone, Copy)]
pub struct Points<B>(pub B);

impl<F: Format, B: Bytes<Codes = __m256i, Eight = F32x8>> Method<F> for Points<B> {
    fn add_span<const TOKENS: usize>(self, _: &[u8], _: &[Span; TOKENS], _: &mut [F32x8; TOKENS]) {
        unreachable!("rows are whole spans")
    }

    #[inline(always)]
    unsafe fn whole_spans<const TOKENS: usize>(
        self,
        spans: &[u8],
        mut input: *const Span,
        stride: usize,
    ) -> [F32x8; TOKENS] {
        let span_bytes = F::TYPE.row_bytes(SPAN);
        let mut sums = [self.0.splat(0.0); TOKENS];
        for batch in spans.chunks(BATCH * span_bytes) {
            let mut rooms = [const { MaybeUninit::uninit() }; BATCH];
            for (span, room) in batch.chunks_exact(span_bytes).zip(&mut rooms) {
                read_ahead(span);
                // SAFETY: the token proves the instructions.
                room.write(unsafe { self.decode::<F>(span) });
            }
            for (span, room) in batch.chunks_exact(span_bytes).zip(&rooms) {
                // SAFETY: the room has just been filled. The rest is the caller's promise.
                unsafe { self.add_decoded::<F, TOKENS>(span, room.assume_init_ref(), &*input.cast(), &mut sums) };
                input = input.wrapping_add(stride);
            }
        }
        sums
    }
}

#[inline(always)]
fn book<F: Format>() -> Book {
    F::BOOK.expect("the method was chosen for it")
}

// These need AVX2, which the token proves.
impl<B: Bytes<Codes = __m256i, Eight = F32x8>> Points<B> {
    #[inline(always)]
    unsafe fn decode<F: Format>(self, span: &[u8]) -> Decoded {
        let [marks, mut indices @ ..] = F::points(self.0, span);
        // SAFETY: the caller has the instructions.
        unsafe {
            let last = _mm256_set1_epi16((book::<F>().codes.len() / book::<F>().dim - 1) as i16);
            for i in 0..4 {
                let is_used = i < 16 / book::<F>().dim;
                indices[i] = if is_used { _mm256_and_si256(indices[i], last) } else { Zeroable::zeroed() };
            }
            match book::<F>().marks {
                Marks::Raise(step) => Decoded { marks: _mm256_and_si256(marks, _mm256_set1_epi8(step)), indices },
                _ => Decoded { marks, indices },
            }
        }
    }

    #[inline(always)]
    unsafe fn look_up<F: Format>(self, decoded: &Decoded, vector: usize) -> __m256i {
        let Book { dim, codes, .. } = book::<F>();
        macro_rules! points {
            ($($i:literal)*) => {[$({
                let number = (8 * eight_at::<F::Coding>(vector, $i * dim / 8) + $i * dim % 8) / dim;
                // SAFETY: the index lies within the codebook.
                unsafe {
                    let index = (&raw const cast_ref::<_, [u16; 64]>(&decoded.indices)[number]).read_volatile();
                    std::ptr::read_unaligned(codes.as_ptr().add(dim * usize::from(index)).cast())
                }
            }),*]};
        }
        if dim == 8 { self.0.join_4(points!(0 1 2 3)) } else { self.0.join_8(points!(0 1 2 3 4 5 6 7)) }
    }

    /// Each weight's byte of marks.
    #[inline(always)]
    unsafe fn marks<C: Coding>(self, decoded: &Decoded, vector: usize) -> __m256i {
        let byte = |quarter| (eight_at::<C>(vector, quarter) % 16) as i64 * 0x0101_0101_0101_0101;
        // SAFETY: the caller has the instructions.
        unsafe {
            let marks = match C::RUNS {
                1 => decoded.marks,
                _ => _mm256_broadcastsi128_si256(cast_ref::<_, [__m128i; 2]>(&decoded.marks)[vector / 4]),
            };
            _mm256_shuffle_epi8(marks, _mm256_setr_epi64x(byte(0), byte(1), byte(2), byte(3)))
        }
    }

    #[inline(always)]
    unsafe fn add_decoded<F: Format, const TOKENS: usize>(
        self,
        span: &[u8],
        decoded: &Decoded,
        input: &[Span; TOKENS],
        sums: &mut [F32x8; TOKENS],
    ) {
        let Book { marks, largest, .. } = book::<F>();
        let set_len = F::Coding::GROUP / 8;
        // Otherwise sums are widened after every second vector.
        let is_narrow = F::Coding::GROUP / 2 * largest * 127 <= i16::MAX as usize;
        // SAFETY: the caller has the instructions.
        unsafe {
            let add = |a, b| if is_narrow { _mm256_add_epi16(a, b) } else { _mm256_add_epi32(a, b) };
            let widen = |pairs| _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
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
                    let (mut codes, own) =
                        (self.look_up::<F>(decoded, $vector), self.marks::<F::Coding>(decoded, $vector));
                    if let Marks::Raise(_) = marks {
                        codes = _mm256_add_epi8(codes, own);
                    }
                    // A weight's own bit carries into the top one, and no byte is left zero.
                    let bits = _mm256_and_si256(own, _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64));
                    let signs = _mm256_add_epi8(bits, _mm256_set1_epi64x(0x0140_6070_787C_7E7F));
                    for token in 0..TOKENS {
                        let mut values = cast::<_, [__m256i; 8]>(input[token].codes)[$vector];
                        if let Marks::Negate = marks {
                            values = _mm256_sign_epi8(values, signs);
                        }
                        $pairs[token] = settled(_mm256_add_epi16($pairs[token], _mm256_maddubs_epi16(codes, values)));
                    }
                };
            }
            macro_rules! run {
                ($run:literal) => {
                    add_run::<F, _, TOKENS>(
                        self.0,
                        span,
                        $run,
                        input,
                        sums,
                        #[inline(always)]
                        |token| {
                            let [first, last] = [cast(sets[token][2 * $run]), cast(sets[token][2 * $run + 1])];
                            let evens = cast(_mm256_shuffle_ps::<0x88>(first, last));
                            let mut totals = add(evens, cast(_mm256_shuffle_ps::<0xDD>(first, last)));
                            if !matches!(marks, Marks::Negate) {
                                assert!(is_narrow, "starts are 16-bit");
                                totals = add(totals, cast(input[token].runs[$run].starts));
                            }
                            F32x8(_mm256_cvtepi32_ps(if is_narrow { widen(totals) } else { totals }))
                        },
                    );
                };
            }
            pair!(0);
            pair!(2);
            if F::Coding::RUNS == 2 {
                run!(0);
            }
            pair!(4);
            pair!(6);
            if F::Coding::RUNS == 2 {
                run!(1);
            } else {
                run!(0);
            }
        }
    }
}
