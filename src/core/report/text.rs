//! Parts of messages that the standard library would format on the heap.

use crate::core::system;
use std::ffi::{CStr, c_int};
use std::fmt::{self, Display, Write};

/// Text from C, with a replacement character for whatever is not UTF-8.
pub fn lossy(text: &CStr) -> impl Display {
    Lossy(text.to_bytes())
}

/// The same for bytes.
pub struct Lossy<'a>(pub &'a [u8]);

impl Display for Lossy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Ok(text) = str::from_utf8(self.0) {
            return f.pad(text);
        }
        for chunk in self.0.utf8_chunks() {
            f.write_str(chunk.valid())?;
            if !chunk.invalid().is_empty() {
                f.write_char(char::REPLACEMENT_CHARACTER)?;
            }
        }
        Ok(())
    }
}

/// The system's code for an error, in the words of `std::io::Error`.
pub struct OsError(pub c_int);

impl Display for OsError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (os error {})", Lossy(system::describe_error(self.0, &mut [0; 512])), self.0)
    }
}
