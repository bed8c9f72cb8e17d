//! A Rust panic is a bug of ours, and ends the process as a broken contract does.

use super::fatal;
use std::{mem, thread};

/// Reports a panic where it happens, with its cause. Unwinding needs the heap, and so does the default hook's backtrace.
///
/// The hook belongs to the standard library. An ELF build has its own copy of that, but on Apple's systems and on
/// Windows the app's Rust code may share it, and must keep its hook.
#[cfg(not(any(test, windows, target_vendor = "apple")))]
#[used]
#[unsafe(link_section = ".init_array")]
static SET_HOOK_ON_LOAD: extern "C" fn() = {
    extern "C" fn set_hook() {
        // The closure has no size, so its box allocates nothing.
        std::panic::set_hook(Box::new(|panic| fatal!("rggml: internal error: {panic}")));
    }
    set_hook
};

/// Runs `body`, letting a C++ exception through but no Rust panic. `catch_unwind` would stop both.
#[inline(always)]
pub fn stop_panics<T>(body: impl FnOnce() -> T) -> T {
    struct Guard;
    impl Drop for Guard {
        #[cold]
        fn drop(&mut self) {
            if thread::panicking() {
                fatal!("rggml: internal error");
            }
        }
    }
    let guard = Guard;
    let result = body();
    mem::forget(guard);
    result
}
