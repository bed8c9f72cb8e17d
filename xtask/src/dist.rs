//! `cargo xtask dist`: the npm package, a source archive and a binary archive.

mod notices;
mod targets;

use crate::cmake::Build;
use crate::command::{Run, announce};
use crate::system::{self, NPM};
use crate::{library, package};
use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use rggml_codegen::Release;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use targets::SWAPPED;

const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const NPM_PACKAGE: &str = "packaging/react-native";

const LICENCES: &str = "LICENSE NOTICE NOTICE-CRATES";
/// What building the library needs. Cargo wants every member of the workspace, xtask too.
const BUILD_INPUTS: &str =
    "CMakeLists.txt Cargo.lock Cargo.toml abi build.rs cbindgen.toml cmake crates include packaging/c src xtask";
const OTHER_SOURCES: &str = ".cargo .ci .clang-format .github .gitignore CHANGELOG.md CONTRIBUTING.md README.md \
    SECURITY.md c_tests clippy.toml docs examples fuzz package.json packaging rggml.gradle rggml.rb rustfmt.toml";

#[derive(clap::Args)]
pub struct Options {
    /// The phone targets whose libraries the npm package must carry [default: all whose tools can be had]
    #[arg(long, value_delimiter = ',', num_args = 0.., value_parser = PossibleValuesParser::new(SWAPPED))]
    targets: Option<Vec<String>>,
    /// Where the archives go [default: target/dist]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Only writes NOTICE-CRATES in the checkout, after a change of dependencies
    #[arg(long)]
    notices: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if options.notices {
        return Ok(fs::write(crate::root().join(notices::CRATES), notices::of_crates()?)?);
    }
    check_notices()?;
    let out = path::absolute(options.out.clone().unwrap_or(library::target_dir().join("dist")))?;
    fs::create_dir_all(&out)?;
    let wanted = options.targets.as_ref().map_or(SWAPPED.to_vec(), |named| named.iter().map(String::as_str).collect());
    let (mut ready, mut left_out) = (Vec::new(), Vec::new());
    for target in wanted {
        match targets::prepare(target) {
            Ok(()) => ready.push(target),
            Err(error) if options.targets.is_some() => return Err(error.context(format!("cannot build {target}"))),
            Err(error) => left_out.push(format!("{target}: {error:#}")),
        }
    }
    for archive in [source_archive(&out)?, binary_archive(&out)?, npm_package(&out, &ready)?] {
        println!("{}", archive.display());
    }
    if !left_out.is_empty() {
        eprintln!("The npm package leaves these out, so an app needs Rust for them:\n  {}", left_out.join("\n  "));
    }
    Ok(())
}

pub fn check_notices() -> Result<()> {
    let is_current =
        fs::read_to_string(crate::root().join(notices::CRATES))?.replace('\r', "") == notices::of_crates()?;
    ensure!(is_current, "{} is out of date: run `cargo xtask dist --notices`", notices::CRATES);
    Ok(())
}

pub fn source_archive(out: &Path) -> Result<PathBuf> {
    archive(out, &format!("rggml-{VERSION}-source"), |folder| {
        copy_sources(&format!("{LICENCES} {BUILD_INPUTS} {OTHER_SOURCES}"), folder)
    })
}

/// A prefix with the current releases installed, for this computer.
pub fn binary_archive(out: &Path) -> Result<PathBuf> {
    archive(out, &format!("rggml-{VERSION}-{}", host_target()?), |folder| {
        for release in package::current()? {
            let build = Build { release: &release, target: None };
            build.archive()?;
            build.install_package(folder)?;
            notices::copy_of_rust(&build.rustc()?, folder)?;
        }
        copy_sources(&format!("{LICENCES} examples/CMakeLists.txt examples/list_gguf.c examples/multiply.c"), folder)
    })
}

pub fn npm_package(out: &Path, targets: &[&str]) -> Result<PathBuf> {
    system::require(&[NPM])?;
    let staging = tempfile::tempdir()?;
    copy_sources(NPM_PACKAGE, staging.path())?;
    let home = staging.path().join(NPM_PACKAGE);
    copy_sources(LICENCES, &home)?;
    fs::copy(crate::root().join("docs/react-native.md"), home.join("README.md"))?;
    copy_sources(BUILD_INPUTS, &home.join("source"))?;
    for release in package::current()? {
        add_libraries(&release, targets, &home.join("prebuilt"))?;
    }
    Command::new("npm").args(["pack", "--loglevel=error", "--pack-destination"]).arg(out).current_dir(home).read()?;
    let archive = out.join(format!("rggml-{VERSION}.tgz"));
    ensure!(archive.is_file(), "the version in {NPM_PACKAGE}/package.json is not {VERSION}");
    Ok(archive)
}

/// This computer's library goes in too, so that the hook can be tried with no NDK.
fn add_libraries(release: &Release, targets: &[&str], prebuilt: &Path) -> Result<()> {
    let host = host_target()?;
    for target in targets.iter().copied().map(Some).chain([None]) {
        let (build, name) = (Build { release, target }, target.unwrap_or(&host));
        announce(format!("Building {} for {name}", release.name));
        let folder = prebuilt.join(&release.name).join(name);
        fs::create_dir_all(&folder)?;
        fs::copy(build.archive()?, folder.join(format!("lib{}.a", release.library)))?;
        notices::copy_of_rust(&build.rustc()?, prebuilt)?;
    }
    Ok(())
}

fn host_target() -> Result<String> {
    Ok(Command::new("rustc").args(["--print", "host-tuple"]).read()?.trim().to_owned())
}

/// Writes `name.tar.gz`, whose one folder `fill` fills.
fn archive(out: &Path, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let (staging, path) = (tempfile::tempdir()?, out.join(format!("{name}.tar.gz")));
    fill(&staging.path().join(name))?;
    // The tar of macOS is BSD's.
    let options = if cfg!(target_os = "macos") { "--uid=0 --gid=0" } else { "--owner=0 --group=0 --sort=name" };
    Command::new("tar")
        .args(options.split(' '))
        .args(["--create", "--gzip", "--file"])
        .arg(&path)
        .arg(name)
        .current_dir(&staging)
        .read()?;
    Ok(path)
}

/// Copies these paths of the checkout to the same paths under `folder`.
fn copy_sources(paths: &str, folder: &Path) -> Result<()> {
    for path in paths.split(' ') {
        let entries = walkdir::WalkDir::new(crate::root().join(path)).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != "node_modules") {
            let entry = entry?;
            if entry.file_type().is_file() {
                let copy = folder.join(entry.path().strip_prefix(crate::root())?);
                fs::create_dir_all(copy.parent().unwrap_or(folder))?;
                fs::copy(entry.path(), copy)?;
            }
        }
    }
    Ok(())
}
