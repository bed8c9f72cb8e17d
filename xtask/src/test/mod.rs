//! `cargo xtask test`: everything that CI runs, in named steps.

mod arm;
mod as_ggml;
mod backend_ops;
mod bad_files;
mod chat;
mod compare;
mod desktops;
mod exactness;
mod foreign;
mod layers;
mod library;
mod logits;
mod low_memory;
mod memory;
mod model_file;
mod other_writers;
mod packaging;
mod phones;
mod prebuilt;
mod quantize;
mod quick;
mod recipes;
mod reference;
mod releases;
mod rust;
mod speech;
mod tally;
mod upstream;
mod vision;
mod x86;

use crate::command::{Run, announce};
use crate::emulate;
use crate::models::{Data, Models};
use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
pub use releases::{CheckOptions, check_releases};
use std::path::PathBuf;
use std::process::Command;
use std::thread;
pub use tally::Tally;

struct Step {
    name: &'static str,
    about: &'static str,
    /// An error counts as one failure, and the later steps still run.
    run: fn(&Options, &mut Tally) -> Result<()>,
}

const STEPS: &[Step] = &[
    Step { name: "format", about: "rustfmt and clang-format", run: rust::format },
    Step { name: "clippy", about: "Clippy, for every release", run: rust::clippy },
    Step { name: "layers", about: "Imports in src/ go one way", run: layers::run },
    Step { name: "unit", about: "The crates' own tests", run: rust::unit },
    Step { name: "miri", about: "The portable kernels and the pool pass Miri", run: rust::miri },
    Step { name: "headers", about: "The generated headers have not drifted", run: library::headers },
    Step { name: "abi", about: "Layouts, signatures and exports match the consumers'", run: library::abi },
    Step { name: "ctest", about: "CMake's build, and the C tests", run: library::ctest },
    Step { name: "avx512", about: "The kernels' tests on an emulated CPU with AVX-512", run: x86::avx512 },
    Step { name: "avxvnni", about: "The kernels' tests on an emulated CPU with AVX-VNNI", run: x86::avxvnni },
    Step { name: "x86-models", about: "Two models stay within the exactness limit on those CPUs", run: x86::models },
    Step { name: "upstream", about: "Upstream's tests of GGUF, training, allocation and more", run: upstream::run },
    Step {
        name: "architectures",
        about: "A small model of each architecture matches the C library",
        run: upstream::architectures,
    },
    Step { name: "ops", about: "Upstream's test-backend-ops, against the C library", run: backend_ops::run },
    Step { name: "chat", about: "SmolLM2 answers a question, in each mode", run: chat::answers },
    Step {
        name: "divergence",
        about: "Logits stay within the divergence limit, for each type",
        run: logits::divergence,
    },
    Step { name: "contexts", about: "Saved states, context shift and LoRA match the C library", run: logits::contexts },
    Step { name: "embeddings", about: "MiniLM matches the C library", run: chat::embeddings },
    Step { name: "vision", about: "SmolVLM sees what it does on the C library", run: vision::run },
    Step { name: "quantize", about: "llama_model_quantize matches the C library", run: quantize::run },
    Step { name: "transcripts", about: "Whisper transcribes speech, in each type and mode", run: speech::transcripts },
    Step {
        name: "speech",
        about: "Beam search, timestamps, Silero and Parakeet match the C library",
        run: speech::features,
    },
    Step { name: "foreign", about: "BLAS, RPC and the meta device share a model with our CPU", run: foreign::run },
    Step { name: "bad-files", about: "Missing, cut-off and foreign models give an error", run: bad_files::run },
    Step {
        name: "low-memory",
        about: "With too little memory, a model ends at once with the cause",
        run: low_memory::run,
    },
    Step { name: "other-writers", about: "GGUF files of Python's gguf load", run: other_writers::run },
    Step { name: "releases", about: "Old and new releases match their C libraries", run: releases::run },
    Step { name: "early", about: "The release of June 2023 builds, and passes its C tests", run: releases::early },
    Step {
        name: "prebuilt",
        about: "conda-forge's llama.cpp runs on our library, with nothing rebuilt",
        run: prebuilt::run,
    },
    Step { name: "as-ggml", about: "CMake and pkg-config find an install as ggml", run: as_ggml::run },
    Step {
        name: "recipe",
        about: "The recipe for node-llama-cpp gives the C library's answer",
        run: recipes::cheapest,
    },
    Step { name: "arm64", about: "One binary passes the C tests on four emulated CPUs", run: arm::arm64 },
    Step { name: "exactness", about: "Models stay within the exactness limit, also on ARM", run: exactness::run },
    Step { name: "phones", about: "The static libraries for Android and iOS build", run: phones::run },
    Step { name: "scripts", about: "The linters and type checkers of the npm package", run: packaging::scripts },
    Step { name: "c-projects", about: "C projects use the library in each way", run: packaging::c_projects },
    Step { name: "react-native", about: "The npm package swaps ggml in a fresh app", run: packaging::react_native },
    Step { name: "compare", about: "npx rggml compare, on this computer and on an emulated phone", run: compare::run },
];

