//! The loops of [`Tile`], [`Gemv`] and `widen`. Those that take only some operands say whether they have done the work.

use super::Neon32;
use crate::View;
use crate::matmul::float::gemv::{Gemv, STREAMS, step_count};
use crate::matmul::float::tile::Tile;
use half::f16;
use rggml_quant::Type;
use std::arch::asm;
use std::array::from_fn;

/// Runs the line, in which `\r` is each of these numbers in turn.
macro_rules! for_each {
    ($numbers:literal: $line:literal) => {
        lines!(concat!(".irp r, ", $numbers), $line, ".endr")
    };
}

/// The bits of `fpscr` that say that a subnormal operand or result was taken for zero.
const FLUSHED: u32 = 1 << 7 | 1 << 3;

impl Neon32 {
    /// Runs `body`, and says whether it may have flushed anything. The app's flags stay as they were.
    #[inline(always)]
    fn flushes(self, body: impl FnOnce()) -> bool {
        let (before, after): (u32, u32);
        // SAFETY: only the cumulative flags change.
        unsafe {
            asm!("vmrs {0}, fpscr", "bic {1}, {0}, #{2}", "vmsr fpscr, {1}", out(reg) before, out(reg) _, const FLUSHED, options(nostack));
            body();
            asm!("vmrs {}, fpscr", "vmsr fpscr, {}", out(reg) after, in(reg) before, options(nostack));
        }
        after & FLUSHED != 0
    }

    /// If it meets a subnormal, it stores nothing. The portable tile then gives the other sums the same bits.
    ///
    /// # Safety
    /// As for [`Tile::multiply`].
    pub unsafe fn multiply_tile(self, tile: &Tile) -> bool {
        // SAFETY: the caller's promise.
        !self.flushes(|| unsafe { self.store_tile_unless_flushed(tile) })
    }

    #[inline(always)]
    unsafe fn store_tile_unless_flushed(self, tile: &Tile) {
        // A row's sums are two registers, and its input passes through one half of another.
        macro_rules! kernel {
            ($($row:ident $offset:literal $low:literal $high:literal $input:literal $next:literal),*) => {
                neon!(
                    for_each!("4,5,6,7,8,9,10,11,12,13,14,15": r"vmov.i32 q\r, #0"),
                    "2:",
                    "vld1.32 {{q2, q3}}, [{panel}]!",
                    "vld1.32 {{d0[]}}, [{a}], {step}",
                    "vld1.32 {{d1[]}}, [{b}], {step}",
                    "vld1.32 {{d2[]}}, [{c}], {step}",
                    "vld1.32 {{d3[]}}, [{d}], {step}",
                    "subs {left}, {left}, #1",
                    $(
                        concat!("vmla.f32 ", $low, ", q2, ", $input, "[0]"),
                        concat!("vmla.f32 ", $high, ", q3, ", $input, "[0]"),
                        $next,
                    )*
                    "bne 2b",
                    $(concat!("ldr {", stringify!($row), "}, [{outputs}, #", $offset, "]"),)*
                    // A repeated row must find what was there before, so every load comes before any store.
                    "cmp {add}, #0",
                    "beq 3f",
                    $(
                        concat!("vld1.32 {{q0, q1}}, [{", stringify!($row), "}]"),
                        concat!("vadd.f32 ", $low, ", ", $low, ", q0"),
                        concat!("vadd.f32 ", $high, ", ", $high, ", q1"),
                    )*
                    "3:",
                    "vmrs {left}, fpscr",
                    "tst {left}, #{flushed}",
                    "bne 4f",
                    $(concat!("vst1.32 {{", $low, ", ", $high, "}}, [{", stringify!($row), "}]"),)*
                    "4:";
                    flushed = const FLUSHED,
                    $($row = inout(reg) tile.inputs[$offset / 4] => _,)*
                    panel = inout(reg) tile.panel => _, left = inout(reg) tile.depth => _, step = in(reg) 4 * tile.step,
                    outputs = in(reg) &tile.outputs, add = in(reg) usize::from(tile.accumulate),
                )
            };
        }
        assert!(tile.depth > 0);
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe {
            kernel!(
                a 0 "q4" "q5" "d0" "vld1.32 {{d0[]}}, [{e}], {step}",
                b 4 "q6" "q7" "d1" "vld1.32 {{d1[]}}, [{f}], {step}",
                c 8 "q8" "q9" "d2" "",
                d 12 "q10" "q11" "d3" "",
                e 16 "q12" "q13" "d0" "",
                f 20 "q14" "q15" "d1" ""
            )
        }
    }

