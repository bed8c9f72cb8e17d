//! Ops that ggml has given up, made of the kernels that remain.

mod attention;
mod layers;
mod rotation;

pub use rotation::{Form, Rotation};

use super::{Op, sources};
use crate::work::Work;
use crate::{Node, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retired {
    Alibi {
        heads: usize,
        max_bias: f32,
    },
    Attention {
        causal: bool,
    },
    AttentionBack {
        causal: bool,
    },
    /// Each token's expert is in this column of the first operand.
    Experts {
        column: usize,
    },
    FeedForward,
    Rotation(Rotation),
}

/// An op that brings its kernels with it, so that a library which never makes one holds none of them.
#[derive(Clone, Copy, Debug)]
pub struct Linked {
    op: Retired,
    kernel: fn(&Retired, &Work, Node) -> Result,
}

impl From<Retired> for Op {
    fn from(op: Retired) -> Op {
        Op::Retired(Linked { op, kernel: run })
    }
}

impl PartialEq for Linked {
    fn eq(&self, other: &Linked) -> bool {
        self.op == other.op
    }
}

impl Linked {
    pub(super) fn run(&self, work: &Work, node: Node) -> Result {
        (self.kernel)(&self.op, work, node)
    }
}

fn run(op: &Retired, work: &Work, node: Node) -> Result {
    let dst = node.dst;
    match *op {
        Retired::Alibi { heads, max_bias } => attention::alibi(work, heads, max_bias, node.source(0), dst),
        Retired::Attention { causal } => attention::attend(work, causal, sources(node), dst),
        Retired::AttentionBack { causal } => attention::attend_back(work, causal, sources(node), dst),
        Retired::Experts { column } => layers::experts(work, column, sources(node), &node.sources[2..], dst),
        Retired::FeedForward => layers::feed_forward(work, sources(node), dst),
        Retired::Rotation(rotation) => rotation.run(work, node.source(0), node.source(1), dst),
    }
}
