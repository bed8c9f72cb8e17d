//! Why a graph stopped.

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("index {index} is outside 0..{len}")]
    IndexOutOfRange { index: i64, len: usize },
    #[error("no memory for {bytes} bytes of scratch")]
    NoScratch { bytes: usize },
    #[error(transparent)]
    NoMemory(#[from] rggml_fallible::NoMemory),
    #[error("stopped by the caller")]
    Aborted,
}

/// An error, and the position in the graph of the node that met it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub node: usize,
    pub error: Error,
}

/// For a kernel whose builder, like ggml's, takes operands that it cannot work on.
pub(crate) fn ensure_fit(fits: bool) -> Result {
    if fits { Ok(()) } else { Err(Error::Unsupported("the operands do not fit each other")) }
}
