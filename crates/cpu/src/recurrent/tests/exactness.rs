//! The tuned kernels against the recurrence in `f64`. The plain kernels, which round where ggml's do, set the bar.

use super::{Case, KINDS, Kind};
use crate::Isa;

/// Every output and then every final state, for one sequence.
fn exact(kind: Kind, case: &Case) -> Vec<f64> {
    let ([len, heads, tokens, _], depth) = (case.shape, case.depth);
    let operands: Vec<Vec<f64>> =
        case.operands.iter().map(|x| x.values().into_iter().map(f64::from).collect()).collect();
    let mut states = operands[crate::recurrent::state_slot(&case.op).unwrap()].clone();
    let mut outputs = Vec::new();
    for (token, head) in (0..tokens).flat_map(|token| (0..heads).map(move |head| (token, head))) {
        // Operands with one head, token or element repeat it.
        let of_head = |slot: usize, head: usize, i: usize| {
            let [len, heads, tokens, _] = case.operands[slot].view().shape();
            operands[slot][(token % tokens * heads + head % heads) * len + i % len]
        };
        let at = |slot, i| of_head(slot, head, i);
        for j in 0..len {
            let is_turned = matches!(kind, Kind::Rwkv6 | Kind::GatedAttention);
            let place = |i| head * len * depth + if is_turned { i * len + j } else { j * depth + i };
            let recalled: f64 = match kind {
                Kind::Rwkv7 => (0..depth).map(|i| states[place(i)] * at(4, i)).sum(),
                Kind::Delta | Kind::DeltaWithElementGates => {
                    (0..depth).map(|i| states[place(i)] * at(3, i).exp() * at(1, i)).sum()
                }
                _ => 0.0,
            };
            let terms = (0..depth).map(|i| {
                let old = states[place(i)];
                let (new, query) = match kind {
                    Kind::Mamba1 | Kind::Mamba2 => {
                        let (step, group) = (operands[2][token * heads + head].exp().ln_1p(), head / (heads / 2));
                        (old * (step * at(3, i)).exp() + step * at(1, j) * of_head(4, group, i), of_head(5, group, i))
                    }
                    Kind::Delta | Kind::DeltaWithElementGates => {
                        let added = (at(2, j) - recalled) * at(4, 0) * at(1, i);
                        (old * at(3, i).exp() + added, at(0, i) / (len as f64).sqrt())
                    }
                    Kind::Rwkv6 => (old * at(4, i) + at(0, i) * at(1, j), at(2, i)),
                    Kind::Rwkv7 => (old * at(1, i) + at(2, i) * at(3, j) + recalled * at(5, i), at(0, i)),
                    Kind::GatedAttention => (old * at(3, i) + at(0, i) * at(1, j), at(2, i) * f64::from(0.3f32)),
                };
                states[place(i)] = new;
                query * if kind == Kind::Rwkv6 { old + at(3, i) * at(0, i) * at(1, j) } else { new }
            });
            outputs.push(terms.sum());
        }
    }
    [outputs, states].concat()
}

fn relative_error(found: &[f32], exact: &[f64]) -> f64 {
    let squares: f64 = found.iter().zip(exact).map(|(&found, exact)| (f64::from(found) - exact).powi(2)).sum();
    (squares / exact.iter().map(|exact| exact * exact).sum::<f64>()).sqrt()
}

#[test]
fn errors_are_those_of_the_plain_recurrence() {
    for (kind, strength) in
        KINDS.into_iter().flat_map(|kind| [0.002, 0.5, 15.0, 300.0].map(|strength| (kind, strength)))
    {
        let case = Case::new(kind, [64, 4, 96, 1], strength);
        let (exact, plain) = (exact(kind, &case), case.result(Isa::PORTABLE, 1, true));
        for isa in Isa::available() {
            let tuned = case.result(isa, 1, false);
            for part in [0..64 * 4 * 96, 64 * 4 * 96..exact.len()] {
                let [tuned, plain] =
                    [&tuned, &plain].map(|found| relative_error(&found[part.clone()], &exact[part.clone()]));
                println!("{kind:?} at {strength} on {}: {tuned:.2e} against {plain:.2e}", isa.name());
                assert!(plain < 2e-6 && tuned < 1.5 * plain, "{kind:?} at {strength}: {tuned:e} against {plain:e}");
            }
        }
    }
}
