//! Pins the kernel that each instruction set gets. A change here should come with a measurement.

use crate::matmul::{Product, table};
use crate::testing::Tensor;
use crate::{Isa, Settings};
use rggml_quant::Type::{self, *};

const TYPES: [Type; 7] = [Q4_0, Q8_0, Q2_K, Q6_K, TQ1_0, IQ1_S, IQ3_S];

/// For each of `TYPES`: the kernel for up to four tokens, and the kernel for more.
/// With `sdot`, one token has its own for most types.
const QUANTISED: &[(&str, &str, &str)] = &[
    ("portable", "float_dot float_dot float_panel float_panel float_panel float_panel float_panel", "float_panel"),
    ("avx2", AVX2, "avx2_panel"),
    ("avxvnni", AVX2, "avxvnni_panel"),
    (
        "avx512",
        "avx512_dot avx512_dot avx512_dot avx512_dot avx512_dot_one_scale avx512_dot_codebook avx512_dot",
        "avx512_panel avx512_panel avx512_panel avx512_panel_integers avx512_panel avx512_panel avx512_panel",
    ),
    #[cfg(target_arch = "arm")]
    ("neon", NEON_32, NEON_32),
    ("neon", "neon_dot", "neon_panel"),
    ("dotprod", SDOT, "sdot_panel"),
    ("fhm", SDOT, "sdot_panel"),
    ("i8mm", SDOT, "i8mm_panel"),
    ("bf16", SDOT, "i8mm_panel"),
    ("sme", SDOT, "sme_panel"),
    ("sme2", SDOT, "sme_panel"),
];
#[cfg(target_arch = "arm")]
const NEON_32: &str =
    "neon32_dot neon32_dot neon32_dot_integers neon32_dot_integers float_panel float_panel float_panel";
const AVX2: &str =
    "avx2_dot_nibbles avx2_dot avx2_dot_q2_k avx2_dot avx2_dot_one_scale avx2_dot_codebook avx2_dot_codebook";
const SDOT: &str = "sdot_dot";
const SDOT_FOR_ONE: &str = "sdot_dot_blocks sdot_dot_blocks sdot_dot_integers sdot_dot_integers sdot_dot_ternary \
    sdot_dot_codebooks sdot_dot_codebooks";

fn chosen(isa: Isa, weights: &Tensor, tokens: usize) -> &'static str {
    table::select(Settings::new(1, isa), &Product::empty(weights.view(), weights.view(), tokens)).0
}

fn matrix(ty: Type) -> Tensor {
    Tensor::garbage(ty, [2048, 256, 1, 1])
}

fn every_set() -> impl Iterator<Item = Isa> {
    // SAFETY: no kernel runs.
    unsafe { Isa::all() }
}

#[test]
fn quantised_weights_get_the_pinned_kernels() {
    for isa in every_set() {
        let &(_, few, many) = QUANTISED.iter().find(|pins| pins.0 == isa.name()).expect("every set is pinned");
        let first_of_many = match isa.name() {
            name if name == "portable" || cfg!(target_arch = "arm") => 49,
            "sme" | "sme2" => 12,
            _ => 5,
        };
        for (tokens, names) in [(1, few), (4, few), (first_of_many, many), (512, many)] {
            let names = if tokens == 1 { names.replace(SDOT, SDOT_FOR_ONE) } else { names.into() };
            let expected = Vec::from_iter(names.split(' ').cycle().take(TYPES.len()));
            assert_eq!(TYPES.map(|ty| chosen(isa, &matrix(ty), tokens))[..], expected, "{isa:?}, {tokens} tokens");
        }
    }
}

#[cfg(not(target_arch = "arm"))]
#[test]
fn no_type_of_weights_falls_through_to_floats() {
    // These two only hold the input.
    let types = Type::ALL.iter().filter(|ty| ty.is_quantized() && ![Q8_1, Q8_K].contains(ty));
    for (&ty, isa) in types.flat_map(|ty| every_set().skip(1).map(move |isa| (ty, isa))) {
        let [few, many] = [1, 64].map(|tokens| chosen(isa, &matrix(ty), tokens));
        assert!(few.contains("_dot") && many.contains("_panel"), "{ty} on {isa:?} gets {few} and {many}");
        assert!(!few.contains("float") && !many.contains("float"), "{ty} on {isa:?} gets {few} and {many}");
    }
}

#[test]
fn float_weights_are_chosen_by_shape() {
    for isa in every_set() {
        let in_floats =
            ["float_dot", "float_dot", if isa.name().starts_with("sme") { "sme_float_panel" } else { "float_panel" }];
        let in_halves = match isa.name() {
            "dotprod" => ["half_dot", "half_dot", "float_panel"],
            "fhm" | "i8mm" => ["fmlal_dot", "fmlal_dot", "float_panel"],
            "bf16" => ["fmlal_dot", "fmlal_dot", "bfmmla_panel"],
            "sme" | "sme2" => ["fmlal_dot", "fmlal_dot", "sme_half_panel"],
            _ => in_floats,
        };
        for (ty, expected) in [(F32, in_floats), (BF16, in_floats), (F16, in_halves)] {
            assert_eq!([1, 12, 49].map(|tokens| chosen(isa, &matrix(ty), tokens)), expected, "{ty} on {isa:?}");
        }
        assert_eq!(chosen(isa, &Tensor::garbage(F32, [64, 4, 1, 1]), 512), "float_dot");
        assert_eq!(chosen(isa, &matrix(F16).permuted([1, 0, 2, 3]), 1), "float_panel");
        assert_eq!(chosen(isa, &Tensor::garbage(F32, [0, 4, 1, 1]), 1), "reference");
    }
}

#[test]
fn an_input_that_must_stay_in_floats_does() {
    for (isa, tokens) in every_set().flat_map(|isa| [(isa, 1), (isa, 64)]) {
        let (settings, weights) = (Settings { may_round_to_halves: false, ..Settings::new(1, isa) }, matrix(F16));
        let name = table::select(settings, &Product::empty(weights.view(), weights.view(), tokens)).0;
        assert_eq!(name, chosen(isa, &matrix(BF16), tokens), "{tokens} tokens on {isa:?}");
    }
}

#[test]
fn an_unrounded_product_takes_the_kernels_of_floats() {
    for (isa, tokens) in every_set().flat_map(|isa| [(isa, 1), (isa, 64)]) {
        for weights in [F16, Q8_0, Q4_0].map(matrix) {
            let product = Product { may_round: false, ..Product::empty(weights.view(), weights.view(), tokens) };
            let name = table::select(Settings::new(1, isa), &product).0;
            assert_eq!(name, chosen(isa, &matrix(BF16), tokens), "{tokens} tokens on {isa:?}");
        }
    }
}
