//! Layers that are a few matrix products.

use crate::matmul::mul_mat;
use crate::ops::binary::binary;
use crate::ops::unary::unary;
use crate::ops::{Binary, Unary};
use crate::rows::{SLAB, Stage, cut};
use crate::work::Work;
use crate::{Error, Result, View};
use rggml_quant::Type;

/// Multiplies each token by the one of `experts` that its row of `ids` names.
pub fn experts(work: &Work, column: usize, [ids, tokens]: [&View; 2], experts: &[Option<View>], dst: &View) -> Result {
    let (count, choice) = (tokens.shape()[1], |token| ids.choice([column, token, 0], experts.len()));
    let mut start = 0;
    while start < count {
        let chosen = choice(start)?;
        let end = (start..count).find(|&token| choice(token) != Ok(chosen)).unwrap_or(count);
        let expert = experts[chosen].as_ref().ok_or(Error::Unsupported("an expert is missing"))?;
        mul_mat(work, expert, &tokens.narrowed(1, start..end), &dst.narrowed(1, start..end))?;
        start = end;
    }
    Ok(())
}

/// Two linear layers with GELU between them.
pub fn feed_forward(work: &Work, [src, up, up_bias, down, down_bias]: [&View; 5], dst: &View) -> Result {
    let ([_, tokens, planes, batches], width) = (src.shape(), up.shape()[1]);
    cut(tokens, (SLAB / (width * planes * batches).max(1)).max(1)).try_for_each(|tokens| {
        let (stage, out) = (Stage::new(work, dst), dst.narrowed(1, tokens.clone()));
        let hidden = stage.tensor(Type::F32, [width, tokens.len(), planes, batches])?;
        mul_mat(work, up, &src.narrowed(1, tokens), &hidden)?;
        binary(work, Binary::Add, &hidden, up_bias, &hidden)?;
        unary(work, Unary::Gelu, &hidden, &hidden)?;
        mul_mat(work, down, &hidden, &out)?;
        binary(work, Binary::Add, &out, down_bias, &out)
    })
}
