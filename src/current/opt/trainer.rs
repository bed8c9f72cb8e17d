//! Runs a model on one batch at a time: the loss alone, with gradients, or with a step as well.

use super::objective::Objective;
use super::optimizer::Optimizer;
use super::replica::replicate;
use super::result::Batch;
use super::storage::Storage;
use super::{Examples, Results};
use crate::core::graph::{Context, Graph, OwnedContext, Tensor};
use crate::core::report::{fatal, log, require};
use crate::current::abi::*;
use crate::current::backend::sched::Sched;
use crate::current::buffer::BufferType;
use std::cell::{Cell, OnceCell, RefCell};

/// The caller's part of a graph, and the context in which we may add to it.
#[derive(Clone, Copy)]
pub struct Model {
    pub context: Context,
    pub forward: Graph,
    pub inputs: Tensor,
    pub outputs: Tensor,
}

/// A model with its loss. Each graph extends the one before it.
#[derive(Clone, Copy)]
struct Graphs {
    forward: Graph,
    gradients: Option<Graph>,
    steps: Option<Graph>,
}

/// A graph that the scheduler has allocated.
#[derive(Clone, Copy)]
struct Job {
    depth: BuildType,
    graph: Graph,
}

pub struct Training {
    scheduler: Sched,
    loss_type: LossType,
    pub optimizer_type: OptimizerType,
    max_depth: BuildType,
    /// Batches to a step.
    period: i32,
    settings: Hook<ggml_opt_get_optimizer_params>,
    random: RefCell<fastrand::Rng>,

    /// Set if the graphs are built once. The storage holds the objective.
    fixed: Option<(Storage, Graphs)>,
    model: Cell<Option<Model>>,
    objective: Cell<Option<Objective>>,
    optimizer: OnceCell<Optimizer>,

    /// Whether `model` was given since the last batch.
    has_new_model: Cell<bool>,
    /// Batches whose gradients are in the accumulators. They are cleared only when the next batch starts,
    /// so that callers can read them after a step.
    accumulated: Cell<i32>,
    /// Set between `allocate` and `evaluate`.
    is_ready: Cell<bool>,
    job: Cell<Option<Job>>,
    replica: Cell<Option<OwnedContext>>,
}

impl Training {
    /// `None` if there is no memory.
    ///
    /// # Safety
    /// What `params` points to outlives the result.
    pub unsafe fn new(params: ggml_opt_params) -> Option<Self> {
        require!(params.opt_period >= 1, "opt_period must be at least 1, not {}", params.opt_period);
        // SAFETY: the caller's promise.
        let (mut trainer, model) = unsafe {
            let trainer = Self {
                scheduler: argument(params.backend_sched, "backend_sched"),
                loss_type: argument(params.loss_type, "loss_type"),
                optimizer_type: if ggml_opt_params::HAS_OPTIMIZER {
                    argument(params.optimizer(), "optimizer")
                } else {
                    OptimizerType::Adamw
                },
                max_depth: argument(params.build_type, "build_type"),
                period: params.opt_period,
                settings: Hook::new(params.get_opt_pars, params.get_opt_pars_ud),
                random: fastrand::Rng::with_seed(0).into(),
                fixed: None,
                model: Cell::new(None),
                objective: Cell::new(None),
                optimizer: OnceCell::new(),
                has_new_model: Cell::new(false),
                accumulated: Cell::new(0),
                is_ready: Cell::new(false),
                job: Cell::new(None),
                replica: Cell::new(None),
            };
            let tensors = [params.inputs, params.outputs].map(|tensor| Tensor::from_ptr(tensor));
            (trainer, (Context::from_ptr(params.ctx_compute), tensors))
        };
        match model {
            (Some(context), [Some(inputs), Some(outputs)]) => trainer.fix_model(context, inputs, outputs)?,
            (None, [None, None]) => {}
            _ => fatal!("training needs all of ctx_compute, inputs and outputs, or none"),
        }
        Some(trainer)
    }

    fn fix_model(&mut self, context: Context, inputs: Tensor, outputs: Tensor) -> Option<()> {
        require!(!inputs.data().is_null(), "{inputs} must be allocated, as the input of graphs that are built once");
        let model = Model { context, forward: context.new_graph(GGML_DEFAULT_GRAPH_SIZE, true), inputs, outputs };
        model.forward.expand(outputs);
        self.model.set(Some(model));
        let add_loss = |storage| {
            self.add_objective(model, storage);
            Some(())
        };
        let (storage, ()) = Storage::new(self.memory(), Objective::MAX_TENSORS, add_loss)?;
        // With a step after each batch, a gradient is used at once and need not be kept.
        let accumulates = self.period > 1 || self.max_depth != BuildType::Opt;
        self.fixed = Some((storage, self.extend(model, self.max_depth, accumulates)?));
        Some(())
    }

    fn memory(&self) -> BufferType {
        let first = self.scheduler.backends().next();
        first.unwrap_or_else(|| fatal!("the scheduler has no backend")).device().buffer_type()
    }

    fn add_objective(&self, model: Model, context: Context) {
        if let Some(loss) = model.forward.nodes().find(|node| node.has_flag(TensorFlag::Loss)) {
            fatal!("a model to be trained cannot have a loss of its own, such as {loss}");
        }
        model.inputs.set_flag(TensorFlag::Input);
        model.outputs.mark_output();
        let objective = Objective::new(context, self.loss_type, model.outputs, self.period);
        objective.add_to(model.forward);
        self.objective.set(Some(objective));
    }

