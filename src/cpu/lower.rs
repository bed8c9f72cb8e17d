//! From a C node to a typed one. Only this file knows how `op_params` are laid out, and how releases differ in that.

use super::custom::custom;
use super::operands;
use crate::abi::{self, *};
use crate::graph::Tensor;
use crate::graph::builders::{scale_mode, yarn_range};
use rggml_cpu::ops::{Op, *};
use std::array;

/// Why the CPU cannot compute a node.
pub type Refusal = &'static str;

/// Refuses the views of quantised types that the kernels cannot tell from whole rows.
pub fn check_blocks(node: Tensor) -> Result<(), Refusal> {
    match node.sources().any(operands::runs_across_blocks) {
        true => Err("a view cuts through the blocks of a quantised type"),
        false => Ok(()),
    }
}

/// The op that computes `node`, which is no view.
pub fn op(node: Tensor) -> Result<Op, Refusal> {
    use abi::Op as C;
    let (int, float) = (|index| node.param_i32(index), |index| node.param_f32(index));
    let size = |index| usize::try_from(int(index)).map_err(|_| "a size is negative");
    let source = |index: usize| operands::in_order(node)[index].ok_or("an operand is missing");
    let quantises = || Ok(node.ty().needs_importance() && source(0)?.ty() != node.ty());
    check_blocks(node)?;
    Ok(match node.op() {
        C::MulMat if int(1) == GGML_HINT_SRC0_IS_HADAMARD.0 => Op::Hadamard,
        C::MulMat => Op::MulMat,
        C::MulMatId => Op::MulMatId,
        C::OutProd => Op::OuterProduct,
        C::SolveTri => Op::SolveTriangular,
        C::FlashAttnExt => Op::FlashAttention(Attention { scale: float(0), max_bias: float(1), softcap: float(2) }),

        C::Dup | C::Cpy | C::SetRows if quantises()? => {
            return Err("the type cannot be made without an importance matrix");
        }
        C::Add | C::Add1 => Op::Binary(Binary::Add),
        C::Sub => Op::Binary(Binary::Sub),
        C::Mul => Op::Binary(Binary::Mul),
        C::Div => Op::Binary(Binary::Div),
        C::AddId => Op::AddId,
        C::Sqr => Op::Unary(Unary::Square),
        C::Sqrt => Op::Unary(Unary::Sqrt),
        C::Log => Op::Unary(Unary::Log),
        C::Sin => Op::Unary(Unary::Sin),
        C::Cos => Op::Unary(Unary::Cos),
        C::Scale => Op::Unary(Unary::Scale { factor: float(0), bias: float(1) }),
        C::Clamp => Op::Unary(Unary::Clamp { min: float(0), max: float(1) }),
        C::LeakyRelu => Op::Unary(Unary::LeakyRelu { slope: float(0) }),
        C::Unary => Op::Unary(unary(node)),
        C::Glu => Op::Glu { gate: gate(node), swapped: int(1) != 0 },
        C::Norm => Op::Norm { norm: Norm::Standard, eps: float(0) },
        C::RmsNorm => Op::Norm { norm: Norm::Rms, eps: float(0) },
        C::L2Norm => Op::Norm { norm: Norm::L2, eps: float(0) },
        C::GroupNorm => Op::GroupNorm { groups: size(0)?, eps: float(1) },
        C::SoftMax => Op::SoftMax(SoftMax { scale: float(0), max_bias: float(1) }),
        C::Rope | C::RopeBack => Op::Rope(rope(node)?),

        C::Dup | C::Cpy | C::Cont => Op::Copy,
        C::Concat => Op::Concat { dim: size(0)? },
        C::Repeat => Op::Repeat,
        C::Acc | C::Set => {
            let [row, plane, batch, offset] = array::from_fn(|index| int(index) as u32 as usize);
            Op::Patch(Patch { offset, strides: [row, plane, batch], adds: node.op() == C::Acc })
        }
        C::Pad => {
            let edge = if int(8) != 0 { Edge::Wrap } else { Edge::Zero };
            Op::Pad { shift: array::from_fn(|dim| int(2 * dim) as isize), edge }
        }
        C::PadReflect1d => Op::Pad { shift: [int(0) as isize, 0, 0, 0], edge: Edge::Reflect },
        C::Roll => Op::Pad { shift: array::from_fn(|dim| int(dim) as isize), edge: Edge::Wrap },
        C::GetRows => Op::GetRows,
        C::SetRows => Op::SetRows,

        C::Fill => Op::Fill(float(0)),
        C::Arange => Op::Arange { start: float(0), step: float(2) },
        C::Diag => Op::Diagonal,
        C::DiagMaskInf => Op::Triangle(Triangle { shift: size(0)? + 1, keeps_left: true, fill: f32::NEG_INFINITY }),
        C::DiagMaskZero => Op::Triangle(Triangle { shift: size(0)? + 1, keeps_left: true, fill: 0.0 }),
        C::Tri => {
            let part = ggml_tri_type(int(0)).checked().ok_or("the kind of triangle is unknown")?;
            let shift = usize::from(matches!(part, TriType::LowerDiag | TriType::Upper));
            Op::Triangle(Triangle { shift, keeps_left: matches!(part, TriType::Lower | TriType::LowerDiag), fill: 0.0 })
        }
        C::TimestepEmbedding => Op::TimestepEmbedding { dims: size(0)?, max_period: int(1) as f32 },

        C::Sum => Op::Sum,
        C::SumRows => Op::SumRows,
        C::Mean => Op::Mean,
        C::Cumsum => Op::CumulativeSum,
        C::CountEqual => Op::CountEqual,
        C::Argmax => Op::Argmax,
        C::Argsort => Op::Argsort { descending: int(0) == GGML_SORT_ORDER_DESC.0 },
        C::TopK => Op::Argsort { descending: true },

        C::Im2col => Op::Im2Col(window(node, 1 + usize::from(int(6) == 1), [Some(0), Some(2), Some(4)])),
        C::Im2col3d => Op::Im2Col(window(node, 3, [Some(0), Some(3), Some(6)])),
        C::Im2colBack => Op::Col2Im {
            window: window(node, 1 + usize::from(int(6) == 1), [Some(0), Some(2), Some(4)]),
            size: [source(1)?.dim(0) as usize, source(1)?.dim(1) as usize],
        },
        C::Col2im1d => Op::Col2Im {
            window: window(node, 1, [Some(0), Some(2), None]),
            size: [source(0)?.dim(0) as usize / size(1)?.max(1), 1],
        },
        C::Conv2d => {
            Op::Conv { window: window(node, 2, [Some(0), Some(2), Some(4)]), channels: source(1)?.dim(2) as usize }
        }
        C::Conv3d => Op::Conv { window: window(node, 3, [Some(0), Some(3), Some(6)]), channels: size(9)? },
        C::Conv2dDw => Op::DepthwiseConv(window(node, 2, [Some(0), Some(2), Some(4)])),
        C::ConvTranspose1d => Op::TransposedConv(window(node, 1, [Some(0), None, None])),
        C::ConvTranspose2d => Op::TransposedConv(Window { rank: 2, stride: [int(0), int(0), 1], ..Window::UNIT }),
        C::Pool1d => Op::Pool {
            pooling: pooling(node, Pooling::MeanOfPixels)?,
            window: window(node, 1, [Some(2), Some(3), None]),
            size: [size(1)?, 1],
        },
        C::Pool2d | C::Pool2dBack => {
            let (pooling, size) = (pooling(node, Pooling::MeanOfWindow)?, [size(1)?, size(2)?]);
            let window = window(node, 2, [Some(3), Some(5), None]);
            if node.op() == C::Pool2d {
                Op::Pool { pooling, window, size }
            } else {
                Op::PoolBack { pooling, window, size }
            }
        }
        C::Upscale => resize(int(0))?,
        C::WinPart => Op::CutTiles,
        C::WinUnpart => Op::JoinTiles { side: size(0)? },
        C::GetRelPos => Op::RelativePositions,
        C::AddRelPos => Op::AddRelativePositions,

        C::SsmConv => Op::CausalConv,
        // How many earlier states to keep is a parameter in some releases, and shows in the result's size in all.
        C::SsmScan => Op::SelectiveScan,
        C::GatedDeltaNet => Op::GatedDeltaNet { oldest_first: !cfg!(delta_net_snapshots) },
        C::RwkvWkv6 => Op::Rwkv6,
        C::RwkvWkv7 => Op::Rwkv7,
        C::GatedLinearAttn => Op::GatedLinearAttention { scale: float(0) },
        C::Dsv4HcComb => Op::MixingMatrix { eps: float(0), rounds: size(1)? },
        C::Dsv4HcPre if int(1) != 0 => Op::MergeGatedStreams { scale: float(0) },
        C::Dsv4HcPre => Op::MergeStreams,
        C::Dsv4HcPost => Op::SpreadStreams,
        C::LightningIndexer => Op::IndexKeys,
        C::TopKMask => Op::KeepPicks,

        C::SiluBack => Op::SiluBack,
        C::RmsNormBack => Op::RmsNormBack { eps: float(0) },
        // The mask and its slopes are only added, so they do not enter the gradient.
        C::SoftMaxBack => Op::SoftMaxBack { scale: if cfg!(gradient_first) { float(0) } else { 1.0 } },
        C::RepeatBack => Op::RepeatBack,
        C::GetRowsBack => Op::GetRowsBack,
        C::CrossEntropyLoss => Op::CrossEntropy,
        C::CrossEntropyLossBack => Op::CrossEntropyBack,
        C::OptStepAdamw => Op::AdamW,
        C::OptStepSgd => Op::Sgd,

        C::MapCustom1 | C::MapCustom2 | C::MapCustom3 | C::Custom => Op::Custom(custom(node)?),
        C::MapUnary | C::MapBinary | C::MapCustom1F32 | C::MapCustom2F32 | C::MapCustom3F32 => {
            Op::Custom(custom(node)?)
        }
        C::FlashAttnBack => return Err("ggml has retired this op"),
        C::None | C::Reshape | C::View | C::Permute | C::Transpose => return Err("there is nothing to compute"),
        #[cfg(classic)]
        _ => return Err("no function builds this op"),
    })
}

