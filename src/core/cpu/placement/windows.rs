//! Affinity and priority on Windows. As in ggml, a mask reaches only the 64 cores of the thread's group of processors.

use super::Cores;
use crate::core::abi::{Priority, c_int};
use crate::core::report::OsError;
use std::mem;
use windows_sys::Win32::Foundation::GetLastError;
use windows_sys::Win32::System::Threading::*;

const GROUP: std::ops::Range<usize> = 0..usize::BITS as usize;

fn cores_in(mask: usize) -> Cores {
    GROUP.filter(|core| mask >> core & 1 == 1).collect()
}

pub fn affinity() -> Cores {
    // SAFETY: the call only fills what it is given, for which zeros are a value.
    cores_in(unsafe {
        let mut own = mem::zeroed();
        GetThreadGroupAffinity(GetCurrentThread(), &mut own);
        own.Mask
    })
}

pub fn process_affinity() -> Cores {
    let (mut of_process, mut of_system) = (0, 0);
    // SAFETY: the call only fills what it is given.
    unsafe { GetProcessAffinityMask(GetCurrentProcess(), &mut of_process, &mut of_system) };
    cores_in(of_process)
}

/// It fails only if the process has not all of the cores, and then the thread is best left where it is.
pub fn set_affinity(cores: &Cores) {
    let mask = GROUP.filter(|&core| cores.contains(core)).map(|core| 1 << core).sum();
    // SAFETY: the thread is this one.
    unsafe { SetThreadAffinityMask(GetCurrentThread(), mask) };
}

pub fn current_core() -> Option<usize> {
    // SAFETY: the call takes nothing.
    Some(unsafe { GetCurrentProcessorNumber() } as usize)
}

/// The thread's priority, to which it may always return.
pub fn restorable_policy() -> Option<c_int> {
    // SAFETY: the thread is this one.
    Some(unsafe { GetThreadPriority(GetCurrentThread()) })
}

pub fn set_priority(priority: Priority) -> Result<(), OsError> {
    restore_policy(match priority {
        Priority::Low => THREAD_PRIORITY_BELOW_NORMAL,
        Priority::Normal => THREAD_PRIORITY_NORMAL,
        Priority::Medium => THREAD_PRIORITY_ABOVE_NORMAL,
        Priority::High => THREAD_PRIORITY_HIGHEST,
        Priority::Realtime => THREAD_PRIORITY_TIME_CRITICAL,
    })
}

pub fn restore_policy(level: c_int) -> Result<(), OsError> {
    // SAFETY: the thread is this one.
    unsafe {
        if SetThreadPriority(GetCurrentThread(), level) != 0 { Ok(()) } else { Err(OsError(GetLastError() as c_int)) }
    }
}
