//! The CPU backend, which is a number of threads.

use super::Backend;
use crate::classic::abi::*;
use crate::classic::buffer::{BufferType, host};
use crate::classic::capi::prelude::{ConstGraph, ConstTensor};
use crate::classic::{compute, lower};
use crate::cpu::runner::Tenant;
use crate::foreign::{Outcome, adopt, field};
use crate::graph::Graph;
use crate::report::{boxed_or_null, require};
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
    let iface = ggml_backend_i {
        get_name: Some(name),
        free: Some(free),
        #[cfg(not(backend_owns_buffers))]
        get_default_buffer_type: Some(buffer_type),
        #[cfg(backend_owns_buffers)]
        alloc_buffer: Some(host::allocate),
        #[cfg(backend_owns_buffers)]
        get_alignment: Some(host::alignment),
        #[cfg(backend_owns_buffers)]
        set_tensor_async: Some(host::write),
        #[cfg(backend_owns_buffers)]
        get_tensor_async: Some(host::read),
        graph_plan_create: Some(create_plan),
        graph_plan_free: Some(free_plan),
        graph_plan_compute: Some(compute_plan),
        graph_compute: Some(compute_graph),
        supports_op: Some(supports_op),
        ..Default::default()
    };
    let backend = ggml_backend { iface, context: (&raw const MARK).cast_mut().cast() };
    adopt(boxed_or_null(Ok(CpuBackend { backend, threads: 0.into(), tenant: Tenant::new() })).cast::<ggml_backend>())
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
        compute::compute_for(Some(self.cpu_parts().1), graph, compute::plan(threads))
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

#[cfg(not(backend_owns_buffers))]
#[callback]
fn buffer_type(_backend: Backend) -> BufferType {
    host::buffer_type()
}

#[callback]
fn supports_op(_backend: Backend, node: ConstTensor) -> bool {
    node.op().is_empty() || lower::op(node).is_ok()
}

#[cfg(named_buffers)]
#[callback]
fn compute_graph(backend: Backend, graph: Graph) -> bool {
    backend.compute_on_cpu(graph, backend.threads().get()).is_ok()
}

#[cfg(not(named_buffers))]
#[callback]
fn compute_graph(backend: Backend, graph: Graph) {
    compute::insist(backend.compute_on_cpu(graph, backend.threads().get()));
}

/// A graph with the threads of the time when it was planned.
type Planned = (ggml_cgraph, c_int);

#[callback]
fn create_plan(
    backend: Backend,
    #[cfg(named_buffers)] graph: ConstGraph,
    #[cfg(not(named_buffers))] graph: Graph,
) -> ggml_backend_graph_plan_t {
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
    compute::insist(backend.compute_on_cpu(unsafe { argument(&raw mut *graph, "a plan") }, *threads));
}
