//! The log, which goes to the application's callback or to stderr.

use super::line::Line;
use super::setting::Setting;
use super::stderr;
use crate::core::release::{IntoC, LogLevel, ggml_log_level};
use std::ffi::{CStr, c_char, c_void};
use std::{fmt, ptr};

#[derive(Clone, Copy)]
pub struct Sink {
    pub callback: Option<unsafe extern "C-unwind" fn(ggml_log_level, *const c_char, *mut c_void)>,
    pub user_data: *mut c_void,
}

// SAFETY: ggml's contract lets any thread call the log callback with its data.
unsafe impl Send for Sink {}

static SINK: Setting<Sink> = Setting::new(Sink { callback: None, user_data: ptr::null_mut() });

pub fn sink() -> Sink {
    SINK.get()
}

/// # Safety
/// Any thread may call the callback with its data, until it is replaced.
pub unsafe fn set_sink(sink: Sink) {
    SINK.replace(sink);
}

pub fn write(level: ggml_log_level, text: &CStr) {
    match sink() {
        // SAFETY: C gave us the callback with its data.
        Sink { callback: Some(callback), user_data } => unsafe { callback(level, text.as_ptr(), user_data) },
        _ => write_to_stderr(text),
    }
}

pub fn write_to_stderr(text: &CStr) {
    stderr::write(text.to_bytes());
}

pub fn write_line(level: LogLevel, message: fmt::Arguments) {
    write(level.into_c(), Line::new(format_args!("{message}\n")).as_c_str());
}

/// Logs one line: `log!(Error, "cannot open {path}")`.
macro_rules! log {
    ($level:ident, $($message:tt)*) => {
        $crate::core::report::log::write_line($crate::core::report::LogLevel::$level, format_args!($($message)*))
    };
}
pub(crate) use log;
