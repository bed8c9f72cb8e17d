//! Printing the stack with no heap.
//!
//! The standard library's backtrace reads debug information into megabytes of heap, and deadlocks if it gets none.
//! This one asks the unwinder for addresses and the dynamic linker for names. A line gives a file and an offset, for
//! `addr2line` or `atos`, and the function if that is exported.

use super::{Lossy, stderr};
use crate::core::system::{self, Origin};
use std::ffi::{c_int, c_void};

/// A damaged stack may have no end.
const MAX_FRAMES: usize = 100;
const GO_ON: c_int = 0;
const END_OF_STACK: c_int = 5;

type Frame = *mut c_void;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(Frame, &mut usize) -> c_int, count: &mut usize) -> c_int;
}

pub fn print_backtrace() {
    // SAFETY: the name is a C string, and the count outlives the walk.
    unsafe {
        if libc::getenv(rggml_macros::renamed!(c"GGML_NO_BACKTRACE").as_ptr()).is_null() {
            _Unwind_Backtrace(print_frame, &mut 0);
        }
    }
}

/// # Safety
/// Here and below, the unwinder is visiting the frame.
unsafe extern "C" fn print_frame(frame: Frame, count: &mut usize) -> c_int {
    // SAFETY: the caller's promise.
    let address = unsafe { return_address(frame) };
    // One byte back is still within the call, which may be its function's last instruction.
    let Some(address) = address.checked_sub(1).filter(|_| *count < MAX_FRAMES) else {
        return END_OF_STACK;
    };
    system::with_origin(address, |Origin { base, file, function }| {
        let (file, offset, function) = (Lossy(file), address.wrapping_sub(base), Lossy(function));
        stderr::write_line(format_args!("{count:4}: {file}+{offset:#x} {function}"));
    });
    *count += 1;
    GO_ON
}

#[cfg(not(target_arch = "arm"))]
unsafe fn return_address(frame: Frame) -> usize {
    unsafe extern "C" {
        fn _Unwind_GetIP(frame: Frame) -> usize;
    }
    // SAFETY: the unwinder is visiting the frame.
    unsafe { _Unwind_GetIP(frame) }
}

/// The 32-bit ARM unwinder gives only registers.
#[cfg(target_arch = "arm")]
unsafe fn return_address(frame: Frame) -> usize {
    const CORE_REGISTERS: c_int = 0;
    const PROGRAM_COUNTER: u32 = 15;
    const AS_U32: c_int = 0;
    const THUMB_BIT: usize = 1;
    unsafe extern "C" {
        fn _Unwind_VRS_Get(frame: Frame, class: c_int, register: u32, form: c_int, value: &mut usize) -> c_int;
    }
    let mut address = 0;
    // SAFETY: the unwinder is visiting the frame.
    unsafe { _Unwind_VRS_Get(frame, CORE_REGISTERS, PROGRAM_COUNTER, AS_U32, &mut address) };
    address & !THUMB_BIT
}
