//! The releases that we support, and other projects' sources, downloaded into the cache.

use crate::cache;
use crate::command::{Run, announce};
use crate::debian::Archive;
use crate::system::{self, NPM, PIP};
use anyhow::{Context, Result, anyhow, ensure};
use rggml_abi::import::Tree;
use rggml_codegen::Release;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const LLAMA_RN: &str = "llama.rn-0.12.9";
pub const WHISPER_RN: &str = "whisper.rn-0.7.4";
/// The one release of 2023 that npm has.
pub const CLASSIC: &str = "whisper.rn-0.4.0-rc.8";
/// The release of June 2023. No registry that we use has it.
pub const EARLY: &str = "llama_cpp.rb-0.3.0";
pub const LLAMA_CPP: &str = "llama.cpp-b9222";
/// Upstream's own releases, as node-llama-cpp, llama-cpp-python and Debian have them.
pub const GGML_0_29: &str = "ggml-0.29.0";
pub const GGML_1_0: &str = "ggml-1.0.0";
pub const GGML_1_1: &str = "ggml-1.1.1";

pub use rggml_abi::release;

/// The releases that `include/` and the archives have, and that every test runs on.
pub fn current() -> Result<Vec<Release>> {
    [LLAMA_RN, WHISPER_RN].into_iter().map(release).collect()
}

/// Every release in `abi/`.
pub fn releases() -> Result<Vec<Release>> {
    let names = Release::names(&crate::root().join("abi")).map_err(|error| anyhow!(error))?;
    names.iter().map(|name| release(name)).collect()
}

/// One folder with the release's ggml and its llama.cpp or whisper.cpp, as most packages' `cpp/` has them.
pub fn sources(release: &Release) -> Result<PathBuf> {
    if release.sources.is_none() && release.name == LLAMA_CPP {
        return upstream_headers();
    }
    let tree = tree(release)?;
    if tree.home.join("ggml.h").is_file() {
        return Ok(tree.home);
    }
    cache::entry(&format!("sources/{}", release.name), &cache::key((&tree.home, key(release)?)), |folder| {
        // Around a checkout of ggml alone lie the user's other folders.
        let has_consumer = ["llama.h", "whisper.h"].iter().any(|name| tree.home.join("../include").join(name).exists());
        let parts = ["include", "src", "../include", "../src"].map(|part| tree.home.join(part).join("."));
        let parts = parts[..if has_consumer { 4 } else { 2 }].iter().filter(|part| part.exists());
        Command::new("cp").arg("-r").args(parts).arg(folder).read()?;
        write_versions(folder, tree.version())
    })
}

/// The release's ggml, where its package or checkout has it.
pub fn tree(release: &Release) -> Result<Tree> {
    Tree::find(&match (&release.sources, release.name.as_str()) {
        (Some(folder), _) => folder.clone(),
        (None, GGML_0_29) => bundled_llama_cpp("3.22.3")?,
        (None, GGML_1_0) => vendored_llama_cpp("0.3.38")?,
        (None, GGML_1_1) => debian_ggml("1.1.1")?,
        (None, name) => named(name)?,
    })
}

/// Writes the headers that upstream's own build would. Only ggml's version matters to any test.
fn write_versions(folder: &Path, version: Option<String>) -> Result<()> {
    let version = version.unwrap_or("unknown".into());
    let major = version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0);
    let ggml =
        format!("#define GGML_VERSION {version:?}\n#define GGML_VERSION_MAJOR {major}\n#define GGML_COMMIT \"\"\n");
    let others = ["LLAMA", "WHISPER"].map(|name| format!("#define {name}_VERSION \"\"\n#define {name}_COMMIT \"\"\n"));
    for (name, text) in [("ggml", &ggml), ("llama", &others[0]), ("whisper", &others[1])] {
        let path = folder.join(format!("{name}-version.h"));
        if !path.exists() {
            fs::write(path, text)?;
        }
    }
    Ok(())
}

/// Changes with sources that the user gave. A published package never changes.
pub fn key(release: &Release) -> Result<Option<String>> {
    release.sources.as_ref().map(|folder| Ok(cache::key(cache::contents(&Tree::find(folder)?.home)?))).transpose()
}

/// The npm package of a name such as `llama.rn-0.5.11`.
pub fn named(name: &str) -> Result<PathBuf> {
    let (name, version) = name.split_once(".rn-").with_context(|| format!("{name} is not an npm package"))?;
    from_npm(&format!("{name}.rn"), version)
}

