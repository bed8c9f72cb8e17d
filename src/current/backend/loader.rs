//! Loads backends from shared libraries.

use super::registry::{Registry, registry};
use super::{Registration, cpu};
use crate::core::report::log;
use crate::core::system;
use crate::current::abi::*;
use libloading::Library;
use rggml_macros::renamed;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The backends that `load_all` looks for, in order of preference. ggml's own CPU backend is not among them.
const KNOWN: [&str; 15] = [
    "blas", "zendnn", "zdnn", "cann", "cuda", "hip", "metal", "rpc", "sycl", "vulkan", "virtgpu", "opencl", "hexagon",
    "musa", "openvino",
];

/// How the file of a backend begins and ends. On Apple's systems too it is a `.so`.
const STEM: &str = if cfg!(windows) { "ggml-" } else { "libggml-" };
const EXTENSION: &str = if cfg!(windows) { ".dll" } else { ".so" };

#[cfg(unix)]
fn open(path: &Path) -> Result<Library, String> {
    use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
    // SAFETY: the application trusts the libraries that it asks for. Binding now turns a missing symbol into an error.
    unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }
        .map(Library::from)
        .map_err(|error| error.to_string())
}

#[cfg(windows)]
fn open(path: &Path) -> Result<Library, String> {
    use std::error::Error;
    // SAFETY: the application trusts the libraries that it asks for.
    unsafe { Library::new(path) }.map_err(|error| error.source().unwrap_or(&error).to_string())
}

/// How well a library suits this machine, if it says.
fn score(library: &Library) -> Option<c_int> {
    // SAFETY: the symbol has this type by ggml's convention.
    unsafe { Some((*library.get::<ggml_backend_score_t>(renamed!("ggml_backend_score").as_bytes()).ok()?)?()) }
}

fn try_load(registry: Registry, path: &Path) -> Result<Registration, String> {
    const INIT: &str = renamed!("ggml_backend_init");
    let library = open(path)?;
    if score(&library) == Some(0) {
        return Err("it does not support this machine".into());
    }
    let mut names = [INIT.to_owned()].into_iter().chain(registration_function(path));
    // SAFETY: both symbols have this type by ggml's convention.
    let started =
        names.find_map(|name| unsafe { Some((*library.get::<ggml_backend_init_t>(name.as_bytes()).ok()?)?().adopt()) });
    let registration =
        started.ok_or_else(|| format!("it has no {INIT}"))?.ok_or_else(|| format!("{INIT} returned NULL"))?;
    let version = registration.api_version();
    if version as usize != GGML_BACKEND_API_VERSION {
        return Err(format!("it is for backend API {version}, not {GGML_BACKEND_API_VERSION}"));
    }
    if registration.name() == cpu::registration().name() {
        log!(Info, "kept rggml's CPU backend in place of the one in {}", path.display());
        return Ok(cpu::registration());
    }
    log!(Info, "loaded the {} backend from {}", registration.name().to_string_lossy(), path.display());
    registry.add(registration, Some(library));
    Ok(registration)
}

/// A backend that was built to be linked, and not loaded, has only a function named after it.
fn registration_function(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_str()?.strip_prefix(STEM)?.split(['.', '-']).next()?;
    let short = match name {
        "vulkan" => "vk",
        "hip" | "musa" => "cuda",
        _ => name,
    };
    Some(format!("{}{short}_reg", renamed!("ggml_backend_")))
}

/// Loads the backends that upstream's `libggml.so` would have been linked to, if they lie beside this library.
///
/// BLAS is left out: it would take the large products from kernels that are faster.
pub(super) fn load_neighbours(registry: Registry) {
    // A copy that is linked into something else is private to that.
    let own_path = system::with_origin((load_neighbours as *const ()).addr(), |origin| {
        let path = system::path_of(origin.file);
        path.file_name()?.as_encoded_bytes().starts_with(b"libggml").then(|| path.to_owned())
    });
    let Some(own_path) = own_path else { return };
    let paths = KNOWN
        .iter()
        .filter(|&&name| name != "blas")
        .map(|name| own_path.with_file_name(format!("libggml-{name}.so.{}", env!("RGGML_SO_VERSION"))));
    for path in paths.filter(|path| path.exists()) {
        if let Err(cause) = try_load(registry, &path) {
            log!(Warn, "skipped the backend in {}: {cause}", path.display());
        }
    }
}

pub fn load(path: &Path) -> Option<Registration> {
    try_load(registry(), path)
        .inspect_err(|cause| log!(Error, "cannot load a backend from {}: {cause}", path.display()))
        .ok()
}

/// The variant `libggml-NAME-*.so` with the best score, or else plain `libggml-NAME.so`.
fn best_library<'a>(name: &str, files: &'a [PathBuf]) -> Option<&'a PathBuf> {
    let variant =
        |path: &'a PathBuf| path.file_name()?.to_str()?.strip_prefix(STEM)?.strip_prefix(name)?.strip_suffix(EXTENSION);
    let variants = files.iter().filter(|path| variant(path).is_some_and(|variant| variant.starts_with('-')));
    let scored = variants.filter_map(|path| Some((score(&open(path).ok()?).filter(|&score| score > 0)?, path)));
    let best = scored.min_by_key(|&(score, _)| -score).map(|(_, path)| path);
    best.or_else(|| files.iter().find(|path| variant(path) == Some("")))
}

/// Loads the known backends from `folder`, or else from the program's folder and the current one.
pub fn load_all(folder: Option<&Path>) {
    let folders = match folder {
        Some(folder) => [Some(folder.to_owned()), None],
        None => {
            [env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned())), env::current_dir().ok()]
        }
    };
    let entries = folders.iter().flatten().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let files: Vec<_> = entries.map(|entry| entry.path()).collect();
    for path in KNOWN.iter().filter_map(|name| best_library(name, &files)) {
        // An application may ship backends for hardware that this machine lacks.
        if let Err(cause) = try_load(registry(), path) {
            log!(Debug, "skipped the backend in {}: {cause}", path.display());
        }
    }
    if let Some(path) = env::var_os(renamed!("GGML_BACKEND_PATH")) {
        load(path.as_ref());
    }
}
