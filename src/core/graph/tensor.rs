//! A tensor's fields.

use super::{TensorModel, ggml_tensor};
use crate::core::abi::*;
use crate::core::report::{fatal, require};
use std::{fmt, iter};

/// Elements along each dimension, innermost first.
pub type Shape = [i64; GGML_MAX_DIMS];

/// An op's operands, each in its slot.
pub type Sources = [Option<Tensor>; GGML_MAX_SRC];

/// Whether a graph may hold nodes that it is not to compute.
pub(super) const HAS_COMPUTE_FLAG: bool = cfg!(compute_flag);

handle! {
    /// A tensor, which may lie in a context or anywhere else in C's memory.
    Tensor(ggml_tensor)
}

/// Checks an array of tensors from C.
///
/// # Safety
/// As for [`array_argument`], and each entry is NULL or a live tensor.
pub unsafe fn tensor_array<'a>(start: *mut *mut ggml_tensor, len: c_int) -> &'a [Option<Tensor>] {
    // SAFETY: the caller's promise.
    unsafe { array_argument(start.cast_const().cast(), len, "an array of tensors") }
}

/// Getters and setters for a tensor's fields, each with a type of the same layout.
macro_rules! fields {
    ($($vis:vis $field:ident: $ty:ty, get $get:ident set $set:ident;)*) => {$(
        #[inline]
        $vis fn $get(self) -> $ty {
            // SAFETY: a handle's object is live, and so are the objects that it points to.
            unsafe { *(&raw const (*self.as_ptr()).$field).cast::<$ty>() }
        }

        #[inline]
        $vis fn $set(self, value: $ty) {
            // SAFETY: a handle's object is live, and no reference to it is.
            unsafe { *(&raw mut (*self.as_ptr()).$field).cast::<$ty>() = value }
        }
    )*};
}
pub(crate) use fields;

impl Tensor {
    fields! {
        pub ne: Shape, get shape set set_shape;
        pub nb: [usize; GGML_MAX_DIMS], get strides set set_strides;
        pub op: ggml_op, get raw_op set set_raw_op;
        pub name: [u8; GGML_MAX_NAME], get name_bytes set set_name_bytes;
    }

    #[inline]
    pub fn data(self) -> *mut u8 {
        field!(self, data).cast()
    }

    /// # Safety
    /// `data` is NULL, or holds the tensor's bytes, on the host or in its buffer, whenever they are used.
    #[inline]
    pub unsafe fn set_data(self, data: *mut u8) {
        // SAFETY: a handle's object is live, and no reference to it is.
        unsafe { (*self.as_ptr()).data = data.cast() }
    }

    #[inline]
    pub fn raw_type(self) -> ggml_type {
        field!(self, r#type)
    }

    #[inline]
    pub fn ty(self) -> Type {
        self.raw_type().checked().unwrap_or_else(|| fatal!("a tensor has an unknown type: {:?}", self.raw_type()))
    }

    #[inline]
    pub fn op(self) -> Op {
        self.raw_op().checked().unwrap_or_else(|| fatal!("a tensor has the unknown op {}", self.raw_op().0))
    }

    #[inline]
    pub fn is_computed(self) -> bool {
        self.raw_op() != GGML_OP_NONE
    }

    /// Whether a graph that has this node is to compute it, and not only to keep its place.
    #[inline]
    pub fn is_wanted(self) -> bool {
        !HAS_COMPUTE_FLAG || self.has_flag(TensorFlag::Compute)
    }

    #[inline]
    pub fn has_flag(self, flag: TensorFlag) -> bool {
        self.flags() & flag as i32 != 0
    }

    pub fn set_flag(self, flag: TensorFlag) {
        self.set_flags(self.flags() | flag as i32);
    }

    /// How many dimensions it was made with, as far as the release can tell.
    #[inline]
    pub fn stated_rank(self) -> c_int {
        self.recorded_rank().unwrap_or(self.rank() as c_int)
    }

    #[inline]
    pub fn of_rank(self, rank: c_int) -> Tensor {
        self.record_rank(rank);
        self
    }

    #[inline]
    pub fn source(self, index: usize) -> Option<Tensor> {
        self.source_slots()[index]
    }

    /// The operands that are present.
    #[inline]
    pub fn sources(self) -> impl Iterator<Item = Tensor> + Clone {
        self.source_slots().into_iter().flatten()
    }

    pub fn set_source(self, index: usize, source: Option<Tensor>) {
        let mut slots = self.source_slots();
        slots[index] = source;
        self.set_source_slots(slots);
    }

    #[inline]
    pub fn is_view(self) -> bool {
        self.view_source().is_some()
    }

    /// The tensor that has the data: the one that it views, or else itself.
    #[inline]
    pub fn owner(self) -> Tensor {
        self.view_source().unwrap_or(self)
    }

    /// Keeps the allocator from reusing the tensor's data, which for a view is its owner's.
    pub fn mark_output(self) {
        for tensor in iter::successors(Some(self), |tensor| tensor.view_source()) {
            tensor.set_flag(TensorFlag::Output);
        }
    }

    /// Takes the op, parameters, flags and name of `model`.
    pub fn copy_description(self, model: Tensor) {
        self.set_raw_op(model.raw_op());
        self.set_param_words(model.param_words());
        self.set_flags(model.flags());
        self.set_name_bytes(model.name_bytes());
    }

    /// Makes the tensor something that training minimises.
    pub fn mark_loss(self) {
        require!(self.is_scalar() && self.ty() == Type::F32, "a loss must be one f32, and {self} is not");
        self.set_flag(TensorFlag::Loss);
    }
}

/// The name, type and shape, for messages.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "'{}' ({} {:?})", self.name(), self.ty(), self.shape())
    }
}

/// Shows a node's operands in a message.
pub struct Operands(pub Sources);

impl fmt::Display for Operands {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut operands = self.0.iter().flatten();
        let Some(first) = operands.next() else { return f.write_str("none") };
        first.fmt(f)?;
        operands.try_for_each(|operand| write!(f, ", {operand}"))
    }
}
