//! What the core asks of the operating system and its C library. Each file here has the same names.

#[cfg(unix)]
mod posix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use posix::*;
#[cfg(windows)]
pub use windows::*;

/// What [`allocate_aligned`] aligns to.
const CACHE_LINE: usize = 64;

/// Where some code was loaded from. A name that is not known is `?`.
pub struct Origin<'a> {
    /// The address of the file's start.
    pub base: usize,
    pub file: &'a [u8],
    pub function: &'a [u8],
}
