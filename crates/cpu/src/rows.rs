//! Reading and writing a view's rows as `f32`.

use crate::{Isa, View};

impl View {
    /// Copies a row into `out`, whatever its type and stride.
    pub fn read_row(&self, _isa: Isa, index: [usize; 3], out: &mut [f32]) {
        assert_eq!(out.len(), self.row_len());
        let (ty, row) = (self.ty(), self.row_ptr(index));
        let (len, stride) =
            if self.has_dense_rows() { (out.len().max(1), 0) } else { (ty.block_len(), self.strides()[0]) };
        for (i, out) in out.chunks_mut(len).enumerate() {
            // SAFETY: the blocks lie in the view.
            let blocks = unsafe { std::slice::from_raw_parts(row.add(i * stride), ty.row_bytes(len)) };
            rggml_quant::dequantize(ty, blocks, out);
        }
    }
}
