//! The CPU backend, which is a number of threads.

use super::{Backend, Buffer, BufferType, host};
use crate::classic::abi::*;
use crate::classic::cpu::{self, lower};
use crate::core::cpu::runner::Tenant;
use crate::core::graph::{ConstTensor, Graph, Tensor};
use crate::core::report::{boxed_or_null, require};
use rggml_macros::callback;
use std::cell::Cell;
use std::ptr;

/// One allocation for what C sees and what it does not.
#[repr(C)]
struct CpuBackend {
    backend: ggml_backend,
    threads: Cell<c_int>,
    tenant: Tenant,
}

/// Its address is every CPU backend's context, and tells them from the others.
static MARK: u8 = 0;

pub fn open() -> Option<Backend> {
    let mut iface = ggml_backend_i {
        get_name: Some(name),
        free: Some(free),
        graph_plan_create: Some(create_plan),
        graph_plan_free: Some(free_plan),
        graph_plan_compute: Some(compute_plan),
        graph_compute: Some(compute_graph),
        supports_op: Some(supports_op),
        ..Default::default()
    };
    iface.set_get_default_buffer_type(Some(buffer_type));
    if ggml_backend_buffer::HAS_BACKEND {
        iface.set_alloc_buffer(Some(allocate));
        iface.set_get_alignment(Some(alignment));
        iface.set_tensor_async = Some(write);
        iface.get_tensor_async = Some(read);
    }
    let backend = ggml_backend { iface, context: (&raw const MARK).cast_mut().cast() };
    let whole = boxed_or_null(Ok(CpuBackend { backend, threads: 0.into(), tenant: Tenant::new() }));
    // SAFETY: the box lives until `free` is called.
    unsafe { Backend::from_ptr(whole.cast()) }
}

impl Backend {
    pub fn is_cpu(self) -> bool {
        ptr::eq(field!(self, context).cast(), &MARK)
    }

    /// The most threads that a CPU backend uses, or 0 for the default.
    pub fn threads(&self) -> &Cell<c_int> {
        self.cpu_parts().0
    }

    fn compute_on_cpu(self, graph: Graph, threads: c_int) -> Outcome {
        cpu::compute(graph, cpu::job(threads), Some(self.cpu_parts().1))
    }

    fn cpu_parts(&self) -> (&Cell<c_int>, &Tenant) {
        require!(self.is_cpu(), "backend {self} is not the CPU's");
        let whole = self.as_ptr().cast::<CpuBackend>();
        // SAFETY: `open` made it.
        unsafe { (&(*whole).threads, &(*whole).tenant) }
    }
}

#[callback]
fn name(_backend: Backend) -> Text<'static> {
    c"CPU"
}

#[callback]
fn free(backend: Backend) {
    // SAFETY: `open` made the box, and the caller gives it up.
    drop(unsafe { Box::from_raw(backend.as_ptr().cast::<CpuBackend>()) });
}

#[callback]
fn buffer_type(_backend: Backend) -> BufferType {
    host::buffer_type()
}

#[callback]
fn allocate(backend: Backend, size: usize) -> Option<Buffer> {
    host::allocate(BufferType::Backend(backend), size)
}

#[callback]
fn alignment(_backend: Backend) -> usize {
    host::ALIGNMENT
}

#[callback]
fn write(_backend: Backend, tensor: Tensor, data: *const c_void, offset: usize, size: usize) {
    // SAFETY: the caller has checked the range, and passes so many bytes.
    unsafe { tensor.data().add(offset).copy_from(data.cast(), size) }
}

#[callback]
fn read(_backend: Backend, tensor: ConstTensor, data: *mut c_void, offset: usize, size: usize) {
    // SAFETY: the caller has checked the range, and has room for so many bytes.
    unsafe { tensor.data().add(offset).copy_to(data.cast(), size) }
}

#[callback]
fn supports_op(_backend: Backend, node: ConstTensor) -> bool {
    node.op().is_empty() || lower::op(node).is_ok()
}

#[callback]
fn compute_graph(backend: Backend, graph: Graph) -> Computed {
    backend.compute_on_cpu(graph, backend.threads().get()).into_c()
}

/// A graph with the threads of the time when it was planned.
type Planned = (ggml_cgraph, c_int);

#[callback]
fn create_plan(backend: Backend, graph: ReadGraph) -> ggml_backend_graph_plan_t {
    // SAFETY: the caller passes a graph.
    let graph: Graph = unsafe { argument(graph, "a graph") };
    boxed_or_null::<Planned>(Ok((graph.header(), backend.threads().get()))).cast()
}

#[callback]
fn free_plan(_backend: Backend, plan: ggml_backend_graph_plan_t) {
    // SAFETY: `create_plan` made the box, and the caller gives it up.
    drop(unsafe { Box::from_raw(plan.cast::<Planned>()) });
}

#[callback]
fn compute_plan(backend: Backend, plan: ggml_backend_graph_plan_t) {
    // SAFETY: `create_plan` made it.
    let (graph, threads): &mut Planned = unsafe { argument(plan.cast::<Planned>(), "a plan") };
    // SAFETY: the plan outlives the call.
    backend.compute_on_cpu(unsafe { argument(&raw mut *graph, "a plan") }, *threads).into_c()
}
