//! The instruction sets, and choosing one at run time.

use super::*;
use std::ffi::CStr;
use std::{fmt, iter, ptr};

/// From the slowest to the fastest.
static SETS: &[&InstructionSet] = &[
    Portable::SET,
    #[cfg(target_arch = "x86_64")]
    Avx2::SET,
    #[cfg(target_arch = "x86_64")]
    crate::matmul::panel::avx_vnni::AvxVnni::SET,
    #[cfg(target_arch = "x86_64")]
    Avx512::SET,
    #[cfg(target_arch = "aarch64")]
    Neon::SET,
    #[cfg(target_arch = "aarch64")]
    Dotprod::SET,
    #[cfg(target_arch = "aarch64")]
    Fhm::SET,
    #[cfg(target_arch = "aarch64")]
    I8mm::SET,
    #[cfg(target_arch = "aarch64")]
    Bf16::SET,
    #[cfg(target_arch = "aarch64")]
    crate::matmul::arm::sme::Sme::SET,
    #[cfg(target_arch = "aarch64")]
    crate::matmul::arm::sme::Sme2::SET,
    #[cfg(target_arch = "arm")]
    crate::matmul::arm32::Neon32::SET,
];

/// An instruction set that a CPU may or may not have.
pub struct InstructionSet {
    /// As `RGGML_ISA` takes it.
    name: &'static str,
    /// What it adds to, and so whose kernels it falls back on.
    base: Option<&'static InstructionSet>,
    /// What ggml calls the extensions that it adds.
    extensions: &'static [&'static CStr],
    /// Whether this CPU has those.
    is_present: fn() -> bool,
    vectors: Vectors,
}

/// The implementations of [`Simd`]. Several instruction sets may share one.
#[derive(Clone, Copy)]
pub enum Vectors {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
}

impl InstructionSet {
    /// # Safety
    /// A CPU that passes `is_present`, and the tests of the sets below it, has the instructions of `vectors`.
    pub const unsafe fn new(
        name: &'static str,
        base: Option<&'static InstructionSet>,
        extensions: &'static [&'static CStr],
        is_present: fn() -> bool,
        vectors: Vectors,
    ) -> InstructionSet {
        InstructionSet { name, base, extensions, is_present, vectors }
    }

    fn with_bases(&'static self) -> impl Iterator<Item = &'static InstructionSet> {
        iter::successors(Some(self), |set| set.base)
    }
}

/// A value that exists only if the CPU has an instruction set, which makes its instructions safe to run.
pub trait Proof: Copy + Send + Sync {
    const SET: &'static InstructionSet;
    type Vectors: Simd + Proof;

    /// Panics unless `isa` includes the set.
    fn of(isa: Isa) -> Self;
    fn vectors(self) -> Self::Vectors;
}

/// Defines an instruction set and its [`Proof`], a struct with one private `()`. `SETS` must then list it.
macro_rules! define_set {
    ($proof:ident, $name:literal, adds $extensions:tt to $base:expr, with $vectors:ident, if $is_present:expr) => {
        impl $crate::simd::Proof for $proof {
            const SET: &'static $crate::simd::InstructionSet = {
                // SAFETY: the value proves nothing until an `Isa` lends it, which is after the test has passed.
                static SET: $crate::simd::InstructionSet = unsafe {
                    let vectors = $crate::simd::Vectors::$vectors(std::mem::zeroed());
                    $crate::simd::InstructionSet::new($name, $base, &$extensions, || $is_present, vectors)
                };
                &SET
            };
            type Vectors = $vectors;

            #[inline(always)]
            fn of(isa: $crate::Isa) -> $proof {
                assert!(isa.includes(Self::SET), "the kernel was chosen for another instruction set");
                $proof(())
            }

            #[inline(always)]
            fn vectors(self) -> $vectors {
                // SAFETY: the set includes its vectors' instructions, and their proof has no contents.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}
pub(crate) use define_set;

/// An instruction set that this CPU has.
#[derive(Clone, Copy)]
pub struct Isa(&'static InstructionSet);

impl PartialEq for Isa {
    fn eq(&self, other: &Isa) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Isa {
    pub const PORTABLE: Isa = Isa(Portable::SET);

    /// Those that this CPU has, from the slowest to the fastest.
    pub fn available() -> impl Iterator<Item = Isa> {
        SETS.iter().copied().filter(|set| set.with_bases().all(|set| (set.is_present)())).map(Isa)
    }

    /// # Safety
    /// They serve only to choose kernels, and none is run.
    #[cfg(test)]
    pub(crate) unsafe fn all() -> impl Iterator<Item = Isa> {
        SETS.iter().copied().map(Isa)
    }

    pub fn best() -> Isa {
        Isa::available().last().unwrap_or(Isa::PORTABLE)
    }

    /// Whether a set was left out because its instructions gave a wrong answer when they were tried.
    pub fn has_faulty_set() -> bool {
        #[cfg(target_arch = "aarch64")]
        return crate::matmul::arm::sme::has_failed();
        #[cfg(not(target_arch = "aarch64"))]
        false
    }

    /// The name that `RGGML_ISA` takes.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// What ggml calls the extensions that its kernels may use, from the oldest.
    pub fn extensions(self) -> impl Iterator<Item = &'static CStr> {
        SETS.iter().filter(move |set| self.includes(set)).flat_map(|set| set.extensions).copied()
    }

    #[inline]
    pub(crate) fn includes(self, other: &InstructionSet) -> bool {
        self.0.with_bases().any(|set| ptr::eq(set, other))
    }

    #[inline(always)]
    pub(crate) fn vectors(self) -> Vectors {
        self.0.vectors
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
        with_vectors!(self, s => of(s))
    }
}

impl fmt::Debug for Isa {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

macro_rules! with_vectors {
    ($isa:expr, $s:ident => $body:expr) => {
        match $isa.vectors() {
            $crate::simd::Vectors::Portable($s) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Vectors::Avx2($s) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Vectors::Avx512($s) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Vectors::Neon($s) => $body,
        }
    };
}
pub(crate) use with_vectors;

/// `dispatch!(isa, s => kernel(s, row))` compiles the expression for each kind of [`Vectors`], and runs one.
macro_rules! dispatch {
    ($isa:expr, $s:ident => $body:expr) => {
        $crate::simd::with_vectors!($isa, $s => $crate::simd::Simd::enable($s, #[inline(always)] || $body))
    };
}
pub(crate) use dispatch;
