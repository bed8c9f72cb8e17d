//! Affinity and priority on Linux, Android and Apple's systems.

use super::Cores;
use crate::core::abi::{Priority, c_int};
use crate::core::report::OsError;
use std::mem;

#[cfg(not(target_vendor = "apple"))]
const LOW_POLICY: c_int = libc::SCHED_BATCH;
#[cfg(target_vendor = "apple")]
const LOW_POLICY: c_int = libc::SCHED_OTHER;

#[cfg(target_os = "linux")]
mod system {
    use super::*;

    fn affinity_of(thread: libc::pid_t) -> Cores {
        let mut cores = Cores::NONE;
        // SAFETY: the call is given the set's size.
        unsafe { libc::sched_getaffinity(thread, size_of::<Cores>(), (&raw mut cores).cast()) };
        cores
    }

    pub fn affinity() -> Cores {
        affinity_of(0)
    }

    /// A process has no affinity of its own. Its first thread's is what `taskset` shows.
    pub fn process_affinity() -> Cores {
        affinity_of(std::process::id() as libc::pid_t)
    }

    /// It fails only if all of the cores have been taken away, and then the thread is best left where it is.
    pub fn set_affinity(cores: &Cores) {
        // SAFETY: the call is given the set's size.
        unsafe { libc::sched_setaffinity(0, size_of::<Cores>(), (&raw const *cores).cast()) };
    }

    pub fn current_core() -> Option<usize> {
        // SAFETY: the call takes nothing.
        unsafe { libc::sched_getcpu() }.try_into().ok()
    }

    /// The thread's policy, if it may always return to that. It needs privileges to return to a real-time one.
    pub fn restorable_policy() -> Option<c_int> {
        // SAFETY: the call only reads a setting.
        Some(unsafe { libc::sched_getscheduler(0) }).filter(|&policy| matches!(policy, libc::SCHED_OTHER | LOW_POLICY))
    }
}

/// Apple's systems do not let a thread choose its cores. Android does, but ggml never pins a thread there, and the masks
/// that apps pass by default have not been shown to help.
#[cfg(not(target_os = "linux"))]
mod system {
    use super::*;

    pub fn affinity() -> Cores {
        Cores::NONE
    }

    pub use affinity as process_affinity;

    pub fn set_affinity(_cores: &Cores) {}

    pub fn current_core() -> Option<usize> {
        None
    }

    /// On Apple's systems, a thread that is given a policy loses its quality of service for good.
    pub fn restorable_policy() -> Option<c_int> {
        None
    }
}

pub use system::{affinity, current_core, process_affinity, restorable_policy, set_affinity};

fn set_policy(policy: c_int, level: c_int) -> Result<(), OsError> {
    // SAFETY: the struct holds only integers, and the thread is this one.
    let error = unsafe {
        let mut params: libc::sched_param = mem::zeroed();
        params.sched_priority = level;
        libc::pthread_setschedparam(libc::pthread_self(), policy, &params)
    };
    if error == 0 { Ok(()) } else { Err(OsError(error)) }
}

pub fn set_priority(priority: Priority) -> Result<(), OsError> {
    match priority {
        Priority::Low => set_policy(LOW_POLICY, 0),
        Priority::Normal => Ok(()),
        Priority::Medium => set_policy(libc::SCHED_FIFO, 40),
        Priority::High => set_policy(libc::SCHED_FIFO, 80),
        Priority::Realtime => set_policy(libc::SCHED_FIFO, 90),
    }
}

pub fn restore_policy(policy: c_int) -> Result<(), OsError> {
    set_policy(policy, 0)
}
