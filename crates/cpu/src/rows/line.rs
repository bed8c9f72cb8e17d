//! One row of a view, or part of one.

use super::convert::{narrow, widen};
use crate::{Isa, View};
use rggml_quant::Type;
use std::ops::Range;
use std::{ptr, slice};

/// Scattered elements are converted this many at a time. It is whole blocks of every type.
const BATCH: usize = 256;

/// Room for a batch of the widest type.
#[repr(align(64))]
struct Batch([u8; 8 * BATCH]);

/// Evenly spaced blocks of a view. Like the view, it may alias anything.
#[derive(Clone, Copy)]
pub struct Line {
    data: *mut u8,
    ty: Type,
    len: usize,
    stride: usize,
}

impl View {
    #[inline]
    pub(crate) fn line(&self, index: [usize; 3]) -> Line {
        let stride = if self.has_dense_rows() { self.ty().block_bytes() } else { self.strides()[0] };
        Line { data: self.row_ptr(index), ty: self.ty(), len: self.row_len(), stride }
    }
}

impl Line {
    /// The elements in `range`, which covers whole blocks.
    #[inline]
    pub fn part(self, range: Range<usize>) -> Line {
        assert!(range.end <= self.len, "a range outside its row");
        let blocks = range.start >> self.ty.block_len().trailing_zeros();
        Line { data: self.data.wrapping_add(blocks * self.stride), len: range.len(), ..self }
    }

    /// The first element, `len` times.
    pub fn first_repeated(self, len: usize) -> Line {
        assert!(self.len > 0 && !self.ty.is_quantized());
        Line { len, stride: 0, ..self }
    }

    #[inline]
    fn is_dense(self) -> bool {
        self.stride == self.ty.block_bytes()
    }

    #[inline]
    fn bytes(self) -> usize {
        self.ty.row_bytes(self.len)
    }

    /// # Safety
    /// The view has `f32` rows, and nothing writes this one while the slice lives.
    #[inline]
    pub unsafe fn floats<'a>(self) -> &'a [f32] {
        // SAFETY: the caller's promise. Only an empty view's data may be null.
        if self.len == 0 { &[] } else { unsafe { slice::from_raw_parts(self.data.cast(), self.len) } }
    }

    /// # Safety
    /// The view is a destination with `f32` rows that are not empty, and nothing else touches this one meanwhile.
    #[inline]
    pub unsafe fn floats_mut<'a>(self) -> &'a mut [f32] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(self.data.cast(), self.len) }
    }

    pub fn read(self, isa: Isa, out: &mut [f32]) {
        assert_eq!(out.len(), self.len);
        if self.is_dense() && self.len > 0 {
            // SAFETY: the blocks lie in the view.
            return widen(isa, self.ty, unsafe { slice::from_raw_parts(self.data, self.bytes()) }, out);
        }
        let mut batch = Batch([0; _]);
        for (i, out) in out.chunks_mut(BATCH).enumerate() {
            let part = self.part(i * BATCH..i * BATCH + out.len());
            part.move_blocks(part.gathered_in(&mut batch));
            widen(isa, self.ty, &batch.0[..part.bytes()], out);
        }
    }

    pub fn write(self, isa: Isa, values: &[f32]) {
        assert_eq!(values.len(), self.len);
        if self.is_dense() && self.len > 0 {
            // SAFETY: the blocks lie in a destination, and each thread writes its own.
            return narrow(isa, self.ty, values, unsafe { slice::from_raw_parts_mut(self.data, self.bytes()) });
        }
        let mut batch = Batch([0; _]);
        for (i, values) in values.chunks(BATCH).enumerate() {
            let part = self.part(i * BATCH..i * BATCH + values.len());
            narrow(isa, self.ty, values, &mut batch.0[..part.bytes()]);
            part.gathered_in(&mut batch).move_blocks(part);
        }
    }

    /// Copies to a line of the same length, bit for bit if it has the same type. If not, the two must lie apart.
    #[inline]
    pub fn copy_to(self, isa: Isa, to: Line) {
        assert_eq!(self.len, to.len);
        if self.ty == to.ty { self.move_blocks(to) } else { self.convert_to(isa, to) }
    }

    fn convert_to(self, isa: Isa, to: Line) {
        let is_slice = |line: Line| line.ty == Type::F32 && line.is_dense() && line.data.cast::<f32>().is_aligned();
        if is_slice(self) {
            // SAFETY: the layout was checked, and the lines lie apart.
            return to.write(isa, unsafe { self.floats() });
        }
        if is_slice(to) && to.len > 0 {
            // SAFETY: as above.
            return self.read(isa, unsafe { to.floats_mut() });
        }
        let mut values = [0.0; BATCH];
        for start in (0..self.len).step_by(BATCH) {
            let range = start..self.len.min(start + BATCH);
            let values = &mut values[..range.len()];
            self.part(range.clone()).read(isa, values);
            to.part(range).write(isa, values);
        }
    }

    /// Copies each element to the place in `to` that `place` gives for it, if any, until that fails.
    pub fn scatter<E>(self, isa: Isa, to: Line, place: impl Fn(usize) -> Result<Option<usize>, E>) -> Result<(), E> {
        assert!(!self.ty.is_quantized() && !to.ty.is_quantized());
        let mut batch = Batch([0; _]);
        for start in (0..self.len).step_by(BATCH) {
            let part = self.part(start..self.len.min(start + BATCH));
            let converted = Line { len: part.len, ..to }.gathered_in(&mut batch);
            part.copy_to(isa, converted);
            for i in 0..part.len {
                let Some(place) = place(start + i)? else { continue };
                assert!(place < to.len, "an element outside its row");
                let (from, to) =
                    (converted.data.wrapping_add(i * converted.stride), to.data.wrapping_add(place * to.stride));
                // SAFETY: both elements lie in their lines. The usual size is spelt out to avoid a call.
                unsafe {
                    if converted.stride == 2 { ptr::copy(from, to, 2) } else { ptr::copy(from, to, converted.stride) }
                }
            }
        }
        Ok(())
    }

    /// A dense line of this type and length.
    fn gathered_in(self, batch: &mut Batch) -> Line {
        Line { data: batch.0[..self.bytes()].as_mut_ptr(), stride: self.ty.block_bytes(), ..self }
    }

    fn move_blocks(self, to: Line) {
        // Inlined with a constant size, this moves each block with one instruction.
        #[inline(always)]
        fn spaced(from: Line, to: Line, count: usize, size: usize) {
            for i in 0..count {
                // SAFETY: both blocks lie in their lines.
                unsafe { ptr::copy(from.data.add(i * from.stride), to.data.add(i * to.stride), size) };
            }
        }
        match self.ty.block_bytes() {
            _ if self.is_dense() && to.is_dense() => spaced(self, to, usize::from(self.data != to.data), self.bytes()),
            2 => spaced(self, to, self.len, 2),
            4 => spaced(self, to, self.len, 4),
            size => spaced(self, to, self.len / self.ty.block_len(), size),
        }
    }
}
