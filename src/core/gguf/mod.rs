//! Joins GGUF files, which `crates/gguf` reads and writes, to contexts, tensors and C's streams.

mod load;
mod save;
mod stream;

pub use load::load;
pub use stream::{CallbackSource, Stream};

use crate::core::abi::GGML_MAX_NAME;
use crate::core::report::fatal;
use rggml_gguf::{Header, Name, Number, TensorInfo, Value};
use save::Data;
use std::collections::HashMap;
use std::ffi::CStr;
use std::fmt::Display;

/// A file's keys and tensor descriptions.
#[allow(non_camel_case_types)]
pub struct gguf_context {
    pub header: Header,
    /// Where to find the data of tensors, by index, when the file is written.
    data: HashMap<usize, Data>,
    /// The tensors' data, if it was read with the file.
    pub loaded_data: Option<*mut u8>,
}

impl Default for gguf_context {
    fn default() -> Self {
        gguf_context { header: Header::with_longest_name(GGML_MAX_NAME - 1), data: HashMap::new(), loaded_data: None }
    }
}

impl gguf_context {
    pub fn key(&self, id: i64) -> (&Name, &Value) {
        let values = self.header.values();
        let entry = usize::try_from(id).ok().and_then(|index| values.get_index(index));
        entry.unwrap_or_else(|| fatal!("there is no GGUF key {id} among {}", values.len()))
    }

    pub fn tensor(&self, id: i64) -> (&Name, &TensorInfo) {
        let tensors = self.header.tensors();
        let entry = usize::try_from(id).ok().and_then(|index| tensors.get_index(index));
        entry.unwrap_or_else(|| fatal!("there is no GGUF tensor {id} among {}", tensors.len()))
    }

    /// What `view` makes of a key's value, which the caller has promised is `wanted`.
    pub fn value<'a, T>(&'a self, id: i64, wanted: impl Display, view: impl FnOnce(&'a Value) -> Option<T>) -> T {
        let (key, value) = self.key(id);
        view(value).unwrap_or_else(|| fatal!("GGUF key '{key}' holds {}, and was read as {wanted}", value.describe()))
    }

    pub fn number<T: Number>(&self, id: i64) -> T {
        self.value(id, format_args!("one {}", T::TYPE), Value::number)
    }

    pub fn set(&mut self, key: &CStr, value: impl Into<Value>) {
        edited(self.header.set(key.to_bytes(), value));
    }
}

/// The functions that edit a header have no way to fail.
pub fn edited<T>(result: Result<T, impl Display>) -> T {
    result.unwrap_or_else(|error| fatal!("cannot edit a GGUF header: {error}"))
}
