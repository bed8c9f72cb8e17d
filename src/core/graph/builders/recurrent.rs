//! Layers that carry a state from token to token, and the hyper-connections that carry several from layer to layer.
//!
//! A recurrent op's result holds its outputs and then its new states.

use super::node::Node;
use super::prelude::*;

params! {
    /// How many of the last states to keep, or 0 in the releases that do not record it.
    Snapshots for SsmScan | GatedDeltaNet { count: i32 }
    /// How many tokens each sequence may replay, and whether the result has the state after those.
    Replay for GatedDeltaNet { snapshots: i32, pending: i32, keeps_replayed: i32 }
    LinearAttention for GatedLinearAttn { scale: f32 }
    StreamMixing for Dsv4HcComb { eps: f32, iterations: i32 }
    StreamMerge for Dsv4HcPre { scale: f32, is_gated: i32 }
}

/// Whether a head's vector is a row. In early releases it is a row or a column of a matrix.
pub const PACKED_HEADS: bool = cfg!(wkv6_packed_heads);
/// Whether a selective scan is Mamba 2's, with heads, and not the first Mamba's.
pub const SCAN_HAS_HEADS: bool = cfg!(ssm_scan_heads);
/// Whether the gated delta rule is told how many states to keep. Before, that showed in the shape of its state.
pub const DELTA_NET_COUNTS_SNAPSHOTS: bool = cfg!(delta_net_snapshots);

/// The length of a head's vector, the heads and the tokens.
pub fn heads_shape(input: Tensor) -> [i64; 3] {
    let [n0, n1, n2, n3] = input.shape();
    if PACKED_HEADS { [n0, n1, n2] } else { [n0 * n1, n2, n3] }
}

impl Node {
    /// Ends an op whose `inputs` have a vector for each head and token, and whose state is a matrix for each head.
    fn linear_attention(self, inputs: &[Tensor], state: Tensor) -> Tensor {
        let ([head_len, heads, tokens], sequences) = (heads_shape(inputs[0]), state.dim(1));
        self.needs_contiguous()
            .needs(inputs.iter().all(|&x| heads_shape(x) == [head_len, heads, tokens]), "inputs of one shape")
            .needs(state.element_count() == head_len * head_len * heads * sequences, "a square state for each head")
            .result(Type::F32, [head_len * heads, tokens + head_len * sequences, 1, 1])
    }

    fn needs_snapshots(self, count: i64) -> Node {
        self.needs((1..=i32::MAX.into()).contains(&count), format_args!("a count of states to keep, not {count}"))
    }
}

/// The operands of a selective scan, in the letters of the Mamba papers.
#[derive(Clone, Copy)]
pub struct Scan {
    pub states: Tensor,
    pub x: Tensor,
    pub dt: Tensor,
    pub a: Tensor,
    pub b: Tensor,
    pub c: Tensor,
}

impl Context {
    pub fn ssm_conv(self, input: Tensor, kernel: Tensor) -> Tensor {
        let [len, channels, sequences, batches] = input.shape();
        self.node(Op::SsmConv, [input, kernel])
            .needs(batches == 1, "an input of three dimensions")
            .needs(kernel.is_matrix() && kernel.dim(1) == channels, "a filter for each channel")
            .result(Type::F32, [channels, len - kernel.dim(0) + 1, sequences, 1])
    }

    /// The first Mamba's scan, which has no heads, and a state for each sequence.
    fn scan_channels(self, Scan { states, x, dt, a, b, c }: Scan) -> Tensor {
        let ([channels, tokens, sequences, _], state_len) = (x.shape(), states.dim(0));
        self.node(Op::SsmScan, [states, x, dt, a, b, c])
            .needs([states, x, dt, a].iter().all(|input| input.is_contiguous()), "contiguous states, x, dt and A")
            .needs(b.has_contiguous_rows() && c.has_contiguous_rows(), "B and C with contiguous rows")
            .needs(states.shape() == [state_len, channels, sequences, 1], "a state for each channel")
            .needs(dt.same_shape(x) && x.dim(3) == 1, "a dt for each channel and token")
            .needs(b.same_shape(c) && b.shape() == [state_len, tokens, sequences, 1], "B and C for each token")
            .needs(a.shape() == [state_len, channels, 1, 1], "a row of A for each channel")
            .result(Type::F32, [x.element_count() + states.element_count(), 1, 1, 1])
    }

