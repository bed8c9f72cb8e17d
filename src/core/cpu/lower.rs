//! From a C node to a typed one.  A front end lowers the ops that it describes otherwise, and leaves the rest to this.

use super::custom::custom;
use super::operands;
use crate::core::abi::{self, *};
use crate::core::graph::builders::{
    self, DELTA_NET_COUNTS_SNAPSHOTS, Frequencies, GRADIENT_FIRST, params as p, scale_mode, yarn_range,
};
use crate::core::graph::{Params, Tensor};
use rggml_cpu::ops::{Op, *};
use std::array;
use std::time::Duration;

/// Why the CPU cannot compute a node.
pub type Refusal = &'static str;

const NO_KERNEL: Refusal = "the CPU has no kernel for this op";

/// Refuses the views of quantised types that the kernels cannot tell from whole rows.
pub fn check_blocks(node: Tensor) -> Result<(), Refusal> {
    match node.sources().any(operands::runs_across_blocks) {
        true => Err("a view cuts through the blocks of a quantised type"),
        false => Ok(()),
    }
}

pub fn size(value: i32) -> Result<usize, Refusal> {
    usize::try_from(value).map_err(|_| "a size is negative")
}

/// What `lower` makes of the parameters, whose type its pattern names.
pub fn with<P: Params, T>(node: Tensor, lower: impl FnOnce(P) -> T) -> T {
    lower(node.params())
}

