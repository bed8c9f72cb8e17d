//! Every constant and enum value that the library knows the meaning of.

use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// `vocabulary.toml` describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    pub constants: BTreeMap<String, i64>,
    pub enums: BTreeMap<String, Vec<String>>,
    pub numbered: BTreeMap<String, crate::Values>,
    pub block_bytes: BTreeMap<String, usize>,
}

impl Vocabulary {
    pub fn get() -> &'static Vocabulary {
        static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
            let mut vocabulary: Vocabulary =
                toml::from_str(include_str!("../vocabulary.toml")).expect("the vocabulary is valid");
            for (name, values) in &vocabulary.numbered {
                vocabulary.enums.insert(name.clone(), values.0.iter().map(|(name, _)| name.clone()).collect());
            }
            vocabulary
        });
        &VOCABULARY
    }
}
