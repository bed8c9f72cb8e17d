//! Objects that C may have made: their fields, their tables of functions, and what those return.

use crate::abi::{FromC, Status, c_char, ggml_status};
use std::ffi::CStr;

/// Reads a field of the struct behind a handle.
macro_rules! field {
    ($handle:expr, $($path:ident).+) => {{
        let object = $handle.as_ptr();
        // SAFETY: a handle's object is live.
        unsafe { (*object).$($path).+ }
    }};
}
pub(crate) use field;

/// Calls a function of a handle's table, with the handle first. Gives `None` if the table leaves it out.
macro_rules! try_call {
    ($handle:expr, $function:ident($($argument:expr),*)) => {
        $crate::foreign::field!($handle, iface.$function).map(|function| {
            // SAFETY: the function belongs to this object, and each caller checks what it passes.
            unsafe { function($handle.as_ptr(), $($argument),*) }
        })
    };
}
pub(crate) use try_call;

/// Calls a function that a handle's table must have.
macro_rules! call {
    ($handle:expr, $function:ident($($argument:expr),*)) => {
        $crate::foreign::try_call!($handle, $function($($argument),*))
            .unwrap_or_else(|| $crate::report::fatal!("a backend does not implement {}", stringify!($function)))
    };
}
pub(crate) use call;

/// The handle for an object that a backend gave us.
pub fn adopt<C, T: FromC<*mut C>>(object: *mut C) -> Option<T> {
    // SAFETY: a backend's objects live until their users are done with them.
    unsafe { T::from_c(object) }
}

/// A name that a backend gave us. It lives as long as the object that it names.
pub fn label<'a>(text: *const c_char) -> &'a CStr {
    // SAFETY: backends return NULL or a C string.
    unsafe { <&CStr>::from_c(text) }.unwrap_or_default()
}

/// `Ok` for success, and otherwise the status.
pub type Outcome = Result<(), Status>;

/// A backend's status. One that this release does not define is a failure.
pub fn outcome(status: ggml_status) -> Outcome {
    match status.checked().unwrap_or(Status::Failed) {
        Status::Success => Ok(()),
        failure => Err(failure),
    }
}

pub fn status(outcome: Outcome) -> Status {
    outcome.err().unwrap_or(Status::Success)
}
