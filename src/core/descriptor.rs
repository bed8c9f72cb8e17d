//! Files that are named by the number of an open descriptor, which is how Android hands over a content URI.

use super::system;
use libc::FILE;
use std::ffi::CStr;
use std::mem::ManuallyDrop;

/// A stream on a copy of the descriptor, which shares its position. Dropping it leaves the caller's open.
pub struct Descriptor(*mut FILE);

impl Descriptor {
    /// `None` unless the release takes such names, and this is one.
    pub fn open(name: &CStr, mode: &CStr) -> Option<Descriptor> {
        let is_number = cfg!(fopen_descriptors) && name.to_bytes().iter().all(u8::is_ascii_digit);
        let number = name.to_str().ok().filter(|_| is_number)?.parse().ok()?;
        // SAFETY: any number may be tried, and the copy is ours until the stream has it.
        unsafe {
            let copy = Some(system::duplicate(number)).filter(|&copy| copy >= 0)?;
            let file = libc::fdopen(copy, mode.as_ptr());
            if file.is_null() {
                libc::close(copy);
            }
            (!file.is_null()).then(|| Descriptor(file))
        }
    }

    pub fn file(&self) -> *mut FILE {
        self.0
    }

    /// Leaves the closing to C.
    pub fn release(self) -> *mut FILE {
        ManuallyDrop::new(self).0
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the stream is ours.
        unsafe { libc::fclose(self.0) };
    }
}
