//! The codebooks of the IQ1, IQ2 and IQ3 formats.
//!
//! A codebook is a subset of all points whose coordinates come from a few levels. Read as a number whose digits are
//! levels, first coordinate lowest, each point has a low and a high half; a point's index is its rank by that number.
//! All tables are built at compile time.

mod members;

/// The most halves that a codebook has: three levels in four coordinates.
pub(crate) const MAX_HALVES: usize = 81;

/// `N` points of `DIM` coordinates.
pub struct Codebook<const DIM: usize, const N: usize> {
    pub points: [[i8; DIM]; N],
    pub levels: &'static [i8],
    /// Each point's low half.
    pub(crate) lows: [u8; N],
    /// The index of the first point with each high half.
    pub(crate) starts: [u16; MAX_HALVES + 1],
}

pub static IQ1: Codebook<8, 2048> = Codebook::new(&[-1, 0, 1], &members::IQ1);
pub static IQ2_XXS: Codebook<8, 256> = Codebook::new(&[8, 25, 43], &members::IQ2_XXS);
pub static IQ2_XS: Codebook<8, 512> = Codebook::new(&[8, 25, 43], &members::IQ2_XS);
pub static IQ2_S: Codebook<8, 1024> = Codebook::new(&[8, 25, 43], &members::IQ2_S);
pub static IQ3_XXS: Codebook<4, 256> = Codebook::new(&[4, 12, 20, 28, 36, 44, 52, 62], &members::IQ3_XXS);
pub static IQ3_S: Codebook<4, 512> = Codebook::new(&[1, 3, 5, 7, 9, 11, 13, 15], &members::IQ3_S);

impl<const DIM: usize, const N: usize> Codebook<DIM, N> {
    const fn new(levels: &'static [i8], members: &[u128]) -> Self {
        let mut book = Self { points: [[0; DIM]; N], levels, lows: [0; N], starts: [0; MAX_HALVES + 1] };
        let halves = members.len();
        let (mut number, mut index) = (0, 0);
        while number < halves * halves {
            let (high, low) = (number / halves, number % halves);
            if members[high] >> low & 1 == 1 {
                let mut axis = 0;
                while axis < DIM {
                    book.points[index][axis] = levels[number / levels.len().pow(axis as u32) % levels.len()];
                    axis += 1;
                }
                book.lows[index] = low as u8;
                index += 1;
            }
            book.starts[high + 1] = index as u16;
            number += 1;
        }
        assert!(index == N);
        book
    }
}

/// Completes seven sign bits with the eighth, which makes the number of negative values even.
#[inline(always)]
pub const fn with_parity(signs: u8) -> u8 {
    (signs & 127) | ((signs & 127).count_ones() as u8) << 7
}
