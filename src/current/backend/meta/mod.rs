//! The meta device, which spreads each tensor over several devices and computes on all of them at once.
//!
//! The application says how its weights are shared. `rules` derives the rest, `shard` makes each device's tensors, and
//! `program` runs a graph on them, summing the partial results of products that were split along their inner axis.

mod device;
mod memory;
mod program;
mod rules;
mod shard;
mod sharing;
mod stream;

pub use device::device;
pub use memory::{allocate_tensors, is_meta_buffer, is_meta_type, set_usage_of_parts};
pub use sharing::axis_name;
pub use stream::members;

use crate::current::abi::GGML_BACKEND_META_MAX_DEVICES;
use rggml_fallible::NoMemory;

/// One item for each device of a group.
type PerDevice<T> = arrayvec::ArrayVec<T, GGML_BACKEND_META_MAX_DEVICES>;

/// Why a tensor cannot be shared.
type Refusal = &'static str;

const NO_MEMORY: fn(NoMemory) -> Refusal = |_| "there is no memory";
