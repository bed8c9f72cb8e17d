//! Outer products of codes, for a vector of tokens by two of rows. Tiles 0 and 1 hold integers, and 2 and 3 their sums.
//!
//! ```text
//! for each run:
//!     dots = 256 * Σ tokens ⊗ high bytes + Σ tokens ⊗ low bytes          in i32
//!     sums += row_scale * (dots * token_scale)
//!     for each bias:  sums += token_sum ⊗ bias
//!     or, for whole minimums:  sums += unit * (Σ token_sum ⊗ minimum * token_scale)          the inner sum is exact
//! ```
//!
//! These round where NEON's tiles do. Both sides are streams of lines, a panel after the other:
//!
//! ```text
//! a run of rows     | high bytes, if any | low bytes | scale | biases | unit, for minimums  |      a line is two vectors
//! a run of tokens                        | codes     | scale | sums   | the scale again     |      a line is one
//! ```

use super::Unit;

/// No size is zero, but for `biases`.
pub struct ByteProduct<'a> {
    pub rows: *const f32,
    pub row_count: usize,
    pub tokens: *const f32,
    /// For each token.
    pub outputs: &'a [*mut f32],
    pub runs: usize,
    /// The lines of a run's codes, a multiple of four.
    pub words: usize,
    pub has_high_bytes: bool,
    pub biases: usize,
    /// Whether the biases and the tokens' sums are whole numbers.
    pub has_minimums: bool,
    pub add: bool,
}

/// Loads four lines of tokens from `z0` on, and four of rows from `z4` on.
macro_rules! load_codes {
    ("sme") => {
        load_codes!(0 1 2 3; 4 0, 5 1, 6 2, 7 3, 8 4, 9 5, 10 6, 11 7)
    };
    ($($token:literal)*; $($register:literal $vector:literal),*) => {
        lines!(
            $(concat!("ldr z", $token, ", [{token_line}, #", $token, ", mul vl]"),)*
            $(concat!("ldr z", $register, ", [{row_line}, #", $vector, ", mul vl]"),)*
        )
    };
    ("sme2") => {
        lines!(
            "ld1w {{z0.s - z3.s}}, pn8/z, [{token_line}]",
            "ld1w {{z4.s - z7.s}}, pn8/z, [{row_line}]",
            "ld1w {{z8.s - z11.s}}, pn8/z, [{row_line}, #4, mul vl]",
        )
    };
}

macro_rules! add_codes {
    ($extension:tt) => {
        lines!(
            "mov {left}, {words}",
            "6:",
            load_codes!($extension),
            "smopa za0.s, p0/m, p0/m, z0.b, z4.b",
            "smopa za1.s, p0/m, p0/m, z0.b, z5.b",
            "smopa za0.s, p0/m, p0/m, z1.b, z6.b",
            "smopa za1.s, p0/m, p0/m, z1.b, z7.b",
            "smopa za0.s, p0/m, p0/m, z2.b, z8.b",
            "smopa za1.s, p0/m, p0/m, z2.b, z9.b",
            "smopa za0.s, p0/m, p0/m, z3.b, z10.b",
            "smopa za1.s, p0/m, p0/m, z3.b, z11.b",
            "add {token_line}, {token_line}, {lanes}, lsl #4",
            "add {row_line}, {row_line}, {lanes}, lsl #5",
            "subs {left}, {left}, #4",
            "b.ne 6b",
        )
    };
}

/// Runs the lines for each slice `w12` of a tile, or for every fourth.
macro_rules! for_slices {
    ($step:literal: $($line:expr),* $(,)?) => {
        lines!("mov x12, #0", "6:", $($line,)* concat!("add x12, x12, #", $step), "cmp x12, {lanes}", "b.ne 6b")
    };
}

/// Multiplies the integers by 256.
macro_rules! shift {
    ("sme") => {
        for_slices!(1:
            "mova z0.s, p0/m, za0h.s[w12, 0]",
            "mova z1.s, p0/m, za1h.s[w12, 0]",
            "lsl z0.s, z0.s, #8",
            "lsl z1.s, z1.s, #8",
            "mova za0h.s[w12, 0], p0/m, z0.s",
            "mova za1h.s[w12, 0], p0/m, z1.s",
        )
    };
    ("sme2") => {
        shift!(0 1 2 3 4 5 6 7)
    };
    ($($register:literal)*) => {
        for_slices!(4:
            "mova {{z0.s - z3.s}}, za0h.s[w12, 0:3]",
            "mova {{z4.s - z7.s}}, za1h.s[w12, 0:3]",
            $(concat!("lsl z", $register, ".s, z", $register, ".s, #8"),)*
            "mova za0h.s[w12, 0:3], {{z0.s - z3.s}}",
            "mova za1h.s[w12, 0:3], {{z4.s - z7.s}}",
        )
    };
}

