//! The loss, and the other measures of a model's outputs.

use crate::core::graph::builders::Placement;
use crate::core::graph::{Context, Graph, Tensor};
use crate::current::abi::{LossType, Op, TensorFlag};

#[derive(Clone, Copy)]
pub struct Objective {
    pub loss: Tensor,
    pub labels: Option<Tensor>,
    /// For a classifier: each example's class, and how many are right.
    pub predictions: Option<Tensor>,
    pub correct: Option<Tensor>,
}

impl Objective {
    pub const MAX_TENSORS: usize = 8;

    /// A loss that is a mean is divided by `period`, so that the gradients of that many batches add up to a mean too.
    pub fn new(context: Context, kind: LossType, outputs: Tensor, period: i32) -> Objective {
        let named = |name: &str, tensor: Tensor| {
            tensor.set_name(&[name.as_bytes()]);
            tensor
        };
        let labels = matches!(kind, LossType::CrossEntropy | LossType::MeanSquaredError)
            .then(|| named("labels", context.new_tensor_like(outputs)))
            .inspect(|labels| labels.set_flag(TensorFlag::Input));
        let share =
            |total, count: i64| context.scale(total, 1.0 / (count * i64::from(period)) as f32, 0.0, Placement::New);
        // Early releases take every model for a classifier.
        let classifies = kind == LossType::CrossEntropy || !cfg!(opt_dynamic_graphs) && outputs.is_matrix();
        let predictions = classifies.then(|| named("pred", context.argmax(outputs)));
        let count = |(classes, labels)| named("ncorrect", context.count_equal(classes, context.argmax(labels)));
        let correct = predictions.zip(labels).map(count);
        let loss = match (kind, labels) {
            (LossType::CrossEntropy, Some(labels)) => {
                let entropy = named("loss_cross_entropy", context.cross_entropy_loss(outputs, labels));
                if period == 1 { entropy } else { named("loss_cross_entropy_scaled", share(entropy, 1)) }
            }
            (_, Some(labels)) => {
                let errors = context.binary(Op::Sub, outputs, labels, Placement::New);
                let total = context.sum(context.map(Op::Sqr, errors, Placement::New));
                named("loss_mean_squared_error", share(total, outputs.element_count()))
            }
            (LossType::Mean, None) => named("loss_mean", share(context.sum(outputs), outputs.element_count())),
            (_, None) => named("loss_sum", context.sum(outputs)),
        };
        loss.mark_loss();
        Objective { loss, labels, predictions, correct }
    }

    pub fn add_to(self, graph: Graph) {
        for tensor in [Some(self.loss), self.predictions, self.correct].into_iter().flatten() {
            tensor.mark_output();
            graph.expand(tensor);
        }
    }
}
