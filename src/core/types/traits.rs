//! The tables behind `ggml_get_type_traits` and `ggml_get_type_traits_cpu`.

use super::rows;
use crate::core::abi::*;
use crate::core::report::require;
use std::ffi::CStr;

/// C reads these tables from any thread.
struct Table<T> {
    entries: [T; GGML_TYPE_COUNT.0 as usize],
    /// Loaders pass on the number in a file unchecked, and refuse the file if the sizes are 0.
    unknown: T,
}

// SAFETY: the pointers in a table lead to constants.
unsafe impl<T> Sync for Table<T> {}

impl<T> Table<T> {
    #[inline]
    fn get(&self, ty: ggml_type) -> &T {
        self.entries.get(ty.0 as usize).unwrap_or(&self.unknown)
    }
}

/// Calls `$entry::<ID>()` for every type number: each function pointer needs a function of its own.
macro_rules! table {
    ($entry:ident) => {
        table!($entry: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34
            35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63)
    };
    ($entry:ident: $($id:literal)*) => {
        Table {
            entries: *[$($entry::<$id>()),*].first_chunk().expect("every type number is listed"),
            unknown: $entry::<{ u32::MAX }>(),
        }
    };
}

const fn known(id: u32) -> Type {
    ggml_type(id as c_int).named().expect("only known types have functions")
}

unsafe extern "C-unwind" fn to_float<const ID: u32>(x: *const c_void, y: *mut f32, k: CCount) {
    // SAFETY: the contract of `ggml_to_float_t`.
    unsafe { rows::decode(known(ID), x, y, argument(k, "a length")) }
}

unsafe extern "C-unwind" fn from_float<const ID: u32>(x: *const f32, y: *mut c_void, k: CCount) {
    // SAFETY: the contract of `ggml_from_float_t`.
    unsafe { rows::encode(known(ID), x, y, argument(k, "a length")) }
}

/// Old files still hold these numbers, and loaders print the name when they refuse one.
const fn retired_name(id: u32) -> &'static CStr {
    if let Some(name) = ggml_type(id as c_int).unknown_name() {
        return name;
    }
    match id {
        31 => c"TYPE_Q4_0_4_4 REMOVED, use Q4_0 with runtime repacking",
        32 => c"TYPE_Q4_0_4_8 REMOVED, use Q4_0 with runtime repacking",
        33 => c"TYPE_Q4_0_8_8 REMOVED, use Q4_0 with runtime repacking",
        36 => c"TYPE_IQ4_NL_4_4 REMOVED, use IQ4_NL with runtime repacking",
        37 => c"TYPE_IQ4_NL_4_8 REMOVED, use IQ4_NL with runtime repacking",
        38 => c"TYPE_IQ4_NL_8_8 REMOVED, use IQ4_NL with runtime repacking",
        u32::MAX => c"NONE",
        _ if cfg!(removed_type_names) => c"REMOVED",
        _ => c"DEPRECATED",
    }
}

/// Callers take a NULL function to mean "skip this type", so the same ones are NULL as in ggml.
const fn entry<const ID: u32>() -> ggml_type_traits {
    let retired = ggml_type_traits {
        type_name: retired_name(ID).as_ptr(),
        blck_size: 0,
        blck_size_interleave: 0,
        type_size: 0,
        is_quantized: false,
        to_float: None,
        from_float_ref: None,
    };
    let Some(ty) = ggml_type(ID as c_int).named() else { return retired };
    let converts = ty.can_dequantize() && !matches!(ty, Type::F32 | Type::Q8_K);
    let decodes = converts && !matches!(ty, Type::Q8_1);
    let encodes = converts && !ty.needs_importance() && !matches!(ty, Type::IQ1_M);
    ggml_type_traits {
        type_name: ty.name().as_ptr(),
        blck_size: ty.block_len() as i64,
        type_size: if WIDE_Q8_1 && matches!(ty, Type::Q8_1) { WIDE_Q8_1_BYTES } else { ty.block_bytes() },
        is_quantized: ty.is_quantized(),
        to_float: if decodes { Some(to_float::<ID>) } else { None },
        from_float_ref: if encodes { Some(from_float::<ID>) } else { None },
        ..retired
    }
}

/// Retired types have an entry too.
#[inline]
pub fn traits(ty: ggml_type) -> &'static ggml_type_traits {
    static TRAITS: Table<ggml_type_traits> = table!(entry);
    TRAITS.get(ty)
}

