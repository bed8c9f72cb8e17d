//! What every generation of ggml shares. All that it asks of a front end is in `graph/model.rs`.

pub mod abi;
pub mod capi;
pub mod cpu;
mod descriptor;
pub mod gguf;
pub mod graph;
mod release;
pub mod report;
pub mod system;
pub mod types;
