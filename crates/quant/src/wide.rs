//! Lets the compiler use AVX2 where the CPU has it. Other architectures' baselines are wide enough.

/// Runs `work`, which must be `#[inline(always)]` to gain anything. Results do not depend on the instruction set.
#[inline(always)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,f16c,fma")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the CPU has these features.
        #[allow(unsafe_code)]
        return unsafe { with_avx2(work) };
    }
    work()
}
