//! The functions of `ggml-impl.h` and `ggml-threading.h`, which backends use.

pub mod f16_table;
mod log;
mod system;

pub use log::ggml_log_callback_default;
