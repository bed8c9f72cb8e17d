//! The types of `ggml-backend.h`.

// Some function types are only for C callers of `ggml_backend_reg_get_proc_address`.
#![allow(dead_code)]

use super::*;

/// A kind of memory.
pub type ggml_backend_buffer_type_t = *mut ggml_backend_buffer_type;
/// A block of memory that holds tensors' data.
pub type ggml_backend_buffer_t = *mut ggml_backend_buffer;
/// A point in a backend's work that others can wait for.
pub type ggml_backend_event_t = *mut ggml_backend_event;
/// A stream of work on a device.
pub type ggml_backend_t = *mut ggml_backend;
/// A graph that a backend has prepared.
pub type ggml_backend_graph_plan_t = *mut c_void;
/// A family of devices, such as Metal.
pub type ggml_backend_reg_t = *mut ggml_backend_reg;
/// A processor that can compute graphs.
pub type ggml_backend_dev_t = *mut ggml_backend_device;

pub type ggml_backend_sched_t = *mut ggml_backend_sched;
pub enum ggml_backend_sched {}

/// What the functions that place a tensor in a buffer return.
#[cfg(alloc_status)]
pub type Placed = ggml_status;
#[cfg(not(alloc_status))]
pub type Placed = ();

/// The optional abilities of a device.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_dev_caps {
    /// Calls may return before their work is done.
    pub r#async: bool,
    /// It has a type of host memory that it transfers quickly.
    pub host_buffer: bool,
    /// It can make a buffer of the caller's memory.
    pub buffer_from_host_ptr: bool,
    pub events: bool,
    /// Weights may be loaded from a mapped file.
    #[cfg(caps_mmap_support)]
    pub mmap_support: bool,
    /// A queued write from host memory keeps its order among graphs, and may be quicker than a blocking one.
    #[cfg(caps_async_input)]
    pub fast_async_host_input: bool,
}

/// All that a device says of itself.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_dev_props {
    pub name: *const c_char,
    pub description: *const c_char,
    pub memory_free: usize,
    pub memory_total: usize,
    pub r#type: ggml_backend_dev_type,
    /// The PCI address, or NULL.
    #[cfg(device_id)]
    pub device_id: *const c_char,
    pub caps: ggml_backend_dev_caps,
}

/// One thing that a backend was built with or has detected.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_backend_feature {
    pub name: *const c_char,
    pub value: *const c_char,
}

/// Connects backends so that they can sum tensors among themselves.
pub type ggml_backend_comm_init_t =
    Option<unsafe extern "C-unwind" fn(backends: *mut ggml_backend_t, n_backends: usize) -> *mut c_void>;
/// Sends `size` bytes to all ranks, and receives that many from each, in the order of the ranks.
#[cfg(comm_ranks)]
pub type ggml_backend_comm_bootstrap_callback = Option<
    unsafe extern "C-unwind" fn(
        user_data: *mut c_void,
        send_buf: *const c_void,
        recv_buf: *mut c_void,
        size: usize,
    ) -> bool,
>;
/// Connects one backend to those of other processes, and returns once all have joined.
#[cfg(comm_ranks)]
pub type ggml_backend_comm_init_rank_t = Option<
    unsafe extern "C-unwind" fn(
        backend: ggml_backend_t,
        rank: c_int,
        world_size: c_int,
        bootstrap_callback: ggml_backend_comm_bootstrap_callback,
        bootstrap_callback_data: *mut c_void,
    ) -> *mut c_void,
>;
/// Frees such a connection.
pub type ggml_backend_comm_free_t = Option<unsafe extern "C-unwind" fn(comm_ctx: *mut c_void)>;
/// Replaces one tensor on each connected backend with their sum. Returns false if it cannot.
pub type ggml_backend_comm_allreduce_tensor_t =
    Option<unsafe extern "C-unwind" fn(comm_ctx: *mut c_void, tensors: *mut *mut ggml_tensor) -> bool>;
/// Gives a buffer type that spreads rows over devices in the given proportions.
pub type ggml_backend_split_buffer_type_t =
    Option<unsafe extern "C-unwind" fn(main_device: c_int, tensor_split: *const f32) -> ggml_backend_buffer_type_t>;
/// Sets a backend's thread count.
pub type ggml_backend_set_n_threads_t = Option<unsafe extern "C-unwind" fn(backend: ggml_backend_t, n_threads: c_int)>;
/// Lists a device's other buffer types, ending with NULL.
pub type ggml_backend_dev_get_extra_bufts_t =
    Option<unsafe extern "C-unwind" fn(device: ggml_backend_dev_t) -> *mut ggml_backend_buffer_type_t>;
/// Sets the function that a backend asks whether to stop.
pub type ggml_backend_set_abort_callback_t = Option<
    unsafe extern "C-unwind" fn(
        backend: ggml_backend_t,
        abort_callback: ggml_abort_callback,
        abort_callback_data: *mut c_void,
    ),
>;
/// Lists features, ending with one whose name is NULL.
pub type ggml_backend_get_features_t =
    Option<unsafe extern "C-unwind" fn(reg: ggml_backend_reg_t) -> *mut ggml_backend_feature>;

/// With `ask` set, says whether to show a node once it is computed. Without, is shown it, and says whether to go on.
pub type ggml_backend_sched_eval_callback =
    Option<unsafe extern "C-unwind" fn(t: *mut ggml_tensor, ask: bool, user_data: *mut c_void) -> bool>;

/// Asked to copy weights in host memory to a split's backend, after the split's other inputs. False has them copied whole.
pub type ggml_backend_sched_copy_callback = Option<
    unsafe extern "C-unwind" fn(
        backend: ggml_backend_t,
        src: *const ggml_tensor,
        dst: *mut ggml_tensor,
        graph: *mut ggml_cgraph,
        user_data: *mut c_void,
    ) -> bool,
>;

/// Told when a graph does not fit what was reserved, so that the scheduler must wait and reserve again.
pub type ggml_backend_sched_realloc_callback = Option<
    unsafe extern "C-unwind" fn(
        sched: ggml_backend_sched_t,
        graph: *mut ggml_cgraph,
        backend_ids_changed: bool,
        graph_size_changed: bool,
        user_data: *mut c_void,
    ),
>;

/// Is shown one node as two backends computed it, and says whether to go on.
pub type ggml_backend_eval_callback = Option<
    unsafe extern "C-unwind" fn(
        node_index: c_int,
        t1: *mut ggml_tensor,
        t2: *mut ggml_tensor,
        user_data: *mut c_void,
    ) -> bool,
>;

/// How a tensor is shared among the devices of a meta device.
///
/// Along `axis` lie `n_segments` segments, of which segment `s` is repeated `nr[s]` times.
/// Each repeat gives `ne[s * n_devices + d]` elements to device `d`, in order.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ggml_backend_meta_split_state {
    pub axis: ggml_backend_meta_split_axis,
    pub ne: [i64; 256],
    #[cfg(split_repeats)]
    #[otherwise([1; 16])]
    pub nr: [u32; 16],
    pub n_segments: u32,
}

/// Says how a weight, or any tensor that is allocated from a context, is shared among devices.
pub type ggml_backend_meta_get_split_state_t = Option<
    unsafe extern "C-unwind" fn(tensor: *const ggml_tensor, userdata: *mut c_void) -> ggml_backend_meta_split_state,
>;

/// A graph and its data, copied to another backend.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_graph_copy {
    pub buffer: ggml_backend_buffer_t,
    pub ctx_allocated: *mut ggml_context,
    pub ctx_unallocated: *mut ggml_context,
    pub graph: *mut ggml_cgraph,
}
