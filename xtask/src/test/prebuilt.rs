//! conda-forge's llama.cpp on our library, with nothing rebuilt.

use super::releases::newer::fails;
use super::{Options, Tally};
use crate::cmake::Build;
use crate::command::Run;
use crate::models::SMOLLM;
use crate::package::{self, LLAMA_CPP};
use crate::{abi, library, machine};
use anyhow::{Context, Result, ensure};
use rggml_quant::Type;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

const QUESTION: &str = "What is the capital of France?";

/// The tools in a prefix, and a library to load before theirs.
struct Tools {
    prefix: PathBuf,
    preload: Option<PathBuf>,
}

impl Tools {
    fn command(&self, tool: &str) -> Command {
        let mut command = Command::new(self.prefix.join("bin").join(tool));
        command.envs(self.preload.iter().map(|library| ("LD_PRELOAD", library)));
        command
    }

    fn on_model(&self, tool: &str, model: &Path) -> Command {
        let mut command = self.command(tool);
        command.args(["--threads", "2", "--model"]).arg(model);
        command
    }

    fn answer(&self, model: &Path) -> Result<()> {
        let settings = ["--single-turn", "--temp", "0", "--predict", "12", "--prompt", QUESTION];
        let text = self.on_model("llama-cli", model).args(settings).read()?;
        ensure!(text.contains("Paris"), "llama-cli wrote {text:?}");
        Ok(())
    }

    fn bench(&self, model: &Path) -> Result<()> {
        let output = self
            .on_model("llama-bench", model)
            .args(["-p", "32", "-n", "4", "-r", "1"])
            .env("RGGML_PROFILE", "1")
            .output()?;
        let [table, profile] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        // Only our kernels write a profile.
        ensure!(table.contains("pp32") && table.contains("tg4") && profile.contains("MUL_MAT"), "{table}{profile}");
        Ok(())
    }

    fn serve(&self, model: &Path, scratch: &Path) -> Result<()> {
        let socket = scratch.join("server.sock");
        let mut server = self.on_model("llama-server", model);
        let mut server = server.arg("--host").arg(&socket).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let body = serde_json::json!({"messages": [{"role": "user", "content": QUESTION}], "temperature": 0, "max_tokens": 12});
        let ask = || -> Result<String> {
            let (mut stream, mut reply, body) = (UnixStream::connect(&socket)?, String::new(), body.to_string());
            let headers = format!("Host: localhost\r\nConnection: close\r\nContent-Length: {}", body.len());
            write!(stream, "POST /v1/chat/completions HTTP/1.1\r\n{headers}\r\n\r\n{body}")?;
            stream.read_to_string(&mut reply)?;
            Ok(reply)
        };
        // It answers 503 while it loads the model.
        let mut replies = (0..600).map(|_| thread::sleep(Duration::from_millis(100))).filter_map(|()| ask().ok());
        let reply = replies.find(|reply| !reply.starts_with("HTTP/1.1 503"));
        server.kill()?;
        server.wait()?;
        let reply = reply.context("llama-server never answered")?;
        ensure!(reply.contains("Paris"), "llama-server replied {reply:?}");
        Ok(())
    }
}

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    if let Some(reason) = machine::obstacle() {
        tally.skip("conda-forge's llama.cpp", reason);
        return Ok(());
    }
    let (release, prefix) = (package::release(LLAMA_CPP)?, package::prebuilt_llama_cpp()?);
    let build = Build { release: &release, target: None };
    build.archive()?;
    let ours = build.dir().join("lib/libggml.so");
    let oracle = library::unoptimised_oracle(&release)?;
    tally.measure(&format!("the exports of {LLAMA_CPP}"), || abi::check_exports(&release, &ours, &oracle.path));

    // On the same file system, so that the copy can be made of links.
    let scratch = tempfile::tempdir_in(prefix.parent().context("a prefix lies in the cache")?)?;
    let copy = scratch.path().join("prefix");
    Command::new("cp").arg("-al").arg(&prefix).arg(&copy).read()?;
    Command::new("cmake")
        .arg("--install")
        .arg(build.dir())
        .args(["--component", "plain", "--prefix"])
        .arg(&copy)
        .read()?;

    let (f16, quantized) = (options.models.get(SMOLLM, Type::F16)?, scratch.path().join("q8_0.gguf"));
    for (way, tools) in [
        ("replaced", Tools { prefix: copy, preload: None }),
        ("preloaded", Tools { prefix: prefix.clone(), preload: Some(ours) }),
    ] {
        let quantize = || tools.command("llama-quantize").args([&f16, &quantized]).arg("Q8_0").read().map(drop);
        tally.check(&format!("llama-quantize, {way}"), quantize);
        tally.check(&format!("llama-cli, {way}"), || tools.answer(&quantized));
        tally.check(&format!("llama-bench, {way}"), || tools.bench(&quantized));
        tally.check(&format!("llama-server, {way}"), || tools.serve(&quantized, tempfile::tempdir()?.path()));
        fs::remove_file(&quantized)?;
    }
    let other = Build { release: &package::release("llama.rn-0.13.0-rc.8")?, target: None };
    tally.check("two plain-named releases in one process", || two_copies([&build, &other], scratch.path()));
    tally.check("another release's library, preloaded, refuses", || {
        let tools = Tools { prefix, preload: Some(other.dir().join("lib/libggml.so")) };
        fails(&mut tools.on_model("llama-bench", &f16), "which is ggml 0.12.0")
    });
    Ok(())
}

/// Each is linked into a shared library of its own, as in an app with both consumers.
fn two_copies(builds: [&Build; 2], scratch: &Path) -> Result<()> {
    let (prefix, dir) = (scratch.join("both"), scratch.join("build"));
    for build in builds {
        build.archive()?;
        build.install_package(&prefix)?;
    }
    let mut configure = Command::new("cmake");
    configure.args(["-G", "Ninja", "-S"]).arg(crate::root().join("c_tests/linking/private")).arg("-B").arg(&dir);
    configure.arg(crate::cmake::setting("CMAKE_PREFIX_PATH", &prefix)).read()?;
    Command::new("cmake").arg("--build").arg(&dir).read()?;
    Command::new(dir.join("both")).read().map(drop)
}
