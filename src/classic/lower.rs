//! From a C node to a typed one, for the ops and parameters that later releases lack.

use super::graph::Rotary;
use crate::abi::{self, Type};
use crate::cpu::lower::{self as later, Refusal, window};
use crate::graph::Tensor;
use crate::graph::builders::{Frequencies, yarn_range};
use rggml_cpu::ops::retired::{Form, Retired, Rotation};
use rggml_cpu::ops::*;

pub fn op(node: Tensor) -> Result<Op, Refusal> {
    use abi::Op as C;
    let size = |index| usize::try_from(node.param_i32(index)).map_err(|_| "a size is negative");
    let causal = node.param_i32(0) != 0;
    later::check_blocks(node)?;
    Ok(match node.op() {
        C::Alibi => Retired::Alibi { heads: size(1)?, max_bias: node.param_f32(2) }.into(),
        C::Concat => Op::Concat { dim: 2 },
        C::Conv1dStage0 => Op::Im2Col(window(node, 1, [Some(0), Some(1), Some(2)])),
        C::Conv2dStage0 => Op::Im2Col(window(node, 2, [Some(0), Some(2), Some(4)])),
        C::Conv1dStage1 | C::Conv2dStage1 | C::MulMat => Op::MulMat,
        C::FlashAttn => Retired::Attention { causal }.into(),
        C::FlashAttnBack => Retired::AttentionBack { causal }.into(),
        C::FlashFf => Retired::FeedForward.into(),
        C::GroupNorm => Op::GroupNorm { groups: size(0)?, eps: 1e-6 },
        C::MulMatId => Retired::Experts { column: size(0)? }.into(),
        C::Rope | C::RopeBack => rope(node),
        C::Scale if cfg!(scale_tensor) => Op::Binary(Binary::Mul),
        C::SoftMax if cfg!(bare_soft_max) => Op::SoftMax(SoftMax { scale: 1.0, max_bias: 0.0 }),
        _ => later::op(node)?,
    })
}

/// The factor of a node that scales, unless the graph has still to compute it.
pub fn known_factor(node: Tensor) -> Option<f32> {
    let is_constant = |factor: &Tensor| !factor.is_computed() && !factor.data().is_null() && factor.ty() == Type::F32;
    match node.op() {
        abi::Op::Scale if cfg!(scale_tensor) => Some(node.source(1).filter(is_constant)?.element([0; 4]) as f32),
        abi::Op::Scale => Some(node.param_f32(0)),
        _ => None,
    }
}

fn rope(node: Tensor) -> Op {
    const HALVES: i32 = 2;
    const GLM: i32 = 4;
    let Rotary { rotated_len, mode, context, frequencies, xpos_base, xpos_down } = Rotary::of(node);
    let Frequencies { trained_context, base, scale, ext_factor, attn_factor, beta_fast, beta_slow } = frequencies;
    let (dims, row_len) = (rotated_len.max(0) as usize, node.dim(0) as usize);
    let plain = Rope {
        mode: RopeMode::Halves,
        dims,
        offset: 0,
        frequency_base: base,
        frequency_scale: 1.0,
        magnitude: 1.0,
        extrapolation: 0.0,
        ramp: [0.0; 2],
        backwards: node.op() == abi::Op::RopeBack,
    };
    let scaled = Rope {
        frequency_scale: scale,
        magnitude: attn_factor,
        extrapolation: ext_factor,
        ramp: yarn_range(rotated_len, trained_context, base, beta_fast, beta_slow),
        ..plain
    };
    let (rope, form) = if mode & GLM != 0 {
        (plain, Some(Form::Glm { limit: context.saturating_sub(2) }))
    } else if mode & HALVES != 0 {
        (scaled, (cfg!(rope_in_blocks) && row_len >= 2 * dims).then_some(Form::Blocks))
    } else {
        // The whole row turns, with the frequencies that `dims` elements would have.
        let frequency_base = base.powf(row_len as f32 / dims as f32);
        let rope = Rope { mode: RopeMode::Neighbours, dims: row_len, frequency_base, ..scaled };
        (rope, (xpos_base != 0.0).then_some(Form::Xpos { period: if xpos_down { -xpos_base } else { xpos_base } }))
    };
    form.map_or(Op::Rope(rope), |form| Retired::Rotation(Rotation::new(form, rope)).into())
}
