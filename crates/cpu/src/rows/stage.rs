//! Operands as `f32`, for ops that read them in no simple order.
//!
//! A copy is as large as its view. An op that needs one row at a time takes a [`Reader`], and one that needs more takes
//! its operand in slabs.

use super::SLAB;
use crate::ops::copy;
use crate::work::{Temp, Work};
use crate::{Isa, Result, View};
use rggml_fallible::TryVec;
use rggml_quant::Type;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

/// Lends an op's operands, and keeps any copies of them, until it is dropped.
pub struct Stage<'a> {
    work: &'a Work<'a>,
    dst: View,
    temps: RefCell<Vec<Temp<'a, u8>>>,
}

/// A view with `f32` rows that nothing writes.
#[derive(Clone, Copy)]
pub struct Dense<'a> {
    view: View,
    stage: PhantomData<&'a [f32]>,
}

/// A view that nothing writes, whose rows are lent if they are `f32`, and otherwise converted one at a time.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    view: View,
    isa: Isa,
    stage: PhantomData<&'a [f32]>,
}

impl<'a> Stage<'a> {
    /// For an op that writes only `dst` and the stage's own tensors.
    pub fn new(work: &'a Work<'a>, dst: &View) -> Stage<'a> {
        Stage { work, dst: *dst, temps: RefCell::default() }
    }

    /// A contiguous tensor of leftovers, which must not be used after the stage is dropped.
    pub fn tensor(&self, ty: Type, shape: [usize; 4]) -> Result<View> {
        let bytes = shape[1..].iter().fold(ty.row_bytes(shape[0]), |bytes, &len| bytes.saturating_mul(len));
        let mut temps = self.temps.borrow_mut();
        temps.try_push(self.work.temp(bytes)?)?;
        let data = temps.last_mut().expect("one was pushed").as_mut_ptr();
        // SAFETY: the memory is large enough, and stays where it is until the stage is dropped.
        Ok(unsafe { View::contiguous(data, ty, shape) })
    }

    /// `view` as a contiguous tensor of type `ty` that lies apart from the destination, copied only if need be.
    pub fn packed(&self, view: &View, ty: Type) -> Result<View> {
        let is_aligned = ty != Type::F32 || view.has_f32_rows();
        if view.ty() == ty && view.is_contiguous() && is_aligned && !view.overlaps(&self.dst) {
            return Ok(*view);
        }
        let packed = self.tensor(ty, view.shape())?;
        copy(self.work, view, &packed)?;
        Ok(packed)
    }

    /// `view`, or a copy if the op would overwrite it.
    pub fn apart(&self, view: &View) -> Result<View> {
        if view.overlaps(&self.dst) { self.packed(view, view.ty()) } else { Ok(*view) }
    }

    pub fn reader(&self, view: &View) -> Result<Reader<'_>> {
        // A small operand is quicker to convert at once, since its rows may be read many times.
        let view = if view.element_count() <= SLAB { self.rows(view)?.view } else { self.apart(view)? };
        Ok(Reader { view, isa: self.work.isa, stage: PhantomData })
    }

    pub fn rows(&self, view: &View) -> Result<Dense<'_>> {
        let is_lent = view.has_f32_rows() && !view.overlaps(&self.dst);
        Ok(Dense { view: if is_lent { *view } else { self.packed(view, Type::F32)? }, stage: PhantomData })
    }

    /// All the elements in order.
    pub fn values(&self, view: &View) -> Result<&[f32]> {
        let flat = self.packed(view, Type::F32)?.reshaped([view.element_count(), 1, 1, 1])?;
        Ok(self.rows(&flat)?.row([0; 3]))
    }
}

impl<'a> Reader<'a> {
    /// The length of the `room` that [`Reader::row`] needs.
    pub fn room(&self) -> usize {
        if self.view.has_f32_rows() { 0 } else { self.view.row_len() }
    }

    #[inline]
    pub fn row<'r>(&self, index: [usize; 3], room: &'r mut [f32]) -> &'r [f32]
    where
        'a: 'r,
    {
        if self.view.has_f32_rows() {
            // SAFETY: the view lies apart from what the op writes.
            return unsafe { self.view.line(index).floats() };
        }
        let room = &mut room[..self.view.row_len()];
        self.view.read_row(self.isa, index, room);
        room
    }
}

impl<'a> Dense<'a> {
    #[inline]
    pub fn row(&self, index: [usize; 3]) -> &'a [f32] {
        // SAFETY: the view has `f32` rows, and lies apart from what the op writes.
        unsafe { self.view.line(index).floats() }
    }

    /// Some rows of one plane.
    #[inline]
    pub fn rows(&self, range: Range<usize>, plane: usize) -> impl Iterator<Item = &'a [f32]> + Clone + use<'a> {
        let view = self.view.narrowed(1, range).narrowed(2, plane..plane + 1);
        let ([len, count, ..], start, stride) = (view.shape(), view.data(), view.strides()[1]);
        // SAFETY: as for one row. Only an empty view's data may be null.
        (0..count * len.min(1)).map(move |row| unsafe { slice::from_raw_parts(start.add(row * stride).cast(), len) })
    }

    /// The row at `index` when the view is repeated to fill a larger one.
    #[inline]
    pub fn repeated_row(&self, index: [usize; 3]) -> &'a [f32] {
        self.row(self.view.repeated_index(index))
    }
}
