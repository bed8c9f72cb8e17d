//! Works out a release's facts from its headers.
//!
//! The facts are a proposal. Our headers are then generated from them, and must agree with the release's own.

mod file;
mod naming;
#[cfg(test)]
mod tests;
mod tree;
mod unknown;

pub use file::toml;
pub use tree::Tree;

use crate::Facts;
use crate::headers::{self, PRIVATE, PUBLIC};
use anyhow::{Context, Result, ensure};
use naming::Naming;
use regex::Regex;
use rggml_codegen::capabilities::{CAPABILITIES, GENERATIONS, Sign};
use rggml_codegen::words::Words;
use rggml_codegen::{Header, Release, Vocabulary};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Our templates define these, since they are no plain numbers or differ between targets.
const IN_TEMPLATES: [&str; 4] = ["GGML_MEM_ALIGN", "GGML_N_TASKS_MAX", "GGML_TENSOR_SIZE", "GGML_OBJECT_SIZE"];

/// ggml declares these, and in some releases or all does not define them.
pub const NEVER_DEFINED: [&str; 3] = ["ggml_threadpool_get_n_threads", "ggml_graph_export", "ggml_graph_import"];

/// Fails with a list of all that we cannot honour, if there is any. What is only new to us is noted in the result.
pub fn import(folder: &Path, name: Option<&str>) -> Result<Release> {
    let tree = Tree::find(folder)?;
    let originals = tree.headers()?;
    let naming = Naming::infer(&originals)?;
    let theirs = tempfile::tempdir()?;
    let comments = Regex::new(r"(?s)//[^\n]*|/\*.*?\*/")?;
    let mut code = BTreeMap::new();
    for (&header, text) in &originals {
        let text = naming.undo(text);
        fs::write(theirs.path().join(header), &text)?;
        if header != "ggml-common.h" {
            code.insert(header, comments.replace_all(&text, " ").into_owned());
        }
    }
    let readable = Vec::from_iter(headers::readable().filter(|header| code.contains_key(header)));
    let facts = Facts::read(theirs.path(), &readable, "")?;

    let sha256 = tree::fingerprint(&originals);
    let name = name.map_or_else(|| tree.name(&sha256), str::to_owned);
    let mut release = Release { name, ggml_version: tree.version(), ..Default::default() };
    classify(&mut release, &facts, &tree.read("ggml.c").unwrap_or_default())?;
    let vocabulary = Vocabulary::of(&release);
    for header in PUBLIC.into_iter().chain(PRIVATE).filter(|header| code.contains_key(header)) {
        release.headers.insert(header.to_owned(), numbers(header, &code[header], &facts, vocabulary));
    }
    list_symbols(&mut release, &facts, &code)?;

    unknown::note_symbols(&mut release)?;
    let mut problems = unknown::note_numbers(&mut release, &facts);
    problems.extend(unsettable(&release, &code)?);
    let differences = differences(&mut release, theirs.path(), &facts, &code);
    // After other problems the rest of the list is worth having too, though it may not be possible to make.
    problems.extend(if problems.is_empty() { differences? } else { differences.unwrap_or_default() });
    release.unknown = Words(BTreeSet::from_iter(release.unknown.0).into_iter().collect());
    let release = Release { headers_sha256: sha256, sources: Some(folder.to_owned()), ..naming.apply_to(release) };
    let spelt: BTreeSet<_> = originals.values().flat_map(|text| words(text)).collect();
    let misnamed = facts.symbols().filter(|name| !spelt.contains(release.rename(name).as_str()));
    problems.extend(misnamed.map(|name| format!("function {name}: it is not renamed as the others are")));
    let list = Vec::from_iter(problems).join("\n  ");
    ensure!(list.is_empty(), "rggml cannot stand in for the ggml in {}:\n  {list}", folder.display());
    Ok(release)
}

