//! The archives of `cargo xtask dist`, used outside the checkout.

use super::{Options, Tally, arm};
use crate::cmake::{Build, setting};
use crate::command::{Run, announce, as_a_user};
use crate::machine::Machine::Host;
use crate::machine::{self, ANDROID, IOS};
use crate::models::{SMOLLM, WHISPER_TINY};
use crate::package::{self, LLAMA_RN, WHISPER_RN};
use crate::system::{self, CLANG, LLVM, NPM, PYTHON, Tool};
use crate::{abi, audio, cache, consumer, dist, library};
use anyhow::{Result, ensure};
use rggml_quant::Type;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const EXAMPLE: &str = "examples/react-native";

const CTAGS: Tool = Tool { probe: &["ctags-universal", "--version"], packages: &["universal-ctags"] };
const GIT: Tool = Tool { probe: &["git", "--version"], packages: &["git"] };
pub const PKG_CONFIG: Tool = Tool { probe: &["pkg-config", "--version"], packages: &["pkg-config"] };
const RUBOCOP: Tool = Tool { probe: &["rubocop", "--version"], packages: &["rubocop"] };
const ZIP: Tool = Tool { probe: &["zip", "-v"], packages: &["zip"] };
const JDK: Tool = Tool { probe: &["javac", "-version"], packages: &["default-jdk-headless"] };

/// npm in the package's folder, with its development tools installed.
fn npm() -> Result<impl Fn() -> Command> {
    system::require(&[NPM, RUBOCOP, JDK])?;
    let npm = || {
        let mut npm = as_a_user("npm");
        npm.current_dir(crate::root().join(dist::NPM_PACKAGE)).arg("--loglevel=error");
        npm
    };
    npm().args(["install", "--no-save", "--ignore-scripts", "--no-audit", "--no-fund"]).read()?;
    Ok(npm)
}

pub fn scripts(_: &Options, tally: &mut Tally) -> Result<()> {
    let npm = npm()?;
    for script in ["lint:js", "lint:example", "types:js", "lint:ruby", "types:ruby", "lint:gradle"] {
        tally.check(script, || npm().args(["run", script]).read().map(drop));
    }
    tally.check("types:example", || {
        let example = example_with_types()?;
        npm().args(["run", "types:example"]).arg(example.path().join("jsconfig.json")).read().map(drop)
    });
    match machine::obstacle() {
        Some(obstacle) => tally.skip("actionlint", obstacle),
        None => {
            _ = tally.check("actionlint", || {
                let mut actionlint = Command::new(from_conda("actionlint", "1.7.12")?);
                actionlint.arg(crate::root().join(".github/workflows/react-native.yml")).read().map(drop)
            })
        }
    }
    Ok(())
}

/// A copy of the example app with the packages that it names. Those that they need in turn would take minutes to install.
fn example_with_types() -> Result<TempDir> {
    let copy = tempfile::tempdir()?;
    for file in ["app.config.js", "index.js", "jsconfig.json", "package.json"] {
        fs::copy(crate::root().join(EXAMPLE).join(file), copy.path().join(file))?;
    }
    fs::create_dir_all(copy.path().join("node_modules/@types"))?;
    for (name, folder) in example_packages()? {
        std::os::unix::fs::symlink(folder, copy.path().join("node_modules").join(name))?;
    }
    Ok(copy)
}

/// The folder of each package that the example names.
fn example_packages() -> Result<BTreeMap<String, PathBuf>> {
    let manifest: Value = serde_json::from_slice(&fs::read(crate::root().join(EXAMPLE).join("package.json"))?)?;
    let lists = ["dependencies", "devDependencies"].into_iter().filter_map(|list| manifest[list].as_object());
    let download = |(name, version): (&String, &Value)| {
        Ok((name.clone(), package::from_npm(name, version.as_str().unwrap_or_default())?))
    };
    lists.flatten().map(download).collect()
}

