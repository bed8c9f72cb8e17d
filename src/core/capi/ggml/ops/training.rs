//! The loss and the optimisers' steps.

use crate::core::capi::prelude::*;

/// The mean over rows of the cross entropy between the softmax of `a` and the probabilities `b`.
#[export]
pub fn ggml_cross_entropy_loss(ctx: Context, a: Tensor, b: Tensor) -> Tensor {
    ctx.cross_entropy_loss(a, b)
}

/// The gradient of the logits `b`, from the labels `c` and the gradient `a` of the loss.
/// Before `ggml_soft_max_ext_back` was added, the gradient came last.
#[export]
pub fn ggml_cross_entropy_loss_back(ctx: Context, a: Tensor, b: Tensor, c: Tensor) -> Tensor {
    let [grad, logits, labels] = gradient_first([a, b, c]);
    ctx.cross_entropy_loss_back(grad, logits, labels)
}

/// One AdamW step on the parameter `a` and its moments.
///
/// The seven settings are the rate, beta1, beta2, epsilon, the decay and the two bias corrections.
#[export]
pub fn ggml_opt_step_adamw(
    ctx: Context,
    a: Tensor,
    grad: Tensor,
    m: Tensor,
    v: Tensor,
    adamw_params: Tensor,
) -> Tensor {
    ctx.opt_step_adamw(a, grad, m, v, adamw_params)
}

/// One step of gradient descent on the parameter `a`. The two settings are the rate and the decay.
#[export]
pub fn ggml_opt_step_sgd(ctx: Context, a: Tensor, grad: Tensor, sgd_params: Tensor) -> Tensor {
    ctx.opt_step_sgd(a, grad, sgd_params)
}
