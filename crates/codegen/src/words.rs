//! Long lists of names, written short.
//!
//! In `ggml_: add mul gguf_: free`, a word with a colon is the prefix of those after it.

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct Words(pub Vec<String>);

impl From<String> for Words {
    fn from(text: String) -> Words {
        let (mut prefix, mut words) = ("", Vec::new());
        for word in text.split_whitespace() {
            match word.strip_suffix(':') {
                Some(next) => prefix = next,
                None => words.push(format!("{prefix}{word}")),
            }
        }
        Words(words)
    }
}

impl Words {
    /// A line for each run of words that start alike.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.chunk_by(|a, b| a.split('_').next() == b.split('_').next()).map(|run| {
            let mut prefixes = run[0].rmatch_indices('_').map(|(end, _)| &run[0][..=end]);
            let prefix = prefixes.find(|prefix| run.iter().all(|word| word.starts_with(prefix))).unwrap_or("");
            run.iter().fold(format!("{prefix}:"), |line, word| format!("{line} {}", &word[prefix.len()..]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_survive_being_shortened() {
        let words = Words(["ggml_op_a", "ggml_op_b_c=3", "plain", "gguf_free"].map(String::from).into());
        let lines = Vec::from_iter(words.lines());
        assert_eq!(lines, ["ggml_op_: a b_c=3", ": plain", "gguf_: free"]);
        assert_eq!(Words::from(lines.join("\n")).0, words.0);
    }
}
