//! The meta device itself.

use super::shard::Shards;
use super::sharing::Cut;
use super::{NO_MEMORY, PerDevice, Refusal, memory, stream};
use crate::core::graph::{ConstTensor, Tensor};
use crate::core::report::{lock, require};
use crate::current::abi::*;
use crate::current::backend::{Backend, Device};
use crate::current::buffer::BufferType;
use rggml_fallible::{Allocated, TryVec, try_box};
use rggml_macros::callback;
use std::cell::UnsafeCell;
use std::ffi::CStr;
use std::ptr;
use std::sync::Mutex;

type Chooser = unsafe extern "C-unwind" fn(*const ggml_tensor, *mut c_void) -> ggml_backend_meta_split_state;

/// The devices that act as one. ggml has no call that frees a device, so a group lives for ever.
#[repr(C)]
pub struct Group {
    /// It comes first, so that a leak checker sees a pointer to the device as one to the group.
    device: UnsafeCell<ggml_backend_device>,
    pub devices: PerDevice<Device>,
    /// Each device's buffer type.
    pub kinds: PerDevice<BufferType>,
    pub name: JointName,
    pub type_name: JointName,
    description: JointName,
    chooser: Chooser,
    chooser_data: *mut c_void,
    buffer_type: UnsafeCell<ggml_backend_buffer_type>,
}

/// `Meta(A,B)`, with a NUL.
pub struct JointName(Vec<u8>);

impl JointName {
    fn new<'a>(names: impl Iterator<Item = &'a CStr>) -> Allocated<JointName> {
        let mut text = Vec::new();
        for (index, name) in names.enumerate() {
            let before: &[u8] = if index == 0 { b"Meta(" } else { b"," };
            text.try_extend(before.iter().chain(name.to_bytes()).copied())?;
        }
        text.try_extend(*b")\0")?;
        Ok(JointName(text))
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

impl Group {
    /// Shards a tensor as the application says.
    pub fn share(&self, tensor: Tensor) -> Result<Shards, Refusal> {
        // SAFETY: C gave us the function with its data.
        let ask = || unsafe { (self.chooser)(tensor.as_ptr(), self.chooser_data) };
        let cut = if tensor.is_empty() { None } else { Cut::requested(&ask(), tensor, self.devices.len())? };
        Shards::new(tensor, cut, self.devices.len()).map_err(NO_MEMORY)
    }

    fn memory(&self) -> (usize, usize) {
        let each = self.devices.iter().map(|device| device.memory());
        each.fold((0, 0), |sum: (usize, usize), (free, total)| {
            (sum.0.saturating_add(free), sum.1.saturating_add(total))
        })
    }
}

pub fn group(device: Device) -> &'static Group {
    let is_meta = field!(device, iface.get_name).zip(DEVICE.get_name).is_some_and(|(a, b)| ptr::fn_addr_eq(a, b));
    require!(is_meta, "{:?} is not a meta device", device.name());
    // SAFETY: the context is a group, which is never freed or changed.
    unsafe { &*device.context().cast() }
}

/// The same arguments give the same device.
///
/// # Safety
/// `chooser` may be called with its data for as long as the process runs.
pub unsafe fn device(
    devices: impl ExactSizeIterator<Item = Device>,
    chooser: Chooser,
    chooser_data: *mut c_void,
) -> Allocated<Option<Device>> {
    static KNOWN: Mutex<Vec<Device>> = Mutex::new(Vec::new());
    const MAX: usize = GGML_BACKEND_META_MAX_DEVICES;
    require!((1..=MAX).contains(&devices.len()), "a meta device needs 1 to {MAX} devices, not {}", devices.len());
    let devices: PerDevice<_> = devices.collect();
    let kinds: PerDevice<_> = devices.iter().map(|device| device.buffer_type()).collect();
    let new = Group {
        name: JointName::new(devices.iter().map(|device| device.name()))?,
        type_name: JointName::new(kinds.iter().map(|kind| kind.name()))?,
        description: JointName::new(devices.iter().map(|device| device.description()))?,
        devices,
        kinds,
        chooser,
        chooser_data,
        device: ggml_backend_device { iface: DEVICE, reg: ptr::null_mut(), context: ptr::null_mut() }.into(),
        buffer_type: ggml_backend_buffer_type {
            iface: memory::TYPE,
            device: ptr::null_mut(),
            context: ptr::null_mut(),
        }
        .into(),
    };
    let mut known = lock(&KNOWN);
    let is_same = |old: &Group| {
        old.devices == new.devices && ptr::fn_addr_eq(old.chooser, chooser) && old.chooser_data == chooser_data
    };
    if let Some(&device) = known.iter().find(|&&device| is_same(group(device))) {
        return Ok(Some(device));
    }
    known.try_reserve(1)?;
    let new = &*Box::leak(try_box(new)?);
    let (context, device, kind) = (ptr::from_ref(new).cast_mut().cast(), new.device.get(), new.buffer_type.get());
    // SAFETY: nothing else has the group yet.
    unsafe { ((*device).context, (*kind).context, (*kind).device) = (context, context, device) };
    // SAFETY: the group is never freed.
    let device = unsafe { device.adopt() };
    known.extend(device);
    Ok(device)
}

static DEVICE: ggml_backend_device_i = ggml_backend_device_i {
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
    group(device).name.as_c_str()
}

#[callback]
fn description(device: Device) -> Text<'static> {
    group(device).description.as_c_str()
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
        name: group.name.as_c_str().as_ptr(),
        description: group.description.as_c_str().as_ptr(),
        memory_free,
        memory_total,
        r#type: GGML_BACKEND_DEVICE_TYPE_META,
        ..Default::default()
    };
    out.caps.r#async = all(|caps| caps.r#async);
    out.caps.set_mmap_support(all(|caps| caps.mmap_support()));
}

#[callback]
fn open(device: Device, params: Option<Text>) -> Option<Backend> {
    stream::open(device, params)
}

#[callback]
fn buffer_type(device: Device) -> ggml_backend_buffer_type_t {
    group(device).buffer_type.get()
}

/// The devices' own, if they have the same.
#[callback]
fn host_buffer_type(device: Device) -> Option<BufferType> {
    let mut kinds = group(device).devices.iter().map(|device| device.host_buffer_type());
    kinds.next()?.filter(|&first| kinds.all(|kind| kind == Some(first)))
}

#[callback]
fn supports_op(device: Device, node: ConstTensor) -> bool {
    // The table of such a bias would have to be cut by heads.
    !node.has_indexed_bias() && group(device).devices.iter().all(|device| device.supports_op(node))
}

#[callback]
fn supports_buffer_type(device: Device, kind: BufferType) -> bool {
    memory::group_of(kind).is_some_and(|owner| owner.devices == group(device).devices)
}
