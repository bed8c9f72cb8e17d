//! Where a type's codes lie, for kernels that can move them faster than a part at a time.

use super::{ByteCodebook, PackedCodebook};

/// It says the same as the type's `codes`. A kernel that needs one layout does not compile for a type with another.
#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant, reason = "it exists only at compile time")]
pub enum Layout {
    /// Each part is 16 bytes, with the low nibbles first. With a table, a code is the nibble's entry.
    Nibbles {
        start: usize,
        stride: usize,
        table: Option<[i8; 16]>,
    },
    /// A code joins the bits of one plane or two.
    Planes(Plane, Option<Plane>),
    /// Weights are entries of a codebook, which may be small enough to pack.
    Codebook(ByteCodebook, Option<PackedCodebook>),
    Other,
}

/// Some bits of every code in a superblock, where each half of a part has them in 16 neighbouring bytes.
#[derive(Clone, Copy)]
pub struct Plane {
    /// For each half, its first byte and its lowest bit.
    pub starts: [usize; 16],
    pub shifts: [usize; 16],
    pub width: usize,
    /// Where the bits go in the code.
    pub to: usize,
}

/// `plane!(part, half => start, shift; width, to)` describes both halves of each part.
macro_rules! plane {
    ($part:ident, $half:ident => $start:expr, $shift:expr; $width:expr, $to:expr) => {{
        let (mut plane, mut i) = (Plane { starts: [0; 16], shifts: [0; 16], width: $width, to: $to }, 0);
        while i < 16 {
            let ($part, $half) = (i / 2, i % 2);
            (plane.starts[i], plane.shifts[i]) = ($start, $shift);
            i += 1;
        }
        plane
    }};
}
pub(super) use plane;

impl Layout {
    pub const fn nibbles(self) -> (usize, usize, Option<[i8; 16]>) {
        let Layout::Nibbles { start, stride, table } = self else { panic!("the codes are not nibbles") };
        (start, stride, table)
    }

    pub const fn codebook(self) -> ByteCodebook {
        let Layout::Codebook(codebook, _) = self else { panic!("there is no codebook") };
        codebook
    }

    pub const fn packed(self) -> Option<PackedCodebook> {
        if let Layout::Codebook(_, packed) = self { packed } else { None }
    }

    /// The planes, if a permutation of pairs of bytes can gather four parts from a load of 64 bytes or two.
    pub const fn planes(self) -> [Option<Plane>; 2] {
        match self {
            Layout::Nibbles { start, stride: stride @ (16 | 18), .. } => {
                [Some(plane!(part, half => start + part * stride, 4 * half; 4, 0)), None]
            }
            Layout::Planes(low, high) => [Some(low), high],
            _ => [None; 2],
        }
    }
}
