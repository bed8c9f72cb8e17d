//! Writing to stderr with no heap.
//!
//! The standard library's stderr takes a lock that uses thread-local data, which a loaded library gets from the heap.

use super::line::Line;
use crate::core::system;
use std::fmt;

/// There is nowhere to report that stderr is closed, so errors are dropped.
pub fn write(mut text: &[u8]) {
    while !text.is_empty()
        && let Some(written) = system::write_stderr(text)
    {
        text = &text[written..];
    }
}

pub fn write_line(message: fmt::Arguments) {
    write(Line::new(format_args!("{message}\n")).as_c_str().to_bytes());
}
