//! A context: the arena that holds tensors and graphs.

use super::{Shape, Tensor};
use crate::abi::*;
use crate::report::{fatal, log, require};
use std::alloc::{self, Layout};
use std::cell::Cell;
use std::{iter, mem, ptr};

/// Precedes each thing in the arena. Callers size their contexts from its size.
#[repr(C)]
#[allow(non_camel_case_types)]
pub struct ggml_object {
    offset: usize,
    size: usize,
    next: *mut ggml_object,
    kind: ggml_object_type,
    padding: [u8; 4],
}

#[allow(non_camel_case_types)]
pub struct ggml_context {
    memory: *mut u8,
    size: usize,
    /// Set if the memory is ours to free.
    owned: Option<Layout>,
    no_alloc: Cell<bool>,
    last: Cell<*mut ggml_object>,
}

handle! {
    /// An arena of tensors and graphs.
    Context(ggml_context)
}

impl Context {
    /// # Safety
    /// A buffer in `params` has the size given there, and outlives the context.
    pub unsafe fn new(params: ggml_init_params) -> Option<Context> {
        let mut size = if params.mem_size == 0 { GGML_MEM_ALIGN } else { params.mem_size };
        let (mut memory, mut owned) = (params.mem_buffer.cast::<u8>(), None);
        if memory.is_null() {
            // A cache line, so that data in the arena suits any kernel.
            owned =
                size.checked_next_multiple_of(GGML_MEM_ALIGN).and_then(|size| Layout::from_size_align(size, 64).ok());
            // SAFETY: the size is not zero.
            memory = owned.map_or(ptr::null_mut(), |layout| unsafe { alloc::alloc(layout) });
            if memory.is_null() {
                log!(Error, "no memory for a context of {size} bytes");
                return None;
            }
            size = size.next_multiple_of(GGML_MEM_ALIGN);
        }
        require!(
            memory.addr().is_multiple_of(GGML_MEM_ALIGN),
            "a context's buffer must be aligned to {GGML_MEM_ALIGN} bytes"
        );
        let context = ggml_context { memory, size, owned, no_alloc: params.no_alloc.into(), last: Cell::default() };
        // SAFETY: the box lives until `free`.
        unsafe { Context::from_ptr(Box::into_raw(Box::new(context))) }
    }

    /// # Safety
    /// Neither the context nor anything in it is used again.
    pub unsafe fn free(self) {
        // SAFETY: `new` made the box, and allocated owned memory with that layout.
        unsafe {
            let context = Box::from_raw(self.as_ptr());
            if let Some(layout) = context.owned {
                alloc::dealloc(context.memory, layout);
            }
        }
    }

    fn state(&self) -> &ggml_context {
        // SAFETY: a handle's object is live. It is opaque to C, and changes only through cells.
        unsafe { self.0.as_ref() }
    }

    pub fn used_bytes(self) -> usize {
        // SAFETY: `last` is NULL or an object in the arena.
        unsafe { self.state().last.get().as_ref() }.map_or(0, |last| last.offset + last.size)
    }

    /// Takes `size` bytes from the arena, or says in the log that it is full.
    pub fn try_reserve(self, kind: ObjectType, size: usize) -> Option<*mut u8> {
        let state = self.state();
        let start = self.used_bytes();
        let offset = start + size_of::<ggml_object>();
        let free = state.size.checked_sub(offset);
        let Some(padded) = size.checked_next_multiple_of(GGML_MEM_ALIGN).filter(|&padded| Some(padded) <= free) else {
            log!(Warn, "a context of {} bytes has used {start}, and has no room for {size} more", state.size);
            return None;
        };
        // SAFETY: the header and its payload fit in the arena, aligned, after the last object.
        unsafe {
            let object = state.memory.add(start).cast::<ggml_object>();
            object.write(ggml_object {
                offset,
                size: padded,
                next: ptr::null_mut(),
                kind: kind.into_c(),
                padding: [0; 4],
            });
            if let Some(last) = state.last.replace(object).as_mut() {
                last.next = object;
            }
            Some(state.memory.add(offset))
        }
    }

    /// A contiguous tensor, with data unless the context makes none.
    pub fn new_tensor(self, ty: Type, shape: Shape) -> Tensor {
        self.try_new_tensor(ty, shape)
            .unwrap_or_else(|| fatal!("the context has no room for a tensor ({ty} {shape:?})"))
    }

    /// `None` if the context is full, or the size overflows.
    pub fn try_new_tensor(self, ty: Type, shape: Shape) -> Option<Tensor> {
        let mut strides = [ty.block_bytes(); GGML_MAX_DIMS];
        let mut size = (usize::try_from(shape[0]).ok()? / ty.block_len()).checked_mul(ty.block_bytes())?;
        for dim in 1..GGML_MAX_DIMS {
            strides[dim] = size;
            size = size.checked_mul(usize::try_from(shape[dim]).ok()?)?;
        }
        let data_size = if self.state().no_alloc.get() { 0 } else { size };
        let place = self
            .try_reserve(ObjectType::Tensor, data_size.checked_add(size_of::<ggml_tensor>())?)?
            .cast::<ggml_tensor>();
        // SAFETY: the place holds a tensor and then its data. All zeros is a tensor with no op.
        unsafe {
            let data = if data_size > 0 { place.add(1).cast() } else { ptr::null_mut() };
            place.write(ggml_tensor { r#type: ty.into_c(), ne: shape, nb: strides, data, ..mem::zeroed() });
            Tensor::from_ptr(place)
        }
    }
}
