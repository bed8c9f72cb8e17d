//! The convolution with a token in each lane.

use crate::recurrent::wide::{Square, WIDTH, Wide, transpose};
use crate::rows::cut;
use crate::simd::{Simd, prefetch};

/// # Safety
/// `out` is good for the channels of `kernels`, in `tokens` rows that are `stride` apart. There is a square of tokens.
#[inline(always)]
pub unsafe fn along_time<S: Simd>(
    s: S,
    src: &[f32],
    kernels: &[f32],
    [taps, tokens, stride]: [usize; 3],
    out: *mut f32,
) {
    let (span, mut lines): (_, Square) = (taps + tokens - 1, [[0.0; WIDTH]; WIDTH]);
    // The last square overlaps the one before it, and so is whole.
    for token in (0..tokens).step_by(WIDTH).map(|token| token.min(tokens - WIDTH)) {
        for channels in cut(kernels.len() / taps, WIDTH) {
            let out = out.wrapping_add(token * stride + channels.start);
            for (i, (line, channel)) in lines.iter_mut().zip(channels.clone()).enumerate() {
                let inputs = src[channel * span + token..][..taps + WIDTH - 1].as_ptr();
                prefetch(inputs.wrapping_add(3 * WIDTH).cast());
                prefetch(out.wrapping_add(i * stride + WIDTH).cast());
                let mut sum = Wide::splat(s, 0.0);
                for (tap, &weight) in kernels[channel * taps..][..taps].iter().enumerate() {
                    // SAFETY: the slice above covers every tap.
                    sum = unsafe { Wide::load(s, inputs.add(tap)) }.mul_add(Wide::splat(s, weight), sum);
                }
                sum.write(line);
            }
            // SAFETY: the caller's promise.
            unsafe {
                if channels.len() == WIDTH {
                    transpose(s, (lines.as_ptr().cast(), WIDTH), (out, stride));
                    continue;
                }
                for (channel, line) in lines[..channels.len()].iter().enumerate() {
                    line.iter().enumerate().for_each(|(token, &value)| out.add(token * stride + channel).write(value));
                }
            }
        }
    }
}
