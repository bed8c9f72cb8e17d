//! Keys and tensor names.

use crate::Cause;
use std::borrow::Borrow;
use std::ffi::CStr;
use std::fmt;
use std::hash::{Hash, Hasher};

/// A key or a tensor's name: any bytes, which stay where they are for as long as the name lives.
///
/// Names are compared as C sees them, up to the first NUL.
#[derive(Clone)]
pub struct Name(Vec<u8>);

impl Name {
    pub(crate) fn new(bytes: &[u8]) -> Result<Self, Cause> {
        let mut terminated = Vec::new();
        terminated.try_reserve_exact(bytes.len() + 1)?;
        terminated.extend_from_slice(bytes);
        terminated.push(0);
        Ok(Self(terminated))
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.as_c_str().to_bytes()
    }

    /// The bytes in the file, with any that follow a NUL.
    pub(crate) fn stored(&self) -> &[u8] {
        &self.0[..self.0.len() - 1]
    }
}

impl Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.as_c_str().to_string_lossy())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.as_c_str().fmt(f)
    }
}
