//! Tiles of 16 rows by six tokens in 256-bit registers.
//!
//! A group needs every register, so it is written in assembly: the compiler spills sums, which costs a tenth.
//!
//! ```text
//! ymm0 to ymm11    the group's integer sums, two for each token. The f32 sums stay in memory
//! ymm12, ymm13     four columns of 16 rows, and afterwards the rows' scales
//! ymm14            four values of one token, in every lane
//! ymm15            a product on its way into a sum
//! ```

use super::microkernel::{Microkernel, TILE_TOKENS, Tile};
use super::{CODE_WORDS, superblock_words};
use crate::Isa;
use crate::matmul::formats::{Coding, PART, SUPERBLOCK};
use crate::matmul::input::{Grid, Octet, Superblock, x86::in_sequence};
use crate::matmul::x86::offset;
use crate::simd::Avx2;

const ROWS: usize = 16;

static ONES: [i16; 16] = [1; _];

impl Microkernel for Avx2 {
    const PREFETCHES_INPUT: bool = false;

    fn quantize<C: Coding>(isa: Isa, values: &[f32], grid: Grid, superblock: &mut Superblock) {
        in_sequence::<Avx2, C, false>(isa, values, grid, superblock);
    }

    #[inline(always)]
    fn tile_tokens<C: Coding>() -> usize {
        // Signed codes take ymm8 to ymm10, for their magnitudes and to widen.
        if C::OFFSET.is_some() { TILE_TOKENS } else { 4 }
    }

    #[inline(never)]
    unsafe fn tile<C: Coding, const TOKENS: usize>(self, tile: Tile, sums: *mut f32) {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        for_each_group::<C>(tile, |group| unsafe {
            match C::OFFSET {
                Some(_) => add_group!(C, TOKENS, group, sums, starts: offset::<C>(false) != 0,
                    step: [
                        // Without an offset there is no start, and the first additions are saved.
                        ".if \\word + {starts} == 0",
                        "vpmaddubsw \\low, ymm12, ymm14", "vpmaddubsw \\high, ymm13, ymm14",
                        ".else",
                        "vpmaddubsw ymm15, ymm12, ymm14", "vpmaddubsw ymm14, ymm13, ymm14",
                        "vpaddw \\low, \\earlier, ymm15", "vpaddw \\high, \\high, ymm14",
                        ".endif"
                    ],
                    widen: ["vpmaddwd \\total, \\total, [{ones}]"],
                    ones = in(reg) &ONES,
                ),
                None => add_group!(C, TOKENS, group, sums, starts: false,
                    step: [
                        ".if \\token == 0", "vpabsb ymm8, ymm12", "vpabsb ymm9, ymm13", "vmovdqu ymm10, [{ones}]", ".endif",
                        "vpsignb ymm15, ymm14, ymm12", "vpsignb ymm14, ymm14, ymm13",
                        "vpmaddubsw ymm15, ymm8, ymm15", "vpmaddubsw ymm14, ymm9, ymm14",
                        ".if \\word == 0",
                        "vpmaddwd \\low, ymm15, ymm10", "vpmaddwd \\high, ymm14, ymm10",
                        ".else",
                        "vpmaddwd ymm15, ymm15, ymm10", "vpmaddwd ymm14, ymm14, ymm10",
                        "vpaddd \\low, \\low, ymm15", "vpaddd \\high, \\high, ymm14",
                        ".endif"
                    ],
                    widen: [],
                    ones = in(reg) &ONES,
                ),
            }
        });
    }
}

/// Where one group's operands lie. The input's are the first token's.
pub struct Group {
    pub codes: *const f32,
    pub row_scales: *const f32,
    pub input: *const u8,
    pub input_scale: *const f32,
}

#[inline(always)]
pub fn for_each_group<C: Coding>(
    Tile { mut panel, mut input, input_stride, mut parts, .. }: Tile,
    add: impl Fn(Group),
) {
    while parts > 0 {
        for octet in 0..C::OCTETS {
            let scales = input.wrapping_byte_add(SUPERBLOCK + octet * size_of::<Octet>()).cast::<f32>();
            for lane in 0..(parts * C::OCTETS).saturating_sub(8 * octet).min(8) {
                let column = (8 * octet + lane) * C::GROUP;
                add(Group {
                    codes: panel.wrapping_add(column / 4 * ROWS),
                    row_scales: panel.wrapping_add((CODE_WORDS + 16 * octet + lane) * ROWS),
                    input: input.cast::<u8>().wrapping_add(column),
                    input_scale: scales.wrapping_add(lane),
                });
            }
        }
        panel = panel.wrapping_add(superblock_words::<C>() * ROWS);
        input = input.wrapping_add(input_stride);
        parts = parts.saturating_sub(SUPERBLOCK / PART);
    }
    // SAFETY: the tiles have AVX, and the compiler keeps nothing in these registers. Older SSE code would be slowed.
    unsafe { std::arch::asm!("vzeroupper", clobber_abi("C"), options(nomem, nostack, preserves_flags)) };
}

