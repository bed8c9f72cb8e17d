//! Contexts.

use crate::core::capi::prelude::*;
use crate::core::graph::{TENSOR_OVERHEAD, ggml_object};
use crate::core::report::log;

/// Makes a context, the arena that holds tensors and graphs. Returns NULL if there is no memory.
#[export]
pub fn ggml_init(params: ggml_init_params) -> Option<Context> {
    #[cfg(stand_in)]
    crate::core::capi::shadowed::refuse_other_releases();
    if cfg!(f16_table) {
        crate::core::capi::ggml_impl::f16_table::fill();
    }
    // SAFETY: a buffer from the caller has the size that the caller gives.
    unsafe { Context::new(params) }
}

/// Frees a context and all that it holds. NULL is ignored.
#[export]
pub fn ggml_free(ctx: Option<Context>) {
    if let Some(ctx) = ctx {
        // SAFETY: the caller gives the context up.
        unsafe { ctx.free() }
    }
}

/// Empties a context, and keeps its memory. NULL is ignored.
#[export]
pub fn ggml_reset(ctx: Option<Context>) {
    if let Some(ctx) = ctx {
        // SAFETY: the caller gives up what was in the context.
        unsafe { ctx.reset() }
    }
}

/// The bytes that a tensor takes from a context, apart from its data.
#[export]
pub fn ggml_tensor_overhead() -> usize {
    TENSOR_OVERHEAD
}

/// The bytes of a context that are in use.
#[export]
pub fn ggml_used_mem(ctx: ConstContext) -> usize {
    ctx.used_bytes()
}

/// Whether the context makes tensors without data.
#[export]
pub fn ggml_get_no_alloc(ctx: Context) -> bool {
    ctx.no_alloc()
}

/// Sets whether the context makes tensors without data from now on.
#[export]
pub fn ggml_set_no_alloc(ctx: Context, no_alloc: bool) {
    ctx.set_no_alloc(no_alloc);
}

/// The start of a context's memory.
#[export]
pub fn ggml_get_mem_buffer(ctx: ConstContext) -> *mut c_void {
    ctx.memory().cast()
}

/// The size of a context's memory in bytes.
#[export]
pub fn ggml_get_mem_size(ctx: ConstContext) -> usize {
    ctx.capacity()
}

/// The size in bytes of the largest tensor in a context.
#[export]
pub fn ggml_get_max_tensor_size(ctx: ConstContext) -> usize {
    ctx.tensors().map(Tensor::byte_len).max().unwrap_or(0)
}

/// Takes plain memory from a context. Returns NULL if there is no room.
#[export]
pub fn ggml_new_buffer(ctx: Context, nbytes: usize) -> *mut c_void {
    ctx.try_reserve(ObjectType::WorkBuffer, nbytes).unwrap_or_default().cast()
}

/// The oldest tensor in a context, or NULL.
#[export]
pub fn ggml_get_first_tensor(ctx: ConstContext) -> Option<Tensor> {
    ctx.tensors().next()
}

/// The tensor that was made after `tensor`, or NULL.
#[export]
pub fn ggml_get_next_tensor(ctx: ConstContext, tensor: Tensor) -> Option<Tensor> {
    ctx.tensors_after(tensor).next()
}

/// The oldest tensor of that name in a context, or NULL.
#[export]
pub fn ggml_get_tensor(ctx: Context, name: Text) -> Option<Tensor> {
    ctx.tensor_named(name.to_bytes())
}

/// Logs where an object lies in its context.
#[export]
pub fn ggml_print_object(obj: &ggml_object) {
    obj.log();
}

/// Logs where each object lies in a context.
#[export]
pub fn ggml_print_objects(ctx: ConstContext) {
    log!(Info, "the objects of context {:p}:", ctx.as_ptr());
    ctx.objects().for_each(|object| object.log());
}
