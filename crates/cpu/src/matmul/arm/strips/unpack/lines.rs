//! Where a pair of rows is unpacked to.

use crate::matmul::arm::in_order::Vector;
use crate::matmul::arm::strips::{ROWS, RowLine};
use bytemuck::cast;
use std::arch::asm;

/// A pair's place in the lines of a superblock.
pub struct Lines<'a> {
    pub lines: &'a mut [RowLine],
    pub pair: usize,
}

impl Lines<'_> {
    #[inline(always)]
    pub fn put(&mut self, line: usize, vector: Vector) {
        self.lines[line][self.pair] = cast(vector);
    }

    /// Writes a group's four lines of codes from the integer registers, each as a word of both rows.
    #[inline(always)]
    pub fn put_words(&mut self, line: usize, words: [[u64; 2]; 4]) {
        assert!(self.pair < ROWS / 2);
        let first = self.lines[line..line + 4].as_mut_ptr().cast::<Vector>().wrapping_add(self.pair);
        // SAFETY: it writes the pair's vector of those lines. The compiler would store each word on its own.
        unsafe {
            asm!(
                "stp {1}, {2}, [{0}]", "stp {3}, {4}, [{0}, #{pitch}]",
                "stp {5}, {6}, [{0}, #2 * {pitch}]", "stp {7}, {8}, [{0}, #3 * {pitch}]",
                in(reg) first,
                in(reg) words[0][0], in(reg) words[0][1], in(reg) words[1][0], in(reg) words[1][1],
                in(reg) words[2][0], in(reg) words[2][1], in(reg) words[3][0], in(reg) words[3][1],
                pitch = const size_of::<RowLine>(), options(nostack, preserves_flags),
            );
        }
    }
}
