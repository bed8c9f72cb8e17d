//! NEON on 32-bit ARM, for the inner loops of products and attention. Everything else there is portable code.
//!
//! Stable Rust has neither intrinsics nor vector types for it, so no vector can pass from one `asm!` to the next, and each
//! is a whole loop. This NEON takes subnormal floats for zeros, so a product that meets one is made again without it.

/// Runs the lines, which may use every vector register. The first eight are named by their halves: a target
/// without NEON keeps floats in those, and ignores a clobber of a whole one. It leaves the rest unused.
macro_rules! neon {
    ($($line:expr),* $(,)?; $($operands:tt)*) => {
        std::arch::asm!(
            ".fpu neon-vfpv4",
            $($line,)*
            $($operands)*
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _, out("d5") _, out("d6") _, out("d7") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _, out("d12") _, out("d13") _, out("d14") _, out("d15") _,
            out("q8") _, out("q9") _, out("q10") _, out("q11") _, out("q12") _, out("q13") _, out("q14") _, out("q15") _,
            options(nostack),
        )
    };
}

pub mod dot;
mod floats;
pub mod k_quants;

use crate::Isa;
use crate::simd::{Portable, Proof, define_set};

/// NEON with VFPv4, which adds the conversion of halves.
#[derive(Clone, Copy)]
pub struct Neon32(());

define_set!(Neon32, "neon", adds [c"NEON"] to Some(Portable::SET), with Portable, if is_reported());

impl Neon32 {
    #[inline]
    pub fn in_use(isa: Isa) -> Option<Neon32> {
        isa.includes(Self::SET).then_some(Neon32(()))
    }
}

/// The flags are those of Linux's `asm/hwcap.h`.
fn is_reported() -> bool {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    {
        const NEON_AND_VFPV4: libc::c_ulong = 1 << 12 | 1 << 16;
        // SAFETY: it has no precondition.
        unsafe { libc::getauxval(libc::AT_HWCAP) & NEON_AND_VFPV4 == NEON_AND_VFPV4 }
    }
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    false
}
