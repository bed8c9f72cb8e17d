//! Memory that goes back to the system when it is dropped.
//!
//! An allocator keeps what is freed, glibc's even blocks of 32 MB, and a phone counts that against the app. So large
//! blocks are mappings of their own. Their pages also cost nothing until they are touched.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::slice;
#[cfg(windows)]
use windows_sys::Win32::System::Memory::*;

const CACHE_LINE: usize = 64;
/// Mappings are multiples of this, and anything smaller comes from the heap, which is quicker.
const MAPPING: usize = 64 << 10;

/// Bytes that are aligned to a cache line.
pub struct Block {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a block owns its bytes, as a box does.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// At least `len` bytes, which is not 0.
    pub fn zeroed(len: usize) -> Option<Block> {
        assert!(len > 0);
        if len < MAPPING {
            // SAFETY: the layout is not empty.
            return Some(Block { start: NonNull::new(unsafe { alloc::alloc_zeroed(layout(len)) })?, len });
        }
        let len = len.checked_next_multiple_of(MAPPING).filter(|&len| isize::try_from(len).is_ok())?;
        Some(Block { start: NonNull::new(map(len)?)?.cast(), len })
    }
}

#[cfg(unix)]
fn map(len: usize) -> Option<*mut c_void> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: the system chooses the place, so nothing is overwritten.
    Some(unsafe { libc::mmap(ptr::null_mut(), len, access, kind, -1, 0) }).filter(|&start| start != libc::MAP_FAILED)
}

#[cfg(windows)]
fn map(len: usize) -> Option<*mut c_void> {
    // SAFETY: the system chooses the place, so nothing is overwritten.
    Some(unsafe { VirtualAlloc(ptr::null(), len, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) })
}

fn layout(len: usize) -> Layout {
    Layout::from_size_align(len, CACHE_LINE).expect("the heap's blocks are small")
}

impl Default for Block {
    fn default() -> Block {
        Block { start: NonNull::without_provenance(const { std::num::NonZero::new(CACHE_LINE).unwrap() }), len: 0 }
    }
}

impl Deref for Block {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are the block's own, and began as zeros.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Block {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the length says where `zeroed` got the memory.
        unsafe {
            match self.len {
                0 => {}
                1..MAPPING => alloc::dealloc(self.start.as_ptr(), layout(self.len)),
                #[cfg(unix)]
                _ => _ = libc::munmap(self.start.as_ptr().cast(), self.len),
                #[cfg(windows)]
                _ => _ = VirtualFree(self.start.as_ptr().cast(), 0, MEM_RELEASE),
            }
        }
    }
}
