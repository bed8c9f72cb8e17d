//! A graph as a function of one vector: all its parameters' elements.

use super::batch_count;
use super::optimizer::{Progress, Vector};
use crate::core::graph::{Graph, Shape, Tensor};
use crate::core::report::{fatal, require};
use crate::front::abi::*;
use crate::front::cpu;
use crate::front::graph::gradients::ACCUMULATES;
use std::iter::zip;

/// Called before each run of the graph, to give it new data. It may set Adam's `sched`, or cancel.
#[allow(non_camel_case_types)]
pub type ggml_opt_callback =
    Option<unsafe extern "C-unwind" fn(data: *mut c_void, accum_step: c_int, sched: *mut f32, cancel: *mut bool)>;

type Callback = Hook<ggml_opt_callback>;

pub struct Objective {
    loss: Tensor,
    forward: Graph,
    backward: Graph,
    params: Vec<Tensor>,
    threads: c_int,
    batches: c_int,
    callback: Callback,
}

fn grad_of(tensor: Tensor) -> Tensor {
    tensor.grad().unwrap_or_else(|| fatal!("{tensor} has no gradient: call ggml_set_param before it is built"))
}

impl Objective {
    pub fn new(loss: Tensor, [forward, backward]: [Graph; 2], settings: &ggml_opt_params, callback: Callback) -> Self {
        require!(loss.is_scalar(), "a loss must be a scalar, and {loss} is not");
        let params = forward.nodes().filter(|node| node.is_param()).collect();
        let (threads, batches) = (settings.n_threads, batch_count(settings));
        Objective { loss, forward, backward, params, threads, batches, callback }
    }

    pub fn len(&self) -> i64 {
        self.params.iter().map(|param| param.element_count()).sum()
    }

    /// Where each element of the vector lies.
    pub fn elements(&self) -> impl Iterator<Item = (Tensor, Shape)> {
        self.params.iter().flat_map(|&param| (0..param.element_count()).map(move |i| (param, param.unravel(i))))
    }

    pub fn read(&self, vector: Vector) {
        zip(vector, self.elements()).for_each(|(x, (param, index))| x.set(param.element(index) as f32));
    }

    pub fn write(&self, vector: Vector) {
        zip(vector, self.elements()).for_each(|(x, (param, index))| param.set_element(index, x.get().into()));
    }

    /// The mean loss over the batches. `gradient` gets the mean gradient, and the callback may change `schedule`.
    pub fn evaluate(&self, gradient: Vector, schedule: &mut f32) -> Progress<f32> {
        let (share, mut loss) = (1.0 / self.batches as f32, 0.0);
        gradient.iter().for_each(|sum| sum.set(0.0));
        for batch in 0..self.batches {
            let mut is_cancelled = false;
            if let (Some(callback), data) = self.callback.parts() {
                // SAFETY: C gave us the callback with its data.
                unsafe { callback(data, batch, schedule, &mut is_cancelled) }
            }
            if is_cancelled {
                return Err(GGML_OPT_CANCEL);
            }
            if ACCUMULATES {
                self.forward.reset_gradients();
            }
            grad_of(self.loss).set_elements(1.0);
            cpu::compute(self.backward, cpu::job(self.threads), None).map_err(|_| GGML_OPT_FAIL)?;
            for (sum, (param, index)) in zip(gradient, self.elements()) {
                sum.update(|sum| sum + grad_of(param).element(index) as f32 * share);
            }
            loss += self.loss.element([0; 4]) as f32;
        }
        Ok(loss * share)
    }
}
