//! A few tokens, dotted with each row as it streams from memory.

use super::Block;
use super::engine::Engine;
use super::formats::Format;
use crate::Isa;
use crate::simd::prefetch_at;

/// Above this, unpacking into panels is faster.
pub const MAX_TOKENS: usize = 4;

/// How far ahead weights are requested, in bytes. The CPU's own prefetcher stops at each page.
const READ_AHEAD: usize = 4096;

pub fn multiply<E: Engine, F: Format>(isa: Isa, block: &Block) {
    // One expert may get many tokens where most get few.
    for first in block.tokens.clone().step_by(MAX_TOKENS) {
        let block = &Block { tokens: first..block.tokens.end.min(first + MAX_TOKENS), ..block.clone() };
        match block.tokens.len() {
            1 => E::of(isa).dot_rows::<F, 1>(block),
            2 => E::of(isa).dot_rows::<F, 2>(block),
            _ => E::of(isa).dot_rows::<F, MAX_TOKENS>(block),
        }
    }
}

/// Asks for what will be read some time after this span.
#[inline(always)]
pub fn read_ahead(span: &[u8]) {
    macro_rules! lines {
        ($($line:literal)*) => {$(
            if 64 * $line < span.len() {
                prefetch_at::<{ READ_AHEAD + 64 * $line }>(span.as_ptr());
            }
        )*};
    }
    lines!(0 1 2 3 4);
}
