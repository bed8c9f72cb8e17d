//! Packs small integers into bytes.
//!
//! Every format does it in runs of `RUN` bytes: the lowest `BITS` bits of the run's bytes hold its first `RUN`
//! integers, the next bits the next ones, and so on. A vector register then unpacks a run with a shift and a mask.

/// The `BITS`-bit integers in `bytes`.
#[inline(always)]
pub fn unpack<const BITS: usize, const RUN: usize, const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut codes = [0; N];
    for (run, codes) in bytes.as_chunks::<RUN>().0.iter().zip(codes.chunks_exact_mut(RUN * 8 / BITS)) {
        for field in 0..8 / BITS {
            for i in 0..RUN {
                codes[field * RUN + i] = run[i] >> (field * BITS) & ((1 << BITS) - 1);
            }
        }
    }
    codes
}

/// Packs `BITS` bits of each code, starting at bit `from`.
#[inline(always)]
pub fn pack<const BITS: usize, const RUN: usize, const N: usize>(codes: &[u8], from: u32) -> [u8; N] {
    let mut bytes = [0; N];
    for (run, codes) in bytes.as_chunks_mut::<RUN>().0.iter_mut().zip(codes.chunks_exact(RUN * 8 / BITS)) {
        for field in 0..8 / BITS {
            for i in 0..RUN {
                run[i] |= (codes[field * RUN + i] >> from & ((1 << BITS) - 1)) << (field * BITS);
            }
        }
    }
    bytes
}

/// Joins codes whose bits from `at` upwards were stored apart.
#[inline(always)]
pub fn join<const N: usize>(mut low: [u8; N], high: [u8; N], at: u32) -> [u8; N] {
    for i in 0..N {
        low[i] |= high[i] << at;
    }
    low
}
