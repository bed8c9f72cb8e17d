//! The CPU's registration and its one device.

use super::procs::proc_address;
use super::{description, stream};
use crate::core::cpu::lower;
use crate::core::graph::ConstTensor;
use crate::core::report::require;
use crate::current::abi::*;
use crate::current::backend::{Backend, Device, Registration};
use crate::current::buffer::{Buffer, BufferType, host};
use rggml_macros::callback;
use std::ptr;

// They are mutable because C gets pointers to them that are not const. We never write them.
static mut REGISTRATION: ggml_backend_reg = ggml_backend_reg {
    api_version: GGML_BACKEND_API_VERSION as c_int,
    iface: ggml_backend_reg_i {
        get_name: Some(registration_name),
        get_device_count: Some(device_count),
        get_device: Some(device_at),
        get_proc_address: Some(proc_address),
    },
    context: ptr::null_mut(),
};

static mut DEVICE: ggml_backend_device = ggml_backend_device {
    iface: ggml_backend_device_i {
        get_name: Some(name),
        get_description: Some(description),
        get_memory: Some(memory),
        get_type: Some(kind),
        get_props: Some(properties),
        init_backend: Some(open),
        get_buffer_type: Some(buffer_type),
        get_host_buffer_type: None,
        buffer_from_host_ptr: Some(buffer_from_host),
        supports_op: Some(supports_op),
        supports_buft: Some(supports_buffer_type),
        offload_op: None,
        event_new: None,
        event_free: None,
        event_synchronize: None,
    },
    reg: &raw mut REGISTRATION,
    context: ptr::null_mut(),
};

pub fn registration() -> Registration {
    // SAFETY: a static lives for ever.
    unsafe { argument(&raw mut REGISTRATION, "a static") }
}

pub fn device() -> Device {
    // SAFETY: a static lives for ever.
    unsafe { argument(&raw mut DEVICE, "a static") }
}

#[callback]
fn registration_name(_registration: ggml_backend_reg_t) -> Text<'static> {
    c"CPU"
}

#[callback]
fn device_count(_registration: ggml_backend_reg_t) -> usize {
    1
}

#[callback]
fn device_at(_registration: ggml_backend_reg_t, index: usize) -> Device {
    require!(index == 0, "the CPU has one device, and device {index} was asked for");
    device()
}

#[callback]
fn name(_device: ggml_backend_dev_t) -> Text<'static> {
    c"CPU"
}

#[callback]
fn description(_device: ggml_backend_dev_t) -> Text<'static> {
    description::name()
}

/// All memory counts as free, since the system gives up its caches on demand.
#[callback]
fn memory(_device: ggml_backend_dev_t, free: &mut usize, total: &mut usize) {
    *total = description::physical_memory();
    *free = *total;
}

#[callback]
fn kind(_device: ggml_backend_dev_t) -> DeviceType {
    DeviceType::Cpu
}

#[callback]
fn properties(_device: ggml_backend_dev_t, out: &mut ggml_backend_dev_props) {
    let memory = description::physical_memory();
    *out = ggml_backend_dev_props {
        name: c"CPU".as_ptr(),
        description: description::name().as_ptr(),
        memory_free: memory,
        memory_total: memory,
        r#type: GGML_BACKEND_DEVICE_TYPE_CPU,
        ..Default::default()
    };
    out.caps.buffer_from_host_ptr = true;
    out.caps.set_mmap_support(true);
}

#[callback]
fn open(_device: ggml_backend_dev_t, _params: *const c_char) -> Option<Backend> {
    stream::open()
}

#[callback]
fn buffer_type(_device: ggml_backend_dev_t) -> BufferType {
    host::buffer_type()
}

#[callback]
fn buffer_from_host(
    _device: ggml_backend_dev_t,
    memory: *mut c_void,
    size: usize,
    _max_tensor_size: usize,
) -> Option<Buffer> {
    // SAFETY: the caller lends the memory for as long as the buffer lives.
    unsafe { host::from_ptr(memory, size) }
}

#[callback]
fn supports_op(_device: ggml_backend_dev_t, node: ConstTensor) -> bool {
    node.op().is_empty() || lower::op(node).is_ok()
}

#[callback]
fn supports_buffer_type(_device: ggml_backend_dev_t, kind: BufferType) -> bool {
    kind.is_host()
}
