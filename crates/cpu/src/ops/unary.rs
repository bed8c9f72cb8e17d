//! Functions of single elements, and the gated linear units made of them.

use super::Binary;
use super::lanes::{self, map};
use crate::error::ensure_fit;
use crate::rows::Pass;
use crate::simd::math::{exp, one_plus_exp_of_minus};
use crate::simd::{Floats, Simd, dispatch};
use crate::work::Work;
use crate::{Isa, Result, View};
use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

/// [`map_sigmoid_with`], with closures that inline.
macro_rules! map_sigmoid {
    ($s:expr, $pass:expr, [$($other:expr),*], |$x:ident| $operands:expr => |$product:ident $(, $y:ident)*| $finish:expr) => {
        map_sigmoid_with($s, $pass, [$($other),*], #[inline(always)] |$x| $operands, #[inline(always)] |$product, [$($y),*]| $finish)
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Abs,
    Ceil,
    Clamp { min: f32, max: f32 },
    Cos,
    Elu,
    Exp,
    Expm1,
    Floor,
    Gelu,
    GeluErf,
    GeluQuick,
    HardSigmoid,
    HardSwish,
    LeakyRelu { slope: f32 },
    Log,
    Neg,
    Relu,
    Round,
    Scale { factor: f32, bias: f32 },
    Sigmoid,
    Sign,
    Silu,
    Sin,
    Softplus,
    Sqrt,
    Square,
    Step,
    Tanh,
    Trunc,
    Xielu { alpha_n: f32, alpha_p: f32, beta: f32, eps: f32 },
}

/// How the two halves of a gated linear unit are combined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    /// `activation(x) * y`
    Plain(Unary),
    /// `x * sigmoid(alpha * x) * (y + bias)`, with `x` and the size of `y` held to `limit`.
    Limited { alpha: f32, limit: f32, bias: f32 },
}

impl Unary {
    pub(crate) fn apply_pass(self, isa: Isa, pass: Pass) {
        macro_rules! vector {
            (|$s:ident, $x:ident| $body:expr) => { dispatch!(isa, $s => map!($s, pass, [], |$x| $body)) };
        }
        macro_rules! sigmoid {
            (|$s:ident, $x:ident| $operands:expr) => {
                dispatch!(isa, $s => map_sigmoid!($s, pass, [], |$x| $operands => |product| product))
            };
        }
        match self {
            Unary::Gelu => sigmoid!(|s, x| gelu_as_sigmoid(s, x)),
            Unary::GeluErf => vector!(|s, x| gelu_erf(s, x)),
            Unary::GeluQuick => sigmoid!(|s, x| [x, x * s.splat(1.702)]),
            Unary::Relu => vector!(|s, x| x.max(s.zero())),
            Unary::Scale { factor, bias: 0.0 } => lanes::scale_pass(isa, pass, factor),
            Unary::Scale { factor, bias } => vector!(|s, x| x.mul_add(s.splat(factor), s.splat(bias))),
            Unary::Sigmoid => sigmoid!(|s, x| [s.splat(1.0), x]),
            Unary::Silu => sigmoid!(|s, x| [x, x]),
            Unary::Tanh => vector!(|s, x| tanh(s, x)),

            Unary::Abs => each(pass, f32::abs),
            Unary::Ceil => each(pass, f32::ceil),
            Unary::Clamp { min, max } => each(pass, |x| x.min(max).max(min)),
            Unary::Cos => each(pass, f32::cos),
            Unary::Elu => each(pass, |x| if x > 0.0 { x } else { x.exp_m1() }),
            Unary::Exp => each(pass, f32::exp),
            Unary::Expm1 => each(pass, f32::exp_m1),
            Unary::Floor => each(pass, f32::floor),
            Unary::HardSigmoid => each(pass, hard_sigmoid),
            Unary::HardSwish => each(pass, |x| x * hard_sigmoid(x)),
            Unary::LeakyRelu { slope } => each(pass, |x| x.max(0.0) + slope * x.min(0.0)),
            Unary::Log => each(pass, f32::ln),
            Unary::Neg => each(pass, |x| -x),
            Unary::Round => each(pass, f32::round),
            Unary::Sign => each(pass, |x| f32::from(x > 0.0) - f32::from(x < 0.0)),
            Unary::Sin => each(pass, f32::sin),
            Unary::Softplus => each(pass, softplus),
            Unary::Sqrt => each(pass, f32::sqrt),
            Unary::Square => each(pass, |x| x * x),
            Unary::Step => each(pass, |x| f32::from(x > 0.0)),
            Unary::Trunc => each(pass, f32::trunc),
            Unary::Xielu { alpha_n, alpha_p, beta, eps } => {
                each(pass, |x| beta * x + if x > 0.0 { alpha_p * x * x } else { alpha_n * (x.min(eps).exp_m1() - x) })
            }
        }
    }

    fn cost(self) -> usize {
        use Unary::*;
        match self {
            Cos | Elu | Exp | Expm1 | Log | Sin | Softplus | Xielu { .. } => 16,
            Gelu | GeluErf | GeluQuick | Sigmoid | Silu | Tanh => 2,
            _ => 1,
        }
    }
}

impl Gate {
    /// Activates `row`, and multiplies it by `other`.
    pub(crate) fn apply(self, isa: Isa, row: &mut [f32], other: &[f32]) {
        self.apply_pass(isa, Pass::in_place(row), other)
    }

    pub(crate) fn apply_pass(self, isa: Isa, pass: Pass, other: &[f32]) {
        match self {
            Gate::Plain(Unary::Gelu) => {
                dispatch!(isa, s => map_sigmoid!(s, pass, [other], |x| gelu_as_sigmoid(s, x) => |gelu, y| gelu * y))
            }
            Gate::Plain(Unary::Silu) => {
                dispatch!(isa, s => map_sigmoid!(s, pass, [other], |x| [x, x] => |silu, y| silu * y))
            }
            Gate::Plain(activation) => {
                let (seed, row) = pass.into_parts();
                activation.apply_pass(isa, Pass::new(seed, row));
                Binary::Mul.apply(isa, row, other);
            }
            Gate::Limited { alpha, limit, bias } => dispatch!(isa, s => map_sigmoid!(s, pass, [other], |x| {
                let x = s.splat(limit).min(x);
                [x, x * s.splat(alpha)]
            } => |swish, y| swish * (s.splat(-limit).max(s.splat(limit).min(y)) + s.splat(bias)))),
        }
    }
}

pub fn unary(work: &Work, op: Unary, src: &View, dst: &View) -> Result {
    let isa = work.isa;
    work.update(src, dst).cost(op.cost()).in_pieces().each_pass(|pass, [], _| op.apply_pass(isa, pass))
}

/// Without `other`, the halves of each row of `src` are the two operands, in reverse order if `swapped`.
pub fn glu(work: &Work, gate: Gate, swapped: bool, src: &View, other: Option<&View>, dst: &View) -> Result {
    let isa = work.isa;
    let len = dst.row_len();
    let half = |second: bool| src.narrowed(0, if second { len..2 * len } else { 0..len });
    let (src, other) = other.map_or_else(|| (half(swapped), half(!swapped)), |other| (*src, *other));
    let walk = work.update(&src, dst).reading([&other]).cost(2).in_pieces();
    walk.each_pass(|pass, [other], _| gate.apply_pass(isa, pass, other))
}

pub fn silu_back(work: &Work, gradient: &View, src: &View, dst: &View) -> Result {
    ensure_fit(gradient.shape() == src.shape())?;
    work.update(gradient, dst).reading([src]).cost(16).each_piece(|row, [src]| {
        for (gradient, &x) in row.iter_mut().zip(src) {
            let sigmoid = 1.0 / (1.0 + (-x).exp());
            *gradient *= sigmoid * (1.0 + x * (1.0 - sigmoid));
        }
    })
}

pub fn sigmoid_back(work: &Work, gradient: &View, src: &View, dst: &View) -> Result {
    ensure_fit(gradient.shape() == src.shape())?;
    work.update(gradient, dst).reading([src]).cost(16).each_piece(|row, [src]| {
        for (gradient, &x) in row.iter_mut().zip(src) {
            // The slope is even, and this form of it neither overflows nor cancels.
            let small = (-x.abs()).exp();
            *gradient *= small / ((1.0 + small) * (1.0 + small));
        }
    })
}

fn each(pass: Pass, function: impl Fn(f32) -> f32) {
    pass.into_row().iter_mut().for_each(|x| *x = function(*x));
}

fn hard_sigmoid(x: f32) -> f32 {
    ((x + 3.0) / 6.0).clamp(0.0, 1.0)
}

pub fn softplus(x: f32) -> f32 {
    if x > 20.0 { x } else { x.exp().ln_1p() }
}

/// The operands of a sigmoid for the usual approximation by tanh.
#[inline(always)]
fn gelu_as_sigmoid<S: Simd>(s: S, x: S::F32) -> [S::F32; 2] {
    const LINEAR: f32 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    // The result is zero down there, and an infinite `x` would make it NaN.
    let x = s.splat(-20.0).max(x);
    [x, x * (x * x).mul_add(s.splat(0.044715 * LINEAR), s.splat(LINEAR))]
}

/// Turns each vector into `[a, b]`, and gives `finish` the product `a * sigmoid(b)`.
#[inline(always)]
fn map_sigmoid_with<S: Simd, const N: usize>(
    s: S,
    pass: Pass,
    others: [&[f32]; N],
    operands: impl Fn(S::F32) -> [S::F32; 2],
    finish: impl Fn(S::F32, [S::F32; N]) -> S::F32,
) {
    lanes::map_in_fours(
        s,
        pass,
        others,
        #[inline(always)]
        |x, y| {
            let [a, b] = operands(x);
            finish(a / one_plus_exp_of_minus(s, [b])[0], y)
        },
        #[inline(always)]
        |mut a, y| {
            let mut b = a;
            for i in 0..4 {
                [a[i], b[i]] = operands(a[i]);
            }
            let divisors = one_plus_exp_of_minus(s, b);
            for i in 0..4 {
                a[i] = finish(a[i] / divisors[i], y[i]);
            }
            a
        },
    )
}

/// The normal distribution's tail comes from Abramowitz and Stegun's formula 7.1.26, which is good to 1.5e-7.
#[inline(always)]
fn gelu_erf<S: Simd>(s: S, x: S::F32) -> S::F32 {
    let t = s.splat(1.0) / x.abs().mul_add(s.splat(0.327_591_1 * FRAC_1_SQRT_2), s.splat(1.0));
    let series = t * polynomial(s, t, [1.061_405_4, -1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6]);
    let tail = s.splat(0.5) * series * exp(s, x * x * s.splat(-0.5));
    x * x.select_below(s.zero(), tail, s.splat(1.0) - tail)
}

#[inline(always)]
fn tanh<S: Simd>(s: S, x: S::F32) -> S::F32 {
    // Near zero the closed form cancels, and the Taylor series is short.
    let near = x * polynomial(s, x * x, [62.0 / 2835.0, -17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0]);
    let far = s.splat(1.0) - s.splat(2.0) / (exp(s, x + x) + s.splat(1.0));
    x.abs().select_below(s.splat(0.35), near, far)
}

/// The coefficients run from the highest power down.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(s: S, x: S::F32, coefficients: [f32; N]) -> S::F32 {
    let mut sum = s.splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, s.splat(coefficient));
    }
    sum
}
