//! The matrix unit gives NEON's bits, and keeps the rules for streaming mode and for its tiles.

use super::values::{any_byte, arbitrary_weights};
use crate::Isa;
use crate::matmul::{Unit, mul_mat};
use crate::testing::{Tensor, run_seated, sets_with_a_unit};
use rggml_quant::Type::{self, *};
use std::arch::asm;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

fn bits(isa: Isa, threads: usize, seats: usize, weights: &Tensor, input: &Tensor) -> Vec<u32> {
    let dst = Tensor::garbage(F32, [weights.view().shape()[1], input.view().shape()[1], 1, 1]);
    run_seated(isa, threads, seats, |work| mul_mat(work, weights.view(), input.view(), dst.view())).unwrap();
    dst.values().into_iter().map(f32::to_bits).collect()
}

fn assert_same_bits(ty: Type, [depth, rows, tokens]: [usize; 3]) {
    let depth = depth.next_multiple_of(ty.block_len());
    let (weights, input) =
        (arbitrary_weights(ty, [depth, rows, 1, 1], any_byte), Tensor::random(F32, [depth, tokens, 1, 1], 2));
    for isa in sets_with_a_unit() {
        let of_neon = bits(isa, 1, 0, &weights, &input);
        for threads in [1, 2] {
            assert!(
                bits(isa, threads, 1, &weights, &input) == of_neon,
                "{ty} on {isa:?}: {depth} by {rows} by {tokens}"
            );
        }
    }
}

#[test]
fn every_type_gets_the_same_bits_from_both() {
    for &ty in Type::ALL.iter().filter(|ty| ty.is_quantized() || [F32, BF16].contains(ty)) {
        assert_same_bits(ty, [352, 37, 18]);
    }
}

#[test]
fn several_blocks_of_each_size_get_the_same_bits_from_both() {
    for ty in [Q4_1, Q4_K, F32] {
        assert_same_bits(ty, [1281, 17, 13]);
        assert_same_bits(ty, [33, 139, 131]);
    }
}

fn small_operands() -> (Tensor, Tensor) {
    (arbitrary_weights(Q4_0, [256, 48, 1, 1], any_byte), Tensor::random(F32, [256, 16, 1, 1], 2))
}

#[test]
fn a_callers_tiles_are_saved_where_it_asked_and_its_flags_are_kept() {
    #[repr(C, align(16))]
    struct Block(*mut u128, u64);
    const DIVISION_BY_ZERO: u64 = 1 << 1;
    for isa in sets_with_a_unit() {
        let slice_len = Unit::of(isa).unwrap().lanes() / 4;
        let (own, (weights, input)) = (Vec::from_iter(1..=3 * slice_len as u128), small_operands());
        let (mut saved, expected) = (vec![0; 16 * slice_len], bits(isa, 1, 1, &weights, &input));
        let (block, state, told, flags): (_, u64, usize, u64);
        block = Block(saved.as_mut_ptr(), 3);
        // SAFETY: the CPU has SME, and this is the ABI's way to leave three slices dormant.
        unsafe {
            asm!(".arch_extension sme", "smstart za");
            for (slice, values) in own.chunks(slice_len).enumerate() {
                asm!(".arch_extension sme", "ldr za[w12, 0], [{}]", in(reg) values.as_ptr(), in("x12") slice);
            }
            asm!(".arch_extension sme", "msr tpidr2_el0, {}", "msr fpsr, xzr", in(reg) &raw const block);
            assert!(bits(isa, 1, 1, &weights, &input) == expected);
            asm!(".arch_extension sme", "mrs {}, svcr", "mrs {}, tpidr2_el0", "mrs {}, fpsr", out(reg) state, out(reg) told, out(reg) flags);
        }
        assert_eq!((state, told, flags & DIVISION_BY_ZERO), (0, 0, 0), "{isa:?}");
        assert_eq!(saved[..own.len()], own, "{isa:?}");
    }
}

/// The handler uses the unit too. It counts the signals that came in streaming mode, whose frames hold the tiles.
#[cfg(target_os = "linux")]
#[test]
fn signals_change_no_result() {
    static WITH_TILES: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn handler(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
        const ZA_MAGIC: u32 = 0x5436_6345;
        const EXTRA_MAGIC: u32 = 0x4558_5401;
        // SAFETY: the CPU has SME, and records follow the general registers as in Linux's `asm/sigcontext.h`.
        unsafe {
            let context = &raw const (*context.cast::<libc::ucontext_t>()).uc_mcontext.pstate;
            let mut record = context.add(1).cast::<u8>().map_addr(|address| address.next_multiple_of(16));
            while let [magic @ (1..), size] = record.cast::<[u32; 2]>().read() {
                WITH_TILES.fetch_add(usize::from(magic == ZA_MAGIC && size > 16), Relaxed);
                record = if magic == EXTRA_MAGIC {
                    record.add(8).cast::<*const u8>().read()
                } else {
                    record.add(size as usize)
                };
            }
            asm!(".arch_extension sme", "smstart", "zero {{za}}", "smstop", clobber_abi("C"));
        }
    }
    for isa in sets_with_a_unit() {
        let ((weights, input), is_done) = (small_operands(), &AtomicBool::new(false));
        let expected = bits(isa, 1, 0, &weights, &input);
        WITH_TILES.store(0, Relaxed);
        // SAFETY: no other test uses this signal, and the thread outlives the scope.
        unsafe {
            let action = libc::sigaction {
                sa_sigaction: handler as *const () as _,
                sa_flags: libc::SA_SIGINFO,
                ..std::mem::zeroed()
            };
            assert_eq!(libc::sigaction(libc::SIGUSR2, &action, std::ptr::null_mut()), 0);
            let target = libc::pthread_self();
            let all_match = std::thread::scope(|scope| {
                scope.spawn(move || {
                    while !is_done.load(Relaxed) && libc::pthread_kill(target, libc::SIGUSR2) == 0 {
                        std::thread::sleep(Duration::from_micros(100));
                    }
                });
                let mut runs = (0..20_000).take_while(|_| WITH_TILES.load(Relaxed) < 20);
                let all_match = runs.all(|_| bits(isa, 1, 1, &weights, &input) == expected);
                is_done.store(true, Relaxed);
                all_match
            });
            assert!(all_match && WITH_TILES.load(Relaxed) >= 20, "{isa:?}: {WITH_TILES:?} signals in streaming mode");
        }
    }
}
