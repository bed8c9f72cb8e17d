//! RWKV 6 and gated linear attention, whose states have a column for each element of the output.
//!
//! ```text
//! for each token, for each band of columns that fits in registers, for each row i:
//!     new     = row * decay[i] + key[i] * value
//!     output += query[i] * new                          RWKV 6 reads row + bonus[i] * key[i] * value
//! ```
//!
//! - The value and the output stay in registers, so the state is loaded once and stored once.
//! - A narrow band has sums for even rows and for odd ones, so that a row need not wait for the last.

use super::layer::{Head, Layer, Rule, Sizes};
use super::wide::{WIDTH, Wide};
use crate::Isa;
use crate::simd::{Simd, dispatch, prefetch};

pub fn run(isa: Isa, layer: &Layer, head: &Head) {
    match layer.rule {
        Rule::Rwkv6 => dispatch!(isa, s => run_tokens::<_, true>(s, layer, head)),
        _ => dispatch!(isa, s => run_tokens::<_, false>(s, layer, head)),
    }
}

#[inline(always)]
fn run_tokens<S: Simd, const HAS_BONUS: bool>(s: S, layer: &Layer, head: &Head) {
    for token in 0..layer.sizes.tokens {
        if S::LANES == WIDTH && layer.sizes.len.is_multiple_of(4 * WIDTH) {
            step::<_, HAS_BONUS, 4, 1>(s, layer, head, token)
        } else {
            step::<_, HAS_BONUS, 1, 2>(s, layer, head, token)
        }
    }
}

/// A band is `LINES` cache lines wide, and `ROWS` of its rows have sums of their own.
#[inline(always)]
fn step<S: Simd, const HAS_BONUS: bool, const LINES: usize, const ROWS: usize>(
    s: S,
    layer: &Layer,
    head: &Head,
    token: usize,
) {
    let Sizes { len, .. } = layer.sizes;
    let (key, query) = (head.key.at(token).as_ptr(), head.query.at(token).as_ptr());
    let (decay, bonus) = (head.decay.at(token).as_ptr(), head.gain.at(token).as_ptr());
    let (from, to) = (layer.state(head.index, head.sequence, token), layer.state(head.index, head.sequence, token + 1));
    for first in (0..len).step_by(LINES * WIDTH) {
        let (mut values, mut sums) = ([Wide::splat(s, 0.0); LINES], [[Wide::splat(s, 0.0); LINES]; ROWS]);
        for line in 0..LINES {
            values[line] = Wide::read(s, &head.value.at(token)[first + line * WIDTH..]);
        }
        // The next band, or after the last the next head's first.
        let (next_band, next_head) = (first + LINES * WIDTH, if head.has_next { len * len } else { first });
        let ahead = from.wrapping_add(if next_band < len { next_band } else { next_head });
        // SAFETY: the square state and the outputs are this head's, and the token's vectors are as long as its side.
        unsafe {
            for turn in 0..len / ROWS {
                for (i, sums) in (ROWS * turn..).zip(&mut sums) {
                    let (key, decay, query) =
                        (Wide::splat(s, *key.add(i)), Wide::splat(s, *decay.add(i)), Wide::splat(s, *query.add(i)));
                    let bonus = Wide::splat(s, *bonus.add(i));
                    for line in 0..LINES {
                        prefetch(ahead.wrapping_add(i * len + line * WIDTH).cast());
                        let at = i * len + first + line * WIDTH;
                        let (old, added) = (Wide::load(s, from.add(at)), values[line].times(key));
                        let new = old.mul_add(decay, added);
                        sums[line] = if HAS_BONUS { added.mul_add(bonus, old) } else { new }.mul_add(query, sums[line]);
                        new.store(to.add(at));
                    }
                }
            }
            let scale = Wide::splat(s, layer.scale);
            for line in 0..LINES {
                let last = sums[ROWS - 1][line].times(scale);
                let output = if ROWS > 1 { sums[0][line].mul_add(scale, last) } else { last };
                output.store(head.output(token).add(first + line * WIDTH));
            }
        }
    }
}
