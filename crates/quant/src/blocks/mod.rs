//! The block formats. Each is a packed struct, so any bytes can be cast to it.
//!
//! Fields have ggml's names: `d` is the block's scale, `qs` its codes, and `qh` their high bits.

mod fp4;
mod iq;
mod iq4;
mod k;
mod simple;
mod ternary;

pub use fp4::*;
pub use iq::*;
pub use iq4::*;
pub use k::*;
pub use simple::*;
pub use ternary::*;

use crate::Type;

/// A block format. Every slice argument has `LEN` elements.
pub trait Block: bytemuck::Pod {
    const TYPE: Type;
    const LEN: usize = Self::TYPE.block_len();

    fn decode(&self, values: &mut [f32]);

    fn encode(values: &[f32]) -> Self;

    /// Encodes as ggml's CPU backend does, where `encode` does otherwise.
    #[inline(always)]
    fn encode_conventionally(values: &[f32]) -> Self {
        Self::encode(values)
    }

    /// Keeps the error lowest where `importance` is highest. Formats with a fixed rule ignore it.
    #[inline]
    fn encode_weighted(values: &[f32], _importance: &[f32]) -> Self {
        Self::encode(values)
    }

    /// Whether the block's scales are all finite.
    fn is_finite(&self) -> bool;
}

/// Declares block structs.
macro_rules! layouts {
    ($($item:item)*) => {
        $(
            #[repr(C, packed)]
            #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
            $item
        )*
    };
}
use layouts;

/// Writes `value(group, code)` for each code, in groups of `GROUP`. `group` is what `per_group` makes of its index.
#[inline(always)]
fn expand<const GROUP: usize, C: Copy, G: Copy>(
    codes: &[C],
    values: &mut [f32],
    per_group: impl Fn(usize) -> G,
    value: impl Fn(G, C) -> f32,
) {
    let groups = values.as_chunks_mut::<GROUP>().0.iter_mut().zip(codes.as_chunks::<GROUP>().0);
    for (index, (values, codes)) in groups.enumerate() {
        let group = per_group(index);
        for i in 0..GROUP {
            values[i] = value(group, codes[i]);
        }
    }
}

/// Decodes codes that stand for `scale * (code - zero)`.
#[inline(always)]
fn expand_centred<const GROUP: usize>(codes: &[u8], zero: i32, values: &mut [f32], scale: impl Fn(usize) -> f32) {
    expand::<GROUP, _, _>(codes, values, scale, |scale, code| scale * (i32::from(code) - zero) as f32);
}

/// Decodes codes that stand for `scale * code + offset`.
#[inline(always)]
fn expand_offset<const GROUP: usize>(codes: &[u8], values: &mut [f32], line: impl Fn(usize) -> (f32, f32)) {
    expand::<GROUP, _, _>(codes, values, line, |(scale, offset), code| scale * f32::from(code) + offset);
}

/// Decodes signed bytes that stand for `scale * level`.
#[inline(always)]
fn expand_signed<const GROUP: usize>(levels: &[i8], values: &mut [f32], scale: impl Fn(usize) -> f32) {
    expand::<GROUP, _, _>(levels, values, scale, |scale, level| scale * f32::from(level));
}

const fn as_floats(levels: [i8; 16]) -> [f32; 16] {
    let (mut floats, mut i) = ([0.0; 16], 0);
    while i < 16 {
        floats[i] = levels[i] as f32;
        i += 1;
    }
    floats
}
