//! Reading and writing files.

use crate::core::capi::prelude::*;
use crate::core::descriptor::Descriptor;
use crate::core::gguf::{CallbackSource, Stream, gguf_context, load};
use crate::core::report::{boxed_or_null, log, require};
use libc::FILE;
use rggml_gguf::Reader;
use std::fmt::Display;
use std::io;
use std::slice;

fn written(target: impl Display, result: rggml_gguf::Result<()>) -> bool {
    result.inspect_err(|error| log!(Error, "cannot write GGUF to {target}: {error}")).is_ok()
}

/// Makes a file with no keys and no tensors, to be filled and written. Returns NULL if there is no memory.
#[export]
pub fn gguf_init_empty() -> *mut gguf_context {
    boxed_or_null(Ok(gguf_context::default()))
}

/// Reads the file at a path. On failure, logs the cause, returns NULL and leaves `*params.ctx` as it was.
#[export]
pub fn gguf_init_from_file(fname: Text, params: gguf_init_params) -> *mut gguf_context {
    // SAFETY: the caller gives a place for the context, or NULL. A descriptor's stream is open.
    unsafe {
        match Descriptor::open(fname, c"rb") {
            Some(descriptor) => {
                load("a descriptor", Stream::new(descriptor.file()).into_reader().map_err(Into::into), params)
            }
            None => load(format_args!("'{}'", as_path(fname).display()), Reader::open(as_path(fname)), params),
        }
    }
}

/// As `gguf_init_from_file`, from the stream's current position. Offsets and alignment count from the stream's start.
#[export]
pub fn gguf_init_from_file_ptr(file: *mut FILE, params: gguf_init_params) -> *mut gguf_context {
    let reader = match file.is_null() {
        true => Err(io::Error::other("it is NULL")),
        // SAFETY: the caller's file is open.
        false => unsafe { Stream::new(file) }.into_reader(),
    };
    // SAFETY: the caller gives a place for the context, or NULL.
    unsafe { load("a stream", reader.map_err(Into::into), params) }
}

/// As `gguf_init_from_file`, from memory. Nothing points into `data` afterwards.
#[export]
pub fn gguf_init_from_buffer(data: *const c_void, size: usize, params: gguf_init_params) -> *mut gguf_context {
    // SAFETY: the caller gives `size` bytes, and a place for the context or NULL.
    unsafe {
        let bytes = if data.is_null() { &[] } else { slice::from_raw_parts(data.cast(), size) };
        load("memory", Ok(Reader::from_bytes(bytes)), params)
    }
}

/// As `gguf_init_from_file`, through a callback that is asked for at most `max_chunk_read` bytes at a time
/// (0 for no limit), and for none past `max_expected_size`.
#[export]
pub fn gguf_init_from_callback(
    callback: gguf_reader_callback_t,
    userdata: *mut c_void,
    max_chunk_read: usize,
    max_expected_size: u64,
    params: gguf_init_params,
) -> *mut gguf_context {
    // SAFETY: the caller gives a callback with its data, and a place for the context or NULL.
    unsafe {
        let source = CallbackSource::new(callback, userdata, max_chunk_read);
        load("a callback", Ok(Reader::new(source, 0, max_expected_size)), params)
    }
}

/// Frees the keys and tensor descriptions, but not a context that was made with them. NULL is ignored.
#[export]
pub fn gguf_free(ctx: *mut gguf_context) {
    if !ctx.is_null() {
        // SAFETY: the caller gives up what one of the functions above returned.
        drop(unsafe { Box::from_raw(ctx) });
    }
}

/// The version of the format: 2 or 3.
#[export]
pub fn gguf_get_version(ctx: &gguf_context) -> u32 {
    ctx.header.version()
}

/// Each tensor's data starts at a multiple of this.
#[export]
pub fn gguf_get_alignment(ctx: &gguf_context) -> usize {
    ctx.header.alignment() as usize
}

/// Where the tensors' data starts in the file that was read. It is aligned only if the file has tensors.
#[export]
pub fn gguf_get_data_offset(ctx: &gguf_context) -> usize {
    ctx.header.data_offset() as usize
}

/// Writes the file, or with `only_meta` all that precedes the tensors' data.
/// On failure, logs the cause, returns false, and leaves whole any file that was at that path.
#[export]
pub fn gguf_write_to_file(ctx: &gguf_context, fname: Text, only_meta: bool) -> bool {
    if let Some(descriptor) = Descriptor::open(fname, c"wb") {
        // SAFETY: its stream is open.
        return written("a descriptor", ctx.write(unsafe { Stream::new(descriptor.file()) }, only_meta));
    }
    let result = rggml_gguf::write_file(as_path(fname), |file| ctx.write(file, only_meta));
    written(format_args!("'{}'", as_path(fname).display()), result)
}

/// As `gguf_write_to_file`, at the stream's current position. The stream is flushed.
#[export]
pub fn gguf_write_to_file_ptr(ctx: &gguf_context, file: *mut FILE, only_meta: bool) -> bool {
    require!(!file.is_null(), "cannot write GGUF to a NULL stream");
    // SAFETY: the caller's file is open.
    written("a stream", ctx.write(unsafe { Stream::new(file) }, only_meta))
}

/// The size of all that precedes the tensors' data in a written file, padding included.
#[export]
pub fn gguf_get_meta_size(ctx: &gguf_context) -> usize {
    ctx.header.written_size() as usize
}

/// Stores those `gguf_get_meta_size` bytes at `data`.
#[export]
pub fn gguf_get_meta_data(ctx: &gguf_context, data: *mut c_void) {
    require!(!data.is_null(), "cannot write a GGUF header to NULL");
    let size = ctx.header.written_size() as usize;
    // SAFETY: the caller gives room for that size.
    let bytes = unsafe {
        data.cast::<u8>().write_bytes(0, size);
        slice::from_raw_parts_mut(data.cast::<u8>(), size)
    };
    written("memory", ctx.header.write_to(bytes));
}

/// The tensors' data, if it was read with the file. It lies in the context that was made then.
#[export]
pub fn gguf_get_data(ctx: &gguf_context) -> *mut c_void {
    ctx.loaded_data.unwrap_or_default().cast()
}