/// Adds the scaled `integers` or `floats` of tiles 0 and 1 to the sums. The rows' scales are in `z6` and `z7`.
///
/// Taking a slice out of a tile takes long, so many are taken before the first is used.
macro_rules! scale {
    ("sme" $form:tt) => {
        scale!(slices $form 0: 16 20 24 28, 1: 17 21 25 29, 2: 18 22 26 30, 3: 19 23 27 31)
    };
    (slices $form:tt $($slice:literal: $dots:literal $other_dots:literal $sums:literal $other_sums:literal),*) => {
        for_slices!(4:
            "ld1rqw {{z0.s}}, p0/z, [{token_line}, x12, lsl #2]",
            $(
                concat!("mova z", $dots, ".s, p0/m, za0h.s[w12, ", $slice, "]"),
                concat!("mova z", $other_dots, ".s, p0/m, za1h.s[w12, ", $slice, "]"),
                concat!("mova z", $sums, ".s, p0/m, za2h.s[w12, ", $slice, "]"),
                concat!("mova z", $other_sums, ".s, p0/m, za3h.s[w12, ", $slice, "]"),
            )*
            $(
                convert!($form "z", $dots, ".s, p0/m, z", $dots, ".s"),
                convert!($form "z", $other_dots, ".s, p0/m, z", $other_dots, ".s"),
                concat!("fmul z", $dots, ".s, z", $dots, ".s, z0.s[", $slice, "]"),
                concat!("fmul z", $other_dots, ".s, z", $other_dots, ".s, z0.s[", $slice, "]"),
                concat!("fmla z", $sums, ".s, p0/m, z", $dots, ".s, z6.s"),
                concat!("fmla z", $other_sums, ".s, p0/m, z", $other_dots, ".s, z7.s"),
            )*
            $(
                concat!("mova za2h.s[w12, ", $slice, "], p0/m, z", $sums, ".s"),
                concat!("mova za3h.s[w12, ", $slice, "], p0/m, z", $other_sums, ".s"),
            )*
        )
    };
    // For the 16 lanes that chips have. Six groups fill the registers, and the last two take the first ones' places.
    ("sme2" $form:tt) => {
        lines!(
            "cmp {lanes}, #16",
            "b.eq 20f",
            scale!("sme" $form),
            "b 21f",
            "20:",
            "ld1rqw {{z0.s}}, p0/z, [{token_line}]",
            "ld1rqw {{z1.s}}, p0/z, [{token_line}, #16]",
            "ld1rqw {{z2.s}}, p0/z, [{token_line}, #32]",
            "ld1rqw {{z3.s}}, p0/z, [{token_line}, #48]",
            group!(take $form 0 0: 8 9 10 11),
            group!(take $form 1 0: 12 13 14 15),
            group!(take $form 0 1: 16 17 18 19),
            group!(take $form 1 1: 20 21 22 23),
            group!(take $form 0 2: 24 25 26 27),
            group!(take $form 1 2: 28 29 30 31),
            group!(add 0 0: 8 11, 6),
            group!(add 1 0: 12 15, 7),
            group!(take $form 0 3: 8 9 10 11),
            group!(take $form 1 3: 12 13 14 15),
            group!(add 0 1: 16 19, 6),
            group!(add 1 1: 20 23, 7),
            group!(add 0 2: 24 27, 6),
            group!(add 1 2: 28 31, 7),
            group!(add 0 3: 8 11, 6),
            group!(add 1 3: 12 15, 7),
            "21:",
        )
    };
}

macro_rules! convert {
    (integers $($operands:literal),*) => { concat!("scvtf ", $($operands),*) };
    (floats $($operands:literal),*) => { "" };
}

/// A group is the same slice of each quarter of a tile. SME2 numbers it `4 * slice + tile`, which `w8` to `w11` start.
macro_rules! group {
    (take $form:tt $tile:literal $slice:tt: $a:literal $b:literal $c:literal $d:literal) => {
        lines!(
            concat!("mova {{z", $a, ".d - z", $d, ".d}}, za.d[", group!($slice), ", ", $tile, ", vgx4]"),
            convert!($form "{{z", $a, ".s - z", $d, ".s}}, {{z", $a, ".s - z", $d, ".s}}"),
            concat!("fmul z", $a, ".s, z", $a, ".s, z0.s[", $slice, "]"),
            concat!("fmul z", $b, ".s, z", $b, ".s, z1.s[", $slice, "]"),
            concat!("fmul z", $c, ".s, z", $c, ".s, z2.s[", $slice, "]"),
            concat!("fmul z", $d, ".s, z", $d, ".s, z3.s[", $slice, "]"),
        )
    };
    (add $tile:literal $slice:tt: $a:literal $d:literal, $scales:literal) => {
        concat!("fmla za.s[", group!($slice), ", 2 + ", $tile, ", vgx4], {{z", $a, ".s - z", $d, ".s}}, z", $scales, ".s")
    };
    (0) => { "w8" };
    (1) => { "w9" };
    (2) => { "w10" };
    (3) => { "w11" };
}

