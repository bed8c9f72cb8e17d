//! Why a file was refused or could not be written.

use crate::{ALIGNMENT_KEY, Description, MAX_DIMS, Type};
use std::collections::TryReserveError;
use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A cause, and the key or tensor that it concerns.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    pub cause: Cause,
    subject: Option<Subject>,
}

#[derive(Debug)]
struct Subject {
    kind: &'static str,
    /// With one byte more than is shown, if the name goes on.
    name: Vec<u8>,
}

/// A damaged length can make a name of half the file.
const SHOWN: usize = 128;

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("out of memory")]
    OutOfMemory,
    #[error("the file is cut off: it ends before byte {needed}")]
    CutOff { needed: u64 },
    #[error("the file is cut off or damaged: {count} {what} cannot fit in the {left} bytes that are left")]
    CountPastEnd { what: &'static str, count: u64, left: u64 },
    #[error("{count} {what} are over the limit of {limit}")]
    OverLimit { what: &'static str, count: u64, limit: u64 },
    #[error("not a GGUF file: it starts with \"{}\"{}", .0.escape_ascii(), likely_format(.0))]
    Magic([u8; 4]),
    #[error("the file's byte order is not this machine's")]
    ByteOrder,
    #[error("GGUF version {0} is not supported, only 2 and 3 are")]
    Version(u32),
    #[error("a key is empty")]
    EmptyKey,
    #[error("duplicate name")]
    Duplicate,
    #[error("unknown value type {0}")]
    ValueType(u32),
    #[error("arrays of arrays are not supported")]
    NestedArray,
    #[error("the alignment must be one u32, not {0}")]
    AlignmentType(Description),
    #[error("the alignment must be a power of two, not {0}")]
    Alignment(u32),
    #[error("{0} dimensions are over the limit of {MAX_DIMS}")]
    Dimensions(usize),
    #[error("element type {0} is unknown or retired")]
    TensorType(u32),
    #[error("a row of {len} elements is not whole {ty} blocks of {}", ty.block_len())]
    PartialBlock { ty: Type, len: u64 },
    #[error("the size overflows, with shape {:?}", .0.map(|len| len as i64))]
    Overflow([u64; MAX_DIMS]),
    #[error("the data is at offset {found}, but the tensors before it and {ALIGNMENT_KEY} put it at {expected}")]
    Offset { found: u64, expected: u64 },
    #[error("got {found} bytes of data for {expected}")]
    DataSize { found: u64, expected: u64 },
}

/// What people most often load by mistake.
fn likely_format(magic: &[u8; 4]) -> &'static str {
    match magic {
        b"lmgg" | b"fmgg" | b"tjgg" | b"algg" => ", like a model in one of ggml's older formats",
        b"PK\x03\x04" => ", like a zip archive",
        b"vers" => ", like a Git LFS pointer",
        [b'<' | b'{', b' '..=b'~' | b'\n', b' '..=b'~', b' '..=b'~'] => ", like a web page or a server's error message",
        _ => "",
    }
}

impl Cause {
    pub(crate) fn in_key(self, key: &[u8]) -> Error {
        self.about("key", key)
    }

    pub fn in_tensor(self, name: &[u8]) -> Error {
        self.about("tensor", name)
    }

    /// The subject is left out if there is no memory for it.
    fn about(self, kind: &'static str, name: &[u8]) -> Error {
        let (start, mut name) = (&name[..name.len().min(SHOWN + 1)], Vec::new());
        let subject = name.try_reserve_exact(start.len()).ok().map(|()| {
            name.extend_from_slice(start);
            Subject { kind, name }
        });
        Error { cause: self, subject }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (shown, rest) = self.name.split_at(self.name.len().min(SHOWN));
        write!(f, "{} '", self.kind)?;
        for chunk in shown.utf8_chunks() {
            write!(f, "{}{}", chunk.valid().escape_debug(), chunk.invalid().escape_ascii())?;
        }
        f.write_str(if rest.is_empty() { "'" } else { "...'" })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.subject {
            Some(subject) => write!(f, "{subject}: {}", self.cause),
            None => self.cause.fmt(f),
        }
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { cause, subject: None }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Cause::Io(error).into()
    }
}

impl From<TryReserveError> for Cause {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl From<indexmap::TryReserveError> for Cause {
    fn from(_: indexmap::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}
