//! An install with upstream's names is found as ggml, by CMake and by pkg-config.

use super::packaging::PKG_CONFIG;
use super::{Options, Tally};
use crate::cmake::{Build, setting};
use crate::command::Run;
use crate::package::{self, LLAMA_CPP};
use crate::system;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The programs of `c_tests/linking/as_ggml`.
pub const PROGRAMS: [&str; 5] = ["with-ggml", "with-ggml-base", "with-ggml-cpu", "with-all", "with-names"];
/// Each kind of library, and the setting that picks it.
pub const KINDS: [(&str, &str); 2] =
    [("shared", "-Dggml_USE_STATIC_LIBS=OFF"), ("static", "-Dggml_USE_STATIC_LIBS=ON")];

pub fn project() -> PathBuf {
    crate::root().join("c_tests/linking/as_ggml")
}

/// Runs one of those programs.
pub fn check_output(program: &mut Command) -> Result<()> {
    let output = program.read()?;
    ensure!(output == format!("rggml {}: 5050", env!("CARGO_PKG_VERSION")), "it printed {output:?}");
    Ok(())
}

pub fn run(_: &Options, tally: &mut Tally) -> Result<()> {
    system::require(&[PKG_CONFIG])?;
    let (scratch, release) = (tempfile::Builder::new().prefix("as ggml").tempdir()?, package::release(LLAMA_CPP)?);
    let [installed, prefix] = ["installed", "moved"].map(|name| scratch.path().join(name));
    let build = Build { release: &release, target: None };
    build.archive()?;
    build.install(&installed)?;
    fs::rename(installed, &prefix)?;

    let make = |name: &str, further: &str| -> Result<PathBuf> {
        let (folder, mut configure) = (scratch.path().join(name), Command::new("cmake"));
        configure.args(["-G", "Ninja", "-S"]).arg(project()).arg("-B").arg(&folder);
        configure.arg(setting("CMAKE_PREFIX_PATH", &prefix)).arg(further).read()?;
        Command::new("cmake").arg("--build").arg(&folder).read()?;
        Ok(folder)
    };
    for (kind, choice) in KINDS {
        tally.check(&format!("find_package(ggml), {kind}"), || {
            let folder = make(kind, choice)?;
            PROGRAMS
                .iter()
                .try_for_each(|program| check(&folder.join(program), kind, &mut Command::new(folder.join(program))))
        });
        tally.check(&format!("pkg-config ggml, {kind}"), || with_pkg_config(&prefix, kind));
    }
    tally.check("find_package(ggml) goes by ggml's own version", || {
        let version = pkg_config(&prefix).args(["--modversion", "ggml"]).read()?;
        ensure!(Some(version.trim()) == release.ggml_version.as_deref(), "pkg-config gives {version}");
        make("same", &format!("-DWANTED={};EXACT", version.trim()))?;
        let error = make("newer", "-DWANTED=99").err().context("version 99 was found")?.to_string();
        ensure!(error.contains(&format!("version: {}", version.trim())), "the error is {error}");
        Ok(())
    });
    Ok(())
}

fn check(program: &Path, kind: &str, command: &mut Command) -> Result<()> {
    let needs = Command::new("readelf").arg("--dynamic").arg(program).read()?;
    ensure!(needs.contains("[libggml.so") == (kind == "shared"), "{} is not linked as {kind}", program.display());
    check_output(command)
}

fn pkg_config(prefix: &Path) -> Command {
    let mut pkg_config = Command::new("pkg-config");
    pkg_config.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    pkg_config
}

/// It also names the other two libraries, as llama.cpp's own `.pc` file does.
fn with_pkg_config(prefix: &Path, kind: &str) -> Result<()> {
    let (program, is_static) = (prefix.with_file_name(format!("pkg-config-{kind}")), kind == "static");
    let flags = pkg_config(prefix).args(["--cflags", "--libs", "ggml"]).args(is_static.then_some("--static")).read()?;
    let mut compile = Command::new("cc");
    compile.arg(project().join("user.c")).args(shlex::split(&flags).unwrap_or_default());
    compile.args(["-lggml-base", "-lggml-cpu"]).args(is_static.then_some("-static")).arg("-o").arg(&program).read()?;
    check(&program, kind, Command::new(&program).env("LD_LIBRARY_PATH", prefix.join("lib")))
}
