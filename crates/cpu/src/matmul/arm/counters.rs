//! Integer sums that need no conversion to `f32`, which few of a core's vector units can do.
//!
//! Floats near [`ORIGIN`] are a whole number apart, so adding an integer to its bits adds as much to its value. A sum
//! that starts from those bits is a float already, and subtracting `ORIGIN` leaves its value.

use super::registers::load;
use crate::simd::{F32x4, ORIGIN};
use bytemuck::cast;
use std::arch::aarch64::*;

/// Sums are loaded from here, which spares the vector units.
static WHOLE_ORIGINS: float32x4_t = F32x4::constant(ORIGIN).0;
static QUARTER_ORIGINS: float32x4_t = F32x4::constant(f32::from_bits(ORIGIN.to_bits() / 4)).0;

/// A vector of sums that each count up to ±2²².
#[inline(always)]
pub fn zero() -> int32x4_t {
    // SAFETY: it is one vector.
    cast(unsafe { load(&WHOLE_ORIGINS, 0) })
}

/// Four sums, each spread over the lanes of a vector. They run on from group to group, so nothing is cleared.
pub struct Counters {
    pub lanes: [int32x4_t; 4],
    taken: F32x4,
}

impl Counters {
    /// How many superblocks' products they have room for: each gets a quarter, and 4 × 64 × 128 × 127 is under 2²².
    pub const SUPERBLOCKS: usize = 4;

    #[inline(always)]
    pub fn new() -> Counters {
        // SAFETY: it is one vector.
        let lanes = [(); 4].map(|()| cast(unsafe { load(&QUARTER_ORIGINS, 0) }));
        Counters { lanes, taken: F32x4(cast([ORIGIN; 4])) }
    }

    /// What each has gained since the last call.
    #[inline(always)]
    pub fn take(&mut self) -> F32x4 {
        let [a, b, c, d] = self.lanes;
        // SAFETY: the target has NEON.
        let totals = F32x4(cast(unsafe { vpaddq_s32(vpaddq_s32(a, b), vpaddq_s32(c, d)) }));
        totals - std::mem::replace(&mut self.taken, totals)
    }
}
