//! Any bytes, as a GGUF file.

#![no_main]

use rggml as _;

#[link(name = "check_file", kind = "static")]
unsafe extern "C" {
    fn check_file(bytes: *const u8, size: usize);
}

// SAFETY: the check only reads the bytes.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| unsafe { check_file(bytes.as_ptr(), bytes.len()) });