/// The op that computes `node`, which is no view.
pub fn op(node: Tensor) -> Result<Op, Refusal> {
    use abi::Op as C;
    let source = |index: usize| operands::in_order(node)[index].ok_or("an operand is missing");
    let quantises = || Ok(node.ty().needs_importance() && source(0)?.ty() != node.ty());
    check_blocks(node)?;
    Ok(match node.op() {
        C::MulMat if node.params::<p::MulMat>().hint == GGML_HINT_SRC0_IS_HADAMARD => Op::Hadamard,
        C::MulMat => Op::MulMat,
        C::MulMatId if cfg!(optional_ids) => Op::MulMatIdOrZero,
        C::MulMatId => Op::MulMatId,
        C::OutProd => Op::OuterProduct,
        C::SolveTri => Op::SolveTriangular,
        C::FlashAttnExt => with(node, |p::Attention { scale, max_bias, softcap, .. }| {
            Op::FlashAttention(Attention { scale, max_bias, softcap })
        }),

        C::Dup | C::Cpy | C::SetRows if quantises()? => {
            return Err("the type cannot be made without an importance matrix");
        }
        C::Add | C::Add1 => Op::Binary(Binary::Add),
        C::Sub => Op::Binary(Binary::Sub),
        C::Mul => Op::Binary(Binary::Mul),
        C::Div => Op::Binary(Binary::Div),
        C::AddId if cfg!(optional_ids) => Op::AddIdOrNothing,
        C::AddId => Op::AddId,
        C::Sqr => Op::Unary(Unary::Square),
        C::Sqrt => Op::Unary(Unary::Sqrt),
        C::Log => Op::Unary(Unary::Log),
        C::Sin => Op::Unary(Unary::Sin),
        C::Cos => Op::Unary(Unary::Cos),
        C::Scale => with(node, |p::Scale { factor, bias }| Op::Unary(Unary::Scale { factor, bias })),
        C::Clamp => with(node, |p::Clamp { min, max }| Op::Unary(Unary::Clamp { min, max })),
        C::LeakyRelu => with(node, |p::LeakyRelu { slope }| Op::Unary(Unary::LeakyRelu { slope })),
        C::Unary => Op::Unary(unary(node, node.unary_op())?),
        C::Glu => glu(node)?,

        C::Norm => with(node, |p::Norm { eps }| Op::Norm { norm: Norm::Standard, eps }),
        C::RmsNorm => with(node, |p::Norm { eps }| Op::Norm { norm: Norm::Rms, eps }),
        C::L2Norm => with(node, |p::Norm { eps }| Op::Norm { norm: Norm::L2, eps }),
        C::GroupNorm => with(node, |p::GroupNorm { groups, eps }| Ok(Op::GroupNorm { groups: size(groups)?, eps }))?,
        C::SoftMax => with(node, |p::SoftMax { scale, max_bias }| Op::SoftMax(SoftMax { scale, max_bias })),
        C::Rope | C::RopeBack => Op::Rope(rope(node)?),

        C::Dup | C::Cpy | C::Cont => Op::Copy,
        C::Concat => Op::Concat { dim: size(node.params::<p::Concat>().dim)? },
        C::Repeat => Op::Repeat,
        C::Acc | C::Set => {
            let p::Patch { strides, offset, .. } = node.params();
            let bytes = |len: i32| len as u32 as usize;
            Op::Patch(Patch { offset: bytes(offset), strides: strides.map(bytes), adds: node.op() == C::Acc })
        }
        C::Pad => {
            let p::Pad { margins, is_circular } = node.params();
            pad(margins.map(|[before, _]| before), if is_circular != 0 { Edge::Wrap } else { Edge::Zero })
        }
        C::PadReflect1d => with(node, |p::PadReflect { margins }| pad([margins[0], 0, 0, 0], Edge::Reflect)),
        C::Roll => with(node, |p::Roll { shifts }| pad(shifts, Edge::Wrap)),
        C::GetRows => Op::GetRows,
        C::SetRows => Op::SetRows,

        C::Fill => with(node, |p::Fill { value }| Op::Fill(value)),
        C::Arange => with(node, |p::Arange { start, step, .. }| Op::Arange { start, step }),
        C::Diag => Op::Diagonal,
        C::DiagMaskInf | C::DiagMaskZero => {
            let fill = if node.op() == C::DiagMaskInf { f32::NEG_INFINITY } else { 0.0 };
            Op::Triangle(Triangle { shift: size(node.params::<p::DiagMask>().past)? + 1, keeps_left: true, fill })
        }
        C::Tri => {
            let part = node.params::<p::Tri>().triangle.checked().ok_or("the kind of triangle is unknown")?;
            let shift = usize::from(matches!(part, TriType::LowerDiag | TriType::Upper));
            Op::Triangle(Triangle { shift, keeps_left: matches!(part, TriType::Lower | TriType::LowerDiag), fill: 0.0 })
        }
        C::TimestepEmbedding => {
            let p::TimestepEmbedding { len, max_period } = node.params();
            Op::TimestepEmbedding { dims: size(len)?, max_period: max_period as f32 }
        }

        C::Sum => Op::Sum,
        C::SumRows => Op::SumRows,
        C::Mean => Op::Mean,
        C::Cumsum => Op::CumulativeSum,
        C::CountEqual => Op::CountEqual,
        C::Argmax => Op::Argmax,
        C::Argsort => with(node, |p::Argsort { order }| Op::Argsort { descending: order == GGML_SORT_ORDER_DESC }),
        C::TopK => Op::Argsort { descending: true },

        C::Im2col => Op::Im2Col(patch_window(node.params())),
        C::Im2col3d => Op::Im2Col(node.params::<p::Im2col3d>().window.into()),
        C::Im2colBack => {
            let [width, height, ..] = source(1)?.shape().map(|len| len as usize);
            Op::Col2Im { window: patch_window(node.params()), size: [width, height] }
        }
        C::Col2im1d => {
            let p::Col2im1d { stride, channels, padding } = node.params();
            Op::Col2Im {
                window: undilated([stride], [padding]),
                size: [source(0)?.dim(0) as usize / size(channels)?.max(1), 1],
            }
        }
        C::Conv2d => {
            Op::Conv { window: node.params::<p::Conv2d>().window.into(), channels: source(1)?.dim(2) as usize }
        }
        C::Conv3d => {
            let p::Conv3d { window, channels, .. } = node.params();
            Op::Conv { window: window.into(), channels: size(channels)? }
        }
        C::Conv2dDw => Op::DepthwiseConv(node.params::<p::Conv2d>().window.into()),
        C::ConvTranspose1d => Op::TransposedConv(undilated(node.params::<p::ConvTranspose1d>().window.stride, [0])),
        C::ConvTranspose2d => Op::TransposedConv(undilated([node.params::<p::ConvTranspose2d>().stride; 2], [0; 2])),
        C::Pool1d => pool::<1>(node, Pooling::MeanOfPixels)?,
        C::Pool2d | C::Pool2dBack => pool::<2>(node, Pooling::MeanOfWindow)?,
        C::Upscale => resize(node.params())?,
        C::WinPart => Op::CutTiles,
        C::WinUnpart => Op::JoinTiles { side: size(node.params::<p::WinUnpart>().side)? },
        C::GetRelPos => Op::RelativePositions,
        C::AddRelPos => Op::AddRelativePositions,

        C::SsmConv => Op::CausalConv,
        // How many earlier states to keep is a parameter in some releases, and shows in the result's size in all.
        C::SsmScan => Op::SelectiveScan,
        C::GatedDeltaNet if source(6).is_ok() => {
            with(node, |p::Replay { keeps_replayed, .. }| Op::ReplayingDeltaNet { keeps_replayed: keeps_replayed != 0 })
        }
        C::GatedDeltaNet => Op::GatedDeltaNet { oldest_first: !DELTA_NET_COUNTS_SNAPSHOTS },
        C::RwkvWkv6 => Op::Rwkv6,
        C::RwkvWkv7 => Op::Rwkv7,
        C::GatedLinearAttn => with(node, |p::LinearAttention { scale }| Op::GatedLinearAttention { scale }),
        C::Dsv4HcComb => {
            let p::StreamMixing { eps, iterations } = node.params();
            Op::MixingMatrix { eps, rounds: size(iterations)? }
        }
        C::Dsv4HcPre => match node.params() {
            p::StreamMerge { is_gated: 0, .. } => Op::MergeStreams,
            p::StreamMerge { scale, .. } => Op::MergeGatedStreams { scale },
        },
        C::Dsv4HcPost => Op::SpreadStreams,
        C::LightningIndexer => Op::IndexKeys,
        C::TopKMask => Op::KeepPicks,

        C::SiluBack => Op::SiluBack,
        C::SigmoidBack => Op::SigmoidBack,
        C::RmsNormBack => with(node, |p::Norm { eps }| Op::RmsNormBack { eps }),
        // The mask and its slopes are only added, so they do not enter the gradient.
        C::SoftMaxBack => {
            Op::SoftMaxBack { scale: if GRADIENT_FIRST { node.params::<p::SoftMax>().scale } else { 1.0 } }
        }
        C::RepeatBack => Op::RepeatBack,
        C::GetRowsBack => Op::GetRowsBack,
        C::CrossEntropyLoss => Op::CrossEntropy,
        C::CrossEntropyLossBack => Op::CrossEntropyBack,
        C::OptStepAdamw => Op::AdamW,
        C::OptStepSgd => Op::Sgd,

        C::Sleep => Op::Wait(Duration::from_micros(size(node.params::<p::Sleep>().microseconds)? as u64)),
        op if p::Custom::OPS.contains(&op) => Op::Custom(custom(node)?),
        _ => return Err(NO_KERNEL),
    })
}

