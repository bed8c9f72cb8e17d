//! Kinds of memory, buffers, and moving tensors' data in and out of them.

mod batch;
mod block;
pub mod host;
#[path = "../../parts/host_memory.rs"]
mod host_memory;
mod kind;
pub mod multi;
mod transfer;

use super::abi::ggml_backend_buffer_t;
pub use batch::{Runs, copy_all};
pub use block::{Buffer, OwnedBuffer};
pub use kind::BufferType;
pub use transfer::Region;

/// `try_call` for a transfer of several runs at once, which not every release's tables have.
macro_rules! try_call_2d {
    ($handle:expr, $function:ident($tensor:expr, $data:expr, $region:expr)) => {{
        let $crate::current::buffer::Region { offset, size, count, tensor_stride, data_stride } = $region;
        let (tensor, data) = ($tensor, $data);
        count > 1
            && try_call!($handle, $function(tensor, data, offset, size, count, tensor_stride, data_stride)).is_some()
    }};
}
pub(crate) use try_call_2d;
