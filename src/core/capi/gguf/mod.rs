//! `gguf.h`.

pub mod file;
mod get;
mod set;
mod tensor;

/// An index, or -1.
fn id_or_missing(index: Option<usize>) -> i64 {
    index.map_or(-1, |index| index as i64)
}
