//! One release's facts.

use crate::Vocabulary;
use crate::capabilities::{self, GENERATIONS};
use crate::words::Words;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    #[serde(skip)]
    pub name: String,
    /// The folder of its ggml, if it has just been imported from there.
    #[serde(skip)]
    pub sources: Option<PathBuf>,
    /// The library's file name, without `lib` and the extension.
    pub library: String,
    /// What goes before our own `rggml_*` exports.
    pub own_prefix: String,
    /// Of the package's ggml headers, so that the React Native hook can tell when they have been patched.
    pub headers_sha256: String,
    /// `FROM=TO` text substitutions, applied in order.
    pub renames: Vec<String>,
    /// ggml's own version, such as `1.0.0`, if it has upstream's names and its sources say.
    pub ggml_version: Option<String>,
    /// The front end that serves it: a folder of `src/`.
    pub generation: String,
    pub capabilities: Words,
    /// What it has and we do not implement: functions, types, constants and enum values.
    #[serde(default)]
    pub unknown: Words,
    pub headers: BTreeMap<String, Header>,
    /// The constants that this build defines otherwise. CMake adds them to a copy of the file.
    #[serde(default)]
    pub settings: BTreeMap<String, i64>,
}

/// What one header defines, under upstream's names.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    /// Its functions and variables, apart from those that an earlier header has.
    pub declares: Words,
    pub constants: BTreeMap<String, i64>,
    pub enums: BTreeMap<String, Values>,
    /// The declarations of what is unknown, which our header repeats so that a program fails only if it uses them.
    pub repeats: Vec<String>,
}

/// An enum's values, in order. They are written as in C: `NAME=NUMBER`, or `NAME` for one more than the last.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Words")]
pub struct Values(pub Vec<(String, i32)>);

impl TryFrom<Words> for Values {
    type Error = std::num::ParseIntError;

    fn try_from(Words(words): Words) -> Result<Values, Self::Error> {
        let mut last = -1;
        let value = |word: &String| {
            let (name, number) = word.split_once('=').unzip();
            last = number.map_or(Ok(last + 1), str::parse)?;
            Ok((name.unwrap_or(word).to_owned(), last))
        };
        words.iter().map(value).collect::<Result<_, _>>().map(Values)
    }
}

impl Values {
    pub fn words(&self) -> Words {
        let expected = [0].into_iter().chain(self.0.iter().map(|(_, number)| number + 1));
        let word = |((name, number), expected): (&(String, i32), i32)| match *number == expected {
            true => name.clone(),
            false => format!("{name}={number}"),
        };
        Words(self.0.iter().zip(expected).map(word).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(name, _)| name.clone())
    }

    pub fn get(&self, name: &str) -> Option<i32> {
        self.0.iter().find(|value| value.0 == name).map(|value| value.1)
    }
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

    /// The file of a release, given its name or the path of an imported one.
    pub fn file(abi_dir: &Path, name: &str) -> Result<PathBuf, String> {
        if name.ends_with(".toml") {
            return Ok(name.into());
        }
        let known = Release::names(abi_dir)?;
        if !known.iter().any(|known| known == name) {
            let known = known.join(", ");
            return Err(format!(
                "unknown RGGML_ABI \"{name}\"; the known ones are {known}. For another, set RGGML_HEADERS"
            ));
        }
        Ok(abi_dir.join(format!("{name}.toml")))
    }

