//! The functions that callers look up by name, so that they need not link to a CPU backend.

use super::{description, stream};
use crate::core::cpu::{ThreadPool, numa};
use crate::current::abi::*;
use crate::current::backend::Backend;
use crate::current::buffer::BufferType;
use rggml_macros::{callback, renamed};
use std::ptr;

#[callback]
pub fn proc_address(_registration: ggml_backend_reg_t, name: Text) -> *mut c_void {
    let functions = [
        (renamed!(c"ggml_backend_set_n_threads"), set_threads as *mut c_void),
        (renamed!(c"ggml_backend_set_abort_callback"), set_abort_callback as _),
        (renamed!(c"ggml_backend_cpu_set_threadpool"), set_pool as _),
        (renamed!(c"ggml_backend_cpu_set_use_ref"), set_use_reference as _),
        (renamed!(c"ggml_backend_dev_get_extra_bufts"), extra_buffer_types as _),
        (renamed!(c"ggml_backend_get_features"), feature_list as _),
        (renamed!(c"ggml_backend_cpu_numa_init"), init_numa as _),
        (renamed!(c"ggml_backend_cpu_is_numa"), is_numa as _),
        (renamed!(c"ggml_threadpool_new"), new_pool as _),
        (renamed!(c"ggml_threadpool_free"), free_pool as _),
        (renamed!(c"ggml_threadpool_pause"), pause_pool as _),
    ];
    functions.into_iter().find(|function| function.0 == name).map_or(ptr::null_mut(), |function| function.1)
}

/// There are none, because the kernels read weights as they lie in the model's file.
#[callback]
fn extra_buffer_types(_device: ggml_backend_dev_t) -> *const Option<BufferType> {
    &None
}

#[callback]
fn feature_list(_registration: ggml_backend_reg_t) -> *const ggml_backend_feature {
    description::features()
}

#[callback]
fn init_numa(strategy: NumaStrategy) {
    numa::init(strategy);
}

#[callback]
fn is_numa() -> bool {
    numa::is_numa()
}

#[callback]
fn new_pool(params: &ggml_threadpool_params) -> Option<ThreadPool> {
    ThreadPool::new(params)
}

#[callback]
fn free_pool(pool: Option<ThreadPool>) {
    // SAFETY: C is done with the pool.
    pool.inspect(|pool| unsafe { pool.free() });
}

/// Idle workers go to sleep by themselves.
#[callback]
fn pause_pool(_pool: ThreadPool) {}

#[callback]
fn set_threads(backend: Backend, threads: c_int) {
    stream::set_threads(backend, threads);
}

#[callback]
fn set_pool(backend: Backend, pool: Option<ThreadPool>) {
    stream::set_pool(backend, pool);
}

#[callback]
fn set_abort_callback(backend: Backend, callback: ggml_abort_callback, data: *mut c_void) {
    // SAFETY: the caller gives a callback with its data.
    stream::set_abort_callback(backend, unsafe { Hook::new(callback, data) });
}

#[callback]
fn set_use_reference(backend: Backend, use_reference: bool) {
    stream::set_use_reference(backend, use_reference);
}
