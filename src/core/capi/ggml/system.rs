//! Versions, clocks and files.

use crate::core::capi::prelude::*;
use crate::core::descriptor::Descriptor;
use crate::core::system::{self, TICKS_PER_MS, now};
use libc::FILE;

/// The library's name and version.
#[export]
pub fn ggml_version() -> *const c_char {
    concat!("rggml ", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Stands for ggml's commit: the release whose ABI this library has.
#[export]
pub fn ggml_commit() -> *const c_char {
    concat!(env!("RGGML_ABI"), "\0").as_ptr().cast()
}

/// Whether two identifiers are equal.
#[export]
pub fn ggml_guid_matches(guid_a: ggml_guid_t, guid_b: ggml_guid_t) -> bool {
    // SAFETY: the caller gives two identifiers, which may be the same one.
    unsafe { *guid_a == *guid_b }
}

/// Does nothing: the clocks need no setting up.
#[export]
pub fn ggml_time_init() {}

exports! {
    fn each() -> i64;

    /// A monotonic clock, in milliseconds.
    ggml_time_ms { now() / 1000 }
    /// A monotonic clock, in microseconds.
    ggml_time_us { now() }
    /// The processor time that the process has used, in ticks.
    ggml_cycles { system::ticks() }
    /// The ticks of `ggml_cycles` in a millisecond.
    ggml_cycles_per_ms { TICKS_PER_MS }
}

/// Opens a file whose path is UTF-8, as `fopen` does. In cui-llama.rn, a name of only digits is an open descriptor.
#[export]
pub fn ggml_fopen(fname: Text, mode: Text) -> *mut FILE {
    // SAFETY: both are C strings.
    Descriptor::open(fname, mode)
        .map_or_else(|| unsafe { system::fopen(fname.as_ptr(), mode.as_ptr()) }, Descriptor::release)
}
