//! Releases other than the current ones, each against its own C library and under its own llama.cpp or whisper.cpp.

use super::{Options, Tally, chat, speech};
use crate::cmake::Build;
use crate::command::{Run, announce, cargo};
use crate::consumer::Driver;
use crate::library::{self, Library};
use crate::machine::{self, Machine::Host};
use crate::models::{Data, Models, SMOLLM};
use crate::package::{self, LLAMA_CPP};
use crate::{abi, system};
use anyhow::Result;
use rggml_abi::import::import;
use rggml_codegen::Release;
use rggml_quant::Type;
use std::path::Path;

/// What CI checks. The first has no file in `abi/`, so it also tests importing; it is the neighbour of cui-llama.rn 1.7.0.
const SAMPLE: [&str; 3] = ["llama.rn-0.5.11", "llama.rn-0.13.0-rc.8", package::CLASSIC];

/// Only their repositories' history has their sources.
const NOT_ON_NPM: [&str; 3] = ["cui-llama.rn-1.7.0", "whisper.rn-0.4.0-rc.4", "whisper.rn-0.4.0-rc.7"];

#[derive(clap::Args)]
pub struct CheckOptions {
    /// Each is a name in abi/, an npm package such as llama.rn-0.9.0, or a folder with a consumer's sources
    #[arg(required = true)]
    releases: Vec<String>,
    /// Takes the folder for the sources of this release in abi/
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
    /// Compares the libraries, and runs no model
    #[arg(long)]
    no_model: bool,
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    data: Data,
}

/// `cargo xtask abi check`.
pub fn check_releases(options: &CheckOptions) -> Result<()> {
    let (mut tally, material) = (Tally::default(), (!options.no_model).then_some((&options.models, &options.data)));
    for word in &options.releases {
        if let Err(error) =
            find(word, options.name.as_deref()).and_then(|release| check(&release, material, &mut tally))
        {
            tally.fail(word, &error);
        }
    }
    tally.conclude();
    Ok(())
}

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    let (current, all) = (package::current()?, package::releases()?);
    let others = Vec::from_iter(all.iter().filter(|release| current.iter().all(|other| other.name != release.name)));
    let mut names = Vec::from(SAMPLE);
    for release in others.iter().filter(|release| !SAMPLE.contains(&release.name.as_str())) {
        let name = release.name.as_str();
        let obstacle = machine::obstacle().filter(|_| name == LLAMA_CPP);
        let obstacle = obstacle.or(NOT_ON_NPM.contains(&name).then_some("npm does not have it; see `abi check --as`"));
        if options.all_releases && obstacle.is_none() {
            names.push(name);
            continue;
        }
        tally.check(&format!("{name} builds"), || {
            cargo().args(["build", "--quiet", "--package", "rggml"]).env("RGGML_ABI", name).run()?;
            rggml_abi::headers::public(release).map(drop)
        });
        if let Some(reason) = obstacle.filter(|_| options.all_releases) {
            tally.skip(&format!("the comparison with {name}"), reason);
        }
    }
    for name in names {
        if let Err(error) =
            find(name, None).and_then(|release| check(&release, Some((&options.models, &options.data)), tally))
        {
            tally.fail(name, &error);
        }
    }
    Ok(())
}

fn find(word: &str, name: Option<&str>) -> Result<Release> {
    system::require(&[abi::LIBCLANG])?;
    match (Path::new(word).canonicalize(), name) {
        (Ok(folder), Some(name)) => Ok(Release { sources: Some(folder), ..package::release(name)? }),
        (Ok(folder), None) => import(&folder, None),
        (Err(_), _) => package::release(word).or_else(|_| import(&package::named(word)?, None)),
    }
}

fn check(release: &Release, material: Option<(&Models, &Data)>, tally: &mut Tally) -> Result<()> {
    let name = &release.name;
    announce(format!("Checking {name}"));
    tally.measure(&format!("the declarations of {name}"), || abi::check_declarations(release));
    let (build, oracle) = (Build { release, target: None }, library::unoptimised_oracle(release)?);
    let unoptimised = material.is_none().then(|| "-DRGGML_CARGO_PROFILE=dev".into());
    super::library::build_with(&build, Some(&oracle), unoptimised, &["any_release"])?;
    let ours = Library { path: build.dir().join(format!("lib/lib{}.so", release.library)), machine: Host };
    tally.measure(&format!("the exports of {name}"), || abi::check_exports(release, &ours.path, &oracle.path));
    tally.check(&format!("the builders and kernels of {name}"), || {
        super::library::runner(&build)?.args(["--label-regex", "any_release"]).read().map(drop)
    });
    match material {
        None => {}
        Some((models, data)) if package::sources(release)?.join("whisper.h").exists() => {
            speech::transcribe_with(name, &Driver::on(release, ours)?, models, data, tally)?;
        }
        Some((models, _)) => {
            let (driver, model) = (Driver::minimal(release, ours)?, models.get(SMOLLM, Type::Q8_0)?);
            for flash_attention in ["on", "off"] {
                tally.measure(&format!("the llama.cpp of {name}, flash attention {flash_attention}"), || {
                    chat::ask(&driver, &model, &["--flash-attention", flash_attention])
                });
            }
        }
    }
    Ok(())
}
