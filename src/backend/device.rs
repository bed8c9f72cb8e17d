//! Devices, their families and their events.

use super::Backend;
use crate::abi::*;
use crate::buffer::{Buffer, BufferType};
use crate::foreign::{adopt, call, field, label, try_call};
use crate::graph::Tensor;
use crate::report::fatal;
use std::ffi::CStr;
use std::ptr;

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
        label(call!(self, get_name()))
    }

    pub fn api_version(self) -> c_int {
        field!(self, api_version)
    }

    pub fn device_count(self) -> usize {
        call!(self, get_device_count())
    }

    pub fn device(self, index: usize) -> Option<Device> {
        adopt(call!(self, get_device(index)))
    }

    /// A function beyond the common tables, or NULL.
    pub fn proc_address(self, name: &CStr) -> *mut c_void {
        try_call!(self, get_proc_address(name.as_ptr())).unwrap_or_default()
    }
}

impl Device {
    pub fn name(self) -> &'static CStr {
        label(call!(self, get_name()))
    }

    pub fn description(self) -> &'static CStr {
        label(call!(self, get_description()))
    }

    /// Free and total bytes.
    pub fn memory(self) -> (usize, usize) {
        let (mut free, mut total) = (0, 0);
        call!(self, get_memory(&mut free, &mut total));
        (free, total)
    }

    pub fn kind(self) -> ggml_backend_dev_type {
        call!(self, get_type())
    }

    pub fn properties(self) -> ggml_backend_dev_props {
        let mut properties = Default::default();
        call!(self, get_props(&mut properties));
        properties
    }

    pub fn registration(self) -> Option<Registration> {
        adopt(field!(self, reg))
    }

    pub fn context(self) -> *mut c_void {
        field!(self, context)
    }

    /// Starts a stream of work.
    pub fn open(self, params: Option<&CStr>) -> Option<Backend> {
        adopt(call!(self, init_backend(params.map_or(ptr::null(), CStr::as_ptr))))
    }

    pub fn buffer_type(self) -> BufferType {
        adopt(call!(self, get_buffer_type())).unwrap_or_else(|| fatal!("device {:?} has no buffer type", self.name()))
    }

    /// Host memory that this device transfers quickly.
    pub fn host_buffer_type(self) -> Option<BufferType> {
        adopt(try_call!(self, get_host_buffer_type())?)
    }

    /// # Safety
    /// `memory` holds `size` bytes, and outlives the buffer.
    pub unsafe fn buffer_from_host(self, memory: *mut c_void, size: usize, max_tensor_size: usize) -> Option<Buffer> {
        adopt(try_call!(self, buffer_from_host_ptr(memory, size, max_tensor_size))?)
    }

    #[inline]
    pub fn supports_op(self, node: Tensor) -> bool {
        call!(self, supports_op(node.as_ptr()))
    }

    #[inline]
    pub fn supports_buffer_type(self, kind: BufferType) -> bool {
        call!(self, supports_buft(kind.as_ptr()))
    }

    /// Whether `node` is worth the cost of copying its weights here.
    pub fn wants_op(self, node: Tensor) -> bool {
        try_call!(self, offload_op(node.as_ptr())).unwrap_or(false)
    }

    /// `None` if the device has no events.
    pub fn new_event(self) -> Option<Event> {
        adopt(try_call!(self, event_new())?)
    }
}

impl Event {
    fn device(self) -> Device {
        adopt(field!(self, device)).unwrap_or_else(|| fatal!("an event has no device"))
    }

    /// Blocks until the work before the event is done.
    pub fn synchronize(self) {
        let device = self.device();
        call!(device, event_synchronize(self.as_ptr()));
    }

    /// # Safety
    /// The event is not used again.
    pub unsafe fn free(self) {
        let device = self.device();
        call!(device, event_free(self.as_ptr()));
    }
}
