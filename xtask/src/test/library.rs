//! The steps that test the library as C sees it: headers, ABI, CMake's build and the C tests.

use super::{Options, Tally};
use crate::cmake::{Build, setting};
use crate::command::{Run, announce};
use crate::library::{self, Library};
use crate::machine::Machine::Host;
use crate::{abi, headers, package};
use anyhow::{Result, ensure};
use rggml_codegen::Release;
use std::process::Command;
use std::thread;

pub fn headers(_: &Options, tally: &mut Tally) -> Result<()> {
    tally.check("include/ and docs/functions.md are up to date", || headers::update(true));
    Ok(())
}

pub fn abi(_: &Options, tally: &mut Tally) -> Result<()> {
    for release in package::current()? {
        tally.measure(&format!("the declarations of {}", release.name), || abi::check_declarations(&release));
        let (ours, oracle) = (library::ours(&release, Host)?, library::oracle(&release, Host)?);
        tally.measure(&format!("the exports of {}", release.name), || {
            abi::check_exports(&release, &ours.path, &oracle.path)
        });
    }
    Ok(())
}

pub fn links(_: &Options, tally: &mut Tally) -> Result<()> {
    for release in package::current()? {
        let ours = library::ours(&release, Host)?;
        tally.check(&format!("{} links, with our headers", release.name), || abi::check_links(&release, &ours.path));
    }
    Ok(())
}

pub fn ctest(_: &Options, tally: &mut Tally) -> Result<()> {
    let releases = package::current()?;
    // Each release's tests link to another's library, so all are built first.
    // Cargo holds one release at a time, and the steps before left it with the last.
    let on_host = |release| Build { release, target: None };
    for release in releases.iter().rev() {
        let peer = releases.iter().find(|other| other.own_prefix != release.own_prefix).map(on_host);
        build(&on_host(release), Some(&library::oracle(release, Host)?), peer, &["all"])?;
        // Later steps want it, and now it costs nothing.
        on_host(release).archive()?;
    }
    for release in &releases {
        tally.check(&format!("CTest for {}", release.name), || runner(&on_host(release))?.run());
    }
    Ok(())
}

/// Builds the C tests whose names start with `goal`, and gives each the environment that CTest would.
pub fn programs(release: &Release, goal: &str) -> Result<Vec<Command>> {
    let (tests, oracle) = (Build { release, target: None }, library::oracle(release, Host)?);
    build(&tests, Some(&oracle), None, &[goal])?;
    let (folder, mut programs) = (tests.dir().join("c_tests"), Vec::new());
    for entry in walkdir::WalkDir::new(&folder).max_depth(1).sort_by_file_name() {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(goal) {
            let mut test = Command::new(entry.path());
            test.env("LD_LIBRARY_PATH", tests.dir().join("lib")).env("RGGML_ORACLE", &oracle.path);
            test.env("RGGML_PLUGINS", folder.join("plugins"));
            programs.push(test);
        }
    }
    ensure!(!programs.is_empty(), "there is no test {goal}");
    Ok(programs)
}

/// Builds the library and some C tests. Without a `peer`, the one from before stays.
pub fn build(build: &Build, oracle: Option<&Library>, peer: Option<Build>, goals: &[&str]) -> Result<()> {
    build_with(build, oracle, peer.map(|peer| setting("RGGML_PEER_BUILD_DIR", &peer.dir())), goals)
}

pub fn build_with(build: &Build, oracle: Option<&Library>, further: Option<String>, goals: &[&str]) -> Result<()> {
    let package = setting("RGGML_PACKAGE_DIR", &package::sources(build.release)?);
    let mut settings = vec!["-DRGGML_BUILD_TESTS=ON".into(), package];
    settings.extend(oracle.map(|oracle| setting("RGGML_ORACLE", &oracle.path)));
    settings.extend(further);
    announce(format!("Building the C tests for {}", build.release.name));
    build.make(&settings, goals)
}

pub fn runner(build: &Build) -> Result<Command> {
    let (mut ctest, jobs) = (Command::new("ctest"), thread::available_parallelism()?.to_string());
    ctest.args(["--output-on-failure", "--no-tests=error", "--parallel", &jobs]).current_dir(build.dir());
    Ok(ctest)
}
