//! Contexts.

use crate::capi::prelude::*;

/// Makes a context, the arena that holds tensors and graphs. Returns NULL if there is no memory.
#[export]
pub fn ggml_init(params: ggml_init_params) -> Option<Context> {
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
