//! Reads a release's facts from `abi/` and derives Rust and C from them.
//!
//! The build script, the `#[export]` attribute and the header generator all use this crate, so they cannot disagree.

pub mod capabilities;
pub mod enums;
mod release;
pub mod signature;
mod vocabulary;
pub mod words;

pub use release::{Header, Release, Values, rename};
pub use vocabulary::Vocabulary;
