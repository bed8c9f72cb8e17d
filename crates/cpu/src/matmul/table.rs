//! The one place that chooses a product's kernel: instruction set × shape × type of weights → kernel.
//!
//! The first row that fits is taken. An instruction set also fits the rows of those that it builds on, so it needs rows
//! only where it does better. Each row gets a test of its name, and `tests/choices.rs` pins what is chosen.

#[cfg(target_arch = "aarch64")]
use super::arm::{sme, sme::Sme, strips};
#[cfg(target_arch = "arm")]
use super::arm32;
#[cfg(target_arch = "aarch64")]
use super::dot::arm::one_token;
use super::kernel::Kernel;
use super::{Product, dot, float, formats, panel, reference};
use crate::simd::*;
use crate::{Isa, Settings};
use rggml_quant::Type;

pub struct Row {
    /// The profiler shows it.
    pub name: &'static str,
    pub set: &'static InstructionSet,
    /// It sees sizes and strides, and never values, so that no token's result depends on another's.
    pub suits: fn(Isa, &Product) -> bool,
    /// `None` if the row is not for that type.
    pub kernel: fn(Type) -> Option<Kernel>,
    /// Whether its types are `any` or `halves`. Tiny float products would notice the time to ask every row.
    pub takes_floats: bool,
    /// Whether they are `halves`, whose kernels round the input to 11 bits.
    pub rounds_to_halves: bool,
}

