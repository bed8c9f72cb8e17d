//! Element types.

use crate::classic::capi::prelude::*;
use crate::classic::traits::traits;

/// A type's name, sizes and row functions. They are portable and plain: graphs use faster kernels.
#[export]
pub fn ggml_internal_get_type_traits(r#type: ggml_type) -> ggml_type_traits_t {
    traits(r#type)
}

/// Bytes that hold `ne` elements, which should be whole blocks.
#[export(instead)]
pub fn ggml_row_size(r#type: ggml_type, ne: i64) -> usize {
    (i128::from(ne) * traits(r#type).type_size as i128 / i128::from(traits(r#type).blck_size.max(1))) as usize
}
