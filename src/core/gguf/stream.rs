//! C's ways to supply and take bytes, as Rust's.

use crate::core::abi::{c_void, gguf_reader_callback_t};
use crate::core::system;
use libc::FILE;
use rggml_gguf::Reader;
use std::io::{self, Read, Write};

/// A `FILE` that stays the caller's.
pub struct Stream(*mut FILE);

impl Stream {
    /// # Safety
    /// `file` stays open while this lives.
    pub unsafe fn new(file: *mut FILE) -> Self {
        Self(file)
    }

    /// Reads from the current position. A pipe counts as a file that starts there, of unknown size.
    pub fn into_reader(self) -> io::Result<Reader<Self>> {
        // SAFETY: the file is open.
        let (start, end) = unsafe {
            let start = system::tell(self.0);
            if start < 0 || system::seek(self.0, 0, libc::SEEK_END) != 0 {
                (start.max(0), -1)
            } else {
                let end = system::tell(self.0);
                if system::seek(self.0, start, libc::SEEK_SET) != 0 {
                    return Err(system::stream_error());
                }
                (start, end)
            }
        };
        Ok(Reader::new(self, start as u64, end.try_into().unwrap_or(u64::MAX)))
    }
}

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the file is open, and the length is the slice's.
        let len = unsafe { libc::fread(bytes.as_mut_ptr().cast(), 1, bytes.len(), self.0) };
        // SAFETY: the file is open.
        let failed = len == 0 && unsafe { libc::feof(self.0) } == 0;
        if failed { Err(system::stream_error()) } else { Ok(len) }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the file is open, and the length is the slice's.
        let len = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.0) };
        // After a failure stdio may have dropped bytes that it had accepted, so trying again would leave a gap.
        if len == bytes.len() { Ok(len) } else { Err(io::Error::other(system::stream_error())) }
    }

    fn flush(&mut self) -> io::Result<()> {
        // SAFETY: the file is open.
        if unsafe { libc::fflush(self.0) } == 0 { Ok(()) } else { Err(system::stream_error()) }
    }
}

/// A file that the caller reads for us. It is asked only for bytes that are needed.
pub struct CallbackSource {
    callback: gguf_reader_callback_t,
    user_data: *mut c_void,
    max_len: usize,
    offset: u64,
}

impl CallbackSource {
    /// A `max_len` of 0 puts no limit on one call.
    ///
    /// # Safety
    /// The callback can be called with `user_data` while this lives.
    pub unsafe fn new(callback: gguf_reader_callback_t, user_data: *mut c_void, max_len: usize) -> Self {
        Self { callback, user_data, max_len: if max_len == 0 { usize::MAX } else { max_len }, offset: 0 }
    }
}

impl Read for CallbackSource {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let callback = self.callback.ok_or_else(|| io::Error::other("the callback is NULL"))?;
        let wanted = bytes.len().min(self.max_len);
        // SAFETY: `new`'s promise, and the slice has room for `wanted` bytes.
        let len = unsafe { callback(self.user_data, bytes.as_mut_ptr().cast(), self.offset, wanted) };
        if len > wanted {
            return Err(io::Error::other(format!("the callback returned {} for {wanted} bytes", len as isize)));
        }
        self.offset += len as u64;
        Ok(len)
    }
}
