//! Recognises a convolution that is written as im2col and a product, and never stores its patches.

use super::step::Method;
use super::{Planner, Run, Step};
use crate::ops::{self, Op, Window};
use crate::{Node, Result, View};
use rggml_quant::Type;

pub fn direct(Planner { graph, .. }: Planner, index: usize) -> Option<Step> {
    let (unfold, product) = (graph.node(index), graph.unplanned(index + 1)?);
    let fits = matches!(product.op, Op::MulMat)
        && graph.is_read_only_by(index, index + 1)
        && unfold.source(1).ty() == Type::F32
        && as_convolution(unfold, product).is_some();
    fits.then_some(Step::new(index, index + 1, Method::Convolution))
}

pub fn run(Run { graph, work, .. }: &Run, index: usize) -> Result {
    let unfold = graph.node(index);
    let (op, [kernels, image, dst]) = as_convolution(unfold, graph.node(index + 1)).expect("the step was planned so");
    // The allocator takes the image for dead by the product, and may have put the result on it. If the patches have no
    // room for it either, the op copies it to scratch. Unfused, it would be rounded because of where it happens to lie.
    let safe_image = image.overlaps(&dst).then(|| unfold.dst.as_room_for(&image)).flatten().unwrap_or(image);
    let node = Node { op: &op, dst: &dst, sources: &[Some(kernels), Some(safe_image)] };
    ops::copy(work, &image, &safe_image)?;
    ops::run(work, node)
}

/// The op and its views, in two dimensions. A signal is an image one pixel high.
fn as_convolution(unfold: Node, product: Node) -> Option<(Op, [View; 3])> {
    let &Op::Im2Col(window @ Window { rank: 1 | 2, .. }) = unfold.op else { return None };
    let in_2d = |[a, b, c, d]: [usize; 4]| if window.rank == 2 { [a, b, c, d] } else { [a, 1, b, c * d] };
    let [width, height, ..] = in_2d(unfold.source(0).shape());
    let [image_width, image_height, channels, images] = in_2d(unfold.source(1).shape());
    let [patch_len, across, down, _] = unfold.dst.shape();
    let (down, window) = (if window.rank == 2 { down } else { 1 }, Window { rank: 2, ..window });

    let slot = (0..2).find(|&slot| product.source(slot).has_elements_of(unfold.dst))?;
    let (patches, kernels) = (product.source(slot), product.source(1 - slot));
    let is_plain = matches!(kernels.ty(), Type::F32 | Type::F16) && !kernels.is_empty() && product.dst.has_f32_rows();
    if !is_plain || patch_len != width * height * channels || patches.shape()[..2] != [patch_len, across * down] {
        return None;
    }
    let (op, kernel_shape, [inputs, outputs, batches]) = match kernels.shape() {
        // Each channel was unfolded as an image of its own.
        [_, 1, planes, 1] if channels == 1 && patches.shape()[2] == planes => {
            (Op::DepthwiseConv(window), [width, height, 1, planes], [planes, planes, images / planes])
        }
        [_, outputs, 1, 1] if slot == 0 && images == 1 => {
            (Op::Conv { window, channels }, [width, height, channels, outputs], [channels, outputs, 1])
        }
        _ => return None,
    };
    let image = unfold.source(1).reshaped([image_width, image_height, inputs, batches]).ok()?;
    let dst = product.dst.reshaped([across, down, outputs, batches]).ok()?;
    Some((op, [kernels.reshaped(kernel_shape).ok()?, image, dst]))
}
