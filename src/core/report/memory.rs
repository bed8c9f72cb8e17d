//! Turning a failed allocation into what C expects. Each of these logs it.

use super::log;
use crate::core::release::Status;
use rggml_fallible::{Allocated, NoMemory, try_box};
use std::ptr;

impl From<NoMemory> for Status {
    #[cold]
    fn from(error: NoMemory) -> Status {
        log!(Error, "{error}");
        Status::AllocFailed
    }
}

pub fn logged<T>(result: Allocated<T>) -> Option<T> {
    result.map_err(Status::from).ok()
}

/// An object for C to own, or NULL.
pub fn boxed_or_null<T>(object: Allocated<T>) -> *mut T {
    logged(object.and_then(try_box)).map_or(ptr::null_mut(), Box::into_raw)
}
