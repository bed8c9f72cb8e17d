//! Checks that our library can stand in for a release's C one.

mod exports;
mod facts;
mod whole;

use crate::headers::{self, PRIVATE, PUBLIC};
use crate::machine::Machine::Host;
use crate::{library, package};
use anyhow::{Result, ensure};
use facts::Facts;
use rggml_codegen::Release;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

pub use exports::{check_exports, defined_in};
pub use whole::{BACKEND_LIBRARIES, check_links};

/// The consumer's private headers whose functions we export, all of them.
const THEIR_PRIVATE: [&str; 3] = ["ggml-impl.h", "ggml-backend-impl.h", "ggml-threading.h"];

/// The consumer's public headers that are C.
fn their_public() -> impl Iterator<Item = &'static str> {
    PUBLIC.into_iter().filter(|name| !["ggml-cpp.h", "rggml.h"].contains(name))
}

/// Compares what our source declares with the consumer's headers: signatures, layouts, numbers and macros.
pub fn check_declarations(release: &Release) -> Result<String> {
    let package = package::sources(release)?;
    let defined = exports::defined_in(&library::oracle(release, Host)?.path)?;
    let ours = tempfile::tempdir()?;
    write_headers(release, ours.path())?;
    let mut problems = BTreeSet::new();

    // Header by header, so that each declaration is where its users look for it.
    for header in their_public() {
        let mut theirs = Facts::read(&package, &[header])?;
        theirs.retain_functions(|name| defined.contains(name));
        problems.extend(theirs.differences(&Facts::read(ours.path(), &[header])?, true));
        let our_macros = facts::macros(ours.path(), header)?;
        let missing = facts::macros(&package, header)?.into_iter().filter(|name| !our_macros.contains(name));
        problems.extend(missing.map(|name| format!("macro {name}: we lack it")));
    }

    // Of the private headers we need only what crosses the ABI, but all of that must agree.
    fs::write(ours.path().join("private.h"), headers::private(release)?)?;
    let our_private = Facts::read(ours.path(), &Vec::from_iter(their_public().chain(["private.h"])))?;
    let their_private = Facts::read(&package, &Vec::from_iter(their_public().chain(THEIR_PRIVATE).chain(PRIVATE)))?;
    problems.extend(their_private.differences(&our_private, false));

    report(release, problems)?;
    Ok(format!("{} signatures, types, fields and values agree", their_private.shared_with(&our_private)))
}

/// Writes the public headers as the source now has them, whatever the state of `include/`.
fn write_headers(release: &Release, folder: &Path) -> Result<()> {
    headers::public(release)?.into_iter().try_for_each(|(name, text)| Ok(fs::write(folder.join(name), text)?))
}

fn report(release: &Release, problems: BTreeSet<String>) -> Result<()> {
    ensure!(problems.is_empty(), "we differ from {}:\n  {}", release.name, Vec::from_iter(problems).join("\n  "));
    Ok(())
}