fn unary(node: Tensor) -> Unary {
    match node.unary_op() {
        UnaryOp::Abs => Unary::Abs,
        UnaryOp::Sgn => Unary::Sign,
        UnaryOp::Neg => Unary::Neg,
        UnaryOp::Step => Unary::Step,
        UnaryOp::Tanh => Unary::Tanh,
        UnaryOp::Elu => Unary::Elu,
        UnaryOp::Relu => Unary::Relu,
        UnaryOp::Sigmoid => Unary::Sigmoid,
        UnaryOp::Gelu => Unary::Gelu,
        UnaryOp::GeluQuick => Unary::GeluQuick,
        UnaryOp::GeluErf => Unary::GeluErf,
        UnaryOp::Silu => Unary::Silu,
        UnaryOp::Hardswish => Unary::HardSwish,
        UnaryOp::Hardsigmoid => Unary::HardSigmoid,
        UnaryOp::Exp => Unary::Exp,
        UnaryOp::Expm1 => Unary::Expm1,
        UnaryOp::Softplus => Unary::Softplus,
        UnaryOp::Floor => Unary::Floor,
        UnaryOp::Ceil => Unary::Ceil,
        UnaryOp::Round => Unary::Round,
        UnaryOp::Trunc => Unary::Trunc,
        #[cfg(classic)]
        UnaryOp::Leaky => Unary::LeakyRelu { slope: 0.1 },
        UnaryOp::Xielu => {
            let [alpha_n, alpha_p, beta, eps] = [1, 2, 3, 4].map(|index| node.param_f32(index));
            Unary::Xielu { alpha_n, alpha_p, beta, eps }
        }
    }
}

