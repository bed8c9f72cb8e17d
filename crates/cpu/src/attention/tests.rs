use super::{Params, flash_attention};
use crate::Isa;
use crate::testing::{Random, Tensor, assert_close, assert_matches_reference, run, run_seated, sets_with_a_unit};
use rggml_quant::Type::{self, BF16, F16, F32, IQ4_NL, Q4_0, Q5_1, Q8_0};

const HIDDEN: f32 = f32::NEG_INFINITY;
/// Enough to take each of the fast kernels, on every instruction set.
const TOKEN_COUNTS: [usize; 3] = [1, 2, 43];

struct Case {
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Option<Tensor>,
    sinks: Option<Tensor>,
    params: Params,
}

impl Case {
    /// Six heads in two groups, laid out as llama.cpp lays them.
    fn new(ty: Type, [key_len, value_len]: [usize; 2], tokens: usize, cells: usize) -> Case {
        let by_head =
            |ty, len, heads, rows, seed| Tensor::random(ty, [len, heads, rows, 1], seed).permuted([0, 2, 1, 3]);
        Case {
            q: by_head(F32, key_len, 6, tokens, 1),
            k: by_head(ty, key_len, 2, cells, 2),
            v: by_head(ty, value_len, 2, cells, 3),
            mask: None,
            sinks: None,
            params: Params { scale: 0.7, max_bias: 0.0, softcap: 0.0 },
        }
    }

    fn masked(mut self, ty: Type, mut value: impl FnMut(usize, usize) -> f32) -> Case {
        let shape = [self.k.view().shape()[1], self.q.view().shape()[1], 1, 1];
        self.mask = Some(Tensor::from_fn(ty, shape, |[cell, token, ..]| value(token, cell)));
        self
    }

    fn shape(&self) -> [usize; 4] {
        let [_, tokens, heads, batches] = self.q.view().shape();
        [self.v.view().row_len(), heads, tokens, batches]
    }

    fn attend(&self, work: &crate::work::Work, dst: &crate::View) {
        let (mask, sinks) = (self.mask.as_ref().map(Tensor::view), self.sinks.as_ref().map(Tensor::view));
        flash_attention(work, self.q.view(), self.k.view(), self.v.view(), mask, sinks, dst, self.params).unwrap();
    }

    fn result(&self, isa: Isa, threads: usize) -> Vec<f32> {
        let dst = Tensor::garbage(F32, self.shape());
        run(isa, threads, false, |work| self.attend(work, dst.view()));
        dst.values()
    }

    #[track_caller]
    fn check(&self) {
        let case = format!("{:?} on {:?} and {:?}", self.q.view(), self.k.view(), self.v.view());
        assert_matches_reference(&case, self.shape(), 2e-5, |work, dst| self.attend(work, dst));
    }
}

#[test]
fn odd_sizes() {
    for tokens in TOKEN_COUNTS {
        for (lens, cells) in [([1, 1], 1), ([5, 3], 7), ([40, 72], 101), ([19, 17], 530), ([8, 8], 0)] {
            Case::new(F16, lens, tokens, cells).check();
        }
    }
}

#[test]
fn cache_types() {
    for tokens in TOKEN_COUNTS {
        for ty in [F32, BF16, Q8_0, Q4_0, Q5_1, IQ4_NL] {
            Case::new(ty, [64, 96], tokens, 23).check();
        }
    }
}

#[test]
fn several_blocks_of_queries() {
    Case::new(F16, [250, 250], 100, 5).check();
}

#[test]
fn the_matrix_unit_gives_the_same_bits() {
    let causal = |token, cell| if (token..token + 120).contains(&cell) { 0.0 } else { HIDDEN };
    for isa in sets_with_a_unit() {
        let mut transposed = Case::new(F16, [64, 40], 43, 101);
        transposed.v = Tensor::random(F16, [101, 40, 2, 1], 3).permuted([1, 0, 2, 3]);
        let cases =
            [Case::new(F16, [19, 150], 43, 200).masked(F16, causal), Case::new(Q8_0, [64, 32], 43, 97), transposed];
        for (index, case) in cases.iter().enumerate() {
            let [of_neon, of_unit] = [0, 1].map(|seats| {
                let dst = Tensor::garbage(F32, case.shape());
                run_seated(isa, 1, seats, |work| case.attend(work, dst.view()));
                Vec::from_iter(dst.values().into_iter().map(f32::to_bits))
            });
            assert!(of_neon == of_unit, "case {index} on {isa:?}");
        }
    }
}

#[test]
fn masks() {
    let mut random = Random(4);
    for tokens in TOKEN_COUNTS {
        let case = || Case::new(F16, [16, 24], tokens, 600);
        case().masked(F16, |token, cell| if cell <= token + 280 { 0.0 } else { HIDDEN }).check();
        case().masked(F32, |token, cell| if (300..309 + token).contains(&cell) { 0.0 } else { HIDDEN }).check();
        case().masked(F16, |token, cell| if token == 0 || cell % 3 == 0 { HIDDEN } else { random.float() }).check();
    }
}

