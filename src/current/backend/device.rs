//! Devices, their families and their events.

use super::Backend;
use crate::core::graph::Tensor;
use crate::core::report::fatal;
use crate::current::abi::*;
use crate::current::buffer::{Buffer, BufferType};
use crate::current::vtable::{call, linked, try_call, vouch};
use std::ffi::CStr;

handle! {
    /// A family of devices, such as Metal's.
    Registration(ggml_backend_reg)
}

handle! {
    /// A processor that can compute graphs.
    Device(ggml_backend_device)
}

handle! {
    /// A point in a backend's work.
    Event(ggml_backend_event)
}

// SAFETY: ggml's contract lets any thread query a registration.
unsafe impl Send for Registration {}
// SAFETY: as above.
unsafe impl Sync for Registration {}
// SAFETY: ggml's contract lets any thread query a device.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

impl Registration {
    pub fn name(self) -> &'static CStr {
        call!(self, get_name())
    }

    pub fn api_version(self) -> c_int {
        field!(self, api_version)
    }

    pub fn device_count(self) -> usize {
        call!(self, get_device_count())
    }

    pub fn device(self, index: usize) -> Option<Device> {
        call!(self, get_device(index))
    }

    /// A function beyond the common tables, or NULL.
    pub fn proc_address(self, name: &CStr) -> *mut c_void {
        try_call!(self, get_proc_address(name)).unwrap_or_default()
    }
}

impl Device {
    pub fn name(self) -> &'static CStr {
        call!(self, get_name())
    }

    pub fn description(self) -> &'static CStr {
        call!(self, get_description())
    }

    /// Free and total bytes.
    pub fn memory(self) -> (usize, usize) {
        let mut memory = (0, 0);
        let (free, total) = &mut memory;
        call!(self, get_memory(free, total));
        memory
    }

    pub fn kind(self) -> ggml_backend_dev_type {
        call!(self, get_type())
    }

    pub fn properties(self) -> ggml_backend_dev_props {
        let mut properties = Default::default();
        let place = &mut properties;
        call!(self, get_props(place));
        properties
    }

    pub fn registration(self) -> Option<Registration> {
        linked!(self, reg)
    }

    pub fn context(self) -> *mut c_void {
        field!(self, context)
    }

    /// Starts a stream of work.
    pub fn open(self, params: Option<&CStr>) -> Option<Backend> {
        call!(self, init_backend(params))
    }

    pub fn buffer_type(self) -> BufferType {
        call!(self, get_buffer_type()).unwrap_or_else(|| fatal!("device {:?} has no buffer type", self.name()))
    }

    /// Host memory that this device transfers quickly.
    pub fn host_buffer_type(self) -> Option<BufferType> {
        try_call!(self, get_host_buffer_type())?
    }

    /// # Safety
    /// `memory` holds `size` bytes, and outlives the buffer.
    pub unsafe fn buffer_from_host(self, memory: *mut c_void, size: usize, max_tensor_size: usize) -> Option<Buffer> {
        // SAFETY: the caller's promise.
        let memory = unsafe { vouch(memory) };
        try_call!(self, buffer_from_host_ptr(memory, size, max_tensor_size))?
    }

    #[inline]
    pub fn supports_op(self, node: Tensor) -> bool {
        call!(self, supports_op(node))
    }

    #[inline]
    pub fn supports_buffer_type(self, kind: BufferType) -> bool {
        call!(self, supports_buft(kind))
    }

    /// Whether `node` is worth the cost of copying its weights here.
    pub fn wants_op(self, node: Tensor) -> bool {
        try_call!(self, offload_op(node)).unwrap_or(false)
    }

    /// `None` if the device has no events.
    pub fn new_event(self) -> Option<Event> {
        try_call!(self, event_new())?
    }
}

impl Event {
    fn device(self) -> Device {
        linked!(self, device).unwrap_or_else(|| fatal!("an event has no device"))
    }

    /// Blocks until the work before the event is done.
    pub fn synchronize(self) {
        let device = self.device();
        call!(device, event_synchronize(self));
    }

    /// # Safety
    /// The event is not used again.
    pub unsafe fn free(self) {
        let device = self.device();
        call!(device, event_free(self));
    }
}
