//! An op's parameters as a struct. Each is defined once, with [`params!`], beside the builder that writes it.
//!
//! Backends written in C read `op_params` by position, so the order and the types of the fields are fixed.

use super::{Tensor, TensorModel};
use crate::core::abi::Op;
use bytemuck::{Pod, bytes_of, bytes_of_mut, pod_read_unaligned};

/// The parameters as they lie in a tensor. Those past the end of the struct are 0.
pub type ParamWords = [i32; 16];

pub trait Params: Pod {
    /// The ops that have these parameters.
    const OPS: &[Op];

    /// Writes them over the start of `words`.
    #[inline]
    fn store(self, op: Op, words: &mut ParamWords) {
        const { assert!(size_of::<Self>() <= size_of::<ParamWords>()) };
        debug_assert!(Self::OPS.contains(&op), "{op} has other parameters");
        bytes_of_mut(words)[..size_of::<Self>()].copy_from_slice(bytes_of(&self));
    }
}

/// Defines a module `params`, with a struct for each line such as `Clamp for Clamp { min: f32, max: f32 }`.
///
/// A flag is an `i32`, and an enum is C's, since a backend or a file may have left any bits there.
macro_rules! params {
    ($($(#[$doc:meta])* $name:ident for $($op:ident)|+ { $($field:ident: $ty:ty),+ $(,)? })+) => {
        pub mod params {
            use super::*;

            $(
                $(#[$doc])*
                #[repr(C)]
                #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
                pub struct $name {
                    $(pub $field: $ty),+
                }

                impl $crate::core::graph::Params for $name {
                    const OPS: &[Op] = &[$(Op::$op),+];
                }
            )+
        }
    };
}
pub(crate) use params;

impl Tensor {
    #[inline]
    pub fn params<P: Params>(self) -> P {
        debug_assert!(P::OPS.contains(&self.op()), "{} has other parameters", self.op());
        pod_read_unaligned(&bytes_of(&self.param_words())[..size_of::<P>()])
    }

    /// Changes parameters after the node was built.
    pub fn update_params<P: Params>(self, change: impl FnOnce(&mut P)) {
        let (mut params, mut words) = (self.params(), self.param_words());
        change(&mut params);
        params.store(self.op(), &mut words);
        self.set_param_words(words);
    }
}