fn gate(node: Tensor) -> Gate {
    match node.glu_op() {
        GluOp::Reglu => Gate::Plain(Unary::Relu),
        GluOp::Geglu => Gate::Plain(Unary::Gelu),
        GluOp::GegluErf => Gate::Plain(Unary::GeluErf),
        GluOp::GegluQuick => Gate::Plain(Unary::GeluQuick),
        GluOp::Swiglu => Gate::Plain(Unary::Silu),
        GluOp::SwigluOai => Gate::Limited { alpha: node.param_f32(2), limit: node.param_f32(3), bias: 1.0 },
        GluOp::SwigluClamp => Gate::Limited { alpha: 1.0, limit: node.param_f32(3), bias: 0.0 },
    }
}

fn rope(node: Tensor) -> Result<Rope, Refusal> {
    let size = |index| node.param_i32(index).max(0) as usize;
    let sections = array::from_fn(|axis| size(11 + axis));
    let [frequency_base, frequency_scale, extrapolation, magnitude, fast, slow] =
        array::from_fn(|i| node.param_f32(5 + i));
    let ramp = || yarn_range(node.param_i32(1), node.param_i32(4), frequency_base, fast, slow);
    Ok(Rope {
        mode: match node.param_i32(2) as usize {
            GGML_ROPE_TYPE_NORMAL => RopeMode::Neighbours,
            GGML_ROPE_TYPE_NEOX => RopeMode::Halves,
            GGML_ROPE_TYPE_MROPE => RopeMode::Sections(sections),
            GGML_ROPE_TYPE_IMROPE => RopeMode::InterleavedSections(sections),
            GGML_ROPE_TYPE_VISION => RopeMode::Vision(sections),
            _ => return Err("the mode of rotation is unknown"),
        },
        dims: size(1),
        offset: if cfg!(rope_set_offset) { size(15) } else { 0 },
        frequency_base,
        frequency_scale,
        magnitude,
        extrapolation,
        ramp: if extrapolation == 0.0 { [0.0; 2] } else { ramp() },
        backwards: node.op() == abi::Op::RopeBack,
    })
}