/// What to tell the user of the things that we do not implement, if the release has any.
pub fn warning(release: &Release) -> Option<String> {
    let names = Vec::from_iter(release.unknown.0.iter().map(|name| release.rename(name))).join("\n  ");
    let heading =
        format!("rggml does not implement these parts of {}. Only a program that uses one fails", release.name);
    (!names.is_empty()).then(|| format!("{heading}:\n  {names}"))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Notes the generation and the capabilities.
fn classify(release: &mut Release, facts: &Facts, ggml_c: &str) -> Result<()> {
    let shows = |sign| is_shown(sign, facts, ggml_c);
    let names = CAPABILITIES.iter().filter(|&&(_, sign)| shows(sign)).map(|&(name, _)| name.to_owned());
    release.capabilities = Words(BTreeSet::from_iter(names).into_iter().collect());
    release.generation = GENERATIONS.iter().find(|it| shows(it.sign)).context("ggml.h defines no tensor")?.name.into();
    Ok(())
}

fn is_shown(sign: Sign, facts: &Facts, ggml_c: &str) -> bool {
    match sign {
        Sign::Has(subject) => facts.get(subject).is_some(),
        Sign::Typed(subject, text) => facts.get(subject).is_some_and(|ty| ty.contains(text)),
        Sign::InSource(text) => ggml_c.contains(text),
        Sign::AnyOf(signs) => signs.iter().any(|&sign| is_shown(sign, facts, ggml_c)),
    }
}

/// The constants and enums that `header` defines.
fn numbers(header: &str, code: &str, facts: &Facts, vocabulary: &Vocabulary) -> Header {
    let code = Vec::from_iter(code.split_whitespace()).join(" ");
    // The private headers have other constants, which only their own inline code uses.
    let is_shared = |name: &str| !PRIVATE.contains(&header) || vocabulary.constants.contains_key(name);
    let constants = facts.constants().filter(|(name, _)| {
        name.starts_with("GG")
            && !IN_TEMPLATES.contains(name)
            && is_shared(name)
            && code.contains(&format!("define {name} "))
    });
    Header {
        constants: constants.map(|(name, value)| (name.to_owned(), value)).collect(),
        enums: facts.enums().into_iter().filter(|(name, _)| code.contains(&format!("enum {name} {{"))).collect(),
        ..Default::default()
    }
}

/// Notes each function and variable under the first header that declares it.
/// `ggml-threading.h` counts as `ggml-impl.h`.
fn list_symbols(release: &mut Release, facts: &Facts, code: &BTreeMap<&str, String>) -> Result<()> {
    let declarator = Regex::new(r"(\w+)\s*[(\[]")?;
    let names_in = |code: &String| BTreeSet::from_iter(declarator.captures_iter(code).map(|found| found[1].to_owned()));
    let headers = PUBLIC.into_iter().chain(PRIVATE).filter_map(|header| Some((header, names_in(code.get(header)?))));
    let headers = Vec::from_iter(headers);
    for name in BTreeSet::from_iter(facts.symbols()) {
        let header = headers.iter().find(|(_, names)| names.contains(name)).map_or("ggml-impl.h", |found| found.0);
        release.headers.entry(header.to_owned()).or_default().declares.0.push(name.to_owned());
    }
    Ok(())
}

/// The constants of ours that these headers let a build override, and we do not. A mismatch would go unnoticed.
fn unsettable(release: &Release, code: &BTreeMap<&str, String>) -> Result<Vec<String>> {
    let guard = Regex::new(r"#\s*ifndef\s+(\w+)\s+#\s*define\s+(\w+)")?;
    let guarded = code.values().flat_map(|code| guard.captures_iter(code)).filter(|found| found[1] == found[2]);
    let is_fixed = |name: &String| Vocabulary::of(release).constants.contains_key(name) && !release.can_set(name);
    let fixed = guarded.map(|found| found[1].to_owned()).filter(is_fixed);
    Ok(fixed.map(|name| format!("constant {name}: a build may override it, and ours is fixed")).collect())
}

/// Where the headers that we would write for `release` depart from those in `theirs`, whose facts are `all`.
///
/// Whatever ours merely lack, they get from `code`.
fn differences(
    release: &mut Release,
    theirs: &Path,
    all: &Facts,
    code: &BTreeMap<&str, String>,
) -> Result<Vec<String>> {
    let public =
        Vec::from_iter(headers::readable().filter(|name| PUBLIC.contains(name) && release.headers.contains_key(*name)));
    let read_ours = |release: &Release| -> Result<(Facts, String)> {
        let (folder, mut ours) = (tempfile::tempdir()?, headers::public(release)?);
        ours.push(("private.h", headers::private(release)?));
        headers::write(&ours, folder.path())?;
        let facts = Facts::read(folder.path(), &[&public[..], &["private.h"]].concat(), "")?;
        Ok((facts, ours.into_iter().map(|(_, text)| text).collect()))
    };
    let mut their_public = Facts::read(theirs, &public, "")?;
    their_public.retain_functions(|name| !NEVER_DEFINED.contains(&name));
    let (mut ours, text) = read_ours(release)?;
    let missing = Vec::from_iter(their_public.missing_from(&ours).map(str::to_owned));
    if !missing.is_empty() {
        unknown::repeat(release, code, &missing, &text)?;
        ours = read_ours(release)?.0;
    }
    // Of the private headers' types we need only those that cross the ABI, but all of those must agree.
    Ok([their_public.differences(&ours, true), all.differences(&ours, false)].concat())
}
