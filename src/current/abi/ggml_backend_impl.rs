//! The types of `ggml-backend-impl.h`: the objects that a backend makes, each with its table of functions.

use super::*;

/// What a kind of memory can do.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_buffer_type_i {
    pub get_name: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t) -> *const c_char>,
    pub alloc_buffer: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t, usize) -> ggml_backend_buffer_t>,
    #[cfg(alloc_buffer_n)]
    pub alloc_buffer_n: Option<
        unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t, *mut *mut ggml_tensor, c_int) -> ggml_backend_buffer_t,
    >,
    pub get_alignment: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t) -> usize>,
    pub get_max_size: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t) -> usize>,
    pub get_alloc_size: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t, *const ggml_tensor) -> usize>,
    #[cfg(alloc_buffer_n)]
    pub get_alloc_size_n:
        Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t, *mut *mut ggml_tensor, c_int) -> usize>,
    pub is_host: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t) -> bool>,
}

#[repr(C)]
pub struct ggml_backend_buffer_type {
    pub iface: ggml_backend_buffer_type_i,
    pub device: ggml_backend_dev_t,
    pub context: *mut c_void,
}

/// What a buffer can do. Sizes come in the order offset, length, count, stride in the tensor, stride in the data.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_buffer_i {
    pub free_buffer: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t)>,
    pub get_base: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t) -> *mut c_void>,
    pub init_tensor: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *mut ggml_tensor) -> Placed>,
    pub memset_tensor: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *mut ggml_tensor, u8, usize, usize)>,
    pub set_tensor:
        Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *mut ggml_tensor, *const c_void, usize, usize)>,
    pub get_tensor:
        Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *const ggml_tensor, *mut c_void, usize, usize)>,
    #[cfg(transfer_2d)]
    pub set_tensor_2d: Option<
        unsafe extern "C-unwind" fn(
            ggml_backend_buffer_t,
            *mut ggml_tensor,
            *const c_void,
            usize,
            usize,
            usize,
            usize,
            usize,
        ),
    >,
    #[cfg(transfer_2d)]
    pub get_tensor_2d: Option<
        unsafe extern "C-unwind" fn(
            ggml_backend_buffer_t,
            *const ggml_tensor,
            *mut c_void,
            usize,
            usize,
            usize,
            usize,
            usize,
        ),
    >,
    pub cpy_tensor:
        Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *const ggml_tensor, *mut ggml_tensor) -> bool>,
    pub clear: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, u8)>,
    pub reset: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t)>,
    #[cfg(transfer_n)]
    pub set_tensor_n: Option<
        unsafe extern "C-unwind" fn(
            ggml_backend_buffer_t,
            *const *mut ggml_tensor,
            *const *const c_void,
            *const usize,
            *const usize,
            usize,
        ),
    >,
    #[cfg(transfer_n)]
    pub get_tensor_n: Option<
        unsafe extern "C-unwind" fn(
            ggml_backend_buffer_t,
            *const *const ggml_tensor,
            *const *mut c_void,
            *const usize,
            *const usize,
            usize,
        ),
    >,
    #[cfg(transfer_n)]
    pub cpy_tensor_n: Option<
        unsafe extern "C-unwind" fn(
            ggml_backend_buffer_t,
            *const *const ggml_tensor,
            *const *mut ggml_tensor,
            usize,
        ) -> bool,
    >,
}

#[repr(C)]
pub struct ggml_backend_buffer {
    pub iface: ggml_backend_buffer_i,
    pub buft: ggml_backend_buffer_type_t,
    pub context: *mut c_void,
    pub size: usize,
    pub usage: ggml_backend_buffer_usage,
}

/// What a stream of work can do.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_i {
    pub get_name: Option<unsafe extern "C-unwind" fn(ggml_backend_t) -> *const c_char>,
    pub free: Option<unsafe extern "C-unwind" fn(ggml_backend_t)>,
    pub set_tensor_async:
        Option<unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_tensor, *const c_void, usize, usize)>,
    pub get_tensor_async:
        Option<unsafe extern "C-unwind" fn(ggml_backend_t, *const ggml_tensor, *mut c_void, usize, usize)>,
    #[cfg(transfer_2d)]
    pub set_tensor_2d_async: Option<
        unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_tensor, *const c_void, usize, usize, usize, usize, usize),
    >,
    #[cfg(transfer_2d)]
    pub get_tensor_2d_async: Option<
        unsafe extern "C-unwind" fn(ggml_backend_t, *const ggml_tensor, *mut c_void, usize, usize, usize, usize, usize),
    >,
    pub cpy_tensor_async: Option<
        unsafe extern "C-unwind" fn(ggml_backend_t, ggml_backend_t, *const ggml_tensor, *mut ggml_tensor) -> bool,
    >,
    pub synchronize: Option<unsafe extern "C-unwind" fn(ggml_backend_t)>,
    pub graph_plan_create:
        Option<unsafe extern "C-unwind" fn(ggml_backend_t, *const ggml_cgraph) -> ggml_backend_graph_plan_t>,
    pub graph_plan_free: Option<unsafe extern "C-unwind" fn(ggml_backend_t, ggml_backend_graph_plan_t)>,
    pub graph_plan_update:
        Option<unsafe extern "C-unwind" fn(ggml_backend_t, ggml_backend_graph_plan_t, *const ggml_cgraph)>,
    pub graph_plan_compute:
        Option<unsafe extern "C-unwind" fn(ggml_backend_t, ggml_backend_graph_plan_t) -> ggml_status>,
    pub graph_compute: Option<unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_cgraph) -> ggml_status>,
    pub event_record: Option<unsafe extern "C-unwind" fn(ggml_backend_t, ggml_backend_event_t)>,
    pub event_wait: Option<unsafe extern "C-unwind" fn(ggml_backend_t, ggml_backend_event_t)>,
    #[cfg(optimize_graph)]
    pub optimize_graph: Option<unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_cgraph)>,
    #[cfg(graph_optimize)]
    pub graph_optimize: Option<GraphOptimize>,
}

