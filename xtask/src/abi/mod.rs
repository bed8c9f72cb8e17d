//! Checks that our library can stand in for a release's C one.

mod exports;
mod table;
mod whole;

use crate::command::Run;
use crate::system::{self, Tool};
use crate::{library, package};
use anyhow::{Result, ensure};
use rggml_abi::headers::{self, PUBLIC};
use rggml_abi::{Facts, import};
use rggml_codegen::Release;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

pub use exports::{check_exports, defined_in};
pub use table::table;
pub use whole::{BACKEND_LIBRARIES, check_links};

pub const LIBCLANG: Tool = Tool {
    probe: &["sh", "-c", "ls /usr/lib*/libclang.so || ls /usr/lib/llvm*/lib/libclang.so"],
    packages: &["libclang-dev"],
};

/// Compares what our source declares with the consumer's headers: signatures, layouts, numbers and macros.
pub fn check_declarations(release: &Release) -> Result<String> {
    system::require(&[LIBCLANG])?;
    let package = package::sources(release)?;
    // Importing compares them all.
    let imported = import::toml(&import::import(&package, Some(&release.name))?);
    let is_current = fs::read_to_string(library::abi_file(release)).ok().is_none_or(|named| named == imported);
    ensure!(
        is_current,
        "abi/{0}.toml is out of date: run `cargo xtask abi import {1} --name {0}`",
        release.name,
        package.display()
    );

    // Then header by header, so that each declaration is where its users look for it.
    let ours = tempfile::tempdir()?;
    headers::write(&headers::public(release)?, ours.path())?;
    let (mut problems, mut count) = (BTreeSet::new(), 0);
    for header in headers::readable().filter(|name| PUBLIC.contains(name) && release.headers.contains_key(*name)) {
        let read = |folder| Facts::read(folder, &[header], &release.own_prefix);
        let (mut theirs, our) = (read(&package)?, read(ours.path())?);
        theirs.retain_functions(|name| !import::NEVER_DEFINED.iter().any(|&never| release.rename(never) == name));
        problems.extend(theirs.differences(&our, true));
        count = count.max(theirs.shared_with(&our));
        let our_macros = macros(ours.path(), header)?;
        let missing = macros(&package, header)?.into_iter().filter(|name| !our_macros.contains(name));
        problems.extend(missing.map(|name| format!("macro {name}: we lack it")));
    }
    report(release, problems)?;
    Ok(format!("over {count} signatures, types, fields and values agree"))
}

/// The names of the ggml macros that `header` defines.
fn macros(folder: &Path, header: &str) -> Result<BTreeSet<String>> {
    let definitions = Command::new("cc").args(["-dM", "-E", "-w"]).arg(folder.join(header)).read()?;
    let names = definitions.lines().filter_map(|line| line.split([' ', '(']).nth(1));
    Ok(names.filter(|name| name.contains("GGML_") || name.contains("GGUF_")).map(str::to_owned).collect())
}

fn report(release: &Release, problems: BTreeSet<String>) -> Result<()> {
    ensure!(problems.is_empty(), "we differ from {}:\n  {}", release.name, Vec::from_iter(problems).join("\n  "));
    Ok(())
}
