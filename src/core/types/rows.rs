//! Checks a row that C gives as pointers and a count, and converts it.
//!
//! # Safety
//! In every function, each pointer covers the stated number of elements, and the output overlaps no input.

use crate::core::abi::{Type, c_void};
use crate::core::report::{fatal, require};
use std::slice;

/// The number of elements, and of their bytes.
fn lengths(ty: Type, len: i64) -> (usize, usize) {
    let fits =
        |&len: &usize| len.is_multiple_of(ty.block_len()) && len <= isize::MAX as usize / ty.block_bytes().min(4);
    let Some(len) = usize::try_from(len).ok().filter(fits) else {
        fatal!("a row of {len} elements is not whole {ty} blocks of {}", ty.block_len())
    };
    (len, ty.row_bytes(len))
}

/// An empty slice may be NULL.
pub unsafe fn input<'a, T>(pointer: *const T, len: usize) -> &'a [T] {
    require!(len == 0 || !pointer.is_null(), "the row to read is NULL");
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(pointer, len) } }
}

/// An empty slice may be NULL.
pub unsafe fn output<'a, T>(pointer: *mut T, len: usize) -> &'a mut [T] {
    require!(len == 0 || !pointer.is_null(), "the row to write is NULL");
    // SAFETY: the caller's promise.
    if len == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(pointer, len) } }
}

pub unsafe fn decode(ty: Type, src: *const c_void, dst: *mut f32, len: i64) {
    let (len, bytes) = lengths(ty, len);
    // SAFETY: the caller's promise.
    unsafe { rggml_quant::dequantize(ty, input(src.cast(), bytes), output(dst, len)) }
}

pub unsafe fn encode(ty: Type, src: *const f32, dst: *mut c_void, len: i64) {
    let (len, bytes) = lengths(ty, len);
    // SAFETY: the caller's promise.
    unsafe { rggml_quant::quantize(ty, input(src, len), output(dst.cast(), bytes), None) }
}

pub unsafe fn dot(a: (Type, *const c_void), b: (Type, *const c_void), len: i64) -> f32 {
    // SAFETY: the caller's promise.
    let [a, b] = [a, b].map(|(ty, row)| (ty, unsafe { input(row.cast(), lengths(ty, len).1) }));
    rggml_quant::dot(len as usize, a, b)
}

/// Encodes `rows` rows from `first_row` on, and returns the bytes written. `importance` is NULL or one row.
pub unsafe fn encode_rows(
    ty: Type,
    src: *const f32,
    dst: *mut c_void,
    (first_row, rows): (i64, i64),
    row_len: i64,
    importance: *const f32,
) -> usize {
    require!(ty.can_quantize(), "cannot quantize to {ty}");
    require!(!importance.is_null() || !ty.needs_importance(), "quantizing to {ty} needs an importance matrix");
    let [(row_len, _), (start, start_bytes), (len, bytes)] =
        [1, first_row, rows].map(|rows| lengths(ty, row_len.saturating_mul(rows)));
    // SAFETY: the caller's promise.
    unsafe {
        let importance = (!importance.is_null()).then(|| input(importance, row_len));
        let (src, dst) = (input(src.add(start), len), output(dst.cast::<u8>().add(start_bytes), bytes));
        rggml_quant::quantize_rows(ty, src, dst, row_len, importance);
    }
    bytes
}
