//! NEON instructions that stay where they are written, for kernels that are ordered by hand.
//!
//! The little cores issue in order, so a result must not be needed by the next few instructions. The compiler orders
//! for the big ones, but it moves no `asm!` that is not `pure`. It still chooses the registers.

use super::Products;
use crate::simd::{Dotprod, Unaligned};
use bytemuck::cast;
use std::arch::aarch64::*;
use std::arch::asm;

/// Each instruction names its own lanes.
pub type Vector = int8x16_t;

/// `{out}` is the result. An argument in brackets is what that register held before.
macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident $(<$constant:ident>)? ($([$out:ident],)? $($input:ident),*) = $text:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<$(const $constant: u32)?>($($out: Vector,)? $($input: Vector),*) -> Vector {
            instructions!(@ $text, [$($out)?] $($input = in(vreg) $input,)* $($constant = const $constant,)?)
        }
    )*};
    (@ $text:literal, [$($start:ident)?] $($operands:tt)*) => {{
        let result;
        // SAFETY: the instruction is part of NEON, and touches only registers.
        unsafe { instructions!(@asm $text, result [$($start)?] $($operands)*) };
        result
    }};
    (@asm $text:literal, $result:ident [] $($operands:tt)*) => {
        asm!($text, out = lateout(vreg) $result, $($operands)* options(nomem, nostack, preserves_flags))
    };
    (@asm $text:literal, $result:ident [$start:ident] $($operands:tt)*) => {
        asm!($text, out = inlateout(vreg) $start => $result, $($operands)* options(nomem, nostack, preserves_flags))
    };
}

instructions! {
    and(a, b) = "and {out:v}.16b, {a:v}.16b, {b:v}.16b";
    xor(a, b) = "eor {out:v}.16b, {a:v}.16b, {b:v}.16b";
    not(a) = "mvn {out:v}.16b, {a:v}.16b";
    /// All ones in the bytes where the two share a bit.
    test_bytes(a, b) = "cmtst {out:v}.16b, {a:v}.16b, {b:v}.16b";
    /// Takes the bits of `mask` from `a`.
    insert([into], a, mask) = "bit {out:v}.16b, {a:v}.16b, {mask:v}.16b";
    shift_bytes_down<BY>(a) = "ushr {out:v}.16b, {a:v}.16b, #{BY}";
    shift_signed_bytes_down<BY>(a) = "sshr {out:v}.16b, {a:v}.16b, #{BY}";
    shift_bytes_up<BY>(a) = "shl {out:v}.16b, {a:v}.16b, #{BY}";
    /// Each byte keeps the bits that the shift leaves empty.
    insert_shifted_down<BY>([into], a) = "sri {out:v}.16b, {a:v}.16b, #{BY}";
    insert_shifted_up<BY>([into], a) = "sli {out:v}.16b, {a:v}.16b, #{BY}";
    add_byte_product([sum], a, b) = "mla {out:v}.16b, {a:v}.16b, {b:v}.16b";
    add_bytes(a, b) = "add {out:v}.16b, {a:v}.16b, {b:v}.16b";
    subtract_bytes(a, b) = "sub {out:v}.16b, {a:v}.16b, {b:v}.16b";
    multiply_bytes(a, b) = "mul {out:v}.16b, {a:v}.16b, {b:v}.16b";
    /// An index over 15 gives a zero.
    pick(bytes, indices) = "tbl {out:v}.16b, {{{bytes:v}.16b}}, {indices:v}.16b";

    zip_low_words(a, b) = "zip1 {out:v}.4s, {a:v}.4s, {b:v}.4s";
    zip_high_words(a, b) = "zip2 {out:v}.4s, {a:v}.4s, {b:v}.4s";
    low_halves(a, b) = "zip1 {out:v}.2d, {a:v}.2d, {b:v}.2d";
    high_halves(a, b) = "zip2 {out:v}.2d, {a:v}.2d, {b:v}.2d";

    add_pairs(a, b) = "addp {out:v}.4s, {a:v}.4s, {b:v}.4s";
    subtract_words(a, b) = "sub {out:v}.4s, {a:v}.4s, {b:v}.4s";
    shift_words_up<BY>(a) = "shl {out:v}.4s, {a:v}.4s, #{BY}";
    add_shifted_down<BY>([sum], a) = "ssra {out:v}.4s, {a:v}.4s, #{BY}";
    multiply_words(a, b) = "mul {out:v}.4s, {a:v}.4s, {b:v}.4s";
    add_product([sum], a, b) = "mla {out:v}.4s, {a:v}.4s, {b:v}.4s";
    add_product_by_first([sum], a, b) = "mla {out:v}.4s, {a:v}.4s, {b:v}.s[0]";

    to_floats(a) = "scvtf {out:v}.4s, {a:v}.4s";
    widen_low_f16(a) = "fcvtl {out:v}.4s, {a:v}.4h";
    add_floats(a, b) = "fadd {out:v}.4s, {a:v}.4s, {b:v}.4s";
    add_float_pairs(a, b) = "faddp {out:v}.4s, {a:v}.4s, {b:v}.4s";
    subtract_floats(a, b) = "fsub {out:v}.4s, {a:v}.4s, {b:v}.4s";
    multiply_floats(a, b) = "fmul {out:v}.4s, {a:v}.4s, {b:v}.4s";
    multiply_floats_by_first(a, b) = "fmul {out:v}.4s, {a:v}.4s, {b:v}.s[0]";
    add_float_product_by_first([sum], a, b) = "fmla {out:v}.4s, {a:v}.4s, {b:v}.s[0]";
    add_float_product([sum], a, b) = "fmla {out:v}.4s, {a:v}.4s, {b:v}.4s";
    subtract_float_product([sum], a, b) = "fmls {out:v}.4s, {a:v}.4s, {b:v}.4s";
}

