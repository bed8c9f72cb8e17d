//! Gives memory to a list of tensors, in the way that their buffer type has of doing so.

use super::meta;
use crate::alloc;
use crate::buffer::{Buffer, BufferType, OwnedBuffer};
use crate::graph::{Context, Tensor};
use crate::report::require;

pub fn tensors_of(context: Context) -> impl Iterator<Item = Tensor> + Clone {
    require!(context.no_alloc(), "only a context made with no_alloc can be allocated in a buffer");
    context.tensors()
}

/// Calls a function of a buffer type that takes an array of tensors. `None` if there is no memory for the array.
#[cfg(alloc_buffer_n)]
fn call_with_array<R>(
    function: unsafe extern "C-unwind" fn(
        crate::abi::ggml_backend_buffer_type_t,
        *mut *mut crate::abi::ggml_tensor,
        i32,
    ) -> R,
    kind: BufferType,
    tensors: impl Iterator<Item = Tensor>,
) -> Option<R> {
    let mut array = crate::report::logged(rggml_fallible::try_vec(tensors.map(Tensor::as_ptr)))?;
    // SAFETY: the function belongs to this type, and the tensors are live.
    Some(unsafe { function(kind.as_ptr(), array.as_mut_ptr(), array.len() as i32) })
}

/// Gives memory to each tensor that has none. `None` on failure, or if none needs any.
pub fn allocate_all(tensors: impl Iterator<Item = Tensor> + Clone, kind: BufferType) -> Option<Buffer> {
    #[cfg(alloc_buffer_n)]
    if let Some(function) = crate::foreign::field!(kind, iface.alloc_buffer_n) {
        return crate::foreign::adopt(call_with_array(function, kind, tensors)?);
    }
    match meta::is_meta_type(kind) {
        true => meta::allocate_tensors(tensors, kind),
        false => alloc::allocate_tensors(tensors, kind).map(OwnedBuffer::release),
    }
}

/// The bytes that [`allocate_all`] would take.
pub fn size_of_all(tensors: impl Iterator<Item = Tensor>, kind: BufferType) -> usize {
    #[cfg(alloc_buffer_n)]
    if let Some(function) = crate::foreign::field!(kind, iface.get_alloc_size_n) {
        return call_with_array(function, kind, tensors).unwrap_or(0);
    }
    alloc::total_size(tensors, kind)
}
