//! A batch of matrix products, in the one form that every kernel takes.
//!
//! Broadcasting and experts both come down to a list of weight matrices, each with the input rows that meet it.

use crate::work::{Temp, Work};
use crate::{Isa, Result, View};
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
    pub fn weight_row(&self, matrix: &Matrix, row: usize) -> View {
        self.row(matrix.weights().wrapping_add(row * self.weight_strides[1]), self.weight_type, self.weight_strides[0])
    }

    pub fn input_row(&self, token: &Token) -> View {
        self.row(token.input(), self.input_type, self.input_stride)
    }

    /// A token's own memory if that holds plain floats, and otherwise a copy in `room`.
    pub fn input_floats<'a>(&self, isa: Isa, token: &'a Token, room: &'a mut [f32]) -> &'a [f32] {
        let start = token.input().cast::<f32>();
        if self.input_type == Type::F32 && self.input_stride == size_of::<f32>() && start.is_aligned() {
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

/// Collects a product's tokens, matrix by matrix.
pub struct Rows<'a> {
    matrices: Temp<'a, Matrix>,
    tokens: Temp<'a, Token>,
    matrix_count: usize,
    token_count: usize,
}

impl<'a> Rows<'a> {
    pub fn with_room(work: &Work<'a>, tokens: usize, matrices: usize) -> Result<Rows<'a>> {
        Ok(Rows { matrices: work.temp(matrices)?, tokens: work.temp(tokens)?, matrix_count: 0, token_count: 0 })
    }

    pub fn push(&mut self, input: *const u8, output: *mut u8) {
        self.tokens[self.token_count] = Token { input: input.expose_provenance(), output: output.expose_provenance() };
        self.token_count += 1;
    }

    /// Gives `weights` the tokens pushed since the last matrix.
    pub fn end_matrix(&mut self, weights: *const u8) {
        let first_token = self.matrices[..self.matrix_count].last().map_or(0, |last| last.end_token);
        let matrix = Matrix { weights: weights.expose_provenance(), first_token, end_token: self.token_count };
        self.matrices[self.matrix_count] = matrix;
        self.matrix_count += 1;
    }

    pub fn product(&self, weights: &View, input: &View) -> Product<'_> {
        Product {
            depth: weights.row_len(),
            outputs: weights.shape()[1],
            weight_type: weights.ty(),
            weight_strides: [weights.strides()[0], weights.strides()[1]],
            input_type: input.ty(),
            input_stride: input.strides()[0],
            matrices: &self.matrices[..self.matrix_count],
            tokens: &self.tokens[..self.token_count],
        }
    }
}
