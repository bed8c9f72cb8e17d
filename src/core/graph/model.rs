//! The seam: all that the core asks of a front end. No other file of the core may name one.
//!
//! A front end defines the two structs, and implements each trait for the handle of that name. The core itself reads
//! only the fields that every ggml has: a tensor's `type`, `ne`, `nb`, `op`, `data` and `name`, and a graph's `n_nodes`
//! and `n_leafs`. All zeros must be a tensor with no op.
//!
//! The rest goes the other way. A front end calls the core's builders and lowering for the ops that it shares, gives
//! `cpu::compute` its own way to list a graph's work, and takes over an export with `#[export(instead)]`.

use super::{ParamWords, Sources, Tensor};
use crate::core::abi::c_int;
use rggml_fallible::Allocated;

pub use crate::front::abi::{ggml_cgraph, ggml_tensor};

/// The parts of a tensor whose place differs between generations.
pub trait TensorModel: Copy {
    /// The op's operands.
    fn source_slots(self) -> Sources;
    fn set_source_slots(self, sources: Sources);

    /// The op's parameters. [`Tensor::params`] gives them their type.
    fn param_words(self) -> ParamWords;
    fn set_param_words(self, words: ParamWords);

    /// For a view, the tensor that owns the data, and the offset into it in bytes.
    fn view_source(self) -> Option<Tensor>;
    fn set_view_source(self, owner: Option<Tensor>);
    fn view_offset(self) -> usize;
    fn set_view_offset(self, offset: usize);

    /// A sum of `TensorFlag`s. Those that the generation has no place for are dropped.
    fn flags(self) -> i32;
    fn set_flags(self, flags: i32);

    /// Whether a graph lists it among its leaves.
    fn is_leaf(self) -> bool;

    /// How many dimensions it was made with, if the generation records that.
    fn recorded_rank(self) -> Option<c_int> {
        None
    }
    fn record_rank(self, _rank: c_int) {}
}

/// Data that a backend holds. The defaults suit a generation without backends.
pub trait TensorData: Copy {
    /// Whether the host can read the data where it lies.
    fn is_on_host(self) -> bool {
        true
    }

    /// Fetches all of the data of a tensor that is not on the host.
    fn read_from_device(self, _data: &mut [u8]) {}

    /// Has the tensor's buffer set its bytes to 0. False if it has none.
    fn clear_in_buffer(self) -> bool {
        false
    }
}

/// What a generation adds to the making of tensors.
///
/// # Safety
/// Scratch memory holds the bytes that were asked for, and outlives the context's tensors.
pub unsafe trait ContextModel: Copy {
    /// Lies beside the arena.
    type State: Default;

    /// Memory for a new tensor's data, or `None` to take that from the arena.
    fn take_scratch(_state: &Self::State, _size: usize) -> Option<Allocated<*mut u8>> {
        None
    }

    /// Completes a node that has its op and operands. It may make tensors, such as one to hold the parameters.
    #[inline]
    fn finish_node(self, node: Tensor, params: ParamWords) {
        node.set_param_words(params);
    }
}

/// Where a graph's nodes and leaves lie, and how it was set up.
pub struct Outline {
    pub nodes: *mut *mut ggml_tensor,
    pub leafs: *mut *mut ggml_tensor,
    /// The most nodes, and the most leaves. A view of another graph has 0.
    pub capacity: usize,
    pub has_grads: bool,
    /// Whether a node's last operand is added first.
    pub is_right_to_left: bool,
}

/// What a graph keeps beside its nodes and leaves.
///
/// # Safety
/// An outline's arrays have room for its capacity, and a graph that is laid out stays within the size that is given.
pub unsafe trait GraphModel: Copy {
    /// The header of an empty graph that is to lie at `base`, and its size with its arrays. `None` if that overflows.
    fn lay_out(base: *mut u8, capacity: usize, has_grads: bool) -> Option<(ggml_cgraph, usize)>;

    fn outline(self) -> Outline;

    /// Notes that a walk has met `tensor`, as so many more operands. Gives whether it is new to the graph.
    fn visit(self, tensor: Tensor, uses: u8) -> bool;
    fn clear_visits(self);

    /// Told of the node that has just been appended.
    fn note_node(self, _index: usize, _node: Tensor) {}

    fn grad_of(self, tensor: Tensor) -> Option<Tensor>;
    fn clear_grads(self);

    /// Gives all else to a graph that has just been given this one's nodes and leaves.
    fn copy_tables(self, copy: Self);
}
