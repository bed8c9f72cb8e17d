//! Upstream's tests other than `test-backend-ops`, on our library.

use super::{Options, Tally, floats};
use crate::command::{Run, announce};
use crate::library::{self, command_on};
use crate::package::{self, LLAMA_RN};
use crate::recipe::Recipe;
use crate::{cache, consumer};
use anyhow::{Result, ensure};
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

/// Upstream's limit on the squared error between two backends' logits, as a share of their squares.
const MAX_ERROR: f64 = 1e-4;

pub fn run(_: &Options, tally: &mut Tally) -> Result<()> {
    for release in package::releases()? {
        let (programs, ours) = (build(&release)?, library::ours(&release)?);
        for (test, arguments) in TESTS {
            let name = format!("{test} for {}", release.name);
            tally.check(&name, || command_on(&ours, &programs.join(test)).args(*arguments).read().map(drop));
        }
    }
    Ok(())
}

/// `test-llama-archs`, and its models' logits against the C library's.
pub fn architectures(_: &Options, tally: &mut Tally) -> Result<()> {
    let release = package::release(LLAMA_RN)?;
    let (program, ours, oracle) =
        (build(&release)?.join("archs"), library::ours(&release)?, library::oracle(&release)?);
    let mut left_out = Vec::new();
    for line in command_on(&ours, &program).arg("list").read()?.lines() {
        match line.split_once(' ') {
            Some((arch, "runs")) => tally.measure(arch, || compare(&program, arch, &ours, &oracle)),
            other => left_out.extend(other.map(|(arch, _)| arch.to_owned())),
        }
    }
    let name = format!("{} architectures", left_out.len());
    tally.skip(&name, &format!("upstream's test has no working model of {}", left_out.join(", ")));
    Ok(())
}

fn compare(program: &Path, arch: &str, ours: &Path, oracle: &Path) -> Result<String> {
    command_on(ours, program).args(["check", arch]).read()?;
    let logits = |library| floats(command_on(library, program).args(["logits", arch]));
    let (found, expected) = (logits(ours)?, logits(oracle)?);
    ensure!(found.len() == expected.len(), "{} logits for the C library's {}", found.len(), expected.len());
    let errors: f64 = found.iter().zip(&expected).map(|(found, expected)| f64::from(found - expected).powi(2)).sum();
    let error = errors / expected.iter().map(|&expected| f64::from(expected).powi(2)).sum::<f64>();
    let finding = format!("relative squared error {error:.1e}");
    ensure!(error <= MAX_ERROR, finding);
    Ok(finding)
}

/// The folder of the programs. They record only ggml's soname, so they run on either library.
fn build(release: &Release) -> Result<PathBuf> {
    let sources = package::upstream()?.join("tests");
    let mut tests = TESTS.iter().map(|&(test, _)| test).chain(["test-llama-archs"]);
    let add = |recipe: Recipe, test| recipe.with_file(&sources.join(test).with_extension("cpp"));
    let recipe = tests.try_fold(Recipe::read("upstream")?, add)?.renamed(release);
    let engine = if release.name == LLAMA_RN { consumer::engine(release)? } else { PathBuf::new() };
    cache::entry(&format!("upstream-tests/{}", release.name), &cache::key((&recipe, &engine)), |folder| {
        let (package, oracle) = (package::sources(release)?, library::oracle(release)?);
        announce(format!("Building upstream's tests for {}", release.name));
        recipe
            .build(folder, &[("PACKAGE", package.as_ref()), ("LIBRARY", oracle.as_ref()), ("ENGINE", engine.as_ref())])
    })
}
