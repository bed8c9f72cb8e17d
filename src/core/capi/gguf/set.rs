//! Setting keys. A key that is set goes to the end, and its value is copied.

use super::id_or_missing;
use crate::core::capi::prelude::*;
use crate::core::gguf::{edited, gguf_context};
use crate::core::report::{fatal, require};
use rggml_gguf::{Value, ValueType};
use std::slice;

/// Removes a key, and returns the index that it had, or -1. Later keys move up.
#[export]
pub fn gguf_remove_key(ctx: &mut gguf_context, key: Text) -> i64 {
    id_or_missing(edited(ctx.header.remove(key.to_bytes())))
}

/// Sets every key of `src`, in its order.
#[export]
pub fn gguf_set_kv(ctx: *mut gguf_context, src: *const gguf_context) {
    if ctx.cast_const() != src {
        // SAFETY: the caller gives live objects, and they are two.
        let (ctx, src): (&mut gguf_context, &gguf_context) = unsafe { (argument(ctx, "ctx"), argument(src, "src")) };
        for (key, value) in src.header.values() {
            ctx.set(key.as_c_str(), value.clone());
        }
    }
}

/// Sets a key to an array of `n` numbers.
#[export]
pub fn gguf_set_arr_data(ctx: &mut gguf_context, key: Text, r#type: gguf_type, data: *const c_void, n: Length) {
    let ty = ValueType::from_id(r#type.0 as u32).filter(|&ty| ty != ValueType::String);
    let ty = ty.unwrap_or_else(|| fatal!("GGUF key {key:?}: {} is not a type of number", r#type.0));
    // SAFETY: the caller gives `n` elements of that type.
    let bytes = unsafe { elements(key, data.cast(), n.saturating_mul(ty.size())) };
    ctx.set(key, Value::array_from_bytes(ty, bytes));
}

/// Sets a key to an array of `n` strings.
#[export]
pub fn gguf_set_arr_str(ctx: &mut gguf_context, key: Text, data: *mut *const c_char, n: Length) {
    // SAFETY: the caller gives `n` strings.
    let strings = unsafe { elements(key, data, n).iter().map(|&text| argument::<_, Text>(text, "a GGUF string")) };
    ctx.set(key, edited(Value::string_array(strings.map(|text| text.to_bytes()))));
}

/// # Safety
/// `data` holds `len` elements, or is NULL.
unsafe fn elements<'a, T>(key: Text, data: *const T, len: usize) -> &'a [T] {
    if len == 0 {
        return &[];
    }
    require!(!data.is_null() && len <= isize::MAX as usize / size_of::<T>(), "GGUF key {key:?}: a NULL or huge array");
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(data, len) }
}

/// Sets a key to a string. As with all setters, the key moves to the end and any older value is dropped.
#[export]
pub fn gguf_set_val_str(ctx: &mut gguf_context, key: Text, val: Text) {
    ctx.set(key, Value::byte_string(val.to_bytes()));
}

/// Sets a key to one u8.
#[export]
pub fn gguf_set_val_u8(ctx: &mut gguf_context, key: Text, val: u8) {
    ctx.set(key, val);
}

/// Sets a key to one i8.
#[export]
pub fn gguf_set_val_i8(ctx: &mut gguf_context, key: Text, val: i8) {
    ctx.set(key, val);
}

/// Sets a key to one u16.
#[export]
pub fn gguf_set_val_u16(ctx: &mut gguf_context, key: Text, val: u16) {
    ctx.set(key, val);
}

/// Sets a key to one i16.
#[export]
pub fn gguf_set_val_i16(ctx: &mut gguf_context, key: Text, val: i16) {
    ctx.set(key, val);
}

/// Sets a key to one u32. Setting "general.alignment" changes the alignment, and the tensors' offsets.
#[export]
pub fn gguf_set_val_u32(ctx: &mut gguf_context, key: Text, val: u32) {
    ctx.set(key, val);
}

/// Sets a key to one i32.
#[export]
pub fn gguf_set_val_i32(ctx: &mut gguf_context, key: Text, val: i32) {
    ctx.set(key, val);
}

/// Sets a key to one f32.
#[export]
pub fn gguf_set_val_f32(ctx: &mut gguf_context, key: Text, val: f32) {
    ctx.set(key, val);
}

/// Sets a key to one u64.
#[export]
pub fn gguf_set_val_u64(ctx: &mut gguf_context, key: Text, val: u64) {
    ctx.set(key, val);
}

/// Sets a key to one i64.
#[export]
pub fn gguf_set_val_i64(ctx: &mut gguf_context, key: Text, val: i64) {
    ctx.set(key, val);
}

/// Sets a key to one f64.
#[export]
pub fn gguf_set_val_f64(ctx: &mut gguf_context, key: Text, val: f64) {
    ctx.set(key, val);
}

/// Sets a key to one bool.
#[export]
pub fn gguf_set_val_bool(ctx: &mut gguf_context, key: Text, val: bool) {
    ctx.set(key, val);
}
