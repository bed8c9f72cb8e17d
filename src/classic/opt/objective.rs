//! A graph as a function of one vector: all its parameters' elements.

use super::{Progress, floats};
use crate::classic::abi::*;
use crate::classic::compute;
use crate::graph::{Graph, Shape, Tensor};
use crate::report::{fatal, require};
use std::iter::zip;

pub type Callback = Option<(unsafe extern "C-unwind" fn(*mut c_void, c_int, *mut f32, *mut bool), *mut c_void)>;

pub struct Objective {
    loss: Tensor,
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
        let (threads, batches) = (settings.n_threads, settings.n_gradient_accumulation.max(1));
        Objective { loss, backward, params, threads, batches, callback }
    }

    pub fn len(&self) -> i64 {
        self.params.iter().map(|param| param.element_count()).sum()
    }

    /// Where each element of the vector lies.
    pub fn elements(&self) -> impl Iterator<Item = (Tensor, Shape)> {
        self.params.iter().flat_map(|&param| (0..param.element_count()).map(move |i| (param, param.unravel(i))))
    }

    pub fn read(&self, vector: &mut [f32]) {
        zip(vector, self.elements()).for_each(|(x, (param, index))| *x = param.element(index) as f32);
    }

    pub fn write(&self, vector: &[f32]) {
        zip(vector, self.elements()).for_each(|(&x, (param, index))| param.set_element(index, x.into()));
    }

    /// The mean loss over the batches. `gradient` gets the mean gradient, and the callback may change `schedule`.
    pub fn evaluate(&self, gradient: *mut ggml_tensor, schedule: &mut f32) -> Progress<f32> {
        let (share, mut loss) = (1.0 / self.batches as f32, 0.0);
        floats(gradient).fill(0.0);
        for batch in 0..self.batches {
            let mut is_cancelled = false;
            if let Some((callback, data)) = self.callback {
                // SAFETY: C gave us the callback with its data.
                unsafe { callback(data, batch, schedule, &mut is_cancelled) }
            }
            if is_cancelled {
                return Err(GGML_OPT_CANCEL);
            }
            grad_of(self.loss).set_elements(1.0);
            compute::compute(self.backward, compute::plan(self.threads)).map_err(|_| GGML_OPT_FAIL)?;
            for (sum, (param, index)) in zip(floats(gradient), self.elements()) {
                *sum += grad_of(param).element(index) as f32 * share;
            }
            loss += self.loss.element([0; 4]) as f32;
        }
        Ok(loss * share)
    }
}
