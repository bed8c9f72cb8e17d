//! The new folder in which a recipe's lines run, and what shows which ggml they ran on.

use crate::cmake::abi_tool;
use crate::command::{Run, as_a_user};
use crate::{abi, cache, library};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

pub struct Folder {
    scratch: tempfile::TempDir,
    /// What the lines get beyond the variables of the page.
    pub environment: Vec<(&'static str, OsString)>,
}

impl Folder {
    pub fn new() -> Result<Folder> {
        let scratch = tempfile::Builder::new().prefix("rggml-recipe").tempdir()?;
        // None of these changes what is built from what. They spare compiling the kernels and the importer again.
        let environment =
            vec![("RGGML_CARGO_TARGET_DIR", library::target_dir().into()), ("RGGML_ABI_TOOL", abi_tool()?.into())];
        Ok(Folder { scratch, environment })
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Makes CMake compile the program's own C++ quickly, and only once for all runs.
    pub fn compile_cheaply(&mut self) -> Result<()> {
        let settings = [
            ("CMAKE_BUILD_TYPE", "None"),
            ("LLAMA_LIB_PROFILE", "None"),
            ("SKBUILD_CMAKE_BUILD_TYPE", "None"),
            ("SKBUILD_BUILD_DIR", "build"),
            ("CMAKE_CXX_COMPILER_LAUNCHER", "ccache"),
        ];
        self.environment.extend(settings.map(|(name, value)| (name, value.into())));
        self.environment.extend(["CCACHE_BASEDIR", "TMPDIR"].map(|name| (name, self.scratch.path().into())));
        self.environment.push(("CCACHE_DIR", cache::dir()?.join("ccache").into()));
        Ok(())
    }

    pub fn shell(&self, lines: &str) -> Command {
        let mut shell = as_a_user("sh");
        // With `-e` alone, a failure before an `&&` would go unseen.
        let lines = lines.replace(" && ", "\n");
        shell.args(["-euc", &lines]).current_dir(&self.scratch).stdin(Stdio::null());
        for name in ["CARGO_TARGET_DIR", "LD_LIBRARY_PATH", "RGGML_ABI", "RGGML_HEADERS"] {
            shell.env_remove(name);
        }
        shell.env("RGGML", crate::root()).env("P", self.join("prefix")).env("CMAKE_GENERATOR", "Ninja");
        shell.envs(self.environment.iter().cloned());
        shell
    }

    pub fn build(&self, lines: &str) -> Result<()> {
        let _lock = cache::lock(&library::target_dir().join("rggml"))?;
        self.shell(lines).stdout(io::stderr()).run()
    }

    pub fn activate_python(&mut self) -> Result<()> {
        self.shell("python3 -m venv venv").read()?;
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([self.join("venv/bin")].into_iter().chain(env::split_paths(&path)))?;
        self.environment.push(("PATH", path));
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ggml {
    Ours,
    Theirs,
}

/// The output of `program`, which must load only that ggml, and compute on it.
pub fn output_on(ggml: Ggml, program: &mut Command) -> Result<String> {
    let logs = tempfile::tempdir()?;
    program.env("RGGML_PROFILE", "1").env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", logs.path().join("loaded"));
    // Some programs start four threads on any machine, and the C library is very slow with more threads than cores.
    let output = program.env("OMP_THREAD_LIMIT", "1").output()?;
    let [answer, log] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "the program ended with {}:\n{answer}{log}", output.status);

    let has_profile = log.split_once("rggml profile").is_some_and(|(_, table)| table.contains("MUL_MAT"));
    ensure!(has_profile == (ggml == Ggml::Ours), "the wrong library computed the products:\n{log}");
    let folder = program.get_current_dir().unwrap_or(Path::new("."));
    let mut copies = 0;
    for library in loaded(logs.path())? {
        let names = abi::defined_in(&folder.join(&library))?;
        if names.contains("ggml_init") || names.contains("ggml_graph_compute") {
            ensure!(names.contains("rggml_version") == (ggml == Ggml::Ours), "the program loaded {library}");
            copies += 1;
        }
    }
    ensure!(copies > 0, "the program loaded no ggml");
    Ok(answer.trim().to_owned())
}

/// The libraries in the dynamic linker's logs, of which each process writes one.
fn loaded(logs: &Path) -> Result<BTreeSet<String>> {
    let mut libraries = BTreeSet::new();
    for log in fs::read_dir(logs)? {
        let log = fs::read_to_string(log?.path())?;
        libraries.extend(log.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1.to_owned())));
    }
    Ok(libraries)
}
