//! One allocator for both tensors and graphs.

use crate::classic::capi::prelude::*;
use crate::core::report::boxed_or_null;

fn combined(tensors: Option<TensorAllocator>) -> ggml_allocr_t {
    tensors
        .map_or(std::ptr::null_mut(), |tensors| boxed_or_null(Ok(ggml_allocr { tensors, graphs: Default::default() })))
}

/// An allocator over the caller's memory. NULL if there is no memory.
#[export]
pub fn ggml_allocr_new(data: *mut c_void, size: usize, alignment: usize) -> ggml_allocr_t {
    // SAFETY: the caller keeps so many bytes there.
    combined(unsafe { TensorAllocator::over(data, size, alignment) })
}

/// An allocator that has no memory, and only measures what would be needed. NULL if there is no memory.
#[export]
pub fn ggml_allocr_new_measure(alignment: usize) -> ggml_allocr_t {
    combined(TensorAllocator::measuring(alignment))
}

/// An allocator over a buffer, which the caller still owns. NULL if there is no memory.
#[export]
pub fn ggml_allocr_new_from_buffer(buffer: Buffer) -> ggml_allocr_t {
    combined(TensorAllocator::borrowing(buffer))
}

/// An allocator with a new buffer of a backend's. NULL if there is no memory.
#[export]
pub fn ggml_allocr_new_from_backend(backend: Backend, size: usize) -> ggml_allocr_t {
    combined(TensorAllocator::owning(backend.buffer_type(), size))
}

/// An allocator that measures for a backend's buffers. NULL if there is no memory.
#[export]
pub fn ggml_allocr_new_measure_from_backend(backend: Backend) -> ggml_allocr_t {
    combined(TensorAllocator::measuring_for(backend.buffer_type()))
}

/// Frees an allocator, and its buffer if it made that. NULL is ignored.
#[export]
pub fn ggml_allocr_free(alloc: ggml_allocr_t) {
    if !alloc.is_null() {
        // SAFETY: the caller gives up a box that we made.
        drop(unsafe { Box::from_raw(alloc) });
    }
}

/// The allocator's buffer.
#[export]
pub fn ggml_allocr_get_buffer(alloc: &mut ggml_allocr) -> Buffer {
    alloc.tensors.buffer()
}

/// Whether it only measures.
#[export]
pub fn ggml_allocr_is_measure(alloc: &mut ggml_allocr) -> bool {
    alloc.tensors.is_measuring()
}

/// Takes back all its memory.
#[export]
pub fn ggml_allocr_reset(alloc: &mut ggml_allocr) {
    alloc.tensors.reset();
}

/// Gives a tensor its memory, and aborts if there is no room.
#[export]
pub fn ggml_allocr_alloc(alloc: &mut ggml_allocr, tensor: Tensor) {
    alloc.tensors.allocate(tensor);
}

/// The most of the buffer that has been in use.
#[export]
pub fn ggml_allocr_max_size(alloc: &mut ggml_allocr) -> usize {
    alloc.tensors.peak()
}

/// Sets the order in which nodes are allocated. Those between two entries of -1 share no memory, and may run at once.
#[export]
pub fn ggml_allocr_set_parse_seq(alloc: &mut ggml_allocr, list: *const c_int, n: c_int) {
    // SAFETY: the caller passes so many numbers.
    alloc.graphs.sequence = unsafe { array_argument(list, n, "an order of nodes") }.to_vec();
}

/// Gives a graph's tensors memory, reusing it after each one's last reader. Returns the most in use.
#[export]
pub fn ggml_allocr_alloc_graph(alloc: &mut ggml_allocr, graph: Graph) -> usize {
    alloc.graphs.allocate(graph, |_| alloc.tensors);
    alloc.tensors.peak()
}
