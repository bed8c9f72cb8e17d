//! A tensor's flags.

use super::Tensor;
use super::tensor::fields;
use crate::abi::TensorFlag;

fields! {
    flags: i32, get flags set set_flags;
}

impl Tensor {
    #[inline]
    pub fn has_flag(self, flag: TensorFlag) -> bool {
        self.flags() & flag as i32 != 0
    }

    pub fn set_flag(self, flag: TensorFlag) {
        self.set_flags(self.flags() | flag as i32);
    }

    pub fn copy_flags(self, model: Tensor) {
        self.set_flags(model.flags());
    }

    /// Whether a graph lists it among its leaves.
    #[inline]
    pub fn is_leaf(self) -> bool {
        !self.is_computed() && !self.has_flag(TensorFlag::Param)
    }
}
