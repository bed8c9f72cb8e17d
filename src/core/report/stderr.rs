//! Writing to stderr with no heap.
//!
//! The standard library's stderr takes a lock that uses thread-local data, which a loaded library gets from the heap.

use super::line::Line;
use std::{fmt, io};

/// There is nowhere to report that stderr is closed, so errors are dropped.
pub fn write(mut text: &[u8]) {
    while !text.is_empty() {
        // SAFETY: the call reads only the slice.
        match unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) } {
            written @ 1.. => text = &text[written as usize..],
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

pub fn write_line(message: fmt::Arguments) {
    write(Line::new(format_args!("{message}\n")).as_c_str().to_bytes());
}
