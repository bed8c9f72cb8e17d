//! Threads on Linux, Android and Apple's systems.

use super::signals;
use rggml_fallible::try_box;
use std::ffi::c_void;
use std::{mem, ptr};

pub use super::standing::Standing;

pub struct Thread(libc::pthread_t);

// SAFETY: any thread may join another.
unsafe impl Send for Thread {}

impl Thread {
    /// Starts a thread with the standing of this one. `None` if the system refuses. If `body` unwinds, the process aborts.
    pub fn spawn<F: FnOnce() + Send + 'static>(body: F) -> Option<Thread> {
        // iOS gives a thread only 512 KiB, and custom ops run here too.
        const STACK: usize = 2 << 20;
        extern "C" fn start<F: FnOnce()>(body: *mut c_void) -> *mut c_void {
            signals::allow_crashes();
            name_thread();
            // SAFETY: `spawn` gave this thread the box.
            let body = unsafe { Box::from_raw(body.cast::<F>()) };
            body();
            ptr::null_mut()
        }
        let body = Box::into_raw(try_box(body).ok()?);
        // SAFETY: the attributes are initialised before their use, and the box is ours again if no thread has it.
        unsafe {
            let (mut id, mut attributes) = (mem::zeroed(), mem::zeroed());
            // Miri has no thread attributes.
            if !cfg!(miri) {
                libc::pthread_attr_init(&mut attributes);
                libc::pthread_attr_setstacksize(&mut attributes, STACK);
                #[cfg(target_vendor = "apple")]
                Standing::of_this_thread().hand_down(&mut attributes);
            }
            let error = signals::while_blocked(|| libc::pthread_create(&mut id, &attributes, start::<F>, body.cast()));
            if !cfg!(miri) {
                libc::pthread_attr_destroy(&mut attributes);
            }
            if error != 0 {
                drop(Box::from_raw(body));
                return None;
            }
            Some(Thread(id))
        }
    }

    pub fn join(self) {
        // SAFETY: the thread is ours, and has not been joined.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}

fn name_thread() {
    // SAFETY: the name is short enough for every system.
    unsafe {
        #[cfg(target_vendor = "apple")]
        libc::pthread_setname_np(c"rggml".as_ptr());
        #[cfg(not(target_vendor = "apple"))]
        libc::pthread_setname_np(libc::pthread_self(), c"rggml".as_ptr());
    }
}

/// The cores that this thread may use now, if that is known. Android changes them when an app leaves the screen.
pub fn cores() -> Option<usize> {
    // SAFETY: zeros are an empty set, and the call is given its size.
    #[cfg(not(target_vendor = "apple"))]
    let count = unsafe {
        let mut set = mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        libc::CPU_COUNT(&set)
    };
    // SAFETY: the call only reads a setting.
    #[cfg(target_vendor = "apple")]
    let count = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    (count > 0).then_some(count as usize)
}

#[cfg(not(target_vendor = "apple"))]
pub use std::thread::yield_now as offer_core;

/// Apple's `sched_yield` drops the thread to the lowest priority of all, until it runs again or a whole time slice has
/// passed. This yields to threads of the same priority or higher, and changes nothing.
#[cfg(target_vendor = "apple")]
pub fn offer_core() {
    const ANY_THREAD: u32 = 0;
    const SWITCH_OPTION_NONE: libc::c_int = 0;
    unsafe extern "C" {
        safe fn thread_switch(successor: u32, option: libc::c_int, milliseconds: u32) -> libc::c_int;
    }
    thread_switch(ANY_THREAD, SWITCH_OPTION_NONE, 0);
}
