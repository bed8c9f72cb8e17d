//! One step of training. The hyperparameters come in a tensor, so that they can change without a new graph.

use crate::rows::Stage;
use crate::work::Work;
use crate::{Error, Result, View};

fn hyperparameters<const N: usize>(work: &Work, view: &View, dst: &View) -> Result<[f32; N]> {
    Stage::new(work, dst)
        .values(view)?
        .try_into()
        .map_err(|_| Error::Unsupported("the wrong number of hyperparameters"))
}

pub fn sgd(work: &Work, [weights, gradient, params]: [&View; 3]) -> Result {
    let [rate, decay] = hyperparameters(work, params, weights)?;
    work.update(weights, weights).reading([gradient]).each_piece(|weights, [gradient]| {
        weights.iter_mut().zip(gradient).for_each(|(w, g)| *w = *w * (1.0 - rate * decay) - rate * g);
    })
}

/// `mean` and `square` are running averages of the gradient and of its square.
pub fn adamw(work: &Work, [weights, gradient, mean, square, params]: [&View; 5]) -> Result {
    let [rate, beta1, beta2, eps, decay, mean_correction, square_correction] = hyperparameters(work, params, weights)?;
    work.update(mean, mean).reading([gradient]).each_piece(|mean, [gradient]| {
        mean.iter_mut().zip(gradient).for_each(|(m, g)| *m = *m * beta1 + g * (1.0 - beta1));
    })?;
    work.update(square, square).reading([gradient]).each_piece(|square, [gradient]| {
        square.iter_mut().zip(gradient).for_each(|(v, g)| *v = *v * beta2 + g * g * (1.0 - beta2));
    })?;
    work.update(weights, weights).reading([mean, square]).cost(2).each_piece(|weights, [mean, square]| {
        for ((w, m), v) in weights.iter_mut().zip(mean).zip(square) {
            *w = *w * (1.0 - rate * decay) - rate * (m * mean_correction) / ((v * square_correction).sqrt() + eps);
        }
    })
}
