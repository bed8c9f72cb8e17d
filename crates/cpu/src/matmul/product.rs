//! A batch of matrix products, in the one form that every kernel takes.
//!
//! Broadcasting and experts both come down to a list of weight matrices, each with the input rows that meet it.

use crate::{Isa, View};
use bytemuck::{Pod, Zeroable};
use rggml_quant::Type;
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

#[derive(Clone, Copy)]
pub struct Product<'a> {
    /// Elements in a row of the weights or the input.
    pub depth: usize,
    /// Rows in each weight matrix, and so elements in an output row.
    pub outputs: usize,
    pub weight_type: Type,
    /// Bytes from block to block, and from row to row.
    pub weight_strides: [usize; 2],
    pub input_type: Type,
    /// Bytes from block to block.
    pub input_stride: usize,
    /// The tokens that a matrix meets if all get an equal share. Kernels round differently, and are chosen by this
    /// and not by the real counts, so that no token's result depends on which experts the others picked.
    pub typical_tokens: usize,
    pub matrices: &'a [Matrix],
    pub tokens: &'a [Token],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Matrix {
    weights: usize,
    first_token: usize,
    end_token: usize,
}

/// An input row, and the dense row of `f32` that its results go to. No output overlaps another, or any input.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Token {
    input: usize,
    output: usize,
}

impl Matrix {
    /// With no tokens yet. Its first will be number `first_token` of the product.
    pub fn new(weights: *const u8, first_token: usize) -> Matrix {
        Matrix { weights: weights.expose_provenance(), first_token, end_token: first_token }
    }

    pub fn add_token(&mut self) {
        self.end_token += 1;
    }

    #[inline(always)]
    pub fn weights(&self) -> *const u8 {
        with_exposed_provenance(self.weights)
    }

    /// Its part of [`Product::tokens`], which is never empty.
    #[inline(always)]
    pub fn tokens(&self) -> Range<usize> {
        self.first_token..self.end_token
    }
}

impl Token {
    pub fn new(input: *const u8, output: *mut u8) -> Token {
        Token { input: input.expose_provenance(), output: output.expose_provenance() }
    }

    #[inline(always)]
    pub fn input(&self) -> *const u8 {
        with_exposed_provenance(self.input)
    }

    #[inline(always)]
    pub fn output(&self) -> *mut f32 {
        with_exposed_provenance_mut(self.output)
    }
}

impl Product<'_> {
    /// The sizes and types, with no matrix or token.
    pub fn empty(weights: &View, input: &View, typical_tokens: usize) -> Product<'static> {
        Product {
            depth: weights.row_len(),
            outputs: weights.shape()[1],
            weight_type: weights.ty(),
            weight_strides: [weights.strides()[0], weights.strides()[1]],
            input_type: input.ty(),
            input_stride: input.strides()[0],
            typical_tokens,
            matrices: &[],
            tokens: &[],
        }
    }

    pub fn has_dense_float_input(&self) -> bool {
        self.input_type == Type::F32 && self.input_stride == size_of::<f32>()
    }

    /// The most scratch that a kernel takes for each token: to widen it, or else to quantise it.
    pub fn copied_bytes_per_token(&self) -> usize {
        let widened = if self.has_dense_float_input() { 0 } else { self.depth * size_of::<f32>() };
        let quantized = if self.weight_type.is_quantized() { super::int8::bytes_per_token(self.depth) } else { 0 };
        widened.max(quantized)
    }

    pub fn weight_row(&self, matrix: &Matrix, row: usize) -> View {
        self.row(matrix.weights().wrapping_add(row * self.weight_strides[1]), self.weight_type, self.weight_strides[0])
    }

    pub fn input_row(&self, token: &Token) -> View {
        self.row(token.input(), self.input_type, self.input_stride)
    }

    /// A token's own memory if that holds plain floats, and otherwise a copy in `room`.
    pub fn input_floats<'a>(&self, isa: Isa, token: &'a Token, room: &'a mut [f32]) -> &'a [f32] {
        let start = token.input().cast::<f32>();
        if self.has_dense_float_input() && start.is_aligned() {
            // SAFETY: the row is dense `f32`, and nothing writes while the input is read.
            return unsafe { std::slice::from_raw_parts(start, self.depth) };
        }
        self.input_row(token).read_row(isa, [0; 3], room);
        room
    }

    fn row(&self, data: *const u8, ty: Type, stride: usize) -> View {
        // SAFETY: the row is part of a view that the product was made from.
        unsafe { View::new(data.cast_mut(), ty, [self.depth, 1, 1, 1], [stride, 0, 0, 0]) }
    }
}
