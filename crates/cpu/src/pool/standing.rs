//! How urgently a thread runs, and where: what a worker must have in common with its caller.

use libc::c_int;

/// On Linux and Android each of these belongs to a thread, and a new thread inherits them all.
#[cfg(not(target_vendor = "apple"))]
#[derive(Default, PartialEq)]
pub struct Standing {
    nice: c_int,
    policy: c_int,
    real_time_priority: c_int,
    cores: [u64; 16],
}

#[cfg(not(target_vendor = "apple"))]
impl Standing {
    pub fn of_this_thread() -> Standing {
        let mut own = Standing::default();
        if cfg!(miri) {
            return own;
        }
        // SAFETY: each call only fills what it is given. Process 0 is the calling thread.
        unsafe {
            own.nice = libc::getpriority(libc::PRIO_PROCESS, 0);
            own.policy = libc::sched_getscheduler(0);
            if own.policy != 0 {
                let mut params = std::mem::zeroed();
                libc::sched_getparam(0, &mut params);
                own.real_time_priority = params.sched_priority;
            }
            libc::sched_getaffinity(0, size_of_val(&own.cores), own.cores.as_mut_ptr().cast());
        }
        own
    }
}

/// The quality of service, which also decides whether a thread gets the fast cores.
#[cfg(target_vendor = "apple")]
#[derive(Default, PartialEq)]
pub struct Standing {
    /// 0 if the thread has none.
    class: u32,
    relative_priority: c_int,
}

#[cfg(target_vendor = "apple")]
impl Standing {
    pub fn of_this_thread() -> Standing {
        // The libc crate's enum lacks a class that the system uses.
        unsafe extern "C" {
            fn pthread_get_qos_class_np(thread: libc::pthread_t, class: &mut u32, priority: &mut c_int) -> c_int;
        }
        let mut own = Standing::default();
        // SAFETY: the thread is this one.
        unsafe { pthread_get_qos_class_np(libc::pthread_self(), &mut own.class, &mut own.relative_priority) };
        own
    }

    /// A new thread has the default class, whatever its parent's, unless its attributes name another.
    ///
    /// # Safety
    /// The attributes are initialised.
    pub unsafe fn hand_down(&self, attributes: &mut libc::pthread_attr_t) {
        unsafe extern "C" {
            fn pthread_attr_set_qos_class_np(
                attributes: &mut libc::pthread_attr_t,
                class: u32,
                priority: c_int,
            ) -> c_int;
        }
        if self.class != 0 {
            // SAFETY: the caller's promise.
            unsafe { pthread_attr_set_qos_class_np(attributes, self.class, self.relative_priority) };
        }
    }
}
