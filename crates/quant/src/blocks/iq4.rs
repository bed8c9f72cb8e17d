//! Four-bit codes for levels that lie closer together near zero.

use super::k::encode_by_search;
use super::{Block, expand, layouts};
use crate::Type;
use crate::bits::{join, pack, unpack};
use crate::numbers::{clamp, extreme, floor, inverse, low_bits, map};
use crate::search::{Levels, Target, centred};
use half::f16;

/// The level of each IQ4 code.
pub const IQ4_VALUES: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

layouts! {
    /// 32 values of `d * IQ4_VALUES[code]`.
    pub struct BlockIq4Nl { pub d: f16, pub qs: [u8; 16] }

    /// Eight groups of 32 values of `d * (scale - 32) * IQ4_VALUES[code]`.
    pub struct BlockIq4Xs { pub d: f16, pub scales_h: u16, pub scales_l: [u8; 4], pub qs: [u8; 128] }
}

#[derive(Clone, Copy)]
struct Iq4;

impl Iq4 {
    /// Boundaries between levels lie on halves, so the nearest code is a function of `floor(2 * x)`.
    const CODES: [u8; 512] = {
        let (mut codes, mut code, mut i) = ([0; 512], 0, 0);
        while i < 512 {
            if code < 15 && i as i32 - 256 >= IQ4_VALUES[code] as i32 + IQ4_VALUES[code + 1] as i32 {
                code += 1;
            }
            codes[i] = code as u8;
            i += 1;
        }
        codes
    };

    const LEVELS: [f32; 16] = super::as_floats(IQ4_VALUES);
}

impl Levels for Iq4 {
    fn reaches(self) -> &'static [[f32; 8]] {
        &[
            [-104.0, -110.0, -116.0, -122.0, -127.0, -132.0, -138.0, -146.0],
            [92.0, 98.0, 104.0, 109.0, 114.0, 119.0, 125.0, 132.0],
        ]
    }

    #[inline(always)]
    fn code(self, x: f32) -> u8 {
        Self::CODES[usize::from(low_bits(floor(clamp(2.0 * x, -256.0, 255.0)) + 256.0)) % 512]
    }

    #[inline(always)]
    fn nearest(self, x: f32) -> f32 {
        // A sum of steps vectorises, and a table look-up does not.
        let levels = Self::LEVELS;
        let step = |i: usize| if x >= (levels[i - 1] + levels[i]) / 2.0 { levels[i] - levels[i - 1] } else { 0.0 };
        (1..16).fold(levels[0], |level, i| level + step(i))
    }
}

#[inline(always)]
fn expand_iq4(codes: &[u8], values: &mut [f32], scale: impl Fn(usize) -> f32) {
    expand::<32, _, _>(codes, values, scale, |scale, code| scale * Iq4::LEVELS[usize::from(code & 15)]);
}

impl Block for BlockIq4Nl {
    const TYPE: Type = Type::IQ4_NL;

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        expand_iq4(&unpack::<4, 16, 32>(&self.qs), values, |_| self.d.to_f32());
    }

    /// The rule for KV caches: the extreme takes the lowest level, then the scale is refitted with weights of `x²`.
    #[inline(always)]
    fn encode(values: &[f32]) -> Self {
        let inverse = inverse(extreme(values) / Iq4::LEVELS[0]);
        let codes: [u8; 32] = map(values, |x| Iq4.code(x * inverse));
        let (mut product, mut norm) = (0.0, 0.0);
        for (&x, code) in values.iter().zip(codes) {
            let level = Iq4::LEVELS[usize::from(code & 15)];
            product += x * x * level * x;
            norm += x * x * level * level;
        }
        Self { d: f16::from_f32(if norm > 0.0 { product / norm } else { 0.0 }), qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn encode_weighted(values: &[f32], importance: &[f32]) -> Self {
        let (d, codes) = centred::single(Iq4, &Target::new(values, Some(importance)));
        Self { d, qs: pack::<4, 16, _>(&codes, 0) }
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}

impl BlockIq4Xs {
    /// Each group's multiple of `d`.
    #[inline(always)]
    pub fn group_scales(&self) -> [i8; 8] {
        let high = unpack::<2, 1, 8>(&self.scales_h.to_le_bytes());
        join(unpack::<4, 1, 8>(&self.scales_l), high, 4).map(|scale| scale as i8 - 32)
    }

    fn from_parts((d, multiples, codes): (f16, [i8; 8], [u8; 256])) -> Self {
        let scales = multiples.map(|multiple| (multiple + 32) as u8);
        let scales_h = u16::from_le_bytes(pack::<2, 1, _>(&scales, 4));
        Self { d, scales_h, scales_l: pack::<4, 1, _>(&scales, 0), qs: pack::<4, 16, _>(&codes, 0) }
    }
}

impl Block for BlockIq4Xs {
    const TYPE: Type = Type::IQ4_XS;
    encode_by_search!(|target| Self::from_parts(centred::grouped::<8>(Iq4, 32.0, target)));

    fn encode_conventionally(values: &[f32]) -> Self {
        Self::from_parts(crate::conventional::uneven(Iq4, values))
    }

    #[inline(always)]
    fn decode(&self, values: &mut [f32]) {
        let (d, scales) = (self.d.to_f32(), self.group_scales());
        expand_iq4(&unpack::<4, 16, 256>(&self.qs), values, |group| d * f32::from(scales[group]));
    }

    fn is_finite(&self) -> bool {
        self.d.is_finite()
    }
}
