//! Checks values on their way in from C, and converts them on their way out.

use super::release::*;
use super::{Type, c_char};
use crate::report::fatal;
use std::ffi::CStr;
use std::fmt::Debug;
use std::ptr;

/// A C string argument or result.
pub type Text<'a> = &'a CStr;

pub trait FromC<C>: Sized {
    /// `None` if `value` is NULL or out of range.
    ///
    /// # Safety
    /// A pointer is NULL, or points to a live object of its type for as long as the result is used.
    unsafe fn from_c(value: C) -> Option<Self>;
}

pub trait IntoC<C> {
    fn into_c(self) -> C;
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

impl ggml_type {
    /// `None` for a type that is retired, or that this release does not have.
    #[inline]
    pub fn checked(self) -> Option<Type> {
        match self {
            // The 2023 releases number their integers last, and their Q8_1 is another format.
            GGML_TYPE_I8 if cfg!(classic) => Some(Type::I8),
            GGML_TYPE_I16 if cfg!(classic) => Some(Type::I16),
            GGML_TYPE_I32 if cfg!(classic) => Some(Type::I32),
            GGML_TYPE_Q8_1 if cfg!(classic) => None,
            _ => Type::from_id(self.0 as u32).filter(|_| self.0 < GGML_TYPE_COUNT.0),
        }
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
            Type::I8 if cfg!(classic) => GGML_TYPE_I8,
            Type::I16 if cfg!(classic) => GGML_TYPE_I16,
            Type::I32 if cfg!(classic) => GGML_TYPE_I32,
            _ => ggml_type(self.id() as _),
        }
    }
}

/// Numbers that the 2023 releases pass as an `int`, and what C sees of each.
pub type Count = i64;
pub type Length = usize;
#[cfg(not(classic))]
pub use {Count as CCount, Length as CLength};
#[cfg(classic)]
pub use {std::ffi::c_int as CCount, std::ffi::c_int as CLength};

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
number!(Count as CCount, Length as CLength);

/// Declares a copyable pointer to a struct that C shares.
///
/// C may change the struct between and during our calls, so a handle reads and writes single fields and lends no
/// reference. It is valid while C keeps the object alive, which is the contract of every function that takes one.
/// `Option` of a handle has the layout of a nullable pointer.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($target:ty)) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(std::ptr::NonNull<$target>);

        impl $name {
            /// # Safety
            /// `pointer` is NULL, or its object outlives every use of the handle.
            #[inline]
            pub unsafe fn from_ptr(pointer: *mut $target) -> Option<Self> {
                std::ptr::NonNull::new(pointer).map(Self)
            }

            #[inline]
            pub fn as_ptr(self) -> *mut $target {
                self.0.as_ptr()
            }
        }

        $crate::abi::handle!(@convert $name, *mut $target);
        $crate::abi::handle!(@convert $name, *const $target);
    };
    (@convert $name:ident, $pointer:ty) => {
        impl $crate::abi::FromC<$pointer> for $name {
            #[inline]
            unsafe fn from_c(value: $pointer) -> Option<Self> {
                // SAFETY: the caller's promise.
                unsafe { Self::from_ptr(value as _) }
            }
        }

        impl $crate::abi::IntoC<$pointer> for $name {
            #[inline]
            fn into_c(self) -> $pointer {
                self.as_ptr()
            }
        }
    };
}
pub(crate) use handle;
