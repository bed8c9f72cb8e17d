//! Temporary memory, kept between ops so that its pages stay mapped.

use crate::{Error, Result};
use bytemuck::{Pod, Zeroable};
use rggml_fallible::TryVec;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem;
use std::ops::{Deref, DerefMut};

#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
struct CacheLine([u8; 64]);

/// The buffers that are not in use. There are never more than were once in use together.
#[derive(Default)]
pub struct Scratch(RefCell<Vec<Vec<CacheLine>>>);

/// A slice on loan from [`Scratch`].
pub struct Temp<'a, T> {
    home: &'a Scratch,
    lines: Vec<CacheLine>,
    len: usize,
    element: PhantomData<T>,
}

impl Scratch {
    pub fn take<T: Pod>(&self, len: usize) -> Result<Temp<'_, T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        let wanted = bytes.div_ceil(size_of::<CacheLine>());
        let mut free = self.0.borrow_mut();
        // The smallest that fits; failing that the largest, which is replaced.
        let best = (0..free.len()).min_by_key(|&i| (free[i].len() < wanted, free[i].len().abs_diff(wanted)));
        let mut lines = best.map(|i| free.swap_remove(i)).unwrap_or_default();
        if lines.len() < wanted {
            drop(lines);
            lines = bytemuck::allocation::try_zeroed_vec(wanted).map_err(|()| Error::NoScratch { bytes })?;
        }
        Ok(Temp { home: self, lines, len, element: PhantomData })
    }
}

impl<T: Pod> Deref for Temp<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&bytemuck::cast_slice::<_, u8>(&self.lines)[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Temp<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(&mut self.lines)[..self.len * size_of::<T>()])
    }
}

impl<T> Drop for Temp<'_, T> {
    fn drop(&mut self) {
        // With no room in the list, the buffer is freed.
        let _ = self.home.0.borrow_mut().try_push(mem::take(&mut self.lines));
    }
}
