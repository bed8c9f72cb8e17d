//! A unit is used only after it has given NEON's answers to a small product of each kind.

use super::streaming::{ByteProduct, FloatProduct, PANEL, Unit, Words};
use super::{MOST_LANES, presence};
use bytemuck::cast;
use half::f16;
use std::array::from_fn;
use std::sync::OnceLock;

/// For SME and for SME2: whether it passed, once it has been checked.
static VERDICTS: [OnceLock<bool>; 2] = [OnceLock::new(), OnceLock::new()];

pub fn passes(sme2: bool) -> bool {
    presence::is_reported(sme2)
        && *VERDICTS[usize::from(sme2)].get_or_init(|| {
            // SAFETY: the system has the unit.
            let unit = unsafe { Unit::new(sme2) };
            floats_match(unit, Words::Floats)
                && floats_match(unit, Words::Halves)
                && bytes_match(unit, false)
                && bytes_match(unit, true)
        })
}

/// Whether a unit was checked, and gave a wrong answer.
pub fn has_failed() -> bool {
    VERDICTS.iter().any(|verdict| verdict.get() == Some(&false))
}

/// Any byte, which differs from its neighbours.
fn code(index: usize) -> i8 {
    ((index as u32).wrapping_mul(2_654_435_761) >> 24) as i8
}

/// All four tiles take part, and the results are added to ones.
fn floats_match(unit: Unit, words: Words) -> bool {
    const DEPTH: usize = 3;
    const COUNT: usize = 53;
    let halves = |index: usize| [2 * index, 2 * index + 1].map(|i| f32::from(code(i)));
    let float = |index: usize| f32::from(code(index)) / 7.0;
    let word = |index: usize| match words {
        Words::Floats => float(index),
        Words::Halves => cast(halves(index).map(|half| f16::from_f32(half).to_bits())),
    };
    let add_product = |sum: f32, a: usize, b: usize| match words {
        Words::Floats => float(a).mul_add(float(b), sum),
        Words::Halves => sum + halves(a)[0] * halves(b)[0] + halves(a)[1] * halves(b)[1],
    };
    let (lines, mut results) = (from_fn::<_, { DEPTH * COUNT }, _>(word), [[1.0; PANEL]; COUNT]);
    let outputs = &results.each_mut().map(|row| row.as_mut_ptr());
    let (wide, panels) = (lines.as_ptr(), lines.as_ptr());
    let product = FloatProduct {
        words,
        depth: DEPTH,
        wide,
        wide_pitch: COUNT,
        panels,
        panel_pitch: 0,
        lanes: PANEL,
        outputs,
        add: true,
    };
    // SAFETY: the lines and the results have these sizes.
    unsafe { unit.multiply_floats(&product) };
    let expected = |i, lane| (0..DEPTH).fold(0.0, |sum, k| add_product(sum, k * COUNT + i, k * PANEL + lane)) + 1.0;
    results == from_fn(|i| from_fn(|lane| expected(i, lane)))
}

/// One run with every kind of line, on both tiles.
fn bytes_match(unit: Unit, has_minimums: bool) -> bool {
    const WORDS: usize = 4;
    const TOKENS: usize = 4;
    let lanes = unit.lanes();
    // Lines of codes, and then of floats.
    let word = |index: usize, width: usize, code_lines: usize| match index / width < code_lines {
        true => cast([0, 1, 2, 3].map(|i| code(4 * index + i))),
        false => f32::from(code(index)) / 7.0,
    };
    let tokens: [f32; (WORDS + 3) * MOST_LANES] = from_fn(|index| word(index, lanes, WORDS));
    let rows: [f32; (2 * WORDS + 3) * 2 * MOST_LANES] = from_fn(|index| word(index, 2 * lanes, 2 * WORDS));
    let mut results = [[0.0; 2 * MOST_LANES]; TOKENS];
    let product = ByteProduct {
        rows: rows.as_ptr(),
        row_count: 2 * lanes,
        tokens: tokens.as_ptr(),
        outputs: &results.each_mut().map(|row| row.as_mut_ptr()),
        runs: 1,
        words: WORDS,
        has_high_bytes: true,
        biases: 1,
        has_minimums,
        add: false,
    };
    // SAFETY: the lines and the results have room for the longest vectors.
    unsafe { unit.multiply_bytes(&product) };
    let expected = |token: usize, row: usize| {
        let (of_token, of_row) =
            (|line: usize| tokens[line * lanes + token], |line: usize| rows[line * 2 * lanes + row]);
        let codes = |word: f32| cast::<_, [i8; 4]>(word).map(i32::from);
        let dot = |first: usize| -> i32 {
            (0..4 * WORDS).map(|i| codes(of_token(i / 4))[i % 4] * codes(of_row(first + i / 4))[i % 4]).sum()
        };
        let scaled = ((256 * dot(0) + dot(WORDS)) as f32 * of_token(WORDS)) * of_row(2 * WORDS);
        let (sum, bias) = (of_token(WORDS + 1), of_row(2 * WORDS + 1));
        match has_minimums {
            true => (sum * bias * of_token(WORDS + 2)).mul_add(of_row(2 * WORDS + 2), scaled),
            false => sum.mul_add(bias, scaled),
        }
    };
    (0..TOKENS).all(|token| (0..2 * lanes).all(|row| results[token][row] == expected(token, row)))
}
