//! Element types as C sees them: tables of traits, and rows behind raw pointers.

pub mod rows;
mod traits;

pub use traits::*;
