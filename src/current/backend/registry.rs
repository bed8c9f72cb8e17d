//! The list of backends and their devices.

use super::{Device, Registration, cpu};
use crate::core::report::{lock, log};
use crate::current::abi::{DeviceType, IntoC, ggml_backend_reg_t};
use arrayvec::ArrayVec;
use libloading::Library;
use std::ffi::CStr;
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

/// Gives a backend's registration, or NULL if it cannot run here.
pub type Starter = unsafe extern "C-unwind" fn() -> ggml_backend_reg_t;

/// The lists have a fixed size, because nothing that uses them has a way to report a lack of memory.
type List<T> = ArrayVec<T, 256>;

fn report_full() {
    log!(Error, "the registry is full at {} backends or devices", List::<()>::new().capacity());
}

struct Lists {
    /// The backends to start on first use. `None` once that has begun.
    waiting: Option<List<Starter>>,
    /// Each with the shared library that it came from, if any.
    registrations: List<(Registration, Option<Library>)>,
    devices: List<Device>,
}

/// Never locked while a backend's code runs, since that may come back here.
static LISTS: Mutex<Lists> = Mutex::new(Lists {
    waiting: Some(List::new_const()),
    registrations: List::new_const(),
    devices: List::new_const(),
});

/// Proof that the built-in backends are listed.
#[derive(Clone, Copy)]
pub struct Registry(());

/// Starts the built-in backends on first use, which for a GPU is slow.
pub fn registry() -> Registry {
    static STARTED: OnceLock<Registry> = OnceLock::new();
    *STARTED.get_or_init(|| {
        #[cfg(stand_in)]
        crate::core::capi::shadowed::refuse_other_releases();
        let waiting = lock(&LISTS).waiting.take();
        // SAFETY: the promise of `add_builtin`.
        waiting.into_iter().flatten().for_each(|starter| unsafe { Registry(()).start(starter) });
        if cfg!(stand_in) {
            super::loader::load_neighbours(Registry(()));
        }
        Registry(()).add(cpu::registration(), None);
        Registry(())
    })
}

/// Has a backend that was linked into the application listed before the CPU, or after it if that is too late.
///
/// # Safety
/// Here and in `start`, the function may be called at any time, and its registration lives until it is removed.
pub unsafe fn add_builtin(starter: Starter) {
    let mut lists = lock(&LISTS);
    match &mut lists.waiting {
        // On iOS every file of the consumer asks for the same backends.
        Some(waiting) if waiting.iter().any(|&known| ptr::fn_addr_eq(known, starter)) => {}
        Some(waiting) if !waiting.is_full() => waiting.push(starter),
        _ => {
            drop(lists);
            // SAFETY: the caller's promise.
            unsafe { registry().start(starter) };
        }
    }
}

fn same_name(a: &CStr, b: &CStr) -> bool {
    a.to_bytes().eq_ignore_ascii_case(b.to_bytes())
}

impl Registry {
    unsafe fn start(self, starter: Starter) {
        // SAFETY: the caller's promise.
        if let Some(registration) = unsafe { Registration::from_ptr(starter()) } {
            self.add(registration, None);
        }
    }

    /// Lists a backend and its devices, unless it is listed already.
    pub fn add(self, registration: Registration, library: Option<Library>) {
        let mut lists = lock(&LISTS);
        if lists.registrations.iter().any(|&(known, _)| known == registration) {
            return;
        }
        let refused = lists.registrations.try_push((registration, library)).err();
        drop(lists);
        if let Some(refused) = refused {
            // The caller has the registration, so its library must stay open.
            mem::forget(refused);
            return report_full();
        }
        let devices = (0..registration.device_count()).filter_map(|index| registration.device(index));
        devices.for_each(|device| self.add_device(device));
    }

    pub fn add_device(self, device: Device) {
        let mut lists = lock(&LISTS);
        if !lists.devices.contains(&device) && lists.devices.try_push(device).is_err() {
            drop(lists);
            report_full();
        }
    }

    /// Drops a backend and its devices from the list, and closes its library.
    pub fn remove(self, registration: Registration) {
        let mut lists = lock(&LISTS);
        let Some(index) = lists.registrations.iter().position(|&(known, _)| known == registration) else { return };
        lists.devices.retain(|device| device.registration() != Some(registration));
        let removed = lists.registrations.remove(index);
        // Closing a library runs its destructors.
        drop(lists);
        drop(removed);
    }

    pub fn registrations(self) -> List<Registration> {
        lock(&LISTS).registrations.iter().map(|&(registration, _)| registration).collect()
    }

    pub fn devices(self) -> List<Device> {
        lock(&LISTS).devices.clone()
    }

    pub fn registration_named(self, name: &CStr) -> Option<Registration> {
        self.registrations().into_iter().find(|registration| same_name(registration.name(), name))
    }

    pub fn device_named(self, name: &CStr) -> Option<Device> {
        self.devices().into_iter().find(|device| same_name(device.name(), name))
    }

    pub fn device_of_type(self, kind: DeviceType) -> Option<Device> {
        self.devices().into_iter().find(|device| device.kind() == kind.into_c())
    }

    pub fn best_device(self) -> Option<Device> {
        [DeviceType::Gpu, DeviceType::Igpu, DeviceType::Cpu].into_iter().find_map(|kind| self.device_of_type(kind))
    }
}