/// The arguments say where the strides, paddings and dilations start among the parameters, if the op has them.
pub fn window(node: Tensor, rank: usize, [stride, padding, dilation]: [Option<usize>; 3]) -> Window {
    let read = |start: Option<usize>, default| {
        array::from_fn(|axis| start.filter(|_| axis < rank).map_or(default, |start| node.param_i32(start + axis)))
    };
    Window { rank, stride: read(stride, 1), padding: read(padding, 0), dilation: read(dilation, 1) }
}

fn pooling(node: Tensor, mean: Pooling) -> Result<Pooling, Refusal> {
    match ggml_op_pool(node.param_i32(0)).checked().ok_or("the kind of pooling is unknown")? {
        PoolOp::Max => Ok(Pooling::Max),
        PoolOp::Avg => Ok(mean),
    }
}

fn resize(mode: i32) -> Result<Op, Refusal> {
    let filter = match scale_mode(mode).ok_or("the mode of scaling is unknown")? {
        ScaleMode::Nearest => Filter::Nearest,
        ScaleMode::Bilinear if mode & GGML_SCALE_FLAG_ANTIALIAS.0 != 0 => Filter::Antialiased,
        ScaleMode::Bilinear => Filter::Linear,
        ScaleMode::Bicubic => Filter::Cubic,
    };
    Ok(Op::Resize { filter, align_corners: mode & GGML_SCALE_FLAG_ALIGN_CORNERS.0 != 0 })
}
