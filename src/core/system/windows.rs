//! Windows, with MinGW's C library.

use super::{CACHE_LINE, Origin};
use libc::FILE;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{io, ptr};
use windows_sys::Win32::Foundation::{HMODULE, MAX_PATH};
use windows_sys::Win32::Globalization::{CP_UTF8, WideCharToMultiByte};
use windows_sys::Win32::System::Diagnostics::Debug::*;
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::GetCurrentThreadId;

pub use libc::aligned_free as free_aligned;

// The libc crate lacks these. Its `fseek` and `ftell` stop at 2 GiB.
unsafe extern "C" {
    #[link_name = "_fseeki64"]
    pub fn seek(file: *mut FILE, offset: i64, origin: c_int) -> c_int;
    #[link_name = "_ftelli64"]
    pub fn tell(file: *mut FILE) -> i64;
    fn _wfopen(path: *const u16, mode: *const u16) -> *mut FILE;
    safe fn _errno() -> *mut c_int;
    safe fn __acrt_iob_func(descriptor: c_uint) -> *mut FILE;
}

/// Memory that is aligned to a cache line, and that [`free_aligned`] takes back.
pub fn allocate_aligned(size: usize) -> Option<*mut c_void> {
    // SAFETY: the alignment is a power of two.
    Some(unsafe { libc::aligned_malloc(size.max(1), CACHE_LINE) }).filter(|memory| !memory.is_null())
}

/// ggml's paths are UTF-8. Other bytes give a name that no file may have, so that its use fails and tells why.
pub fn path_of(bytes: &[u8]) -> &Path {
    str::from_utf8(bytes).unwrap_or("<a path that is not UTF-8>").as_ref()
}

/// C's own `fopen` would read the path in the system's code page.
///
/// # Safety
/// Both are C strings.
pub unsafe fn fopen(path: *const c_char, mode: *const c_char) -> *mut FILE {
    let widen = |text: &CStr| {
        let (text, mut wide) = (text.to_str().or(Err(libc::EILSEQ))?, Vec::new());
        wide.try_reserve_exact(text.len() + 1).or(Err(libc::ENOMEM))?;
        wide.extend(text.encode_utf16().chain([0]));
        Ok(wide)
    };
    // SAFETY: the caller's promise. Each wide string ends with a zero.
    unsafe {
        match [path, mode].map(|text| widen(CStr::from_ptr(text))) {
            [Ok(path), Ok(mode)] => _wfopen(path.as_ptr(), mode.as_ptr()),
            [Err(cause), _] | [_, Err(cause)] => {
                _errno().write(cause);
                ptr::null_mut()
            }
        }
    }
}

/// A copy of a descriptor, or a negative number.
pub fn duplicate(descriptor: c_int) -> c_int {
    // SAFETY: any number may be tried.
    unsafe { libc::dup(descriptor) }
}

/// Why the last call on a `FILE` failed. The C library's `errno` is not the system's last error here.
pub fn stream_error() -> io::Error {
    // SAFETY: `errno` is this thread's, and `strerror` always gives a C string.
    io::Error::other(unsafe { CStr::from_ptr(libc::strerror(_errno().read())) }.to_string_lossy())
}

pub fn stdout() -> *mut FILE {
    __acrt_iob_func(1)
}

/// How many bytes were written. `None` if stderr takes no more.
pub fn write_stderr(text: &[u8]) -> Option<usize> {
    // SAFETY: the call reads only the slice.
    let written = unsafe { libc::write(2, text.as_ptr().cast(), text.len().min(c_int::MAX as usize) as c_uint) };
    (written > 0).then_some(written as usize)
}

/// The system's words for an error of `std::io`.
pub fn describe_error(code: c_int, room: &mut [u8]) -> &[u8] {
    let (mut wide, flags) = ([0; 256], FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS);
    // SAFETY: the call is given the buffer's size.
    let len = unsafe {
        FormatMessageW(flags, ptr::null(), code as u32, 0, wide.as_mut_ptr(), wide.len() as u32, ptr::null())
    };
    narrow(&wide[..len as usize], room).trim_ascii_end()
}

/// UTF-16 as UTF-8. It is empty if there is too little room.
pub fn narrow<'a>(wide: &[u16], room: &'a mut [u8]) -> &'a [u8] {
    let (from, to) = (wide.len() as i32, room.len() as i32);
    // SAFETY: the call is given both sizes.
    let len = unsafe {
        WideCharToMultiByte(CP_UTF8, 0, wide.as_ptr(), from, room.as_mut_ptr(), to, ptr::null(), ptr::null_mut())
    };
    &room[..len as usize]
}

fn module_at(address: usize, flags: u32) -> Option<HMODULE> {
    let (mut module, flags) = (ptr::null_mut(), flags | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS);
    // SAFETY: the address is only looked up.
    (unsafe { GetModuleHandleExW(flags, ptr::without_provenance(address), &mut module) } != 0).then_some(module)
}

pub fn with_origin<T>(address: usize, body: impl FnOnce(Origin) -> T) -> T {
    let Some(module) = module_at(address, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT) else {
        return body(Origin { base: 0, file: b"?", function: b"?" });
    };
    let (mut wide, mut room) = ([0; MAX_PATH as usize], [0; 3 * MAX_PATH as usize]);
    // SAFETY: the call is given the buffer's size.
    let len = unsafe { GetModuleFileNameW(module, wide.as_mut_ptr(), MAX_PATH) };
    body(Origin { base: module.addr(), file: narrow(&wide[..len as usize], &mut room), function: b"?" })
}

/// Makes sure that no thread outlives this library's code, by keeping that loaded. A DLL cannot wait for a thread while
/// it is unloaded, since the thread needs the loader's lock to end.
pub fn guard_unloading(end_threads: extern "C" fn()) {
    module_at(end_threads as usize, GET_MODULE_HANDLE_EX_FLAG_PIN);
}

/// A number for the calling thread, which fits an `i32`.
pub fn thread_number() -> u32 {
    // SAFETY: it has no precondition.
    (unsafe { GetCurrentThreadId() }) >> 1
}

pub const TICKS_PER_MS: i64 = 1;

/// What C's `clock` counts, which here is the time since the process began.
pub fn ticks() -> i64 {
    // SAFETY: it has no precondition.
    unsafe { libc::clock() }.into()
}

/// Monotonic microseconds, as `ggml_time_us` gives them.
pub fn now() -> i64 {
    let (mut count, mut per_second) = (0, 1);
    // SAFETY: each call only fills what it is given.
    unsafe {
        QueryPerformanceCounter(&mut count);
        QueryPerformanceFrequency(&mut per_second);
    }
    (i128::from(count) * 1_000_000 / i128::from(per_second)) as i64
}

/// A lock that never allocates.
pub struct Lock(Mutex<()>);

impl Lock {
    pub const fn new() -> Lock {
        Lock(Mutex::new(()))
    }

    pub fn hold<T>(&'static self, body: impl FnOnce() -> T) -> T {
        let _held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        body()
    }
}
