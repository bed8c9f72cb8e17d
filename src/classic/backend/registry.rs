//! The list of backends that can be started by name.

use super::{Backend, BufferType, cpu, host};
use crate::classic::abi::*;
use crate::core::report::{fatal, lock, log, require};
use std::ffi::{CStr, CString};
use std::sync::Mutex;

#[derive(Clone, Copy)]
pub struct Entry {
    pub name: &'static CStr,
    pub kind: BufferType,
    /// NULL for the CPU.
    start: Hook<ggml_backend_init_fn>,
}

// SAFETY: ggml's contract lets any thread use what is registered.
unsafe impl Send for Entry {}

/// Those after the CPU.
static OTHERS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

pub fn add(name: &CStr, start: Hook<ggml_backend_init_fn>, kind: BufferType) {
    require!(start.parts().0.is_some(), "backend {name:?} has no function that starts it");
    lock(&OTHERS).push(Entry { name: Box::leak(CString::from(name).into_boxed_c_str()), kind, start });
}

pub fn count() -> usize {
    1 + lock(&OTHERS).len()
}

pub fn get(index: usize) -> Entry {
    let cpu = Entry { name: c"CPU", kind: host::buffer_type(), start: Hook::default() };
    let entry = index.checked_sub(1).map_or(Some(cpu), |index| lock(&OTHERS).get(index).copied());
    entry.unwrap_or_else(|| fatal!("there is no backend {index} among {}", count()))
}

pub fn find(name: &[u8]) -> Option<usize> {
    (0..count()).find(|&index| get(index).name.to_bytes() == name)
}

/// Starts the backend that `NAME` or `NAME:PARAMETERS` describes.
pub fn start_described(description: &CStr) -> Option<Backend> {
    let text = description.to_bytes();
    let end = text.iter().position(|&byte| byte == b':').unwrap_or(text.len());
    let Some(index) = find(&text[..end]) else {
        log!(Error, "there is no backend named {:?}", String::from_utf8_lossy(&text[..end]));
        return None;
    };
    get(index).start(Some(&description[text.len().min(end + 1)..]))
}

impl Entry {
    pub fn start(self, params: Option<&CStr>) -> Option<Backend> {
        let (start, data) = self.start.parts();
        // SAFETY: a hook's function may be called with its data, and this one gives a new backend.
        start.map_or_else(cpu::open, |start| unsafe { start(params.into_c(), data).adopt() })
    }
}
