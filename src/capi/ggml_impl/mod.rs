//! The functions of `ggml-impl.h` and `ggml-threading.h`, which backends use.

#[cfg(f16_table)]
pub mod f16_table;
#[cfg(not(classic))]
mod graph;
mod log;
mod system;

pub use log::ggml_log_callback_default;