/// Adds to each word the dot product of its bytes in `a` and `b`.
#[inline(always)]
pub fn add_dots(_: Dotprod, mut sum: Vector, a: Vector, b: Vector) -> Vector {
    // SAFETY: the first argument proves the instruction, which touches only registers.
    unsafe {
        asm!(
            ".arch_extension dotprod",
            "sdot {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sum, in(vreg) a, in(vreg) b, options(nomem, nostack, preserves_flags),
        );
    }
    sum
}

/// The same with one word of `b` for every lane.
#[inline(always)]
pub fn add_dots_with_word(p: Dotprod, sum: Vector, a: Vector, b: Vector, word: usize) -> Vector {
    cast(match word {
        0 => p.by_word::<0>(cast(sum), a, b),
        1 => p.by_word::<1>(cast(sum), a, b),
        2 => p.by_word::<2>(cast(sum), a, b),
        _ => p.by_word::<3>(cast(sum), a, b),
    })
}

/// Adds one byte of each word, with its sign.
#[inline(always)]
pub fn add_byte_of_words(p: Dotprod, sum: Vector, words: Vector, byte: usize) -> Vector {
    add_dots_with_word(p, sum, words, cast([1u32, 1 << 8, 1 << 16, 1 << 24]), byte)
}

/// Vector `i` of the result has word `i` of each.
#[inline(always)]
pub fn transpose_words([a, b, c, d]: [Vector; 4]) -> [Vector; 4] {
    let ([p, q], [r, s]) = ([zip_low_words(a, b), zip_low_words(c, d)], [zip_high_words(a, b), zip_high_words(c, d)]);
    [low_halves(p, q), high_halves(p, q), low_halves(r, s), high_halves(r, s)]
}

/// The 16 bytes at `offset`. Such a load is neither moved nor paired with another.
#[inline(always)]
pub fn load(bytes: &[u8], offset: usize) -> Vector {
    // SAFETY: the slice has them.
    unsafe { bytes[offset..offset + 16].as_ptr().cast::<Unaligned<Vector>>().read_volatile().0 }
}

/// The same for eight bytes, to an integer register.
#[inline(always)]
pub fn load_long(bytes: &[u8], offset: usize) -> u64 {
    // SAFETY: the slice has them.
    unsafe { bytes[offset..offset + 8].as_ptr().cast::<Unaligned<u64>>().read_volatile().0 }
}

/// A load that stays in its place, and is made again rather than kept in a register.
#[inline(always)]
pub fn fetch(vector: &Vector) -> Vector {
    // SAFETY: it is a reference.
    unsafe { std::ptr::from_ref(vector).read_volatile() }
}

/// The same for one word, with zeros in the other lanes.
#[inline(always)]
pub fn fetch_word(word: &i32) -> Vector {
    // SAFETY: it is a reference, and the target has NEON.
    cast(unsafe { vsetq_lane_s32::<0>(std::ptr::from_ref(word).read_volatile(), vdupq_n_s32(0)) })
}

/// The same for eight bytes.
#[inline(always)]
pub fn fetch_half(bytes: &[i8; 8]) -> Vector {
    // SAFETY: it is a reference, and the target has NEON.
    unsafe { vcombine_s8(std::ptr::from_ref(bytes).cast::<Unaligned<int8x8_t>>().read_volatile().0, vdup_n_s8(0)) }
}

#[inline(always)]
pub fn fetch_four(bytes: &[i8; 4]) -> Vector {
    // SAFETY: it is a reference, and the target has NEON.
    cast(unsafe {
        vsetq_lane_f32::<0>(std::ptr::from_ref(bytes).cast::<Unaligned<f32>>().read_volatile().0, vdupq_n_f32(0.0))
    })
}

/// A load, which spares the vector units.
#[inline(always)]
pub fn zero() -> Vector {
    static ZERO: [u8; 16] = [0; 16];
    load(&ZERO, 0)
}

/// The word, with zeros above it.
#[inline(always)]
pub fn from_word(word: u64) -> Vector {
    let vector;
    // SAFETY: it touches only registers.
    unsafe { asm!("fmov {:d}, {}", lateout(vreg) vector, in(reg) word, options(nomem, nostack, preserves_flags)) };
    vector
}

#[inline(always)]
pub fn with_high_half(mut vector: Vector, word: u64) -> Vector {
    // SAFETY: it touches only registers.
    unsafe { asm!("mov {:v}.d[1], {}", inout(vreg) vector, in(reg) word, options(nomem, nostack, preserves_flags)) };
    vector
}

/// Has the integer units' work on the word done by here. Among vector instructions, each of theirs holds up a little core.
#[inline(always)]
pub fn ready(mut word: u64) -> u64 {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {} */", inout(reg) word, options(nomem, nostack, preserves_flags)) };
    word
}

pub const fn filled(word: i32) -> Vector {
    // SAFETY: both are 16 plain bytes.
    unsafe { std::mem::transmute([word; 4]) }
}
