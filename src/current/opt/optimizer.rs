//! AdamW and SGD, and what they remember between batches.

use super::storage::Storage;
use crate::core::graph::{Context, Graph, GraphModel, Tensor};
use crate::core::report::{fatal, require};
use crate::current::abi::*;
use crate::current::buffer::{BufferType, host};
use std::cell::Cell;
use std::ffi::CStr;

pub fn default_settings() -> ggml_opt_optimizer_params {
    let mut settings = ggml_opt_optimizer_params::default();
    settings.set_adamw(ggml_opt_adamw_params { alpha: 1e-3, beta1: 0.9, beta2: 0.999, eps: 1e-8, wd: 0.0 });
    settings.set_sgd(ggml_opt_sgd_params { alpha: 1e-3, wd: 0.0 });
    settings
}

pub fn optimizer_name(kind: OptimizerType) -> &'static CStr {
    match kind {
        OptimizerType::Adamw => c"adamw",
        OptimizerType::Sgd => c"sgd",
    }
}

/// What is kept for one trainable tensor.
struct Parameter {
    /// Only compared: the tensor may be gone, with the graph that it was in.
    first_seen: Tensor,
    /// The sum of the gradients since the last step.
    accumulator: Option<Tensor>,
    /// AdamW's running means of the gradient and of its square.
    moments: Option<[Tensor; 2]>,
}

pub struct Optimizer {
    kind: OptimizerType,
    parameters: Vec<Parameter>,
    /// The gradient of the loss, which is 1.
    seed: Tensor,
    /// An operand of every step, in main memory.
    settings: Tensor,
    steps: Cell<i64>,
    _storage: [Storage; 2],
}

fn trainable(graph: Graph) -> impl Iterator<Item = Tensor> {
    graph.nodes().filter(|node| node.has_flag(TensorFlag::Param))
}

impl Optimizer {
    /// For the trainable tensors of `forward`. `None` if there is no memory.
    pub fn new(
        kind: OptimizerType,
        forward: Graph,
        memory: BufferType,
        accumulates: bool,
        steps: bool,
    ) -> Option<Self> {
        let count = trainable(forward).count();
        let (state, (seed, parameters)) = Storage::new(memory, 1 + 3 * count, |context| {
            let mut parameters = Vec::new();
            parameters.try_reserve_exact(count).ok()?;
            parameters.extend(trainable(forward).map(|weights| {
                let beside = |role: &str| {
                    let tensor = context.new_tensor(Type::F32, weights.shape());
                    tensor.set_name(&[role.as_bytes(), b" for ", weights.name().as_bytes()]);
                    tensor
                };
                Parameter {
                    first_seen: weights,
                    accumulator: accumulates.then(|| beside("grad")),
                    moments: (steps && kind == OptimizerType::Adamw).then(|| ["AdamW m", "AdamW v"].map(beside)),
                }
            }));
            Some((context.new_tensor(Type::F32, [1; 4]), parameters))
        })?;
        let len = if kind == OptimizerType::Adamw { 7 } else { 2 };
        let (input, settings) =
            Storage::new(host::buffer_type(), 1, |context| context.try_new_tensor(Type::F32, [len, 1, 1, 1]))?;
        settings.set_name(&[optimizer_name(kind).to_bytes(), b"_params"]);
        settings.set_flag(TensorFlag::Input);
        let optimizer = Self { kind, parameters, seed, settings, steps: Cell::new(0), _storage: [state, input] };
        optimizer.clear_gradients();
        optimizer.forget_steps();
        Some(optimizer)
    }

    pub fn clear_gradients(&self) {
        self.seed.write_bytes(0, &1f32.to_ne_bytes());
        self.parameters.iter().filter_map(|parameter| parameter.accumulator).for_each(Tensor::set_zero);
    }

    pub fn forget_steps(&self) {
        self.steps.set(0);
        self.parameters.iter().filter_map(|parameter| parameter.moments).flatten().for_each(Tensor::set_zero);
    }

    pub fn count_step(&self) {
        self.steps.update(|steps| steps + 1);
    }

    /// Where the gradients of `tensor` are added up, if they are.
    pub fn accumulator(&self, tensor: Tensor) -> Option<Tensor> {
        if tensor.has_flag(TensorFlag::Loss) { Some(self.seed) } else { self.known(tensor)?.accumulator }
    }

    fn known(&self, weights: Tensor) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.first_seen == weights)
    }

    /// The trainable tensors of a graph, with their state. A tensor that was made anew is known by its turn.
    fn match_up(&self, forward: Graph) -> impl Iterator<Item = (Tensor, &Parameter)> {
        trainable(forward).enumerate().map(|(turn, weights)| {
            let fits = |parameter: &&Parameter| parameter.accumulator.is_none_or(|sum| sum.same_shape(weights));
            let in_turn = self.parameters.get(turn);
            let same = in_turn.filter(|parameter| parameter.first_seen == weights).or_else(|| self.known(weights));
            let parameter = same.or(in_turn).filter(fits);
            (weights, parameter.unwrap_or_else(|| fatal!("{weights} was not trainable in the first graph")))
        })
    }

    /// `forward`, followed by the gradients.
    pub fn with_gradients(&self, context: Context, forward: Graph) -> Graph {
        let mut parameters = self.match_up(forward);
        let accumulator = |node: Tensor| match node.has_flag(TensorFlag::Param) {
            true => parameters.next()?.1.accumulator,
            false => node.has_flag(TensorFlag::Loss).then_some(self.seed),
        };
        let accumulators: Vec<_> = forward.nodes().map(accumulator).collect();
        let graph = context.dup_graph(forward, true);
        graph.expand_backward(context, |index, _| accumulators[index]);
        graph
    }

    /// `gradients`, followed by a step for each trainable tensor.
    pub fn with_steps(&self, context: Context, gradients: Graph) -> Graph {
        let graph = context.dup_graph(gradients, true);
        for (weights, parameter) in self.match_up(gradients).collect::<Vec<_>>().into_iter().rev() {
            let Some(grad) = graph.grad_of(weights) else { continue };
            let step = match parameter.moments {
                Some([mean, square]) => context.opt_step_adamw(weights, grad, mean, square, self.settings),
                None => context.opt_step_sgd(weights, grad, self.settings),
            };
            step.set_name(&[optimizer_name(self.kind).to_bytes(), b" step for ", weights.name().as_bytes()]);
            graph.expand(step);
        }
        graph
    }

    /// Gives the next step its settings.
    pub fn configure(&self, settings: ggml_opt_optimizer_params) {
        let fraction = |value| (0.0..=1.0).contains(&value);
        let store = |valid: bool, values: &[f32]| {
            require!(valid, "settings of {:?} are out of range: {values:?}", optimizer_name(self.kind));
            self.settings.write_bytes(0, bytemuck::cast_slice(values));
        };
        match self.kind {
            OptimizerType::Adamw => {
                let ggml_opt_adamw_params { alpha, beta1, beta2, eps, wd } = settings.adamw;
                // The running means start at 0, and this makes up for it.
                let unbias = |beta: f32| 1.0 / (1.0 - beta.powf((self.steps.get() + 1) as f32));
                let valid = alpha > 0.0 && eps >= 0.0 && [beta1, beta2, wd].into_iter().all(fraction);
                store(valid, &[alpha, beta1, beta2, eps, wd, unbias(beta1), unbias(beta2)]);
            }
            OptimizerType::Sgd => {
                let ggml_opt_sgd_params { alpha, wd } = settings.sgd();
                store(alpha > 0.0 && fraction(wd), &[alpha, wd]);
            }
        }
    }
}
