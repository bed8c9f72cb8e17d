//! Every constant and enum value that the library knows the meaning of.

use crate::capabilities::GENERATIONS;
use crate::words::Words;
use crate::{Release, Values};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// `vocabulary.toml` and the files beside it describe the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Vocabulary {
    pub flags: Vec<String>,
    pub constants: BTreeMap<String, i64>,
    pub settable: BTreeMap<String, [i64; 3]>,
    pub enums: BTreeMap<String, Words>,
    pub formulas: BTreeMap<String, String>,
    pub numbered: BTreeMap<String, Values>,
    pub movable: Vec<String>,
    pub synonyms: BTreeMap<String, String>,
    pub block_bytes: BTreeMap<String, usize>,
}

impl Vocabulary {
    pub fn of(release: &Release) -> &'static Vocabulary {
        static ALL: LazyLock<BTreeMap<&str, Vocabulary>> = LazyLock::new(|| {
            let read = |own| Vocabulary::read(&[&[include_str!("../vocabulary.toml")][..], own].concat());
            GENERATIONS.iter().map(|generation| (generation.name, read(generation.vocabularies))).collect()
        });
        &ALL[&*release.generation]
    }

    fn read(files: &[&str]) -> Vocabulary {
        let mut all = Vocabulary::default();
        for file in files {
            let part: Vocabulary = toml::from_str(file).expect("the vocabulary is valid");
            let numbered = part.numbered.iter().map(|(name, values)| (name.clone(), Words(values.names().collect())));
            for (name, values) in part.enums.into_iter().chain(numbered) {
                all.enums.entry(name).or_default().0.extend(values.0);
            }
            all.flags.extend(part.flags);
            all.constants.extend(part.constants);
            all.settable.extend(part.settable);
            all.formulas.extend(part.formulas);
            all.numbered.extend(part.numbered);
            all.movable.extend(part.movable);
            all.synonyms.extend(part.synonyms);
            all.block_bytes.extend(part.block_bytes);
        }
        all
    }

    pub fn knows(&self, c_enum: &str, value: &str) -> bool {
        let is_it = |known: &String| known == value || self.synonyms.get(known).is_some_and(|other| other == value);
        self.enums.get(c_enum).is_some_and(|known| known.0.iter().any(is_it))
    }
}
