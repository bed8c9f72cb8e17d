//! The functions of `ggml-cpu.h`.

#[cfg(not(classic))]
mod backend;
#[cfg(not(classic))]
mod compute;
mod elements;
mod features;
mod types;
