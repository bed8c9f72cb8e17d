//! Gives memory to a list of tensors, in the way that their buffer type has of doing so.

use super::meta;
use crate::core::graph::{Context, Tensor};
use crate::core::report::{logged, require};
use crate::current::abi::*;
use crate::current::alloc;
use crate::current::buffer::{Buffer, BufferType, OwnedBuffer};
use crate::current::vtable::{Vouched, call, try_call, vouch};
use rggml_fallible::try_vec;

pub fn tensors_of(context: Context) -> impl Iterator<Item = Tensor> + Clone {
    require!(context.no_alloc(), "only a context made with no_alloc can be allocated in a buffer");
    context.tensors()
}

/// Lends `call` the tensors as a C array. `None` if there is no memory for that.
fn as_array<R>(
    tensors: impl Iterator<Item = Tensor>,
    call: impl FnOnce(Vouched<*mut *mut ggml_tensor>, c_int) -> R,
) -> Option<R> {
    let mut array = logged(try_vec(tensors.map(Tensor::as_ptr)))?;
    // SAFETY: it goes with its length, and the tensors are live.
    Some(call(unsafe { vouch(array.as_mut_ptr()) }, array.len() as c_int))
}

/// Gives memory to each tensor that has none. `None` on failure, or if none needs any.
pub fn allocate_all(tensors: impl Iterator<Item = Tensor> + Clone, kind: BufferType) -> Option<Buffer> {
    if field!(kind, iface.alloc_buffer_n()).is_some() {
        return as_array(tensors, |array, len| call!(kind, alloc_buffer_n(array, len)))?;
    }
    match meta::is_meta_type(kind) {
        true => meta::allocate_tensors(tensors, kind),
        false => alloc::allocate_tensors(tensors, kind).map(OwnedBuffer::release),
    }
}

/// The bytes that [`allocate_all`] would take.
pub fn size_of_all(tensors: impl Iterator<Item = Tensor>, kind: BufferType) -> usize {
    if field!(kind, iface.get_alloc_size_n()).is_some() {
        return as_array(tensors, |array, len| call!(kind, get_alloc_size_n(array, len))).unwrap_or(0);
    }
    alloc::total_size(tensors, kind)
}
