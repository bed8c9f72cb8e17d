//! The system's clocks.

/// Monotonic microseconds, as `ggml_time_us` gives them.
pub fn now() -> i64 {
    microseconds(libc::CLOCK_MONOTONIC)
}

pub fn microseconds(clock: libc::clockid_t) -> i64 {
    // SAFETY: all zeros is a time, and the call only writes to it.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_micros() as i64
}
