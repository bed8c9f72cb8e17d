//! Position embeddings.

use super::prelude::*;

params! {
    /// `past` is retired, and 0. So is `is_ramp_exact` in the releases that always round YaRN's range.
    Rope for Rope | RopeBack {
        past: i32, rotated_len: i32, mode: i32, is_ramp_exact: i32,
        frequencies: Frequencies, sections: [i32; GGML_MROPE_SECTIONS], offset: i32,
    }
    TimestepEmbedding for TimestepEmbedding { len: i32, max_period: i32 }
}

/// How fast each pair of elements turns, and how YaRN stretches that.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Frequencies {
    pub trained_context: i32,
    pub base: f32,
    pub scale: f32,
    pub ext_factor: f32,
    pub attn_factor: f32,
    pub beta_fast: f32,
    pub beta_slow: f32,
}

impl Frequencies {
    pub const PLAIN: Frequencies = Frequencies::new(0, [10000.0, 1.0, 0.0, 1.0, 0.0, 0.0]);

    /// From the numbers in the order that C passes them.
    pub const fn new(trained_context: i32, numbers: [f32; 6]) -> Frequencies {
        let [base, scale, ext_factor, attn_factor, beta_fast, beta_slow] = numbers;
        Frequencies { trained_context, base, scale, ext_factor, attn_factor, beta_fast, beta_slow }
    }
}

/// A rotary embedding.
#[derive(Clone, Copy)]
pub struct Rope {
    pub positions: Tensor,
    /// A divisor for each pair's frequency.
    pub factors: Option<Tensor>,
    pub rotated_len: i32,
    pub mode: i32,
    /// How many pairs follow each of a token's positions, in the modes that have several.
    pub sections: [i32; GGML_MROPE_SECTIONS],
    pub frequencies: Frequencies,
}

impl Rope {
    pub fn new(
        positions: Tensor,
        factors: Option<Tensor>,
        rotated_len: i32,
        mode: i32,
        frequencies: Frequencies,
    ) -> Rope {
        Rope { positions, factors, rotated_len, mode, sections: Default::default(), frequencies }
    }
}

impl Context {
    /// `Rope` or `RopeBack`.
    pub fn rope(self, op: Op, a: Tensor, rope: Rope, placement: Placement) -> Tensor {
        let Rope { positions, factors, rotated_len, mode, sections, frequencies } = rope;
        let has_sections = mode & GGML_ROPE_TYPE_MROPE as i32 != 0;
        let position_count = a.dim(2) * if has_sections { GGML_MROPE_SECTIONS as i64 } else { 1 };
        let sections = if has_sections { sections } else { Default::default() };
        let pairs = i64::from(rotated_len / 2);
        self.node(op, [Some(a), Some(positions), factors])
            .needs(mode & 1 == 0, format_args!("an even mode, not {mode}"))
            .needs(
                positions.ty() == Type::I32 && positions.shape() == [position_count, 1, 1, 1],
                format_args!("a vector of {position_count} i32 positions"),
            )
            .needs(factors.is_none_or(|x| x.ty() == Type::F32 && x.dim(0) >= pairs), "an f32 factor for each pair")
            .with(params::Rope { rotated_len, mode, frequencies, sections, ..Zeroable::zeroed() })
            .like(a, placement)
    }

    /// Turns `grad` back through the angles of `forward`.
    pub fn undo_rope(self, grad: Tensor, forward: Tensor) -> Tensor {
        let sources = [Some(grad), forward.source(1), forward.source(2)];
        self.node(Op::RopeBack, sources).with(forward.params::<params::Rope>()).like(grad, Placement::New)
    }

    pub fn timestep_embedding(self, timesteps: Tensor, len: i32, max_period: i32) -> Tensor {
        let node = self.node(Op::TimestepEmbedding, [timesteps]).with(params::TimestepEmbedding { len, max_period });
        let width = i64::from(len) + if cfg!(timestep_odd_width) { 0 } else { i64::from(len % 2) };
        node.result(Type::F32, [width, timesteps.dim(0), 1, 1])
    }
}

impl Tensor {
    fn rope_params(self) -> params::Rope {
        require!(matches!(self.op(), Op::Rope | Op::RopeBack), "{self} must be the result of ROPE, not {}", self.op());
        self.params()
    }

    /// Whether YaRN's range is widened to whole pairs.
    pub fn rounds_yarn_range(self) -> bool {
        !cfg!(rope_truncate) || self.rope_params().is_ramp_exact == 0
    }

    pub fn set_rounds_yarn_range(self, rounds: bool) {
        let changed = params::Rope { is_ramp_exact: (!rounds).into(), ..self.rope_params() };
        self.update_params(|params| *params = changed);
    }

    pub fn set_rope_offset(self, offset: i32) {
        let mode = self.rope_params().mode;
        require!(offset >= 0, "ROPE {self} cannot have the offset {offset}");
        require!(mode != GGML_ROPE_TYPE_VISION as i32, "ROPE {self} has no offset in vision mode");
        self.update_params(|params: &mut params::Rope| params.offset = offset);
    }
}

/// The first and last of the pairs that turn between `fast` and `slow` times over the trained context.
pub fn yarn_range(rotated_len: i32, trained_context: i32, base: f32, [fast, slow]: [f32; 2], rounds: bool) -> [f32; 2] {
    let len = rotated_len as f32;
    let pair = |turns: f32| len * (trained_context as f32 / (turns * std::f32::consts::TAU)).ln() / (2.0 * base.ln());
    let [first, last] = if rounds { [pair(fast).floor(), pair(slow).ceil()] } else { [pair(fast), pair(slow)] };
    [first.max(0.0), last.min(len - 1.0)]
}
