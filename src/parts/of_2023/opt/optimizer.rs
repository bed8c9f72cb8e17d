//! Minimises a scalar with Adam or L-BFGS. The state lies in a struct that C owns, and may save and restore.

use super::objective::{Objective, ggml_opt_callback};
use super::{ADAM_VECTORS, adam, graph_capacity, lbfgs, new_adam_state};
use crate::core::graph::{Context, Graph, OwnedContext, TENSOR_OVERHEAD, Tensor, cells};
use crate::core::report::{fatal, require};
use crate::front::abi::*;
use std::cell::Cell;

/// `Err` ends a run with that result, which may be success.
pub type Progress<T = ()> = Result<T, ggml_opt_result>;

pub fn is_adam(r#type: ggml_opt_type) -> bool {
    require!(matches!(r#type, GGML_OPT_ADAM | GGML_OPT_LBFGS), "there is no optimiser {}", r#type.0);
    r#type == GGML_OPT_ADAM
}

handle! {
    /// An optimiser's state. Its callback may read it, so no reference to it lasts while the graph runs.
    Optimizer(ggml_opt_context)
}

impl Optimizer {
    pub(super) fn get(self) -> ggml_opt_context {
        // SAFETY: a handle's object is live.
        unsafe { *self.as_ptr() }
    }

    pub(super) fn update<T>(self, change: impl FnOnce(&mut ggml_opt_context) -> T) -> T {
        // SAFETY: a handle's object is live, and `change` does not call C.
        change(unsafe { &mut *self.as_ptr() })
    }

    /// Starts afresh for `len` numbers. Without a context, it makes one for the caller to free.
    pub fn init(self, ctx: Option<Context>, params: ggml_opt_params, len: i64) {
        let (past, memory) = (i64::from(params.past.max(0)), i64::from(params.lbfgs.m));
        let ctx = ctx.unwrap_or_else(|| {
            let floats =
                past + if is_adam(params.r#type) { ADAM_VECTORS * len } else { 5 * len + 2 * memory * (1 + len) };
            let size = 4 * floats as usize + 10 * (TENSOR_OVERHEAD + GGML_MEM_ALIGN);
            OwnedContext::new(size, false).unwrap_or_else(|| fatal!("no memory for an optimiser")).release()
        });
        let zeros = |columns, rows| {
            let tensor = ctx.new_tensor(Type::F32, [columns, rows, 1, 1]);
            tensor.set_zero();
            tensor.as_ptr()
        };
        let mut state =
            ggml_opt_context { ctx: ctx.as_ptr(), params, nx: len, just_initialized: true, ..Default::default() };
        let pf = if past > 0 { zeros(past, 1) } else { std::ptr::null_mut() };
        if is_adam(params.r#type) {
            state.adam = ggml_opt_adam_state { pf, ..new_adam_state(|| zeros(len, 1)) };
        } else {
            require!(memory > 0, "L-BFGS must remember a step, not {memory}");
            let [x, xp, g, gp, d, lmal, lmys] = [len, len, len, len, len, memory, memory].map(|len| zeros(len, 1));
            let [lms, lmy] = [len; 2].map(|len| zeros(len, memory));
            state.lbfgs = ggml_opt_lbfgs_state { x, xp, g, gp, d, pf, lmal, lmys, lms, lmy, ..state.lbfgs };
        }
        // SAFETY: a handle's object is live. It may not have been initialised, so it is not read.
        unsafe { self.as_ptr().write(state) }
    }

    /// Builds the graphs of `loss` in `ctx`, and goes on.
    pub fn resume(self, ctx: Context, loss: Tensor) -> ggml_opt_result {
        let forward = ctx.new_graph(graph_capacity(&self.get().params), true);
        forward.expand(loss);
        let backward = ctx.dup_graph(forward, true);
        forward.differentiate_into(ctx, backward, true);
        self.resume_with(loss, [forward, backward], Hook::default())
    }

    pub fn resume_with(
        self,
        loss: Tensor,
        [forward, backward]: [Graph; 2],
        callback: Hook<ggml_opt_callback>,
    ) -> ggml_opt_result {
        let ggml_opt_context { ctx, params, iter, nx, .. } = self.get();
        let objective = Objective::new(loss, [forward, backward], &params, callback);
        if nx != objective.len() {
            // SAFETY: the state's context is NULL or live.
            self.init(unsafe { ctx.adopt() }, params, objective.len());
            self.update(|state| state.iter = iter);
        }
        let Err(result) =
            if is_adam(params.r#type) { adam::run(self, &objective) } else { lbfgs::run(self, &objective) };
        if params.print_forward_graph {
            forward.log();
            forward.save_dot(None, "opt-forward.dot".as_ref());
        }
        if params.print_backward_graph {
            backward.log();
            backward.save_dot(Some(forward), "opt-backward.dot".as_ref());
        }
        result
    }
}

/// The elements of one of the state's tensors, which the caller's callback may read and write too.
pub type Vector<'a> = &'a [Cell<f32>];

/// # Safety
/// `tensor` is NULL or as `init` made it, and outlives the result.
pub unsafe fn floats<'a>(tensor: *mut ggml_tensor) -> Vector<'a> {
    // SAFETY: the caller's promise.
    let Some(tensor) = unsafe { tensor.adopt() }.filter(|tensor| !tensor.is_empty()) else { return &[] };
    require!(!tensor.data().is_null(), "an optimiser needs a context that allocates data");
    // SAFETY: `init` made it a contiguous tensor of floats.
    unsafe { cells(tensor.data(), tensor.element_count() as usize) }
}

pub fn dot(a: Vector, b: Vector) -> f32 {
    a.iter().zip(b).map(|(a, b)| f64::from(a.get() * b.get())).sum::<f64>() as f32
}

pub fn stop_if(condition: bool) -> Progress {
    if condition { Err(GGML_OPT_OK) } else { Ok(()) }
}

/// The two tests of a loss that has stopped falling, which both optimisers have.
pub struct Stall<'a> {
    /// The losses of the last steps, by their numbers modulo its length.
    pub history: Vector<'a>,
    pub best: &'a mut f32,
    pub steps_since_best: &'a mut c_int,
}

impl Stall<'_> {
    pub fn check(self, params: &ggml_opt_params, step: c_int, loss: f32) -> Progress {
        if let Some(slot) = (step as usize).checked_rem(self.history.len()) {
            stop_if(step >= params.past && ((self.history[slot].get() - loss) / loss).abs() < params.delta)?;
            self.history[slot].set(loss);
        }
        if params.max_no_improvement > 0 {
            *self.steps_since_best = if loss < *self.best { 0 } else { *self.steps_since_best + 1 };
            *self.best = self.best.min(loss);
            stop_if(*self.steps_since_best >= params.max_no_improvement)?;
        }
        Ok(())
    }
}
