//! Loads into runs of registers, and a way to keep the compiler from needing more than there are.
//!
//! One instruction fills up to four neighbouring registers and moves its pointer. With the intrinsics for that, the
//! compiler copies each vector to another register.

use crate::simd::F32x4;
use bytemuck::{Zeroable, cast};
use std::arch::aarch64::*;
use std::arch::asm;

macro_rules! loader {
    ($name:ident, $count:literal, $list:literal: $($index:tt $register:tt)*) => {
        /// # Safety
        /// The cursor is good for these vectors, which it is moved past.
        #[inline(always)]
        pub unsafe fn $name<T>(cursor: &mut *const T) -> [int8x16_t; $count] {
            let mut vectors = [int8x16_t::zeroed(); $count];
            // SAFETY: the caller's promise.
            unsafe {
                asm!(
                    concat!("ld1 {{", $list, "}}, [{}], #{}"),
                    inout(reg) *cursor, const 16 * $count, $(lateout($register) vectors[$index],)*
                    options(readonly, nostack, preserves_flags),
                );
            }
            vectors
        }
    };
}

loader!(load_v0_to_v3, 4, "v0.16b-v3.16b": 0 "v0" 1 "v1" 2 "v2" 3 "v3");
loader!(load_v4_to_v6, 3, "v4.16b-v6.16b": 0 "v4" 1 "v5" 2 "v6");
loader!(load_v20_to_v23, 4, "v20.16b-v23.16b": 0 "v20" 1 "v21" 2 "v22" 3 "v23");
loader!(load_v24_to_v27, 4, "v24.16b-v27.16b": 0 "v24" 1 "v25" 2 "v26" 3 "v27");
loader!(load_v28_to_v31, 4, "v28.16b-v31.16b": 0 "v28" 1 "v29" 2 "v30" 3 "v31");

/// Vector `index` from `start`. The compiler neither moves this load past an `asm!` nor pairs it with another.
///
/// # Safety
/// The vector is there, and aligned.
#[inline(always)]
pub unsafe fn load<T>(start: *const T, index: usize) -> int8x16_t {
    // SAFETY: the caller's promise.
    unsafe { start.cast::<int8x16_t>().add(index).read_volatile() }
}

/// The low halves of two vectors, and their high halves.
#[inline(always)]
pub fn zip_halves<T: bytemuck::Pod>(a: T, b: T) -> [T; 2] {
    let (low, high): (uint64x2_t, uint64x2_t);
    // SAFETY: the instructions are part of NEON, and touch only registers. The compiler would copy and then insert.
    unsafe {
        asm!(
            "zip1 {low:v}.2d, {a:v}.2d, {b:v}.2d",
            "zip2 {high:v}.2d, {a:v}.2d, {b:v}.2d",
            low = out(vreg) low, high = lateout(vreg) high,
            a = in(vreg) cast::<_, uint64x2_t>(a), b = in(vreg) cast::<_, uint64x2_t>(b),
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    cast([low, high])
}

#[inline(always)]
pub fn transpose([a, b, c, d]: [float32x4_t; 4]) -> [float32x4_t; 4] {
    // SAFETY: the target has NEON.
    unsafe {
        let (low, high) =
            (zip_halves(vzip1q_f32(a, b), vzip1q_f32(c, d)), zip_halves(vzip2q_f32(a, b), vzip2q_f32(c, d)));
        [low[0], low[1], high[0], high[1]]
    }
}

/// Has the sum finished before any later load starts.
#[inline(always)]
pub fn settled(mut sum: F32x4) -> F32x4 {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {:v} */", inout(vreg) sum.0, options(nostack, preserves_flags)) };
    sum
}

/// Runs the block for each index below `$count`, which is at most four, so that what it indexes stays in registers.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:block) => {
        unrolled!(@ $index ($count) $body 0 1 2 3)
    };
    (@ $index:ident $count:tt $body:block $($value:literal)*) => {#[allow(unused_parens)] {$(
        if $count > $value {
            // The remainder tells the compiler's lints that no index is too large.
            let $index: usize = $value % usize::max($count, 1);
            $body
        }
    )*}};
}
pub(crate) use unrolled;
