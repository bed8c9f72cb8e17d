//! A tensor's fields.

use crate::abi::*;
use crate::report::{fatal, require};
use std::{fmt, iter};

/// Elements along each dimension, innermost first.
pub type Shape = [i64; GGML_MAX_DIMS];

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

/// Getters and setters for fields, each with a type of the same layout.
macro_rules! fields {
    ($($field:ident: $ty:ty, $(get $get:ident)? $(set $set:ident)?;)*) => {
        impl Tensor {$(
            $(#[inline]
            pub fn $get(self) -> $ty {
                // SAFETY: a handle's object is live, and so are the tensors that it points to.
                unsafe { *(&raw const (*self.as_ptr()).$field).cast::<$ty>() }
            })?

            $(#[inline]
            pub fn $set(self, value: $ty) {
                // SAFETY: a handle's object is live, and no reference to it is.
                unsafe { *(&raw mut (*self.as_ptr()).$field).cast::<$ty>() = value }
            })?
        )*}
    };
}
pub(crate) use fields;

fields! {
    r#type: ggml_type, get raw_type;
    buffer: *mut ggml_backend_buffer, get raw_buffer set set_raw_buffer;
    ne: Shape, get shape set set_shape;
    nb: [usize; GGML_MAX_DIMS], get strides set set_strides;
    op: ggml_op, get raw_op set set_raw_op;
    op_params: [i32; 16], get params set set_params;
    src: [Option<Tensor>; GGML_MAX_SRC], get source_slots set set_source_slots;
    view_src: Option<Tensor>, get view_source set set_view_source;
    view_offs: usize, get view_offset set set_view_offset;
    data: *mut u8, get data set set_data;
    name: [u8; GGML_MAX_NAME], get name_bytes set set_name_bytes;
    extra: *mut c_void, set set_extra;
}

impl Tensor {
    #[inline]
    pub fn ty(self) -> Type {
        self.raw_type().checked().unwrap_or_else(|| fatal!("a tensor has the unknown type {}", self.raw_type().0))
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
        !cfg!(compute_flag) || self.has_flag(TensorFlag::Compute)
    }

    #[inline]
    pub fn source(self, index: usize) -> Option<Tensor> {
        // SAFETY: a handle's object is live, and so are its sources.
        unsafe { Tensor::from_ptr((*self.as_ptr()).src[index]) }
    }

    /// The operands that are present.
    #[inline]
    pub fn sources(self) -> impl Iterator<Item = Tensor> + Clone {
        self.source_slots().into_iter().flatten()
    }

    #[inline]
    pub fn param_i32(self, index: usize) -> i32 {
        self.params()[index]
    }

    #[inline]
    pub fn param_f32(self, index: usize) -> f32 {
        f32::from_bits(self.param_i32(index) as u32)
    }

    pub fn set_param_i32(self, index: usize, value: i32) {
        let mut params = self.params();
        params[index] = value;
        self.set_params(params);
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
        self.set_params(model.params());
        self.copy_flags(model);
        self.set_name_bytes(model.name_bytes());
    }

    /// Makes the tensor something that training changes.
    pub fn mark_param(self) {
        require!(
            cfg!(set_param_context) || !self.is_computed(),
            "{self} is computed, so it cannot be a trainable parameter"
        );
        self.set_flag(TensorFlag::Param);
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
pub struct Operands(pub [Option<Tensor>; GGML_MAX_SRC]);

impl fmt::Display for Operands {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut operands = self.0.iter().flatten();
        let Some(first) = operands.next() else { return f.write_str("none") };
        first.fmt(f)?;
        operands.try_for_each(|operand| write!(f, ", {operand}"))
    }
}
