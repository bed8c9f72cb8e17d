//! Products of quantised weights with input that is quantised to bytes.
//!
//! A type supplies a [`Format`], and an instruction set supplies an [`Engine`]. A few tokens are dotted with each row as
//! it is unpacked. For more, rows are unpacked once into panels that stay in cache. All read the weights where they lie.

#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]

#[cfg(target_arch = "aarch64")]
mod arm;
mod dot;
mod engine;
mod formats;
mod grid;
mod input;
mod panel;
mod range;
mod stage;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use input::bytes_per_token;

use super::{Matrix, Product};
use crate::work::Work;
use crate::{Isa, Result};
use engine::Engine;
use formats::{Format, Visitor};
use input::{Input, Quantizer};
use stage::Staged;
use std::ops::Range;

/// `None` if the weights or the instruction set have no such kernel.
pub fn multiply(work: &Work, product: &Product) -> Option<Result> {
    if product.weight_strides[0] != product.weight_type.block_bytes() || product.depth == 0 {
        return None;
    }
    let isa = work.isa;
    let kernels = match isa {
        Isa::Portable(_) => None::<Kernels>,
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2(engine) => formats::visit(product.weight_type, Choose(engine)),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512(engine) => formats::visit(product.weight_type, Choose(engine)),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon(engine) => formats::visit(product.weight_type, Choose(engine)),
        #[cfg(target_arch = "aarch64")]
        Isa::Dotprod(engine) => formats::visit(product.weight_type, Choose(engine)),
        #[cfg(target_arch = "aarch64")]
        Isa::I8mm(engine) => formats::visit(product.weight_type, Choose(engine)),
    }?;
    let stage = &|weights: &Weights, rows, span, staged: &mut Staged| (kernels.stage)(isa, weights, rows, span, staged);
    Some(run(work, product, &kernels, stage))
}

/// One matrix of a product.
#[derive(Clone, Copy)]
pub struct Weights {
    data: *const u8,
    /// In bytes, from row to row.
    stride: usize,
    row_bytes: usize,
    depth: usize,
    rows: usize,
}

impl Weights {
    fn of(product: &Product, matrix: &Matrix) -> Weights {
        let Product { weight_type: ty, weight_strides: [_, stride], depth, outputs: rows, .. } = *product;
        Weights { data: matrix.weights(), stride, row_bytes: ty.row_bytes(depth), depth, rows }
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[u8] {
        assert!(row < self.rows);
        // SAFETY: the row lies in the matrix and is dense, and no product writes to its own weights.
        unsafe { std::slice::from_raw_parts(self.data.add(row * self.stride), self.row_bytes) }
    }
}

/// Some rows of one matrix, and some of its tokens.
#[derive(Clone)]
pub struct Block<'a> {
    product: &'a Product<'a>,
    input: &'a Input<'a>,
    matrix: &'a Matrix,
    rows: Range<usize>,
    tokens: Range<usize>,
}

/// [`stage::stage`] for one format and engine.
type Stager<'a> = &'a (dyn Fn(&Weights, Range<usize>, usize, &mut Staged) + Sync);

/// The kernels for one format on one instruction set, so that the code around them is compiled once.
struct Kernels {
    panel_rows: usize,
    quantize: Quantizer,
    quantize_for_dots: Option<Quantizer>,
    dot: fn(Isa, &Block),
    stage: fn(Isa, &Weights, Range<usize>, usize, &mut Staged),
    panels: fn(Isa, &Block, Stager, &mut [f32]),
}

struct Choose<E>(E);

impl<E: Engine> Visitor for Choose<E> {
    type Output = Kernels;

    fn visit<F: Format>(self) -> Kernels {
        Kernels {
            panel_rows: E::PANEL_ROWS,
            quantize: |isa, values, grid, span| E::Base::of(isa).quantize::<F::Coding>(values, grid, span),
            quantize_for_dots: E::Base::dot_quantizer::<F>(),
            dot: dot::multiply::<E::Base, F>,
            stage: stage::stage::<E::Base, F>,
            panels: panel::multiply::<E, F::Coding>,
        }
    }
}

fn run(work: &Work, product: &Product, kernels: &Kernels, stage: Stager) -> Result {
    let Product { depth, outputs, matrices, tokens, .. } = *product;
    let isa = work.isa;
    let is_dotted = product.typical_tokens <= dot::MAX_TOKENS;
    let mut factors = work.temp::<f64>(tokens.len())?;
    let quantizer = kernels.quantize_for_dots.filter(|_| is_dotted).unwrap_or(kernels.quantize);
    let spans = input::quantize(work, product, quantizer, &mut factors)?;
    let input = Input::new(&spans, tokens.len());

    work.name_kernel(if is_dotted { "int8 dot" } else { "int8 panels" });
    let scratch_len = if is_dotted { 0 } else { panel::SCRATCH_LEN };
    let panels = outputs.div_ceil(kernels.panel_rows);
    let cost = kernels.panel_rows * depth / 4 * tokens.len().div_ceil(matrices.len());
    work.split_with(matrices.len() * panels, cost, scratch_len, |mut tasks, scratch| {
        while !tasks.is_empty() {
            let (matrix, first) = (&matrices[tasks.start / panels], tasks.start % panels);
            let end = panels.min(first + tasks.len());
            let rows = first * kernels.panel_rows..outputs.min(end * kernels.panel_rows);
            let block = Block { product, input: &input, matrix, rows, tokens: matrix.tokens() };
            match is_dotted {
                true => (kernels.dot)(isa, &block),
                false => (kernels.panels)(isa, &block, stage, scratch),
            }
            tasks.start += end - first;
        }
    })?;
    range::restore(work, product, &factors);
    Ok(())
}