/// Adds one [`Group`] to a tile's sums.
///
/// The lines of `step` add one word's products to a token's sums: `\low` becomes `\earlier` plus ymm12 times ymm14, and
/// then `\high` gains ymm13 times ymm14. For the first word, `\earlier` is `\high`, which holds the start if `starts`.
/// The lines of `widen` make a `\total` 32-bit. Any further operands are for those lines.
macro_rules! add_group {
    ($coding:ty, $tokens:expr, $group:ident, $sums:ident, starts: $starts:expr, step: [$($step:literal),*], widen: [$($widen:literal),*], $($operands:tt)*) => {
        std::arch::asm!(
            ".macro rggml_each_token action, word",
            "\\action \\word, 0, ymm0, ymm1", "\\action \\word, 1, ymm2, ymm3",
            ".if {tokens} > 2", "\\action \\word, 2, ymm4, ymm5", "\\action \\word, 3, ymm6, ymm7", ".endif",
            ".if {tokens} > 4", "\\action \\word, 4, ymm8, ymm9", "\\action \\word, 5, ymm10, ymm11", ".endif",
            ".endm",
            ".macro rggml_step word, token, low, high, earlier", $($step,)* ".endm",
            ".macro rggml_add_word word, token, low, high",
            "vpbroadcastd ymm14, dword ptr [{input} + \\token * {next} + \\word * 4]",
            ".if \\word > 0",
            "rggml_step \\word, \\token, \\low, \\high, \\low",
            ".else",
            ".if {starts}", "vpbroadcastd \\high, dword ptr [{scale} + \\token * {next} + {start}]", ".endif",
            "rggml_step \\word, \\token, \\low, \\high, \\high",
            ".endif",
            ".endm",
            ".macro rggml_scale_half total, row_scales, at",
            $($widen,)*
            "vcvtdq2ps \\total, \\total",
            "vmulps ymm15, ymm14, \\row_scales",
            "vfmadd213ps \\total, ymm15, [{sums} + \\at]",
            ".endm",
            ".macro rggml_scale word, token, low, high",
            "vbroadcastss ymm14, dword ptr [{scale} + \\token * {next}]",
            "rggml_scale_half \\low, ymm12, \\token*64",
            "rggml_scale_half \\high, ymm13, \\token*64+32",
            ".if {biased}",
            "vbroadcastss ymm14, dword ptr [{scale} + \\token * {next} + {sum}]",
            "vfmadd231ps \\low, ymm14, [{row_scales} + 8 * 64]",
            "vfmadd231ps \\high, ymm14, [{row_scales} + 8 * 64 + 32]",
            ".endif",
            "vmovaps [{sums} + \\token * 64], \\low",
            "vmovaps [{sums} + \\token * 64 + 32], \\high",
            ".endm",

            ".irp column, 0, 1, 2, 3, 4, 5, 6, 7",
            ".if \\column < {words}",
            "vmovdqa ymm12, [{codes} + \\column * 64]",
            "vmovdqa ymm13, [{codes} + \\column * 64 + 32]",
            "rggml_each_token rggml_add_word, \\column",
            ".endif",
            ".endr",
            "vmovaps ymm12, [{row_scales}]",
            "vmovaps ymm13, [{row_scales} + 32]",
            "rggml_each_token rggml_scale, 0",

            ".irp name, each_token, step, add_word, scale_half, scale", ".purgem rggml_\\name", ".endr",
            codes = in(reg) $group.codes, row_scales = in(reg) $group.row_scales,
            input = in(reg) $group.input, scale = in(reg) $group.input_scale, sums = in(reg) $sums,
            tokens = const $tokens, words = const <$coding>::GROUP / 4, biased = const <$coding>::BIASED as u8,
            starts = const ($starts) as u8, next = const size_of::<$crate::matmul::input::Superblock>(),
            start = const std::mem::offset_of!($crate::matmul::input::Octet, starts),
            sum = const std::mem::offset_of!($crate::matmul::input::Octet, sums),
            $($operands)*
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _, out("xmm5") _,
            out("xmm6") _, out("xmm7") _, out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(nostack, preserves_flags),
        )
    };
}
pub(super) use add_group;
