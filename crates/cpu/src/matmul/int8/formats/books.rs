//! Codebooks in the forms that dot products look up.

use rggml_quant::codebook::Codebook;

/// A codebook as unsigned bytes, to be read with a load for each point.
#[derive(Clone, Copy)]
pub struct Book {
    /// Coordinates in a point: four or eight.
    pub dim: usize,
    pub codes: &'static [i8],
    pub marks: Marks,
    /// The greatest code, after its mark.
    pub largest: usize,
}

/// What a span's bit for each weight does.
#[derive(Clone, Copy)]
pub enum Marks {
    None,
    /// It negates the code, which is a magnitude with no offset.
    Negate,
    /// It adds this to the code, and is the same for all of a point.
    Raise(i8),
}

impl Book {
    pub const fn of<const DIM: usize, const N: usize>(points: &'static [[i8; DIM]; N], marks: Marks) -> Book {
        let (codes, mut largest, mut i) = (points.as_flattened(), 0, 0);
        while i < codes.len() {
            largest = if codes[i] > largest { codes[i] } else { largest };
            i += 1;
        }
        let step = if let Marks::Raise(step) = marks { step } else { 0 };
        Book { dim: DIM, codes, marks, largest: (largest + step) as usize }
    }
}

/// Points of -1, 0 and 1 as 0, `unit` and twice that.
pub const fn from_zero<const N: usize>(book: &Codebook<8, N>, unit: i8) -> [[i8; 8]; N] {
    let (mut points, mut i) = (book.points, 0);
    while i < 8 * N {
        points[i / 8][i % 8] = (points[i / 8][i % 8] + 1) * unit;
        i += 1;
    }
    points
}

/// A codebook of 16 bits a point, which is small enough to look up with permutations.
#[derive(Clone, Copy)]
pub struct Packed {
    /// Coordinates in a point: four or eight.
    pub dim: usize,
    pub levels: &'static [i8],
    /// Each coordinate's place among the levels. Even coordinates are in the low byte, and odd ones in the high.
    pub points: &'static [u16],
}

impl Packed {
    pub const fn of<const DIM: usize, const N: usize>(book: &Codebook<DIM, N>, points: &'static [u16; N]) -> Packed {
        Packed { dim: DIM, levels: book.levels, points }
    }
}

pub const fn pack<const DIM: usize, const N: usize>(book: &Codebook<DIM, N>) -> [u16; N] {
    let (mut points, mut i) = ([0; N], 0);
    while i < N * DIM {
        let (point, axis, mut level) = (i / DIM, i % DIM, 0);
        while book.levels[level] != book.points[point][axis] {
            level += 1;
        }
        points[point] |= (level as u16) << (axis % 2 * 8 + axis / 2 * 16 / DIM);
        i += 1;
    }
    points
}
