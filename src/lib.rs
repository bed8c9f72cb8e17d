//! ggml's object model behind its C ABI, built once per release. `docs/architecture.md` has the map.

mod abi;
mod alloc;
mod backend;
mod buffer;
mod capi;
mod clock;
mod descriptor;
mod gguf;
mod graph;
mod opt;
mod report;
mod types;
