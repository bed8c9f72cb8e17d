//! What every row of the table is held to, and tests of the code around the kernels.

mod choices;
mod exactness;
#[cfg(target_arch = "aarch64")]
mod halves;
mod layouts;
#[cfg(target_arch = "aarch64")]
mod unit;
mod values;

use super::Product;
use super::kernel::Kernel;
use super::product::{Matrix, Token};
use super::table::ROWS;
use crate::Isa;
use crate::testing::{Tensor, run};
use rggml_quant::Type;

/// One row's kernel for one type.
struct Subject {
    name: &'static str,
    isa: Isa,
    ty: Type,
    kernel: Kernel,
    suits: fn(Isa, &Product) -> bool,
}

/// Tests a row for each of its types, on each instruction set that compiles its kernel anew.
pub fn check_row(name: &'static str) {
    let row = ROWS.iter().find(|row| row.name == name).unwrap();
    let mut sets: Vec<_> = Isa::available().filter(|isa| isa.includes(row.set)).collect();
    if sets.is_empty() {
        return eprintln!("skipped: this CPU cannot run {name}");
    }
    let takes_any_type = row.takes_floats;
    // 32-bit NEON has loops of its own under the portable vectors.
    if !cfg!(target_arch = "arm") {
        sets.dedup_by_key(|isa| takes_any_type.then(|| std::mem::discriminant(&isa.vectors())));
    }
    // Kernels for any type have code of their own for these, and widen the rest as they do the last.
    let float_types = [Type::F32, Type::F16, Type::BF16, Type::Q8_0, Type::Q4_0, Type::Q4_K];
    let mut has_run = false;
    for &ty in if takes_any_type { &float_types[..] } else { Type::ALL } {
        let Some(kernel) = (row.kernel)(ty) else { continue };
        for &isa in &sets {
            let subject = Subject { name, isa, ty, kernel, suits: row.suits };
            if subject.suits(&Tensor::garbage(ty, [256, 64, 1, 1])) {
                values::check(&subject);
                exactness::check(&subject);
                has_run = true;
            }
        }
    }
    assert!(has_run, "{name} suits none of the test's weights");
}

impl Subject {
    /// The number of tokens only makes a kernel slow, so few or many will do.
    fn suits(&self, weights: &Tensor) -> bool {
        [1, 512]
            .into_iter()
            .any(|tokens| (self.suits)(self.isa, &Product::empty(weights.view(), weights.view(), tokens)))
    }

    /// Each token's results, from this kernel and no other.
    fn multiply(&self, weights: &Tensor, input: &Tensor, threads: usize) -> Vec<f32> {
        let (weights, input) = (weights.view(), input.view());
        let dst = Tensor::garbage(Type::F32, [weights.shape()[1], input.shape()[1], 1, 1]);
        let mut matrix = Matrix::new(weights.data(), 0);
        let tokens = Vec::from_iter((0..input.shape()[1]).map(|token| {
            matrix.add_token();
            Token::new(input.row_ptr([token, 0, 0]), dst.view().row_ptr([token, 0, 0]))
        }));
        let product = Product { matrices: &[matrix], tokens: &tokens, ..Product::empty(weights, input, tokens.len()) };
        run(self.isa, threads, false, |work| {
            self.kernel.run(work, &product, super::input::prepare(work, &product, self.kernel.rounding, None)?.input())
        })
        .unwrap();
        dst.values()
    }

    fn case(&self, what: impl std::fmt::Debug) -> String {
        format!("{} for {} on {:?}: {what:?}", self.name, self.ty, self.isa)
    }
}

/// Each token's results, summed in `f64`.
fn exact_product(weights: &[f32], input: &[f32], depth: usize) -> Vec<f64> {
    let dot =
        |token: &[f32], row: &[f32]| row.iter().zip(token).map(|(&w, &x)| f64::from(w) * f64::from(x)).sum::<f64>();
    input.chunks(depth).flat_map(|token| weights.chunks(depth).map(move |row| dot(token, row))).collect()
}
