//! The C ggml as the packages build it for Android, but for ARM Linux, so that QEMU runs it.

use crate::library::{self, Library};
use crate::machine::{ARM32, ARM64, Cpu, Machine};
use crate::package::LLAMA_RN;
use crate::system::{self, Tool};
use anyhow::Result;
use rggml_codegen::Release;

/// The Android NDK's compiler is Clang of about this age.
const CLANG: Tool =
    Tool { probe: &["clang-19", "-fuse-ld=lld-19", "-Wl,--version"], packages: &["clang-19", "lld-19"] };

/// With the package's options, and the best `-march` that it ships for the CPU.
pub fn consumers_build(release: &Release, cpu: &'static Cpu) -> Result<Library> {
    system::require(&[CLANG])?;
    let is_llama = release.name == LLAMA_RN;
    let march = match cpu.isa {
        _ if cpu.target == ARM32 => "armv7-a",
        "neon" => "armv8-a",
        _ if !is_llama => "armv8.2-a+fp16",
        "dotprod" => "armv8.2-a+dotprod",
        _ => "armv8.2-a+dotprod+i8mm",
    };
    let (target, more) = match cpu.target {
        ARM32 => ("arm-linux-gnueabihf", ";-mfpu=neon-vfpv4"),
        _ if is_llama => (ARM64, ";-fvectorize;-ffp-model=fast;-fno-finite-math-only"),
        _ => (ARM64, ""),
    };
    let settings = [
        ("FLAGS", &*format!("-O3;-flto;-march={march}{more}")),
        ("CMAKE_SHARED_LINKER_FLAGS", "-O3 -flto -fuse-ld=lld-19"),
        ("CMAKE_EXE_LINKER_FLAGS", "-fuse-ld=lld-19"),
        ("CMAKE_C_COMPILER", "clang-19"),
        ("CMAKE_CXX_COMPILER", "clang++-19"),
        ("CMAKE_C_COMPILER_TARGET", target),
        ("CMAKE_CXX_COMPILER_TARGET", target),
    ];
    library::oracle_built_with(release, Machine::Emulated(cpu), &format!("-{march}"), &settings)
}
