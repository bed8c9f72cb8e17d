//! The CPU backend.

use crate::core::cpu::features;
use crate::current::backend::cpu::{self, stream};
use crate::current::capi::prelude::*;

/// Chooses the instruction set now, and not at first use. Calling it is optional.
#[export]
pub fn ggml_cpu_init() {
    features::isa();
}

/// A new CPU backend, or NULL if there is no memory.
#[export]
pub fn ggml_backend_cpu_init() -> Option<Backend> {
    stream::open()
}

/// Whether `backend` is a CPU backend. NULL is not.
#[export]
pub fn ggml_backend_is_cpu(backend: Option<Backend>) -> bool {
    backend.is_some_and(stream::is_cpu)
}

/// Sets the most threads that compute a graph, which is 4 at first.
#[export]
pub fn ggml_backend_cpu_set_n_threads(backend_cpu: Backend, n_threads: c_int) {
    stream::set_threads(backend_cpu, n_threads);
}

/// Computes on `threadpool`, which the caller still owns, or with NULL on threads that the library keeps.
#[export]
pub fn ggml_backend_cpu_set_threadpool(backend_cpu: Backend, threadpool: ggml_threadpool_t) {
    // SAFETY: the caller keeps the pool for as long as the backend computes on it.
    stream::set_pool(backend_cpu, unsafe { threadpool.adopt() });
}

/// Sets a function that is asked between nodes whether to stop.
#[export]
pub fn ggml_backend_cpu_set_abort_callback(
    backend_cpu: Backend,
    abort_callback: ggml_abort_callback,
    abort_callback_data: *mut c_void,
) {
    // SAFETY: the caller gives a callback with its data.
    stream::set_abort_callback(backend_cpu, unsafe { Hook::new(abort_callback, abort_callback_data) });
}

/// Makes the backend use only its plain kernels, which are slow and easy to trust.
#[export]
pub fn ggml_backend_cpu_set_use_ref(backend_cpu: Backend, use_ref: bool) {
    stream::set_use_reference(backend_cpu, use_ref);
}

/// The CPU's registration.
#[export]
pub fn ggml_backend_cpu_reg() -> Registration {
    cpu::registration()
}
