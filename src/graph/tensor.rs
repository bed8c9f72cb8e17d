//! A tensor's fields.

use crate::abi::*;
use crate::report::fatal;
use std::{fmt, ptr};

/// Elements along each dimension, innermost first.
pub type Shape = [i64; GGML_MAX_DIMS];

handle! {
    /// A tensor, which may lie in a context or anywhere else in C's memory.
    Tensor(ggml_tensor)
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
        self.source_slots()[index]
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

    /// The bytes from the first element to the end of the last.
    pub fn byte_len(self) -> usize {
        let (ty, shape, strides) = (self.ty(), self.shape(), self.strides());
        if shape.iter().any(|&len| len <= 0) {
            return 0;
        }
        let span = |dim: usize| (shape[dim] as usize - 1) * strides[dim];
        let row = match ty.is_quantized() {
            true => shape[0] as usize * strides[0] / ty.block_len(),
            false => span(0) + ty.block_bytes(),
        };
        row + span(1) + span(2) + span(3)
    }

    pub fn name(self) -> Name {
        Name(self.name_bytes())
    }

    /// Joins `parts` into the name, cutting it to fit.
    pub fn set_name(self, parts: &[&[u8]]) {
        let mut name = [0; GGML_MAX_NAME];
        let mut len = 0;
        for part in parts {
            let kept = part.len().min(GGML_MAX_NAME - 1 - len);
            name[len..len + kept].copy_from_slice(&part[..kept]);
            len += kept;
        }
        self.set_name_bytes(name);
    }
}

/// A copy of a tensor's name.
#[derive(Clone, Copy)]
pub struct Name([u8; GGML_MAX_NAME]);

impl Name {
    pub fn as_bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self.as_bytes()))
    }
}

/// The name, type and shape, for messages.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "'{}' ({} {:?})", self.name(), self.ty(), self.shape())
    }
}
