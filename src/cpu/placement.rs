//! The current thread's affinity and priority. A refusal by the system costs only speed, so it is a warning.

use crate::abi::Priority;
use crate::report::log;
use std::{io, mem};

pub const MAX_CORES: usize = 1024;

/// The numbers of some cores.
pub type Cores = arrayvec::ArrayVec<u16, MAX_CORES>;

#[cfg(any(target_os = "linux", target_os = "android"))]
mod system {
    use super::*;

    pub const LOW_POLICY: libc::c_int = libc::SCHED_BATCH;
    const CAPACITY: usize = 8 * size_of::<libc::cpu_set_t>();

    pub fn affinity() -> Cores {
        // SAFETY: zeros are an empty set, the call is given its size, and every core is within it.
        unsafe {
            let mut set = mem::zeroed();
            libc::sched_getaffinity(0, size_of_val(&set), &mut set);
            (0..CAPACITY.min(MAX_CORES) as u16).filter(|&core| libc::CPU_ISSET(core.into(), &set)).collect()
        }
    }

    pub fn set_affinity(cores: &[u16]) {
        // SAFETY: as above.
        let result = unsafe {
            let mut set = mem::zeroed();
            cores
                .iter()
                .map(|&core| core.into())
                .filter(|&core| core < CAPACITY)
                .for_each(|core| libc::CPU_SET(core, &mut set));
            libc::sched_setaffinity(0, size_of_val(&set), &set)
        };
        if result != 0 {
            let error = io::Error::last_os_error();
            log!(Warn, "cannot keep a thread to cores {cores:?}: {error}");
        }
    }

    pub fn current_core() -> Option<u16> {
        // SAFETY: the call takes nothing.
        unsafe { libc::sched_getcpu() }.try_into().ok()
    }
}

/// Apple's systems do not let a thread choose its cores.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod system {
    pub const LOW_POLICY: libc::c_int = libc::SCHED_OTHER;

    pub fn affinity() -> super::Cores {
        super::Cores::new()
    }

    pub fn set_affinity(_cores: &[u16]) {}

    pub fn current_core() -> Option<u16> {
        None
    }
}

pub use system::{affinity, current_core, set_affinity};

/// `Normal` keeps what the thread inherited.
pub fn set_priority(priority: Priority) {
    // SAFETY: the struct holds only integers.
    let mut params: libc::sched_param = unsafe { mem::zeroed() };
    let policy;
    (policy, params.sched_priority) = match priority {
        Priority::Normal => return,
        Priority::Low => (system::LOW_POLICY, 0),
        Priority::Medium => (libc::SCHED_FIFO, 40),
        Priority::High => (libc::SCHED_FIFO, 80),
        Priority::Realtime => (libc::SCHED_FIFO, 90),
    };
    // SAFETY: the thread is this one, and the struct outlives the call.
    let error = unsafe { libc::pthread_setschedparam(libc::pthread_self(), policy, &params) };
    if error != 0 {
        log!(Warn, "cannot give a thread the priority {priority:?}: {}", io::Error::from_raw_os_error(error));
    }
}
