//! Quantising as these releases have it: with histograms, and with a Q8_1 whose scale and sum are whole floats.

use crate::core::report::require;
use crate::core::types::{dot_type, rows};
use crate::front::abi::*;
use rggml_quant::f16;

const BLOCK_LEN: usize = 32;

/// As [`rows::encode_rows`], and adds the codes to `histogram` if that is not NULL.
///
/// # Safety
/// As for that, and the histogram has 16 counts.
pub unsafe fn encode_counting(
    ty: Type,
    (src, dst): (*const f32, *mut c_void),
    [start, len, row_len]: [i64; 3],
    histogram: *mut i64,
    importance: *const f32,
) -> usize {
    require!(
        row_len > 0 && start % row_len == 0 && len % row_len == 0,
        "elements {start} to {} are not rows of {row_len}",
        start + len
    );
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = rows::encode_rows(ty, src, dst, (start / row_len, len / row_len), row_len, importance);
        if let Some(histogram) = histogram.cast::<[i64; 16]>().as_mut() {
            let written = rows::input(dst.cast::<u8>().add(ty.row_bytes(start as usize)), bytes);
            written.chunks(ty.block_bytes()).for_each(|block| count_codes(ty, block, histogram));
        }
        bytes
    }
}

/// Only the types with blocks of 32 have a histogram, in 16 bins from the lowest code to the highest.
fn count_codes(ty: Type, block: &[u8], histogram: &mut [i64; 16]) {
    let (scale_bytes, bin_of): (_, fn(f32) -> f32) = match ty {
        Type::Q4_0 => (2, |value| value + 8.0),
        Type::Q4_1 => (4, |value| value),
        Type::Q5_0 => (2, |value| (value + 16.0) / 2.0),
        Type::Q5_1 => (4, |value| value / 2.0),
        Type::Q8_0 => (2, |value| (value / 16.0).trunc() + 8.0),
        _ => return,
    };
    // With a scale of 1 and no offset, a block decodes to its codes.
    let (mut plain, mut codes) = ([0; WIDE_Q8_1_BYTES], [0.0; BLOCK_LEN]);
    plain[..2].copy_from_slice(&f16::ONE.to_le_bytes());
    plain[scale_bytes..block.len()].copy_from_slice(&block[scale_bytes..]);
    rggml_quant::dequantize(ty, &plain[..block.len()], &mut codes);
    codes.into_iter().for_each(|code| histogram[bin_of(code) as usize] += 1);
}

fn wide_blocks(len: c_int) -> usize {
    require!(len >= 0 && (len as usize).is_multiple_of(BLOCK_LEN), "a row of {len} elements is not whole q8_1 blocks");
    len as usize / BLOCK_LEN
}

/// # Safety
/// Each pointer covers `len` elements.
unsafe fn encode_wide(src: *const f32, dst: *mut c_void, len: c_int) {
    let count = wide_blocks(len);
    // SAFETY: the caller's promise.
    let (src, dst) =
        unsafe { (rows::input(src, len as usize), rows::output(dst.cast::<u8>(), count * WIDE_Q8_1_BYTES)) };
    for (values, block) in src.chunks(BLOCK_LEN).zip(dst.chunks_mut(WIDE_Q8_1_BYTES)) {
        let (head, codes) = block.split_at_mut(8);
        let scale = values.iter().fold(0.0, |max: f32, value| max.max(value.abs())) / 127.0;
        codes.iter_mut().zip(values).for_each(|(code, value)| *code = (value * scale.recip()).round() as i8 as u8);
        let sum: i32 = codes.iter().map(|&code| i32::from(code as i8)).sum();
        head.copy_from_slice(bytemuck::bytes_of(&[scale, scale * sum as f32]));
    }
}

/// The dot product of a row of a type with blocks of 32, and a row of the wide Q8_1.
///
/// # Safety
/// Each pointer covers `len` elements.
unsafe fn dot_wide(ty: Type, row: *const c_void, wide: *const c_void, len: c_int) -> f32 {
    let count = wide_blocks(len);
    // SAFETY: the caller's promise.
    let (row, wide) = unsafe {
        (
            rows::input(row.cast::<u8>(), count * ty.block_bytes()),
            rows::input(wide.cast::<u8>(), count * WIDE_Q8_1_BYTES),
        )
    };
    let product = |(block, wide): (&[u8], &[u8])| {
        let mut values = [0.0; BLOCK_LEN];
        rggml_quant::dequantize(ty, block, &mut values);
        let sum: f32 = values.iter().zip(&wide[8..]).map(|(value, &code)| value * f32::from(code as i8)).sum();
        sum * bytemuck::pod_read_unaligned::<f32>(&wide[..4])
    };
    row.chunks(ty.block_bytes()).zip(wide.chunks(WIDE_Q8_1_BYTES)).map(product).sum()
}

pub fn known(id: u32) -> Type {
    Type::from_id(id).expect("only known types have functions")
}

/// # Safety
/// Here and below, each pointer covers the stated number of elements.
pub unsafe extern "C-unwind" fn from_float<const ID: u32>(x: *const f32, y: *mut c_void, k: c_int) {
    // SAFETY: the caller's promise.
    unsafe { if known(ID) == Type::Q8_1 { encode_wide(x, y, k) } else { rows::encode(known(ID), x, y, k.into()) } }
}

pub unsafe extern "C-unwind" fn vec_dot<const ID: u32>(n: c_int, s: *mut f32, x: *const c_void, y: *const c_void) {
    // SAFETY: the caller's promise.
    unsafe {
        s.write(match dot_type(known(ID)) {
            Type::Q8_1 => dot_wide(known(ID), x, y, n),
            other => rows::dot((known(ID), x), (other, y), n.into()),
        })
    }
}
