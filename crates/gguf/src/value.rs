//! The values of keys.

use crate::{Cause, MAX_COUNT};
use bytemuck::{CheckedBitPattern, NoUninit};
use std::ffi::CStr;
use std::{fmt, slice};

macro_rules! value_types {
    ($($variant:ident = $id:literal, $name:literal $(, $number:ty)?;)*) => {
        /// The type of a single value, or of an array's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ValueType {
            $($variant = $id,)*
        }

        impl ValueType {
            /// `None` for an unknown number, and for [`ValueType::ARRAY_ID`].
            pub fn from_id(id: u32) -> Option<Self> {
                match id {
                    $($id => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static CStr {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Bytes in one element, or 0 for strings.
            pub fn size(self) -> usize {
                match self {
                    $(Self::$variant => 0 $(+ size_of::<$number>())?,)*
                }
            }
        }

        $($(
            impl Number for $number {
                const TYPE: ValueType = ValueType::$variant;
            }

            impl From<$number> for Value {
                fn from(number: $number) -> Self {
                    Self { is_array: false, ..slice::from_ref(&number).into() }
                }
            }

            impl From<&[$number]> for Value {
                fn from(numbers: &[$number]) -> Self {
                    Self::array_from_bytes(ValueType::$variant, bytemuck::cast_slice(numbers))
                }
            }
        )?)*
    };
}

value_types! {
    U8 = 0, c"u8", u8;
    I8 = 1, c"i8", i8;
    U16 = 2, c"u16", u16;
    I16 = 3, c"i16", i16;
    U32 = 4, c"u32", u32;
    I32 = 5, c"i32", i32;
    F32 = 6, c"f32", f32;
    Bool = 7, c"bool", bool;
    String = 8, c"str";
    U64 = 10, c"u64", u64;
    I64 = 11, c"i64", i64;
    F64 = 12, c"f64", f64;
}

impl ValueType {
    /// The number that announces an array, ahead of its elements' type.
    pub const ARRAY_ID: u32 = 9;
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name().to_string_lossy())
    }
}

/// A Rust type that a value can hold: an integer, a float or `bool`.
pub trait Number: NoUninit + CheckedBitPattern {
    const TYPE: ValueType;
}

/// A number, a string, or an array of either. Strings are bytes, and usually UTF-8.
///
/// The contents stay where they are when the value moves, so C can keep pointers to them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    is_array: bool,
    elements: Elements,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Elements {
    /// Kept in words, which are aligned for every type.
    Numbers {
        ty: ValueType,
        len: usize,
        words: Vec<u64>,
    },
    Strings(Strings),
}

/// Strings end to end, each with a NUL for C. A vocabulary takes two allocations and five extra bytes a token.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Strings {
    pub bytes: Vec<u8>,
    starts: Vec<u32>,
}

impl Strings {
    /// Makes one string of what was added to `bytes` since `start`.
    pub fn terminate(&mut self, start: usize) -> Result<(), Cause> {
        let too_long = |_| Cause::OverLimit { what: "bytes of strings", count: start as u64, limit: u32::MAX.into() };
        self.starts.try_reserve(1)?;
        self.bytes.try_reserve(1)?;
        self.starts.push(start.try_into().map_err(too_long)?);
        self.bytes.push(0);
        Ok(())
    }

    /// Gives back the room left by growth, if there is the memory to move.
    pub fn trim(&mut self) {
        fn trim<T: Copy>(items: &mut Vec<T>) {
            let mut exact = Vec::new();
            if exact.try_reserve_exact(items.len()).is_ok() {
                exact.extend_from_slice(items);
                *items = exact;
            }
        }
        trim(&mut self.bytes);
        trim(&mut self.starts);
    }

    fn with_nul(&self, index: usize) -> Option<&[u8]> {
        let start = *self.starts.get(index)? as usize;
        Some(&self.bytes[start..self.starts.get(index + 1).map_or(self.bytes.len(), |&next| next as usize)])
    }
}

