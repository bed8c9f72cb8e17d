//! Quantised weights times a few tokens, as in generation. Memory is the limit, so each row is read once, in order.
//!
//! ```text
//! for each row, for each of its superblocks:
//!     codes = the superblock's weights, unpacked to bytes in registers
//!     for each token, for each group g:
//!         sum[token] += weight_scale[g] * input_scale[g] * dot(codes[g], input[g]) + weight_bias[g] * input_sum[g]
//! ```
//!
//! The scales cost as much as the dot products unless a whole vector of groups is scaled at once. So every kernel
//! here first gets each group's integer sum into a lane of its own:
//!
//! ```text
//! dots     | g0 | g1 | g2 | g3 | g4 | g5 | g6 | g7 |    times the weights' scales, times the input's
//! ```
//!
//! The kernels differ in how they do that, and each has the input put in the order that it reads.

#[cfg(target_arch = "aarch64")]
pub mod arm;
#[cfg(target_arch = "x86_64")]
pub mod x86;

use super::kernel::Task;
use super::panel::cut;
use super::{Product, panel};
use crate::Isa;
use crate::simd::prefetch_at;

/// Above this, unpacking into panels is faster.
const MAX_TOKENS: usize = 4;

/// How far ahead weights are requested, in bytes. The CPU's own prefetcher stops at each page.
const READ_AHEAD: usize = if cfg!(target_arch = "x86_64") { 6144 } else { 4096 };
/// One line of each page is requested this far ahead, so that its address is translated by the time the rest are.
const PAGE_AHEAD: usize = 32 << 10;
const PAGE: usize = 4096;

pub fn suits(isa: Isa, product: &Product) -> bool {
    product.typical_tokens <= MAX_TOKENS && panel::suits(isa, product)
}

/// Runs the kernel for 1, 2 or [`MAX_TOKENS`] tokens. One expert may get many where most get few.
fn in_fours(task: &Task, [one, two, four]: [fn(&Task); 3]) {
    for first in task.tokens.clone().step_by(MAX_TOKENS) {
        let task = &Task { tokens: first..task.tokens.end.min(first + MAX_TOKENS), ..task.clone() };
        match task.tokens.len() {
            1 => one(task),
            2 => two(task),
            _ => four(task),
        }
    }
}

/// Asks for what will be read some time after this superblock. `lead` adds to the distance.
#[inline(always)]
fn read_ahead(superblock: &[u8], lead: usize) {
    let start = superblock.as_ptr().wrapping_add(lead);
    macro_rules! lines {
        ($($line:literal)*) => {$(
            if 64 * $line < superblock.len() {
                prefetch_at::<{ READ_AHEAD + 64 * $line }>(start);
            }
        )*};
    }
    lines!(0 1 2 3 4);
    // On ARM the little cores have no instructions to spare.
    if cfg!(target_arch = "x86_64") {
        prefetch_at::<PAGE_AHEAD>(start.map_addr(|address| address / PAGE * PAGE));
    }
}
