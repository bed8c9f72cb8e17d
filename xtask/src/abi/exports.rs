//! Compares the two libraries' symbols.

use super::report;
use crate::command::Run;
use crate::{cache, package};
use anyhow::Result;
use rggml_abi::{Facts, headers, source};
use rggml_codegen::Release;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The names that a shared library exports.
pub fn defined_in(library: &Path) -> Result<BTreeSet<String>> {
    let listing = Command::new("nm").args(["--dynamic", "--defined-only", "--format=posix"]).arg(library).read()?;
    Ok(listing.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
}

/// Checks that the library at `ours` exports all that a consumer may use of the C one, and nothing unlisted.
pub fn check_exports(release: &Release, ours: &Path, oracle: &Path) -> Result<String> {
    let package = package::sources(release)?;
    let (ours, mut theirs) = (defined_in(ours)?, defined_in(oracle)?);
    for part in ["libggml-base.so", "libggml-cpu.so"]
        .map(|name| oracle.with_file_name(name))
        .iter()
        .filter(|part| part.exists())
    {
        theirs.extend(defined_in(part)?);
    }
    let mut problems = BTreeSet::new();

    let declared = Facts::read(
        &package,
        &Vec::from_iter(headers::readable().filter(|name| package.join(name).exists())),
        &release.own_prefix,
    )?;
    let is_listed_as_unknown = |name: &str| release.unknown.0.iter().any(|unknown| release.rename(unknown) == name);
    for name in
        declared.symbols().filter(|&name| theirs.contains(name) && !ours.contains(name) && !is_listed_as_unknown(name))
    {
        problems.insert(format!("{name}: not exported"));
    }
    let used = used_by_sources(&package, &theirs)?;
    for (name, file) in used.iter().filter(|(name, _)| !ours.contains(*name)) {
        problems.insert(format!("{name}: not exported, and {} uses it", file.display()));
    }

    let in_source = source::read(release)?;
    let listed =
        BTreeSet::from_iter(in_source.values().flat_map(|header| header.symbols()).map(|name| release.rename(&name)));
    let own = release.rename("rggml_");
    let is_known = |name: &String| theirs.contains(name) || declared.symbols().any(|known| known == name);
    let foreign = listed.iter().filter(|name| !name.starts_with(&own) && !is_known(name));
    problems.extend(foreign.map(|name| format!("{name}: the C library has no such function")));
    let unlisted = ours.symmetric_difference(&listed);
    problems.extend(unlisted.map(|name| format!("{name}: the library and docs/functions.md disagree about it")));

    report(release, problems)?;
    Ok(format!("{} functions, of which the package's sources name {}", ours.len(), used.len()))
}

/// Which of `symbols` the package's sources name, outside ggml itself, with one file that names each.
///
/// This reads text, so it covers what we cannot compile: the Metal and Hexagon backends, and the JSI layer.
fn used_by_sources(package: &Path, symbols: &BTreeSet<String>) -> Result<BTreeMap<String, PathBuf>> {
    let comments = regex::Regex::new(r"(?s)//[^\n]*|/\*.*?\*/")?;
    // Some releases keep ggml's kernels, and its Metal backend, beside its core.
    let replaced =
        regex::Regex::new(r"^(ggml-cpu/|amx/|(cpu-common|simd-mappings|sgemm|vec|ops|\w+ary-ops)\.|gg[^/]*$)")?;
    let mut used = BTreeMap::new();
    for (path, bytes) in cache::contents(package)? {
        let is_source =
            path.extension().is_some_and(|end| ["c", "cpp", "h", "hpp", "m", "mm"].iter().any(|&x| end == x));
        let is_ggml = replaced.is_match(&path.to_string_lossy()) && !path.to_string_lossy().starts_with("ggml-metal");
        // It runs on the DSP, and links to nothing of the host's.
        let is_firmware = path.starts_with("ggml-hexagon/htp");
        if is_source && !is_ggml && !is_firmware {
            let text = String::from_utf8_lossy(&bytes);
            let code = comments.replace_all(&text, " ");
            for word in
                code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|&word| symbols.contains(word))
            {
                used.entry(word.to_owned()).or_insert_with(|| path.clone());
            }
        }
    }
    Ok(used)
}