#[cfg(not(graph_optimize_params))]
pub type GraphOptimize = unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_cgraph);
#[cfg(graph_optimize_params)]
pub type GraphOptimize =
    unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_cgraph, *mut ggml_backend_graph_optimize_params);

/// Lets a backend that runs nodes out of order keep a tensor allocated until a later node, or get scratch memory.
#[cfg(graph_optimize_params)]
#[repr(C)]
pub struct ggml_backend_graph_optimize_params {
    pub add_alloc_dep: Option<unsafe extern "C-unwind" fn(*mut c_void, *mut ggml_tensor, *mut ggml_tensor)>,
    #[cfg(graph_scratch)]
    pub add_scratch:
        Option<unsafe extern "C-unwind" fn(*mut c_void, usize, *mut ggml_tensor, *mut ggml_tensor) -> *mut ggml_tensor>,
    pub user_data: *mut c_void,
}

#[repr(C)]
pub struct ggml_backend {
    pub guid: ggml_guid_t,
    pub iface: ggml_backend_i,
    pub device: ggml_backend_dev_t,
    pub context: *mut c_void,
}

#[repr(C)]
pub struct ggml_backend_event {
    pub device: ggml_backend_dev_t,
    pub context: *mut c_void,
}

/// What a device can do.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_device_i {
    pub get_name: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t) -> *const c_char>,
    pub get_description: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t) -> *const c_char>,
    pub get_memory: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t, *mut usize, *mut usize)>,
    pub get_type: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t) -> ggml_backend_dev_type>,
    pub get_props: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t, *mut ggml_backend_dev_props)>,
    pub init_backend: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t, *const c_char) -> ggml_backend_t>,
    pub get_buffer_type: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t) -> ggml_backend_buffer_type_t>,
    pub get_host_buffer_type: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t) -> ggml_backend_buffer_type_t>,
    pub buffer_from_host_ptr:
        Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t, *mut c_void, usize, usize) -> ggml_backend_buffer_t>,
    pub supports_op: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t, *const ggml_tensor) -> bool>,
    pub supports_buft: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t, ggml_backend_buffer_type_t) -> bool>,
    pub offload_op: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t, *const ggml_tensor) -> bool>,
    pub event_new: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t) -> ggml_backend_event_t>,
    pub event_free: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t, ggml_backend_event_t)>,
    pub event_synchronize: Option<unsafe extern "C-unwind" fn(ggml_backend_dev_t, ggml_backend_event_t)>,
}

#[repr(C)]
pub struct ggml_backend_device {
    pub iface: ggml_backend_device_i,
    pub reg: ggml_backend_reg_t,
    pub context: *mut c_void,
}

/// What a family of devices can do.
#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_reg_i {
    pub get_name: Option<unsafe extern "C-unwind" fn(ggml_backend_reg_t) -> *const c_char>,
    pub get_device_count: Option<unsafe extern "C-unwind" fn(ggml_backend_reg_t) -> usize>,
    pub get_device: Option<unsafe extern "C-unwind" fn(ggml_backend_reg_t, usize) -> ggml_backend_dev_t>,
    pub get_proc_address: Option<unsafe extern "C-unwind" fn(ggml_backend_reg_t, *const c_char) -> *mut c_void>,
}

#[repr(C)]
pub struct ggml_backend_reg {
    pub api_version: c_int,
    pub iface: ggml_backend_reg_i,
    pub context: *mut c_void,
}

/// Gives a backend's registration. A backend in a shared library exports one as `ggml_backend_init`.
pub type ggml_backend_init_t = Option<unsafe extern "C-unwind" fn() -> ggml_backend_reg_t>;

/// Says how well a shared library suits this machine, or 0 if it cannot run here.
pub type ggml_backend_score_t = Option<unsafe extern "C-unwind" fn() -> c_int>;

/// Gives each table a constant with no functions, so that ours need not name the entries that only some releases have.
macro_rules! empty_tables {
    ($($table:ty),*) => {$(
        impl $table {
            // SAFETY: every field is a function pointer that may be NULL.
            pub const EMPTY: Self = unsafe { std::mem::zeroed() };
        }
    )*};
}
empty_tables!(ggml_backend_buffer_type_i, ggml_backend_buffer_i, ggml_backend_i);
