//! One run of a graph's steps.

use super::step::{Method, Step};
use super::{attention, convolution, indices, product, state};
use crate::chain::Chain;
use crate::matmul::Rounded;
use crate::work::Work;
use crate::{Graph, Result, ops, prefetch};
use std::ops::Range;

pub struct Run<'a> {
    pub(super) graph: &'a mut Graph,
    pub(super) work: &'a Work<'a>,
    /// A product's input, kept for the later product with this number.
    pub(super) kept: Option<(usize, Rounded<'a>)>,
    /// The steps that are yet to start.
    steps: Range<usize>,
    /// The nodes that are left of a step which its indices did not suit.
    singles: Range<usize>,
}

impl<'a> Run<'a> {
    /// The graph has been planned, with the settings of `work`.
    pub fn new(graph: &'a mut Graph, work: &'a Work<'a>) -> Run<'a> {
        Run { steps: 0..graph.plan.steps.len(), graph, work, kept: None, singles: 0..0 }
    }

    #[inline]
    pub fn next_step(&mut self) -> Option<Step> {
        const STEPS_AHEAD: usize = 4;
        if let Some(index) = self.singles.next() {
            return Some(Step::alone(index));
        }
        let step = &self.graph.plan.steps[self.steps.next()?];
        // The last token's weights have pushed the plan and the graph out of the cache. With none, this would only crowd it.
        if self.graph.plan.has_products {
            prefetch(std::ptr::from_ref(step).wrapping_add(STEPS_AHEAD).cast());
            self.graph.prefetch_after(step.first..step.last + 1);
        }
        Some(*step)
    }

    /// `None` if the step's indices do not suit it. It has then done nothing, and its nodes are the next steps.
    #[inline]
    pub fn try_step(&mut self, step: &Step) -> Option<Result> {
        let nodes = step.first..step.last + 1;
        let suits = !step.checks_indices || nodes.clone().all(|index| indices::suit(self.graph.node(index)));
        let outcome = if suits { self.dispatch(step) } else { None };
        if outcome.is_none() {
            self.singles = nodes;
        }
        outcome
    }

    #[inline]
    fn dispatch(&mut self, step: &Step) -> Option<Result> {
        let (first, last) = (step.first, step.last);
        Some(match step.method {
            Method::Alone => ops::run(self.work, self.graph.node(first)),
            Method::Chain(links) => {
                self.work.name_kernel("chain");
                Chain { graph: self.graph, first, links }.run(self.work)
            }
            Method::Product(ref neighbours) => product::run(self, first, last, neighbours),
            Method::Attention(output) => attention::run(self, first, last, output),
            Method::Convolution => convolution::run(self, first),
            Method::StateInPlace(loan) => return loan.begin(self, first).then_some(Ok(())),
            Method::ScanInPlace => state::run_scan(self, first),
            Method::ShortConvolution { convolve } => state::run_convolution(self, first, convolve),
        })
    }
}
