//! Works out the text substitutions by which a fork renamed ggml.

use super::tree::Headers;
use anyhow::{Context, Result};
use regex::Regex;
use rggml_codegen::Release;

/// What a substitution prefixes, and a pattern that captures its prefix from a name that every release has.
const SAMPLES: [(&str, &str); 10] = [
    ("GGML_", r"define\s+(\w*)GGML_MAX_DIMS\b"),
    ("ggml_", r"\b(\w*)ggml_new_tensor_1d\("),
    ("GGUF_", r"define\s+(\w*)GGUF_VERSION\b"),
    ("gguf_", r"\b(\w*)gguf_init_empty\("),
    ("quantize_", r"ggml_(\w*)quantize_chunk\("),
    // The substitution before has split `dequantize_`.
    ("de{last}", r"\b(\w*)de\w*quantize_row_q4_0\("),
    ("iq2xs_init_impl", r"\b(\w*)iq2xs_init_impl\("),
    ("iq2xs_free_impl", r"\b(\w*)iq2xs_free_impl\("),
    ("iq3xs_init_impl", r"\b(\w*)iq3xs_init_impl\("),
    ("iq3xs_free_impl", r"\b(\w*)iq3xs_free_impl\("),
];

/// Each substitution, in order, as the text and its prefix.
pub struct Naming(Vec<(String, String)>);

impl Naming {
    pub fn infer(headers: &Headers) -> Result<Naming> {
        let mut substitutions = Vec::<(String, String)>::new();
        for (text, pattern) in SAMPLES {
            let pattern = Regex::new(pattern)?;
            let prefix = headers.values().find_map(|header| Some(pattern.captures(header)?[1].to_owned()));
            if text == "ggml_" {
                prefix.as_ref().context("ggml.h does not declare ggml_new_tensor_1d under any prefix")?;
            }
            let text = text.replace("{last}", substitutions.last().map_or("", |last| &last.1));
            substitutions.extend(prefix.filter(|prefix| !prefix.is_empty()).map(|prefix| (text, prefix)));
        }
        Ok(Naming(substitutions))
    }

    /// Gives back upstream's names.
    pub fn undo(&self, text: &str) -> String {
        self.0
            .iter()
            .rev()
            .fold(text.to_owned(), |text, (plain, prefix)| text.replace(&format!("{prefix}{plain}"), plain))
    }

    pub fn apply_to(&self, release: Release) -> Release {
        let own_prefix = self.0.iter().find(|(text, _)| text == "ggml_").map_or("", |(_, prefix)| prefix).to_owned();
        let renames = self.0.iter().map(|(text, prefix)| format!("{text}={prefix}{text}")).collect();
        Release { library: format!("{own_prefix}ggml"), own_prefix, renames, ..release }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "#define GGML_MAX_DIMS 4\nggml_new_tensor_1d(); ggml_quantize_chunk(); dequantize_row_q4_0();";

    #[test]
    fn each_fork_is_renamed_back_and_forth() {
        for (spelt, library) in [
            (PLAIN.to_owned(), "ggml"),
            (PLAIN.replace("GGML_", "LM_GGML_").replace("ggml_", "lm_ggml_"), "lm_ggml"),
            (
                "#define WSP_GGML_MAX_DIMS 4\nwsp_ggml_new_tensor_1d(); wsp_ggml_wsp_quantize_chunk(); \
                 wsp_dewsp_quantize_row_q4_0();"
                    .to_owned(),
                "wsp_ggml",
            ),
        ] {
            let naming = Naming::infer(&Headers::from([("ggml.h", spelt.clone())])).unwrap();
            let release = naming.apply_to(Release::default());
            assert_eq!(naming.undo(&spelt), PLAIN);
            assert_eq!(release.rename(PLAIN), spelt);
            assert_eq!(release.library, library);
        }
    }

    #[test]
    fn a_foreign_header_is_refused() {
        let error = Naming::infer(&Headers::from([("ggml.h", "int other(void);".into())])).err().unwrap();
        assert!(error.to_string().contains("ggml_new_tensor_1d"), "{error}");
    }
}
