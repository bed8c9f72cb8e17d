//! Choosing an instruction set at run time.

use super::*;

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    #[cfg(target_arch = "aarch64")]
    Dotprod(Dotprod),
    #[cfg(target_arch = "aarch64")]
    I8mm(I8mm),
}

impl Isa {
    pub const PORTABLE: Isa = Isa::Portable(Portable);

    /// Those that this CPU has, from the slowest to the fastest.
    pub fn available() -> impl Iterator<Item = Isa> {
        [
            Some(Isa::PORTABLE),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Isa::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Isa::Avx512),
            #[cfg(target_arch = "aarch64")]
            Some(Isa::Neon(Neon)),
            #[cfg(target_arch = "aarch64")]
            Dotprod::detect().map(Isa::Dotprod),
            #[cfg(target_arch = "aarch64")]
            I8mm::detect().map(Isa::I8mm),
        ]
        .into_iter()
        .flatten()
    }

    pub fn best() -> Isa {
        Isa::available().last().unwrap_or(Isa::PORTABLE)
    }

    /// [`Simd::LANES`], for code that is not generic.
    #[inline]
    pub(crate) fn lanes(self) -> usize {
        self.shape().0
    }

    /// [`Simd::REGISTERS`], for code that is not generic.
    #[inline]
    pub(crate) fn registers(self) -> usize {
        self.shape().1
    }

    #[inline]
    fn shape(self) -> (usize, usize) {
        fn of<S: Simd>(_: S) -> (usize, usize) {
            (S::LANES, S::REGISTERS)
        }
        match self {
            Isa::Portable(s) => of(s),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(s) => of(s),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(s) => of(s),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon(_) | Isa::Dotprod(_) | Isa::I8mm(_) => of(Neon),
        }
    }

    /// The name that `RGGML_ISA` takes.
    pub fn name(self) -> &'static str {
        match self {
            Isa::Portable(_) => "portable",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Isa::Neon(_) => "neon",
            #[cfg(target_arch = "aarch64")]
            Isa::Dotprod(_) => "dotprod",
            #[cfg(target_arch = "aarch64")]
            Isa::I8mm(_) => "i8mm",
        }
    }
}

/// `dispatch!(isa, s => kernel(s, row))` compiles the expression for each instruction set, and runs one.
macro_rules! dispatch {
    ($isa:expr, $s:ident => $body:expr) => {
        match $isa {
            $crate::Isa::Portable($s) => $crate::simd::Simd::enable(
                $s,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx2($s) => $crate::simd::Simd::enable(
                $s,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx512($s) => $crate::simd::Simd::enable(
                $s,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::Isa::Neon(_) | $crate::Isa::Dotprod(_) | $crate::Isa::I8mm(_) => {
                let $s = $crate::simd::Neon;
                $crate::simd::Simd::enable(
                    $s,
                    #[inline(always)]
                    || $body,
                )
            }
        }
    };
}
pub(crate) use dispatch;
