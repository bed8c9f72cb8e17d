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

/// A getter and a setter for each field, with a type of the same layout.
macro_rules! fields {
    ($($field:ident: $get:ident, $set:ident, $ty:ty;)*) => {
        impl Tensor {$(
            #[inline]
            pub fn $get(self) -> $ty {
                // SAFETY: a handle's object is live, and so are the tensors that it points to.
                unsafe { *(&raw const (*self.as_ptr()).$field).cast::<$ty>() }
            }

            #[inline]
            pub fn $set(self, value: $ty) {
                // SAFETY: a handle's object is live, and no reference to it is.
                unsafe { *(&raw mut (*self.as_ptr()).$field).cast::<$ty>() = value }
            }
        )*}
    };
}

fields! {
    r#type: raw_type, set_raw_type, ggml_type;
    buffer: raw_buffer, set_raw_buffer, *mut ggml_backend_buffer;
    ne: shape, set_shape, Shape;
    nb: strides, set_strides, [usize; GGML_MAX_DIMS];
    op: raw_op, set_raw_op, ggml_op;
    op_params: params, set_params, [i32; 16];
    flags: flags, set_flags, i32;
    src: source_slots, set_source_slots, [Option<Tensor>; GGML_MAX_SRC];
    view_src: view_source, set_view_source, Option<Tensor>;
    view_offs: view_offset, set_view_offset, usize;
    data: data, set_data, *mut u8;
    name: name_bytes, set_name_bytes, [u8; GGML_MAX_NAME];
    extra: extra, set_extra, *mut c_void;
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
    pub fn has_flag(self, flag: TensorFlag) -> bool {
        self.flags() & flag as i32 != 0
    }

    pub fn set_flag(self, flag: TensorFlag) {
        self.set_flags(self.flags() | flag as i32);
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

    /// Keeps the allocator from reusing the tensor's data, which for a view is its owner's.
    pub fn mark_output(self) {
        for tensor in iter::successors(Some(self), |tensor| tensor.view_source()) {
            tensor.set_flag(TensorFlag::Output);
        }
    }

    /// Makes the tensor something that training changes.
    pub fn mark_param(self) {
        require!(self.op() == Op::None, "{self} is computed, so it cannot be a trainable parameter");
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