/// These run only when they are named. The first repeats parts of other steps, and the rest are too slow for CI.
const EXTRA_STEPS: &[Step] = &[
    Step {
        name: "quick",
        about: "The inner loop: lints, unit tests, C tests and a chat, for one release",
        run: quick::run,
    },
    Step { name: "links", about: "Slow: all of each package links, with our headers", run: library::links },
    Step { name: "arm32", about: "Slow: the kernels and Whisper on 32-bit ARM", run: arm::arm32 },
    Step { name: "sme", about: "Slow: SME and SME2, with vectors of two lengths", run: arm::sme },
    Step { name: "arm-exactness", about: "Slow: the exactness limit on each ARM instruction set", run: arm::exactness },
    Step { name: "arm-models", about: "Slow: SmolLM2 and Whisper on the emulated CPUs", run: arm::models },
    Step { name: "recipes", about: "Slow: every recipe gives the C library's answer", run: recipes::all },
    Step { name: "macos", about: "Slow: the library, its packages and the examples link", run: desktops::macos },
    Step { name: "windows", about: "Slow: the same, and the conformance tests under Wine", run: desktops::windows },
    Step { name: "endurance", about: "Slow: 200 rounds leave memory and threads flat", run: memory::endurance },
    Step { name: "valgrind", about: "Slow: the conformance tests and two models run clean", run: memory::valgrind },
];

fn all_steps() -> impl Iterator<Item = &'static Step> {
    STEPS.iter().chain(EXTRA_STEPS)
}

#[derive(clap::Args)]
pub struct Options {
    /// The steps to run [default: all but quick and the slow ones]
    #[arg(value_parser = PossibleValuesParser::new(all_steps().map(|step| PossibleValue::new(step.name).help(step.about))))]
    steps: Vec<String>,
    /// Tests in an emulator the x86-64 kernels that this CPU cannot run, or those that you name
    #[arg(long, value_name = "ISA", require_equals = true)]
    emulate: Option<Option<emulate::Cpu>>,
    /// Runs every case of the steps that CI only samples
    #[arg(long)]
    all_cases: bool,
    /// Checks every release that can be downloaded, and not only a few
    #[arg(long)]
    all_releases: bool,
    /// Limits the step `arm-exactness` to this instruction set
    #[arg(long, value_name = "NAME")]
    isa: Vec<String>,
    /// Limits the step `recipes` to this one
    #[arg(long, value_name = "NAME", value_parser = recipes::RECIPES.map(|(name, _)| name))]
    recipe: Vec<String>,
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    data: Data,
}

impl Options {
    /// `RGGML_TEST_SLICE` for the C tests in an emulator. 14 leaves one kind of hard input for each type.
    fn emulated_slice(&self) -> &'static str {
        if self.all_cases { "1" } else { "14" }
    }
}

/// A file of test data. If it is absent, that is recorded as a skip.
fn data_file(data: &Data, name: &str, tally: &mut Tally) -> Option<PathBuf> {
    let folder = data.folder();
    let path = folder.join(name);
    if !path.is_file() {
        tally.skip(&format!("the checks on {name}"), &format!("it is not in {}; see --data", folder.display()));
    }
    path.is_file().then_some(path)
}

pub fn run(options: &Options) -> Result<()> {
    let mut tally = Tally::default();
    let steps: Vec<_> = match options.steps.is_empty() {
        true => STEPS.iter().collect(),
        false => all_steps().filter(|step| options.steps.iter().any(|name| name == step.name)).collect(),
    };
    thread::scope(|scope| {
        if options.steps.is_empty() {
            scope.spawn(arm::build_ahead);
        }
        for step in steps {
            announce(format!("{}: {}", step.name, step.about));
            if let Err(error) = (step.run)(options, &mut tally) {
                tally.fail(&format!("the step {}", step.name), &error);
            }
        }
    });
    tally.conclude();
    Ok(())
}

fn on_or_off(setting: bool) -> &'static str {
    if setting { "on" } else { "off" }
}

/// The raw floats that a driver writes.
fn floats(driver: &mut Command) -> Result<Vec<f32>> {
    let values: Vec<f32> = bytemuck::pod_collect_to_vec(&driver.read_bytes()?);
    ensure!(!values.is_empty(), "the driver wrote nothing");
    Ok(values)
}

/// Holds two backends' logits to upstream's limit on their squared error, as a share of their squares.
fn agreement(found: &[f32], expected: &[f32]) -> Result<String> {
    const MAX_ERROR: f64 = 1e-4;
    ensure!(found.len() == expected.len(), "{} logits for the C library's {}", found.len(), expected.len());
    let errors: f64 = found.iter().zip(expected).map(|(found, expected)| f64::from(found - expected).powi(2)).sum();
    let error = errors / expected.iter().map(|&expected| f64::from(expected).powi(2)).sum::<f64>();
    let finding = format!("relative squared error {error:.1e}");
    ensure!(error <= MAX_ERROR, finding);
    Ok(finding)
}
