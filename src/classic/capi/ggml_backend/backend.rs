//! Backends.

use crate::classic::backend::cpu;
use crate::classic::capi::prelude::*;
use crate::foreign::call;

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
#[cfg(backend_owns_buffers)]
#[export]
pub fn ggml_get_backend(tensor: ConstTensor) -> Option<Backend> {
    tensor.buffer()?.kind()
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
    call!(backend, graph_plan_create(cgraph.as_ptr()))
}

/// Frees a plan.
#[export]
pub fn ggml_backend_graph_plan_free(backend: Backend, plan: ggml_backend_graph_plan_t) {
    call!(backend, graph_plan_free(plan));
}

/// Computes a plan's graph.
#[export]
pub fn ggml_backend_graph_plan_compute(backend: Backend, plan: ggml_backend_graph_plan_t) {
    call!(backend, graph_plan_compute(plan));
    backend.synchronize();
}

/// Computes a graph. Returns false if it fails, which is logged.
#[cfg(named_buffers)]
#[export]
pub fn ggml_backend_graph_compute(backend: Backend, cgraph: Graph) -> bool {
    backend.compute(cgraph).is_ok()
}

/// Computes a graph.
#[cfg(not(named_buffers))]
#[export]
pub fn ggml_backend_graph_compute(backend: Backend, cgraph: Graph) {
    crate::classic::compute::insist(backend.compute(cgraph));
}

/// Whether the backend can compute a node.
#[export]
pub fn ggml_backend_supports_op(backend: Backend, op: ConstTensor) -> bool {
    call!(backend, supports_op(op.as_ptr()))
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
