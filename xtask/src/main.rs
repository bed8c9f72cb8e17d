//! The project's commands: `cargo xtask --help`.

mod abi;
mod audio;
mod bench;
mod cache;
mod cmake;
mod command;
mod consumer;
mod debian;
mod demo;
mod dist;
mod emulate;
mod fetch;
mod format;
mod fuzz;
mod headers;
mod hub;
mod library;
mod machine;
mod macos_sdk;
mod models;
mod nightly;
mod package;
mod phone;
mod pypi;
mod qemu;
mod recipe;
mod system;
mod test;

use anyhow::Result;
use clap::Parser;
use std::path::Path;
use std::process::ExitCode;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Answers a question with llama.rn's llama.cpp and transcribes speech with whisper.rn's whisper.cpp, on rggml
    Demo(demo::Options),
    /// Runs everything that CI runs, or the steps that you name
    Test(test::Options),
    /// Lays out all Rust, C and C++ as the step `format` wants it
    Format,
    /// Times the consumers on rggml and on their own C ggml
    Bench(bench::Options),
    /// Looks for inputs that crash the library, or give another result than the C library
    Fuzz(fuzz::Options),
    /// Writes the npm package, a source archive and a binary archive
    Dist(dist::Options),
    /// Downloads the packages and upstream's tests, builds the C libraries, and prints their paths
    Fetch,
    /// Runs a program on an emulated CPU with AVX-512 or AVX-VNNI
    Emulate(emulate::Options),
    /// Imports a release from its headers, or checks one against its C sources
    #[command(subcommand)]
    Abi(AbiCommand),
    /// Writes the C headers in include/, and docs/functions.md
    Headers {
        /// Writes nothing, and fails if a header is out of date
        #[arg(long)]
        check: bool,
    },
}

#[derive(clap::Subcommand)]
enum AbiCommand {
    #[command(flatten)]
    Generate(rggml_abi::Command),
    /// Builds the library for a release, and compares it with that release's own C ggml
    Check(test::CheckOptions),
}

/// The checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the checkout")
}

fn main() -> ExitCode {
    let Err(error) = run(Command::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Demo(options) => demo::run(&options),
        Command::Test(options) => test::run(&options),
        Command::Format => format::rust(format::Mode::Rewrite).and_then(|()| format::c(format::Mode::Rewrite)),
        Command::Bench(options) => bench::run(&options),
        Command::Fuzz(options) => fuzz::run(&options),
        Command::Dist(options) => dist::run(&options),
        Command::Fetch => fetch::run(),
        Command::Emulate(options) => std::process::exit(emulate::command_line(&options)?.into()),
        Command::Abi(AbiCommand::Generate(command)) => system::require(&[abi::LIBCLANG]).and_then(|()| command.run()),
        Command::Abi(AbiCommand::Check(options)) => test::check_releases(&options),
        Command::Headers { check } => headers::update(check),
    }
}
