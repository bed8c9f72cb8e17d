//! All the code that runs in streaming mode.
//!
//! NEON traps there on most chips, and SVE traps outside it on Apple's. The compiler may use NEON anywhere, so each
//! kernel is one `asm!` from `smstart` to `smstop`, with all of its loops. It makes no call and leaves the stack alone, so
//! a signal may come at any point: the system saves the unit's state, and starts the handler with the unit off.
//!
//! A kernel is assembled twice. The assembler refuses an SME2 instruction in the copy for SME.

/// Runs the lines in streaming mode, where `p0` has every lane and `{lanes}` counts those of 32 bits.
///
/// Entering and leaving clear every vector register, and raise every flag in `fpsr`, which is the app's.
macro_rules! streaming {
    ($extension:literal; $($line:expr),* $(,)?; $($operands:tt)*) => {{
        super::commit_lazy_save();
        std::arch::asm!(
            concat!(".arch_extension ", $extension),
            "mrs {flags}, fpsr",
            "smstart",
            "ptrue p0.b",
            "cntw {lanes}",
            $($line,)*
            "smstop",
            "msr fpsr, {flags}",
            flags = out(reg) _, lanes = out(reg) _,
            $($operands)*
            out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _, out("v5") _, out("v6") _, out("v7") _,
            out("v8") _, out("v9") _, out("v10") _, out("v11") _, out("v12") _, out("v13") _, out("v14") _, out("v15") _,
            out("v16") _, out("v17") _, out("v18") _, out("v19") _, out("v20") _, out("v21") _, out("v22") _, out("v23") _,
            out("v24") _, out("v25") _, out("v26") _, out("v27") _, out("v28") _, out("v29") _, out("v30") _, out("v31") _,
            out("p0") _, out("p1") _, out("p2") _, out("p3") _, out("p4") _, out("p5") _, out("p6") _, out("p7") _,
            out("p8") _, out("p9") _, out("p10") _, out("p11") _, out("p12") _, out("p13") _, out("p14") _, out("p15") _,
            out("ffr") _, out("x12") _,
            options(nostack),
        )
    }};
}

/// Writes slice `w12` of a tile to the predicate's lanes at `{at}`, or adds it to them.
macro_rules! emit_slice {
    (write $tile:literal, $predicate:literal) => {
        concat!("st1w {{za", $tile, "h.s[w12, 0]}}, ", $predicate, ", [{at}]")
    };
    (add $tile:literal, $predicate:literal) => {
        lines!(
            concat!("mova z0.s, p0/m, za", $tile, "h.s[w12, 0]"),
            concat!("ld1w {{z1.s}}, ", $predicate, "/z, [{at}]"),
            "fadd z0.s, z0.s, z1.s",
            concat!("st1w {{z0.s}}, ", $predicate, ", [{at}]"),
        )
    };
}

mod bytes;
mod floats;

pub use bytes::ByteProduct;
pub use floats::{FloatProduct, PANEL, Words};

use super::{Sme, Sme2};
use crate::Isa;
use crate::simd::Proof;
use std::arch::asm;

/// Proof that the CPU has a matrix unit.
#[derive(Clone, Copy)]
pub struct Unit {
    has_sme2: bool,
}

impl Unit {
    /// # Safety
    /// The system reports it.
    pub(super) unsafe fn new(has_sme2: bool) -> Unit {
        Unit { has_sme2 }
    }

    pub fn of(isa: Isa) -> Option<Unit> {
        isa.includes(Sme::SET).then(|| Unit { has_sme2: isa.includes(Sme2::SET) })
    }

    /// The 32-bit lanes of this thread's streaming vectors.
    pub fn lanes(self) -> usize {
        let bytes: usize;
        // SAFETY: `self` proves the instruction, which needs no streaming mode.
        unsafe {
            asm!(".arch_extension sme", "rdsvl {}, #1", out(reg) bytes, options(nomem, nostack, preserves_flags))
        };
        bytes / 4
    }
}

/// A caller may leave its own data in the tiles, and say in `tpidr2_el0` where to save it if we need them (AAPCS64, "The
/// ZA lazy saving scheme"). Clearing that register tells it to load the data again.
///
/// # Safety
/// The CPU has SME.
#[inline(always)]
unsafe fn commit_lazy_save() {
    #[repr(C)]
    struct Block {
        buffer: *mut u8,
        slices: u16,
    }
    // SAFETY: the caller's promise. By the ABI, a block that has slices has room for them, and the tiles are on.
    unsafe {
        let (block, slice_bytes): (*const Block, usize);
        asm!(".arch_extension sme", "mrs {}, tpidr2_el0", "rdsvl {}, #1", out(reg) block, out(reg) slice_bytes, options(nostack));
        let Some(&Block { buffer, slices }) = block.as_ref() else { return };
        for slice in (0..usize::from(slices)).filter(|_| !buffer.is_null()) {
            let to = buffer.add(slice * slice_bytes);
            asm!(".arch_extension sme", "str za[w12, 0], [{}]", in(reg) to, in("x12") slice, options(nostack));
        }
        asm!(".arch_extension sme", "msr tpidr2_el0, xzr", options(nostack));
    }
}
