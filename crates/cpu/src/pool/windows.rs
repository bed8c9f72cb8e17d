//! Threads on Windows.

use rggml_fallible::try_box;
use std::ffi::c_void;
use std::{mem, ptr};
use windows_sys::Win32::Foundation::{CloseHandle, HANDLE};
use windows_sys::Win32::System::Threading::*;

pub use std::thread::yield_now as offer_core;

/// How urgently a thread runs, and where: what a worker must have in common with its caller.
#[derive(PartialEq)]
pub struct Standing {
    priority: i32,
    /// Its cores, if they are fewer than the process has.
    narrowed: Option<usize>,
}

impl Standing {
    pub fn of_this_thread() -> Standing {
        let (mut of_process, mut of_system) = (0, 0);
        // SAFETY: each call only fills what it is given, for which zeros are a value.
        unsafe {
            let mut own = mem::zeroed();
            GetThreadGroupAffinity(GetCurrentThread(), &mut own);
            GetProcessAffinityMask(GetCurrentProcess(), &mut of_process, &mut of_system);
            // The process has no mask if its threads are in several groups of processors.
            let narrowed = (of_process != 0 && own.Mask != of_process).then_some(own.Mask);
            Standing { priority: GetThreadPriority(GetCurrentThread()), narrowed }
        }
    }

    /// A new thread inherits nothing from its parent.
    fn adopt(&self) {
        // SAFETY: the thread is this one.
        unsafe {
            SetThreadPriority(GetCurrentThread(), self.priority);
            if let Some(cores) = self.narrowed {
                SetThreadAffinityMask(GetCurrentThread(), cores);
            }
        }
    }
}

pub struct Thread(HANDLE);

// SAFETY: any thread may wait for another.
unsafe impl Send for Thread {}

impl Thread {
    /// Starts a thread with the standing of this one. `None` if the system refuses. If `body` unwinds, the process aborts.
    pub fn spawn<F: FnOnce() + Send + 'static>(body: F) -> Option<Thread> {
        // The default is the program's own, often 1 MiB, and custom ops run here too.
        const STACK: usize = 2 << 20;
        extern "system" fn start<F: FnOnce()>(task: *mut c_void) -> u32 {
            // SAFETY: `spawn` gave this thread the box.
            let (standing, body) = *unsafe { Box::from_raw(task.cast::<(Standing, F)>()) };
            standing.adopt();
            body();
            0
        }
        let task = Box::into_raw(try_box((Standing::of_this_thread(), body)).ok()?);
        // SAFETY: the box is ours again if no thread has it.
        unsafe {
            let flags = STACK_SIZE_PARAM_IS_A_RESERVATION;
            let handle = CreateThread(ptr::null(), STACK, Some(start::<F>), task.cast(), flags, ptr::null_mut());
            if handle.is_null() {
                drop(Box::from_raw(task));
                return None;
            }
            Some(Thread(handle))
        }
    }

    pub fn join(self) {
        // SAFETY: the handle is ours, and is not used again.
        unsafe {
            WaitForSingleObject(self.0, INFINITE);
            CloseHandle(self.0);
        }
    }
}

/// The cores that this thread may use now, if that is known.
pub fn cores() -> Option<usize> {
    let (mut of_process, mut of_system) = (0, 0);
    // SAFETY: the calls only read settings.
    let count = unsafe {
        GetProcessAffinityMask(GetCurrentProcess(), &mut of_process, &mut of_system);
        match Standing::of_this_thread().narrowed {
            Some(cores) => cores.count_ones(),
            None if of_process != of_system => of_process.count_ones(),
            // A mask holds at most 64 of them.
            None => GetActiveProcessorCount(ALL_PROCESSOR_GROUPS),
        }
    };
    (count > 0).then_some(count as usize)
}
