//! Upstream's `test-backend-ops`, which compiles against whisper.rn's ggml as it is. A source tree has its own.

use super::{Options, Tally};
use crate::cache;
use crate::command::{Run, announce};
use crate::library::{self, Library};
use crate::machine::Machine::{self, Host};
use crate::package::{self, WHISPER_RN};
use crate::recipe::Recipe;
use anyhow::{Result, ensure};
use rggml_codegen::Release;
use std::path::{Path, PathBuf};

const ISAS: &str =
    if cfg!(target_arch = "aarch64") { "portable,neon,dotprod,fhm,i8mm,bf16" } else { "portable,avx2,avxvnni,avx512" };

/// Finite differences on random data fail now and then on any library, so a verdict takes this many runs.
const GRADIENT_RUNS: usize = 3;

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    compare(Host, ISAS, if options.all_cases { "all" } else { "slice" }, tally)?;
    if options.all_cases {
        let release = package::release(WHISPER_RN)?;
        let (oracle, ours) = (library::oracle(&release, Host)?, library::ours(&release, Host)?);
        tally.measure("upstream's gradient cases", || gradients(&build(&release, &oracle)?, &ours, &oracle));
    }
    Ok(())
}

/// `extent` is one of the runner's: sample, slice or all.
pub fn compare(machine: Machine, isas: &str, extent: &str, tally: &mut Tally) -> Result<()> {
    let release = package::release(WHISPER_RN)?;
    run_cases(&release, &library::ours(&release, machine)?, isas, extent, tally)
}

/// The cases in the release's own tree, if it has any. `extent` may be followed by ops, as in `all,ROPE,TRI`.
pub fn compare_own(release: &Release, ours: &Library, extent: &str, tally: &mut Tally) -> Result<()> {
    if own_cases(release).is_none() {
        tally.skip(&format!("the op cases of {}", release.name), "its sources have no test-backend-ops.cpp");
        return Ok(());
    }
    run_cases(release, ours, ISAS, extent, tally)
}

fn own_cases(release: &Release) -> Option<PathBuf> {
    let home = package::tree(release).ok()?.home;
    ["tests", "../tests"].map(|tests| home.join(tests).join("test-backend-ops.cpp")).into_iter().find(|it| it.exists())
}

fn run_cases(release: &Release, ours: &Library, isas: &str, extent: &str, tally: &mut Tally) -> Result<()> {
    let oracle = library::oracle(release, ours.machine)?;
    let mut runner = oracle.command(&build(release, &oracle)?);
    let mut report = String::new();
    tally.measure(&format!("upstream's op cases ({extent}) for {} on {isas}", release.name), || {
        report = runner.arg("compare").arg(&ours.path).arg(isas).args(extent.split(',')).read()?;
        Ok(last_line(&report))
    });
    for isa in report.lines().filter_map(|line| line.strip_prefix("lacks ")) {
        tally.skip(&format!("upstream's op cases on {isa}"), "this CPU cannot run it");
    }
    Ok(())
}

fn build(release: &Release, oracle: &Library) -> Result<PathBuf> {
    let source = match own_cases(release) {
        Some(own) => own,
        None => package::upstream()?.join("tests/test-backend-ops.cpp"),
    };
    let recipe = Recipe::read("backend_ops")?.with_file(&source)?.renamed(release);
    let name = format!("backend-ops/{}", oracle.machine.folder(&release.name));
    let folder = cache::entry(&name, &cache::key(&recipe), |folder| {
        announce("Building upstream's test-backend-ops");
        let package = package::sources(release)?;
        recipe.build(oracle.machine, folder, &[("PACKAGE", package.as_ref()), ("LIBRARY", oracle.path.as_ref())])
    })?;
    Ok(folder.join("backend-ops"))
}

/// Fails if a case always fails on our library and always passes on the C one.
fn gradients(runner: &Path, ours: &Library, oracle: &Library) -> Result<String> {
    let (mut suspects, counts) = gradients_that(&["failed"], runner, ours, &[])?;
    for _ in 1..GRADIENT_RUNS {
        if !suspects.is_empty() {
            suspects = gradients_that(&["failed"], runner, ours, &suspects)?.0;
        }
    }
    let steady = suspects.len();
    for _ in 0..GRADIENT_RUNS {
        if !suspects.is_empty() {
            let excused = gradients_that(&["failed", "untested"], runner, oracle, &suspects)?.0;
            suspects.retain(|case| !excused.contains(case));
        }
    }
    ensure!(suspects.is_empty(), "these cases pass only on the C library: {}", suspects.join(" "));
    Ok(format!("{counts}; {steady} of the failures repeat, and the C library passes none of those"))
}

/// The numbers of the cases with these outcomes, of `cases` or else of all, and the line that counts them.
fn gradients_that(
    outcomes: &[&str],
    runner: &Path,
    library: &Library,
    cases: &[String],
) -> Result<(Vec<String>, String)> {
    let output = library.command(runner).args(["grad", "all"]).args(cases).output()?;
    let (text, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(matches!(output.status.code(), Some(0 | 1)), "the runner ended with {}\n{errors}", output.status);
    let numbers = text
        .lines()
        .filter_map(|line| line.split_once(' ').filter(|(outcome, _)| outcomes.contains(outcome))?.1.split(' ').next());
    Ok((numbers.map(str::to_owned).collect(), last_line(&text)))
}

fn last_line(text: &str) -> String {
    text.lines().last().unwrap_or_default().to_owned()
}
