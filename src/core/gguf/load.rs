//! Reading a file, and making its tensors.

use super::gguf_context;
use crate::core::abi::{GGML_MAX_NAME, IntoC, Type, ggml_type, gguf_init_params};
use crate::core::graph::{OwnedContext, TENSOR_OVERHEAD, Tensor};
use crate::core::report::{OsError, log};
use rggml_fallible::try_box;
use rggml_gguf::{Cause, Header, Reader, Result};
use std::fmt::Display;
use std::io::Read;
use std::{ptr, slice};

/// Reads a file, or logs why `origin` was refused and returns NULL.
///
/// # Safety
/// `params.ctx` is NULL or can be written.
pub unsafe fn load(
    origin: impl Display,
    reader: Result<Reader<impl Read>>,
    params: gguf_init_params,
) -> *mut gguf_context {
    let loaded = reader.and_then(|mut reader| {
        let header = reader.read_header_with_longest_name(GGML_MAX_NAME - 1)?;
        check_against_release(&header)?;
        let tensors = match params.ctx.is_null() {
            true => None,
            false => Some(make_tensors(&mut reader, &header, params.no_alloc)?),
        };
        let all_data = tensors.as_ref().filter(|_| !params.no_alloc).and_then(|tensors| tensors.tensors().next());
        let file = gguf_context { header, loaded_data: all_data.map(Tensor::data), ..Default::default() };
        Ok((try_box(file).map_err(|_| Cause::OutOfMemory)?, tensors))
    });
    match loaded {
        Ok((file, tensors)) => {
            if let Some(tensors) = tensors {
                // SAFETY: the caller's promise.
                unsafe { params.ctx.write(tensors.release().as_ptr()) };
            }
            Box::into_raw(file)
        }
        Err(error) => {
            let os_error = if let Cause::Io(error) = &error.cause { error.raw_os_error().map(OsError) } else { None };
            let cause: &dyn Display = os_error.as_ref().map_or(&error, |os_error| os_error);
            match error.cause {
                Cause::TensorType(id) if ggml_type(id as _).unknown_name().is_some() => {
                    log!(Error, "cannot read GGUF from {origin}: {cause}: it is {:?}", ggml_type(id as _));
                }
                _ => log!(Error, "cannot read GGUF from {origin}: {cause}"),
            }
            ptr::null_mut()
        }
    }
}

/// The format allows types that an older release lacks, and sizes that a 32-bit `size_t` cannot hold.
fn check_against_release(header: &Header) -> Result<()> {
    for (name, tensor) in header.tensors() {
        if tensor.ty().into_c().checked() != Some(tensor.ty()) {
            return Err(Cause::TensorType(tensor.ty().id()).in_tensor(name.as_bytes()));
        }
    }
    let (count, limit) = (header.data_offset().saturating_add(header.data_size()), usize::MAX as u64);
    if count > limit {
        return Err(Cause::OverLimit { what: "bytes in the file", count, limit }.into());
    }
    Ok(())
}

/// With data, the first tensor holds all of it, and the others point into that.
fn make_tensors(reader: &mut Reader<impl Read>, header: &Header, no_alloc: bool) -> Result<OwnedContext> {
    let data_size = if no_alloc { 0 } else { header.data_size() as usize };
    if !no_alloc {
        reader.start_data(header)?;
    }
    let context = (header.tensors().len() + usize::from(!no_alloc))
        .checked_mul(TENSOR_OVERHEAD)
        .and_then(|overhead| overhead.checked_add(data_size))
        .and_then(|size| OwnedContext::new(size, no_alloc))
        .ok_or(Cause::OutOfMemory)?;
    let mut data = None;
    if !no_alloc {
        let all = context.try_new_tensor(Type::I8, [data_size as i64, 1, 1, 1]).ok_or(Cause::OutOfMemory)?;
        all.set_name(&[b"GGUF tensor data binary blob"]);
        // SAFETY: the tensor is new, and that large.
        unsafe { read_into(reader, all.data(), data_size) }?;
        data = Some(all.data());
    }
    context.set_no_alloc(true);
    for (name, info) in header.tensors() {
        let tensor = context.try_new_tensor(info.ty(), info.shape().map(|len| len as i64));
        let tensor = tensor.ok_or_else(|| Cause::Overflow(*info.shape()).in_tensor(name.as_bytes()))?;
        tensor.set_name(&[name.as_bytes()]);
        // SAFETY: the header has been checked to place each tensor within the data.
        unsafe { tensor.set_data(data.map_or(ptr::null_mut(), |data| data.wrapping_add(info.offset() as usize))) };
    }
    context.set_no_alloc(no_alloc);
    Ok(context)
}

/// # Safety
/// `data` has room for `size` bytes, and nothing else uses it.
unsafe fn read_into(reader: &mut Reader<impl Read>, data: *mut u8, size: usize) -> Result<()> {
    // `Read` needs initialised memory. A piece this small is still in the cache when it is filled.
    const PIECE: usize = 256 << 10;
    (0..size).step_by(PIECE).try_for_each(|start| {
        let len = PIECE.min(size - start);
        // SAFETY: the piece lies within `data`.
        reader.read_data(unsafe {
            data.add(start).write_bytes(0, len);
            slice::from_raw_parts_mut(data.add(start), len)
        })
    })
}
