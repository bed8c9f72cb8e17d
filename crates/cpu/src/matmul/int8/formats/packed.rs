//! Codebooks of 16 bits a point, which are small enough to look up with permutations.

use rggml_quant::codebook::Codebook;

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
