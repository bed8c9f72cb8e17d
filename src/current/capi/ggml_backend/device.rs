//! Devices and their families.

use crate::current::capi::prelude::*;

/// A device's short name, such as "CPU".
#[export]
pub fn ggml_backend_dev_name(device: Device) -> Text<'static> {
    device.name()
}

/// A device's description, such as its model.
#[export]
pub fn ggml_backend_dev_description(device: Device) -> Text<'static> {
    device.description()
}

/// A device's free and total memory in bytes, or zeros if it does not say.
#[export]
pub fn ggml_backend_dev_memory(device: Device, free: *mut usize, total: *mut usize) {
    let memory = device.memory();
    // SAFETY: the caller passes two places to write, which may be the same.
    unsafe { (*free, *total) = memory }
}

/// What kind of processor a device is.
#[export]
pub fn ggml_backend_dev_type(device: Device) -> ggml_backend_dev_type {
    device.kind()
}

/// All of a device's properties.
#[export]
pub fn ggml_backend_dev_get_props(device: Device, props: &mut ggml_backend_dev_props) {
    *props = device.properties();
}

/// The family that a device belongs to, or NULL.
#[export]
pub fn ggml_backend_dev_backend_reg(device: Device) -> Option<Registration> {
    device.registration()
}

/// Starts a backend on a device. `params` may be NULL. Returns NULL on failure.
#[export]
pub fn ggml_backend_dev_init(device: Device, params: Option<Text>) -> Option<Backend> {
    device.open(params)
}

/// The buffer type that a device prefers.
#[export]
pub fn ggml_backend_dev_buffer_type(device: Device) -> BufferType {
    device.buffer_type()
}

/// A type of host memory that a device transfers quickly, or NULL.
#[export]
pub fn ggml_backend_dev_host_buffer_type(device: Device) -> Option<BufferType> {
    device.host_buffer_type()
}

/// Makes a device's buffer of the caller's memory, which outlives it. Returns NULL if the device cannot.
#[export]
pub fn ggml_backend_dev_buffer_from_host_ptr(
    device: Device,
    ptr: *mut c_void,
    size: usize,
    max_tensor_size: usize,
) -> Option<Buffer> {
    // SAFETY: the caller's memory has that size.
    unsafe { device.buffer_from_host(ptr, size, max_tensor_size) }
}

/// Whether a device can compute a node.
#[export]
pub fn ggml_backend_dev_supports_op(device: Device, op: ConstTensor) -> bool {
    device.supports_op(op)
}

/// Whether a device can use tensors of a buffer type.
#[export]
pub fn ggml_backend_dev_supports_buft(device: Device, buft: BufferType) -> bool {
    device.supports_buffer_type(buft)
}

/// Whether a device wants a node even though its weights must be copied there.
#[export]
pub fn ggml_backend_dev_offload_op(device: Device, op: ConstTensor) -> bool {
    device.wants_op(op)
}

/// The name of a family of devices.
#[export]
pub fn ggml_backend_reg_name(reg: Registration) -> Text<'static> {
    reg.name()
}

/// How many devices a family has.
#[export]
pub fn ggml_backend_reg_dev_count(reg: Registration) -> usize {
    reg.device_count()
}

/// One of a family's devices.
#[export]
pub fn ggml_backend_reg_dev_get(reg: Registration, index: usize) -> Option<Device> {
    reg.device(index)
}

/// Finds a function that a family offers beyond the common ones. Returns NULL if it has none of that name.
#[export]
pub fn ggml_backend_reg_get_proc_address(reg: Registration, name: Text) -> *mut c_void {
    reg.proc_address(name)
}
