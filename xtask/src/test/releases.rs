//! Releases other than the current ones, each against its own C library and under its own llama.cpp or whisper.cpp.

pub mod newer;

use super::{Options, Tally, backend_ops, chat, speech};
use crate::cmake::Build;
use crate::command::{Run, announce, cargo};
use crate::consumer::Driver;
use crate::library::{self, Library};
use crate::machine::{self, Machine::Host};
use crate::models::{Data, Models, SMOLLM};
use crate::package::{self, EARLY, LLAMA_CPP};
use crate::{abi, system};
use anyhow::{Result, ensure};
use rggml_abi::import::import;
use rggml_codegen::Release;
use rggml_quant::Type;
use std::path::Path;

/// What CI checks. The first has no file in `abi/`, so it also tests importing; it is the neighbour of cui-llama.rn 1.7.0.
const SAMPLE: [&str; 3] = ["llama.rn-0.5.11", package::GGML_1_0, package::CLASSIC];

/// Only their repositories' history has their sources.
const NOT_ON_NPM: [&str; 3] = ["cui-llama.rn-1.7.0", "whisper.rn-0.4.0-rc.4", "whisper.rn-0.4.0-rc.7"];

/// How much of a release is checked.
#[derive(Clone, Copy)]
enum Depth<'a> {
    /// The quickest where the optimised kernels have not been compiled.
    UnoptimisedLibrary,
    Library,
    /// The library, and a model under the release's own llama.cpp or whisper.cpp.
    Model(&'a Models, &'a Data),
}

#[derive(clap::Args)]
pub struct CheckOptions {
    /// Each is a name in abi/, an npm package such as llama.rn-0.9.0, or a folder: a package, or a checkout of ggml, llama.cpp or whisper.cpp
    #[arg(required = true)]
    releases: Vec<String>,
    /// Takes the folder for the sources of this release in abi/
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
    /// Compares the libraries, and runs no model
    #[arg(long)]
    no_model: bool,
    /// Also runs the tree's own test-backend-ops: `slice` or `all`, which ops may follow, as in `all,ROPE,TRI`
    #[arg(long, value_name = "EXTENT")]
    ops: Option<String>,
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    data: Data,
}

/// `cargo xtask abi check`.
pub fn check_releases(options: &CheckOptions) -> Result<()> {
    let mut tally = Tally::default();
    let ops = options.ops.as_deref();
    let depth = match (options.no_model, ops) {
        (false, _) => Depth::Model(&options.models, &options.data),
        (true, Some(_)) => Depth::Library,
        (true, None) => Depth::UnoptimisedLibrary,
    };
    for word in &options.releases {
        if let Err(error) =
            find(word, options.name.as_deref()).and_then(|release| check(&release, depth, ops, &mut tally))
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
        let obstacle = obstacle.or((name == EARLY).then_some("npm does not have it; see the step `early`"));
        if options.all_releases && obstacle.is_none() {
            names.push(name);
            continue;
        }
        tally.check(&format!("the headers of {name} can be written"), || rggml_abi::headers::public(release).map(drop));
        // The step `clippy` has compiled it, short of generating code.
        if options.all_cases || options.all_releases {
            let mut build = cargo();
            build.args(["build", "--quiet", "--package", "rggml"]).env("RGGML_ABI", name);
            tally.check(&format!("{name} builds"), || build.run());
        }
        if let Some(reason) = obstacle.filter(|_| options.all_releases) {
            tally.skip(&format!("the comparison with {name}"), reason);
        }
    }
    for name in names {
        // Each llama.cpp takes a minute or two to build, and the step `prebuilt` runs one of another release.
        let depth = match options.all_cases || options.all_releases || name == package::CLASSIC {
            true => Depth::Model(&options.models, &options.data),
            false => {
                tally.skip(&format!("the llama.cpp of {name}"), "it takes minutes to build; see --all-cases");
                Depth::Library
            }
        };
        let has_ops = options.all_releases && name.starts_with("ggml-");
        let ops = has_ops.then_some(if options.all_cases { "all" } else { "slice" });
        if let Err(error) = find(name, None).and_then(|release| check(&release, depth, ops, tally)) {
            tally.fail(name, &error);
        }
    }
    newer::run(tally)
}

/// Our own tests, which need neither the release's sources nor its C library.
pub fn early(_: &Options, tally: &mut Tally) -> Result<()> {
    let release = package::release(EARLY)?;
    let build = Build { release: &release, target: None };
    build.make(&["-DRGGML_BUILD_TESTS=ON".into()], &["early"])?;
    tally.measure(&format!("the exports of {EARLY}"), || {
        let (ours, listed) = (abi::defined_in(&build.dir().join("lib/libggml.so"))?, release.symbols());
        let missing = Vec::from_iter(listed.keys().filter(|name| !ours.contains(**name)));
        ensure!(missing.is_empty(), "these are not exported: {missing:?}");
        Ok(format!("all {} functions of its headers", listed.len()))
    });
    tally.check(&format!("CTest for {EARLY}"), || super::library::runner(&build)?.run());
    tally.skip(&format!("the comparison with {EARLY}"), "it needs the gem's C library; see docs/releases.md");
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

fn check(release: &Release, depth: Depth, ops: Option<&str>, tally: &mut Tally) -> Result<()> {
    let name = &release.name;
    announce(format!("Checking {name}"));
    rggml_abi::import::warning(release).inspect(|text| eprintln!("warning: {text}"));
    tally.measure(&format!("the declarations of {name}"), || abi::check_declarations(release));
    let (build, oracle) = (Build { release, target: None }, library::unoptimised_oracle(release)?);
    let unoptimised = matches!(depth, Depth::UnoptimisedLibrary).then(|| "-DRGGML_CARGO_PROFILE=dev".into());
    super::library::build_with(&build, Some(&oracle), unoptimised, &["any_release"])?;
    let ours = Library { path: build.dir().join(format!("lib/lib{}.so", release.library)), machine: Host };
    tally.measure(&format!("the exports of {name}"), || abi::check_exports(release, &ours.path, &oracle.path));
    tally.check(&format!("the builders and kernels of {name}"), || {
        super::library::runner(&build)?.args(["--label-regex", "any_release"]).read().map(drop)
    });
    if let Some(extent) = ops {
        backend_ops::compare_own(release, &ours, extent, tally)?;
    }
    match depth {
        Depth::UnoptimisedLibrary | Depth::Library => {}
        Depth::Model(models, data) if package::sources(release)?.join("whisper.h").exists() => {
            speech::transcribe_with(name, &Driver::on(release, ours)?, models, data, tally)?;
        }
        Depth::Model(..) if !package::sources(release)?.join("llama.h").exists() => {
            tally.skip(&format!("a model on {name}"), "its sources have neither llama.cpp nor whisper.cpp");
        }
        Depth::Model(models, _) => {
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
