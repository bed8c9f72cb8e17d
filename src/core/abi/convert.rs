//! Checks values on their way in from C, and converts them on their way out.

use super::*;
use crate::core::report::{fatal, require};
use crate::core::system;
use std::ffi::CStr;
use std::fmt::Debug;
use std::path::Path;
use std::ptr;

/// A C string argument or result.
pub type Text<'a> = &'a CStr;

pub fn as_path(text: Text<'_>) -> &Path {
    system::path_of(text.to_bytes())
}

/// Checks one argument of an export.
///
/// # Safety
/// As for [`FromC::from_c`].
#[inline]
pub unsafe fn argument<C: Copy + Debug, T: FromC<C>>(value: C, place: &str) -> T {
    // SAFETY: the caller's promise.
    unsafe { T::from_c(value) }.unwrap_or_else(|| fatal!("{place} is NULL or out of range: {value:?}"))
}

/// Checks an array that C passes as its start and length. An empty one may be NULL.
///
/// # Safety
/// `start` is NULL, or has `len` entries that stay unchanged for as long as the result is used.
pub unsafe fn array_argument<'a, T>(start: *const T, len: std::ffi::c_int, what: &str) -> &'a [T] {
    match len {
        0 => &[],
        // SAFETY: the caller's promise.
        1.. if !start.is_null() => unsafe { std::slice::from_raw_parts(start, len as usize) },
        _ => fatal!("{what} cannot be {len} entries at {start:p}"),
    }
}

impl<C, T: FromC<C>> FromC<C> for Option<T> {
    #[inline]
    unsafe fn from_c(value: C) -> Option<Self> {
        // SAFETY: the caller's promise.
        Some(unsafe { T::from_c(value) })
    }
}

impl<C, T: IntoC<*mut C>> IntoC<*mut C> for Option<T> {
    #[inline]
    fn into_c(self) -> *mut C {
        self.map_or(ptr::null_mut(), T::into_c)
    }
}

impl<C, T: IntoC<*const C>> IntoC<*const C> for Option<T> {
    #[inline]
    fn into_c(self) -> *const C {
        self.map_or(ptr::null(), T::into_c)
    }
}

impl<T> FromC<*const T> for &T {
    unsafe fn from_c(value: *const T) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { value.as_ref() }
    }
}

impl<T> FromC<*mut T> for &mut T {
    unsafe fn from_c(value: *mut T) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { value.as_mut() }
    }
}

impl<T> IntoC<*const T> for &T {
    fn into_c(self) -> *const T {
        self
    }
}

impl<T> IntoC<*mut T> for &mut T {
    fn into_c(self) -> *mut T {
        self
    }
}

impl FromC<*const c_char> for Text<'_> {
    unsafe fn from_c(value: *const c_char) -> Option<Self> {
        // SAFETY: the caller's promise.
        (!value.is_null()).then(|| unsafe { CStr::from_ptr(value) })
    }
}

impl IntoC<*const c_char> for Text<'_> {
    fn into_c(self) -> *const c_char {
        self.as_ptr()
    }
}

/// Whether a block of Q8_1 has whole floats for its scale and sum. The kernels have no such format.
pub const WIDE_Q8_1: bool = cfg!(wide_q8_1);

pub const WIDE_Q8_1_BYTES: usize = 40;

/// Early releases number their integers after all other types. Every other type has the number that files give it.
const INTEGERS_LAST: bool = GGML_TYPE_I8.0 as u32 != Type::I8.id();

impl ggml_type {
    /// `None` for a type that is retired, or that this release does not have.
    #[inline]
    pub const fn named(self) -> Option<Type> {
        match self {
            GGML_TYPE_I8 if INTEGERS_LAST => Some(Type::I8),
            GGML_TYPE_I16 if INTEGERS_LAST => Some(Type::I16),
            GGML_TYPE_I32 if INTEGERS_LAST => Some(Type::I32),
            _ if self.0 < GGML_TYPE_COUNT.0 => Type::from_id(self.0 as u32),
            _ => None,
        }
    }

    /// The same for a type that a tensor may have.
    #[inline]
    pub fn checked(self) -> Option<Type> {
        self.named().filter(|&ty| !(WIDE_Q8_1 && ty == Type::Q8_1))
    }
}

impl FromC<ggml_type> for Type {
    #[inline]
    unsafe fn from_c(value: ggml_type) -> Option<Self> {
        value.checked()
    }
}

impl IntoC<ggml_type> for Type {
    #[inline]
    fn into_c(self) -> ggml_type {
        match self {
            Type::I8 if INTEGERS_LAST => GGML_TYPE_I8,
            Type::I16 if INTEGERS_LAST => GGML_TYPE_I16,
            Type::I32 if INTEGERS_LAST => GGML_TYPE_I32,
            _ => ggml_type(self.id() as _),
        }
    }
}

/// Numbers that early releases pass as an `int`, and what C sees of each.
pub type Count = i64;
pub type Length = usize;
#[cfg(int_counts)]
pub type CCount = c_int;
#[cfg(int_counts)]
pub type CLength = c_int;
#[cfg(not(int_counts))]
pub type CCount = i64;
#[cfg(not(int_counts))]
pub type CLength = usize;

macro_rules! number {
    ($($rust:ty as $c:ty),*) => {$(
        impl FromC<$c> for $rust {
            #[inline]
            unsafe fn from_c(value: $c) -> Option<Self> {
                value.try_into().ok()
            }
        }

        impl IntoC<$c> for $rust {
            #[inline]
            fn into_c(self) -> $c {
                self.try_into().unwrap_or_else(|_| fatal!("{self} is too large for this release's functions"))
            }
        }
    )*};
}
number!(i64 as i64, i64 as c_int, usize as usize, usize as c_int, c_int as c_int, u8 as u8);

/// `Ok` for success, and otherwise the status. C gets a status, a `bool` or nothing, as its release has it.
pub type Outcome = Result<(), Status>;

impl IntoC<ggml_status> for Outcome {
    fn into_c(self) -> ggml_status {
        self.err().unwrap_or(Status::Success).into_c()
    }
}

impl IntoC<bool> for Outcome {
    fn into_c(self) -> bool {
        self.is_ok()
    }
}

/// The caller would go on with memory or results that it does not have.
impl IntoC<()> for Outcome {
    fn into_c(self) {
        require!(self.is_ok(), "a call has failed, and has no way to return that; the log says why");
    }
}
