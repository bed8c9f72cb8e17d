//! Adding tensors to a file, and writing it.

use super::{edited, gguf_context};
use crate::core::abi::{IntoC, Type};
use crate::core::graph::{Tensor, TensorData, ggml_tensor, packed_layout};
use crate::core::report::{fatal, require};
use rggml_gguf::{Cause, Result, Writer};
use std::ffi::CStr;
use std::io::Write;
use std::slice;

pub(super) enum Data {
    Memory(*const u8),
    /// A copy of the struct that was added, since the caller may change or free its own.
    Tensor(Box<ggml_tensor>),
}

impl gguf_context {
    pub fn add_tensor(&mut self, tensor: Tensor) {
        let shape = tensor.shape().map(|len| len as u64);
        edited(self.header.add_tensor(tensor.name().as_bytes(), tensor.ty(), &shape));
        // SAFETY: a handle's object is live.
        let copy = unsafe { tensor.as_ptr().read() };
        self.data.insert(self.header.tensors().len() - 1, Data::Tensor(Box::new(copy)));
    }

    pub fn set_tensor_type(&mut self, name: &CStr, ty: Type) {
        let index = self.tensor_index(name);
        edited(self.header.set_tensor_type(index, ty));
        if let Some(Data::Tensor(tensor)) = self.data.get_mut(&index) {
            let layout = packed_layout(ty, tensor.ne);
            (tensor.nb, _) = layout.unwrap_or_else(|| fatal!("GGUF tensor {name:?} is too large as {ty}"));
            tensor.r#type = ty.into_c();
        }
    }

    /// # Safety
    /// `data` holds the whole tensor whenever the file is written.
    pub unsafe fn set_tensor_data(&mut self, name: &CStr, data: *const u8) {
        self.data.insert(self.tensor_index(name), Data::Memory(data));
    }

    fn tensor_index(&self, name: &CStr) -> usize {
        let index = self.header.tensors().get_index_of(name.to_bytes());
        index.unwrap_or_else(|| fatal!("there is no GGUF tensor named {name:?}"))
    }

    pub fn write(&self, output: impl Write, only_header: bool) -> Result<()> {
        if only_header {
            return self.header.write_to(output);
        }
        let mut writer = Writer::new(output, &self.header)?;
        let mut staging = Vec::new();
        for (index, (name, info)) in self.header.tensors().iter().enumerate() {
            let size = info.size() as usize;
            let bytes = match self.data.get(&index) {
                _ if size == 0 => &[],
                // SAFETY: the caller keeps an added tensor's data alive until the file is written.
                Some(Data::Tensor(tensor)) => unsafe { tensor_bytes(tensor, &mut staging) }?,
                // SAFETY: `set_tensor_data`'s promise.
                Some(&Data::Memory(data)) if !data.is_null() => unsafe { slice::from_raw_parts(data, size) },
                _ => fatal!("GGUF tensor '{name}' has no data to write"),
            };
            writer.write_tensor(bytes)?;
        }
        writer.finish().map(drop)
    }
}

/// The data where it lies, or its copy in `staging` if it is a device's.
///
/// # Safety
/// The tensor's data and buffer are live.
unsafe fn tensor_bytes<'a>(added: &'a ggml_tensor, staging: &'a mut Vec<u8>) -> Result<&'a [u8], Cause> {
    // SAFETY: the struct outlives the handle, which only reads it.
    let tensor = unsafe { Tensor::from_ptr((&raw const *added).cast_mut()).unwrap_unchecked() };
    require!(tensor.is_contiguous(), "{tensor} must be contiguous to be written to a GGUF file");
    require!(!tensor.data().is_null(), "{tensor} has no data to write to a GGUF file");
    if tensor.is_on_host() {
        // SAFETY: the caller's promise.
        return Ok(unsafe { slice::from_raw_parts(tensor.data(), tensor.byte_len()) });
    }
    // Backends that rearrange weights can only return a tensor whole.
    staging.clear();
    staging.try_reserve_exact(tensor.byte_len())?;
    staging.resize(tensor.byte_len(), 0);
    tensor.read_from_device(staging);
    Ok(staging)
}
