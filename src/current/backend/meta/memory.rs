//! The meta device's buffers: one on each device, and the shards of every tensor that lies in them.

use super::device::Group;
use super::shard::{Piece, Shards};
use super::{NO_MEMORY, PerDevice, Refusal};
use crate::core::graph::{ConstTensor, Tensor};
use crate::core::report::{fatal, lock, log, logged, require};
use crate::current::abi::*;
use crate::current::alloc::{self, needs_memory};
use crate::current::buffer::{Buffer, BufferType, OwnedBuffer};
use rggml_fallible::{Arc, TryMap, try_arc, try_box, try_vec};
use rggml_macros::callback;
use rustc_hash::FxHashMap;
use std::ptr;
use std::sync::Mutex;

/// A meta tensor's address is only an offset from here.
const BASE: *mut u8 = ptr::without_provenance_mut(1 << 16);

struct Memory {
    parts: PerDevice<OwnedBuffer>,
    /// Nothing tells us when a tensor dies, so an entry stays until another tensor at its address replaces it.
    shards: Mutex<FxHashMap<Tensor, Arc<Shards>>>,
}

pub static TYPE: ggml_backend_buffer_type_i = ggml_backend_buffer_type_i {
    get_name: Some(type_name),
    alloc_buffer: Some(allocate),
    get_alignment: Some(alignment),
    get_max_size: Some(max_size),
    get_alloc_size: Some(tensor_size),
    ..ggml_backend_buffer_type_i::EMPTY
};

static BUFFER: ggml_backend_buffer_i = ggml_backend_buffer_i {
    free_buffer: Some(free),
    get_base: Some(base),
    init_tensor: Some(init_tensor),
    memset_tensor: Some(fill),
    set_tensor: Some(write),
    get_tensor: Some(read),
    clear: Some(clear),
    reset: Some(reset),
    ..ggml_backend_buffer_i::EMPTY
};

pub fn is_meta_type(kind: BufferType) -> bool {
    field!(kind, iface.alloc_buffer).zip(TYPE.alloc_buffer).is_some_and(|(a, b)| ptr::fn_addr_eq(a, b))
}

pub fn is_meta_buffer(buffer: Buffer) -> bool {
    field!(buffer, iface.free_buffer).zip(BUFFER.free_buffer).is_some_and(|(a, b)| ptr::fn_addr_eq(a, b))
}

pub fn group_of(kind: BufferType) -> Option<&'static Group> {
    // SAFETY: a meta type's context is its group, which is never freed.
    is_meta_type(kind).then(|| unsafe { &*kind.context().cast() })
}

fn group(kind: BufferType) -> &'static Group {
    group_of(kind).unwrap_or_else(|| fatal!("{kind} is not a meta buffer type"))
}

fn memory(buffer: &Buffer) -> &Memory {
    require!(is_meta_buffer(*buffer), "a {} buffer is not a meta buffer", buffer.kind());
    // SAFETY: `new_buffer` made the context.
    unsafe { &*buffer.context().cast() }
}

/// Gives each device's part of a meta buffer a use. Any other buffer is left alone.
pub fn set_usage_of_parts(buffer: Buffer, usage: BufferUsage) {
    if is_meta_buffer(buffer) {
        memory(&buffer).parts.iter().for_each(|part| part.set_usage(usage));
    }
}

/// `None` for a tensor that is not in a meta buffer.
pub fn shards(tensor: Tensor) -> Option<Arc<Shards>> {
    lock(&memory(&tensor.buffer().filter(|&buffer| is_meta_buffer(buffer))?).shards).get(&tensor).cloned()
}

pub fn required_shards(tensor: Tensor) -> Arc<Shards> {
    shards(tensor).unwrap_or_else(|| fatal!("{tensor} was not initialised in a meta buffer"))
}

fn new_buffer(
    kind: BufferType,
    parts: PerDevice<OwnedBuffer>,
    shards: FxHashMap<Tensor, Arc<Shards>>,
) -> Option<OwnedBuffer> {
    let size = parts.iter().map(|part| part.size()).max().unwrap_or(0);
    let memory = logged(try_box(Memory { parts, shards: shards.into() }))?;
    // SAFETY: the table's functions take the context for a `Memory`, and the buffer is new.
    unsafe { Some(OwnedBuffer::new(Buffer::new(Some(kind), BUFFER, Box::into_raw(memory).cast(), size)?)) }
}

fn refuse(tensor: Tensor, refusal: Refusal) -> Status {
    log!(Error, "cannot share {tensor} ({}) among devices: {refusal}", tensor.op());
    Status::Failed
}

