//! Where programs run: on this computer, or on an ARM CPU that QEMU emulates.

use crate::command::{Run, announce};
use crate::qemu::Qemu;
use crate::system::{self, CXX, Tool};
use crate::{cache, command, macos_sdk};
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const ARM64: &str = "aarch64-unknown-linux-gnu";
pub const ARM32: &str = "armv7-unknown-linux-gnueabihf";
pub const ANDROID: &str = "aarch64-linux-android";
pub const ANDROID_ARM32: &str = "armv7-linux-androideabi";
pub const IOS: &str = "aarch64-apple-ios";
pub const MACOS: &str = "aarch64-apple-darwin";
pub const WINDOWS: &str = "x86_64-pc-windows-gnu";

/// conda-forge's standard library for these is missing, or not always to be had, so cargo builds it.
const WITHOUT_STD: [&str; 3] = [ARM32, ANDROID_ARM32, WINDOWS];

/// Cross builds use the oldest Rust that we support.
const RUST: &str = "1.93.1";

#[derive(Clone, Copy)]
pub enum Machine {
    Host,
    Emulated(&'static Cpu),
}

pub struct Cpu {
    /// As QEMU's `-cpu` takes it.
    pub name: &'static str,
    pub target: &'static str,
    /// The instruction set that we must choose on it.
    pub isa: &'static str,
    pub qemu: Qemu,
}

const fn arm64(name: &'static str, isa: &'static str, qemu: Qemu) -> Cpu {
    Cpu { name, target: ARM64, isa, qemu }
}

pub const CORTEX_A53: Cpu = arm64("cortex-a53", "neon", Qemu::System);
pub const CORTEX_A76: Cpu = arm64("cortex-a76", "dotprod", Qemu::System);
/// Phones that have SVE hide it from apps, and the system's `memcpy` would use it. QEMU then has no SME either.
pub const MAX: Cpu = arm64("max,sve=off", "bf16", Qemu::System);
pub const ARM64_CPUS: [&Cpu; 3] = [&CORTEX_A53, &CORTEX_A76, &MAX];
/// These trap on NEON in streaming mode, and on SVE outside it. Today's chips have the first one's vectors, of 64 bytes.
pub const SME_CPUS: [&Cpu; 2] = [
    &arm64("max,sve=off,sme_fa64=off,sme-default-vector-length=64", "sme2", Qemu::Backport),
    &arm64("max,sve=off,sme_fa64=off,sme-default-vector-length=32", "sme2", Qemu::Backport),
];
/// For plugins, and for signals: without SVE, QEMU cannot return from any handler.
pub const SME_WITH_SVE: Cpu =
    arm64("max,sme_fa64=off,sve-default-vector-length=16,sme-default-vector-length=64", "sme2", Qemu::Conda);
pub const CORTEX_A15: Cpu = Cpu { name: "cortex-a15", target: ARM32, isa: "neon", qemu: Qemu::System };

impl Cpu {
    /// What its programs need set. Left to its measured pace, an emulated matrix unit might go unused.
    pub fn environment(&self) -> Option<(&'static str, &'static str)> {
        self.isa.starts_with("sme").then_some(("RGGML_SME_THREADS", "1"))
    }

    pub fn emulator(&self) -> PathBuf {
        if self.target == ARM64 { self.qemu.program() } else { "qemu-arm".into() }
    }
}

const ARM64_CXX: Tool = Tool { probe: &["aarch64-linux-gnu-g++", "--version"], packages: &["g++-aarch64-linux-gnu"] };
const ARM32_CXX: Tool =
    Tool { probe: &["arm-linux-gnueabihf-g++", "--version"], packages: &["g++-arm-linux-gnueabihf"] };

impl Machine {
    /// Rust's name for the target, unless it is the host.
    pub fn target(self) -> Option<&'static str> {
        match self {
            Machine::Host => None,
            Machine::Emulated(cpu) => Some(cpu.target),
        }
    }

    /// `name`, made to differ between targets.
    pub fn folder(self, name: &str) -> String {
        self.target().map_or(name.to_owned(), |target| format!("{name}-{target}"))
    }

    /// The compiler and what it builds for, for the key of a build that may not run on another CPU.
    pub fn compiler(self) -> Result<Vec<String>> {
        let (tools, flags): (&[Tool], &[&str]) = match self.target() {
            None => (&[CXX], &["-march=native"]),
            Some(ARM64) => (&[ARM64_CXX], &[]),
            Some(_) => (&[ARM32_CXX], &[]),
        };
        system::require(tools)?;
        if let Machine::Emulated(cpu) = self {
            cpu.qemu.install()?;
        }
        let macros = Command::new(tools[0].probe[0]).args(flags).args(["-dM", "-E", "-x", "c++", "-"]).read()?;
        let mut macros: Vec<_> = macros.lines().map(str::to_owned).collect();
        macros.sort();
        Ok(macros)
    }