    /// `ids` has each sequence's index into the states, in the releases whose scan has heads.
    /// `snapshots` is how many of the last states to keep, in the releases that record it.
    pub fn ssm_scan(self, scan: Scan, ids: Option<Tensor>, snapshots: Option<i64>) -> Tensor {
        if !SCAN_HAS_HEADS {
            return self.scan_channels(scan);
        }
        let (Scan { states, x, dt, a, b, c }, ids) = (scan, ids.expect("a scan with heads is given its ids"));
        let ([head_len, heads, tokens, sequences], state_len) = (x.shape(), states.dim(0));
        let kept = snapshots.unwrap_or(1);
        let has_packed_planes = |input: &Tensor| {
            let element = input.ty().block_bytes();
            input.strides()[..2] == [element, element * input.dim(0) as usize]
        };
        self.node(Op::SsmScan, [states, x, dt, a, b, c, ids])
            .needs_snapshots(kept)
            .needs([states, dt, a].iter().all(|input| input.is_contiguous()), "contiguous states, dt and A")
            .needs([x, b, c].iter().all(has_packed_planes), "x, B and C that are contiguous for each token")
            .needs(states.shape()[1..3] == [head_len, heads], "a state for each element of each head")
            .needs(dt.shape() == [heads, tokens, sequences, 1], "a dt for each head and token")
            .needs(b.same_shape(c) && b.shape() == [state_len, b.dim(1), tokens, sequences], "B and C for each token")
            .needs(a.shape()[1..] == [heads, 1, 1], "a row of A for each head")
            .needs(a.dim(0) == 1 || a.dim(0) == state_len, "one decay for each head, or for each element of its state")
            .needs(a.dim(0) == 1 || kept == 1, "one decay for each head to keep several states")
            .needs(ids.ty() == Type::I32 && ids.shape() == [sequences, 1, 1, 1], "an i32 id for each sequence")
            .with(params::Snapshots { count: snapshots.unwrap_or(0) as i32 })
            .result(Type::F32, [x.element_count() + kept * state_len * head_len * heads * sequences, 1, 1, 1])
    }

    pub fn rwkv_wkv6(self, [k, v, r]: [Tensor; 3], first: Tensor, decay: Tensor, state: Tensor) -> Tensor {
        self.node(Op::RwkvWkv6, [k, v, r, first, decay, state]).linear_attention(&[k, v, r, decay], state)
    }

    /// `inputs` are r, w, k, v, a and b.
    pub fn rwkv_wkv7(self, inputs: [Tensor; 6], state: Tensor) -> Tensor {
        self.node(Op::RwkvWkv7, inputs.into_iter().chain([state])).linear_attention(&inputs, state)
    }

    /// `inputs` are k, v, q and the gate.
    pub fn gated_linear_attention(self, inputs: [Tensor; 4], state: Tensor, scale: f32) -> Tensor {
        let node = self.node(Op::GatedLinearAttn, inputs.into_iter().chain([state]));
        node.with(params::LinearAttention { scale }).linear_attention(&inputs, state)
    }

    pub fn gated_delta_net(
        self,
        [q, k, v]: [Tensor; 3],
        gate: Tensor,
        beta: Tensor,
        state: Tensor,
        snapshots: Option<i64>,
    ) -> Tensor {
        let [head_len, heads, tokens, sequences] = v.shape();
        let state_len = head_len * head_len * heads;
        let (kept, state_fits) = match snapshots {
            Some(kept) => (kept, state.shape() == [head_len, head_len, heads, sequences]),
            // The state has room for as many as are to be kept.
            None if state.element_count() == state_len * sequences => (1, true),
            None => (state.dim(1), state.shape() == [state_len, state.dim(1), sequences, 1]),
        };
        self.node(Op::GatedDeltaNet, [q, k, v, gate, beta, state])
            .needs_f32()
            .needs_snapshots(kept)
            .needs([q, k, v].iter().all(|x| x.has_contiguous_rows()), "queries, keys and values with contiguous rows")
            .needs([gate, beta, state].iter().all(|x| x.is_contiguous()), "a contiguous gate, beta and state")
            .needs(gate.dim(0) == 1 || gate.dim(0) == head_len, "a gate for each head, or for each of its elements")
            .needs(beta.dim(0) == 1, "one beta for each head")
            .needs(state_fits, "a square state for each head")
            .with(params::Snapshots { count: snapshots.unwrap_or(0) as i32 })
            .result(Type::F32, [head_len * heads, (tokens + kept * head_len) * sequences, 1, 1])
    }

