//! The tensors that stand for a meta tensor, one on each device.

use super::rules::{self, Derived};
use super::sharing::Cut;
use super::{NO_MEMORY, PerDevice, Refusal, memory};
use crate::core::graph::{Tensor, TensorModel};
use crate::core::report::require;
use crate::current::abi::{GGML_MAX_SRC, TensorFlag};
use crate::current::alloc::TensorArena;
use crate::current::buffer::Region;
use rggml_fallible::{Allocated, Arc};
use std::array;

pub struct Shards {
    /// `None` if every device has all of it.
    pub cut: Option<Cut>,
    /// The devices compute terms, which must be summed before anything reads them.
    pub is_partial: bool,
    pub tensors: PerDevice<Tensor>,
    _arena: TensorArena,
}

// SAFETY: nothing changes once the shards are shared, and ggml's contract lets any thread use a tensor.
unsafe impl Send for Shards {}
// SAFETY: as above.
unsafe impl Sync for Shards {}

/// Part of a transfer.
pub struct Piece {
    pub device: usize,
    pub shard: Tensor,
    pub region: Region,
    /// Where it starts in the caller's memory.
    pub skip: usize,
}

/// `bytes` in the proportion of a device's part of the cut axis.
fn scale(bytes: usize, tensor: Tensor, cut: &Cut, device: usize) -> usize {
    (bytes as u128 * cut.len(device) as u128 / tensor.dim(cut.axis) as u128) as usize
}

/// A view's offset shrinks with the data that it steps over, unless it stays inside one step along the cut axis.
fn view_offset(view: Tensor, cut: &Cut, owner: Tensor, owners_cut: &Cut, device: usize) -> usize {
    let (offset, strides) = (view.view_offset(), view.strides());
    let mut spans = view.shape().into_iter().zip(strides).map(|(len, stride)| stride.saturating_mul(len as usize));
    let is_inside =
        offset <= owner.strides()[owners_cut.axis] || spans.any(|span| (offset..strides[cut.axis]).contains(&span));
    if is_inside { offset } else { scale(offset, view, cut, device) }
}

impl Shards {
    /// Shards with the shape, op and name of `tensor`, but no operands or memory.
    pub fn new(tensor: Tensor, cut: Option<Cut>, devices: usize) -> Allocated<Shards> {
        let mut arena = TensorArena::default();
        let shard = |device| {
            let shard = arena.with_layout_of(tensor)?;
            if let Some(cut) = &cut {
                let (mut shape, strides) = (tensor.shape(), tensor.strides());
                shape[cut.axis] = cut.len(device);
                shard.set_shape(shape);
                shard.set_strides(strides.map(|stride| {
                    if stride > strides[cut.axis] { scale(stride, tensor, cut, device) } else { stride }
                }));
            }
            shard.copy_description(tensor);
            Ok(shard)
        };
        Ok(Shards {
            tensors: (0..devices).map(shard).collect::<Allocated<_>>()?,
            cut,
            is_partial: false,
            _arena: arena,
        })
    }

    /// Shards for a node or a view, linked to those of its operands and owner.
    pub fn derive(node: Tensor, devices: usize) -> Result<Shards, Refusal> {
        let owner = node.view_source().and_then(|owner| Some((owner, memory::shards(owner)?)));
        let mut sources = node.source_slots().map(|source| source.filter(|&source| source != node));
        sources[0] = sources[0].or(node.view_source());
        let shared: [Option<Arc<Shards>>; GGML_MAX_SRC] = sources.map(|source| memory::shards(source?));
        let cut_operands = array::from_fn(|index| Some((sources[index]?, shared[index].as_ref()?.cut.as_ref()?)));
        let shards = match if node.is_empty() { Derived::Whole } else { rules::derive(node, &cut_operands, devices)? } {
            Derived::Whole => Shards::new(node, None, devices),
            Derived::Cut(cut) => Shards::new(node, Some(cut), devices),
            Derived::Partial => Shards::new(node, None, devices).map(|shards| Shards { is_partial: true, ..shards }),
        };
        let shards = shards.map_err(NO_MEMORY)?;
        for (device, &shard) in shards.tensors.iter().enumerate() {
            shard.set_source_slots(array::from_fn(|index| {
                let source = node.source(index)?;
                Some(
                    shared[index]
                        .as_ref()
                        .map_or(if source == node { shard } else { source }, |shared| shared.tensors[device]),
                )
            }));
            if cut_operands.iter().flatten().any(|(_, cut)| cut.len(device) == 0) {
                shard.set_flags(shard.flags() & !(TensorFlag::Compute as i32));
            }
            if let Some((owner, owners)) = &owner {
                let offset = match (&shards.cut, &owners.cut) {
                    _ if shard.is_empty() => 0,
                    (None, None) => node.view_offset(),
                    (Some(cut), Some(owners_cut)) => view_offset(node, cut, *owner, owners_cut, device),
                    _ => return Err("it is not cut as the tensor that it writes to is"),
                };
                if offset + shard.byte_len() > owners.tensors[device].byte_len() {
                    return Err("it views data that another device has");
                }
                shard.set_view_source(Some(owners.tensors[device]));
                shard.set_view_offset(offset);
            }
        }
        Ok(shards)
    }

    /// Shows `visit` where to write some of the bytes of `tensor`.
    pub fn pieces(&self, tensor: Tensor, offset: usize, size: usize, mut visit: impl FnMut(Piece)) {
        let mut visit =
            |device: usize, region, skip| visit(Piece { device, shard: self.tensors[device], region, skip });
        let Some(cut) = &self.cut else {
            return (0..self.tensors.len()).for_each(|device| visit(device, Region::run(offset, size), 0));
        };
        require!(
            tensor.is_contiguous(),
            "{tensor} is cut among devices, so it must be contiguous to be read or written"
        );
        cut.locate(tensor, offset, size, &mut visit);
    }

    /// Shows `visit` where to read some of the bytes of `tensor`.
    pub fn pieces_to_read(&self, tensor: Tensor, offset: usize, size: usize, mut visit: impl FnMut(Piece)) {
        self.pieces(tensor, offset, size, |piece| {
            if self.cut.is_some() || piece.device == 0 {
                visit(piece);
            }
        });
    }
}
