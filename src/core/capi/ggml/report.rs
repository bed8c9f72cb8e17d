//! Logging and aborting.

use crate::core::capi::ggml_impl::ggml_log_callback_default;
use crate::core::capi::prelude::*;
use crate::core::report::{abort, log};

/// Sets who is told of a broken contract before the process aborts. NULL means stderr. Returns the previous callback.
#[export]
pub fn ggml_set_abort_callback(callback: ggml_abort_callback_t) -> ggml_abort_callback_t {
    // SAFETY: that is the caller's contract.
    unsafe { abort::set_callback(callback) }
}

/// Formats a message as `printf` does, gives it to the abort callback, and aborts.
#[export_variadic]
pub fn ggml_abort(file: Text, line: c_int, fmt: Text) -> ! {}

/// Sends the log to a callback. NULL means stderr.
#[export]
pub fn ggml_log_set(log_callback: ggml_log_callback, user_data: *mut c_void) {
    // SAFETY: that is the caller's contract.
    unsafe { log::set_sink(log::Sink { callback: log_callback, user_data }) }
}

/// Gets the log callback and its data.
#[export]
pub fn ggml_log_get(log_callback: &mut ggml_log_callback, user_data: &mut *mut c_void) {
    let sink = log::sink();
    *log_callback = sink.callback.or(Some(ggml_log_callback_default));
    *user_data = sink.user_data;
}
