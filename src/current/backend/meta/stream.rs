//! The meta backend: a stream on each device.

use super::PerDevice;
use super::device::group;
use super::memory::required_shards;
use super::program::{Program, Scratch};
use super::shard::Piece;
use crate::core::graph::{ConstTensor, Graph, Tensor};
use crate::core::report::{fatal, logged};
use crate::current::abi::*;
use crate::current::backend::{Backend, Device};
use rggml_fallible::try_box;
use rggml_macros::{callback, renamed};
use std::cell::Cell;
use std::ffi::CStr;
use std::{mem, ptr};

static GUID: ggml_guid = 0xf10e34cf_9c6f_43cb_9692_be8ebb713fda_u128.to_be_bytes();

static BACKEND: ggml_backend_i = ggml_backend_i {
    get_name: Some(name),
    free: Some(free),
    set_tensor_async: Some(queue_write),
    get_tensor_async: Some(queue_read),
    synchronize: Some(synchronize),
    graph_compute: Some(queue_graph),
    ..ggml_backend_i::EMPTY
};

/// The devices' own way to sum tensors among themselves.
pub struct Link {
    state: *mut c_void,
    sum: ggml_backend_comm_allreduce_tensor_t,
    free: ggml_backend_comm_free_t,
}

impl Link {
    fn open(members: &mut [Backend]) -> Option<Link> {
        let family = members.get(1).and(members[0].device().registration())?;
        let find = |name| family.proc_address(name);
        // SAFETY: the functions of these names have these types. A handle has the layout of a pointer.
        unsafe {
            let open =
                mem::transmute::<*mut c_void, ggml_backend_comm_init_t>(find(renamed!(c"ggml_backend_comm_init")))?;
            let state = Some(open(members.as_mut_ptr().cast(), members.len())).filter(|state| !state.is_null())?;
            Some(Link {
                state,
                sum: mem::transmute::<*mut c_void, ggml_backend_comm_allreduce_tensor_t>(find(renamed!(
                    c"ggml_backend_comm_allreduce_tensor"
                ))),
                free: mem::transmute::<*mut c_void, ggml_backend_comm_free_t>(find(renamed!(
                    c"ggml_backend_comm_free"
                ))),
            })
        }
    }

    /// Replaces each device's tensor with the sum. False if the link cannot.
    pub fn sum(&self, tensors: &[Tensor]) -> bool {
        let mut pointers: PerDevice<_> = tensors.iter().map(|tensor| tensor.as_ptr()).collect();
        // SAFETY: there is a tensor for each of the link's backends.
        self.sum.is_some_and(|sum| unsafe { sum(self.state, pointers.as_mut_ptr()) })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some(free) = self.free {
            // SAFETY: the state came from the same family's function.
            unsafe { free(self.state) }
        }
    }
}

#[derive(Default)]
struct Stream {
    members: PerDevice<Backend>,
    link: Option<Link>,
    scratch: Cell<Scratch>,
    /// The last graph's, which serves again while its uid is the same.
    program: Cell<Option<Program>>,
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.members.iter().for_each(|member| member.synchronize());
        drop((self.program.take(), self.scratch.take(), self.link.take()));
        // SAFETY: the stream owns its members.
        self.members.iter().for_each(|member| unsafe { member.free() });
    }
}

impl Stream {
    fn queue(&self, graph: Graph) -> Outcome {
        let program = self.program.take().filter(|program| program.is_for(graph)).map(Ok).unwrap_or_else(|| {
            let mut scratch = self.scratch.take();
            let program = Program::new(graph, &self.members, &mut scratch);
            self.scratch.set(scratch);
            program
        })?;
        let result = program.queue(&self.members, self.link.as_ref());
        self.program.set(Some(program));
        result
    }
}

fn try_stream(backend: &Backend) -> Option<&Stream> {
    let is_meta = field!(backend, iface.free).zip(BACKEND.free).is_some_and(|(a, b)| ptr::fn_addr_eq(a, b));
    // SAFETY: `open` made the context of a meta backend.
    is_meta.then(|| unsafe { &*backend.context().cast() })
}

fn stream(backend: &Backend) -> &Stream {
    try_stream(backend).unwrap_or_else(|| fatal!("a backend is not the meta device's"))
}

/// A meta backend's stream on each device, or `None` for another backend.
pub fn members(backend: &Backend) -> Option<&[Backend]> {
    Some(&try_stream(backend)?.members)
}

pub fn open(device: Device, params: Option<&CStr>) -> Option<Backend> {
    let mut stream = logged(try_box(Stream::default()))?;
    for member in &group(device).devices {
        stream.members.push(member.open(params)?);
    }
    stream.link = Link::open(&mut stream.members);
    let guid = (&raw const GUID).cast_mut();
    let mut backend =
        logged(try_box(ggml_backend { guid, iface: BACKEND, device: device.as_ptr(), context: ptr::null_mut() }))?;
    backend.context = Box::into_raw(stream).cast();
    // SAFETY: the box lives until `free` is called.
    unsafe { Box::into_raw(backend).adopt() }
}

#[callback]
fn name(backend: Backend) -> Text<'static> {
    group(backend.device()).name.as_c_str()
}

#[callback]
fn free(backend: Backend) {
    // SAFETY: `open` made both boxes.
    drop(unsafe { (Box::from_raw(backend.context().cast::<Stream>()), Box::from_raw(backend.as_ptr())) });
}

#[callback]
fn queue_write(backend: Backend, tensor: Tensor, data: *const c_void, offset: usize, size: usize) {
    required_shards(tensor).pieces(tensor, offset, size, |Piece { device, shard, region, skip }| {
        // SAFETY: each piece lies within the caller's bytes.
        unsafe { stream(&backend).members[device].queue_upload(shard, data.add(skip).cast(), region) }
    });
}

#[callback]
fn queue_read(backend: Backend, tensor: ConstTensor, data: *mut c_void, offset: usize, size: usize) {
    required_shards(tensor).pieces_to_read(tensor, offset, size, |Piece { device, shard, region, skip }| {
        // SAFETY: each piece lies within the caller's bytes.
        unsafe { stream(&backend).members[device].queue_download(shard, data.add(skip).cast(), region) }
    });
}

#[callback]
fn synchronize(backend: Backend) {
    stream(&backend).members.iter().for_each(|member| member.synchronize());
}

#[callback]
fn queue_graph(backend: Backend, graph: Graph) -> Outcome {
    stream(&backend).queue(graph)
}
