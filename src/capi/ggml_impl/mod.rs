//! The functions of `ggml-impl.h` and `ggml-threading.h`, which backends use.

mod log;

pub use log::ggml_log_callback_default;
