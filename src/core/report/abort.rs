//! What happens when a caller breaks a contract.

use super::line::Line;
use super::setting::Setting;
use super::{print_backtrace, stderr};
use crate::core::system;
use std::ffi::c_char;
use std::fmt;

type Callback = Option<unsafe extern "C-unwind" fn(*const c_char)>;

static CALLBACK: Setting<Callback> = Setting::new(None);

/// Returns the callback that was set before.
///
/// # Safety
/// Any thread may call it with a message, until it is replaced.
pub unsafe fn set_callback(callback: Callback) -> Callback {
    CALLBACK.replace(callback)
}

/// Tells the callback, or else stderr, and aborts. The callback may throw instead of returning.
#[cold]
pub fn abort_with(message: fmt::Arguments) -> ! {
    flush_stdout();
    let line = Line::new(message);
    #[cfg(target_os = "android")]
    tell_android(line.as_c_str());
    match CALLBACK.get() {
        // SAFETY: C gave us the callback, and the string outlives the call.
        Some(callback) => unsafe { callback(line.as_c_str().as_ptr()) },
        None => {
            stderr::write_line(message);
            print_backtrace();
        }
    }
    // SAFETY: it has no precondition. The standard library's would bypass the app's handler of SIGABRT on Windows.
    unsafe { libc::abort() }
}

/// An app's stderr goes nowhere, so the message goes to logcat and into the crash report.
#[cfg(target_os = "android")]
fn tell_android(message: &std::ffi::CStr) {
    use std::ffi::c_int;
    const FATAL: c_int = 7;
    #[link(name = "log")]
    unsafe extern "C" {
        fn __android_log_write(priority: c_int, tag: *const c_char, text: *const c_char) -> c_int;
    }
    // SAFETY: both calls copy the text.
    unsafe {
        __android_log_write(FATAL, c"rggml".as_ptr(), message.as_ptr());
        libc::android_set_abort_message(message.as_ptr());
    }
}

/// What the program has printed should not be lost with it. Flushing every stream could wait for a reader of stdin.
fn flush_stdout() {
    // SAFETY: it is the C library's own stream.
    unsafe { libc::fflush(system::stdout()) };
}

/// Reports a broken contract and aborts. Bad data and lack of memory are not broken contracts.
macro_rules! fatal {
    ($($message:tt)*) => {
        $crate::core::report::abort::abort_with(format_args!($($message)*))
    };
}
pub(crate) use fatal;

/// Aborts with a message unless the caller has kept a contract.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => $crate::core::report::fatal!($($message)*),
        }
    };
}
pub(crate) use require;
