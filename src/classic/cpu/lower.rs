//! From a C node to a typed one, for the ops and parameters that later releases lack.

use crate::classic::abi;
use crate::classic::graph::{params, soft_max_scale};
use crate::core::cpu::lower::{Refusal, check_blocks, size};
use crate::core::graph::Tensor;
use crate::core::graph::builders::params::GroupNorm;
use rggml_cpu::ops::retired::Retired;
use rggml_cpu::ops::*;

pub fn op(node: Tensor) -> Result<Op, Refusal> {
    use abi::Op as C;
    check_blocks(node)?;
    Ok(match node.op() {
        C::Alibi => {
            let params::Alibi { heads, max_bias, .. } = node.params();
            Retired::Alibi { heads: size(heads)?, max_bias }.into()
        }
        C::Concat => Op::Concat { dim: 2 },
        C::Conv1dStage0 => Op::Im2Col(node.params::<params::Unfold1d>().window.into()),
        C::Conv2dStage0 => Op::Im2Col(node.params::<params::Unfold2d>().window.into()),
        C::Conv1dStage1 | C::Conv2dStage1 | C::MulMat => Op::MulMat,
        C::GroupNorm => Op::GroupNorm { groups: size(node.params::<GroupNorm>().groups)?, eps: 1e-6 },
        C::MulMatId => Retired::Experts { column: size(node.params::<params::Experts>().column)? }.into(),
        C::SoftMax => Op::SoftMax(SoftMax { scale: soft_max_scale(node), max_bias: 0.0 }),
        _ => super::lower_of_2023::op(node)?,
    })
}
