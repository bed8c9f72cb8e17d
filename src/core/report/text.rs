//! Parts of messages that the standard library would format on the heap.

use std::ffi::{CStr, OsStr, c_int};
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;

/// Text from C, with a replacement character for whatever is not UTF-8.
pub fn lossy(text: &CStr) -> impl Display {
    OsStr::from_bytes(text.to_bytes()).display()
}

/// A value of `errno`, in the words of `std::io::Error`.
pub struct OsError(pub c_int);

impl Display for OsError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = [0u8; 128];
        // SAFETY: the call is given the buffer's size.
        unsafe { libc::strerror_r(self.0, text.as_mut_ptr().cast(), text.len()) };
        write!(f, "{} (os error {})", lossy(CStr::from_bytes_until_nul(&text).unwrap_or_default()), self.0)
    }
}
