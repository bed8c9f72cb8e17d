//! A context: the arena that holds tensors and graphs.

use super::layout::byte_span;
use super::{ContextModel, Shape, Tensor, TensorModel, ggml_tensor, packed_layout};
use crate::core::abi::*;
use crate::core::report::{fatal, log, require};
use std::alloc::{self, Layout};
use std::cell::Cell;
use std::{iter, mem, ptr};

/// Precedes each thing in the arena. Callers size their contexts from its size.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(non_camel_case_types)]
pub struct ggml_object {
    offset: usize,
    size: usize,
    next: *mut ggml_object,
    kind: ggml_object_type,
    padding: [u8; 4],
}

pub struct Arena {
    memory: *mut u8,
    size: usize,
    /// Set if the memory is ours to free.
    owned: Option<Layout>,
    no_alloc: Cell<bool>,
    last: Cell<*mut ggml_object>,
    pub of_front_end: <Context as ContextModel>::State,
}

impl Drop for Arena {
    fn drop(&mut self) {
        if let Some(layout) = self.owned {
            // SAFETY: owned memory was allocated with that layout.
            unsafe { alloc::dealloc(self.memory, layout) }
        }
    }
}

impl ggml_object {
    pub fn log(&self) {
        log!(Info, " - object of type {}: {} bytes at {}, next {:p}", self.kind.0, self.size, self.offset, self.next);
    }
}

/// What a tensor takes from a context, apart from its data.
pub const TENSOR_OVERHEAD: usize = size_of::<ggml_object>() + size_of::<ggml_tensor>();

