//! The types of `ggml-backend-impl.h`: the tables that backends fill in.
//!
//! They changed twice. At first a buffer belonged to a backend, which allocated it and moved its data. Then came types
//! of buffer, and at last names and usages. Other code learns which it has from the accessors.

use crate::classic::abi::*;

#[cfg(named_buffers)]
pub type ReadTensor = *const ggml_tensor;
#[cfg(not(named_buffers))]
pub type ReadTensor = *mut ggml_tensor;
#[cfg(named_buffers)]
pub type ReadGraph = *const ggml_cgraph;
#[cfg(not(named_buffers))]
pub type ReadGraph = *mut ggml_cgraph;
/// What the functions that compute a graph return.
#[cfg(named_buffers)]
pub type Computed = bool;
#[cfg(not(named_buffers))]
pub type Computed = ();

/// Whether a graph's results can be read once its backend returns, and the scheduler's caller resets it.
pub const LAST_INTERFACE: bool = ggml_backend_buffer::HAS_USAGE;

#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_buffer_type_i {
    #[cfg(named_buffers)]
    pub get_name: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t) -> *const c_char>,
    pub alloc_buffer: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t, usize) -> ggml_backend_buffer_t>,
    pub get_alignment: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t) -> usize>,
    pub get_alloc_size: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t, ReadTensor) -> usize>,
    pub supports_backend: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t, ggml_backend_t) -> bool>,
    #[cfg(named_buffers)]
    pub is_host: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_type_t) -> bool>,
}

#[repr(C)]
pub struct ggml_backend_buffer_type {
    pub iface: ggml_backend_buffer_type_i,
    pub context: *mut c_void,
}

#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_buffer_i {
    #[cfg(named_buffers)]
    pub get_name: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t) -> *const c_char>,
    pub free_buffer: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t)>,
    pub get_base: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t) -> *mut c_void>,
    #[cfg(backend_owns_buffers)]
    pub get_alloc_size: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *mut ggml_tensor) -> usize>,
    pub init_tensor: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *mut ggml_tensor)>,
    #[cfg(backend_owns_buffers)]
    pub free_tensor: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *mut ggml_tensor)>,
    #[cfg(not(backend_owns_buffers))]
    pub set_tensor:
        Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *mut ggml_tensor, *const c_void, usize, usize)>,
    #[cfg(not(backend_owns_buffers))]
    pub get_tensor:
        Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *const ggml_tensor, *mut c_void, usize, usize)>,
    #[cfg(not(any(named_buffers, backend_owns_buffers)))]
    pub cpy_tensor_from: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *mut ggml_tensor, *mut ggml_tensor)>,
    #[cfg(not(any(named_buffers, backend_owns_buffers)))]
    pub cpy_tensor_to: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *mut ggml_tensor, *mut ggml_tensor)>,
    #[cfg(named_buffers)]
    pub cpy_tensor:
        Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, *const ggml_tensor, *mut ggml_tensor) -> bool>,
    #[cfg(named_buffers)]
    pub clear: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t, u8)>,
    #[cfg(named_buffers)]
    pub reset: Option<unsafe extern "C-unwind" fn(ggml_backend_buffer_t)>,
}

#[accessors]
#[repr(C)]
#[derive(Default)]
pub struct ggml_backend_buffer {
    pub iface: ggml_backend_buffer_i,
    #[cfg(backend_owns_buffers)]
    pub backend: ggml_backend_t,
    #[cfg(not(backend_owns_buffers))]
    pub buft: ggml_backend_buffer_type_t,
    pub context: *mut c_void,
    pub size: usize,
    #[cfg(named_buffers)]
    pub usage: ggml_backend_buffer_usage,
}

#[accessors]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ggml_backend_i {
    pub get_name: Option<unsafe extern "C-unwind" fn(ggml_backend_t) -> *const c_char>,
    pub free: Option<unsafe extern "C-unwind" fn(ggml_backend_t)>,
    #[cfg(not(backend_owns_buffers))]
    pub get_default_buffer_type: Option<unsafe extern "C-unwind" fn(ggml_backend_t) -> ggml_backend_buffer_type_t>,
    #[cfg(backend_owns_buffers)]
    pub alloc_buffer: Option<unsafe extern "C-unwind" fn(ggml_backend_t, usize) -> ggml_backend_buffer_t>,
    #[cfg(backend_owns_buffers)]
    pub get_alignment: Option<unsafe extern "C-unwind" fn(ggml_backend_t) -> usize>,
    pub set_tensor_async:
        Option<unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_tensor, *const c_void, usize, usize)>,
    pub get_tensor_async:
        Option<unsafe extern "C-unwind" fn(ggml_backend_t, *const ggml_tensor, *mut c_void, usize, usize)>,
    #[cfg(named_buffers)]
    pub cpy_tensor_async:
        Option<unsafe extern "C-unwind" fn(ggml_backend_t, *const ggml_tensor, *mut ggml_tensor) -> bool>,
    #[cfg(not(any(named_buffers, backend_owns_buffers)))]
    pub cpy_tensor_from_async: Option<unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_tensor, *mut ggml_tensor)>,
    #[cfg(not(any(named_buffers, backend_owns_buffers)))]
    pub cpy_tensor_to_async: Option<unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_tensor, *mut ggml_tensor)>,
    pub synchronize: Option<unsafe extern "C-unwind" fn(ggml_backend_t)>,
    #[cfg(backend_owns_buffers)]
    pub cpy_tensor_from: Option<unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_tensor, *mut ggml_tensor)>,
    #[cfg(backend_owns_buffers)]
    pub cpy_tensor_to: Option<unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_tensor, *mut ggml_tensor)>,
    pub graph_plan_create: Option<unsafe extern "C-unwind" fn(ggml_backend_t, ReadGraph) -> ggml_backend_graph_plan_t>,
    pub graph_plan_free: Option<unsafe extern "C-unwind" fn(ggml_backend_t, ggml_backend_graph_plan_t)>,
    pub graph_plan_compute: Option<unsafe extern "C-unwind" fn(ggml_backend_t, ggml_backend_graph_plan_t)>,
    pub graph_compute: Option<unsafe extern "C-unwind" fn(ggml_backend_t, *mut ggml_cgraph) -> Computed>,
    pub supports_op: Option<unsafe extern "C-unwind" fn(ggml_backend_t, *const ggml_tensor) -> bool>,
}

#[repr(C)]
pub struct ggml_backend {
    pub iface: ggml_backend_i,
    pub context: *mut c_void,
}

pub type ggml_backend_init_fn =
    Option<unsafe extern "C-unwind" fn(params: *const c_char, user_data: *mut c_void) -> ggml_backend_t>;
