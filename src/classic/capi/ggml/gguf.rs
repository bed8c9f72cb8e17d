//! The GGUF functions whose signatures differ by more than the width of an index.

use crate::classic::capi::prelude::*;
use crate::core::gguf::gguf_context;
use crate::core::report::require;

/// The version of the file's format.
#[export(instead)]
pub fn gguf_get_version(ctx: &gguf_context) -> c_int {
    ctx.header.version() as c_int
}

/// A tensor's name, which must not be changed.
#[export(instead)]
pub fn gguf_get_tensor_name(ctx: &gguf_context, i: Count) -> *mut c_char {
    ctx.tensor(i).0.as_c_str().as_ptr().cast_mut()
}

/// Says where a tensor's data lies until the file is written. `size` is that of the tensor in its present type.
#[export(instead)]
pub fn gguf_set_tensor_data(ctx: &mut gguf_context, name: Text, data: *const c_void, size: usize) {
    let expected = ctx.header.tensors().get(name.to_bytes()).map(|tensor| tensor.size());
    require!(
        expected.is_none_or(|expected| expected == size as u64),
        "GGUF tensor {name:?} does not have {size} bytes"
    );
    // SAFETY: the caller keeps so many bytes there.
    unsafe { ctx.set_tensor_data(name, data.cast()) }
}

/// Writes a file, or only its header. A failure is logged, and leaves an older file as it was.
#[export(instead)]
pub fn gguf_write_to_file(ctx: &gguf_context, fname: Text, only_meta: bool) {
    // SAFETY: the arguments have been checked.
    unsafe { crate::core::capi::gguf::file::gguf_write_to_file(ctx, fname.as_ptr(), only_meta) };
}
