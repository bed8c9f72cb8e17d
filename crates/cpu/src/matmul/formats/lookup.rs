//! Codebooks in the forms that dot products look up.

use rggml_quant::codebook::Codebook;

/// A codebook as unsigned bytes, to be read with a load for each entry.
#[derive(Clone, Copy)]
pub struct ByteCodebook {
    /// Coordinates in an entry: four or eight.
    pub dim: usize,
    pub codes: &'static [i8],
    pub flags: Flags,
    /// The greatest code, after its flag.
    pub largest: usize,
}

/// What a superblock's bit for each weight does.
#[derive(Clone, Copy)]
pub enum Flags {
    None,
    /// It negates the code, which is a magnitude with no offset.
    Negate,
    /// It adds this to the code, and is the same for all of an entry.
    Raise(i8),
}

impl ByteCodebook {
    pub const fn of<const DIM: usize, const N: usize>(entries: &'static [[i8; DIM]; N], flags: Flags) -> ByteCodebook {
        let (codes, mut largest, mut i) = (entries.as_flattened(), 0, 0);
        while i < codes.len() {
            largest = if codes[i] > largest { codes[i] } else { largest };
            i += 1;
        }
        let step = if let Flags::Raise(step) = flags { step } else { 0 };
        ByteCodebook { dim: DIM, codes, flags, largest: (largest + step) as usize }
    }
}

/// Entries of -1, 0 and 1 as 0, `unit` and twice that.
pub const fn from_zero<const N: usize>(book: &Codebook<8, N>, unit: i8) -> [[i8; 8]; N] {
    let (mut entries, mut i) = (book.points, 0);
    while i < 8 * N {
        entries[i / 8][i % 8] = (entries[i / 8][i % 8] + 1) * unit;
        i += 1;
    }
    entries
}

/// A codebook of 16 bits an entry, which is small enough to look up with permutations.
#[derive(Clone, Copy)]
pub struct PackedCodebook {
    /// Coordinates in an entry: four or eight.
    pub dim: usize,
    pub levels: &'static [i8],
    /// Each coordinate's place among the levels. Even coordinates are in the low byte, and odd ones in the high.
    pub entries: &'static [u16],
}

impl PackedCodebook {
    pub const fn of<const DIM: usize, const N: usize>(
        book: &Codebook<DIM, N>,
        entries: &'static [u16; N],
    ) -> PackedCodebook {
        PackedCodebook { dim: DIM, levels: book.levels, entries }
    }
}

pub const fn pack<const DIM: usize, const N: usize>(book: &Codebook<DIM, N>) -> [u16; N] {
    let (mut entries, mut i) = ([0; N], 0);
    while i < N * DIM {
        let (entry, axis, mut level) = (i / DIM, i % DIM, 0);
        while book.levels[level] != book.points[entry][axis] {
            level += 1;
        }
        entries[entry] |= (level as u16) << (axis % 2 * 8 + axis / 2 * 16 / DIM);
        i += 1;
    }
    entries
}
