//! The table that inline code in the private headers converts half-precision floats with.

use half::f16;
use rggml_macros::export_variable;
use std::sync::Once;

/// The value of each half-precision float, by its bits. The first `ggml_init` fills it.
#[export_variable]
pub static mut ggml_table_f32_f16: [f32; 1 << 16] = [0.0; 1 << 16];

pub fn fill() {
    static FILLED: Once = Once::new();
    FILLED.call_once(|| {
        for bits in 0..=u16::MAX {
            // SAFETY: nothing reads the table before this returns.
            unsafe { ggml_table_f32_f16[usize::from(bits)] = f16::from_bits(bits).to_f32() };
        }
    });
}
