//! The release's constants and enums, generated from `abi/`, and the two conversions that its enums implement.

// A release defines more values than the library has use for.
#![allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::match_single_binding)]

use std::ffi::{CStr, c_int};
use std::fmt;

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

fn describe(f: &mut fmt::Formatter, c_enum: &str, value: c_int, unknown_name: Option<&CStr>) -> fmt::Result {
    match unknown_name {
        Some(name) => write!(f, "{}, which rggml does not implement", name.to_string_lossy()),
        None => write!(f, "{c_enum}({value})"),
    }
}

/// A C enum, which may hold any integer.
macro_rules! c_enum {
    ($name:ident { $($constant:ident = $value:literal,)* } { $($unknown:literal $unknown_name:literal,)* }) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
        pub struct $name(pub c_int);

        $(pub const $constant: $name = $name($value);)*

        impl $name {
            /// The name of a value that the release has and rggml does not implement.
            pub const fn unknown_name(self) -> Option<&'static CStr> {
                match self.0 {
                    $($unknown => Some($unknown_name),)*
                    _ => None,
                }
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                describe(f, stringify!($name), self.0, self.unknown_name())
            }
        }
    };
}

/// The Rust twin of a C enum, to which C can pass only what the release defines.
macro_rules! checked_enum {
    (
        $name:ident for $c_name:ident
        { $($variant:ident = $value:literal $text:literal,)* }
        { $($lacked:ident = $stand_in:literal $lacked_text:literal,)* }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($variant = $value,)*
            $($lacked = $stand_in,)*
        }

        impl $name {
            /// The C value's name without its prefix.
            pub const fn name(self) -> &'static CStr {
                match self {
                    $($name::$variant => $text,)*
                    $($name::$lacked => $lacked_text,)*
                }
            }
        }

        impl FromC<$c_name> for $name {
            #[inline]
            unsafe fn from_c(value: $c_name) -> Option<Self> {
                value.checked()
            }
        }

        impl IntoC<$c_name> for $name {
            #[inline]
            fn into_c(self) -> $c_name {
                $c_name(self as c_int)
            }
        }

        impl $c_name {
            #[inline]
            pub const fn checked(self) -> Option<$name> {
                match self.0 {
                    $($value => Some($name::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/release.rs"));
