//! RWKV 6 and gated linear attention, whose states have a column for each element of the output.
//!
//! ```text
//! for each token, for each sixteen columns, for each row i:
//!     new     = row * decay[i] + key[i] * value
//!     output += query[i] * new                          RWKV 6 reads row + bonus[i] * key[i] * value
//! ```
//!
//! - The value and the output stay in registers, so the state is loaded once and stored once.
//! - Even and odd rows have sums of their own, so that a row need not wait for the last.

use super::layer::{Head, Layer, Rule, Sizes};
use super::wide::{WIDTH, Wide};
use crate::Isa;
use crate::simd::{Simd, dispatch, prefetch};

pub fn run(isa: Isa, layer: &Layer, head: &Head) {
    dispatch!(isa, s => for token in 0..layer.sizes.tokens {
        if layer.rule == Rule::Rwkv6 {
            step::<_, true>(s, layer, head, token)
        } else {
            step::<_, false>(s, layer, head, token)
        }
    })
}

#[inline(always)]
fn step<S: Simd, const HAS_BONUS: bool>(s: S, layer: &Layer, head: &Head, token: usize) {
    let Sizes { len, .. } = layer.sizes;
    let (key, query) = (head.key.at(token).as_ptr(), head.query.at(token).as_ptr());
    let (decay, bonus) = (head.decay.at(token).as_ptr(), head.gain.at(token).as_ptr());
    let (from, to) = (layer.state(head.index, head.sequence, token), layer.state(head.index, head.sequence, token + 1));
    for column in (0..len).step_by(WIDTH) {
        let value = Wide::read(s, &head.value.at(token)[column..]);
        let mut sums = [Wide::splat(s, 0.0); 2];
        for pair in 0..len / 2 {
            for (i, sum) in (2 * pair..).zip(&mut sums) {
                // The next sixteen columns, or after the last the next head's first.
                prefetch(
                    from.wrapping_add(i * len + if column + WIDTH < len { column + WIDTH } else { len * len }).cast(),
                );
                // SAFETY: the square state is this head's, and the token's vectors are as long as its side.
                unsafe {
                    let (old, added) =
                        (Wide::load(s, from.add(i * len + column)), value.times(Wide::splat(s, *key.add(i))));
                    let new = old.mul_add(Wide::splat(s, *decay.add(i)), added);
                    let seen = if HAS_BONUS { added.mul_add(Wide::splat(s, *bonus.add(i)), old) } else { new };
                    *sum = seen.mul_add(Wide::splat(s, *query.add(i)), *sum);
                    new.store(to.add(i * len + column));
                }
            }
        }
        let scale = Wide::splat(s, layer.scale);
        // SAFETY: the outputs are this head's.
        unsafe { sums[0].mul_add(scale, sums[1].times(scale)).store(head.output(token).add(column)) };
    }
}
