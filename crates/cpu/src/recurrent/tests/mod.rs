mod conv;
mod exactness;
mod layers;

use crate::ops::Op;
use crate::testing::{Random, Tensor, run};
use crate::{Isa, Node, View};
use rggml_quant::Type::{F32, I32};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Mamba1,
    Mamba2,
    Delta,
    DeltaWithElementGates,
    Rwkv6,
    Rwkv7,
    GatedAttention,
}

const KINDS: [Kind; 7] = {
    use Kind::*;
    [Mamba1, Mamba2, Delta, DeltaWithElementGates, Rwkv6, Rwkv7, GatedAttention]
};

/// A node's operands, which have gaps between their rows.
struct Case {
    op: Op,
    operands: Vec<Tensor>,
    sources: Vec<Option<View>>,
    /// Elements, heads, tokens and sequences.
    shape: [usize; 4],
    depth: usize,
    kept: usize,
}

impl Case {
    /// The logarithms of the decays lie between `-strength` and 0, or for Mamba about there. `heads` is even.
    fn new(kind: Kind, shape @ [len, heads, tokens, sequences]: [usize; 4], strength: f32) -> Case {
        let mut random = Random(7);
        let mut make = |shape: [usize; 4], map: &dyn Fn(f32) -> f32| {
            let padded = [shape[0] + 3, shape[1], shape[2], shape[3]];
            Tensor::from_fn(F32, padded, |_| map(random.float())).cropped(shape)
        };
        let is_mamba = matches!(kind, Kind::Mamba1 | Kind::Mamba2);
        let depth = if is_mamba { 48 } else { len };
        let (any, unit) = (&|x| x, &|x| x * (3.0 / depth as f32).sqrt());
        let (log, factor) = (&|x: f32| -strength * x.abs(), &|x: f32| (-strength * x.abs()).exp());
        let (flat, gates) = ([len, heads, tokens * sequences, 1], [1, heads, tokens, sequences]);
        let state = Tensor::random(F32, [depth, len, heads, sequences], 1);
        let (op, operands) = match kind {
            Kind::Mamba1 | Kind::Mamba2 => {
                let (rates, groups) = (if kind == Kind::Mamba1 { depth } else { 1 }, [depth, 2, tokens, sequences]);
                let (x, steps) = (make(shape, any), make([heads, tokens, sequences, 1], &|x| 4.0 * x - 1.0));
                let (a, b, c) = (make([rates, heads, 1, 1], log), make(groups, any), make(groups, any));
                (Op::SelectiveScan, vec![state, x, steps, a, b, c])
            }
            Kind::Delta | Kind::DeltaWithElementGates => {
                let (query, key) = (make([len, 2, tokens, 1], any), make([len, 2, tokens, sequences], unit));
                let (value, gate) = (make(shape, any), make(if kind == Kind::Delta { gates } else { shape }, log));
                let beta = make(gates, &f32::abs);
                (Op::GatedDeltaNet { oldest_first: false }, vec![query, key, value, gate, beta, state])
            }
            Kind::Rwkv6 => {
                let [key, value, receptance] = [(); 3].map(|()| make(flat, any));
                (Op::Rwkv6, vec![key, value, receptance, make([len, heads, 1, 1], any), make(flat, factor), state])
            }
            Kind::Rwkv7 => {
                let [receptance, key, value] = [(); 3].map(|()| make(flat, any));
                let [a, b] = [(); 2].map(|()| make(flat, &|x| 0.5 * unit(x)));
                (Op::Rwkv7, vec![receptance, make(flat, factor), key, value, a, b, state])
            }
            Kind::GatedAttention => {
                let [key, value, query] = [(); 3].map(|()| make(flat, any));
                (Op::GatedLinearAttention { scale: 0.3 }, vec![key, value, query, make(flat, factor), state])
            }
        };
        let sources = operands.iter().map(|operand| Some(*operand.view())).collect();
        Case { op, operands, sources, shape, depth, kept: 1 }
    }

    fn set_ids(&mut self, ids: &[i32]) {
        let mut tensor = Tensor::garbage(I32, [ids.len(), 1, 1, 1]);
        tensor.row_bytes([0; 3]).copy_from_slice(bytemuck::cast_slice(ids));
        self.sources.push(Some(*tensor.view()));
        self.operands.push(tensor);
    }

    fn result_shape(&self) -> [usize; 4] {
        let [len, heads, tokens, sequences] = self.shape;
        [len * heads * sequences * (tokens + self.kept * self.depth), 1, 1, 1]
    }

    fn node<'a>(&'a self, dst: &'a View) -> Node<'a> {
        Node { op: &self.op, dst, sources: &self.sources }
    }

    fn result(&self, isa: Isa, threads: usize, use_reference: bool) -> Vec<f32> {
        let dst = Tensor::garbage(F32, self.result_shape());
        run(isa, threads, use_reference, |work| super::run(work, self.node(dst.view()), None)).unwrap();
        dst.values()
    }
}
