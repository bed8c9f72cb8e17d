//! `cargo xtask dist`: the npm package, a source archive and a binary archive.

use crate::cmake::Build;
use crate::command::{Run, announce};
use crate::machine::{ANDROID, IOS};
use crate::system::{self, NPM};
use crate::{library, package};
use anyhow::{Result, ensure};
use rggml_codegen::Release;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const NPM_PACKAGE: &str = "packaging/react-native";

/// Every Android ABI that React Native has, iPhones, and their simulators.
const TARGETS: [&str; 7] = [
    ANDROID,
    "armv7-linux-androideabi",
    "i686-linux-android",
    "x86_64-linux-android",
    IOS,
    "aarch64-apple-ios-sim",
    "x86_64-apple-ios",
];

/// What building the library needs. Cargo wants every member of the workspace, xtask too.
const BUILD_INPUTS: &str =
    "CMakeLists.txt Cargo.lock Cargo.toml LICENSE NOTICE abi build.rs cmake crates include packaging/c src xtask";
const OTHER_SOURCES: &str =
    ".cargo .ci .gitignore README.md SECURITY.md c_tests clippy.toml docs examples fuzz packaging rustfmt.toml";

#[derive(clap::Args)]
pub struct Options {
    /// The phone targets whose libraries the npm package carries
    #[arg(long, value_delimiter = ',', num_args = 0.., value_parser = TARGETS, default_values = TARGETS)]
    targets: Vec<String>,
    /// Where the archives go [default: target/dist]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let out = path::absolute(options.out.clone().unwrap_or(library::target_dir().join("dist")))?;
    fs::create_dir_all(&out)?;
    let targets: Vec<_> = options.targets.iter().map(String::as_str).collect();
    for archive in [source_archive(&out)?, binary_archive(&out)?, npm_package(&out, &targets)?] {
        println!("{}", archive.display());
    }
    Ok(())
}

pub fn source_archive(out: &Path) -> Result<PathBuf> {
    archive(out, &format!("rggml-{VERSION}-source"), |folder| {
        copy_sources(&format!("{BUILD_INPUTS} {OTHER_SOURCES}"), folder)
    })
}

/// A prefix with the current releases installed, for this computer.
pub fn binary_archive(out: &Path) -> Result<PathBuf> {
    archive(out, &format!("rggml-{VERSION}-{}", host_target()), |folder| {
        for release in package::current()? {
            let build = Build { release: &release, target: None };
            build.archive()?;
            build.install_package(folder)?;
        }
        copy_sources("LICENSE NOTICE examples", folder)
    })
}

pub fn npm_package(out: &Path, targets: &[&str]) -> Result<PathBuf> {
    system::require(&[NPM])?;
    let staging = tempfile::tempdir()?;
    copy_sources(NPM_PACKAGE, staging.path())?;
    let home = staging.path().join(NPM_PACKAGE);
    copy_sources("LICENSE NOTICE", &home)?;
    fs::copy(crate::root().join("docs/react-native.md"), home.join("README.md"))?;
    copy_sources(BUILD_INPUTS, &home.join("source"))?;
    for release in package::current()? {
        add_libraries(&release, targets, &home)?;
    }
    Command::new("npm").args(["pack", "--loglevel=error", "--pack-destination"]).arg(out).current_dir(home).read()?;
    let archive = out.join(format!("rggml-{VERSION}.tgz"));
    ensure!(archive.is_file(), "the version in {NPM_PACKAGE}/package.json is not {VERSION}");
    Ok(archive)
}

/// This computer's library goes in too, so that the hook can be tried with no NDK.
fn add_libraries(release: &Release, targets: &[&str], home: &Path) -> Result<()> {
    let (prebuilt, host) = (home.join("prebuilt").join(&release.name), host_target());
    let mut for_apple = Vec::new();
    for target in targets.iter().copied().map(Some).chain([None]) {
        let name = target.unwrap_or(&host);
        announce(format!("Building {} for {name}", release.name));
        let built = Build { release, target }.archive()?;
        if name.contains("apple") {
            for_apple.push(OsString::from_iter([format!("{name}=").as_ref(), built.as_os_str()]));
        } else {
            fs::create_dir_all(prebuilt.join(name))?;
            fs::copy(built, prebuilt.join(name).join(format!("lib{}.a", release.library)))?;
        }
    }
    if !for_apple.is_empty() {
        let mut write = Command::new("node");
        write.arg(home.join("lib/xcframework.js")).arg(prebuilt.join(format!("{}.xcframework", release.library)));
        write.args(for_apple).env("LIPO", lipo()?).run()?;
    }
    Ok(())
}

/// LLVM's, which is not on Debian's PATH.
pub fn lipo() -> Result<PathBuf> {
    system::require(&[system::LLVM])?;
    Ok(Path::new(Command::new("llvm-config").arg("--bindir").read()?.trim()).join("llvm-lipo"))
}

fn host_target() -> String {
    format!("{}-unknown-linux-gnu", env::consts::ARCH)
}

/// Writes `name.tar.gz`, whose one folder `fill` fills.
fn archive(out: &Path, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let (staging, path) = (tempfile::tempdir()?, out.join(format!("{name}.tar.gz")));
    fill(&staging.path().join(name))?;
    let options = ["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--file"];
    Command::new("tar").args(options).arg(&path).arg(name).current_dir(&staging).read()?;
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
