use super::{Case, KINDS, Kind};
use crate::ops::Op;
use crate::recurrent::{self, final_states, state_slot};
use crate::testing::{Tensor, assert_close, assert_matches_reference, run};
use crate::{Error, Isa};
use rggml_quant::Type::F32;

#[track_caller]
fn check(name: &str, case: &Case) {
    assert_matches_reference(name, case.result_shape(), 3e-6, |work, dst| {
        recurrent::run(work, case.node(dst), None).unwrap()
    });
}

#[test]
fn tuned_kernels_match_the_plain_ones() {
    let shapes =
        [[16, 2, 1, 1], [48, 6, 3, 2], [32, 6, 16, 1], [16, 10, 37, 3], [20, 2, 17, 2], [1, 134, 5, 2], [7, 2, 2, 1]];
    for kind in KINDS {
        for shape in shapes {
            check(&format!("{kind:?} of {shape:?}"), &Case::new(kind, shape, 1.0));
        }
    }
}

#[test]
fn each_kind_gets_its_kernel() {
    let names = ["channels", "chunks", "chunks", "by rows", "by columns", "by rows", "by columns"];
    for (kind, name) in KINDS.into_iter().zip(names) {
        let case = Case::new(kind, [16, 2, 16, 2], 1.0);
        let dst = Tensor::garbage(F32, case.result_shape());
        run(Isa::PORTABLE, 1, false, |work| {
            recurrent::run(work, case.node(dst.view()), None).unwrap();
            assert_eq!(work.take_kernel(), name, "{kind:?}");
        });
    }
}

#[test]
fn snapshots_match_the_plain_kernels() {
    for kind in [Kind::Mamba2, Kind::Delta, Kind::DeltaWithElementGates] {
        for (tokens, kept) in [(1, 3), (3, 3), (5, 2), (17, 3), (18, 3), (19, 3), (40, 20)] {
            let mut case = Case { kept, ..Case::new(kind, [16, 4, tokens, 2], 1.0) };
            check(&format!("{kind:?} keeping {kept} of {tokens}"), &case);
            assert_eq!(final_states(case.node(Tensor::garbage(F32, case.result_shape()).view())), None);
            if kind != Kind::Mamba2 {
                case.op = Op::GatedDeltaNet { oldest_first: true };
                check(&format!("{kind:?} keeping {kept} of {tokens}, oldest first"), &case);
            }
        }
    }
}

#[test]
fn results_do_not_depend_on_threads() {
    for (kind, isa) in KINDS.into_iter().flat_map(|kind| Isa::available().map(move |isa| (kind, isa))) {
        let case = Case::new(kind, [16, 22, 35, 2], 1.0);
        assert!(case.result(isa, 1, false) == case.result(isa, 3, false), "{kind:?}");
    }
}

#[test]
fn a_nan_reaches_only_later_tokens() {
    // The key, the value and the decay, or Mamba's step.
    for (kind, slots) in [(Kind::Delta, [1, 2, 3]), (Kind::Mamba2, [4, 1, 2])] {
        for slot in slots {
            let mut case = Case::new(kind, [16, 2, 32, 1], 1.0);
            let row = if (kind, slot) == (Kind::Mamba2, 2) { [21, 0, 0] } else { [0, 21, 0] };
            case.operands[slot].row_bytes(row)[..4].fill(0xFF);
            assert!(case.result(Isa::PORTABLE, 1, true).iter().any(|value| value.is_nan()));
            check(&format!("{kind:?} with NaN in operand {slot}"), &case);
        }
    }
}

#[test]
fn ids_outside_the_states_are_refused() {
    let mut case = Case::new(Kind::Mamba2, [16, 2, 1, 2], 1.0);
    case.set_ids(&[0, 2]);
    let dst = Tensor::garbage(F32, case.result_shape());
    let outcome = run(Isa::PORTABLE, 1, false, |work| recurrent::run(work, case.node(dst.view()), None));
    assert_eq!(outcome, Err(Error::IndexOutOfRange { index: 2, len: 2 }));
}

/// Two sequences start from a cache of five states, and end `target` floats into it. Says whether that was done directly.
fn keeps_directly(kind: Kind, len: usize, tokens: usize, ids: Option<[i32; 2]>, target: fn(usize) -> usize) -> bool {
    let mut case = Case::new(kind, [len, 4, tokens, 2], 1.0);
    ids.inspect(|ids| case.set_ids(&ids[..]));
    let (state_len, mut is_direct) = (case.depth * len * 4, true);
    for (isa, threads) in Isa::available().flat_map(|isa| [(isa, 1), (isa, 3)]) {
        let (cache, dst) = (Tensor::random(F32, [case.depth, len, 4, 5], 3), Tensor::garbage(F32, case.result_shape()));
        let initial = if ids.is_some() { *cache.view() } else { cache.view().narrowed(3, 1..3) };
        case.sources[state_slot(&case.op).unwrap()] = Some(initial);
        let (expected, mut expected_cache) = (case.result(isa, threads, false), cache.values());
        let (outputs, states) = expected.split_at(expected.len() - 2 * state_len);
        expected_cache[target(state_len)..][..states.len()].copy_from_slice(states);

        let keep_in = cache.view().part(target(state_len), [state_len, 2, 1, 1]).unwrap();
        run(isa, threads, false, |work| recurrent::run(work, case.node(dst.view()), Some(&keep_in))).unwrap();
        assert_close(&format!("{kind:?}'s cache"), &cache.values(), &expected_cache, 0.0);
        assert_close(&format!("{kind:?}'s outputs"), &dst.values()[..outputs.len()], outputs, 0.0);
        assert_eq!(final_states(case.node(dst.view())).unwrap().span().len(), 4 * states.len());
        is_direct &= dst.values()[outputs.len()..].iter().all(|value| value.is_nan());
    }
    is_direct
}

#[test]
fn states_are_kept_wherever_they_are_wanted() {
    for (kind, tokens) in KINDS.into_iter().flat_map(|kind| [(kind, 1), (kind, 18)]) {
        assert!(keeps_directly(kind, 16, tokens, None, |state| state), "{kind:?} in place");
        assert!(keeps_directly(kind, 16, tokens, None, |state| 3 * state), "{kind:?} apart");
        assert!(!keeps_directly(kind, 16, tokens, None, |state| 2 * state), "{kind:?} a sequence on");
        assert!(!keeps_directly(kind, 16, tokens, None, |state| state - 5), "{kind:?} a little back");
        assert_eq!(keeps_directly(kind, 5, tokens, None, |state| state), kind == Kind::Mamba1, "{kind:?} of odd size");
    }
    for kind in [Kind::Mamba1, Kind::Mamba2] {
        for (ids, is_direct) in [([1, 2], true), ([4, 2], true), ([0, 0], true), ([2, 1], false), ([1, 1], false)] {
            assert_eq!(keeps_directly(kind, 16, 17, Some(ids), |state| state), is_direct, "{kind:?} from {ids:?}");
        }
    }
}
