//! The CPU backend, which is a set of options for computing graphs.

use super::device;
use crate::abi::*;
use crate::backend::Backend;
use crate::cpu::runner::Tenant;
use crate::cpu::{self, ThreadPool};
use crate::foreign::{adopt, status};
use crate::graph::Graph;
use crate::report::{boxed_or_null, logged, require};
use rggml_fallible::try_box;
use rggml_macros::callback;
use std::ptr;

static GUID: ggml_guid =
    [0xaa, 0x67, 0xc7, 0x43, 0x96, 0xe6, 0xa3, 0x8a, 0xe3, 0xaf, 0xea, 0x92, 0x36, 0xbc, 0xfc, 0x89];

/// One allocation for what C sees and what it does not.
#[repr(C)]
struct CpuBackend {
    backend: ggml_backend,
    context: Context,
}

struct Context {
    options: ggml_cplan,
    tenant: Tenant,
}

/// A graph with the options of the time when it was planned.
struct Planned {
    graph: ggml_cgraph,
    plan: ggml_cplan,
}

pub fn open() -> Option<Backend> {
    let iface = ggml_backend_i {
        get_name: Some(name),
        free: Some(free),
        graph_plan_create: Some(create_plan),
        graph_plan_free: Some(free_plan),
        graph_plan_compute: Some(compute_plan),
        graph_compute: Some(compute),
        ..Default::default()
    };
    let (guid, device) = ((&raw const GUID).cast_mut(), device::device().as_ptr());
    let backend = ggml_backend { guid, iface, device, context: ptr::null_mut() };
    let whole = Box::into_raw(logged(try_box(CpuBackend {
        backend,
        context: Context { options: cpu::plan(0, None), tenant: Tenant::new() },
    }))?);
    // SAFETY: the box is ours until it is returned.
    unsafe { (*whole).backend.context = (&raw mut (*whole).context).cast() };
    adopt(whole.cast::<ggml_backend>())
}

/// By address, since another library's CPU backend has the same GUID and another context.
pub fn is_cpu(backend: Backend) -> bool {
    ptr::eq(backend.guid(), &GUID)
}

fn context(backend: Backend) -> *mut Context {
    require!(is_cpu(backend), "backend {:?} is not the CPU's", backend.name());
    backend.context().cast()
}

fn with_options<R>(backend: Backend, body: impl FnOnce(&mut ggml_cplan) -> R) -> R {
    // SAFETY: the backend is live, and no `body` calls C.
    body(unsafe { &mut (*context(backend)).options })
}

fn compute_on(backend: Backend, graph: Graph, plan: ggml_cplan) -> Status {
    // SAFETY: the backend outlives the call.
    status(cpu::compute_for(Some(unsafe { &(*context(backend)).tenant }), graph, plan))
}

pub fn set_threads(backend: Backend, threads: c_int) {
    with_options(backend, |options| options.n_threads = threads);
}

/// The pool before is left alone, since its owner may have freed it. Its workers go to sleep by themselves.
pub fn set_pool(backend: Backend, pool: Option<ThreadPool>) {
    with_options(backend, |options| options.threadpool = pool.into_c());
}

pub fn set_abort_callback(backend: Backend, callback: ggml_abort_callback, data: *mut c_void) {
    with_options(backend, |options| (options.abort_callback, options.abort_callback_data) = (callback, data));
}

pub fn set_use_reference(backend: Backend, use_reference: bool) {
    #[cfg(use_ref)]
    with_options(backend, |options| options.use_ref = use_reference);
    #[cfg(not(use_ref))]
    let _ = (backend, use_reference);
}

fn current_plan(backend: Backend) -> ggml_cplan {
    let options = with_options(backend, |options| *options);
    let pool: Option<ThreadPool> = adopt(options.threadpool);
    ggml_cplan { n_threads: cpu::plan(options.n_threads, pool).n_threads, ..options }
}

#[callback]
fn name(_backend: ggml_backend_t) -> Text<'static> {
    c"CPU"
}

#[callback]
fn free(backend: Backend) {
    // SAFETY: the backend is the start of a box from `open`, and C is done with it.
    drop(unsafe { Box::from_raw(backend.as_ptr().cast::<CpuBackend>()) });
}

#[callback]
fn compute(backend: Backend, graph: Graph) -> Status {
    compute_on(backend, graph, current_plan(backend))
}

#[callback]
fn create_plan(backend: Backend, graph: &ggml_cgraph) -> ggml_backend_graph_plan_t {
    boxed_or_null(Ok(Planned { graph: *graph, plan: current_plan(backend) })).cast()
}

#[callback]
fn free_plan(_backend: ggml_backend_t, plan: ggml_backend_graph_plan_t) {
    // SAFETY: the plan is a box from `create_plan`, and C is done with it.
    drop(unsafe { Box::from_raw(plan.cast::<Planned>()) });
}

#[callback]
fn compute_plan(backend: Backend, plan: ggml_backend_graph_plan_t) -> Status {
    let planned = plan.cast::<Planned>();
    // SAFETY: the plan is a live box from `create_plan`.
    let (graph, plan) = unsafe { (argument(&raw mut (*planned).graph, "a plan"), (*planned).plan) };
    compute_on(backend, graph, plan)
}
