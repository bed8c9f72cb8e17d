//! Four-bit floats (E2M1) with eight-bit float scales.

use super::{Block, as_floats, expand, layouts};
use crate::Type;
use crate::bits::{pack, unpack};
use crate::numbers::{largest_magnitude, map};

/// Twice the value of each E2M1 code, which makes them integers. The scales are halved to match.
pub const FP4_VALUES: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];
const LEVELS: [f32; 16] = as_floats(FP4_VALUES);

layouts! {
    /// 32 values of `scale(e) * FP4_VALUES[code]`.
    pub struct BlockMxfp4 { pub e: u8, pub qs: [u8; 16] }

    /// Four groups of 16 values of `scale(d[group]) * FP4_VALUES[code]`.
    pub struct BlockNvfp4 { pub d: [u8; 4], pub qs: [u8; 32] }
}

/// The code nearest to `x / scale`. Ties go towards zero.
#[inline(always)]
fn nearest_code(x: f32, scale: f32) -> u8 {
    let passed = |i: usize| u32::from(x.abs() > (LEVELS[i] + LEVELS[i + 1]) / 2.0 * scale);
    let magnitude = if scale > 0.0 { (0..7).map(passed).sum() } else { 0 };
    (magnitude + if x < 0.0 && magnitude > 0 { 8 } else { 0 }) as u8
}

#[inline(always)]
fn expand_fp4<const GROUP: usize>(codes: &[u8], values: &mut [f32], scale: impl Fn(usize) -> f32) {
    expand::<GROUP, _, _>(codes, values, scale, |scale, code| scale * LEVELS[usize::from(code & 15)]);
}

impl BlockMxfp4 {
    /// `2^(e - 128)`.
    #[inline(always)]
    pub const fn scale(e: u8) -> f32 {
        let e = e as u32;
        f32::from_bits(if e < 2 { 1 << (21 + e) } else { (e - 1) << 23 })
    }
}

impl Block for BlockMxfp4 {
    const TYPE: Type = Type::MXFP4;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_fp4::<32>(&unpack::<4, 16, 32>(&self.qs), values, |_| Self::scale(self.e));
    }

    /// The largest magnitude lands in E2M1's top binade.
    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let exponent = (largest_magnitude(values).to_bits() >> 23) as u8;
        let e = exponent.saturating_sub(2);
        Self { e, qs: pack::<4, 16, _>(&map::<_, _, 32>(values, |x| nearest_code(x, Self::scale(e))), 0) }
    }

    fn is_finite(&self) -> bool {
        self.e != u8::MAX
    }
}

impl BlockNvfp4 {
    /// Half the value of an unsigned E4M3 float. Its NaN counts as zero.
    #[inline(always)]
    pub const fn scale(byte: u8) -> f32 {
        match byte & 0x7f {
            _ if byte == 0x7f => 0.0,
            subnormal @ 0..8 => subnormal as f32 / 1024.0,
            normal => f32::from_bits((normal as u32 + ((127 - 8) << 3)) << 20),
        }
    }

    /// The unsigned E4M3 float nearest to `x`. Ties go up.
    fn nearest_e4m3(x: f32) -> u8 {
        if x < 1.0 / 64.0 {
            return (x * 512.0 + 0.5) as u8;
        }
        (((x.to_bits() + (1 << 19)) >> 20) - ((127 - 7) << 3)).min(0x7e) as u8
    }
}

impl Block for BlockNvfp4 {
    const TYPE: Type = Type::NVFP4;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_fp4::<16>(&unpack::<4, 8, 64>(&self.qs), values, |group| Self::scale(self.d[group]));
    }

    /// Each group's largest magnitude lands on 6, E2M1's largest.
    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let mut block = Self { d: [0; 4], qs: [0; 32] };
        for (group, values) in values.as_chunks::<16>().0[..4].iter().enumerate() {
            block.d[group] = Self::nearest_e4m3(largest_magnitude(values) / 6.0);
            let scale = Self::scale(block.d[group]);
            let codes: [u8; 16] = map(values, |x| nearest_code(x, scale));
            block.qs.as_chunks_mut::<8>().0[group] = pack::<4, 8, _>(&codes, 0);
        }
        block
    }

    fn is_finite(&self) -> bool {
        true
    }
}
