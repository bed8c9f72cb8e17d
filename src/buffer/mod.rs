//! Kinds of memory, buffers, and moving tensors' data in and out of them.

mod block;
pub mod host;
mod kind;
pub mod multi;
mod transfer;

pub use block::{Buffer, OwnedBuffer};
pub use kind::BufferType;
pub use transfer::Region;

/// `try_call` for a transfer of several runs at once, which not every release's tables have.
macro_rules! try_call_2d {
    ($handle:expr, $function:ident($tensor:expr, $data:expr, $region:expr)) => {{
        #[cfg(transfer_2d)]
        let done = {
            let $crate::buffer::Region { offset, size, count, tensor_stride, data_stride } = $region;
            let (tensor, data) = ($tensor.as_ptr(), $data.cast());
            count > 1
                && $crate::foreign::try_call!(
                    $handle,
                    $function(tensor, data, offset, size, count, tensor_stride, data_stride)
                )
                .is_some()
        };
        #[cfg(not(transfer_2d))]
        let done = false;
        done
    }};
}
pub(crate) use try_call_2d;

/// For a function that has no way to report a failure.
#[cfg(not(alloc_status))]
pub fn insist(outcome: crate::foreign::Outcome) {
    crate::report::require!(outcome.is_ok(), "a tensor could not be placed in its buffer; the log says why");
}
