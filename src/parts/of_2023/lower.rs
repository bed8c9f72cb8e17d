//! From a C node to a typed one, for the ops that stayed the same through 2023.

use crate::core::cpu::lower::{self as later, Refusal, with};
use crate::core::graph::Tensor;
use crate::core::graph::builders::{Frequencies, params::AttentionBack, yarn_range};
use crate::front::abi;
use crate::front::graph::{Rotary, params};
use rggml_cpu::ops::retired::{Form, Retired, Rotation};
use rggml_cpu::ops::*;

pub fn op(node: Tensor) -> Result<Op, Refusal> {
    use abi::Op as C;
    Ok(match node.op() {
        C::FlashAttn => {
            with(node, |params::Attention { is_causal }| Retired::Attention { causal: is_causal != 0 }.into())
        }
        C::FlashAttnBack => {
            with(node, |AttentionBack { is_causal }| Retired::AttentionBack { causal: is_causal != 0 }.into())
        }
        C::FlashFf => Retired::FeedForward.into(),
        C::Rope | C::RopeBack => rope(node),
        C::Scale if node.source(1).is_some() => Op::Binary(Binary::Mul),
        _ => later::op(node)?,
    })
}

fn rope(node: Tensor) -> Op {
    const HALVES: i32 = 2;
    const GLM: i32 = 4;
    let Rotary { rotated_len, mode, context, frequencies, xpos_base, xpos_down, .. } = Rotary::of(node);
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
        ramp: yarn_range(rotated_len, trained_context, base, [beta_fast, beta_slow], true),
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
        (rope, (xpos_base != 0.0).then_some(Form::Xpos { period: if xpos_down != 0 { -xpos_base } else { xpos_base } }))
    };
    form.map_or(Op::Rope(rope), |form| Retired::Rotation(Rotation::new(form, rope)).into())
}
