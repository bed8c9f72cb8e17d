//! Products of quantised weights with input that is quantised to bytes.
//!
//! A type supplies a [`Format`], and an instruction set supplies an [`Engine`]. A few tokens are dotted with each row as
//! it is unpacked. For more, rows are unpacked once into panels that stay in cache. Both read the weights where they lie.

#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(dead_code))]

#[cfg(target_arch = "aarch64")]
mod arm;
mod dot;
mod engine;
mod formats;
mod input;
mod panel;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::{Matrix, Product};
use crate::work::Work;
use crate::{Isa, Result};
use engine::Engine;
use formats::{Format, Visitor};
use input::Input;
use std::ops::Range;

/// `None` if the weights or the instruction set have no such kernel.
pub fn multiply(work: &Work, product: &Product) -> Option<Result> {
    if product.weight_strides[0] != product.weight_type.block_bytes() || product.depth == 0 {
        return None;
    }
    let kernels = match work.isa {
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
    Some(run(work, product, &kernels))
}

/// Some rows of one matrix, and all its tokens.
pub struct Block<'a> {
    product: &'a Product<'a>,
    input: &'a Input<'a>,
    matrix: &'a Matrix,
    rows: Range<usize>,
}

impl Block<'_> {
    /// The bytes of a weight row.
    #[inline(always)]
    fn row<F: Format>(&self, row: usize) -> &[u8] {
        assert!(row < self.product.outputs);
        let start = self.matrix.weights().wrapping_add(row * self.product.weight_strides[1]);
        // SAFETY: the row lies in the matrix and is dense, and no product writes to its own weights.
        unsafe { std::slice::from_raw_parts(start, F::TYPE.row_bytes(self.product.depth)) }
    }
}

/// The kernels for one format on one instruction set, so that the code around them is compiled once.
struct Kernels {
    panel_rows: usize,
    quantize: fn(Isa, &[f32], &mut input::Span),
    dot: fn(Isa, &Block),
    panels: fn(Isa, &Block, &mut [f32]),
}

struct Choose<E>(E);

impl<E: Engine> Visitor for Choose<E> {
    type Output = Kernels;

    fn visit<F: Format>(self) -> Kernels {
        Kernels {
            panel_rows: E::PANEL_ROWS,
            quantize: |isa, values, span| E::of(isa).quantize::<F::Coding>(values, span),
            dot: |isa, block| dot::multiply::<E, F>(E::of(isa), block),
            panels: |isa, block, scratch| panel::multiply::<E, F>(E::of(isa), block, scratch),
        }
    }
}

fn run(work: &Work, product: &Product, kernels: &Kernels) -> Result {
    let Product { depth, outputs, matrices, tokens, .. } = *product;
    let isa = work.isa;
    let spans = input::quantize(work, product, kernels.quantize)?;
    let input = Input::new(&spans, tokens.len());

    let has_panels = matrices.iter().any(|matrix| matrix.tokens().len() > dot::MAX_TOKENS);
    work.name_kernel(if has_panels { "int8 panels" } else { "int8 dot" });
    let scratch_len = if has_panels { panel::SCRATCH_LEN } else { 0 };
    let panels = outputs.div_ceil(kernels.panel_rows);
    let cost = kernels.panel_rows * depth / 4 * tokens.len().div_ceil(matrices.len());
    work.split_with(matrices.len() * panels, cost, scratch_len, |mut tasks, scratch| {
        while !tasks.is_empty() {
            let (matrix, first) = (&matrices[tasks.start / panels], tasks.start % panels);
            let end = panels.min(first + tasks.len());
            let rows = first * kernels.panel_rows..outputs.min(end * kernels.panel_rows);
            let block = Block { product, input: &input, matrix, rows };
            match matrix.tokens().len() {
                ..=dot::MAX_TOKENS => (kernels.dot)(isa, &block),
                _ => (kernels.panels)(isa, &block, scratch),
            }
            tasks.start += end - first;
        }
    })
}
