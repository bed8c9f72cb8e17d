//! Temporary memory, kept between ops so that its pages stay mapped.

use super::block::Block;
use crate::{Error, Result};
use bytemuck::Pod;
use rggml_fallible::TryVec;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem;
use std::ops::{Deref, DerefMut};

/// The buffers that are not in use. There are never more than were once in use together.
#[derive(Default)]
pub struct Scratch(RefCell<Vec<Block>>);

/// A slice on loan from [`Scratch`].
pub struct Temp<'a, T> {
    home: &'a Scratch,
    block: Block,
    len: usize,
    element: PhantomData<T>,
}

impl Scratch {
    /// How much is held, between ops.
    pub fn bytes(&self) -> usize {
        self.0.borrow().iter().map(|block| block.len()).sum()
    }

    pub(crate) fn take<T: Pod>(&self, len: usize) -> Result<Temp<'_, T>> {
        let block = self.take_block(len.saturating_mul(size_of::<T>()))?;
        Ok(Temp { home: self, block, len, element: PhantomData })
    }

    fn take_block(&self, bytes: usize) -> Result<Block> {
        let mut free = self.0.borrow_mut();
        // The smallest that fits; failing that the largest, which is replaced.
        let best = (0..free.len()).min_by_key(|&i| (free[i].len() < bytes, free[i].len().abs_diff(bytes)));
        let block = best.map(|i| free.swap_remove(i)).unwrap_or_default();
        if block.len() >= bytes {
            return Ok(block);
        }
        drop(block);
        Block::zeroed(bytes).ok_or(Error::NoScratch { bytes })
    }

    fn put_back(&self, block: Block) {
        // With no room in the list, the block is freed.
        let _ = self.0.borrow_mut().try_push(block);
    }
}

impl<T: Pod> Deref for Temp<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.block[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Temp<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.block[..self.len * size_of::<T>()])
    }
}

impl<T> Drop for Temp<'_, T> {
    fn drop(&mut self) {
        self.home.put_back(mem::take(&mut self.block));
    }
}