/// Allocates tensors with only its own parts on each device.
pub fn allocate_tensors(all: impl Iterator<Item = Tensor> + Clone, kind: BufferType) -> Option<Buffer> {
    let group = group(kind);
    let owners = logged(try_vec(all.clone().filter(|&tensor| needs_memory(tensor))))?;
    if owners.iter().all(|tensor| tensor.is_empty()) {
        return None;
    }
    let mut shards = FxHashMap::default();
    for &tensor in &owners {
        let shared = group.share(tensor).and_then(|shared| try_arc(shared).map_err(NO_MEMORY));
        logged(shards.try_put(tensor, shared.map_err(|refusal| refuse(tensor, refusal)).ok()?))?;
    }
    let allocate_part = |(device, &kind): (usize, &BufferType)| {
        let mut tensors = owners.iter().map(|owner| shards[owner].tensors[device]);
        if !tensors.clone().all(Tensor::is_empty) {
            return alloc::allocate_tensors(tensors, kind);
        }
        // SAFETY: the tensors have no bytes.
        OwnedBuffer::allocate(kind, 0)
            .filter(|empty| tensors.all(|tensor| unsafe { empty.attach(tensor, ptr::null_mut()) }.is_ok()))
    };
    let parts = group.kinds.iter().enumerate().map(allocate_part).collect::<Option<_>>()?;
    let buffer = new_buffer(kind, parts, shards)?;
    for tensor in owners {
        tensor.set_buffer(Some(*buffer));
        // SAFETY: the buffer finds the data through the shards.
        unsafe { tensor.set_data(BASE) };
    }
    if all.clone().filter(|tensor| tensor.is_pending_view()).try_for_each(Tensor::init_view).is_err() {
        all.clone().filter(|tensor| tensor.buffer() == Some(*buffer)).for_each(Tensor::detach);
        return None;
    }
    Some(buffer.release())
}

fn place(buffer: Buffer, tensor: Tensor) -> Outcome {
    let (group, memory) = (group(buffer.kind()), memory(&buffer));
    let is_given = !tensor.is_view() && buffer.usage() != BufferUsage::Compute;
    let shards = if is_given { group.share(tensor) } else { Shards::derive(tensor, group.kinds.len()) };
    let shards = shards.map_err(|refusal| refuse(tensor, refusal))?;
    for (&shard, part) in shards.tensors.iter().zip(&memory.parts) {
        match shard.is_view() {
            true => shard.init_view()?,
            false => part.place(shard, tensor.data().addr().wrapping_sub(BASE.addr()))?,
        }
    }
    try_arc(shards).and_then(|shards| lock(&memory.shards).try_put(tensor, shards))?;
    Ok(())
}

#[callback]
fn type_name(kind: BufferType) -> Text<'static> {
    group(kind).type_name.as_c_str()
}

#[callback]
fn alignment(kind: BufferType) -> usize {
    group(kind).kinds.iter().map(|kind| kind.alignment()).fold(1, usize::max)
}

#[callback]
fn max_size(kind: BufferType) -> usize {
    group(kind).kinds.iter().map(|kind| kind.max_size()).fold(usize::MAX, usize::min)
}

#[callback]
fn tensor_size(kind: BufferType, tensor: ConstTensor) -> usize {
    group(kind).kinds.iter().map(|kind| kind.size_of(tensor)).fold(0, usize::max)
}

/// What will lie here is not known yet, so every device gets the full size.
#[callback]
fn allocate(kind: BufferType, size: usize) -> Option<Buffer> {
    let parts = group(kind).kinds.iter().map(|&kind| OwnedBuffer::allocate(kind, size)).collect::<Option<_>>()?;
    Some(new_buffer(kind, parts, FxHashMap::default())?.release())
}

#[callback]
fn free(buffer: Buffer) {
    // SAFETY: `new_buffer` made the box.
    drop(unsafe { Box::from_raw(buffer.context().cast::<Memory>()) });
}

#[callback]
fn base(_buffer: Buffer) -> *mut c_void {
    BASE.cast()
}

#[callback]
fn init_tensor(buffer: Buffer, tensor: Tensor) -> Placed {
    place(buffer, tensor).into_c()
}

#[callback]
fn fill(_buffer: Buffer, tensor: Tensor, value: u8, offset: usize, size: usize) {
    required_shards(tensor).pieces(tensor, offset, size, |Piece { shard, region, .. }| {
        region.runs(|_| ()).for_each(|(offset, _)| shard.fill_bytes(value, offset, region.size));
    });
}

#[callback]
fn write(_buffer: Buffer, tensor: Tensor, data: *const c_void, offset: usize, size: usize) {
    required_shards(tensor).pieces(tensor, offset, size, |Piece { shard, region, skip, .. }| {
        // SAFETY: each piece lies within the caller's bytes.
        unsafe { shard.upload(data.add(skip).cast(), region) }
    });
}

#[callback]
fn read(_buffer: Buffer, tensor: ConstTensor, data: *mut c_void, offset: usize, size: usize) {
    required_shards(tensor).pieces_to_read(tensor, offset, size, |Piece { shard, region, skip, .. }| {
        // SAFETY: each piece lies within the caller's bytes.
        unsafe { shard.download(data.add(skip).cast(), region) }
    });
}

#[callback]
fn clear(buffer: Buffer, value: u8) {
    memory(&buffer).parts.iter().for_each(|part| part.clear(value));
}

#[callback]
fn reset(buffer: Buffer) {
    memory(&buffer).parts.iter().for_each(|part| part.reset());
}
