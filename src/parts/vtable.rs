//! Calls the tables of functions that a backend's objects hold.
//!
//! A call is safe because of what may go in and come out. An argument is a handle, a number or a reference, and a raw
//! pointer only through [`vouch`]. What comes back is adopted: a backend's objects live until their users are done.

use crate::core::abi::*;
use std::ffi::CStr;

/// Calls a function of a handle's table, with the handle first. Gives `None` if the table or the release leaves it out.
macro_rules! try_call {
    ($handle:expr, $function:ident($($argument:ident),*)) => {{
        let object = $handle.as_ptr();
        $crate::core::abi::field!($handle, iface.$function()).map(|function| {
            // SAFETY: the function belongs to this object, and the top of this file says what crosses.
            unsafe { $crate::core::abi::Adopt::adopt(function(object, $($crate::core::abi::IntoC::into_c($argument)),*)) }
        })
    }};
}
pub(crate) use try_call;

/// Calls a function that a handle's table must have.
macro_rules! call {
    ($handle:expr, $function:ident($($argument:ident),*)) => {
        try_call!($handle, $function($($argument),*))
            .unwrap_or_else(|| $crate::core::report::fatal!("a backend does not implement {}", stringify!($function)))
    };
}
pub(crate) use call;

/// The handle of the object that a field of a handle's struct points to.
macro_rules! linked {
    ($handle:expr, $($path:tt)+) => {{
        let pointer = $crate::core::abi::field!($handle, $($path)+);
        // SAFETY: what a handle's object points to is live too.
        unsafe { $crate::core::abi::Adopt::adopt(pointer) }
    }};
}
pub(crate) use linked;

/// A raw pointer that a table's function may be given.
#[derive(Clone, Copy)]
pub struct Vouched<P>(P);

/// # Safety
/// `pointer` is what the function that is given it expects, with the other arguments of that call.
pub unsafe fn vouch<P>(pointer: P) -> Vouched<P> {
    Vouched(pointer)
}

impl<P> IntoC<P> for Vouched<P> {
    fn into_c(self) -> P {
        self.0
    }
}

/// A name, which lives as long as the object that it names.
impl Adopt for *const c_char {
    type Adopted = &'static CStr;

    unsafe fn adopt(self) -> &'static CStr {
        // SAFETY: the caller's promise.
        unsafe { <&CStr>::from_c(self) }.unwrap_or_default()
    }
}

macro_rules! unchanged {
    ($($ty:ty),*) => {$(
        impl Adopt for $ty {
            type Adopted = $ty;

            unsafe fn adopt(self) -> $ty {
                self
            }
        }
    )*};
}

unchanged!((), bool, usize, *mut c_void, ggml_status, ggml_backend_dev_type);

/// How a backend's function says whether it worked, which differs between releases.
pub trait Verdict {
    fn outcome(self) -> Outcome;
}

/// A status that this release does not define is a failure.
impl Verdict for ggml_status {
    fn outcome(self) -> Outcome {
        if self == GGML_STATUS_SUCCESS { Ok(()) } else { Err(self.checked().unwrap_or(Status::Failed)) }
    }
}

impl Verdict for bool {
    fn outcome(self) -> Outcome {
        self.then_some(()).ok_or(Status::Failed)
    }
}

impl Verdict for () {
    fn outcome(self) -> Outcome {
        Ok(())
    }
}