object! {
    /// An arena of tensors and graphs.
    Context(ggml_context) holds Arena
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
        let (no_alloc, last, of_front_end) = (params.no_alloc.into(), Cell::default(), Default::default());
        Context::boxed(Arena { memory, size, owned, no_alloc, last, of_front_end })
    }

    /// A context that owns `size` bytes.
    pub fn with_capacity(size: usize, no_alloc: bool) -> Option<Context> {
        // SAFETY: no buffer is given.
        unsafe { Context::new(ggml_init_params { mem_size: size, mem_buffer: ptr::null_mut(), no_alloc }) }
    }

    /// Forgets everything in the arena, and keeps its memory.
    ///
    /// # Safety
    /// Nothing that was in the context is used again.
    pub unsafe fn reset(self) {
        self.last.take();
    }

    pub fn no_alloc(self) -> bool {
        self.no_alloc.get()
    }

    pub fn set_no_alloc(self, no_alloc: bool) {
        self.no_alloc.set(no_alloc);
    }

    pub fn memory(self) -> *mut u8 {
        self.memory
    }

    pub fn capacity(self) -> usize {
        self.size
    }

    #[inline]
    pub fn used_bytes(self) -> usize {
        // SAFETY: `last` is NULL or an object in the arena.
        unsafe { self.last.get().as_ref() }.map_or(0, |last| last.offset + last.size)
    }

    /// Takes `size` bytes from the arena, or says in the log that it is full.
    #[inline]
    pub fn try_reserve(self, kind: ObjectType, size: usize) -> Option<*mut u8> {
        let state = &*self;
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

    /// # Safety
    /// `first` is NULL, or an object in the arena.
    unsafe fn objects_from(self, first: *const ggml_object) -> impl Iterator<Item = ggml_object> + Clone {
        // SAFETY: the caller's promise, which holds for each link too.
        let read = |object: *const ggml_object| unsafe { object.as_ref() }.copied();
        iter::successors(read(first), move |object| read(object.next))
    }

    pub fn objects(self) -> impl Iterator<Item = ggml_object> + Clone {
        // SAFETY: an arena that is in use starts with an object.
        unsafe { self.objects_from(if self.used_bytes() == 0 { ptr::null() } else { self.memory().cast() }) }
    }

    fn tensors_among(self, objects: impl Iterator<Item = ggml_object> + Clone) -> impl Iterator<Item = Tensor> + Clone {
        let tensors = objects.filter(|object| object.kind == GGML_OBJECT_TYPE_TENSOR);
        // SAFETY: such an object's payload starts with a tensor.
        tensors.filter_map(move |object| unsafe { Tensor::from_ptr(self.memory().add(object.offset).cast()) })
    }

    /// The tensors, oldest first.
    pub fn tensors(self) -> impl Iterator<Item = Tensor> + Clone {
        self.tensors_among(self.objects())
    }

    /// The tensors that were made after `tensor`.
    pub fn tensors_after(self, tensor: Tensor) -> impl Iterator<Item = Tensor> + Clone {
        let offset = tensor.as_ptr().addr().wrapping_sub(self.memory().addr());
        require!(offset > 0 && offset < self.used_bytes(), "{tensor} is not in the context that is being walked");
        // SAFETY: a tensor in the arena follows its object.
        self.tensors_among(unsafe { self.objects_from((*tensor.as_ptr().cast::<ggml_object>().sub(1)).next) })
    }

    pub fn tensor_named(self, name: &[u8]) -> Option<Tensor> {
        self.tensors().find(|tensor| tensor.name().as_bytes() == name)
    }

    /// A contiguous tensor, with data unless the context makes none.
    #[inline]
    pub fn new_tensor(self, ty: Type, shape: Shape) -> Tensor {
        self.try_new_tensor(ty, shape).unwrap_or_else(|| cannot_make(ty, shape))
    }

    /// `None` if the context is full, or the size is negative or overflows.
    pub fn try_new_tensor(self, ty: Type, shape: Shape) -> Option<Tensor> {
        let (strides, size) = packed_layout(ty, shape)?;
        if !self.no_alloc()
            && let Some(data) = Context::take_scratch(&self.of_front_end, size)
        {
            let (data, tensor) = (data.ok()?, self.place(ty, shape, strides, 0)?);
            // SAFETY: the promise of `ContextModel`.
            unsafe { tensor.set_data(data) };
            return Some(tensor);
        }
        self.place(ty, shape, strides, if self.no_alloc() { 0 } else { size })
    }

    /// A constant, whose data is always in the arena.
    pub fn new_scalar(self, ty: Type, value: f64) -> Tensor {
        self.new_in_arena(ty, [1; 4]).set_elements(value)
    }

    /// A contiguous tensor whose data is in the arena, wherever that of others is.
    pub fn new_in_arena(self, ty: Type, shape: Shape) -> Tensor {
        let tensor = packed_layout(ty, shape).and_then(|(strides, size)| self.place(ty, shape, strides, size));
        tensor.unwrap_or_else(|| cannot_make(ty, shape))
    }

    /// A contiguous tensor of the type and shape of `model`.
    #[inline]
    pub fn new_tensor_like(self, model: Tensor) -> Tensor {
        self.new_tensor(model.ty(), model.shape()).of_rank(model.stated_rank())
    }

    /// A nameless tensor over the data of `source`, from `offset` bytes on. Without `strides` it is contiguous.
    pub fn new_view(
        self,
        source: Tensor,
        shape: Shape,
        strides: Option<[usize; GGML_MAX_DIMS]>,
        offset: usize,
    ) -> Tensor {
        let ty = source.ty();
        let (owner, offset) = match source.view_source() {
            Some(owner) => (owner, offset.saturating_add(source.view_offset())),
            None => (source, offset),
        };
        let (packed, packed_size) = packed_layout(ty, shape).unwrap_or_else(|| cannot_make(ty, shape));
        let strides = strides.unwrap_or(packed);
        // Older releases judge a view as if it had no gaps and no overlaps, and their callers count on that.
        let size = if cfg!(strided_view_bounds) { byte_span(ty, shape, strides) } else { packed_size };
        require!(
            size == 0 || size.saturating_add(offset) <= owner.byte_len(),
            "a view of shape {shape:?} at byte {offset} does not fit in {owner}"
        );
        let view = self.place(ty, shape, strides, 0).unwrap_or_else(|| cannot_make(ty, shape));
        view.set_view_source(Some(owner));
        view.set_view_offset(offset);
        if !owner.data().is_null() {
            // SAFETY: the view has been found to fit in its owner.
            unsafe { view.set_data(owner.data().wrapping_add(offset)) };
        }
        view
    }

    /// A view of all of `source`, with its strides and no op.
    pub fn alias(self, source: Tensor) -> Tensor {
        let view = self.new_view(source, source.shape(), Some(source.strides()), 0);
        view.name_after(source, " (view)").of_rank(source.stated_rank())
    }

    #[inline]
    fn place(self, ty: Type, ne: Shape, nb: [usize; GGML_MAX_DIMS], data_size: usize) -> Option<Tensor> {
        let size = data_size.checked_add(size_of::<ggml_tensor>())?;
        let place = self.try_reserve(ObjectType::Tensor, size)?.cast::<ggml_tensor>();
        // SAFETY: the place holds a tensor and then its data. All zeros is a tensor with no op.
        unsafe {
            let data = if data_size > 0 { place.add(1).cast() } else { ptr::null_mut() };
            place.write(ggml_tensor { r#type: ty.into_c(), ne, nb, data, ..mem::zeroed() });
            Tensor::from_ptr(place).map(|tensor| tensor.of_rank(tensor.rank() as c_int))
        }
    }
}

#[cold]
fn cannot_make(ty: Type, shape: Shape) -> ! {
    match packed_layout(ty, shape) {
        Some(_) => fatal!("the context has no room for a tensor ({ty} {shape:?})"),
        None => fatal!("a tensor's size is negative or too large ({ty} {shape:?})"),
    }
}