#[test]
fn a_cache_of_more_pieces_than_piles() {
    // 480 queries leave each thread its fewest piles, and make the pieces as short as they come.
    let case = |v_order| Case {
        q: Tensor::random(F32, [8, 30, 16, 1], 1),
        k: Tensor::random(F16, [8, 1700, 16, 1], 2),
        v: Tensor::random(F16, if v_order == [0, 1, 2, 3] { [40, 1700, 1, 1] } else { [1700, 40, 1, 1] }, 3)
            .permuted(v_order),
        mask: None,
        sinks: Some(Tensor::random(F32, [16, 1, 1, 1], 4)),
        params: Params { scale: 4.0, max_bias: 0.0, softcap: 0.0 },
    };
    case([1, 0, 2, 3]).check();
    // Some queries see nothing of a pile's first piece, some nothing of its last, and the first nothing at all.
    let window = |token: usize, cell| if (token * 50..token * 100).contains(&cell) { -30.0 } else { HIDDEN };
    let masked = Case { sinks: None, ..case([0, 1, 2, 3]) }.masked(F16, window);
    masked.check();
    assert_eq!(masked.result(Isa::best(), 2), masked.result(Isa::best(), 2));
}

#[test]
fn more_batches_than_one_round_takes() {
    let case = Case {
        q: Tensor::random(F32, [8, 5, 6, 40], 1),
        k: Tensor::random(F16, [8, 9, 2, 40], 2),
        v: Tensor::random(F16, [8, 9, 2, 20], 3),
        mask: Some(Tensor::random(F16, [9, 5, 1, 40], 4)),
        ..Case::new(F16, [8, 8], 5, 9)
    };
    case.check();
}

#[test]
fn transposed_values() {
    for tokens in TOKEN_COUNTS {
        for cells in [3, 101, 259] {
            let v = Tensor::random(F16, [cells, 21, 2, 1], 5).permuted([1, 0, 2, 3]);
            let case = Case { v, ..Case::new(F16, [16, 21], tokens, cells) };
            case.check();
            case.masked(F32, |token, cell| if cell > 0 && cell < token + 40 { 0.0 } else { HIDDEN }).check();
        }
    }
}

#[test]
fn slopes_caps_sinks_and_batches() {
    for (tokens, value_heads) in [(1, 2), (2, 3), (43, 2), (70, 6)] {
        let case = Case {
            q: Tensor::random(F32, [24, tokens, 6, 2], 1),
            k: Tensor::random(F16, [24, 110, 2, 2], 2),
            v: Tensor::random(F16, [16, 110, value_heads, 1], 3),
            mask: Some(Tensor::random(F16, [110, tokens + 3, 3, 2], 4)),
            sinks: Some(Tensor::from_fn(F32, [6, 1, 1, 1], |[head, ..]| head as f32 * 3.0 - 6.0)),
            params: Params { scale: 2.0, max_bias: 8.0, softcap: 5.0 },
        };
        case.check();
    }
}

#[test]
fn scores_far_apart_do_not_overflow() {
    for tokens in TOKEN_COUNTS {
        // Small whole numbers, so that the scores are exact.
        let whole = |shape| Tensor::from_fn(F32, shape, |[i, row, head, _]| ((i + row * row + head) % 7) as f32 - 3.0);
        let mut case =
            Case { q: whole([16, tokens, 6, 1]), k: whole([16, 300, 2, 1]), ..Case::new(F32, [16, 16], tokens, 300) };
        case.params.scale = 1024.0;
        case.check();
    }
}

#[test]
fn masked_cells_may_hold_garbage() {
    for tokens in TOKEN_COUNTS {
        let is_stale = |cell: usize| cell % 5 == 2 || cell > 90;
        let mut case =
            Case::new(F16, [16, 16], tokens, 120).masked(F16, |_, cell| if is_stale(cell) { HIDDEN } else { 0.0 });
        let expected = case.result(Isa::PORTABLE, 1);
        for cell in (0..120).filter(|&cell| is_stale(cell)) {
            case.k.row_bytes([cell, 0, 0]).fill(0xFF);
            case.v.row_bytes([cell, 1, 0]).fill(0xFF);
        }
        Isa::available().for_each(|isa| assert_close(isa.name(), &case.result(isa, 2), &expected, 2e-5));
    }
}

#[test]
fn runs_repeat_exactly() {
    for tokens in TOKEN_COUNTS {
        let case = Case::new(F16, [32, 32], tokens, 1100)
            .masked(F16, |token, cell| if cell < 900 + token { 0.0 } else { HIDDEN });
        let first = case.result(Isa::best(), 2);
        assert!((0..5).all(|_| case.result(Isa::best(), 2) == first));
    }
}
