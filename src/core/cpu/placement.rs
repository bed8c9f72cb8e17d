//! The current thread's affinity and priority. A refusal by the system costs only speed, so it is at most a warning.

use super::cores::Cores;
use crate::core::abi::{Priority, c_int};
use crate::core::report::{OsError, log};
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

pub use system::{affinity, current_core, process_affinity, set_affinity};

fn set_policy(policy: c_int, level: c_int) -> Result<(), OsError> {
    // SAFETY: the struct holds only integers, and the thread is this one.
    let error = unsafe {
        let mut params: libc::sched_param = mem::zeroed();
        params.sched_priority = level;
        libc::pthread_setschedparam(libc::pthread_self(), policy, &params)
    };
    if error == 0 { Ok(()) } else { Err(OsError(error)) }
}

/// False if the system refuses. `Normal` keeps what the thread has, and on Android every priority does, as in ggml.
pub fn set_priority(priority: Priority) -> bool {
    let result = match priority {
        _ if cfg!(target_os = "android") => Ok(()),
        Priority::Normal => Ok(()),
        Priority::Low => set_policy(LOW_POLICY, 0),
        Priority::Medium => set_policy(libc::SCHED_FIFO, 40),
        Priority::High => set_policy(libc::SCHED_FIFO, 80),
        Priority::Realtime => set_policy(libc::SCHED_FIFO, 90),
    };
    result.inspect_err(|error| log!(Warn, "cannot give a thread the priority {priority:?}: {error}")).is_ok()
}

/// Gives the app's thread its own affinity back when dropped.
pub struct Pinned(Cores);

impl Pinned {
    pub fn to(cores: &Cores) -> Pinned {
        let before = affinity();
        set_affinity(cores);
        Pinned(before)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        set_affinity(&self.0);
    }
}

/// Gives the app's thread its own policy back when dropped. Its nice value is never touched.
pub struct Prioritised(Option<c_int>);

impl Prioritised {
    /// `None` if the system refuses. A thread that could not be put back is left as it is.
    pub fn to(priority: Priority) -> Option<Prioritised> {
        let before = system::restorable_policy();
        (before.is_none() || set_priority(priority)).then(|| Prioritised(before))
    }
}

impl Drop for Prioritised {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.map(|policy| set_policy(policy, 0)) {
            log!(Warn, "cannot give a thread its priority back: {error}");
        }
    }
}
