//! One release's facts.

use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// The ways in which releases differ. Each becomes a `cfg` of the same name.
pub const CAPABILITIES: &[&str] = &[
    // `ggml_build_forward_order` exists.
    "build_forward_order",
    // Device capabilities end with `mmap_support`.
    "caps_mmap_support",
    // `ggml_clamp` makes a new tensor, and `ggml_clamp_inplace` exists.
    "clamp_inplace",
    // `ggml_rope_set_offset` exists.
    "rope_set_offset",
    // `ggml_ssm_scan` takes the number of states to keep.
    "ssm_scan_snapshots",
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    #[serde(skip)]
    pub name: String,
    /// The library's file name, without `lib` and the extension.
    pub library: String,
    /// What goes before our own `rggml_*` exports.
    pub own_prefix: String,
    /// Of the package's ggml headers, so that the React Native hook can tell when they have been patched.
    pub headers_sha256: String,
    /// `FROM=TO` text substitutions, applied in order.
    pub renames: Vec<String>,
    pub capabilities: Vec<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Header>,
    headers_from: Option<String>,
}

/// The numbers that one header defines, under their upstream names.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    pub constants: BTreeMap<String, i64>,
    pub enums: BTreeMap<String, BTreeMap<String, i32>>,
}

impl Release {
    pub const DEFAULT: &str = "llama.rn-0.12.9";

    /// The releases that `abi_dir` describes.
    pub fn names(abi_dir: &Path) -> Result<Vec<String>, String> {
        let entries = fs::read_dir(abi_dir).map_err(|error| format!("{}: {error}", abi_dir.display()))?;
        let mut names: Vec<_> = entries
            .filter_map(|entry| Some(entry.ok()?.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
            .collect();
        names.sort();
        Ok(names)
    }

    pub fn load(abi_dir: &Path, name: &str) -> Result<Release, String> {
        let known = Release::names(abi_dir)?;
        if !known.iter().any(|known| known == name) {
            return Err(format!("unknown RGGML_ABI \"{name}\"; the known ones are {}", known.join(", ")));
        }
        let path = abi_dir.join(format!("{name}.toml"));
        let text = fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let mut release: Release = toml::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))?;
        if let Some(unknown) = release.capabilities.iter().find(|name| !CAPABILITIES.contains(&name.as_str())) {
            return Err(format!("{}: unknown capability {unknown}", path.display()));
        }
        if let Some(other) = &release.headers_from {
            release.headers = Release::load(abi_dir, other)?.headers;
        }
        release.name = name.to_owned();
        Ok(release)
    }

    /// Rewrites upstream names anywhere in `text` as this release spells them.
    pub fn rename(&self, text: &str) -> String {
        rename(text, &self.own_prefix, self.renames.iter().map(String::as_str))
    }

    pub fn has(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|name| name == capability)
    }
}

/// Applies `FROM=TO` substitutions. Our own functions take the prefix whole, and `RGGML_*` stays as it is.
pub fn rename<'a>(text: &str, own_prefix: &str, renames: impl Iterator<Item = &'a str>) -> String {
    const OWN: &str = "\u{1}";
    const OWN_UPPER: &str = "\u{2}";
    let hidden = text.replace("rggml_", OWN).replace("RGGML_", OWN_UPPER);
    let renamed =
        renames.filter_map(|pair| pair.split_once('=')).fold(hidden, |text, (from, to)| text.replace(from, to));
    renamed.replace(OWN, &format!("{own_prefix}rggml_")).replace(OWN_UPPER, "RGGML_")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(name: &str) -> Result<Release, String> {
        Release::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../abi"), name)
    }

    #[test]
    fn renames_are_substitutions_and_spare_our_own_names() {
        let whisper = load("whisper.rn-0.7.4").unwrap();
        assert_eq!(whisper.rename("ggml_quantize_chunk"), "wsp_ggml_wsp_quantize_chunk");
        assert_eq!(whisper.rename("dequantize_row_q4_0"), "wsp_dewsp_quantize_row_q4_0");
        assert_eq!(whisper.rename("rggml_version RGGML_ISA"), "wsp_rggml_version RGGML_ISA");
        assert_eq!(load(Release::DEFAULT).unwrap().rename("dequantize_row_q4_0"), "dequantize_row_q4_0");
    }

    #[test]
    fn an_unknown_release_lists_the_known_ones() {
        let error = load("llama.rn-9").unwrap_err();
        assert!(error.contains("llama.rn-0.12.9") && error.contains("whisper.rn-0.7.4"), "{error}");
    }
}