pub fn react_native(options: &Options, tally: &mut Tally) -> Result<()> {
    if !arm::can_emulate(tally) {
        return Ok(());
    }
    system::require(&[abi::BACKEND_LIBRARIES, abi::LIBCLANG, CLANG, CTAGS, LLVM, PYTHON, ZIP])?;
    let scratch = tempfile::tempdir()?;
    let example = example_packages()?;
    let inputs = [
        ("ARCHIVE", dist::npm_package(scratch.path(), &[ANDROID, IOS])?),
        ("REACT_NATIVE", example["react-native"].clone()),
        ("EXPO", example["expo"].clone()),
        ("EXPO_TEMPLATE", package::from_npm("expo-template-bare-minimum", "54.0.54")?),
        ("NEXT_LLAMA", package::named("llama.rn-0.13.0-rc.8")?),
        ("CLASSIC_WHISPER", package::named(package::CLASSIC)?),
        ("GRADLE", from_conda("gradle", "9.3.1")?),
        ("LLAMA_MODEL", options.models.get(SMOLLM, Type::Q8_0)?),
        ("WHISPER_MODEL", options.models.get(WHISPER_TINY, Type::F16)?),
        ("SPEECH", audio::speech()?),
        ("C_LIBRARY", library::oracle(&package::release(WHISPER_RN)?, Host)?.path),
        ("CARGO_TARGET_DIR", library::target_dir()),
        ("REPOSITORY", repository(scratch.path())?),
        ("APPLE_LINKER", machine::apple_linker()?),
        ("ANDROID_CARGO", machine::cross_cargo(ANDROID)?),
        ("IOS_CARGO", machine::cross_cargo(IOS)?),
        ("SCRATCH", scratch.path().to_owned()),
    ];
    let mut test = npm()?();
    test.env("RGGML_ABI_TOOL", crate::cmake::abi_tool()?);
    test.arg("test").envs(inputs.map(|(name, path)| (format!("TEST_{name}"), path)));
    tally.check("the npm package's tests", || test.env("TEST_ALL_CASES", options.all_cases.to_string()).run());
    if !options.all_cases {
        tally.skip("compiling and running both packages under the hook", "it takes minutes; see --all-cases");
    }
    Ok(())
}

/// A program from the conda-forge package of its name.
fn from_conda(name: &str, version: &str) -> Result<PathBuf> {
    let spec = format!("{name}={version}");
    let folder = cache::entry(name, &spec, |folder| {
        announce(format!("Getting {spec}"));
        let create = ["create", "--quiet", "--yes", "--no-deps", "--channel", "conda-forge", &spec, "--prefix"];
        Command::new("micromamba").args(create).arg(folder.join("prefix")).run()
    })?;
    Ok(folder.join("prefix/bin").join(name))
}

pub fn c_projects(options: &Options, tally: &mut Tally) -> Result<()> {
    system::require(&[PKG_CONFIG])?;
    let scratch = tempfile::Builder::new().prefix("rggml projects").tempdir()?;
    let (scratch, model) = (scratch.path(), options.models.get(SMOLLM, Type::Q8_0)?);
    let release = package::release(LLAMA_RN)?;
    let llama =
        [setting("PACKAGE", &package::sources(&release)?), setting("ENGINE", &consumer::engine(&release, Host)?)];
    let answers = |way: &str, settings: &[String]| {
        let project =
            build(&crate::root().join("xtask/consumers/c_project"), &scratch.join(way), &[&llama, settings].concat())?;
        for program in ["answer-static", "answer-shared"] {
            let answer = Command::new(project.join(program)).arg(&model).read()?;
            ensure!(answer.contains("Paris") && answer.contains("RGGML ="), "{program} printed {answer:?}");
        }
        Ok(())
    };

    let (installed, unpacked) = (scratch.join("prefix"), unpack(&dist::binary_archive(scratch)?)?);
    Command::new("cmake")
        .arg("--install")
        .arg(Build { release: &release, target: None }.dir())
        .arg("--prefix")
        .arg(&installed)
        .read()?;
    tally.check("find_package, on an installed release", || {
        answers("installed", &[setting("CMAKE_PREFIX_PATH", &installed)])
    });
    tally.check("find_package, on the binary archive with both releases", || {
        answers("unpacked", &[setting("CMAKE_PREFIX_PATH", &unpacked), format!("-DCOMPONENTS={LLAMA_RN}")])
    });
    tally.check("find_package names a release that is missing", || {
        let settings = [setting("CMAKE_PREFIX_PATH", &installed), format!("-DCOMPONENTS={WHISPER_RN}")];
        let error = answers("missing", &settings).err().map(|error| error.to_string()).unwrap_or_default();
        ensure!(error.contains(&format!("{WHISPER_RN} is not installed")), "the error is {error:?}");
        Ok(())
    });
    tally.check("the notices of the linked crates are current", dist::check_notices);
    tally.check("the binary archive has the notices", || notices(&unpacked));
    tally.check("the examples", || examples(&unpacked, &scratch.join("examples"), &model));
    const FETCHED: &str = "FetchContent, from a repository of the source archive";
    if !options.all_cases {
        tally.skip(FETCHED, "it compiles the kernels again; see --all-cases");
        return Ok(());
    }
    tally.check(FETCHED, || {
        let sources = repository(scratch)?;
        answers("fetched", &[format!("-DURL=file://{}", sources.display()), "-DRGGML_CARGO_PROFILE=dev".into()])
    });
    Ok(())
}