    /// Has the result of `gated_delta_net` first take in some pending tokens, of which `counts` says how many.
    ///
    /// `gates` has the gates of all the pending tokens, and then their betas.
    pub fn replay_before(self, net: Tensor, [k, v, gates, counts]: [Tensor; 4], keeps_replayed: bool) -> Tensor {
        let [[key_len, key_heads, ..], [len, heads, _, sequences], [gate_len, ..]] =
            [1, 2, 3].map(|slot| net.source(slot).map_or([0; 4], Tensor::shape));
        let pending = k.dim(2);
        let is = |x: Tensor, shape| x.ty() == Type::F32 && x.strides()[0] == size_of::<f32>() && x.shape() == shape;
        let has_counts = counts.ty() == Type::I32 && counts.is_contiguous() && counts.element_count() == sequences;
        self.node(Op::GatedDeltaNet, net.sources().chain([k, v, gates, counts]))
            .needs(is(k, [key_len, key_heads, pending, sequences]), "pending f32 keys like the others")
            .needs(is(v, [len, heads, pending, sequences]), "an f32 value for each pending token")
            .needs(is(gates, [gate_len, heads, 2 * pending, sequences]), "an f32 gate and beta for each pending token")
            .needs(has_counts, "an i32 count for each sequence")
            .with(params::Replay { snapshots: 1, pending: pending as i32, keeps_replayed: keeps_replayed.into() })
            .onto(net)
    }

    /// For each token, the doubly stochastic matrix that mixes its residual streams.
    pub fn stream_mixing(self, mixes: Tensor, scale: Tensor, base: Tensor, eps: f32, iterations: i32) -> Tensor {
        const STREAMS: i64 = 4;
        // A weight into the layer and one out of it for each stream, then the matrix.
        const MIXES: i64 = STREAMS * (2 + STREAMS);
        self.node(Op::Dsv4HcComb, [mixes, scale, base])
            .needs_f32()
            .needs(iterations > 0, "at least one iteration")
            .needs(mixes.is_matrix() && mixes.dim(0) == MIXES, "24 mixes for each token")
            .needs(scale.is_vector() && scale.dim(0) >= 3, "three scales")
            .needs(base.shape() == [MIXES, 1, 1, 1], "a base for each mix")
            .with(params::StreamMixing { eps, iterations })
            .result(Type::F32, [STREAMS, STREAMS, mixes.dim(1), 1])
    }

    /// With a `gate_scale`, each element has a weight, which goes through a sigmoid.
    pub fn merge_streams(self, x: Tensor, weights: Tensor, gate_scale: Option<f32>) -> Tensor {
        let [len, streams, tokens, batches] = x.shape();
        let weights_shape = if gate_scale.is_some() { x.shape() } else { [streams, tokens, 1, 1] };
        let params = params::StreamMerge { scale: gate_scale.unwrap_or(1.0), is_gated: gate_scale.is_some().into() };
        self.node(Op::Dsv4HcPre, [x, weights])
            .needs_f32()
            .needs(streams > 0 && batches == 1, "streams for one batch of tokens")
            .needs(weights.shape() == weights_shape, "weights for each stream and token")
            .with(if cfg!(gated_stream_merge) { params } else { Zeroable::zeroed() })
            .result(Type::F32, [len, tokens, 1, 1])
    }

    pub fn update_streams(self, x: Tensor, residual: Tensor, weights: Tensor, mixing: Option<Tensor>) -> Tensor {
        let [len, streams, tokens, batches] = residual.shape();
        self.node(Op::Dsv4HcPost, [Some(x), Some(residual), Some(weights), mixing])
            .needs_f32()
            .needs(streams > 0 && batches == 1, "streams for one batch of tokens")
            .needs(x.shape() == [len, tokens, 1, 1], "an output for each token")
            .needs(weights.shape() == [streams, tokens, 1, 1], "a weight for each stream and token")
            .needs(mixing.is_none_or(|x| x.shape() == [streams, streams, tokens, 1]), "a mixing matrix for each token")
            .like(residual, Placement::New)
    }
}
