//! The loss, and the optimisers' steps.

use super::node::Node;
use super::prelude::*;

impl Node {
    /// Ends a step that updates `tensors[0]` from others of its shape.
    fn optimizer_step(self, tensors: &[Tensor], settings: Tensor, setting_count: i64) -> Tensor {
        let weights = tensors[0];
        self.needs(weights.has_flag(TensorFlag::Param), "weights that are marked as a parameter")
            .needs(tensors.iter().all(|tensor| tensor.same_shape(weights)), "operands shaped as the weights")
            .needs(
                settings.ty() == Type::F32 && settings.element_count() == setting_count,
                format_args!("{setting_count} f32 settings"),
            )
            .like(weights, Placement::InPlace)
    }
}

impl Context {
    pub fn cross_entropy_loss(self, logits: Tensor, labels: Tensor) -> Tensor {
        let node = self.node(Op::CrossEntropyLoss, [logits, labels]);
        node.needs(logits.same_shape(labels), "a label for each logit").result(logits.ty(), [1; 4])
    }

    pub fn cross_entropy_loss_back(self, grad: Tensor, logits: Tensor, labels: Tensor) -> Tensor {
        self.gradient_node(Op::CrossEntropyLossBack, [grad, logits, labels])
            .needs(grad.is_scalar(), "a scalar gradient")
            .needs(logits.same_shape(labels), "a label for each logit")
            .like(logits, Placement::New)
    }

    pub fn opt_step_adamw(self, weights: Tensor, grad: Tensor, m: Tensor, v: Tensor, settings: Tensor) -> Tensor {
        self.node(Op::OptStepAdamw, [weights, grad, m, v, settings]).optimizer_step(&[weights, grad, m, v], settings, 7)
    }

    pub fn opt_step_sgd(self, weights: Tensor, grad: Tensor, settings: Tensor) -> Tensor {
        self.node(Op::OptStepSgd, [weights, grad, settings]).optimizer_step(&[weights, grad], settings, 2)
    }
}
