//! The Kullback-Leibler divergence between two runs' logits.

use anyhow::{Result, ensure};

/// The probabilities that others are measured against, in a row for each token.
pub struct Reference {
    probabilities: Vec<f32>,
    tokens: usize,
    /// The sum of each row's entropy.
    entropy: f64,
}

impl Reference {
    pub fn new(logits: &[f32], tokens: usize) -> Reference {
        let mut probabilities = Vec::with_capacity(logits.len());
        for row in logits.chunks(logits.len() / tokens) {
            let total = log_sum_exp(row);
            probabilities.extend(row.iter().map(|&logit| (f64::from(logit) - total).exp() as f32));
        }
        let reference = Reference { probabilities, tokens, entropy: 0.0 };
        Reference { entropy: reference.cross_entropy(logits), ..reference }
    }

    /// The mean divergence of `logits` from the reference.
    pub fn divergence(&self, logits: &[f32]) -> Result<f64> {
        ensure!(logits.len() == self.probabilities.len(), "the number of logits differs");
        Ok((self.cross_entropy(logits) - self.entropy) / self.tokens as f64)
    }

    fn cross_entropy(&self, logits: &[f32]) -> f64 {
        let (vocabulary, mut sum) = (logits.len() / self.tokens, 0.0);
        for (probabilities, logits) in self.probabilities.chunks(vocabulary).zip(logits.chunks(vocabulary)) {
            let total = log_sum_exp(logits);
            for (&probability, &logit) in probabilities.iter().zip(logits) {
                sum += f64::from(probability) * (total - f64::from(logit));
            }
        }
        sum
    }
}

/// Logits stay within a few hundred of zero, so their powers fit an `f64`.
fn log_sum_exp(logits: &[f32]) -> f64 {
    logits.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn divergence_has_its_textbook_value() {
        let fair_coin = Reference::new(&[3.0, 3.0], 1);
        let expected = 0.5 * (0.5f64 / 0.9).ln() + 0.5 * (0.5f64 / 0.1).ln();
        assert!((fair_coin.divergence(&[9f32.ln(), 0.0]).unwrap() - expected).abs() < 1e-6);
        assert!(fair_coin.divergence(&[-1.0, -1.0]).unwrap().abs() < 1e-12);
        assert!(fair_coin.divergence(&[f32::NAN, 0.0]).unwrap().is_nan());
    }
}
