//! Random graphs, against the C library that `RGGML_ORACLE` names.

#![no_main]

use rggml as _;

#[link(name = "check_graph", kind = "static")]
unsafe extern "C" {
    fn check_graph(bytes: *const u8, size: usize);
}

// SAFETY: the check only reads the bytes.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| unsafe { check_graph(bytes.as_ptr(), bytes.len()) });
