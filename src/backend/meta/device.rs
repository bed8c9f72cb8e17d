//! The meta device itself.

use super::shard::Shards;
use super::sharing::Cut;
use super::{Refusal, joint_name, memory, stream};
use crate::abi::*;
use crate::backend::{Backend, Device};
use crate::buffer::{BufferType, adopt};
use crate::graph::Tensor;
use crate::report::{fatal, lock, require};
use rggml_macros::callback;
use std::ffi::CString;
use std::ptr;
use std::sync::Mutex;

type ConstTensor = Tensor;
type Chooser = unsafe extern "C-unwind" fn(*const ggml_tensor, *mut c_void) -> ggml_backend_meta_split_state;

/// The devices that act as one. ggml has no call that frees a device, so a group lives for ever.
pub struct Group {
    pub devices: Vec<Device>,
    /// Each device's buffer type.
    pub kinds: Vec<BufferType>,
    pub name: CString,
    pub type_name: CString,
    description: CString,
    chooser: Chooser,
    chooser_data: *mut c_void,
    buffer_type: ggml_backend_buffer_type_t,
}

impl Group {
    /// Shards a tensor as the application says.
    pub fn share(&self, tensor: Tensor) -> Result<Shards, Refusal> {
        // SAFETY: C gave us the function with its data.
        let ask = || unsafe { (self.chooser)(tensor.as_ptr(), self.chooser_data) };
        let cut = if tensor.is_empty() { None } else { Cut::requested(&ask(), tensor, self.devices.len())? };
        Ok(Shards::new(tensor, cut, self.devices.len()))
    }

    fn memory(&self) -> (usize, usize) {
        let each = self.devices.iter().map(|device| device.memory());
        each.fold((0, 0), |sum: (usize, usize), (free, total)| {
            (sum.0.saturating_add(free), sum.1.saturating_add(total))
        })
    }
}

/// Only for a meta device.
pub fn group(device: Device) -> &'static Group {
    // SAFETY: the context is a group, which is never freed or changed.
    unsafe { &*device.context().cast() }
}

/// The same arguments give the same device.
pub fn device(devices: Vec<Device>, chooser: Chooser, chooser_data: *mut c_void) -> Device {
    static KNOWN: Mutex<Vec<Device>> = Mutex::new(Vec::new());
    const MAX: usize = GGML_BACKEND_META_MAX_DEVICES;
    require!((1..=MAX).contains(&devices.len()), "a meta device needs 1 to {MAX} devices, not {}", devices.len());
    let kinds: Vec<_> = devices.iter().map(|device| device.buffer_type()).collect();
    let new = Group {
        name: joint_name(devices.iter().map(|device| device.name())),
        type_name: joint_name(kinds.iter().map(|kind| kind.name())),
        description: joint_name(devices.iter().map(|device| device.description())),
        devices,
        kinds,
        chooser,
        chooser_data,
        buffer_type: ptr::null_mut(),
    };
    let mut known = lock(&KNOWN);
    let is_same = |old: &Group| {
        old.devices == new.devices && ptr::fn_addr_eq(old.chooser, chooser) && old.chooser_data == chooser_data
    };
    if let Some(&device) = known.iter().find(|&&device| is_same(group(device))) {
        return device;
    }
    let new = Box::into_raw(Box::new(new));
    let device =
        Box::into_raw(Box::new(ggml_backend_device { iface: DEVICE, reg: ptr::null_mut(), context: new.cast() }));
    let kind = ggml_backend_buffer_type { iface: memory::TYPE, device, context: new.cast() };
    // SAFETY: nothing else has the group yet.
    unsafe { (*new).buffer_type = Box::into_raw(Box::new(kind)) };
    let device = adopt(device).unwrap_or_else(|| fatal!("a box is NULL"));
    known.push(device);
    device
}

const DEVICE: ggml_backend_device_i = ggml_backend_device_i {
    get_name: Some(name),
    get_description: Some(description),
    get_memory: Some(free_and_total),
    get_type: Some(kind),
    get_props: Some(properties),
    init_backend: Some(open),
    get_buffer_type: Some(buffer_type),
    get_host_buffer_type: Some(host_buffer_type),
    buffer_from_host_ptr: None,
    supports_op: Some(supports_op),
    supports_buft: Some(supports_buffer_type),
    offload_op: None,
    event_new: None,
    event_free: None,
    event_synchronize: None,
};

#[callback]
fn name(device: Device) -> Text<'static> {
    &group(device).name
}

#[callback]
fn description(device: Device) -> Text<'static> {
    &group(device).description
}

#[callback]
fn free_and_total(device: Device, free: &mut usize, total: &mut usize) {
    (*free, *total) = group(device).memory();
}

#[callback]
fn kind(_device: Device) -> DeviceType {
    DeviceType::Meta
}

#[callback]
fn properties(device: Device, out: &mut ggml_backend_dev_props) {
    let group = group(device);
    let all = |has: fn(ggml_backend_dev_caps) -> bool| group.devices.iter().all(|device| has(device.properties().caps));
    let (memory_free, memory_total) = group.memory();
    *out = ggml_backend_dev_props {
        name: group.name.as_ptr(),
        description: group.description.as_ptr(),
        memory_free,
        memory_total,
        r#type: GGML_BACKEND_DEVICE_TYPE_META,
        device_id: ptr::null(),
        caps: ggml_backend_dev_caps {
            r#async: all(|caps| caps.r#async),
            #[cfg(caps_mmap_support)]
            mmap_support: all(|caps| caps.mmap_support),
            ..Default::default()
        },
    };
}

#[callback]
fn open(device: Device, params: Option<Text>) -> Option<Backend> {
    stream::open(device, params)
}

#[callback]
fn buffer_type(device: Device) -> ggml_backend_buffer_type_t {
    group(device).buffer_type
}

/// The devices' own, if they have the same.
#[callback]
fn host_buffer_type(device: Device) -> Option<BufferType> {
    let mut kinds = group(device).devices.iter().map(|device| device.host_buffer_type());
    kinds.next()?.filter(|&first| kinds.all(|kind| kind == Some(first)))
}

#[callback]
fn supports_op(device: Device, node: ConstTensor) -> bool {
    group(device).devices.iter().all(|device| device.supports_op(node))
}

#[callback]
fn supports_buffer_type(device: Device, kind: BufferType) -> bool {
    memory::group_of(kind).is_some_and(|owner| owner.devices == group(device).devices)
}
