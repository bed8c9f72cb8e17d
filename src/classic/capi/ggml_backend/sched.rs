//! The scheduler.

use crate::classic::capi::prelude::*;
use crate::core::report::require;

/// A scheduler for backends, best first, with the CPU last. NULL if there is no memory.
#[export]
pub fn ggml_backend_sched_new(
    backends: *mut ggml_backend_t,
    #[cfg(named_buffers)]
    #[otherwise(std::ptr::null_mut())]
    bufts: *mut ggml_backend_buffer_type_t,
    n_backends: c_int,
    #[cfg(named_buffers)] _graph_size: usize,
) -> Option<Sched> {
    // SAFETY: the caller passes so many backends, and NULL or as many types.
    unsafe {
        let backends = array_argument(backends, n_backends, "a list of backends");
        Sched::new((0..backends.len()).map(|index| {
            let backend: Backend = argument(backends[index], "a backend");
            if !bufts.is_null() {
                return (backend, argument(*bufts.add(index), "a type of buffer"));
            }
            (backend, backend.buffer_type())
        }))
    }
}

/// Frees a scheduler and its buffers. NULL is ignored.
#[export]
pub fn ggml_backend_sched_free(sched: Option<Sched>) {
    // SAFETY: the caller gives it up.
    sched.inspect(|sched| unsafe { sched.free() });
}

/// Gives each backend the memory that a graph needs, which should be the largest that will run.
#[export]
pub fn ggml_backend_sched_init_measure(sched: Sched, measure_graph: Graph) {
    require!(sched.reserve(measure_graph).is_ok(), "no memory for a scheduler's buffers");
}

/// The runs of nodes on one backend that the last graph had.
#[export]
pub fn ggml_backend_sched_get_n_splits(sched: Sched) -> c_int {
    sched.split_count.get() as c_int
}

/// The allocator of a backend's memory, for a graph's inputs.
#[export]
pub fn ggml_backend_sched_get_tallocr(sched: Sched, backend: Backend) -> TensorAllocator {
    sched.allocator_of(backend)
}

/// The buffer of a backend's memory.
#[export]
pub fn ggml_backend_sched_get_buffer(sched: Sched, backend: Backend) -> Buffer {
    sched.allocator_of(backend).buffer()
}

/// Chooses the backend for a node of the next graph.
#[export]
pub fn ggml_backend_sched_set_node_backend(sched: Sched, node: Tensor, backend: Backend) {
    sched.set_home(node, backend);
}

/// The backend of a node, or NULL if it has none yet.
#[export]
pub fn ggml_backend_sched_get_node_backend(sched: Sched, node: Tensor) -> Option<Backend> {
    sched.home(node)
}

/// Allocates and computes a graph.
#[export]
pub fn ggml_backend_sched_graph_compute(sched: Sched, graph: Graph) {
    sched.compute(graph).into_c()
}

/// Forgets the last graph. Call it before allocating the next one's inputs.
#[export]
pub fn ggml_backend_sched_reset(sched: Sched) {
    sched.reset();
}

/// Sets a function that may see nodes as they are computed.
#[export]
pub fn ggml_backend_sched_set_eval_callback(
    sched: Sched,
    callback: ggml_backend_sched_eval_callback,
    user_data: *mut c_void,
) {
    // SAFETY: the caller gives a callback with its data.
    sched.observer.set(unsafe { Hook::new(callback, user_data) });
}
