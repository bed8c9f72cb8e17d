//! Linux, Android and Apple's systems.

use super::{CACHE_LINE, Origin};
use libc::FILE;
use std::cell::UnsafeCell;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;
use std::{io, mem, ptr};

pub use libc::{fopen, free as free_aligned, fseeko as seek, ftello as tell};

/// Memory that is aligned to a cache line, and that [`free_aligned`] takes back.
pub fn allocate_aligned(size: usize) -> Option<*mut c_void> {
    let mut memory = ptr::null_mut();
    // SAFETY: the alignment is a power of two, and a multiple of a pointer's size.
    (unsafe { libc::posix_memalign(&mut memory, CACHE_LINE, size) } == 0).then_some(memory)
}

pub fn path_of(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// A copy of a descriptor that no child inherits, or a negative number.
pub fn duplicate(descriptor: c_int) -> c_int {
    // SAFETY: any number may be tried.
    unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) }
}

/// Why the last call on a `FILE` failed.
pub fn stream_error() -> io::Error {
    io::Error::last_os_error()
}

pub fn stdout() -> *mut FILE {
    unsafe extern "C" {
        #[cfg_attr(target_vendor = "apple", link_name = "__stdoutp")]
        static stdout: *mut FILE;
    }
    // SAFETY: it is the C library's own variable.
    unsafe { stdout }
}

/// How many bytes were written. `None` if stderr takes no more.
pub fn write_stderr(text: &[u8]) -> Option<usize> {
    // SAFETY: the call reads only the slice.
    match unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) } {
        written @ 1.. => Some(written as usize),
        -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => Some(0),
        _ => None,
    }
}

/// The system's words for an error of `std::io`.
pub fn describe_error(code: c_int, room: &mut [u8]) -> &[u8] {
    // SAFETY: the call is given the buffer's size.
    unsafe { libc::strerror_r(code, room.as_mut_ptr().cast(), room.len()) };
    CStr::from_bytes_until_nul(room).unwrap_or_default().to_bytes()
}

pub fn with_origin<T>(address: usize, body: impl FnOnce(Origin) -> T) -> T {
    // SAFETY: `dladdr` only looks the address up, and each name that it gives is NULL or a C string.
    body(unsafe {
        let mut place: libc::Dl_info = mem::zeroed();
        libc::dladdr(ptr::without_provenance(address), &mut place);
        let text = |name: *const c_char| if name.is_null() { c"?" } else { CStr::from_ptr(name) }.to_bytes();
        Origin { base: place.dli_fbase.addr(), file: text(place.dli_fname), function: text(place.dli_sname) }
    })
}

/// Makes sure that no thread outlives this library's code. `end_threads` runs when the library is unloaded.
pub fn guard_unloading(end_threads: extern "C" fn()) {
    // SAFETY: the handler takes no argument and does not unwind.
    unsafe { libc::atexit(end_threads) };
}

/// A number for the calling thread, which fits an `i32`.
pub fn thread_number() -> u32 {
    // SAFETY: it has no precondition.
    (unsafe { libc::pthread_self() }) as usize as u32 >> 1
}

/// What POSIX requires of `CLOCKS_PER_SEC`: a tick is a microsecond.
pub const TICKS_PER_MS: i64 = 1000;

/// What C's `clock` counts.
pub fn ticks() -> i64 {
    microseconds(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Monotonic microseconds, as `ggml_time_us` gives them.
pub fn now() -> i64 {
    microseconds(libc::CLOCK_MONOTONIC)
}

fn microseconds(clock: libc::clockid_t) -> i64 {
    // SAFETY: all zeros is a time, and the call only writes to it.
    let time = unsafe {
        let mut time = mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_micros() as i64
}

/// On Apple's systems the standard library's mutex allocates when it is first locked, so this is the system's own.
pub struct Lock(UnsafeCell<libc::pthread_mutex_t>);

impl Lock {
    pub const fn new() -> Lock {
        Lock(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER))
    }

    /// `body` must not unwind.
    pub fn hold<T>(&'static self, body: impl FnOnce() -> T) -> T {
        // SAFETY: a static mutex never moves.
        unsafe { libc::pthread_mutex_lock(self.0.get()) };
        let result = body();
        // SAFETY: this thread has it.
        unsafe { libc::pthread_mutex_unlock(self.0.get()) };
        result
    }
}
