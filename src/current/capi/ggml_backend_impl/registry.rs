//! How an application hands over the backends that it was built with.

use crate::current::backend::registry;
use crate::current::capi::prelude::*;

/// Has `reg_function` called when the registry is first used, and its backend listed before the CPU.
/// Call it earlier than that, as from a constructor. Afterwards the backend is listed at once, at the end.
#[export]
pub fn rggml_backend_add_builtin(reg_function: ggml_backend_init_t) {
    if let Some(starter) = reg_function {
        // SAFETY: the application gives us the function for this.
        unsafe { registry::add_builtin(starter) }
    }
}
