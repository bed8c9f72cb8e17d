//! What a plan keeps of each step, and running that.

use super::{attention, convolution, indices, product, state};
use crate::chain::{Chain, Links};
use crate::matmul::Rounded;
use crate::work::Work;
use crate::{Graph, Result, ops};

/// The nodes from `first` to `last`, and how they run. It names their views by number, and so stays small.
#[derive(Clone, Copy)]
pub struct Step {
    pub first: usize,
    pub last: usize,
    pub(super) method: Method,
    /// Whether it runs only with indices that [suit](indices::suit) it.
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

    pub fn alone(index: usize) -> Step {
        Step::new(index, index, Method::Alone)
    }

    /// In order.
    pub fn nodes(&self) -> impl Iterator<Item = usize> + use<> {
        let later = if let Method::ShortConvolution { convolve } = self.method { Some(convolve) } else { None };
        (self.first..self.last + 1).chain(later)
    }
}

/// One run of a graph's steps.
pub struct Run<'a> {
    pub graph: &'a mut Graph,
    pub work: &'a Work<'a>,
    /// A product's input, kept for the later product with this number.
    pub(super) kept: Option<(usize, Rounded<'a>)>,
}

impl<'a> Run<'a> {
    pub fn new(graph: &'a mut Graph, work: &'a Work<'a>) -> Run<'a> {
        Run { graph, work, kept: None }
    }

    /// `None` if the step's indices do not suit it. It has then done nothing, and each of its nodes is to run alone.
    #[inline]
    pub fn step(&mut self, step: &Step) -> Option<Result> {
        let (first, last) = (step.first, step.last);
        if step.checks_indices && !(first..last + 1).all(|index| indices::suit(self.graph.node(index))) {
            return None;
        }
        match step.method {
            Method::Alone => Some(ops::run(self.work, self.graph.node(first))),
            Method::Chain(links) => {
                self.work.name_kernel("chain");
                Some(Chain { graph: self.graph, first, links }.run(self.work))
            }
            Method::Product(ref neighbours) => Some(product::run(self, first, last, neighbours)),
            Method::Attention(output) => Some(attention::run(self, first, last, output)),
            Method::Convolution => convolution::run(self, first),
            Method::StateInPlace(loan) => loan.begin(self, first),
            Method::ScanInPlace => Some(state::run_scan(self, first)),
            Method::ShortConvolution { convolve } => Some(state::run_convolution(self, first, convolve)),
        }
    }
}
