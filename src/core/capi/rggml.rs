//! The functions of `rggml.h`, which ggml does not have.

use crate::core::capi::prelude::*;
use crate::core::report::{fatal, log, lossy};

/// The version of rggml.
#[export]
pub fn rggml_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The release whose ABI this library has, such as "llama.rn-0.12.9".
#[export]
pub fn rggml_abi() -> *const c_char {
    concat!(env!("RGGML_ABI"), "\0").as_ptr().cast()
}

/// `ggml_abort` for text that is already formatted.
#[export]
pub fn rggml_abort_text(file: Text, line: c_int, text: Text) -> ! {
    fatal!("{}:{line}: {}", lossy(file), lossy(text))
}

/// Writes text to the log as it is.
#[export]
pub fn rggml_log_text(level: ggml_log_level, text: Text) {
    log::write(level, text);
}
