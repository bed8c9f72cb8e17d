//! The builds for macOS, which can only be linked here, and for Windows, which run under Wine.

use super::phones::is_personality;
use super::{Options, Tally, as_ggml, library as c_tests};
use crate::cmake::{Build, setting};
use crate::command::Run;
use crate::machine::{self, MACOS, WINDOWS};
use crate::models::SMOLLM;
use crate::package::{self, LLAMA_CPP, LLAMA_RN};
use crate::system::{self, Tool};
use crate::{abi, cache};
use anyhow::{Result, ensure};
use rggml_quant::Type;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const MINGW: Tool =
    Tool { probe: &["x86_64-w64-mingw32-g++-posix", "--version"], packages: &["g++-mingw-w64-x86-64-posix"] };
const WINE: Tool = Tool { probe: &["wine", "--version"], packages: &["wine", "wine64"] };

/// A prefix for a target, with the examples' release as a package, and one with upstream's names.
struct Install {
    target: &'static str,
    scratch: tempfile::TempDir,
}

impl Install {
    fn new(target: &'static str) -> Result<Install> {
        let install = Install { target, scratch: tempfile::tempdir()? };
        let [prefixed, plain] = [package::release(LLAMA_RN)?, package::release(LLAMA_CPP)?];
        let [prefixed, plain] = [&prefixed, &plain].map(|release| Build { release, target: Some(target) });
        prefixed.archive()?;
        prefixed.install_package(&install.prefix())?;
        plain.archive()?;
        plain.install(&install.prefix())?;
        Ok(install)
    }

    fn prefix(&self) -> PathBuf {
        self.scratch.path().join("prefix")
    }

    /// Builds a project against it, in the folder `name`.
    fn build(&self, project: &Path, name: &str, settings: &[&str]) -> Result<PathBuf> {
        let (folder, cmake) = (self.scratch.path().join(name), || machine::building_for(self.target, "cmake"));
        let mut configure = cmake()?;
        configure.args(["-G", "Ninja", "-S"]).arg(project).arg("-B").arg(&folder).args(settings);
        configure.arg("--toolchain").arg(machine::toolchain_file(self.target));
        configure.arg(setting("CMAKE_PREFIX_PATH", &self.prefix())).read()?;
        cmake()?.arg("--build").arg(&folder).read()?;
        Ok(folder)
    }

    fn examples(&self) -> Result<PathBuf> {
        self.build(&crate::root().join("examples"), "examples", &["-DCMAKE_C_FLAGS=-std=c11 -Wall -Wextra -Werror"])
    }
}

fn can_build(system: &str, tally: &mut Tally) -> bool {
    machine::obstacle().inspect(|obstacle| tally.skip(&format!("the builds for {system}"), obstacle)).is_none()
}

fn clippy(target: &str) -> Result<()> {
    let cargo = machine::cross_cargo(target)?;
    let mut clippy = machine::building_for(target, cargo.with_file_name("cargo-clippy"))?;
    clippy.env("CARGO", cargo).args(["clippy", "--quiet", "--package", "rggml", "--target", target, "--target-dir"]);
    clippy.arg(machine::cross_dir(target)).args(["--", "-D", "warnings"]).run()
}

pub fn macos(_: &Options, tally: &mut Tally) -> Result<()> {
    if !can_build("macOS", tally) {
        return Ok(());
    }
    let install = Install::new(MACOS)?;
    tally.measure("both libraries for macOS have the exports, and no other global name", || {
        let release = package::release(LLAMA_CPP)?;
        let host = Build { release: &release, target: None };
        host.archive()?;
        let exports = abi::defined_in(&host.dir().join("lib/libggml.so"))?;
        for file in ["libggml.dylib", "libggml.a"] {
            let mut list = Command::new("llvm-nm");
            list.args(["--defined-only", "--extern-only", "--format=just-symbols"]);
            let listing = list.arg(install.prefix().join("lib").join(file)).read()?;
            let names = listing
                .lines()
                .filter(|line| !is_personality(line))
                .filter_map(|line| Some(line.strip_prefix('_')?.to_owned()))
                .collect();
            let odd: Vec<_> = exports.symmetric_difference(&names).take(10).collect();
            ensure!(odd.is_empty(), "in {file}, some missing or foreign names are {odd:?}");
        }
        Ok(format!("{} exports", exports.len()))
    });
    tally.check("the examples link for macOS", || {
        let folder = install.examples()?;
        check_mach_o(&folder.join("multiply"), None)?;
        check_mach_o(&folder.join("list_gguf"), Some("@rpath/liblm_ggml.dylib"))
    });
    for (kind, choice) in as_ggml::KINDS {
        tally.check(&format!("find_package(ggml) links for macOS, {kind}"), || {
            let folder = install.build(&as_ggml::project(), kind, &[choice])?;
            let library = (kind == "shared").then_some("@rpath/libggml.dylib");
            as_ggml::PROGRAMS.iter().try_for_each(|program| check_mach_o(&folder.join(program), library))
        });
    }
    Ok(())
}

