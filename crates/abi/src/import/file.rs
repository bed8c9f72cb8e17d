//! A release's facts as the text of a file in `abi/`.

use rggml_codegen::Release;
use std::fmt::Display;
use textwrap::{Options, WordSplitter};

/// CMake and the React Native hook read the first four keys, each from one line.
pub fn toml(release: &Release) -> String {
    let Release { name, library, own_prefix, headers_sha256, renames, .. } = release;
    let mut text = format!("# The facts of {name}. `cargo xtask abi import` writes this file.\n\n");
    text += &format!("library = {library:?}\nown_prefix = {own_prefix:?}\nheaders_sha256 = {headers_sha256:?}\n");
    text += &format!("renames = {renames:?}\n");
    text += &list("capabilities", &release.capabilities);
    text += &list("lacks", &release.lacks);
    if !release.replaced.is_empty() {
        text += &list("replaced", &release.replaced);
    }
    for (name, header) in &release.headers {
        text += &format!("\n[headers.{name:?}]\n");
        if !header.declares.is_empty() {
            text += &list("declares", &header.declares);
        }
        text.extend(header.constants.iter().map(|(name, value)| format!("constants.{name} = {value}\n")));
        text.extend(header.enums.iter().map(|(name, values)| list(&format!("enums.{name}"), values.words())));
    }
    text
}

fn list(key: &str, words: impl IntoIterator<Item = impl Display>) -> String {
    const WIDTH: usize = 120;
    let words = Vec::from_iter(words.into_iter().map(|word| format!("\"{word}\""))).join(", ");
    let line = format!("{key} = [{words}]\n");
    let options =
        Options::new(WIDTH).initial_indent("    ").subsequent_indent("    ").word_splitter(WordSplitter::NoHyphenation);
    if line.len() <= WIDTH {
        line
    } else {
        format!("{key} = [\n{}\n]\n", textwrap::fill(&format!("{words},"), options))
    }
}
