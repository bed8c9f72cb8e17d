//! The sizes of the hash sets that C reads.

/// The number of slots in a set that holds `len` tensors.
pub fn slots_for(len: usize) -> usize {
    // The first prime from each power of two on, and 3.
    const PRIMES: [usize; 32] = [
        2, 3, 5, 11, 17, 37, 67, 131, 257, 521, 1031, 2053, 4099, 8209, 16411, 32771, 65537, 131101, 262147, 524309,
        1048583, 2097169, 4194319, 8388617, 16777259, 33554467, 67108879, 134217757, 268435459, 536870923, 1073741827,
        2147483659,
    ];
    PRIMES.into_iter().find(|&prime| prime >= len).unwrap_or(len | 1)
}
