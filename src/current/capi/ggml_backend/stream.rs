//! Backends and events.

use crate::current::capi::prelude::*;
use std::ptr;

/// What identifies a backend's kind. NULL for NULL.
#[export]
pub fn ggml_backend_guid(backend: Option<Backend>) -> ggml_guid_t {
    backend.map_or(ptr::null_mut(), Backend::guid)
}

/// A backend's name, or "NULL".
#[export]
pub fn ggml_backend_name(backend: Option<Backend>) -> Text<'static> {
    backend.map_or(c"NULL", Backend::name)
}

/// Frees a backend. NULL is ignored.
#[export]
pub fn ggml_backend_free(backend: Option<Backend>) {
    if let Some(backend) = backend {
        // SAFETY: the caller gives the backend up.
        unsafe { backend.free() }
    }
}

/// The buffer type that a backend prefers.
#[export]
pub fn ggml_backend_get_default_buffer_type(backend: Backend) -> BufferType {
    backend.device().buffer_type()
}

/// Allocates a buffer of a backend's preferred type. Returns NULL if there is no memory.
#[export]
pub fn ggml_backend_alloc_buffer(backend: Backend, size: usize) -> Option<Buffer> {
    backend.device().buffer_type().allocate(size)
}

/// The alignment of a backend's preferred buffer type.
#[export]
pub fn ggml_backend_get_alignment(backend: Backend) -> usize {
    backend.device().buffer_type().alignment()
}

/// The size of the largest buffer of a backend's preferred type.
#[export]
pub fn ggml_backend_get_max_size(backend: Backend) -> usize {
    backend.device().buffer_type().max_size()
}

/// Waits for all the work queued on a backend.
#[export]
pub fn ggml_backend_synchronize(backend: Backend) {
    backend.synchronize()
}

/// Prepares a graph, on a backend that has plans.
#[export]
pub fn ggml_backend_graph_plan_create(backend: Backend, cgraph: Graph) -> ggml_backend_graph_plan_t {
    backend.create_plan(cgraph)
}

/// Frees a plan.
#[export]
pub fn ggml_backend_graph_plan_free(backend: Backend, plan: ggml_backend_graph_plan_t) {
    // SAFETY: the caller gives up a plan of this backend.
    unsafe { backend.free_plan(plan) }
}

/// Computes a prepared graph.
#[export]
pub fn ggml_backend_graph_plan_compute(backend: Backend, plan: ggml_backend_graph_plan_t) -> Outcome {
    // SAFETY: the caller passes a plan of this backend.
    unsafe { backend.compute_plan(plan) }
}

/// Computes an allocated graph, and waits for it.
#[export]
pub fn ggml_backend_graph_compute(backend: Backend, cgraph: Graph) -> Outcome {
    backend.compute(cgraph)
}

/// Queues an allocated graph.
#[export]
pub fn ggml_backend_graph_compute_async(backend: Backend, cgraph: Graph) -> Outcome {
    backend.queue_graph(cgraph)
}

/// `ggml_backend_dev_supports_op` for a backend's device.
#[export]
pub fn ggml_backend_supports_op(backend: Backend, op: ConstTensor) -> bool {
    backend.device().supports_op(op)
}

/// `ggml_backend_dev_supports_buft` for a backend's device.
#[export]
pub fn ggml_backend_supports_buft(backend: Backend, buft: BufferType) -> bool {
    backend.device().supports_buffer_type(buft)
}

/// `ggml_backend_dev_offload_op` for a backend's device.
#[export]
pub fn ggml_backend_offload_op(backend: Backend, op: ConstTensor) -> bool {
    backend.device().wants_op(op)
}

/// The device that a backend runs on.
#[export]
pub fn ggml_backend_get_device(backend: Backend) -> Option<Device> {
    backend.try_device()
}

/// Makes an event. Returns NULL if the device has none.
#[export]
pub fn ggml_backend_event_new(device: Option<Device>) -> Option<Event> {
    device?.new_event()
}

/// Frees an event. NULL is ignored.
#[export]
pub fn ggml_backend_event_free(event: Option<Event>) {
    if let Some(event) = event {
        // SAFETY: the caller gives the event up.
        unsafe { event.free() }
    }
}

/// Puts an event after the work queued on a backend so far.
#[export]
pub fn ggml_backend_event_record(event: Event, backend: Backend) {
    backend.record(event)
}

/// Waits for the work before an event.
#[export]
pub fn ggml_backend_event_synchronize(event: Event) {
    event.synchronize()
}

/// Holds a backend's later work back until an event.
#[export]
pub fn ggml_backend_event_wait(backend: Backend, event: Event) {
    backend.wait(event)
}
