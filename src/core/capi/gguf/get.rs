//! Reading keys. A key is known by its index, and reading it as the wrong type is a broken contract.

use super::id_or_missing;
use crate::core::capi::prelude::*;
use crate::core::gguf::gguf_context;
use rggml_gguf::{Value, ValueType};

/// A short name such as "u32", or NULL for an unknown type.
#[export]
pub fn gguf_type_name(r#type: gguf_type) -> Option<Text<'static>> {
    if r#type == GGUF_TYPE_ARRAY { Some(c"arr") } else { ValueType::from_id(r#type.0 as u32).map(ValueType::name) }
}

/// The number of keys.
#[export]
pub fn gguf_get_n_kv(ctx: &gguf_context) -> Count {
    ctx.header.values().len() as i64
}

/// A key's index, or -1.
#[export]
pub fn gguf_find_key(ctx: &gguf_context, key: Text) -> Count {
    id_or_missing(ctx.header.values().get_index_of(key.to_bytes()))
}

/// A key's name. This and all pointers to a value last until that key is set again or removed.
#[export]
pub fn gguf_get_key(ctx: &gguf_context, key_id: Count) -> Text<'_> {
    ctx.key(key_id).0.as_c_str()
}

/// The type of a key's value: `GGUF_TYPE_ARRAY` for any array.
#[export]
pub fn gguf_get_kv_type(ctx: &gguf_context, key_id: Count) -> gguf_type {
    let (_, value) = ctx.key(key_id);
    if value.is_array() { GGUF_TYPE_ARRAY } else { gguf_type(value.ty() as _) }
}

/// The type of an array's elements.
#[export]
pub fn gguf_get_arr_type(ctx: &gguf_context, key_id: Count) -> gguf_type {
    ctx.value(key_id, "an array", |value| value.is_array().then(|| gguf_type(value.ty() as _)))
}

/// The length of an array, or 1 for a single value.
#[export]
pub fn gguf_get_arr_n(ctx: &gguf_context, key_id: Count) -> Length {
    ctx.key(key_id).1.count()
}

/// The elements of an array of numbers. A bool takes one byte.
#[export]
pub fn gguf_get_arr_data(ctx: &gguf_context, key_id: Count) -> *const c_void {
    let bytes = ctx.value(key_id, "numbers", Value::number_bytes);
    if bytes.is_empty() { std::ptr::null() } else { bytes.as_ptr().cast() }
}

/// One element of an array of strings.
#[export]
pub fn gguf_get_arr_str(ctx: &gguf_context, key_id: Count, i: Length) -> *const c_char {
    ctx.value(key_id, format_args!("strings, at index {i}"), |value| value.string_with_nul(i)).as_ptr().cast()
}

/// The value of a key that holds a string.
#[export]
pub fn gguf_get_val_str(ctx: &gguf_context, key_id: Count) -> *const c_char {
    ctx.value(key_id, "one string", |value| value.string_with_nul(0).filter(|_| value.count() == 1)).as_ptr().cast()
}

/// Points to the value of a key that holds a number of any type.
#[export]
pub fn gguf_get_val_data(ctx: &gguf_context, key_id: Count) -> *const c_void {
    ctx.value(key_id, "one number", |value| value.number_bytes().filter(|_| value.count() == 1)).as_ptr().cast()
}

/// The value of a key of type u8.
#[export]
pub fn gguf_get_val_u8(ctx: &gguf_context, key_id: Count) -> u8 {
    ctx.number(key_id)
}

/// The value of a key of type i8.
#[export]
pub fn gguf_get_val_i8(ctx: &gguf_context, key_id: Count) -> i8 {
    ctx.number(key_id)
}

/// The value of a key of type u16.
#[export]
pub fn gguf_get_val_u16(ctx: &gguf_context, key_id: Count) -> u16 {
    ctx.number(key_id)
}

/// The value of a key of type i16.
#[export]
pub fn gguf_get_val_i16(ctx: &gguf_context, key_id: Count) -> i16 {
    ctx.number(key_id)
}

/// The value of a key of type u32.
#[export]
pub fn gguf_get_val_u32(ctx: &gguf_context, key_id: Count) -> u32 {
    ctx.number(key_id)
}

/// The value of a key of type i32.
#[export]
pub fn gguf_get_val_i32(ctx: &gguf_context, key_id: Count) -> i32 {
    ctx.number(key_id)
}

/// The value of a key of type f32.
#[export]
pub fn gguf_get_val_f32(ctx: &gguf_context, key_id: Count) -> f32 {
    ctx.number(key_id)
}

/// The value of a key of type u64.
#[export]
pub fn gguf_get_val_u64(ctx: &gguf_context, key_id: Count) -> u64 {
    ctx.number(key_id)
}

/// The value of a key of type i64.
#[export]
pub fn gguf_get_val_i64(ctx: &gguf_context, key_id: Count) -> i64 {
    ctx.number(key_id)
}

/// The value of a key of type f64.
#[export]
pub fn gguf_get_val_f64(ctx: &gguf_context, key_id: Count) -> f64 {
    ctx.number(key_id)
}

/// The value of a key of type bool.
#[export]
pub fn gguf_get_val_bool(ctx: &gguf_context, key_id: Count) -> bool {
    ctx.number(key_id)
}
