//! The registry of backends and devices.

use crate::core::report::fatal;
use crate::current::backend::loader;
use crate::current::backend::registry::registry;
use crate::current::capi::prelude::*;

/// Lists a family of devices, unless it is NULL or listed already.
#[export]
pub fn ggml_backend_register(reg: Option<Registration>) {
    if let Some(reg) = reg {
        registry().add(reg, None)
    }
}

/// Lists one device, unless it is listed already.
#[export]
pub fn ggml_backend_device_register(device: Device) {
    registry().add_device(device)
}

/// How many families of devices are listed.
#[export]
pub fn ggml_backend_reg_count() -> usize {
    registry().registrations().len()
}

/// One of the listed families.
#[export]
pub fn ggml_backend_reg_get(index: usize) -> Registration {
    *registry().registrations().get(index).unwrap_or_else(|| fatal!("the registry has no backend {index}"))
}

/// The family with a name, in any case, or NULL.
#[export]
pub fn ggml_backend_reg_by_name(name: Text) -> Option<Registration> {
    registry().registration_named(name)
}

/// How many devices are listed.
#[export]
pub fn ggml_backend_dev_count() -> usize {
    registry().devices().len()
}

/// One of the listed devices.
#[export]
pub fn ggml_backend_dev_get(index: usize) -> Device {
    *registry().devices().get(index).unwrap_or_else(|| fatal!("the registry has no device {index}"))
}

/// The device with a name, in any case, or NULL.
#[export]
pub fn ggml_backend_dev_by_name(name: Text) -> Option<Device> {
    registry().device_named(name)
}

/// The first device of a type, or NULL.
#[export]
pub fn ggml_backend_dev_by_type(kind: DeviceType) -> Option<Device> {
    registry().device_of_type(kind)
}

/// Starts a backend on the device with a name. Returns NULL if there is none, or it fails.
#[export]
pub fn ggml_backend_init_by_name(name: Text, params: Option<Text>) -> Option<Backend> {
    registry().device_named(name)?.open(params)
}

/// Starts a backend on the first device of a type. Returns NULL if there is none, or it fails.
#[export]
pub fn ggml_backend_init_by_type(kind: DeviceType, params: Option<Text>) -> Option<Backend> {
    registry().device_of_type(kind)?.open(params)
}

/// Starts a backend on a GPU if there is one, and otherwise on the CPU.
#[export]
pub fn ggml_backend_init_best() -> Option<Backend> {
    registry().best_device()?.open(None)
}

/// Loads and lists the backend in a shared library. Returns NULL, and logs why, if it cannot.
#[export]
pub fn ggml_backend_load(path: Text) -> Option<Registration> {
    loader::load(as_path(path))
}

/// Drops a family and its devices from the list, and closes its library if it came from one.
#[export]
pub fn ggml_backend_unload(reg: Option<Registration>) {
    if let Some(reg) = reg {
        registry().remove(reg)
    }
}

/// Loads the known backends that lie beside the program or in the current folder, and the one at `GGML_BACKEND_PATH`.
#[export]
pub fn ggml_backend_load_all() {
    loader::load_all(None)
}

/// `ggml_backend_load_all` from another folder, unless that is NULL.
#[export]
pub fn ggml_backend_load_all_from_path(dir_path: Option<Text>) {
    loader::load_all(dir_path.map(as_path))
}
