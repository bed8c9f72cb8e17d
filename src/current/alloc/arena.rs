//! Tensors that the library makes for itself.

use crate::core::graph::{Shape, Tensor};
use crate::current::abi::{GGML_MAX_DIMS, IntoC, Type, ggml_tensor};
use rggml_fallible::{Allocated, try_box};
use std::mem;

/// Grows as needed, unlike a context. Its tensors keep their addresses until it is dropped.
#[derive(Default)]
pub struct TensorArena {
    tensors: Vec<Tensor>,
    used: usize,
}

impl TensorArena {
    /// A tensor with the type, shape and strides of `model`, and nothing else.
    pub fn with_layout_of(&mut self, model: Tensor) -> Allocated<Tensor> {
        self.with_layout(model.ty(), model.shape(), model.strides())
    }

    pub fn with_layout(&mut self, ty: Type, ne: Shape, nb: [usize; GGML_MAX_DIMS]) -> Allocated<Tensor> {
        // SAFETY: all zeros is a tensor with no op.
        let blank = ggml_tensor { r#type: ty.into_c(), ne, nb, ..unsafe { mem::zeroed() } };
        match self.tensors.get(self.used) {
            // SAFETY: the arena owns the tensor, and its last user is done with it.
            Some(tensor) => unsafe { tensor.as_ptr().write(blank) },
            None => {
                self.tensors.try_reserve(1)?;
                // SAFETY: the box lives until the arena is dropped.
                self.tensors.extend(unsafe { Tensor::from_ptr(Box::into_raw(try_box(blank)?)) });
            }
        }
        self.used += 1;
        Ok(self.tensors[self.used - 1])
    }

    pub fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    /// Whether `tensor` is one of the arena's, in use or not.
    pub fn contains(&self, tensor: Tensor) -> bool {
        self.tensors.contains(&tensor)
    }

    /// Lets the tensors be used again.
    pub fn recycle(&mut self) {
        self.used = 0;
    }
}

impl Drop for TensorArena {
    fn drop(&mut self) {
        for tensor in &self.tensors {
            // SAFETY: each tensor is a box of ours.
            drop(unsafe { Box::from_raw(tensor.as_ptr()) });
        }
    }
}