pub fn unary(node: Tensor, function: UnaryOp) -> Result<Unary, Refusal> {
    Ok(match function {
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
        UnaryOp::Leaky => Unary::LeakyRelu { slope: 0.1 },
        UnaryOp::Xielu => {
            let p::Unary { alpha_n, alpha_p, beta, eps, .. } = node.params();
            Unary::Xielu { alpha_n, alpha_p, beta, eps }
        }
        // An imported release may have more.
        #[allow(unreachable_patterns)]
        _ => return Err(NO_KERNEL),
    })
}

fn glu(node: Tensor) -> Result<Op, Refusal> {
    let p::Glu { is_swapped, alpha, limit, .. } = node.params();
    let gate = match node.glu_op() {
        GluOp::Reglu => Gate::Plain(Unary::Relu),
        GluOp::Geglu => Gate::Plain(Unary::Gelu),
        GluOp::GegluErf => Gate::Plain(Unary::GeluErf),
        GluOp::GegluQuick => Gate::Plain(Unary::GeluQuick),
        GluOp::Swiglu => Gate::Plain(Unary::Silu),
        GluOp::SwigluOai => Gate::Limited { alpha, limit, bias: 1.0 },
        GluOp::SwigluClamp => Gate::Limited { alpha: 1.0, limit, bias: 0.0 },
        #[allow(unreachable_patterns)]
        _ => return Err(NO_KERNEL),
    };
    Ok(Op::Glu { gate, swapped: is_swapped != 0 })
}

