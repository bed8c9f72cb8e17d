//! Minimising a scalar.

use crate::core::graph::OwnedContext;
use crate::front::capi::prelude::*;
use crate::front::opt::{self, Optimizer};

/// An optimiser's usual settings.
#[export]
pub fn ggml_opt_default_params(r#type: ggml_opt_type) -> ggml_opt_params {
    opt::default_params(r#type)
}

/// Minimises `f` over the parameters that it is computed from. With a NULL `ctx`, it uses 16 MiB of its own.
#[export]
pub fn ggml_opt(ctx: Option<Context>, params: ggml_opt_params, f: Tensor) -> ggml_opt_result {
    let own = ctx.is_none().then(|| OwnedContext::new(16 << 20, false)).flatten();
    let Some(ctx) = ctx.or(own.as_deref().copied()) else { return GGML_OPT_NO_CONTEXT };
    let mut state = ggml_opt_context::default();
    // SAFETY: the state outlives the run.
    let optimizer: Optimizer = unsafe { argument(&raw mut state, "a local") };
    optimizer.init(Some(ctx), params, 0);
    optimizer.resume(ctx, f)
}

/// Prepares `opt` for `nx` numbers. With a NULL `ctx` it makes `opt->ctx`, which the caller frees.
#[export]
pub fn ggml_opt_init(ctx: Option<Context>, opt: *mut ggml_opt_context, params: ggml_opt_params, nx: i64) {
    // SAFETY: the caller passes its state.
    let optimizer: Optimizer = unsafe { argument(opt, "an optimiser's state") };
    optimizer.init(ctx, params, nx);
}

/// Goes on minimising `f`, whose graphs it builds in `ctx`.
#[export]
pub fn ggml_opt_resume(ctx: Context, opt: *mut ggml_opt_context, f: Tensor) -> ggml_opt_result {
    // SAFETY: the caller passes its state.
    let optimizer: Optimizer = unsafe { argument(opt, "an optimiser's state") };
    optimizer.resume(ctx, f)
}