    pub fn command(self, program: &Path) -> Command {
        let Machine::Emulated(cpu) = self else { return Command::new(program) };
        let root = if cpu.target == ARM64 { "/usr/aarch64-linux-gnu" } else { "/usr/arm-linux-gnueabihf" };
        let mut command = Command::new(cpu.emulator());
        command.envs(cpu.environment()).args(["-L", root, "-cpu", cpu.name]).arg(program);
        command
    }
}

/// Why this computer cannot build for ARM and emulate it, if it cannot.
pub fn obstacle() -> Option<&'static str> {
    if !cfg!(all(target_arch = "x86_64", target_os = "linux")) {
        return Some("this is not x86-64 Linux");
    }
    let missing = Command::new("micromamba").arg("--version").read().is_err();
    missing.then_some("micromamba, which gets the tools for other targets, is not installed")
}

pub fn toolchain_file(target: &str) -> PathBuf {
    crate::root().join(format!("cmake/toolchains/{target}.cmake"))
}

/// The cargo of the user's own toolchain, if that has the standard library of this phone target.
pub fn users_cargo(target: &str) -> Option<PathBuf> {
    let print = |what| Command::new("rustc").args(["--print", what, "--target", target]).read().ok();
    let has_target = !target.contains("-unknown-linux-") && Path::new(print("target-libdir")?.trim()).exists();
    has_target.then_some(Path::new(print("sysroot")?.trim()).join("bin/cargo"))
}

/// Apple's own linker: Xcode's, or conda-forge's build of its sources. That one links for x86-64 too.
pub fn apple_linker() -> Result<PathBuf> {
    const LD64: &str = "ld64_osx-arm64=956.6";
    if cfg!(target_os = "macos") {
        let path = Command::new("xcrun").args(["--sdk", "iphoneos", "--find", "ld"]).read();
        return Ok(path.context("Xcode is not installed")?.trim().into());
    }
    if let Some(obstacle) = obstacle() {
        bail!("cannot get Apple's linker: {obstacle}");
    }
    let folder = cache::entry("conda/ld64", LD64, |folder| {
        announce(format!("Getting {LD64}"));
        let create = ["create", "--quiet", "--yes", "--channel", "conda-forge", LD64, "--prefix"];
        Command::new("micromamba").args(create).arg(folder.join("prefix")).run()
    })?;
    Ok(folder.join("prefix/bin/arm64-apple-darwin20.0.0-ld"))
}

/// A cargo that can build for `target`. Where the user's cannot, it is our own, so that theirs is left as it is.
pub fn cross_cargo(target: &str) -> Result<PathBuf> {
    if let Some(cargo) = users_cargo(target) {
        return Ok(cargo);
    }
    if let Some(obstacle) = obstacle() {
        bail!("cannot build for {target}: {obstacle}");
    }
    let get = |verb, prefix: &Path, packages: &[&str]| {
        announce(format!("Getting {} {RUST}", packages.join(", ")));
        let options = [verb, "--quiet", "--yes", "--no-deps", "--channel", "conda-forge", "--prefix"];
        let packages = packages.iter().map(|package| format!("{package}={RUST}"));
        Command::new("micromamba").args(options).arg(prefix).args(packages).run()
    };
    let base = ["rust", "rust-src", "rust-std-x86_64-unknown-linux-gnu"];
    let folder = cache::entry("cross-rust", RUST, |folder| get("create", &folder.join("prefix"), &base))?;
    let (_lock, prefix) = (cache::lock(&folder)?, folder.join("prefix"));
    if !WITHOUT_STD.contains(&target) && !prefix.join("lib/rustlib").join(target).exists() {
        get("install", &prefix, &[&format!("rust-std-{target}")])?;
    }
    Ok(prefix.join("bin/cargo"))
}

/// Where cargo builds for other targets. Building the standard library would have the others' macros built again.
pub fn cross_dir(target: &str) -> PathBuf {
    crate::library::target_dir().join(if WITHOUT_STD.contains(&target) { "cross/with-std" } else { "cross" })
}

/// A program that is or starts [`cross_cargo`] for `target`.
pub fn building_for(target: &str, program: impl AsRef<std::ffi::OsStr>) -> Result<Command> {
    let mut command = command::as_a_user(program);
    command.env("RUSTC", cross_cargo(target)?.with_file_name("rustc"));
    if target == MACOS {
        command.envs(macos_sdk::environment()?);
    }
    if WITHOUT_STD.contains(&target) && users_cargo(target).is_none() {
        command.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_STD", "std,panic_unwind");
    }
    Ok(command)
}