macro_rules! next_line {
    () => {
        lines!("add {token_line}, {token_line}, {lanes}, lsl #2", "add {row_line}, {row_line}, {lanes}, lsl #3")
    };
}

/// Moves tiles 0 and 1 into the sums, with the scales in the next line.
macro_rules! end_run {
    ($extension:tt $form:tt) => {
        lines!(
            "ldr z6, [{row_line}]",
            "ldr z7, [{row_line}, #1, mul vl]",
            scale!($extension $form),
            "zero {{za0.s, za1.s}}",
            next_line!(),
        )
    };
}

/// Adds the outer products of the lines of biases to two tiles.
macro_rules! add_biases {
    ($first:literal $second:literal) => {
        lines!(
            "mov {left}, {biases}",
            "6:",
            "ldr z0, [{token_line}]",
            "ldr z4, [{row_line}]",
            "ldr z5, [{row_line}, #1, mul vl]",
            concat!("fmopa za", $first, ".s, p0/m, p0/m, z0.s, z4.s"),
            concat!("fmopa za", $second, ".s, p0/m, p0/m, z0.s, z5.s"),
            next_line!(),
            "subs {left}, {left}, #1",
            "b.ne 6b",
        )
    };
}

/// Empties the sums, as far as there are tokens.
macro_rules! emit {
    ($how:tt) => {
        for_slices!(1:
            "cmp x12, {count}",
            "b.eq 9f",
            "ldr {at}, [{outputs}, x12, lsl #3]",
            "add {at}, {at}, {row}, lsl #2",
            emit_slice!($how 2, "p1"),
            "add {at}, {at}, {lanes}, lsl #2",
            emit_slice!($how 3, "p2"),
        )
    };
}

macro_rules! multiply {
    ($extension:tt, $start:literal, $product:ident) => {
        streaming!(
            $extension;
            $start,
            // Each panel of tokens meets each panel of rows.
            "2:",
            "mov {row_line}, {rows}",
            "mov {row}, #0",
            "3:",
            "zero {{za}}",
            "mov {token_line}, {tokens}",
            "mov {runs_left}, {runs}",
            "4:",
            "cbz {has_high_bytes}, 5f",
            "mov {at}, {token_line}",
            add_codes!($extension),
            "mov {token_line}, {at}",
            shift!($extension),
            "5:",
            add_codes!($extension),
            end_run!($extension integers),
            "cbz {biases}, 7f",
            "cbz {has_minimums}, 22f",
            add_biases!(0 1),
            end_run!($extension floats),
            "b 7f",
            "22:",
            add_biases!(2 3),
            "7:",
            "subs {runs_left}, {runs_left}, #1",
            "b.ne 4b",
            "whilelt p1.s, {row}, {row_count}",
            "add {at}, {row}, {lanes}",
            "whilelt p2.s, {at}, {row_count}",
            "cbnz {add}, 8f",
            emit!(write),
            "b 9f",
            "8:",
            emit!(add),
            "9:",
            "add {row}, {row}, {lanes}, lsl #1",
            "cmp {row}, {row_count}",
            "b.lo 3b",
            "mov {tokens}, {token_line}",
            "add {outputs}, {outputs}, {lanes}, lsl #3",
            "subs {count}, {count}, {lanes}",
            "b.hi 2b";
            rows = in(reg) $product.rows, row_count = in(reg) $product.row_count, tokens = inout(reg) $product.tokens => _,
            outputs = inout(reg) $product.outputs.as_ptr() => _, count = inout(reg) $product.outputs.len() => _,
            runs = in(reg) $product.runs, words = in(reg) $product.words, biases = in(reg) $product.biases,
            has_high_bytes = in(reg) usize::from($product.has_high_bytes), add = in(reg) usize::from($product.add),
            has_minimums = in(reg) usize::from($product.has_minimums),
            row = out(reg) _, row_line = out(reg) _, token_line = out(reg) _, runs_left = out(reg) _, left = out(reg) _,
            at = out(reg) _, in("x8") 0, in("x9") 4, in("x10") 8, in("x11") 12,
        )
    };
}

impl Unit {
    /// # Safety
    /// Both sides have whole panels of these runs, the outputs have the rows, and nothing else touches them.
    #[inline(never)]
    pub unsafe fn multiply_bytes(self, product: &ByteProduct) {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe { if self.has_sme2 { multiply!("sme2", "ptrue pn8.s", product) } else { multiply!("sme", "", product) } }
    }
}
