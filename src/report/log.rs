//! The log, which goes to the application's callback or to stderr.

use super::line::Line;
use super::setting::Setting;
use super::stderr;
use crate::abi::{IntoC, LogLevel, c_void, ggml_log_callback, ggml_log_level};
use std::ffi::CStr;
use std::{fmt, ptr};

#[derive(Clone, Copy)]
pub struct Sink {
    pub callback: ggml_log_callback,
    pub user_data: *mut c_void,
}

// SAFETY: ggml's contract lets any thread call the log callback with its data.
unsafe impl Send for Sink {}

static SINK: Setting<Sink> = Setting::new(Sink { callback: None, user_data: ptr::null_mut() });

pub fn sink() -> Sink {
    SINK.get()
}

pub fn set_sink(sink: Sink) {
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
        $crate::report::log::write_line($crate::abi::LogLevel::$level, format_args!($($message)*))
    };
}
pub(crate) use log;
