//! Derives how a node is shared from how its operands are.
//!
//! Each device runs the node's op on its own parts, so a rule holds only if that gives the device its part of the result.

use super::sharing::{Cut, Segment};
use super::{NO_MEMORY, Refusal};
use crate::core::graph::builders::params;
use crate::core::graph::{Tensor, TensorModel};
use crate::current::abi::{GGML_MAX_DIMS, GGML_MAX_SRC, Op};
use rggml_fallible::try_vec;

const UNSUPPORTED: Refusal = "its op cannot work on operands that are cut that way";

pub enum Derived {
    Whole,
    Cut(Cut),
    /// Each device has a term, and the result is their sum.
    Partial,
}

/// An operand that is cut.
pub type Operand<'a> = Option<(Tensor, &'a Cut)>;

/// The result's axis, and how many times the devices take turns along it.
type Placement = Result<(usize, i64), Refusal>;

pub fn derive(node: Tensor, operands: &[Operand; GGML_MAX_SRC], devices: usize) -> Result<Derived, Refusal> {
    let Some(&(lead, cut)) = operands.iter().flatten().next() else { return Ok(Derived::Whole) };
    let share = |(tensor, cut): (Tensor, &Cut), device| (i128::from(cut.len(device)), i128::from(tensor.dim(cut.axis)));
    let agrees = |&other: &(Tensor, &Cut)| {
        (0..devices)
            .map(|device| (share((lead, cut), device), share(other, device)))
            .all(|((a, b), (c, d))| a * d == b * c)
    };
    if !operands.iter().flatten().all(agrees) {
        return Err("its operands are cut in different proportions");
    }
    let axes = operands.map(|operand| operand.map(|(_, cut)| cut.axis));
    if matches!((node.op(), axes), (Op::MulMat | Op::MulMatId, [Some(0), Some(0), None, ..])) {
        return Ok(Derived::Partial);
    }
    let (axis, repeats) = place(node, axes, lead, cut)?;
    let len = |device| {
        let (part, whole) = share((lead, cut), device);
        (part * i128::from(node.dim(axis)) / (whole * i128::from(repeats))) as i64
    };
    let segment = Segment { lens: (0..devices).map(len).collect(), repeats };
    Cut { axis, segments: try_vec([segment]).map_err(NO_MEMORY)? }.checked(node).map(Derived::Cut)
}

/// `lead` is the first operand that is cut.
fn place(node: Tensor, axes: [Option<usize>; GGML_MAX_SRC], lead: Tensor, cut: &Cut) -> Placement {
    use Op::*;
    use Option::None;
    let (axis, repeats) = (cut.axis, cut.repeats());
    let same_if = |holds: bool| if holds { Ok((axis, repeats)) } else { Err(UNSUPPORTED) };
    let is_on_one_device = cut.segments[0].lens.contains(&lead.dim(axis));
    // Every operand is cut the same way, or is needed whole by each device that has work.
    let aligned = || {
        let mut operands = node.source_slots().into_iter().zip(axes);
        operands.all(|(source, own)| {
            own.map_or(is_on_one_device || source.is_none_or(|source| source.dim(axis) == 1), |own| own == axis)
        })
    };
    // ALiBi's slope depends on a head's index among all heads.
    let has_slopes = || match node.op() {
        FlashAttnExt => node.params::<params::Attention>().max_bias != 0.0,
        _ => node.params::<params::SoftMax>().max_bias != 0.0,
    };
    match (node.op(), axes) {
        (Add | Sub | Mul | Div | Sqr | Sqrt | Log | Sin | Cos | Scale | Clamp | LeakyRelu | Fill | Unary, _)
        | (Glu | SiluBack | SigmoidBack | Repeat | RepeatBack | OptStepAdamw | OptStepSgd, _) => same_if(aligned()),
        (AddId, [Some(0), Some(0), None, ..]) => same_if(true),
        (SumRows | Cumsum | Mean | Norm | RmsNorm | RmsNormBack | L2Norm | Argsort | TopK, _) => {
            same_if(axis > 0 && aligned())
        }
        (SoftMax | SoftMaxBack, _) => same_if(axis > 0 && aligned() && !has_slopes()),
        (Argmax, [Some(1), ..]) => Ok((0, repeats)),
        (Concat, _) => same_if(aligned() && axis != node.params::<params::Concat>().dim as usize),
        (Pad, _) => same_if(node.params::<params::Pad>().margins[axis] == [0, 0]),
        (Rope | RopeBack, [Some(1 | 3), None, None, ..]) => same_if(true),
        (GetRows, [Some(0), None, ..]) => same_if(true),
        (SetRows, [Some(a), None, Some(b), ..]) => same_if(a == b && axis != 1),

        (MulMat | MulMatId, [Some(1), None, None, ..]) => Ok((0, 1)),
        (MulMat, [None, Some(1), ..]) => same_if(true),
        (MulMat, [Some(2..), ..] | [None, Some(2..), ..]) => same_if(aligned()),
        (FlashAttnExt, [Some(2), keys, values, None, sinks, None, ..]) => {
            let is_shared = |index| node.source(index).is_some_and(|cache| cache.dim(2) == 1);
            let has_own_heads =
                (keys, values) == (Some(2), Some(2)) || is_shared(1) && is_shared(2) && keys.or(values).is_none();
            same_if(has_own_heads && sinks == node.source(4).map(|_| 0) && !has_slopes()).map(|_| (1, 1))
        }
        (SsmConv, [Some(1), Some(1), ..]) => Ok((0, 1)),
        (GatedDeltaNet, [Some(1), Some(1), Some(1), Some(1), Some(1), Some(..3), k, v, gates, None]) => {
            // Pending tokens are cut by heads, as the new ones are.
            same_if([k, v, gates] == [node.source(6).map(|_| 1); 3]).map(|_| (0, 1))
        }

        (Permute, _) => Ok((node.params::<params::Permute>().axes[axis] as usize, repeats)),
        (Transpose, _) => Ok((if axis < 2 { axis ^ 1 } else { axis }, repeats)),
        (Cont | Reshape, _) => reshape(node, lead, cut),
        // A cast is its own target, and so has no second operand here.
        (Cpy, [Some(_), target, ..]) if target.is_some() || !node.is_view() => reshape(node, lead, cut),
        (View | Op::None, _) => view(node, lead, cut),
        _ => Err(UNSUPPORTED),
    }
}

