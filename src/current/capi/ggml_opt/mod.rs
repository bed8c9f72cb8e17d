//! `ggml-opt.h`.

mod context;
mod dataset;
mod epoch;
mod result;