fn pad(shift: [i32; GGML_MAX_DIMS], edge: Edge) -> Op {
    Op::Pad { shift: shift.map(|len| len as isize), edge }
}

fn rope(node: Tensor) -> Result<Rope, Refusal> {
    let p::Rope { rotated_len, mode, frequencies, sections, offset, .. } = node.params();
    let Frequencies { trained_context, base, scale, ext_factor, attn_factor, beta_fast, beta_slow } = frequencies;
    let size = |len: i32| len.max(0) as usize;
    let sections = sections.map(size);
    let ramp = || yarn_range(rotated_len, trained_context, base, [beta_fast, beta_slow], node.rounds_yarn_range());
    Ok(Rope {
        mode: match mode as usize {
            GGML_ROPE_TYPE_NORMAL => RopeMode::Neighbours,
            GGML_ROPE_TYPE_NEOX => RopeMode::Halves,
            GGML_ROPE_TYPE_MROPE => RopeMode::Sections(sections),
            GGML_ROPE_TYPE_IMROPE => RopeMode::InterleavedSections(sections),
            GGML_ROPE_TYPE_VISION => RopeMode::Vision(sections),
            _ => return Err("the mode of rotation is unknown"),
        },
        dims: size(rotated_len),
        offset: if cfg!(rope_set_offset) { size(offset) } else { 0 },
        frequency_base: base,
        frequency_scale: scale,
        magnitude: attn_factor,
        extrapolation: ext_factor,
        ramp: if ext_factor == 0.0 { [0.0; 2] } else { ramp() },
        backwards: node.op() == abi::Op::RopeBack,
    })
}

impl<const N: usize> From<builders::Window<N>> for Window {
    fn from(builders::Window { stride, padding, dilation }: builders::Window<N>) -> Window {
        let fill = |values: [i32; N], unused| array::from_fn(|axis| values.get(axis).copied().unwrap_or(unused));
        Window { rank: N, stride: fill(stride, 1), padding: fill(padding, 0), dilation: fill(dilation, 1) }
    }
}

fn undilated<const N: usize>(stride: [i32; N], padding: [i32; N]) -> Window {
    builders::Window { stride, padding, dilation: [1; N] }.into()
}

fn patch_window(p::Im2col { window, is_2d }: p::Im2col) -> Window {
    let [stride, padding, dilation] = [window.stride, window.padding, window.dilation].map(|[first, _]| [first]);
    if is_2d == 1 { window.into() } else { builders::Window { stride, padding, dilation }.into() }
}

fn pool<const N: usize>(node: Tensor, mean: Pooling) -> Result<Op, Refusal> {
    let p::Pool::<N> { op, size: lengths, stride, padding } = node.params();
    let pooling = match op.checked().ok_or("the kind of pooling is unknown")? {
        PoolOp::Max => Pooling::Max,
        PoolOp::Avg => mean,
    };
    let (window, size) = (undilated(stride, padding), [size(lengths[0])?, size(*lengths.get(1).unwrap_or(&1))?]);
    let is_forward = node.op() != abi::Op::Pool2dBack;
    Ok(if is_forward { Op::Pool { pooling, window, size } } else { Op::PoolBack { pooling, window, size } })
}

fn resize(p::Upscale { mode }: p::Upscale) -> Result<Op, Refusal> {
    let filter = match scale_mode(mode).ok_or("the mode of scaling is unknown")? {
        ScaleMode::Nearest => Filter::Nearest,
        ScaleMode::Bilinear if mode & GGML_SCALE_FLAG_ANTIALIAS.0 != 0 => Filter::Antialiased,
        ScaleMode::Bilinear => Filter::Linear,
        ScaleMode::Bicubic => Filter::Cubic,
    };
    Ok(Op::Resize { filter, align_corners: mode & GGML_SCALE_FLAG_ALIGN_CORNERS.0 != 0 })
}
