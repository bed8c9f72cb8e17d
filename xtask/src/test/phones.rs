//! The static libraries for Android and iOS. Without an SDK they can be linked, but not run.

use super::{Options, Tally, arm};
use crate::cmake::{Build, setting};
use crate::command::Run;
use crate::machine::{self, ANDROID, IOS, Machine};
use crate::package::{self, LLAMA_RN};
use crate::{abi, library};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn run(_: &Options, tally: &mut Tally) -> Result<()> {
    if !arm::can_emulate(tally) {
        return Ok(());
    }
    for target in [ANDROID, IOS] {
        tally.measure(&format!("only the exports are global for {target}"), || only_exports_are_global(target));
        tally.check(&format!("both releases link beside another Rust library for {target}"), || link_together(target));
    }
    tally.check("an exception passes through an archive that is sealed as Android's is", exception_passes);
    Ok(())
}

pub fn only_exports_are_global(target: &str) -> Result<String> {
    let mut count = 0;
    for release in package::current()? {
        let exports = abi::defined_in(&library::ours(&release, Machine::Host)?.path)?;
        let globals = names(&Build { release: &release, target: Some(target) }.archive()?, "--defined-only", target)?;
        let odd: Vec<_> = exports.symmetric_difference(&globals).take(10).collect();
        ensure!(odd.is_empty(), "in {}, some missing or foreign names are {odd:?}", release.name);
        count += exports.len();
    }
    Ok(format!("{count} exports"))
}

/// Every member is loaded, as with an app's `-all_load`, so any name that two archives define is an error.
fn link_together(target: &str) -> Result<()> {
    let (scratch, inputs) = (tempfile::tempdir()?, crate::root().join("c_tests/linking"));
    let [other, app] = ["libother.a", "app"].map(|name| scratch.path().join(name));
    let mut rustc = Command::new(machine::cross_cargo(target)?.with_file_name("rustc"));
    rustc.args(["--edition=2024", "--crate-type=staticlib", "--target", target]).arg(inputs.join("other_rust.rs"));
    rustc.env("IPHONEOS_DEPLOYMENT_TARGET", "13.0").arg("-o").arg(&other).read()?;

    let (linker, options) = match target {
        IOS => (
            machine::apple_linker()?,
            "-dylib -arch arm64 -platform_version ios 13.0 13.0 -Z -L. -lSystem -undefined dynamic_lookup -all_load",
        ),
        _ => ("ld.lld".into(), "-shared -m aarch64linux --eh-frame-hdr --whole-archive"),
    };
    let mut link = Command::new(linker);
    link.args(options.split(' ')).current_dir(inputs).arg(other);
    for release in package::current()? {
        link.arg(Build { release: &release, target: Some(target) }.archive()?);
    }
    link.arg("-o").arg(&app).read()?;
    let imports = names(&app, "--undefined-only", target)?;
    ensure!(imports.contains("__android_log_write") == (target == ANDROID), "only Android must use logcat");
    ensure!(imports.contains("thread_switch") == (target == IOS), "only iOS must wait with thread_switch");
    ensure!(!imports.contains("rust_eh_personality"), "the unwind tables have lost their personality routine");
    ensure!(!imports.contains("sched_setaffinity"), "no thread may be pinned on a phone");
    Ok(())
}

/// Whether this is the one name beside the exports that `cmake/SealMachO.cmake` must leave global.
pub fn is_personality(name: &str) -> bool {
    name.starts_with("_rggml_personality_")
}

/// The global names of a file, as C spells them.
fn names(file: &Path, kind: &str, target: &str) -> Result<BTreeSet<String>> {
    let listing = Command::new("llvm-nm").args([kind, "--extern-only", "--format=just-symbols"]).arg(file).read()?;
    let names = listing.lines().filter(|line| !line.is_empty() && !line.ends_with(':') && !is_personality(line));
    Ok(names.map(|name| name.strip_prefix('_').filter(|_| target == IOS).unwrap_or(name).to_owned()).collect())
}

/// Android's own archive needs Android to run, so its tools and its script seal this computer's.
fn exception_passes() -> Result<()> {
    let (release, scratch) = (package::release(LLAMA_RN)?, tempfile::tempdir()?);
    let [android, host] = [Some(ANDROID), None].map(|target| Build { release: &release, target });
    let sections = Command::new("llvm-readelf").arg("--sections").arg(android.archive()?).read()?;
    ensure!(sections.contains(" .eh_frame "), "Android's archive has no unwind tables");

    host.archive()?;
    let [sealed, source, program] = ["sealed.a", "exceptions.cpp", "exceptions"].map(|name| scratch.path().join(name));
    let mut seal = Command::new("cmake");
    for tool in ["AR", "LINKER", "OBJCOPY", "READELF"] {
        seal.arg(setting(tool, &cached_tool(&android, tool)?));
    }
    seal.arg(setting("INPUT", &host.dir().join("unsealed.a"))).arg(setting("OUTPUT", &sealed));
    seal.arg("-P").arg(crate::root().join("cmake/SealElf.cmake")).read()?;

    fs::write(&source, release.rename(&fs::read_to_string(crate::root().join("c_tests/conformance/exceptions.cpp"))?))?;
    let mut compile = Command::new("c++");
    compile.args(["-Wall", "-Wextra", "-Werror", "-fuse-ld=lld", "-Wl,--gc-sections", "-Ic_tests/support"]);
    compile.arg(format!("-Iinclude/{LLAMA_RN}")).args([&source, &sealed]).args(["-pthread", "-ldl", "-o"]);
    compile.arg(&program).current_dir(crate::root()).read()?;
    Command::new(program).read().map(drop)
}

/// The tool that CMake found for a build.
fn cached_tool(build: &Build, name: &str) -> Result<PathBuf> {
    let cache = fs::read_to_string(build.dir().join("CMakeCache.txt"))?;
    let path = cache.lines().find_map(|line| line.strip_prefix(&format!("CMAKE_{name}:FILEPATH=")));
    Ok(path.with_context(|| format!("CMake found no {name}"))?.into())
}
