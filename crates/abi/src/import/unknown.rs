//! What a release has and we do not know.
//!
//! If it changes no layout, it need not stop a program that does not use it. So our headers repeat its declaration, and
//! the library has no symbol for it.

use super::{NEVER_DEFINED, words};
use crate::{Facts, source};
use anyhow::Result;
use regex::Regex;
use rggml_codegen::{Release, Vocabulary};
use std::collections::{BTreeMap, BTreeSet};

/// The table of type traits has this many entries.
const MOST_TYPES: i32 = 64;

/// Notes the unknown constants, enum values and blocks, and gives the differences that cannot be let pass.
pub fn note_numbers(release: &mut Release, facts: &Facts) -> BTreeSet<String> {
    let (vocabulary, unknown) = (Vocabulary::of(release), &mut release.unknown.0);
    let mut problems = BTreeSet::new();
    for header in release.headers.values() {
        unknown.extend(header.constants.keys().filter(|name| !vocabulary.constants.contains_key(*name)).cloned());
        for (c_enum, values) in &header.enums {
            for (name, number) in &values.0 {
                let ours = vocabulary.numbered.get(c_enum).and_then(|values| values.get(name));
                let may_move = name.ends_with("_COUNT") || vocabulary.movable.contains(name);
                if let Some(ours) = ours.filter(|ours| ours != number && !may_move) {
                    problems.insert(format!("value {name}: ours is {ours}, theirs is {number}"));
                } else if vocabulary.knows(c_enum, name) {
                    continue;
                } else if vocabulary.flags.contains(c_enum) {
                    problems.insert(format!("value {name}: we do not know this flag, and would ignore it"));
                } else if c_enum == "ggml_type" && *number >= MOST_TYPES {
                    problems.insert(format!("value {name}: we have room for {MOST_TYPES} types, and it is {number}"));
                } else {
                    unknown.push(name.clone());
                }
            }
        }
    }
    for (name, theirs) in facts.block_sizes() {
        match vocabulary.block_bytes.get(name) {
            Some(&ours) if ours == theirs => {}
            Some(ours) => _ = problems.insert(format!("struct {name}: ours is {ours} bytes, theirs is {theirs}")),
            None => unknown.push(name.to_owned()),
        }
    }
    problems
}

/// Moves the functions and variables that our source lacks from the headers' lists to the unknown ones.
pub fn note_symbols(release: &mut Release) -> Result<()> {
    let exported = BTreeSet::from_iter(source::read(release)?.values().flat_map(source::Declarations::symbols));
    let is_unknown = |name: &mut String| !exported.contains(name) && !NEVER_DEFINED.contains(&name.as_str());
    for header in release.headers.values_mut() {
        release.unknown.0.extend(header.declares.0.extract_if(.., is_unknown));
    }
    Ok(())
}

/// Has each of our public headers repeat its counterpart's declarations of `missing`.
///
/// `ours` is the text of all our headers. A struct that they name is left out: it was opaque, and now has a layout.
pub fn repeat(release: &mut Release, code: &BTreeMap<&str, String>, missing: &[String], ours: &str) -> Result<()> {
    let comments = Regex::new(r"(?s)//[^\n]*|/\*.*?\*/")?;
    let ours = comments.replace_all(ours, " ");
    let named = BTreeSet::from_iter(words(&ours));
    let new = Vec::from_iter(missing.iter().map(String::as_str).filter(|name| !named.contains(name)));
    if new.is_empty() {
        return Ok(());
    }
    // A macro, or else a function, a pointer to one, a struct, or a typedef or a variable.
    let names = new.join("|");
    let declares =
        Regex::new(&format!(r"^# ?define ({names}) |^[^#].*\b({names}) ?(\( ?[^* ]|\) ?\(|\{{|(\[.*\])? ?;$)"))?;
    let opaque = Regex::new(r"^struct (\w+) ?;$")?;
    let is_new = |text: &String| {
        declares.is_match(text) || opaque.captures(text).is_some_and(|found| !named.contains(&found[1]))
    };
    for (name, header) in release.headers.iter_mut().filter(|(name, _)| crate::headers::PUBLIC.contains(&name.as_str()))
    {
        header.repeats = declarations(&code[name.as_str()]).into_iter().filter(is_new).collect();
    }
    release.unknown.0.extend(new.into_iter().map(str::to_owned));
    Ok(())
}

/// The directives and the top-level declarations of C that has no comments, each as one line.
fn declarations(code: &str) -> Vec<String> {
    let one_line = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let code = code.replace("\\\n", " ").replace("extern \"C\" {", "");
    let (mut all, mut open, mut depth) = (Vec::new(), String::new(), 0);
    for line in code.lines() {
        if line.trim_start().starts_with('#') {
            all.push(one_line(line));
            continue;
        }
        for c in line.chars().chain([' ']) {
            open.push(c);
            depth += i32::from(c == '{') - i32::from(c == '}');
            let ends_function = || open.split('{').next().is_some_and(|head| head.trim_end().ends_with(')'));
            if c == ';' && depth == 0 {
                all.push(one_line(&std::mem::take(&mut open)));
            } else if c == '}' && (depth < 0 || depth == 0 && ends_function()) {
                // The end of `extern "C"`, or of an inline function, which is code.
                (open, depth) = (String::new(), 0);
            }
        }
    }
    all
}
