//! What holds for every type without the C library at hand. `c_tests/compare/quant_*.c` compare with it.

use rggml_quant::{Type, dequantize, first_non_finite, quantize, quantize_rows};

fn types() -> impl Iterator<Item = Type> {
    Type::ALL.iter().copied().filter(|ty| ty.can_quantize())
}

fn wave(len: usize) -> Vec<f32> {
    (0..len).map(|i| (i as f32 * 1.7 + (i * i % 13) as f32).sin()).collect()
}

/// Passes the values through bytes at an odd address.
fn round_trip(ty: Type, values: &[f32], importance: Option<&[f32]>) -> Vec<f32> {
    let (mut bytes, mut decoded) = (vec![0; 1 + ty.row_bytes(values.len())], vec![0.0; values.len()]);
    quantize(ty, values, &mut bytes[1..], importance);
    dequantize(ty, &bytes[1..], &mut decoded);
    decoded
}

fn error(values: &[f32], decoded: &[f32], importance: &[f32]) -> f32 {
    let errors = values.iter().zip(decoded).zip(importance).map(|((a, b), weight)| weight * (a - b).powi(2));
    errors.sum::<f32>() / importance.iter().sum::<f32>()
}

#[test]
fn each_bit_quarters_the_error() {
    let values = wave(512);
    for ty in types().filter(|ty| ty.is_quantized()) {
        let bits = (8 * ty.block_bytes()) as f32 / ty.block_len() as f32;
        let error = error(&values, &round_trip(ty, &values, None), &[1.0; 512]);
        // MXFP4 clips values just below a power of two, which a sine is full of.
        assert!(error < if ty == Type::MXFP4 { 8.0 } else { 4.0 } * 0.25f32.powf(bits.min(8.5)), "{ty}: {error}");
    }
}

#[test]
fn importance_lowers_the_error_where_it_is_high() {
    let values = wave(1024);
    let importance: Vec<f32> = (0..1024).map(|i| if i % 8 == 0 { 100.0 } else { 1.0 }).collect();
    for ty in [Type::Q4_0, Type::Q5_1, Type::Q2_K, Type::Q6_K, Type::IQ4_XS, Type::IQ1_M, Type::IQ2_S, Type::IQ3_S] {
        let [plain, weighted] =
            [None, Some(&importance[..])].map(|used| error(&values, &round_trip(ty, &values, used), &importance));
        assert!(weighted < 0.8 * plain, "{ty}: {weighted} against {plain}");
    }
}

#[test]
fn zeros_stay_zeros_and_odd_values_do_not_panic() {
    for ty in types() {
        for importance in [None, Some(&[0.0; 256][..]), Some(&[f32::NAN; 256][..]), Some(&[f32::INFINITY; 256][..])] {
            assert_eq!(round_trip(ty, &[0.0; 256], importance), [0.0; 256], "{ty}");
            for odd in [f32::NAN, f32::INFINITY, f32::MIN, 1e-44] {
                round_trip(ty, &[odd; 256], importance);
                round_trip(ty, &[&[odd][..], &wave(255)].concat(), importance);
            }
        }
    }
}

#[test]
fn ternary_models_lose_nothing() {
    let values: Vec<f32> = wave(512).iter().map(|x| x.round() * 0.375).collect();
    for ty in [Type::TQ1_0, Type::TQ2_0, Type::Q2_0] {
        assert_eq!(round_trip(ty, &values, None), values, "{ty}");
    }
}

#[test]
fn threads_give_the_same_bytes_as_one() {
    let values = wave(1 << 18);
    let [mut parallel, mut serial] = [0, 1].map(|fill| vec![fill; Type::Q5_0.row_bytes(values.len())]);
    quantize_rows(Type::Q5_0, &values, &mut parallel, 512, None);
    quantize(Type::Q5_0, &values, &mut serial, None);
    assert!(parallel == serial);
}

#[test]
fn the_first_bad_block_is_found() {
    let mut values = vec![1.0f32; 1000];
    assert_eq!(first_non_finite(Type::F32, bytemuck::cast_slice(&values)), None);
    (values[700], values[900]) = (f32::INFINITY, f32::NAN);
    assert_eq!(first_non_finite(Type::F32, bytemuck::cast_slice(&values)), Some(700));
}
