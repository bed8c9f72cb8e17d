//! The current thread's affinity and priority. A refusal by the system costs only speed, so it is at most a warning.

use super::cores::Cores;
use crate::core::abi::{Priority, c_int};
use crate::core::report::log;

#[cfg(unix)]
mod posix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use posix as system;
#[cfg(windows)]
use windows as system;

pub use system::{affinity, current_core, process_affinity, set_affinity};

/// False if the system refuses. `Normal` keeps what the thread has, and on Android every priority does, as in ggml.
pub fn set_priority(priority: Priority) -> bool {
    let is_kept = cfg!(target_os = "android") || matches!(priority, Priority::Normal);
    let result = if is_kept { Ok(()) } else { system::set_priority(priority) };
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
        if let Some(Err(error)) = self.0.map(system::restore_policy) {
            log!(Warn, "cannot give a thread its priority back: {error}");
        }
    }
}
