//! Asking for memory before it is needed.

/// Starts loading a cache line. Any address will do, since a prefetch never faults.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    prefetch_at::<0>(address);
}

/// The same at a multiple of eight bytes further on, which costs no instruction to add.
#[inline(always)]
pub fn prefetch_at<const OFFSET: usize>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.wrapping_add(OFFSET).cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the instruction is only a hint.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}, #{}]", in(reg) address, const OFFSET, options(readonly, nostack, preserves_flags));
    }
    let _ = address;
}
