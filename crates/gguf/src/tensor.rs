//! What a header says about one tensor.

use crate::{Cause, MAX_DIMS, Type};

/// Counts, sizes and offsets must fit in C's `int64_t`.
const MAX_SIZE: u64 = i64::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorInfo {
    ty: Type,
    shape: [u64; MAX_DIMS],
    size: u64,
    offset: u64,
}

impl TensorInfo {
    pub(crate) fn new(ty: Type, dims: &[u64]) -> Result<Self, Cause> {
        let mut shape = [1; MAX_DIMS];
        shape.get_mut(..dims.len()).ok_or(Cause::Dimensions(dims.len()))?.copy_from_slice(dims);
        let (block_len, block_bytes) = (ty.block_len() as u64, ty.block_bytes() as u64);
        // An empty tensor has strides too, so its other dimensions are held to the same limit.
        let elements = shape.iter().try_fold(1u64, |product, &len| product.checked_mul(len.max(1)));
        let size = elements
            .filter(|&elements| elements < MAX_SIZE)
            .and_then(|elements| elements.div_ceil(block_len).checked_mul(block_bytes))
            .filter(|&size| size <= MAX_SIZE)
            .ok_or(Cause::Overflow(shape))?;
        if !shape[0].is_multiple_of(block_len) {
            return Err(Cause::PartialBlock { ty, len: shape[0] });
        }
        Ok(Self { ty, shape, size: if shape.contains(&0) { 0 } else { size }, offset: 0 })
    }

    /// Puts the data at `offset`, and returns where the next tensor's goes.
    pub(crate) fn place(&mut self, offset: u64, alignment: u32) -> Result<u64, Cause> {
        self.offset = offset;
        let end = self.padded_end(alignment);
        if end <= MAX_SIZE { Ok(end) } else { Err(Cause::Overflow(self.shape)) }
    }

    pub(crate) fn padded_end(&self, alignment: u32) -> u64 {
        self.offset.saturating_add(self.size.next_multiple_of(alignment.into()))
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    /// Elements along each dimension, starting with the length of a row. Unused dimensions are 1.
    pub fn shape(&self) -> &[u64; MAX_DIMS] {
        &self.shape
    }

    /// The shape without its trailing ones, and never empty.
    pub fn dims(&self) -> &[u64] {
        &self.shape[..=self.shape.iter().rposition(|&len| len != 1).unwrap_or(0)]
    }

    /// Bytes of data, without padding.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Where the data starts, counted from [`Header::data_offset`](crate::Header::data_offset).
    pub fn offset(&self) -> u64 {
        self.offset
    }
}
