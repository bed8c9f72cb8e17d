//! Backends.

use crate::classic::backend::cpu;
use crate::classic::capi::prelude::*;
use crate::classic::vtable::{call, try_call, vouch};

/// The backend's name.
#[export]
pub fn ggml_backend_name(backend: Option<Backend>) -> Text<'static> {
    backend.map_or(c"NULL", Backend::name)
}

/// Frees a backend. NULL is ignored.
#[export]
pub fn ggml_backend_free(backend: Option<Backend>) {
    backend.inspect(|backend| call!(backend, free()));
}

/// The backend whose buffer holds a tensor, or NULL.
#[export]
pub fn ggml_get_backend(tensor: ConstTensor) -> Option<Backend> {
    tensor.buffer()?.backend()
}

/// A new buffer for the backend, or NULL if there is no memory.
#[export]
pub fn ggml_backend_alloc_buffer(backend: Backend, size: usize) -> Option<Buffer> {
    backend.buffer_type().allocate(size)
}

/// What tensors in the backend's buffers are aligned to.
#[export]
pub fn ggml_backend_get_alignment(backend: Backend) -> usize {
    backend.buffer_type().alignment()
}

/// Waits for all that the backend has been given.
#[export]
pub fn ggml_backend_synchronize(backend: Backend) {
    backend.synchronize();
}

/// Prepares a graph, to compute it many times.
#[export]
pub fn ggml_backend_graph_plan_create(backend: Backend, cgraph: Graph) -> ggml_backend_graph_plan_t {
    call!(backend, graph_plan_create(cgraph))
}

/// Frees a plan.
#[export]
pub fn ggml_backend_graph_plan_free(backend: Backend, plan: ggml_backend_graph_plan_t) {
    // SAFETY: the caller gives up a plan of this backend.
    let plan = unsafe { vouch(plan) };
    call!(backend, graph_plan_free(plan));
}

/// Computes a plan's graph.
#[export]
pub fn ggml_backend_graph_plan_compute(backend: Backend, plan: ggml_backend_graph_plan_t) {
    // SAFETY: the caller passes a plan of this backend.
    let plan = unsafe { vouch(plan) };
    call!(backend, graph_plan_compute(plan));
    backend.synchronize();
}

/// Computes a graph. A failure is logged, and gives false in the releases that return something.
#[export]
pub fn ggml_backend_graph_compute(backend: Backend, cgraph: Graph) -> Computed {
    backend.compute(cgraph).into_c()
}

/// Whether the backend can compute a node.
#[export]
pub fn ggml_backend_supports_op(backend: Backend, op: ConstTensor) -> bool {
    call!(backend, supports_op(op))
}

/// A new CPU backend, or NULL if there is no memory.
#[export]
pub fn ggml_backend_cpu_init() -> Option<Backend> {
    cpu::open()
}

/// Whether `backend` is a CPU backend. NULL is not.
#[export]
pub fn ggml_backend_is_cpu(backend: Option<Backend>) -> bool {
    backend.is_some_and(Backend::is_cpu)
}

/// Sets the most threads that compute a graph, which is 4 at first.
#[export]
pub fn ggml_backend_cpu_set_n_threads(backend_cpu: Backend, n_threads: c_int) {
    backend_cpu.threads().set(n_threads);
}