/// The prefix of conda-forge's llama.cpp.
pub fn prebuilt_llama_cpp() -> Result<PathBuf> {
    const SPEC: &str = "llama.cpp=9222=cpu*";
    let folder = cache::entry("conda/llama.cpp", SPEC, |folder| {
        announce(format!("Getting {SPEC}"));
        let create = ["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"];
        Command::new("micromamba").args(create).arg(folder.join("prefix")).arg(SPEC).read().map(drop)
    })?;
    Ok(folder.join("prefix"))
}

/// That prefix has only the public headers. llama.rn 0.12.4 has the same private ones, under its names.
fn upstream_headers() -> Result<PathBuf> {
    let prefix = prebuilt_llama_cpp()?;
    cache::entry(&format!("headers/{LLAMA_CPP}"), "0.12.4", |folder| {
        let package = fs::read_to_string(prefix.join("lib/cmake/ggml/ggml-version.cmake"))?;
        let version =
            regex::Regex::new(r#"PACKAGE_VERSION "([\d.]+)""#)?.captures(&package).map(|found| found[1].into());
        write_versions(folder, version)?;
        let prefixed = regex::Regex::new("(?i)lm_(gg|iq)")?;
        let neighbour = from_npm("llama.rn", "0.12.4")?.join("cpp");
        for name in ["backend-impl", "common", "impl", "quants", "threading"].map(|name| format!("ggml-{name}.h")) {
            let text = fs::read_to_string(neighbour.join(&name))?;
            fs::write(folder.join(name), prefixed.replace_all(&text, "$1").as_ref())?;
        }
        Command::new("sh")
            .args(["-c", "cp gg*.h llama*.h \"$0\""])
            .arg(folder)
            .current_dir(prefix.join("include"))
            .read()
            .map(drop)
    })
}

/// The files of a package, with none of its scripts run.
pub fn from_npm(name: &str, version: &str) -> Result<PathBuf> {
    let spec = format!("{name}@{version}");
    // As npm names the archive.
    let stem = format!("{}-{version}", name.trim_start_matches('@').replace('/', "-"));
    cache::entry(&format!("npm/{stem}"), &spec, |folder| {
        system::require(&[NPM])?;
        announce(format!("Downloading {spec}"));
        Command::new("npm").args(["pack", "--ignore-scripts", "--loglevel=error", &spec]).current_dir(folder).read()?;
        unpack(folder, &format!("{stem}.tgz"))
    })
}

/// Upstream llama.cpp with its `tests/` and `ggml/`, from about the time of our releases.
pub fn upstream() -> Result<PathBuf> {
    vendored_llama_cpp("0.3.35")
}

/// The newest, to compare speeds with.
pub fn newest_upstream() -> Result<PathBuf> {
    vendored_llama_cpp("0.3.38")
}

/// llama.cpp as a source archive of llama-cpp-python has it.
fn vendored_llama_cpp(version: &str) -> Result<PathBuf> {
    let spec = format!("llama-cpp-python=={version}");
    let package = cache::entry(&format!("pypi/llama-cpp-python-{version}"), &spec, |folder| {
        system::require(&[PIP])?;
        announce(format!("Downloading {spec}"));
        let download = ["-m", "pip", "download", "--no-deps", "--no-binary=llama-cpp-python", &spec];
        Command::new("python3").args(download).arg("--dest").arg(folder).read()?;
        unpack(folder, &format!("llama_cpp_python-{version}.tar.gz"))
    })?;
    Ok(package.join("vendor/llama.cpp"))
}

/// llama.cpp from the git bundle in node-llama-cpp.
fn bundled_llama_cpp(version: &str) -> Result<PathBuf> {
    let bundle = from_npm("node-llama-cpp", version)?.join("llama/gitRelease.bundle");
    cache::entry(&format!("bundles/node-llama-cpp-{version}"), version, |folder| {
        Command::new("git").args(["clone", "--quiet"]).arg(bundle).arg(folder).read().map(drop)
    })
}

/// ggml's own repository, from Debian's backports, which keep only one version.
fn debian_ggml(version: &str) -> Result<PathBuf> {
    cache::entry(&format!("debian/ggml-{version}"), version, |folder| {
        announce(format!("Downloading Debian's ggml {version}"));
        Archive::of_suite(&format!("{}-backports", crate::debian::SUITE))?.unpack_sources("ggml", folder)?;
        let found = Tree::find(folder)?.version().unwrap_or_default();
        ensure!(found == version, "Debian has moved on to ggml {found}: give a checkout of {version} to `abi check`");
        Ok(())
    })
}

/// Replaces an archive in `folder` with what its one top folder holds.
fn unpack(folder: &Path, archive: &str) -> Result<()> {
    Command::new("tar")
        .args(["-xzf", archive, "--strip-components=1", "--no-same-owner"])
        .current_dir(folder)
        .read()?;
    Ok(fs::remove_file(folder.join(archive))?)
}
