//! Outer products of floats or halves. All four tiles share a vector of a panel, and each has its own of the wide side.
//!
//! ```text
//! for each vector of lanes, for each four vectors of outputs:
//!     for each line k:  tiles[i][lane] += wide[k][i] * panel[k][lane]
//!     write the tiles, or add them to the outputs
//! ```
//!
//! With floats these are the operations of NEON's `Tile`, in the same order.

use super::Unit;

/// The lanes in a line of a panel, as NEON has them.
pub const PANEL: usize = 16;

/// What a lane holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Words {
    Floats,
    /// Two neighbouring columns, whose products are summed in `f32`.
    Halves,
}

/// `outputs[i][lane] = Σ wide[k · wide_pitch + i] · panels[lane / PANEL · panel_pitch + k · PANEL + lane % PANEL]`
///
/// No size is zero.
pub struct FloatProduct<'a> {
    pub words: Words,
    pub depth: usize,
    pub wide: *const f32,
    pub wide_pitch: usize,
    pub panels: *const f32,
    pub panel_pitch: usize,
    pub lanes: usize,
    pub outputs: &'a [*mut f32],
    pub add: bool,
}

/// Loads two or four vectors of a wide line.
macro_rules! load_wide {
    ("sme", 2) => {
        lines!("ld1w {{z0.s}}, p2/z, [{at}]", "ld1w {{z1.s}}, p3/z, [{at}, #1, mul vl]")
    };
    ("sme", 4) => {
        lines!(
            load_wide!("sme", 2),
            "ld1w {{z2.s}}, p4/z, [{at}, #2, mul vl]",
            "ld1w {{z3.s}}, p5/z, [{at}, #3, mul vl]"
        )
    };
    ("sme2", 2) => {
        "ld1w {{z0.s, z1.s}}, pn8/z, [{at}]"
    };
    ("sme2", 4) => {
        "ld1w {{z0.s - z3.s}}, pn8/z, [{at}]"
    };
}

/// Sets the predicates of those loads.
macro_rules! limit_wide {
    ("sme") => {
        lines!(
            "whilelt p2.s, {output}, {count}",
            "add {at}, {output}, {lanes}",
            "whilelt p3.s, {at}, {count}",
            "add {at}, {at}, {lanes}",
            "whilelt p4.s, {at}, {count}",
            "add {at}, {at}, {lanes}",
            "whilelt p5.s, {at}, {count}",
        )
    };
    ("sme2") => {
        "whilelt pn8.s, {output}, {count}, vlx4"
    };
}

macro_rules! add_lines {
    ($extension:tt, $size:literal, $vectors:tt: $($tile:literal)*) => {
        lines!(
            "6:",
            "ld1w {{z4.s}}, p1/z, [{line}]",
            load_wide!($extension, $vectors),
            $(concat!("fmopa za", $tile, ".s, p0/m, p0/m, z", $tile, $size, ", z4", $size),)*
            "add {line}, {line}, #64",
            "add {at}, {at}, {wide_pitch}",
            "subs {left}, {left}, #1",
            "b.ne 6b",
        )
    };
}

/// Empties the tiles in turn, and goes to the next lanes when there are no more outputs.
macro_rules! emit {
    ($how:tt: $($tile:literal)*) => {
        lines!($(
            "mov x12, #0",
            "6:",
            "ldr {at}, [{outputs}, {output}, lsl #3]",
            "add {at}, {at}, {lane}, lsl #2",
            emit_slice!($how $tile, "p1"),
            "add {output}, {output}, #1",
            "cmp {output}, {count}",
            "b.eq 9f",
            "add x12, x12, #1",
            "cmp x12, {lanes}",
            "b.ne 6b",
        )* "b 3b")
    };
}

macro_rules! multiply {
    ($extension:tt, $size:literal, $product:ident) => {
        streaming!(
            $extension;
            // The lanes up to the end of the vector, of the panel or of them all.
            "2:",
            "orr {at}, {lane}, #15",
            "add {at}, {at}, #1",
            "cmp {at}, {lane_count}",
            "csel {at}, {at}, {lane_count}, lo",
            "whilelt p1.s, {lane}, {at}",
            "mov {output}, #0",
            "3:",
            "zero {{za}}",
            limit_wide!($extension),
            "lsr {line}, {lane}, #4",
            "madd {line}, {line}, {panel_pitch}, {panels}",
            "and {at}, {lane}, #15",
            "add {line}, {line}, {at}, lsl #2",
            "add {at}, {wide}, {output}, lsl #2",
            "add {left}, {output}, {lanes}, lsl #1",
            "cmp {left}, {count}",
            "mov {left}, {depth}",
            "b.hs 4f",
            add_lines!($extension, $size, 4: 0 1 2 3),
            "b 5f",
            "4:",
            add_lines!($extension, $size, 2: 0 1),
            "5:",
            "cbnz {add}, 8f",
            emit!(write: 0 1 2 3),
            "8:",
            emit!(add: 0 1 2 3),
            "9:",
            "mov {at}, #16",
            "cmp {lanes}, #16",
            "csel {at}, {lanes}, {at}, lo",
            "add {lane}, {lane}, {at}",
            "cmp {lane}, {lane_count}",
            "b.lo 2b";
            wide = in(reg) $product.wide, wide_pitch = in(reg) 4 * $product.wide_pitch,
            panels = in(reg) $product.panels, panel_pitch = in(reg) 4 * $product.panel_pitch,
            outputs = in(reg) $product.outputs.as_ptr(), count = in(reg) $product.outputs.len(),
            depth = in(reg) $product.depth, add = in(reg) usize::from($product.add), lane_count = in(reg) $product.lanes,
            lane = inout(reg) 0usize => _,
            output = out(reg) _, at = out(reg) _, line = out(reg) _, left = out(reg) _,
        )
    };
}

impl Unit {
    /// # Safety
    /// The pointers are good for the elements that the formula names, and nothing else touches the outputs.
    #[inline(never)]
    pub unsafe fn multiply_floats(self, product: &FloatProduct) {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe {
            match (self.has_sme2, product.words) {
                (false, Words::Floats) => multiply!("sme", ".s", product),
                (false, Words::Halves) => multiply!("sme", ".h", product),
                (true, Words::Floats) => multiply!("sme2", ".s", product),
                (true, Words::Halves) => multiply!("sme2", ".h", product),
            }
        }
    }
}
