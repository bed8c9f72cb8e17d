//! Upstream's tests other than `test-backend-ops`, on our library.

use super::{Options, Tally, agreement, floats};
use crate::command::{Run, announce};
use crate::library::{self, Library};
use crate::machine::Machine::Host;
use crate::package::{self, LLAMA_RN};
use crate::recipe::Recipe;
use crate::{cache, consumer};
use anyhow::{Context, Result};
use rggml_codegen::Release;
use std::path::{Path, PathBuf};

/// Each program, with its arguments. That of `test-gguf` is its seed.
const TESTS: &[(&str, &[&str])] = &[
    ("test-alloc", &[]),
    ("test-barrier", &[]),
    ("test-gguf", &["1"]),
    ("test-opt", &[]),
    ("test-quantize-fns", &[]),
    ("test-rope", &[]),
];

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    let releases = if options.all_cases { package::current()? } else { vec![package::release(LLAMA_RN)?] };
    for release in releases {
        let (programs, ours) = (build(&release)?, library::ours(&release, Host)?);
        for (test, arguments) in TESTS {
            let name = format!("{test} for {}", release.name);
            tally.check(&name, || ours.command(&programs.join(test)).args(*arguments).read().map(drop));
        }
    }
    Ok(())
}

/// `test-llama-archs`, and its models' logits against the C library's.
pub fn architectures(_: &Options, tally: &mut Tally) -> Result<()> {
    let release = package::release(LLAMA_RN)?;
    let (program, ours, oracle) =
        (build(&release)?.join("archs"), library::ours(&release, Host)?, library::oracle(&release, Host)?);
    for line in ours.command(&program).arg("list").read()?.lines() {
        let (arch, source) = line.split_once(' ').context("cannot read the list of architectures")?;
        match source {
            "upstream" => tally.measure(arch, || {
                ours.command(&program).args(["check", arch]).read()?;
                compare(&program, arch, &ours, &oracle)
            }),
            "ours" => tally.measure(arch, || compare(&program, arch, &ours, &oracle)),
            obstacle => tally.skip(&format!("the architecture {arch}"), obstacle),
        }
    }
    Ok(())
}

fn compare(program: &Path, arch: &str, ours: &Library, oracle: &Library) -> Result<String> {
    let logits = |library: &Library| floats(library.command(program).args(["logits", arch]));
    agreement(&logits(ours)?, &logits(oracle)?)
}

/// The folder of the programs. They record only ggml's soname, so they run on either library.
fn build(release: &Release) -> Result<PathBuf> {
    let sources = package::upstream()?.join("tests");
    let mut tests = TESTS.iter().map(|&(test, _)| test).chain(["test-llama-archs"]);
    let add = |recipe: Recipe, test| recipe.with_file(&sources.join(test).with_extension("cpp"));
    let recipe = tests.try_fold(Recipe::read("upstream")?, add)?.renamed(release);
    let engine = if release.name == LLAMA_RN { consumer::engine(release, Host)? } else { PathBuf::new() };
    cache::entry(&format!("upstream-tests/{}", release.name), &cache::key((&recipe, &engine)), |folder| {
        let (package, oracle) = (package::sources(release)?, library::oracle(release, Host)?);
        announce(format!("Building upstream's tests for {}", release.name));
        recipe.build(
            Host,
            folder,
            &[("PACKAGE", package.as_ref()), ("LIBRARY", oracle.path.as_ref()), ("ENGINE", engine.as_ref())],
        )
    })
}