impl Value {
    pub(crate) fn from_words(ty: ValueType, len: usize, mut words: Vec<u64>, is_array: bool) -> Self {
        if ty == ValueType::Bool {
            bytemuck::cast_slice_mut::<_, u8>(&mut words).iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
        Self { is_array, elements: Elements::Numbers { ty, len, words } }
    }

    pub(crate) fn from_strings(strings: Strings, is_array: bool) -> Self {
        Self { is_array, elements: Elements::Strings(strings) }
    }

    /// An array of numbers, from their bytes in the machine's order.
    ///
    /// # Panics
    /// If `ty` is [`ValueType::String`].
    pub fn array_from_bytes(ty: ValueType, bytes: &[u8]) -> Self {
        let mut words = vec![0u64; bytes.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self::from_words(ty, bytes.len() / ty.size(), words, true)
    }

    /// An array of strings. Fails if they exceed the limits or the memory.
    pub fn string_array(items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Self, Cause> {
        let mut strings = Strings::default();
        for item in items {
            let start = strings.bytes.len();
            strings.bytes.try_reserve(item.as_ref().len())?;
            strings.bytes.extend_from_slice(item.as_ref());
            strings.terminate(start)?;
        }
        Ok(Self::from_strings(strings, true))
    }

    /// One string, which need not be UTF-8.
    pub fn byte_string(bytes: &[u8]) -> Self {
        Self::from_strings(Strings { bytes: [bytes, &[0]].concat(), starts: vec![0] }, false)
    }

    pub fn ty(&self) -> ValueType {
        match self.elements {
            Elements::Numbers { ty, .. } => ty,
            Elements::Strings(_) => ValueType::String,
        }
    }

    pub fn is_array(&self) -> bool {
        self.is_array
    }

    /// The number of elements, which is 1 unless this is an array.
    pub fn count(&self) -> usize {
        match &self.elements {
            Elements::Numbers { len, .. } => *len,
            Elements::Strings(strings) => strings.starts.len(),
        }
    }

    /// The bytes of the numbers, aligned for their type. `None` for strings.
    pub fn number_bytes(&self) -> Option<&[u8]> {
        let Elements::Numbers { ty, len, words } = &self.elements else { return None };
        Some(&bytemuck::cast_slice(words)[..len * ty.size()])
    }

    /// The elements, if they are of type `T`.
    pub fn numbers<T: Number>(&self) -> Option<&[T]> {
        bytemuck::checked::try_cast_slice(self.number_bytes().filter(|_| self.ty() == T::TYPE)?).ok()
    }

    /// The only element, if there is just one and it is a `T`.
    pub fn number<T: Number>(&self) -> Option<T> {
        self.numbers().filter(|numbers| numbers.len() == 1).map(|numbers| numbers[0])
    }

    /// The only element, if there is just one and it is a UTF-8 string.
    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(self.string(0).filter(|_| self.count() == 1)?).ok()
    }

    /// `None` for numbers, or past the end.
    pub fn string(&self, index: usize) -> Option<&[u8]> {
        self.string_with_nul(index).map(|bytes| &bytes[..bytes.len() - 1])
    }

    /// As [`Value::string`], with a NUL after it. There may be others inside.
    pub fn string_with_nul(&self, index: usize) -> Option<&[u8]> {
        let Elements::Strings(strings) = &self.elements else { return None };
        strings.with_nul(index)
    }

    /// Empty for numbers.
    pub fn strings(&self) -> impl Iterator<Item = &[u8]> {
        (0..).map_while(|index| self.string(index))
    }

    pub fn describe(&self) -> Description {
        Description { ty: self.ty(), array_len: self.is_array.then(|| self.count()) }
    }

    /// Refuses what the reader would refuse.
    pub(crate) fn check_limits(&self) -> Result<(), Cause> {
        check_count("array elements", self.count() as u64)?;
        self.strings().try_for_each(|string| check_count("bytes in a string", string.len() as u64).map(drop))
    }
}

/// A value's type, which is shown in words: "u32", or "an array of 3 str".
#[derive(Clone, Copy, Debug)]
pub struct Description {
    ty: ValueType,
    array_len: Option<usize>,
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.array_len {
            Some(len) => write!(f, "an array of {len} {}", self.ty),
            None => self.ty.fmt(f),
        }
    }
}

pub(crate) fn check_count(what: &'static str, count: u64) -> Result<usize, Cause> {
    if count <= MAX_COUNT { Ok(count as usize) } else { Err(Cause::OverLimit { what, count, limit: MAX_COUNT }) }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::byte_string(text.as_bytes())
    }
}
