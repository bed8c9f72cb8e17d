//! The ops, and the kernel that runs each.

mod binary;
mod check;
mod conv;
mod copy;
mod custom;
mod deepseek;
mod depthwise;
mod direct_conv;
#[cfg(test)]
mod exactness;
mod fill;
mod gather;
mod indexed_attention;
pub(crate) mod lanes;
mod linear;
mod norm;
mod optimizer;
mod pad;
mod patches;
mod picked_rows;
mod picks;
mod reduce;
mod replay;
mod resize;
pub mod retired;
mod rope;
pub(crate) mod softmax;
mod sort;
#[cfg(test)]
mod tests;
mod tiles;
mod unary;
mod window;

pub use crate::attention::Params as Attention;
pub use binary::Binary;
pub(crate) use check::operands as check;
pub use copy::Patch;
pub(crate) use copy::copy;
pub use custom::Custom;
pub use fill::Triangle;
pub(crate) use gather::check_choices;
pub use norm::Norm;
pub use pad::Edge;
pub use picked_rows::add_picked;
pub use resize::Filter;
pub use rope::{Rope, RopeMode};
pub use softmax::SoftMax;
pub(crate) use unary::softplus;
pub use unary::{Gate, Unary};
pub use window::{Pooling, Window};

use crate::work::Work;
use crate::{Node, Result, View, matmul, recurrent};
use std::array;
use std::time::{Duration, Instant};

/// An op with its parameters. Its operands are the node's, and its kernel says what they mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    MulMat,
    MulMatId,
    /// An id may be -1, for a row of zeros.
    MulMatIdOrZero,
    Hadamard,
    OuterProduct,
    SolveTriangular,
    FlashAttention(Attention),

    Binary(Binary),
    AddId,
    /// An id may be -1, to add nothing.
    AddIdOrNothing,
    Unary(Unary),
    Glu {
        gate: Gate,
        swapped: bool,
    },
    Norm {
        norm: Norm,
        eps: f32,
    },
    GroupNorm {
        groups: usize,
        eps: f32,
    },
    SoftMax(SoftMax),
    Rope(Rope),

    Copy,
    Concat {
        dim: usize,
    },
    Repeat,
    Patch(Patch),
    Pad {
        shift: [isize; 4],
        edge: Edge,
    },
    GetRows,
    SetRows,

    Fill(f32),
    Arange {
        start: f32,
        step: f32,
    },
    Diagonal,
    Triangle(Triangle),
    TimestepEmbedding {
        dims: usize,
        max_period: f32,
    },

    Sum,
    SumRows,
    Mean,
    CumulativeSum,
    CountEqual,
    Argmax,
    Argsort {
        descending: bool,
    },

    Im2Col(Window),
    Col2Im {
        window: Window,
        size: [usize; 2],
    },
    Conv {
        window: Window,
        channels: usize,
    },
    DepthwiseConv(Window),
    TransposedConv(Window),
    Pool {
        pooling: Pooling,
        window: Window,
        size: [usize; 2],
    },
    Resize {
        filter: Filter,
        align_corners: bool,
    },
    CutTiles,
    JoinTiles {
        side: usize,
    },
    RelativePositions,
    AddRelativePositions,

    CausalConv,
    SelectiveScan,
    Rwkv6,
    Rwkv7,
    GatedLinearAttention {
        scale: f32,
    },
    GatedDeltaNet {
        oldest_first: bool,
    },
    ReplayingDeltaNet {
        keeps_replayed: bool,
    },
    MixingMatrix {
        eps: f32,
        rounds: usize,
    },
    MergeStreams,
    MergeGatedStreams {
        scale: f32,
    },
    SpreadStreams,
    IndexKeys,
    KeepPicks,

    SiluBack,
    SigmoidBack,
    RmsNormBack {
        eps: f32,
    },
    SoftMaxBack {
        scale: f32,
    },
    RepeatBack,
    GetRowsBack,
    PoolBack {
        pooling: Pooling,
        window: Window,
        size: [usize; 2],
    },
    CrossEntropy,
    CrossEntropyBack,
    /// These two write their operands, and not only their result.
    AdamW,
    Sgd,

    /// It takes this long, and changes nothing.
    Wait(Duration),
    Retired(retired::Linked),
    /// It may read and write anything.
    Custom(Custom),
}

