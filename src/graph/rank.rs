//! How many dimensions a tensor was made with, which only the oldest releases record.

use super::Tensor;
use crate::abi::c_int;

#[cfg(tensor_rank)]
super::tensor::fields! {
    n_dims: c_int, get stated_rank set set_stated_rank;
}

#[cfg(tensor_rank)]
impl Tensor {
    pub fn of_rank(self, rank: c_int) -> Tensor {
        self.grad().into_iter().chain([self]).for_each(|tensor| tensor.set_stated_rank(rank));
        self
    }
}

#[cfg(not(tensor_rank))]
impl Tensor {
    #[inline]
    pub fn stated_rank(self) -> c_int {
        self.rank() as c_int
    }

    #[inline]
    pub fn of_rank(self, _rank: c_int) -> Tensor {
        self
    }
}