    /// Builds the graphs as far as `depth`. `None` if there is no memory for the optimiser.
    fn extend(&self, model: Model, depth: BuildType, accumulates: bool) -> Option<Graphs> {
        let Model { context, forward, .. } = model;
        if depth == BuildType::Forward {
            return Some(Graphs { forward, gradients: None, steps: None });
        }
        if self.optimizer.get().is_none() {
            let steps = self.max_depth == BuildType::Opt;
            self.optimizer.set(Optimizer::new(self.optimizer_type, forward, self.memory(), accumulates, steps)?).ok();
        }
        let optimizer = self.optimizer.get()?;
        let gradients = optimizer.with_gradients(context, forward);
        let steps = (depth == BuildType::Opt).then(|| optimizer.with_steps(context, gradients));
        Some(Graphs { forward, gradients: Some(gradients), steps })
    }

    pub fn has_fixed_graphs(&self) -> bool {
        self.fixed.is_some()
    }

    pub fn model(&self) -> Option<Model> {
        self.model.get()
    }

    pub fn objective(&self) -> Option<Objective> {
        self.objective.get()
    }

    pub fn accumulator(&self, tensor: Tensor) -> Option<Tensor> {
        self.optimizer.get()?.accumulator(tensor)
    }

    pub fn shuffle(&self, dataset: &Examples, count: Option<i64>) {
        let mut random = self.random.borrow_mut().fork();
        dataset.shuffle(&mut random, count);
    }

    /// Drops the gradients so far, and if asked the optimiser's memory of its steps.
    pub fn reset(&self, forget_steps: bool) {
        self.accumulated.set(0);
        let Some(optimizer) = self.optimizer.get() else { return };
        optimizer.clear_gradients();
        if forget_steps {
            optimizer.forget_steps();
        }
    }

    pub fn set_model(&self, model: Model) {
        require!(!self.has_fixed_graphs(), "training that was set up with a model cannot be given another");
        self.model.set(Some(model));
        self.has_new_model.set(true);
    }

    /// Readies the next batch. If there is no memory, that is logged, and `evaluate` skips the batch.
    pub fn allocate(&self, backward: bool) {
        require!(!self.is_ready.replace(true), "the batch that was allocated before has not been evaluated");
        require!(!backward || self.max_depth > BuildType::Forward, "training was set up for forward passes only");
        if self.accumulated.get() == self.period {
            self.reset(false);
        }
        let depth = match backward {
            false => BuildType::Forward,
            true if self.accumulated.get() + 1 < self.period => BuildType::Grad,
            true => self.max_depth,
        };
        if !self.has_fixed_graphs() || self.job.get().is_none_or(|job| job.depth != depth) {
            self.job.take();
            self.job.set(self.allocate_graph(depth).map(|graph| Job { depth, graph }));
        }
        if self.job.get().is_none() {
            log!(Error, "no memory to train on a batch");
        }
    }

    fn allocate_graph(&self, depth: BuildType) -> Option<Graph> {
        let graphs = match (&self.fixed, self.model.get()) {
            (Some((_, graphs)), _) => *graphs,
            (None, Some(model)) if self.has_new_model.take() => {
                self.add_objective(model, model.context);
                self.extend(model, depth, true)?
            }
            _ => fatal!("training that was set up without a model needs a graph for each batch"),
        };
        let mut graph = match depth {
            BuildType::Forward => graphs.forward,
            BuildType::Grad => graphs.gradients?,
            BuildType::Opt => graphs.steps?,
        };
        self.scheduler.reset();
        if self.has_fixed_graphs() {
            let context;
            (context, graph) = replicate(graph)?;
            self.replica.set(Some(context));
        }
        self.scheduler.allocate(graph).ok().map(|()| graph)
    }

    /// Runs the batch, and adds it to `result`. Returns false if it was skipped or failed, which is logged.
    pub fn evaluate(&self, result: Option<&Results>) -> bool {
        require!(self.is_ready.take(), "a batch must be allocated before it is evaluated");
        let (Some(job), Some(model), Some(objective)) = (self.job.get(), self.model(), self.objective()) else {
            return false;
        };
        let stepping = self.optimizer.get().filter(|_| job.depth == BuildType::Opt);
        if let Some(optimizer) = stepping {
            let (Some(settings), user_data) = self.settings.parts() else {
                fatal!("a training step needs get_opt_pars")
            };
            // SAFETY: C gave us the callback with its data.
            optimizer.configure(unsafe { settings(user_data) });
        }
        if let Err(status) = self.scheduler.compute(job.graph) {
            log!(Error, "training on a batch ended with {status:?}");
            // Part of the batch may have reached the accumulators.
            if job.depth != BuildType::Forward {
                self.reset(false);
            }
            return false;
        }
        stepping.inspect(|optimizer| optimizer.count_step());
        if job.depth != BuildType::Forward && self.max_depth == BuildType::Opt {
            self.accumulated.update(|batches| batches + 1);
        }
        if let Some(result) = result {
            let is_mean = self.loss_type != LossType::Sum;
            result.record(Batch { examples: model.outputs.dim(1), is_mean, period: self.period }, objective);
        }
        true
    }
}
