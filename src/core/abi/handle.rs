//! Pointers from C, once they have been adopted.
//!
//! Adopting a pointer is the `unsafe` step: whoever takes it promises that the object, and all that it points to, is
//! live for as long as the result is used. Everything after that takes a handle, and no safe function takes a pointer.

use std::ffi::c_void;

/// A value that C has stored or returned, and what it becomes in Rust.
pub trait Adopt {
    type Adopted;

    /// # Safety
    /// A pointer is NULL, or its object outlives every use of the result.
    unsafe fn adopt(self) -> Self::Adopted;
}

/// A function of C's, which may be NULL, and the data that it is called with.
#[derive(Clone, Copy, Default)]
pub struct Hook<F>(F, *mut c_void);

impl<F> Hook<F> {
    /// # Safety
    /// The function may be called with `data`, as its typedef says, for as long as the hook is used.
    pub unsafe fn new(function: F, data: *mut c_void) -> Hook<F> {
        Hook(function, data)
    }

    pub fn parts(self) -> (F, *mut c_void) {
        (self.0, self.1)
    }
}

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

        impl $crate::core::abi::Adopt for *mut $target {
            type Adopted = Option<$name>;

            #[inline]
            unsafe fn adopt(self) -> Option<$name> {
                // SAFETY: the caller's promise.
                unsafe { $name::from_ptr(self) }
            }
        }

        $crate::core::abi::handle!(@convert $name, *mut $target);
        $crate::core::abi::handle!(@convert $name, *const $target);
    };
    (@convert $name:ident, $pointer:ty) => {
        impl $crate::core::abi::FromC<$pointer> for $name {
            #[inline]
            unsafe fn from_c(value: $pointer) -> Option<Self> {
                // SAFETY: the caller's promise.
                unsafe { Self::from_ptr(value as _) }
            }
        }

        impl $crate::core::abi::IntoC<$pointer> for $name {
            #[inline]
            fn into_c(self) -> $pointer {
                self.as_ptr()
            }
        }
    };
}
pub(crate) use handle;

/// Declares a handle to an object of ours. C sees an opaque struct, and Rust a `$state` that changes only through cells.
macro_rules! object {
    ($(#[$doc:meta])* $name:ident($target:ty) holds $state:ty) => {
        $crate::core::abi::handle!($(#[$doc])* $name($target));

        impl $name {
            /// `None` if there is no memory, which is logged.
            pub fn boxed(state: $state) -> Option<Self> {
                std::ptr::NonNull::new($crate::core::report::boxed_or_null(Ok(state)).cast()).map(Self)
            }

            /// # Safety
            /// Neither the object nor anything that it owns is used again.
            pub unsafe fn free(self) {
                // SAFETY: `boxed` made the box.
                drop(unsafe { Box::from_raw(self.as_ptr().cast::<$state>()) });
            }
        }

        impl std::ops::Deref for $name {
            type Target = $state;

            #[inline]
            fn deref(&self) -> &$state {
                // SAFETY: a handle's object is live, and this one is never borrowed mutably.
                unsafe { self.0.cast().as_ref() }
            }
        }
    };
}
pub(crate) use object;

/// Reads a field of the struct behind a handle, by its name or by its accessor.
macro_rules! field {
    ($handle:expr, $($path:tt)+) => {{
        let object = $handle.as_ptr();
        // SAFETY: a handle's object is live.
        unsafe { (*object).$($path)+ }
    }};
}
pub(crate) use field;
