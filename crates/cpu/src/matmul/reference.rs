//! The plain product, for any types and strides: rows are widened to `f32`, and summed in `f64`.

use super::kernel::{Cut, Kernel, Task};
use crate::Isa;

pub const KERNEL: Kernel = Kernel {
    rounding: None,
    cut: |_, product| {
        let cost = product.depth * product.mean_tokens();
        Cut { band_rows: 1, chunks: 1, tile_tokens: 1, joins_chunks: false, cost, scratch_len: product.depth }
    },
    multiply,
    twin: None,
};

fn multiply(task: &Task, weights: &mut [f32]) {
    for row in task.rows.clone() {
        task.matrix().read_row(Isa::PORTABLE, [row, 0, 0], weights);
        for token in task.tokens.clone() {
            let input = task.input.floats(task.product, token);
            // SAFETY: the input is as long as a row, the output has every row, and only this task writes this one.
            unsafe {
                let term = |(i, &weight): (usize, &f32)| f64::from(weight) * f64::from(input.add(i).read_unaligned());
                let sum: f64 = weights.iter().enumerate().map(term).sum();
                task.product.tokens[token].output().add(row).write_unaligned(sum as f32);
            }
        }
    }
}
