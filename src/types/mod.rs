//! Element types as C sees them: tables of traits, and rows behind raw pointers.

pub mod rows;
mod traits;

#[cfg(classic)]
pub use traits::dot_type;
pub use traits::{cpu_traits, of_file_type, traits};
