//! `cargo xtask fuzz`: runs the targets of `fuzz/` under libFuzzer and AddressSanitizer.

use crate::command::{Run, announce, cargo};
use crate::machine::Machine::Host;
use crate::{cache, library, nightly, package};
use anyhow::Result;
use rggml_codegen::Release;
use rggml_gguf::{ALIGNMENT_KEY, Header, Type, Value, Writer};
use std::path::PathBuf;
use std::{env, fs};

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";

#[derive(clap::Args)]
pub struct Options {
    /// `gguf` reads any bytes as a file; `graphs` compares random graphs with the C library
    #[arg(value_parser = ["gguf", "graphs"])]
    target: String,
    /// Runs one saved input, such as a file of fuzz/artifacts/
    input: Option<PathBuf>,
    #[arg(long, default_value_t = 30)]
    minutes: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let oracle = library::oracle(&package::release(Release::DEFAULT)?, Host)?;
    let tool = cache::entry("cargo-fuzz", CARGO_FUZZ, |folder| {
        announce(format!("Building {CARGO_FUZZ}"));
        cargo().args(["install", "--quiet", "--debug", "--locked", CARGO_FUZZ, "--root"]).arg(folder).run()
    })?;
    let corpus = cache::dir()?.join("corpus").join(&options.target);
    fs::create_dir_all(&corpus)?;
    if options.target == "gguf" {
        fs::write(corpus.join("seed"), sound_file()?)?;
    }
    let inputs = options.input.as_ref().map(fs::canonicalize).transpose()?.unwrap_or(corpus);

    let mut fuzz = nightly::cargo(&[])?;
    let path = env::var_os("PATH").unwrap_or_default();
    fuzz.env("PATH", env::join_paths([tool.join("bin")].into_iter().chain(env::split_paths(&path)))?);
    // A refused allocation is a result that the library must handle.
    fuzz.env("ASAN_OPTIONS", "allocator_may_return_null=1").env("RGGML_ORACLE", oracle.path).env_remove("RGGML_ABI");
    fuzz.args(["fuzz", "run", "--codegen-units=16", "--target-dir"]).arg(library::target_dir().join("fuzz"));
    fuzz.arg(&options.target).arg(inputs).args(["--", "-max_len=1024", "-len_control=0", "-timeout=30"]);
    fuzz.arg(format!("-max_total_time={}", 60 * options.minutes)).run()
}

/// Random bytes would seldom get past the first key.
fn sound_file() -> Result<Vec<u8>> {
    let mut header = Header::new();
    header.set(ALIGNMENT_KEY, 8u32)?;
    header.set("text", "a")?;
    header.set("numbers", &[1i16, 2][..])?;
    header.set("texts", Value::string_array(["b", ""])?)?;
    let tensors = [header.add_tensor("c", Type::F16, &[3, 2])?, header.add_tensor("d", Type::Q4_0, &[32])?];
    let mut writer = Writer::new(Vec::new(), &header)?;
    for tensor in tensors {
        writer.write_tensor(&vec![1; tensor.size() as usize])?;
    }
    Ok(writer.finish()?)
}