    /// # Safety
    /// As for [`Gemv::dot_rows`], which has checked the matrix.
    pub unsafe fn dot_rows(self, gemv: &Gemv) -> bool {
        let (matrix, len) = (gemv.matrix, gemv.matrix.row_len());
        if !matches!(matrix.ty(), Type::F16 | Type::F32) || !len.is_multiple_of(8) {
            return false;
        }
        // SAFETY: the caller's promise.
        unsafe {
            if self.flushes(|| for_each_four(gemv, |rows, input| self.dot_four(matrix.ty(), rows, input, len))) {
                for_each_four(gemv, |rows, input| rows.map(|row| dot_with_subnormals(matrix.ty(), row, input, len)));
            }
        }
        true
    }

    /// Eight columns at a time.
    #[inline(always)]
    unsafe fn dot_four(self, ty: Type, [a, b, c, d]: [*const u8; 4], input: *const f32, len: usize) -> [f32; 4] {
        let mut sums = [0.0; 4];
        macro_rules! kernel {
            ($($load:expr),*; $($last_load:expr),*) => {
                neon!(
                    for_each!("8,9,10,11,12,13,14,15": r"vmov.i32 q\r, #0"),
                    "2:",
                    "vld1.32 {{q0, q1}}, [{input}]!",
                    $($load,)*
                    "vmla.f32 q8, q4, q0",
                    "vmla.f32 q9, q5, q1",
                    "vmla.f32 q10, q6, q0",
                    "vmla.f32 q11, q7, q1",
                    $($last_load,)*
                    "subs {left}, {left}, #8",
                    "vmla.f32 q12, q4, q0",
                    "vmla.f32 q13, q5, q1",
                    "vmla.f32 q14, q6, q0",
                    "vmla.f32 q15, q7, q1",
                    "bne 2b",
                    "vadd.f32 q0, q8, q9",
                    "vadd.f32 q1, q10, q11",
                    "vadd.f32 q2, q12, q13",
                    "vadd.f32 q3, q14, q15",
                    "vpadd.f32 d0, d0, d1",
                    "vpadd.f32 d2, d2, d3",
                    "vpadd.f32 d4, d4, d5",
                    "vpadd.f32 d6, d6, d7",
                    "vpadd.f32 d0, d0, d2",
                    "vpadd.f32 d1, d4, d6",
                    "vst1.32 {{q0}}, [{sums}]";
                    a = inout(reg) a => _, b = inout(reg) b => _, c = inout(reg) c => _, d = inout(reg) d => _,
                    input = inout(reg) input => _, left = inout(reg) len => _, sums = in(reg) &mut sums,
                )
            };
        }
        macro_rules! widen {
            () => {
                lines!("vcvt.f32.f16 q4, d4", "vcvt.f32.f16 q5, d5", "vcvt.f32.f16 q6, d6", "vcvt.f32.f16 q7, d7")
            };
        }
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe {
            match ty {
                Type::F16 => kernel!(
                    "vld1.16 {{q2}}, [{a}]!", "vld1.16 {{q3}}, [{b}]!", widen!(), "vld1.16 {{q2}}, [{c}]!", "vld1.16 {{q3}}, [{d}]!";
                    widen!()
                ),
                _ => kernel!(
                    "vld1.32 {{q4, q5}}, [{a}]!", "vld1.32 {{q6, q7}}, [{b}]!";
                    "vld1.32 {{q4, q5}}, [{c}]!", "vld1.32 {{q6, q7}}, [{d}]!"
                ),
            }
        }
        sums
    }

