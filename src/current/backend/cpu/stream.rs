//! The CPU backend, which is a set of options for computing graphs.

use super::device;
use crate::core::cpu::runner::Tenant;
use crate::core::cpu::{Job, ThreadPool};
use crate::core::graph::Graph;
use crate::core::report::{boxed_or_null, logged, require};
use crate::current::abi::*;
use crate::current::backend::Backend;
use crate::current::cpu;
use rggml_fallible::try_box;
use rggml_macros::callback;
use std::cell::Cell;
use std::ptr;

static GUID: ggml_guid =
    [0xaa, 0x67, 0xc7, 0x43, 0x96, 0xe6, 0xa3, 0x8a, 0xe3, 0xaf, 0xea, 0x92, 0x36, 0xbc, 0xfc, 0x89];

/// One allocation for what C sees and what it does not.
#[repr(C)]
struct CpuBackend {
    backend: ggml_backend,
    job: Cell<Job>,
    tenant: Tenant,
}

/// A graph with the options of the time when it was planned.
struct Planned {
    graph: ggml_cgraph,
    job: Job,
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
        job: Job::default().with_some_threads().into(),
        tenant: Tenant::new(),
    }))?);
    // SAFETY: the box is ours until `free` is called.
    unsafe {
        (*whole).backend.context = (&raw mut (*whole).job).cast();
        Backend::from_ptr(whole.cast())
    }
}

/// By address, since another library's CPU backend has the same GUID and another context.
pub fn is_cpu(backend: Backend) -> bool {
    ptr::eq(backend.guid(), &GUID)
}

fn parts(backend: &Backend) -> (&Cell<Job>, &Tenant) {
    require!(is_cpu(*backend), "backend {:?} is not the CPU's", backend.name());
    let whole = backend.as_ptr().cast::<CpuBackend>();
    // SAFETY: `open` made it.
    unsafe { (&(*whole).job, &(*whole).tenant) }
}

pub fn set_threads(backend: Backend, threads: c_int) {
    parts(&backend).0.update(|job| Job { threads, ..job });
}

/// The pool before is left alone, since its owner may have freed it. Its workers go to sleep by themselves.
pub fn set_pool(backend: Backend, pool: Option<ThreadPool>) {
    parts(&backend).0.update(|job| Job { pool, ..job });
}

pub fn set_abort_callback(backend: Backend, should_stop: Hook<ggml_abort_callback>) {
    parts(&backend).0.update(|job| Job { should_stop, ..job });
}

pub fn set_use_reference(backend: Backend, is_wanted: bool) {
    parts(&backend).0.update(|job| Job { use_reference: is_wanted && ggml_cplan::HAS_USE_REF, ..job });
}

fn current_job(backend: Backend) -> Job {
    parts(&backend).0.get().with_some_threads()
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
fn compute(backend: Backend, graph: Graph) -> Outcome {
    cpu::compute(graph, current_job(backend), Some(parts(&backend).1))
}

#[callback]
fn create_plan(backend: Backend, graph: &ggml_cgraph) -> ggml_backend_graph_plan_t {
    boxed_or_null(Ok(Planned { graph: *graph, job: current_job(backend) })).cast()
}

#[callback]
fn free_plan(_backend: ggml_backend_t, plan: ggml_backend_graph_plan_t) {
    // SAFETY: the plan is a box from `create_plan`, and C is done with it.
    drop(unsafe { Box::from_raw(plan.cast::<Planned>()) });
}

#[callback]
fn compute_plan(backend: Backend, plan: ggml_backend_graph_plan_t) -> Outcome {
    let planned = plan.cast::<Planned>();
    // SAFETY: the plan is a live box from `create_plan`.
    let (graph, job) = unsafe { (argument(&raw mut (*planned).graph, "a plan"), (*planned).job) };
    cpu::compute(graph, job, Some(parts(&backend).1))
}