/// The axis that the cut falls in when the same elements get another shape.
fn reshape(node: Tensor, source: Tensor, cut: &Cut) -> Placement {
    if let [Segment { lens, repeats: 1 }] = &cut.segments[..] {
        if cut.axis + 1 == source.rank() {
            return Ok((node.rank() - 1, 1));
        }
        // One device has each row whole, as with a single head, so the cut moves to the new axis of heads.
        if cut.axis == 0 && (node.dim(0), node.dim(1)) == (source.dim(0), 1) && lens.contains(&source.dim(0)) {
            return Ok((1, 1));
        }
    }
    let period = source.shape()[..=cut.axis].iter().product::<i64>() / cut.repeats();
    let mut span = 1;
    for axis in 0..GGML_MAX_DIMS {
        span *= node.dim(axis);
        if span % period == 0 {
            return Ok((axis, span / period));
        }
        if span > period {
            return if cut.segments.len() == 1 && cut.repeats() == 1 { Ok((axis, 1)) } else { Err(UNSUPPORTED) };
        }
    }
    Err(UNSUPPORTED)
}

fn view(node: Tensor, source: Tensor, cut: &Cut) -> Placement {
    if node.is_contiguous() && source.is_contiguous() {
        return reshape(node, source, cut);
    }
    let (ours, theirs) = (node.strides(), source.strides());
    if (0..GGML_MAX_DIMS).all(|axis| ours[axis] == theirs[axis] || (node.dim(axis), source.dim(axis)) == (1, 1)) {
        return Ok((cut.axis, cut.repeats()));
    }
    // The stride that steps over one whole pattern.
    let period = theirs.get(cut.axis + 1).copied().filter(|_| !source.is_permuted());
    if let Some(period) = period.filter(|_| !node.is_permuted()) {
        return Ok((ours[1..].iter().position(|&stride| stride == period).ok_or(UNSUPPORTED)?, 1));
    }
    let long_axes = |tensor: Tensor| (0..GGML_MAX_DIMS).filter(move |&axis| tensor.dim(axis) > 1);
    let span = |axis: usize| ours[axis].saturating_mul(node.dim(axis) as usize);
    // One axis spans the pattern, and each other lies inside one of its steps or steps over whole patterns.
    let spans_pattern = |&axis: &usize| {
        let is_clear = |other| other == axis || span(other) <= ours[axis] || ours[other].is_multiple_of(span(axis));
        ours[axis] >= theirs[cut.axis] && Some(span(axis)) == period && long_axes(node).all(is_clear)
    };
    // Or the cut is outermost in memory, and the view only regroups what lies in each of its steps.
    let is_outermost = |tensor: Tensor, axis: usize| {
        let reach = |other: usize| (tensor.dim(other) as usize - 1).saturating_mul(tensor.strides()[other]);
        long_axes(tensor).filter(|&other| other != axis).map(reach).fold(0, usize::saturating_add) < theirs[cut.axis]
    };
    let is_the_cut = |&axis: &usize| {
        (node.dim(axis), ours[axis], node.view_offset())
            == (source.dim(cut.axis), theirs[cut.axis], source.view_offset())
            && is_outermost(source, cut.axis)
            && is_outermost(node, axis)
    };
    let spanning = long_axes(node).find(spans_pattern).map(|axis| (axis, 1));
    spanning.or_else(|| Some(((0..GGML_MAX_DIMS).find(is_the_cut)?, cut.repeats()))).ok_or(UNSUPPORTED)
}
