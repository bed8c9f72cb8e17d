//! The exported functions that later releases lack or have otherwise, a module per header.

mod ggml;
#[path = "../../parts/of_2023/capi/rows.rs"]
mod k_quants;

/// What every module of exports needs.
mod prelude {
    pub use crate::core::capi::prelude::*;
    pub use crate::early::abi::*;
}
