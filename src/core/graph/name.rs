//! Tensor names. Every node of every graph gets one, so nothing here allocates or formats.

use super::Tensor;
use crate::core::abi::GGML_MAX_NAME;
use crate::core::report::Lossy;
use std::ffi::CStr;
use std::fmt;

/// A copy of a tensor's name.
#[derive(Clone, Copy)]
pub struct Name([u8; GGML_MAX_NAME]);

impl Name {
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        CStr::from_bytes_until_nul(&self.0).map_or(&self.0, CStr::to_bytes)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Lossy(self.as_bytes()).fmt(f)
    }
}

impl Tensor {
    #[inline]
    pub fn name(self) -> Name {
        Name(self.name_bytes())
    }

    #[inline]
    pub fn has_name(self) -> bool {
        self.name_bytes()[0] != 0
    }

    /// Joins `parts` into the name, cutting it to fit.
    #[inline]
    pub fn set_name(self, parts: &[&[u8]]) {
        let mut name = [0; GGML_MAX_NAME];
        let mut len = 0;
        for part in parts {
            let kept = part.len().min(GGML_MAX_NAME - 1 - len);
            name[len..len + kept].copy_from_slice(&part[..kept]);
            len += kept;
        }
        self.set_name_bytes(name);
    }

    /// Takes the name of `source`, followed by `suffix`.
    pub fn name_after(self, source: Tensor, suffix: &str) -> Tensor {
        self.set_name(&[source.name().as_bytes(), suffix.as_bytes()]);
        self
    }

    /// Takes a name such as `node_12`.
    #[inline]
    pub(super) fn name_by_number(self, prefix: &[u8; 5], number: u32) {
        let mut name = [0; GGML_MAX_NAME];
        let (start, rest) = name.split_at_mut(prefix.len());
        start.copy_from_slice(prefix);
        let mut left = number;
        for digit in rest[..=number.max(1).ilog10() as usize].iter_mut().rev() {
            *digit = b'0' + (left % 10) as u8;
            left /= 10;
        }
        self.set_name_bytes(name);
    }
}
