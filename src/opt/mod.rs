//! Training: datasets, losses, optimisers, and loops over batches.
//!
//! Callbacks may call back in while a batch runs, so these objects are shared and change through cells.

mod dataset;
mod epoch;
mod objective;
mod optimizer;
mod progress;
mod replica;
mod result;
mod storage;
mod trainer;

pub use dataset::ggml_opt_dataset;
pub use epoch::{Phase, Schedule, fit, run_epoch};
pub use optimizer::{DEFAULT_SETTINGS, optimizer_name};
pub use progress::show_progress;
pub use result::{Estimate, ggml_opt_result};
pub use trainer::{Model, ggml_opt_context};

use crate::abi::{FromC, IntoC};
use crate::report::boxed_or_null;
use std::ops::Deref;
use std::ptr::NonNull;

pub type Dataset = Shared<ggml_opt_dataset>;
pub type Trainer = Shared<ggml_opt_context>;
pub type Tally = Shared<ggml_opt_result>;

/// An object of ours that C holds a pointer to, and keeps alive while we use it.
pub struct Shared<T>(NonNull<T>);

impl<T> Shared<T> {
    pub fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }

    /// `None` if there is no memory.
    pub fn new(object: T) -> Option<Self> {
        NonNull::new(boxed_or_null(Ok(object))).map(Self)
    }

    /// # Safety
    /// The object came from [`Shared::new`], and is not used again.
    pub unsafe fn free(handle: Option<Self>) {
        // SAFETY: the caller's promise.
        drop(handle.map(|handle| unsafe { Box::from_raw(handle.0.as_ptr()) }));
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the object is live, and is never borrowed mutably.
        unsafe { self.0.as_ref() }
    }
}

impl<T> FromC<*mut T> for Shared<T> {
    unsafe fn from_c(value: *mut T) -> Option<Self> {
        NonNull::new(value).map(Self)
    }
}

impl<T> IntoC<*mut T> for Shared<T> {
    fn into_c(self) -> *mut T {
        self.0.as_ptr()
    }
}