    /// # Safety
    /// As for [`Gemv::blend_rows`], which has checked the matrix.
    pub unsafe fn blend_rows(self, gemv: &Gemv) -> bool {
        let (matrix, [len, rows, ..]) = (gemv.matrix, gemv.matrix.shape());
        if matrix.ty() != Type::F16 || !len.is_multiple_of(32) {
            return false;
        }
        let of_stream =
            |stream| stream * step_count(rows) + gemv.steps.start..rows.min(stream * step_count(rows) + gemv.steps.end);
        for rows in (0..STREAMS).map(of_stream).filter(|rows| !rows.is_empty()) {
            for (input, output) in gemv.inputs[..gemv.count].iter().zip(gemv.outputs) {
                for column in (0..len).step_by(32) {
                    // SAFETY: the caller's promise, and `self` proves the instructions.
                    unsafe {
                        neon!(
                            for_each!("8,9,10,11,12,13,14,15": r"vmov.i32 q\r, #0"),
                            "2:",
                            "vld1.16 {{q2, q3}}, [{row}]!",
                            "vld1.32 {{d0[]}}, [{share}]!",
                            "vcvt.f32.f16 q4, d4",
                            "vcvt.f32.f16 q5, d5",
                            "vcvt.f32.f16 q6, d6",
                            "vcvt.f32.f16 q7, d7",
                            "vld1.16 {{q2, q3}}, [{row}], {gap}",
                            "vmla.f32 q8, q4, d0[0]",
                            "vmla.f32 q9, q5, d0[0]",
                            "vmla.f32 q10, q6, d0[0]",
                            "vmla.f32 q11, q7, d0[0]",
                            "vcvt.f32.f16 q4, d4",
                            "vcvt.f32.f16 q5, d5",
                            "vcvt.f32.f16 q6, d6",
                            "vcvt.f32.f16 q7, d7",
                            "subs {left}, {left}, #1",
                            "vmla.f32 q12, q4, d0[0]",
                            "vmla.f32 q13, q5, d0[0]",
                            "vmla.f32 q14, q6, d0[0]",
                            "vmla.f32 q15, q7, d0[0]",
                            "bne 2b",
                            ".irp r, 8,9,10,11,12,13,14,15",
                            "vld1.32 {{q0}}, [{out}]",
                            r"vadd.f32 q0, q0, q\r",
                            "vst1.32 {{q0}}, [{out}]!",
                            ".endr";
                            row = inout(reg) matrix.row_ptr([rows.start, 0, 0]).add(2 * column) => _,
                            gap = in(reg) matrix.strides()[1].wrapping_sub(32), share = inout(reg) input.add(rows.start) => _,
                            left = inout(reg) rows.len() => _, out = inout(reg) output.add(column) => _,
                        )
                    }
                }
            }
        }
        true
    }

    /// Whether [`Neon32::widen`] takes a matrix that is loadable.
    pub fn widens(self, matrix: &View) -> bool {
        matrix.ty() == Type::F16 && matrix.row_len().is_multiple_of(8)
    }

    /// # Safety
    /// It takes the matrix, and `out` has room for its rows, `stride` elements apart.
    pub unsafe fn widen(self, matrix: &View, out: *mut f32, stride: usize) {
        for row in 0..matrix.shape()[1] {
            // SAFETY: the caller's promise, and `self` proves the instructions.
            unsafe {
                neon!(
                    "2:",
                    "vld1.16 {{q2}}, [{from}]!",
                    "subs {left}, {left}, #8",
                    "vcvt.f32.f16 q0, d4",
                    "vcvt.f32.f16 q1, d5",
                    "vst1.32 {{q0, q1}}, [{to}]!",
                    "bne 2b";
                    from = inout(reg) matrix.row_ptr([row, 0, 0]) => _, to = inout(reg) out.add(row * stride) => _,
                    left = inout(reg) matrix.row_len() => _,
                )
            }
        }
    }
}

/// Stores what `dot` gives for each step's rows and each input.
#[inline(always)]
unsafe fn for_each_four(gemv: &Gemv, dot: impl Fn([*const u8; STREAMS], *const f32) -> [f32; STREAMS]) {
    // The last streams may overlap the ones before them, and store the same sums again.
    let rows = gemv.matrix.shape()[1];
    let firsts: [_; STREAMS] = from_fn(|stream| (stream * step_count(rows)).min(rows - step_count(rows)));
    for step in gemv.steps.clone() {
        let starts = firsts.map(|first| gemv.matrix.row_ptr([first + step, 0, 0]).cast_const());
        for (&input, output) in gemv.inputs[..gemv.count].iter().zip(gemv.outputs) {
            for (first, sum) in firsts.into_iter().zip(dot(starts, input)) {
                // SAFETY: the caller's promise.
                unsafe { output.add(first + step).write_unaligned(sum) };
            }
        }
    }
}

/// One row of [`Neon32::dot_four`], with its roundings, so that a result does not depend on its neighbours.
#[cold]
unsafe fn dot_with_subnormals(ty: Type, row: *const u8, input: *const f32, len: usize) -> f32 {
    let mut sums = [0.0; 8];
    for i in 0..len {
        // SAFETY: the caller's promise.
        sums[i % 8] += unsafe {
            let weight = match ty {
                Type::F16 => row.cast::<f16>().add(i).read_unaligned().to_f32(),
                _ => row.cast::<f32>().add(i).read_unaligned(),
            };
            weight * input.add(i).read_unaligned()
        };
    }
    let [a, b, c, d]: [f32; 4] = from_fn(|lane| sums[lane] + sums[lane + 4]);
    (a + b) + (c + d)
}
