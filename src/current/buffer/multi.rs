//! Several buffers that are freed and cleared as one.

use super::{Buffer, OwnedBuffer};
use crate::core::report::{fatal, logged};
use crate::current::abi::*;
use rggml_fallible::try_box;
use rggml_macros::callback;
use std::ptr;

type Parts = Vec<OwnedBuffer>;

/// The table's own copy of the pointer identifies a group: a function may have several addresses.
static FREE: unsafe extern "C-unwind" fn(ggml_backend_buffer_t) = free_parts;

/// If there is no memory, the parts are freed.
pub fn group(parts: Parts) -> Option<OwnedBuffer> {
    let kind = parts.first().unwrap_or_else(|| fatal!("a multi-buffer needs at least one buffer")).kind();
    let size = parts.iter().fold(0, |size: usize, part| size.saturating_add(part.size()));
    let iface = ggml_backend_buffer_i { free_buffer: Some(FREE), clear: Some(clear), ..Default::default() };
    let parts = Box::into_raw(logged(try_box(parts))?);
    // SAFETY: the table's functions take the context for a box of parts, and the buffer is new.
    unsafe { Some(OwnedBuffer::new(Buffer::new(Some(kind), iface, parts.cast(), size)?)) }
}

/// `None` unless `buffer` is a group.
pub fn parts(buffer: &Buffer) -> Option<&[OwnedBuffer]> {
    let is_group = field!(buffer, iface.free_buffer).is_some_and(|free| ptr::fn_addr_eq(free, FREE));
    // SAFETY: `group` made the context, which never changes.
    is_group.then(|| unsafe { (*buffer.context().cast::<Parts>()).as_slice() })
}

#[callback]
#[inline(never)]
fn free_parts(buffer: Buffer) {
    // SAFETY: `group` made the box.
    drop(unsafe { Box::from_raw(buffer.context().cast::<Parts>()) });
}

#[callback]
fn clear(buffer: Buffer, value: u8) {
    parts(&buffer).unwrap_or_default().iter().for_each(|part| part.clear(value));
}
