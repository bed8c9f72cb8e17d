//! A batch of matrix products, in the one form that every kernel takes.
//!
//! Broadcasting and experts both come down to a list of weight matrices, each with the input rows that meet it.

use crate::chain::Chain;
use crate::pool::Upcoming;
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
    /// Whether a kernel may round the input to bytes or halves.
    pub may_round: bool,
    /// The tokens that a matrix meets if all get an equal share. Kernels round differently, and are chosen by this
    /// and not by the real counts, so that no token's result depends on which experts the others picked.
    pub typical_tokens: usize,
    pub matrices: &'a [Matrix],
    pub tokens: &'a [Token],
    pub fused: Fused<'a>,
    /// Where the input and the result start, from which the chains count their elements.
    pub origin: Token,
}

/// What the planner has fused with a product. The input or the result is then contiguous `f32`.
#[derive(Clone, Copy, Default)]
pub struct Fused<'a> {
    /// It gives the tokens in place of the input, to a kernel that rounds them.
    pub prologue: Option<Chain<'a>>,
    /// It updates the results, element by element.
    pub epilogue: Option<Chain<'a>>,
    /// The next product's weights, to fetch once this one is done.
    pub next: Option<Upcoming<'a>>,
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
            may_round: true,
            typical_tokens,
            matrices: &[],
            tokens: &[],
            fused: Fused::default(),
            origin: Token::zeroed(),
        }
    }

    pub fn has_dense_float_input(&self) -> bool {
        self.input_type == Type::F32 && self.input_stride == size_of::<f32>()
    }

    pub fn mean_tokens(&self) -> usize {
        self.tokens.len().div_ceil(self.matrices.len())
    }

    pub fn input_row(&self, token: &Token) -> View {
        let (shape, strides) = ([self.depth, 1, 1, 1], [self.input_stride, 0, 0, 0]);
        // SAFETY: the row is part of a view that the product was made from.
        unsafe { View::new(token.input().cast_mut(), self.input_type, shape, strides) }
    }

    /// A token's own memory if that holds plain floats, and otherwise its values in `room`. `spare` is the prologue's.
    pub fn input_floats<'a>(&self, isa: Isa, token: &'a Token, room: &'a mut [f32], spare: &mut [f32]) -> &'a [f32] {
        let start = token.input().cast::<f32>();
        if let Some(chain) = self.fused.prologue {
            chain.produce(isa, (token.input - self.origin.input) / size_of::<f32>(), room, spare);
            return room;
        }
        if self.has_dense_float_input() && start.is_aligned() {
            // SAFETY: the row is dense `f32`, and nothing writes while the input is read.
            return unsafe { std::slice::from_raw_parts(start, self.depth) };
        }
        self.input_row(token).read_row(isa, [0; 3], room);
        room
    }
}