/// A row's types are `any`, `halves`, `quantised`, or a list. With the last two, `F` is the type's [`formats::Format`].
macro_rules! table {
    ($(#[$cfg:meta] { $($name:ident: $proof:ty, $suits:expr, $types:tt => $kernel:expr;)* })*) => {
        pub static ROWS: &[Row] = &[$($(
            #[$cfg]
            Row {
                name: stringify!($name),
                set: <$proof>::SET,
                suits: $suits,
                kernel: kernel_of_type!($types => $kernel),
                takes_floats: matches!(stringify!($types).as_bytes(), b"any" | b"halves"),
                rounds_to_halves: matches!(stringify!($types).as_bytes(), b"halves"),
            },
        )*)*];

        #[cfg(test)]
        mod tests {$($(
            #[$cfg]
            #[test]
            fn $name() {
                crate::matmul::tests::check_row(stringify!($name));
            }
        )*)*}
    };
}

macro_rules! kernel_of_type {
    (any => $kernel:expr) => { |_| Some($kernel) };
    (halves => $kernel:expr) => { |ty| (ty == Type::F16).then_some($kernel) };
    (quantised => $kernel:expr) => {
        kernel_of_type!([
            Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 IQ4_NL IQ4_XS Q2_K Q3_K Q4_K Q5_K Q6_K MXFP4 NVFP4 Q1_0 Q2_0 TQ1_0 TQ2_0
            IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S
        ] => $kernel)
    };
    ([$($ty:ident)*] => $kernel:expr) => {
        |ty| match ty {
            $(Type::$ty => {
                type F = formats::$ty;
                Some($kernel)
            })*
            _ => None,
        }
    };
}

table! {
    #[cfg(target_arch = "x86_64")] {
        avx512_dot_codebook: Avx512, dot::suits, [IQ1_S IQ1_M] => dot::x86::kernel::<dot::x86::Codebook, Avx512, F>();
        avx512_dot_one_scale: Avx512, dot::suits, [TQ1_0] => dot::x86::kernel::<dot::x86::OneScale, Avx512, F>();
        avx512_dot: Avx512, dot::suits, [
            Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 IQ4_NL IQ4_XS Q2_K Q3_K Q4_K Q5_K Q6_K MXFP4 NVFP4 Q2_0 TQ2_0
            IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S
        ] => dot::x86::kernel::<dot::x86::Permuted, Avx512, F>();
        avx2_dot_codebook: Avx2, dot::suits, [IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S]
            => dot::x86::kernel::<dot::x86::Codebook, Avx2, F>();
        avx2_dot_one_scale: Avx2, dot::suits, [TQ1_0 TQ2_0] => dot::x86::kernel::<dot::x86::OneScale, Avx2, F>();
        avx2_dot_q1_0: Avx2, dot::suits, [Q1_0] => dot::x86::kernel::<dot::x86::Bits, Avx2, F>();
        avx2_dot_q2_k: Avx2, dot::suits, [Q2_K] => dot::x86::kernel::<dot::x86::IntegerScales, Avx2, F>();
        avx2_dot_nibbles: Avx2, dot::suits, [Q4_0 Q4_1 IQ4_NL IQ4_XS MXFP4]
            => dot::x86::kernel::<dot::x86::Nibbles, Avx2, F>();
        avx2_dot: Avx2, dot::suits, [Q5_0 Q5_1 Q8_0 Q3_K Q4_K Q5_K Q6_K NVFP4 Q2_0]
            => dot::x86::kernel::<dot::x86::Interleaved, Avx2, F>();
        avx512_panel_integers: Avx512, panel::suits, [Q4_K Q5_K Q6_K]
            => panel::kernel::<panel::avx512_integers::Integers, panel::avx512_integers::InUnits<F>>();
        avx512_panel: Avx512, panel::suits, quantised => panel::kernel::<Avx512, F>();
        avxvnni_panel: panel::avx_vnni::AvxVnni, panel::suits, quantised => panel::kernel::<panel::avx_vnni::AvxVnni, F>();
        avx2_panel: Avx2, panel::suits, quantised => panel::kernel::<Avx2, F>();
    }
    #[cfg(target_arch = "aarch64")] {
        sdot_dot_blocks: Dotprod, one_token::suits, [Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 IQ4_NL MXFP4]
            => one_token::kernel::<one_token::Blocks, F>();
        sdot_dot_signs: Dotprod, one_token::suits, [Q1_0] => one_token::kernel::<one_token::Signs, F>();
        sdot_dot_six_bit_scales: Dotprod, one_token::suits, [Q4_K Q5_K] => one_token::kernel::<one_token::SixBitScales, F>();
        sdot_dot_ternary: Dotprod, one_token::suits, [TQ1_0 TQ2_0] => one_token::kernel::<one_token::Ternary, F>();
        sdot_dot_integers: Dotprod, one_token::suits, [Q2_K Q3_K Q6_K] => one_token::kernel::<one_token::Integers, F>();
        sdot_dot_codebooks: Dotprod, one_token::suits, [IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S]
            => one_token::kernel::<one_token::Codebooks, F>();
        sdot_dot_lookups: Dotprod, one_token::suits, [IQ4_XS] => one_token::kernel::<one_token::Lookups, F>();
        sdot_dot: Dotprod, dot::suits, quantised => dot::arm::kernel::<Dotprod, F>();
        neon_dot: Neon, dot::suits, quantised => dot::arm::kernel::<Neon, F>();
        sme_panel: Sme, sme::bytes::suits, quantised => sme::bytes::kernel::<F>();
        i8mm_panel: I8mm, panel::suits, quantised => strips::kernel::<I8mm, F>();
        sdot_panel: Dotprod, panel::suits, quantised => strips::kernel::<Dotprod, F>();
        neon_panel: Neon, panel::suits, quantised => panel::kernel::<Neon, F>();
        sme_half_panel: Sme, sme::floats::suits_halves, halves => sme::floats::HALVES;
        sme_float_panel: Sme, sme::floats::suits, any => sme::floats::FLOATS;
        bfmmla_panel: Bf16, float::half::panel::suits, halves => float::half::panel::KERNEL;
        fmlal_dot: Fhm, float::half::dot::suits, halves => float::half::dot::kernel::<Fhm>();
        half_dot: Dotprod, float::half::dot::suits, halves => float::half::dot::kernel::<Dotprod>();
    }
    #[cfg(target_arch = "arm")] {
        neon32_dot: arm32::Neon32, arm32::dot::suits, [Q4_0 Q4_1 Q5_0 Q5_1 Q8_0] => arm32::dot::kernel::<F>();
        neon32_dot_integers: arm32::Neon32, panel::suits, [Q2_K Q3_K Q4_K Q5_K Q6_K] => arm32::k_quants::kernel::<F>();
    }
    #[cfg(true)] {
        float_dot: Portable, float::dot::suits, any => float::dot::KERNEL;
        float_panel: Portable, float::panel::suits, any => float::panel::KERNEL;
        reference: Portable, |_, _| true, any => reference::KERNEL;
    }
}

/// The name and the kernel of the first row that fits and that the settings allow. The reference is the last.
pub fn select(settings: Settings, product: &Product) -> (&'static str, Kernel) {
    let (isa, rows) = (settings.isa, ROWS[if settings.use_reference { ROWS.len() - 1 } else { 0 }..].iter());
    let may_round_to_bytes = product.may_round && product.weight_type.is_quantized();
    let may_round_to_halves = product.may_round && settings.may_round_to_halves;
    let rows = rows.filter(|row| row.takes_floats || may_round_to_bytes);
    let rows = rows.filter(|row| may_round_to_halves || !row.rounds_to_halves);
    (rows.filter(|row| isa.includes(row.set) && (row.suits)(isa, product)))
        .find_map(|row| Some((row.name, (row.kernel)(product.weight_type)?)))
        .expect("the last row fits every product")
}

/// Whether any kernel takes F16 weights without widening them.
pub fn multiplies_halves(settings: Settings) -> bool {
    settings.may_round_to_halves && ROWS.iter().any(|row| row.rounds_to_halves && settings.isa.includes(row.set))
}
