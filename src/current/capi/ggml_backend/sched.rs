//! The scheduler.

use super::{handles, write_sizes};
use crate::core::report::{fatal, logged};
use crate::current::backend::sched::{Sched, Scheduler};
use crate::current::capi::prelude::*;

/// Makes a scheduler. Backends come in order of preference, and the last is a CPU. `bufts` may be NULL.
/// `parallel` keeps several copies of each input, so that graphs can overlap. `op_offload` lets a backend take large ops
/// whose weights are in host memory. The scheduler grows as needed, whatever `graph_size` is.
/// Returns NULL if there is no memory.
#[export]
pub fn ggml_backend_sched_new(
    backends: *mut ggml_backend_t,
    bufts: *mut ggml_backend_buffer_type_t,
    n_backends: c_int,
    graph_size: usize,
    parallel: bool,
    #[cfg(sched_op_offload)]
    #[otherwise(true)]
    op_offload: bool,
) -> Option<Sched> {
    let (count, _) = (n_backends.max(0) as usize, graph_size);
    // SAFETY: the caller passes that many of each.
    let (backends, mut kinds) =
        unsafe { (handles(backends, count), (!bufts.is_null()).then(|| handles(bufts, count))) };
    let lanes = backends.map(|backend| (backend, kinds.as_mut().and_then(Iterator::next)));
    Sched::boxed(logged(Scheduler::new(lanes, parallel, op_offload))?)
}

/// Frees a scheduler and its buffers, but not its backends. NULL is ignored.
#[export]
pub fn ggml_backend_sched_free(sched: Option<Sched>) {
    // SAFETY: the caller gives it up.
    sched.inspect(|sched| unsafe { sched.free() });
}

/// Writes the size that `ggml_backend_sched_reserve` would need for each backend to `sizes`, or `SIZE_MAX` if there is no memory to plan in.
#[export]
pub fn ggml_backend_sched_reserve_size(sched: Sched, measure_graph: Graph, sizes: *mut usize) {
    // SAFETY: the caller has room for a size for each backend.
    sched.measure(measure_graph, |measured| unsafe { write_sizes(sizes, measured) })
}

/// Grows the buffers to hold a graph, normally the largest, and resets. Returns false if there is no memory.
#[export]
pub fn ggml_backend_sched_reserve(sched: Sched, measure_graph: Graph) -> bool {
    sched.reserve(measure_graph).is_ok()
}

/// How many backends a scheduler has.
#[export]
pub fn ggml_backend_sched_get_n_backends(sched: Sched) -> c_int {
    sched.backends().len() as c_int
}

/// One of a scheduler's backends.
#[export]
pub fn ggml_backend_sched_get_backend(sched: Sched, i: c_int) -> Backend {
    sched.backends().nth(i as usize).unwrap_or_else(|| fatal!("the scheduler has no backend {i}"))
}

/// How many runs of nodes on one backend the last graph had.
#[export]
pub fn ggml_backend_sched_get_n_splits(sched: Sched) -> c_int {
    sched.split_count() as c_int
}

/// How many copies of each input a scheduler keeps.
#[export]
pub fn ggml_backend_sched_get_n_copies(sched: Sched) -> c_int {
    sched.stage_count() as c_int
}

/// The memory that a backend computes in.
#[export]
pub fn ggml_backend_sched_get_buffer_type(sched: Sched, backend: Backend) -> BufferType {
    sched.buffer_type(backend)
}

/// The bytes allocated for a backend. Of backends with one buffer type, the first counts them all.
#[export]
pub fn ggml_backend_sched_get_buffer_size(sched: Sched, backend: Backend) -> usize {
    sched.buffer_size(backend)
}

/// Chooses a tensor's backend, for the next `ggml_backend_sched_alloc_graph` or `ggml_backend_sched_reserve`.
#[export]
pub fn ggml_backend_sched_set_tensor_backend(sched: Sched, node: Tensor, backend: Backend) {
    sched.assign(node, backend)
}

/// The backend of a tensor of the current graph, or NULL.
#[export]
pub fn ggml_backend_sched_get_tensor_backend(sched: Sched, node: Tensor) -> Option<Backend> {
    sched.backend_of(node)
}

/// Assigns a graph's tensors to backends and splits it, without allocating it. If there is no memory, it resets.
#[export]
pub fn ggml_backend_sched_split_graph(sched: Sched, graph: Graph) {
    let _ = sched.split(graph);
}

/// Splits and allocates a graph, so that its inputs can be set. Returns false, and resets, if there is no memory.
#[export]
pub fn ggml_backend_sched_alloc_graph(sched: Sched, graph: Graph) -> bool {
    sched.allocate(graph).is_ok()
}

/// Computes the allocated graph, allocating `graph` if there is none, and waits for it.
#[export]
pub fn ggml_backend_sched_graph_compute(sched: Sched, graph: Graph) -> Outcome {
    sched.compute(graph)
}

/// `ggml_backend_sched_graph_compute` without the wait.
#[export]
pub fn ggml_backend_sched_graph_compute_async(sched: Sched, graph: Graph) -> Outcome {
    sched.queue(graph)
}

/// Waits for every backend.
#[export]
pub fn ggml_backend_sched_synchronize(sched: Sched) {
    sched.synchronize()
}

/// Forgets the current graph. Its tensors' memory goes to the next one.
#[export]
pub fn ggml_backend_sched_reset(sched: Sched) {
    sched.reset()
}

/// Sets a function that sees nodes as they are computed, or NULL for none.
#[export]
pub fn ggml_backend_sched_set_eval_callback(
    sched: Sched,
    callback: ggml_backend_sched_eval_callback,
    user_data: *mut c_void,
) {
    // SAFETY: the caller gives a callback with its data.
    sched.hooks.observer.set(unsafe { Hook::new(callback, user_data) })
}

/// Sets a function that copies weights in host memory to the backends that need them, or NULL for none.
#[export]
pub fn ggml_backend_sched_set_copy_callback(
    sched: Sched,
    callback: ggml_backend_sched_copy_callback,
    user_data: *mut c_void,
) {
    // SAFETY: the caller gives a callback with its data.
    sched.hooks.weight_copier.set(unsafe { Hook::new(callback, user_data) })
}

/// Sets a function that is told when a graph does not fit what was reserved, or NULL for none.
#[export]
pub fn ggml_backend_sched_set_realloc_callback(
    sched: Sched,
    callback: ggml_backend_sched_realloc_callback,
    user_data: *mut c_void,
) {
    // SAFETY: the caller gives a callback with its data.
    sched.hooks.on_growth.set(unsafe { Hook::new(callback, user_data) })
}
