//! Ways to keep the compiler to the loads, the order and the registers that a kernel needs.

use crate::simd::F32x4;
use bytemuck::cast;
use std::arch::aarch64::*;
use std::arch::asm;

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
pub fn transpose(rows: [float32x4_t; 4]) -> [float32x4_t; 4] {
    cast(super::in_order::transpose_words(cast(rows)))
}

/// Has the sum finished before any later load starts.
#[inline(always)]
pub fn settled(mut sum: F32x4) -> F32x4 {
    // SAFETY: it is only a comment.
    unsafe { asm!("/* {:v} */", inout(vreg) sum.0, options(nostack, preserves_flags)) };
    sum
}

/// Runs the block for each index below `$count`, which is at most four, so that what it indexes stays in registers.
/// The lints cannot see that the last turn skips what it would load for a next one.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:block) => {
        unrolled!(@ $index ($count) $body 0 1 2 3)
    };
    (@ $index:ident $count:tt $body:block $($value:literal)*) => {#[allow(unused_parens, unused_assignments)] {$(
        if $count > $value {
            // The remainder tells the compiler's lints that no index is too large.
            let $index: usize = $value % usize::max($count, 1);
            $body
        }
    )*}};
}
pub(crate) use unrolled;

/// An array of the expression for each index. The compiler may leave a call of `map` in a loop, and then spills everything.
macro_rules! each_of_four {
    ($index:ident => $value:expr) => {
        $crate::matmul::arm::registers::each_of_four!(@ $index $value, 0 1 2 3)
    };
    (@ $index:ident $value:expr, $($number:literal)*) => {
        [$({
            let $index: usize = $number;
            $value
        }),*]
    };
}
pub(crate) use each_of_four;