/// The type of the activations that ggml multiplies weights of type `ty` with.
pub const fn dot_type(ty: Type) -> Type {
    match ty {
        Type::Q4_1 | Type::Q5_1 | Type::Q8_1 => Type::Q8_1,
        Type::F16 if cfg!(f16_dot_f32) => Type::F32,
        Type::F8_E4M3 => Type::F32,
        _ if ty.block_len() == Type::Q8_K.block_len() => Type::Q8_K,
        _ if ty.is_quantized() => Type::Q8_0,
        _ => ty,
    }
}

unsafe extern "C-unwind" fn vec_dot<const ID: u32>(
    n: c_int,
    s: *mut f32,
    _bs: usize,
    x: *const c_void,
    _bx: usize,
    y: *const c_void,
    _by: usize,
    nrc: c_int,
) {
    require!(nrc == 1, "vec_dot takes one row at a time, not {nrc}");
    // SAFETY: the contract of `ggml_vec_dot_t`.
    unsafe { s.write(rows::dot((known(ID), x), (dot_type(known(ID)), y), n.into())) }
}

const fn cpu_entry<const ID: u32>() -> ggml_type_traits_cpu {
    let mut entry = ggml_type_traits_cpu { from_float: None, vec_dot: None, vec_dot_type: GGML_TYPE_F32, nrows: 0 };
    let Some(ty) = ggml_type(ID as c_int).named() else { return entry };
    // Callers ask for `from_float` to learn whether a graph can write the type.
    if ty.can_quantize() && !ty.uses_codebook() || matches!(ty, Type::I32) {
        entry.from_float = Some(from_float::<ID>);
    }
    if ty.can_dequantize() && !matches!(ty, Type::Q8_K) {
        entry.vec_dot = if matches!(ty, Type::Q8_1) { None } else { Some(vec_dot::<ID>) };
        entry.vec_dot_type = ggml_type(dot_type(ty).id() as _);
        entry.nrows = 1;
    }
    entry
}

pub fn cpu_traits(ty: ggml_type) -> &'static ggml_type_traits_cpu {
    static TRAITS: Table<ggml_type_traits_cpu> = table!(cpu_entry);
    TRAITS.get(ty)
}

/// The type of most tensors in a file of this kind.
pub fn of_file_type(ftype: ggml_ftype) -> Option<Type> {
    Some(match ftype {
        GGML_FTYPE_ALL_F32 => Type::F32,
        GGML_FTYPE_MOSTLY_F16 => Type::F16,
        GGML_FTYPE_MOSTLY_BF16 => Type::BF16,
        GGML_FTYPE_MOSTLY_F8_E4M3 => Type::F8_E4M3,
        GGML_FTYPE_MOSTLY_Q1_0 => Type::Q1_0,
        GGML_FTYPE_MOSTLY_Q2_0 => Type::Q2_0,
        GGML_FTYPE_MOSTLY_Q4_0 => Type::Q4_0,
        GGML_FTYPE_MOSTLY_Q4_1 => Type::Q4_1,
        GGML_FTYPE_MOSTLY_Q5_0 => Type::Q5_0,
        GGML_FTYPE_MOSTLY_Q5_1 => Type::Q5_1,
        GGML_FTYPE_MOSTLY_Q8_0 => Type::Q8_0,
        GGML_FTYPE_MOSTLY_Q2_K => Type::Q2_K,
        GGML_FTYPE_MOSTLY_Q3_K => Type::Q3_K,
        GGML_FTYPE_MOSTLY_Q4_K => Type::Q4_K,
        GGML_FTYPE_MOSTLY_Q5_K => Type::Q5_K,
        GGML_FTYPE_MOSTLY_Q6_K => Type::Q6_K,
        GGML_FTYPE_MOSTLY_IQ1_S => Type::IQ1_S,
        GGML_FTYPE_MOSTLY_IQ1_M => Type::IQ1_M,
        GGML_FTYPE_MOSTLY_IQ2_XXS => Type::IQ2_XXS,
        GGML_FTYPE_MOSTLY_IQ2_XS => Type::IQ2_XS,
        GGML_FTYPE_MOSTLY_IQ2_S => Type::IQ2_S,
        GGML_FTYPE_MOSTLY_IQ3_XXS => Type::IQ3_XXS,
        GGML_FTYPE_MOSTLY_IQ3_S => Type::IQ3_S,
        GGML_FTYPE_MOSTLY_IQ4_NL => Type::IQ4_NL,
        GGML_FTYPE_MOSTLY_IQ4_XS => Type::IQ4_XS,
        GGML_FTYPE_MOSTLY_MXFP4 => Type::MXFP4,
        GGML_FTYPE_MOSTLY_NVFP4 => Type::NVFP4,
        _ => return None,
    })
}
