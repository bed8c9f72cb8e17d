//! Integer sums that need no conversion to `f32`, which few of a core's vector units can do.
//!
//! Floats near [`ORIGIN`] are a whole number apart, so adding an integer to its bits adds as much to its value. A sum
//! that starts from those bits is a float already, and subtracting `ORIGIN` leaves its value.

use super::registers::load;
use crate::simd::{F32x4, ORIGIN};
use bytemuck::{Zeroable, cast};
use std::arch::aarch64::*;
use std::arch::asm;

/// Sums are loaded from here, which spares the vector units.
static WHOLE_ORIGINS: float32x4_t = F32x4::constant(ORIGIN).0;
static QUARTER_ORIGINS: [u32; 16] = [ORIGIN.to_bits() / 4; _];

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
        let mut lanes = [int32x4_t::zeroed(); 4];
        // SAFETY: there are four vectors.
        unsafe {
            asm!(
                "ld1 {{v28.4s-v31.4s}}, [{}]",
                in(reg) &QUARTER_ORIGINS,
                out("v28") lanes[0], out("v29") lanes[1], out("v30") lanes[2], out("v31") lanes[3],
                options(readonly, nostack, preserves_flags),
            );
        }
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
