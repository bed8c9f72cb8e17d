//! Reads and writes GGUF files.

#![forbid(unsafe_code)]
