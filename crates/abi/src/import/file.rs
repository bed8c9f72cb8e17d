//! A release's facts as the text of a file in `abi/`.

use rggml_codegen::Release;
use textwrap::{Options, WordSplitter};

/// CMake and the React Native hook read the keys before `generation`, each from one line.
pub fn toml(release: &Release) -> String {
    let Release { name, library, own_prefix, headers_sha256, renames, generation, .. } = release;
    let mut text = format!("# The facts of {name}. `cargo xtask abi import` writes this file.\n");
    text += "# In a list of names, a word with a colon is the prefix of those after it.\n\n";
    text += &format!("library = {library:?}\nown_prefix = {own_prefix:?}\nheaders_sha256 = {headers_sha256:?}\n");
    text += &format!("renames = {renames:?}\n");
    text.extend(release.ggml_version.iter().map(|version| format!("ggml_version = {version:?}\n")));
    text += &format!("generation = {generation:?}\n");
    text += &list("capabilities", [release.capabilities.0.join(" ")].into_iter());
    text += &list("unknown", release.unknown.lines());
    for (name, header) in &release.headers {
        text += &format!("\n[headers.{name:?}]\n");
        text += &list("declares", header.declares.lines());
        text.extend(header.constants.iter().map(|(name, value)| format!("constants.{name} = {value}\n")));
        text.extend(header.enums.iter().map(|(name, values)| list(&format!("enums.{name}"), values.words().lines())));
        if !header.repeats.is_empty() {
            text += &format!("repeats = {:#?}\n", header.repeats);
        }
    }
    text
}

fn list(key: &str, lines: impl Iterator<Item = String>) -> String {
    const WIDTH: usize = 120;
    let options =
        Options::new(WIDTH).initial_indent("    ").subsequent_indent("    ").word_splitter(WordSplitter::NoHyphenation);
    match &Vec::from_iter(lines)[..] {
        [] => String::new(),
        [line] if key.len() + line.len() + 5 <= WIDTH => format!("{key} = \"{line}\"\n"),
        lines => format!("{key} = \"\"\"\n{}\n\"\"\"\n", textwrap::fill(&lines.join("\n"), options)),
    }
}
