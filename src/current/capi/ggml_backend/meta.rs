//! The meta device, for tensor parallelism.

use super::handles;
use crate::core::report::{fatal, logged};
use crate::current::backend::meta;
use crate::current::capi::prelude::*;

/// The name of a way to share a tensor.
#[export]
pub fn ggml_backend_meta_split_axis_name(split_axis: ggml_backend_meta_split_axis) -> Text<'static> {
    meta::axis_name(split_axis)
}

/// A device that spreads each tensor over `devs`. `get_split_state` says how for tensors that are allocated from a context,
/// and the nodes of a graph follow from those. A graph with a node that cannot follow fails to allocate.
#[export]
pub fn ggml_backend_meta_device(
    devs: *mut ggml_backend_dev_t,
    n_devs: usize,
    get_split_state: ggml_backend_meta_get_split_state_t,
    get_split_state_ud: *mut c_void,
) -> Option<Device> {
    let chooser = get_split_state.unwrap_or_else(|| fatal!("a meta device needs a function that splits tensors"));
    // SAFETY: the caller passes that many devices, and a function with its data.
    logged(unsafe { meta::device(handles(devs, n_devs), chooser, get_split_state_ud) })?
}
