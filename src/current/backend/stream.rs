//! A backend: a stream of work on a device.

use super::{Device, Event};
use crate::core::graph::{Graph, Tensor};
use crate::core::report::fatal;
use crate::current::abi::*;
use crate::current::buffer::{Region, try_call_2d};
use crate::current::vtable::{Verdict, call, linked, try_call, vouch};
use std::ffi::CStr;
use std::fmt;
use std::ops::Range;

handle! {
    /// A stream of work on a device. Work may go on after the call that queued it, until `synchronize`.
    Backend(ggml_backend)
}

/// What a backend may ask of the allocator while it reorders a graph. Older releases' backends cannot ask.
#[cfg_attr(not(graph_scratch), allow(dead_code))]
pub trait Lifetimes {
    /// Keeps `tensor` allocated until the node `until` has run.
    fn keep(&mut self, tensor: Tensor, until: Tensor);

    /// A tensor of `size` bytes, which has memory from before the node `first` until `last` has run.
    fn scratch(&mut self, size: usize, first: Tensor, last: Tensor) -> Tensor;
}

impl Backend {
    pub fn buffer_type(self) -> crate::current::buffer::BufferType {
        self.device().buffer_type()
    }

    pub fn guid(self) -> ggml_guid_t {
        field!(self, guid)
    }

    pub fn name(self) -> &'static CStr {
        call!(self, get_name())
    }

    pub fn context(self) -> *mut c_void {
        field!(self, context)
    }

    /// # Safety
    /// The backend is not used again.
    pub unsafe fn free(self) {
        call!(self, free());
    }

    pub fn try_device(self) -> Option<Device> {
        linked!(self, device)
    }

    #[inline]
    pub fn device(self) -> Device {
        self.try_device().unwrap_or_else(|| fatal!("backend {self} has no device"))
    }

    pub fn synchronize(self) {
        try_call!(self, synchronize());
    }

    /// # Safety
    /// `data` is readable wherever `region` says, until the backend is synchronised.
    pub unsafe fn queue_upload(self, tensor: Tensor, data: *const u8, region: Region) {
        let Some(_) = region.check(tensor) else { return };
        // SAFETY: the caller's promise, and the region has been checked.
        let (size, at) = (region.size, |skip| unsafe { vouch(data.add(skip).cast()) });
        let run = |(offset, data)| try_call!(self, set_tensor_async(tensor, data, offset, size));
        if !try_call_2d!(self, set_tensor_2d_async(tensor, at(0), region))
            && region.runs(at).try_for_each(run).is_none()
        {
            self.synchronize();
            // SAFETY: the caller's promise.
            unsafe { tensor.upload(data, region) }
        }
    }

    /// # Safety
    /// `data` is writable wherever `region` says, until the backend is synchronised.
    pub unsafe fn queue_download(self, tensor: Tensor, data: *mut u8, region: Region) {
        let Some(_) = region.check(tensor) else { return };
        // SAFETY: the caller's promise, and the region has been checked.
        let (size, at) = (region.size, |skip| unsafe { vouch(data.add(skip).cast()) });
        let run = |(offset, data)| try_call!(self, get_tensor_async(tensor, data, offset, size));
        if !try_call_2d!(self, get_tensor_2d_async(tensor, at(0), region))
            && region.runs(at).try_for_each(run).is_none()
        {
            self.synchronize();
            // SAFETY: the caller's promise.
            unsafe { tensor.download(data, region) }
        }
    }

    /// Queues a copy to this backend, after the work of both. False if the backend cannot.
    pub fn try_queue_copy(self, from: Backend, source: Tensor, target: Tensor) -> bool {
        // SAFETY: the function belongs to this backend, and every handle is live.
        field!(self, iface.cpy_tensor_async)
            .is_some_and(|copy| unsafe { copy(from.as_ptr(), self.as_ptr(), source.as_ptr(), target.as_ptr()) })
    }

    /// Copies to this backend after the work of both, waiting for them if it must.
    pub fn queue_copy(self, from: Backend, source: Tensor, target: Tensor) -> Outcome {
        target.require_layout_of(source);
        if source == target || self.try_queue_copy(from, source, target) {
            return Ok(());
        }
        from.synchronize();
        self.synchronize();
        target.copy_from(source)
    }

    pub fn queue_graph(self, graph: Graph) -> Outcome {
        call!(self, graph_compute(graph)).outcome()
    }

    pub fn compute(self, graph: Graph) -> Outcome {
        let result = self.queue_graph(graph);
        self.synchronize();
        result
    }

    pub fn compute_nodes(self, graph: Graph, nodes: Range<usize>) -> Outcome {
        let mut view = graph.view(nodes);
        // SAFETY: the view outlives the call.
        self.compute(unsafe { argument(&raw mut view, "a local") })
    }

    /// Lets the backend reorder the nodes, before they are allocated.
    #[allow(unused_variables)]
    pub fn optimize(self, graph: Graph, lifetimes: &mut dyn Lifetimes) {
        try_call!(self, optimize_graph(graph));
        #[cfg(not(graph_optimize_params))]
        try_call!(self, graph_optimize(graph));
        #[cfg(graph_optimize_params)]
        {
            #[rggml_macros::callback]
            fn keep(lifetimes: *mut c_void, tensor: Tensor, until: Tensor) {
                // SAFETY: it is the pointer below, which lives for the whole call.
                unsafe { (*lifetimes.cast::<&mut dyn Lifetimes>()).keep(tensor, until) }
            }
            #[cfg(graph_scratch)]
            #[rggml_macros::callback]
            fn scratch(lifetimes: *mut c_void, size: usize, first: Tensor, last: Tensor) -> Tensor {
                // SAFETY: as above.
                unsafe { (*lifetimes.cast::<&mut dyn Lifetimes>()).scratch(size, first, last) }
            }
            let mut lifetimes = lifetimes;
            let params = &mut ggml_backend_graph_optimize_params {
                add_alloc_dep: Some(keep),
                #[cfg(graph_scratch)]
                add_scratch: Some(scratch),
                user_data: (&raw mut lifetimes).cast(),
            };
            try_call!(self, graph_optimize(graph, params));
        }
    }

    pub fn create_plan(self, graph: Graph) -> ggml_backend_graph_plan_t {
        call!(self, graph_plan_create(graph))
    }

    /// # Safety
    /// This backend made the plan, and it is not used again.
    pub unsafe fn free_plan(self, plan: ggml_backend_graph_plan_t) {
        // SAFETY: the caller's promise.
        let plan = unsafe { vouch(plan) };
        call!(self, graph_plan_free(plan));
    }

    /// # Safety
    /// This backend made the plan.
    pub unsafe fn compute_plan(self, plan: ggml_backend_graph_plan_t) -> Outcome {
        // SAFETY: the caller's promise.
        let plan = unsafe { vouch(plan) };
        call!(self, graph_plan_compute(plan)).outcome()
    }

    /// Puts `event` after the work queued so far.
    pub fn record(self, event: Event) {
        call!(self, event_record(event));
    }

    /// Holds later work back until `event`.
    pub fn wait(self, event: Event) {
        call!(self, event_wait(event));
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.name().to_string_lossy())
    }
}
