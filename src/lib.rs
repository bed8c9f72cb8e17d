//! ggml's object model behind its C ABI, built once per release. `docs/architecture.md` has the map.

// The 2023 releases have use for only a part of what is shared.
#![cfg_attr(classic, allow(dead_code, unused_imports, unused_macros))]

mod abi;
mod capi;
mod clock;
mod cpu;
mod descriptor;
mod foreign;
mod gguf;
mod graph;
#[cfg(not(backend_owns_buffers))]
mod mirror;
mod report;
mod space;
mod types;

#[cfg(not(classic))]
mod alloc;
#[cfg(not(classic))]
mod backend;
#[cfg(not(classic))]
mod buffer;
#[cfg(not(classic))]
mod opt;

#[cfg(classic)]
mod classic;
#[cfg(classic)]
use classic::{backend, buffer};