/// A git repository of the source archive.
fn repository(scratch: &Path) -> Result<PathBuf> {
    system::require(&[GIT])?;
    let sources = unpack(&dist::source_archive(scratch)?)?;
    for words in ["init --initial-branch=main", "add .", "-c user.name=test -c user.email= commit --message=test"] {
        Command::new("git").args(words.split(' ')).current_dir(&sources).read()?;
    }
    Ok(sources)
}

/// The binary archive names the licences of a crate and of Rust's standard library.
fn notices(archive: &Path) -> Result<()> {
    ensure!(fs::read_to_string(archive.join("NOTICE-CRATES"))?.contains("\nhalf ("), "the crate half is not named");
    let mut names = fs::read_dir(archive)?.flatten().map(|entry| entry.file_name());
    ensure!(names.any(|name| name.to_string_lossy().starts_with("NOTICE-RUST-")), "Rust's notices are missing");
    Ok(())
}

fn examples(prefix: &Path, folder: &Path, model: &Path) -> Result<()> {
    let settings = [setting("CMAKE_PREFIX_PATH", prefix), "-DCMAKE_C_FLAGS=-std=c11 -Wall -Wextra -Werror".into()];
    build(&prefix.join("examples"), folder, &settings)?;
    let listing = Command::new(folder.join("list_gguf")).arg(model).read()?;
    ensure!(listing.contains("tensor token_embd.weight: q8_0, 30081024 bytes"), "the listing is {listing}");

    let mut pkg_config = Command::new("pkg-config");
    pkg_config.args(["--static", "--cflags", "--libs", &format!("rggml-{LLAMA_RN}")]);
    let flags = shlex::split(&pkg_config.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")).read()?);
    let mut compile = Command::new("cc");
    compile.arg(prefix.join("examples/multiply.c")).args(flags.unwrap_or_default());
    compile.arg("-static").arg("-o").arg(folder.join("multiply-pkg-config")).read()?;
    for program in ["multiply", "multiply-pkg-config"] {
        let product = Command::new(folder.join(program)).read()?;
        ensure!(product == "21 43 65\n2100 4300 6500\n", "{program} printed {product:?}");
    }
    Ok(())
}

fn build(source: &Path, folder: &Path, settings: &[String]) -> Result<PathBuf> {
    as_a_user("cmake").args(["-G", "Ninja", "-S"]).arg(source).arg("-B").arg(folder).args(settings).read()?;
    as_a_user("cmake").arg("--build").arg(folder).read()?;
    Ok(folder.to_owned())
}

/// Unpacks an archive beside itself, and returns its folder.
fn unpack(archive: &Path) -> Result<PathBuf> {
    let folder = archive.with_extension("").with_extension("");
    fs::create_dir(&folder)?;
    Command::new("tar").arg("-xzf").arg(archive).arg("--strip-components=1").current_dir(&folder).read()?;
    Ok(folder)
}
