//! Keeping the app's signals off our threads.
//!
//! A signal for the process goes to any thread that does not block it. On a worker it would bypass the app's `sigwait`,
//! or run a handler on a thread that the app has never heard of. The C library keeps its own signals out of any mask:
//! glibc those of `setuid` and cancelling, and bionic those of its debugger, unwinder and profilers.

use libc::{SIG_BLOCK, SIG_UNBLOCK, c_int, sigset_t};
use std::{mem, ptr};

/// A thread brings these on itself. If they were blocked, the process would die without calling its crash handler.
const CRASHES: [c_int; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS, libc::SIGABRT];
const LAST_SIGNAL: c_int = 64;

/// Calls `start` with all other signals blocked. A new thread inherits the mask, so it is never without it.
pub fn while_blocked<R>(start: impl FnOnce() -> R) -> R {
    if cfg!(miri) {
        return start();
    }
    // SAFETY: zeros are an empty set, and a number that is no signal is refused.
    unsafe {
        let (mut added, mut before): (sigset_t, sigset_t) = mem::zeroed();
        libc::sigfillset(&mut added);
        CRASHES.into_iter().for_each(|signal| _ = libc::sigdelset(&mut added, signal));
        libc::pthread_sigmask(SIG_BLOCK, &added, &mut before);
        let result = start();
        // Setting `before` as the mask would lose the real-time signals on 32-bit Android, whose sets are too short.
        for signal in (1..=LAST_SIGNAL).filter(|&signal| libc::sigismember(&before, signal) == 1) {
            libc::sigdelset(&mut added, signal);
        }
        libc::pthread_sigmask(SIG_UNBLOCK, &added, ptr::null_mut());
        result
    }
}

/// For a new thread, whose parent may have blocked everything.
pub fn allow_crashes() {
    if cfg!(miri) {
        return;
    }
    // SAFETY: zeros are an empty set.
    unsafe {
        let mut crashes: sigset_t = mem::zeroed();
        CRASHES.into_iter().for_each(|signal| _ = libc::sigaddset(&mut crashes, signal));
        libc::pthread_sigmask(SIG_UNBLOCK, &crashes, ptr::null_mut());
    }
}
