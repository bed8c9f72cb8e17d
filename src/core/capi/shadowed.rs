//! Refuses to take the place of another release's library, as `LD_PRELOAD` can make us do.
//!
//! The program was compiled for that library's numbers and layouts, and on ours it would give wrong results in silence.
//! That library is still loaded, since the program names it, so it can be asked what it is.

use crate::core::abi::{c_char, c_int, c_void};
use crate::core::graph::TENSOR_OVERHEAD;
use crate::core::report::{fatal, lossy};
use arrayvec::ArrayVec;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, ptr};

const OURS: &str = env!("RGGML_ABI");

/// It looks once, and only if the program's calls of ggml come to this library.
pub fn refuse_other_releases() {
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    if HAS_LOOKED.swap(true, Relaxed) {
        return;
    }
    // SAFETY: the handles are open while they are used, and a library of ggml's gives these names ggml's types.
    unsafe {
        let program = libc::dlopen(ptr::null(), libc::RTLD_LAZY);
        if !program.is_null()
            && home(libc::dlsym(program, c"ggml_init".as_ptr()).addr()).is_some_and(|home| is_us(&home))
        {
            check(libc::RTLD_NEXT);
            // A library that Python or Node.js loaded is outside the program's scope.
            for path in loaded_libraries() {
                let library = libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
                if !library.is_null() {
                    check(library);
                    libc::dlclose(library);
                }
            }
        }
        // The program's next `dlerror` is not to report our misses.
        libc::dlerror();
    }
}

/// # Safety
/// `library` is a handle for `dlsym`.
unsafe fn check(library: *mut c_void) {
    // SAFETY: the caller's promise. Each of these functions takes nothing, and gives a constant.
    let (path, release, version, overhead) = unsafe {
        let find = |name: &CStr| {
            Some(libc::dlsym(library, name.as_ptr())).filter(|&it| home(it.addr()).is_some_and(|home| !is_us(&home)))
        };
        let text = |name| {
            let text = mem::transmute::<*mut c_void, extern "C" fn() -> *const c_char>(find(name)?)();
            (!text.is_null()).then(|| CStr::from_ptr(text))?.to_str().ok()
        };
        let Some(overhead) = find(c"ggml_tensor_overhead") else { return };
        let path = home(overhead.addr()).map_or(c"", |home| CStr::from_ptr(home.dli_fname));
        let overhead = mem::transmute::<*mut c_void, extern "C" fn() -> usize>(overhead)();
        (lossy(path), text(c"rggml_abi"), text(c"ggml_version"), overhead)
    };
    let advice = "Build rggml for that one, with RGGML_ABI or RGGML_HEADERS";
    if let Some(release) = release.filter(|&release| release != OURS) {
        fatal!("rggml for {OURS} cannot take the place of {path}, which is for {release}. {advice}");
    }
    if let Some(version) = version.filter(|version| differ(version, env!("RGGML_GGML_VERSION"))) {
        fatal!("rggml for {OURS} cannot take the place of {path}, which is ggml {version}. {advice}");
    }
    if overhead != TENSOR_OVERHEAD {
        fatal!(
            "rggml for {OURS} cannot take the place of {path}, whose tensors take {overhead} bytes and not \
             {TENSOR_OVERHEAD}: it has another GGML_MAX_NAME, or is another release"
        );
    }
}

/// Whether both are versions, and of other ABIs. Before 1.0 even the last number changed the ABI.
fn differ(a: &str, b: &str) -> bool {
    let abi = |version: &str| {
        let mut numbers = version.split(['.', '-', '+']).map(|number| number.parse::<u32>().ok());
        let (major, minor, patch) = (numbers.next()??, numbers.next()??, numbers.next()??);
        Some((major, minor, if major == 0 { patch } else { 0 }))
    };
    abi(a).zip(abi(b)).is_some_and(|(a, b)| a != b)
}

/// The file that holds `address`.
fn home(address: usize) -> Option<libc::Dl_info> {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` reads nothing at the address.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        (libc::dladdr(ptr::without_provenance(address), &mut info) != 0 && !info.dli_fname.is_null()).then_some(info)
    }
}

fn is_us(file: &libc::Dl_info) -> bool {
    home((is_us as *const c_void).addr()).is_some_and(|own| own.dli_fbase == file.dli_fbase)
}

/// The paths of the loaded libraries that are named as ggml's are.
fn loaded_libraries() -> ArrayVec<*const c_char, 32> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _size: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader describes a library, and passes on the pointer below.
        let (path, paths) = unsafe { ((*info).dlpi_name, &mut *paths.cast::<ArrayVec<*const c_char, 32>>()) };
        // SAFETY: a name is a C string.
        let name = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes());
        let is_ggml = name
            .and_then(|name| name.rsplit(|&byte| byte == b'/').next())
            .is_some_and(|name| name.starts_with(b"libggml"));
        (is_ggml && paths.try_push(path).is_err()).into()
    }
    let mut paths = ArrayVec::new();
    // SAFETY: the callback expects that list.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
    paths
}

#[cfg(test)]
mod tests {
    use super::differ;

    #[test]
    fn versions_differ_where_their_abis_may() {
        assert!(differ("0.9.4", "0.9.5") && differ("1.0.0", "1.1.0") && differ("0.27.0-dev", "0.29.0"));
        assert!(!differ("1.1.0", "1.1.1") && !differ("0.27.0-dev", "0.27.0"));
        assert!(!differ("unknown", "1.0.0") && !differ("1.0.0", ""));
    }
}