/// The program is for arm64, and loads only the system's library and `library`, from a folder that it names.
fn check_mach_o(program: &Path, library: Option<&str>) -> Result<()> {
    let dump = |what| Command::new("llvm-objdump").args(["--macho", what]).arg(program).read();
    let (headers, used) = (dump("--private-headers")?, dump("--dylibs-used")?);
    ensure!(headers.contains("ARM64") && headers.contains("EXECUTE"), "{} is no arm64 program", program.display());
    let loaded = used.lines().skip(1).filter_map(|line| line.split_whitespace().next());
    ensure!(loaded.filter(|&name| name != "/usr/lib/libSystem.B.dylib").eq(library), "it loads {used}");
    ensure!(library.is_none() || headers.contains("LC_RPATH"), "{} has no RPATH", program.display());
    Ok(())
}

pub fn windows(options: &Options, tally: &mut Tally) -> Result<()> {
    if !can_build("Windows", tally) {
        return Ok(());
    }
    system::require(&[MINGW, WINE])?;
    let (wine, release) = (Wine::new()?, package::release(LLAMA_RN)?);
    let build = Build { release: &release, target: Some(WINDOWS) };
    c_tests::build(&build, None, None, &["all"])?;
    tally.check("the conformance tests, and those for Windows, under Wine", || {
        let report = wine.hosting(&mut c_tests::runner(&build)?).read()?;
        ensure!(!report.contains("Skipped"), "a test did not run:\n{report}");
        Ok(())
    });

    let install = Install::new(WINDOWS)?;
    let program = |folder: &Path, name: &str, libraries: &str| {
        let mut command = Command::new("wine");
        wine.hosting(&mut command)
            .arg(folder.join(format!("{name}.exe")))
            .env("WINEPATH", install.prefix().join(libraries));
        command
    };
    tally.check("the examples, under Wine", || {
        let (folder, libraries) = (install.examples()?, format!("lib/rggml/{LLAMA_RN}/bin"));
        let product = program(&folder, "multiply", "").read()?;
        ensure!(product.lines().eq(["21 43 65", "2100 4300 6500"]), "multiply printed {product:?}");
        let listing = program(&folder, "list_gguf", &libraries).arg(options.models.get(SMOLLM, Type::Q8_0)?).read()?;
        ensure!(listing.contains("tensor token_embd.weight: q8_0, 30081024 bytes"), "the listing is {listing}");
        Ok(())
    });
    for (kind, choice) in as_ggml::KINDS {
        tally.check(&format!("find_package(ggml) under Wine, {kind}"), || {
            let folder = install.build(&as_ggml::project(), kind, &[choice])?;
            // The static programs must do without the DLL.
            let libraries = if kind == "shared" { "bin" } else { "" };
            as_ggml::PROGRAMS.iter().try_for_each(|name| as_ggml::check_output(&mut program(&folder, name, libraries)))
        });
    }
    tally.check("clippy for Windows", || clippy(WINDOWS));
    Ok(())
}

/// A Windows of our own in the cache. Dropping it waits for its server to end.
struct Wine(PathBuf);

impl Wine {
    fn new() -> Result<Wine> {
        let shim = crate::root().join("c_tests/support/windows/bcryptprimitives.c");
        let key = cache::key((fs::read(&shim)?, Command::new("wine").arg("--version").read()?));
        let folder = cache::entry("wine", &key, |folder| {
            Wine(folder.to_owned()).hosting(&mut Command::new("wine")).args(["wineboot", "--init"]).run()?;
            let mut compile = Command::new("x86_64-w64-mingw32-gcc-posix");
            compile.args(["-shared", "-Wall", "-Wextra", "-Werror"]).arg(&shim).arg("-o");
            compile.arg(folder.join("drive_c/windows/system32/bcryptprimitives.dll")).run()
        })?;
        Ok(Wine(folder))
    }

    /// For a command that is or starts `wine`.
    fn hosting<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        // File names reach Linux in the locale's encoding. The overrides keep Wine from fetching .NET and a browser.
        command.env("WINEPREFIX", &self.0).env("LC_ALL", "C.UTF-8").env("WINEDEBUG", "-all");
        command.env("WINEDLLOVERRIDES", "mscoree,mshtml=")
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        self.hosting(&mut Command::new("wineserver")).arg("--wait").run().ok();
    }
}
