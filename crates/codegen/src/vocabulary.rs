//! Every constant and enum value that the library knows the meaning of.

use crate::{Release, Values};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// `vocabulary.toml` and `vocabulary-classic.toml` describe the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Vocabulary {
    pub constants: BTreeMap<String, i64>,
    pub enums: BTreeMap<String, Vec<String>>,
    pub numbered: BTreeMap<String, Values>,
    pub movable: Vec<String>,
    pub synonyms: BTreeMap<String, String>,
    pub block_bytes: BTreeMap<String, usize>,
}

impl Vocabulary {
    pub fn of(release: &Release) -> &'static Vocabulary {
        const FILES: [&str; 2] = [include_str!("../vocabulary.toml"), include_str!("../vocabulary-classic.toml")];
        static CURRENT: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::read(&FILES[..1]));
        static CLASSIC: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::read(&FILES));
        if release.has("classic") { &CLASSIC } else { &CURRENT }
    }

    fn read(files: &[&str]) -> Vocabulary {
        let mut all = Vocabulary::default();
        for file in files {
            let part: Vocabulary = toml::from_str(file).expect("the vocabulary is valid");
            let numbered = part.numbered.iter().map(|(name, values)| (name.clone(), values.names().collect()));
            for (name, values) in part.enums.into_iter().chain(numbered) {
                all.enums.entry(name).or_default().extend(values);
            }
            all.constants.extend(part.constants);
            all.numbered.extend(part.numbered);
            all.movable.extend(part.movable);
            all.synonyms.extend(part.synonyms);
            all.block_bytes.extend(part.block_bytes);
        }
        all
    }

    pub fn knows(&self, c_enum: &str, value: &str) -> bool {
        let is_it = |known: &String| known == value || self.synonyms.get(known).is_some_and(|other| other == value);
        self.enums.get(c_enum).is_some_and(|known| known.iter().any(is_it))
    }
}
