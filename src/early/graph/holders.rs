//! An op's parameters lie in a holder: a small tensor among its operands, in the order of the later `op_params`.

use crate::core::graph::{Context, ParamWords, Tensor};
use crate::early::abi::*;

pub const NORM_EPS: f32 = 1e-5;
pub const RMS_NORM_EPS: f32 = 1e-6;

/// The operand that is an op's holder, and how many words it has.
fn place(op: Op) -> Option<(usize, usize)> {
    use Op::*;
    Some(match op {
        DiagMaskInf | DiagMaskZero | Clamp => (1, 2),
        RopeBack | Alibi => (1, 3),
        Rope => (1, 4),
        WinUnpart => (2, 1),
        View => (2, 2),
        WinPart => (2, 3),
        Permute => (2, 4),
        Acc | Set => (2, 5),
        MapUnary | MapBinary | MapCustom1F32 | MapCustom2F32 | MapCustom3F32 => (2, size_of::<usize>() / 4),
        FlashAttn => (3, 1),
        FlashAttnBack => (4, 1),
        _ => return Option::None,
    })
}

/// The data of the node's holder, and how many of its bytes are parameters. A file may have made it any size.
fn contents(node: Tensor) -> Option<(*mut u8, usize)> {
    let holder = node.source(place(node.op())?.0).filter(|holder| !holder.data().is_null())?;
    Some((holder.data(), holder.byte_len().min(size_of::<ParamWords>())))
}

pub fn read(node: Tensor) -> ParamWords {
    let mut words = ParamWords::default();
    if let Some((data, len)) = contents(node) {
        // SAFETY: both have so many bytes.
        unsafe { data.copy_to(words.as_mut_ptr().cast(), len) }
    }
    // The caller cannot choose these, so nothing holds them.
    words[0] = match node.op() {
        Op::Norm => NORM_EPS.to_bits() as i32,
        Op::RmsNorm | Op::RmsNormBack => RMS_NORM_EPS.to_bits() as i32,
        Op::SoftMax => 1f32.to_bits() as i32,
        _ => words[0],
    };
    words
}

pub fn write(node: Tensor, words: ParamWords) {
    if let Some((data, len)) = contents(node) {
        // SAFETY: both have so many bytes.
        unsafe { data.copy_from(words.as_ptr().cast(), len) }
    }
}

/// Gives a new node its holder, if it needs one.
pub fn attach(ctx: Context, node: Tensor, mut words: ParamWords) {
    let Some((slot, mut len)) = place(node.op()) else { return };
    let (mut ty, mut name) = (Type::I32, "");
    match node.op() {
        // Only the backward pass needs the axes.
        Op::Permute if node.grad().is_none() => return,
        Op::View => name = "offset",
        Op::Clamp => ty = Type::F32,
        Op::DiagMaskInf => words[1] = node.is_borrowing().into(),
        Op::DiagMaskZero => (words[1], name) = (node.is_borrowing().into(), "n_past, inplace"),
        // The gradient of GLM's form needs the context too.
        Op::RopeBack => (len, name) = (len + usize::from(words[3] != 0), "n_past, n_dims, mode"),
        Op::MapCustom3F32 => node.set_source(slot + 1, node.source(slot)),
        _ => {}
    }
    let holder = ctx.new_in_arena(ty, [len as i64, 1, 1, 1]);
    holder.set_name(&[name.as_bytes()]);
    node.set_source(slot, Some(holder));
    write(node, words);
}
