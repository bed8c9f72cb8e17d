//! What a plan keeps of each step.

use super::{attention, product, state};
use crate::chain::Links;

/// The nodes from `first` to `last`, and how they run. It names their views by number, and so stays small.
#[derive(Clone, Copy)]
pub struct Step {
    pub first: usize,
    pub(super) last: usize,
    pub(super) method: Method,
    /// Whether it runs only with indices that [suit](super::indices::suit) it.
    pub(super) checks_indices: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Method {
    Alone,
    Chain(Links),
    Product(product::Neighbours),
    Attention(attention::Output),
    Convolution,
    StateInPlace(state::Loan),
    ScanInPlace,
    /// It also runs the later node `convolve`.
    ShortConvolution {
        convolve: usize,
    },
}

impl Step {
    pub(super) fn new(first: usize, last: usize, method: Method) -> Step {
        Step { first, last, method, checks_indices: false }
    }

    pub(super) fn alone(index: usize) -> Step {
        Step::new(index, index, Method::Alone)
    }

    /// In order.
    pub fn nodes(&self) -> impl Iterator<Item = usize> + use<> {
        let later = if let Method::ShortConvolution { convolve } = self.method { Some(convolve) } else { None };
        (self.first..self.last + 1).chain(later)
    }
}
