//! Reads and writes single elements. An f64 holds every i32 and f32 exactly, so it carries both.

use super::{Shape, Tensor, TensorData};
use crate::core::abi::Type;
use crate::core::report::{fatal, require};
use half::{bf16, f16};
use std::iter::zip;

impl Tensor {
    fn element_address(self, index: Shape) -> *mut u8 {
        require!(!self.data().is_null(), "{self} has no data");
        let offset = zip(index, self.strides()).map(|(i, stride)| (i as usize).wrapping_mul(stride));
        let offset = offset.fold(0, usize::wrapping_add);
        // Callers run an index on past the end of its row, so only the address is checked.
        let is_inside = zip(index, self.shape()).all(|(i, len)| (0..len).contains(&i)) || offset < self.byte_len();
        require!(is_inside, "{self} has no element {index:?}");
        self.data().wrapping_add(offset)
    }

    pub fn element(self, index: Shape) -> f64 {
        let address = self.element_address(index);
        // SAFETY: the element lies in the tensor's data, which the caller says that the host can read.
        unsafe {
            match self.ty() {
                Type::I8 => address.cast::<i8>().read().into(),
                Type::I16 => address.cast::<i16>().read_unaligned().into(),
                Type::I32 => address.cast::<i32>().read_unaligned().into(),
                Type::F16 => address.cast::<f16>().read_unaligned().into(),
                Type::BF16 => address.cast::<bf16>().read_unaligned().into(),
                Type::F32 => address.cast::<f32>().read_unaligned().into(),
                _ => fatal!("the elements of {self} cannot be read one by one"),
            }
        }
    }

    pub fn set_element(self, index: Shape, value: f64) {
        let address = self.element_address(index);
        // SAFETY: the element lies in the tensor's data, which the caller says that the host can write.
        unsafe {
            match self.ty() {
                Type::I8 => address.cast::<i8>().write(value as i32 as i8),
                Type::I16 => address.cast::<i16>().write_unaligned(value as i32 as i16),
                Type::I32 => address.cast::<i32>().write_unaligned(value as i32),
                Type::F16 => address.cast::<f16>().write_unaligned(f16::from_f32(value as f32)),
                Type::BF16 => address.cast::<bf16>().write_unaligned(bf16::from_f32(value as f32)),
                Type::F32 => address.cast::<f32>().write_unaligned(value as f32),
                _ => fatal!("the elements of {self} cannot be written one by one"),
            }
        }
    }

    pub fn set_elements(self, value: f64) -> Tensor {
        for row in 0..self.row_count() {
            let [_, i1, i2, i3] = self.unravel(row * self.dim(0));
            (0..self.dim(0)).for_each(|i0| self.set_element([i0, i1, i2, i3], value));
        }
        self
    }

    /// Clears the tensor's bytes, in a buffer or in a context.
    pub fn set_zero(self) {
        let len = self.byte_len();
        if !self.clear_in_buffer() && len > 0 {
            // SAFETY: data that has no buffer is the host's.
            unsafe { self.element_address([0; 4]).write_bytes(0, len) }
        }
    }
}