impl Op {
    /// Whether it is a matrix product, with experts or without.
    #[inline]
    pub(crate) fn is_product(&self) -> bool {
        matches!(self, Op::MulMat | Op::MulMatId | Op::MulMatIdOrZero)
    }
}

fn sources<const N: usize>(node: Node<'_>) -> [&View; N] {
    array::from_fn(|index| node.source(index))
}

pub(crate) fn run(work: &Work, node: Node) -> Result {
    check::operands(node)?;
    let (src, optional, dst) = (|index| node.source(index), |index| node.optional_source(index), node.dst);
    match *node.op {
        Op::MulMat => matmul::mul_mat(work, src(0), src(1), dst),
        Op::MulMatId => {
            check_choices(src(2), src(0).shape()[2])?;
            matmul::mul_mat_id(work, src(0), src(1), src(2), dst)
        }
        Op::MulMatIdOrZero => matmul::mul_mat_id(work, src(0), src(1), src(2), dst),
        Op::Hadamard => linear::hadamard(work, src(0), src(1), dst),
        Op::OuterProduct => linear::outer_product(work, src(0), src(1), dst),
        Op::SolveTriangular => linear::solve_triangular(work, src(0), src(1), dst),
        Op::FlashAttention(params) => indexed_attention::attend(work, params, node),

        Op::Binary(op) => binary::binary(work, op, src(0), src(1), dst),
        Op::AddId => {
            check_choices(src(2), src(1).shape()[1])?;
            picked_rows::add_id(work, src(0), src(1), src(2), dst)
        }
        Op::AddIdOrNothing => {
            gather::check_optional_choices(src(2), src(1).shape()[1])?;
            picked_rows::add_id(work, src(0), src(1), src(2), dst)
        }
        Op::Unary(op) => unary::unary(work, op, src(0), dst),
        Op::Glu { gate, swapped } => unary::glu(work, gate, swapped, src(0), optional(1), dst),
        Op::Norm { norm, eps } => norm::norm(work, norm, eps, src(0), dst),
        Op::GroupNorm { groups, eps } => norm::group_norm(work, groups, eps, src(0), dst),
        Op::SoftMax(params) => softmax::soft_max(work, params, src(0), optional(1), optional(2), dst),
        Op::Rope(ref params) => rope::rope(work, params, src(0), src(1), optional(2), dst),

        Op::Copy => copy(work, src(0), dst),
        Op::Concat { dim } => copy::concat(work, dim, src(0), src(1), dst),
        Op::Repeat => copy::repeat(work, src(0), dst),
        Op::Patch(patch) => copy::patch(work, patch, src(0), src(1), dst),
        Op::Pad { shift, edge } => pad::pad(work, shift, edge, src(0), dst),
        Op::GetRows => gather::get_rows(work, src(0), src(1), dst),
        Op::SetRows => gather::set_rows(work, src(0), src(1), dst),

        Op::Fill(value) => fill::fill(work, value, dst),
        Op::Arange { start, step } => fill::arange(work, start, step, dst),
        Op::Diagonal => fill::diagonal(work, src(0), dst),
        Op::Triangle(triangle) => fill::triangle(work, triangle, src(0), dst),
        Op::TimestepEmbedding { dims, max_period } => fill::timestep_embedding(work, dims, max_period, src(0), dst),

        Op::Sum => reduce::sum(work, src(0), dst),
        Op::SumRows => reduce::sum_rows(work, 1, src(0), dst),
        Op::Mean => reduce::sum_rows(work, src(0).row_len(), src(0), dst),
        Op::CumulativeSum => reduce::cumulative_sum(work, src(0), dst),
        Op::CountEqual => reduce::count_equal(work, src(0), src(1), dst),
        Op::Argmax => reduce::argmax(work, src(0), dst),
        Op::Argsort { descending } => sort::argsort(work, descending, src(0), dst),

        Op::Im2Col(window) => conv::im2col(work, window, src(0), src(1), dst),
        Op::Col2Im { window, size } => conv::col2im(work, window, size, src(0), dst),
        Op::Conv { window, channels } => conv::conv(work, window, channels, src(0), src(1), dst),
        Op::DepthwiseConv(window) => depthwise::depthwise_conv(work, window, src(0), src(1), dst),
        Op::TransposedConv(window) => conv::transposed_conv(work, window, src(0), src(1), dst),
        Op::Pool { pooling, window, size } => window::pool(work, pooling, window, size, src(0), dst),
        Op::Resize { filter, align_corners } => resize::resize(work, filter, align_corners, src(0), dst),
        Op::CutTiles => tiles::cut(work, src(0), dst),
        Op::JoinTiles { side } => tiles::join(work, side, src(0), dst),
        Op::RelativePositions => tiles::relative_positions(work, src(0), dst),
        Op::AddRelativePositions => tiles::add_relative_positions(work, src(0), src(1), src(2), dst),

        Op::CausalConv => recurrent::causal_conv(work, src(0), src(1), dst),
        Op::SelectiveScan | Op::Rwkv6 | Op::Rwkv7 | Op::GatedLinearAttention { .. } | Op::GatedDeltaNet { .. } => {
            recurrent::run(work, node, None)
        }
        Op::ReplayingDeltaNet { keeps_replayed } => replay::delta_net(work, keeps_replayed, sources(node), dst),
        Op::MixingMatrix { eps, rounds } => deepseek::mixing_matrix(work, eps, rounds, sources(node), dst),
        Op::MergeStreams => deepseek::merge_streams(work, src(0), src(1), dst),
        Op::MergeGatedStreams { scale } => deepseek::merge_gated_streams(work, scale, src(0), src(1), dst),
        Op::SpreadStreams => deepseek::spread_streams(work, sources(node), optional(3), dst),
        Op::IndexKeys => deepseek::index_keys(work, sources(node), dst),
        Op::KeepPicks => picks::keep_picks(work, src(0), src(1), [2, 3, 4].map(optional), dst),

        Op::SiluBack => unary::silu_back(work, src(0), src(1), dst),
        Op::SigmoidBack => unary::sigmoid_back(work, src(0), src(1), dst),
        Op::RmsNormBack { eps } => norm::rms_norm_back(work, eps, src(0), src(1), dst),
        Op::SoftMaxBack { scale } => softmax::soft_max_back(work, scale, src(0), src(1), dst),
        Op::RepeatBack => reduce::repeat_back(work, src(0), dst),
        Op::GetRowsBack => gather::get_rows_back(work, src(0), src(1), dst),
        Op::PoolBack { pooling, window, size } => window::pool_back(work, pooling, window, size, src(0), src(1), dst),
        Op::CrossEntropy => softmax::cross_entropy(work, src(0), src(1), dst),
        Op::CrossEntropyBack => softmax::cross_entropy_back(work, src(0), src(1), src(2), dst),
        Op::AdamW => optimizer::adamw(work, sources(node)),
        Op::Sgd => optimizer::sgd(work, sources(node)),

        Op::Wait(time) => {
            // It stands for a busy device in tests of scheduling, and a sleep could be far longer than asked.
            let start = Instant::now();
            while start.elapsed() < time {
                std::hint::spin_loop();
            }
            Ok(())
        }
        Op::Retired(ref op) => op.run(work, node),
        Op::Custom(custom) => custom.run(work),
    }
}