    pub fn load(abi_dir: &Path, name: &str) -> Result<Release, String> {
        let path = Release::file(abi_dir, name)?;
        let text = fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let mut release: Release = toml::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))?;
        let is_unknown = |name: &&String| capabilities::names().all(|known| known != *name);
        if let Some(unknown) = release.capabilities.0.iter().find(is_unknown) {
            return Err(format!("{}: unknown capability {unknown}", path.display()));
        }
        if GENERATIONS.iter().all(|known| known.name != release.generation) {
            return Err(format!("{}: unknown generation {}", path.display(), release.generation));
        }
        release.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        for (name, value) in std::mem::take(&mut release.settings) {
            release.set(&name, value)?;
        }
        Ok(release)
    }

    /// Whether a build may define the constant otherwise. Older generations have only their headers' constants, or none.
    pub fn can_set(&self, name: &str) -> bool {
        let is_used = self.has("current") || self.has("classic") && self.constant(name).is_some();
        is_used && Vocabulary::of(self).settable.contains_key(name)
    }

    /// Gives a constant another value, as `-D` does in a build of ggml.
    pub fn set(&mut self, name: &str, value: i64) -> Result<(), String> {
        let vocabulary = Vocabulary::of(self);
        let Some(&[least, most, step]) = vocabulary.settable.get(name).filter(|_| self.can_set(name)) else {
            return Err(format!("{name} cannot be set in {}", self.name));
        };
        if !(least..=most).contains(&value) || value % step != 0 {
            let kind = if step == 1 { "a number".into() } else { format!("a multiple of {step}") };
            return Err(format!("{name} must be {kind} from {least} to {most}, not {value}"));
        }
        if value != self.constant(name).unwrap_or(vocabulary.constants[name]) {
            self.settings.insert(name.to_owned(), value);
        }
        Ok(())
    }

    /// For each setting that shows in the headers, a function that only a library with that value has.
    pub fn witnesses(&self) -> impl Iterator<Item = String> {
        let is_public = |name: &String| self.headers.values().any(|header| header.constants.contains_key(name));
        let public = self.settings.iter().filter(move |(name, _)| is_public(name));
        public.map(|(name, value)| self.rename(&format!("rggml_built_with_{name}_{value}")))
    }

    /// The functions and variables that it has, each with its header.
    pub fn symbols(&self) -> BTreeMap<&str, &str> {
        let declared =
            self.headers.iter().flat_map(|(header, it)| it.declares.0.iter().map(move |name| (&**name, &**header)));
        // The CPU's quantisers have a header that we do not read, and go with the reference ones.
        let of_cpu = declared.clone().filter_map(|(name, header)| Some((name.strip_suffix("_ref")?, header)));
        of_cpu.chain(declared).collect()
    }

    pub fn constant(&self, name: &str) -> Option<i64> {
        self.settings.get(name).or_else(|| self.headers.values().find_map(|header| header.constants.get(name))).copied()
    }

    pub fn values_of(&self, c_enum: &str) -> Option<&Values> {
        self.headers.values().find_map(|header| header.enums.get(c_enum))
    }

    /// Whether it keeps upstream's names.
    pub fn is_plain(&self) -> bool {
        self.own_prefix.is_empty()
    }

    /// The number that ends the sonames of upstream's libraries.
    pub fn so_version(&self) -> &str {
        self.ggml_version.as_deref().and_then(|version| version.split('.').next()).unwrap_or("0")
    }

    /// Rewrites upstream names anywhere in `text` as this release spells them.
    pub fn rename(&self, text: &str) -> String {
        rename(text, &self.own_prefix, self.renames.iter().map(String::as_str))
    }

    /// Whether it has this capability, or is of this generation.
    pub fn has(&self, name: &str) -> bool {
        self.generation == name || self.capabilities.0.iter().any(|own| own == name)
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
    fn a_setting_is_checked_and_changes_its_constant() {
        let mut release = load(Release::DEFAULT).unwrap();
        release.set("GGML_MAX_NAME", 64).unwrap();
        release.set("GGML_SCHED_MAX_COPIES", 2).unwrap();
        assert_eq!((release.constant("GGML_SCHED_MAX_COPIES"), release.witnesses().count()), (Some(2), 0));
        release.set("GGML_MAX_NAME", 128).unwrap();
        assert_eq!(release.constant("GGML_MAX_NAME"), Some(128));
        assert_eq!(Vec::from_iter(release.witnesses()), ["lm_rggml_built_with_LM_GGML_MAX_NAME_128"]);
        assert!(release.set("GGML_MAX_NAME", 100).unwrap_err().contains("a multiple of 16"));
        assert!(release.set("GGML_MAX_SRC", 12).unwrap_err().contains("GGML_MAX_SRC cannot be set"));
        let mut classic = load("whisper.rn-0.4.0-rc.8").unwrap();
        assert!(classic.set("GGML_MAX_NAME", 128).is_ok() && classic.set("GGML_SCHED_MAX_COPIES", 2).is_err());
        assert!(load("llama_cpp.rb-0.3.0").unwrap().set("GGML_MAX_NAME", 128).is_err());
    }

    #[test]
    fn an_unknown_release_lists_the_known_ones() {
        let error = load("llama.rn-9").unwrap_err();
        assert!(error.contains("llama.rn-0.12.9") && error.contains("whisper.rn-0.7.4"), "{error}");
    }
}
