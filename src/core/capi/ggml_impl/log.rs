//! Logging for backends.

use crate::core::capi::prelude::*;
use crate::core::report::log;

/// Formats text as `printf` does, and writes it to the log.
#[export_variadic]
pub fn ggml_log_internal(level: ggml_log_level, format: Text) {}

/// The log callback that writes to stderr.
#[export]
pub fn ggml_log_callback_default(_level: ggml_log_level, text: Text, _user_data: *mut c_void) {
    log::write_to_stderr(text);
}
