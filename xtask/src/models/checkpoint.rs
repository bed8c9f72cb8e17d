//! A Hugging Face checkpoint: a configuration, a tokenizer and safetensors weights.

use super::tensor::Tensor;
use crate::hub;
use anyhow::{Context, Result, bail};
use rggml_gguf::{Header, Value};
use rggml_quant::Type;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value as Json;
use std::fs;
use std::path::{Path, PathBuf};

const WEIGHTS: &str = "model.safetensors";

pub enum Source<'a> {
    Hub(&'a str),
    Folder(&'a Path),
}

impl Source<'_> {
    /// Changes when the weights may have, and needs no network.
    pub fn version(&self) -> Result<String> {
        match self {
            Source::Hub(repository) => Ok(repository.to_string()),
            Source::Folder(_) => {
                let weights = fs::metadata(self.file(WEIGHTS)?)?;
                Ok(format!("{} {:?}", weights.len(), weights.modified()?))
            }
        }
    }

    pub fn json(&self, name: &str) -> Result<Json> {
        serde_json::from_slice(&fs::read(self.file(name)?)?).with_context(|| format!("cannot parse {name}"))
    }

    fn file(&self, name: &str) -> Result<PathBuf> {
        match self {
            Source::Hub(repository) => hub::download(repository, name),
            Source::Folder(folder) if folder.join(name).is_file() => Ok(folder.join(name)),
            Source::Folder(folder) => bail!("{} holds no {name}", folder.display()),
        }
    }
}

pub struct Checkpoint<'a> {
    pub source: &'a Source<'a>,
    pub config: Json,
    pub tokenizer: Json,
    weights: Vec<u8>,
}

impl<'a> Checkpoint<'a> {
    pub fn open(source: &'a Source) -> Result<Self> {
        let (config, tokenizer) = (source.json("config.json")?, source.json("tokenizer.json")?);
        Ok(Checkpoint { source, config, tokenizer, weights: fs::read(source.file(WEIGHTS)?)? })
    }

    pub fn count(&self, key: &str) -> Result<u32> {
        Ok(self.config[key].as_u64().with_context(|| format!("config.json has no {key}"))?.try_into()?)
    }

    pub fn number(&self, key: &str) -> Result<f32> {
        Ok(self.config[key].as_f64().with_context(|| format!("config.json has no {key}"))? as f32)
    }

    /// The tokenizer's vocabulary, in the order of the ids.
    pub fn tokens(&self) -> Result<Vec<&str>> {
        let vocabulary = self.tokenizer["model"]["vocab"].as_object().context("tokenizer.json has no vocabulary")?;
        let mut tokens: Vec<_> = vocabulary.iter().map(|(token, id)| (id.as_u64(), token.as_str())).collect();
        tokens.sort();
        Ok(tokens.into_iter().map(|(_, token)| token).collect())
    }

    /// GGUF's type of each token: a control token if the tokenizer calls it special, and otherwise a normal one.
    pub fn token_types(&self) -> Result<Vec<i32>> {
        const NORMAL: i32 = 1;
        const CONTROL: i32 = 3;
        let mut types = vec![NORMAL; self.tokens()?.len()];
        let added = self.tokenizer["added_tokens"].as_array().into_iter().flatten();
        for id in added.filter(|token| token["special"] == true).filter_map(|token| token["id"].as_u64()) {
            *types.get_mut(id as usize).context("a special token lies outside the vocabulary")? = CONTROL;
        }
        Ok(types)
    }

    /// Adds a byte-pair tokenizer, under llama.cpp's name for the way that it splits text first.
    pub fn add_byte_pairs(&self, splitting: &str, header: &mut Header) -> Result<()> {
        let merges = self.tokenizer["model"]["merges"].as_array().context("tokenizer.json has no merges")?;
        // Older files have "a b", and newer ones ["a", "b"].
        let merges = merges.iter().map(|merge| match merge {
            Json::Array(pair) => pair.iter().filter_map(Json::as_str).collect::<Vec<_>>().join(" "),
            _ => merge.as_str().unwrap_or_default().to_owned(),
        });
        header.set("tokenizer.ggml.model", "gpt2")?;
        header.set("tokenizer.ggml.pre", splitting)?;
        header.set("tokenizer.ggml.tokens", Value::string_array(self.tokens()?)?)?;
        header.set("tokenizer.ggml.token_type", &self.token_types()?[..])?;
        header.set("tokenizer.ggml.merges", Value::string_array(merges)?)?;
        header.set("tokenizer.ggml.bos_token_id", self.count("bos_token_id")?)?;
        header.set("tokenizer.ggml.eos_token_id", self.count("eos_token_id")?)?;
        header.set("tokenizer.ggml.add_bos_token", false)?;
        Ok(())
    }

    /// The tensors, in the order of their names, as `convert` changes them. It drops one by returning `None`.
    pub fn convert(&self, convert: impl Fn(Tensor) -> Option<Tensor>) -> Result<Vec<Tensor>> {
        let mut views = SafeTensors::deserialize(&self.weights)?.tensors();
        views.sort_by(|a, b| a.0.cmp(&b.0));
        let mut tensors = Vec::new();
        for (name, view) in views {
            let ty = match view.dtype() {
                Dtype::F32 => Type::F32,
                Dtype::F16 => Type::F16,
                Dtype::BF16 => Type::BF16,
                Dtype::I64 => Type::I64,
                other => bail!("{name} has the type {other}, which cannot be converted"),
            };
            let dims = view.shape().iter().rev().copied().collect();
            tensors.extend(convert(Tensor { name, ty, dims, data: view.data().to_vec() }));
        }
        Ok(tensors)
    }
}

/// Replaces each `(from, to)` in `name`, in order.
pub fn rename(name: &str, replacements: &[(&str, &str)]) -> String {
    replacements.iter().fold(name.to_owned(), |name, (from, to)| name.replace(from, to))
}
