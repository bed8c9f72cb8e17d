//! The system's tools: installed where we may, and otherwise named with their install line.

use crate::cache;
use crate::command::{Run, announce, cargo};
use anyhow::{Context, Result, bail};
use std::io::{self, IsTerminal};
use std::process::Command;

pub struct Tool {
    /// A command line that succeeds when the tool is there.
    pub probe: &'static [&'static str],
    /// The Debian and Ubuntu packages that hold it.
    pub packages: &'static [&'static str],
}

pub const CLANG: Tool =
    Tool { probe: &["sh", "-c", "clang --version && ld.lld --version"], packages: &["clang", "lld"] };
pub const CMAKE: Tool = Tool { probe: &["cmake", "--version"], packages: &["cmake"] };
pub const CXX: Tool = Tool { probe: &["c++", "--version"], packages: &["g++"] };
pub const ESPEAK: Tool = Tool { probe: &["espeak-ng", "--version"], packages: &["espeak-ng"] };
pub const LLVM: Tool = Tool { probe: &["llvm-config", "--version"], packages: &["llvm"] };
pub const MAKE: Tool = Tool { probe: &["make", "--version"], packages: &["make"] };
pub const NINJA: Tool = Tool { probe: &["ninja", "--version"], packages: &["ninja-build"] };
pub const NPM: Tool = Tool { probe: &["npm", "--version"], packages: &["npm"] };
pub const PIP: Tool = Tool { probe: &["python3", "-m", "pip", "--version"], packages: &["python3-pip"] };
pub const PYTHON: Tool = Tool { probe: &["python3", "--version"], packages: &["python3"] };
pub const SOX: Tool = Tool { probe: &["sox", "--version"], packages: &["sox", "libsox-fmt-mp3"] };
pub const VALGRIND: Tool = Tool { probe: &["valgrind", "--version"], packages: &["valgrind"] };

/// Makes sure that `tools` are there.
pub fn require(tools: &[Tool]) -> Result<()> {
    let missing: Vec<_> = tools.iter().filter(|tool| !succeeds(tool.probe)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let packages: Vec<_> = missing.iter().flat_map(|tool| tool.packages).copied().collect();
    let advice = format!("on Debian and Ubuntu, run `sudo apt-get install {}`", packages.join(" "));
    if let Err(error) = install(&packages) {
        bail!("{} must be installed: {advice}\n({error})", packages.join(", "));
    }
    if let Some(tool) = missing.iter().find(|tool| !succeeds(tool.probe)) {
        bail!("`{}` still fails: {advice}", tool.probe.join(" "));
    }
    Ok(())
}

/// Makes sure that cargo has `subcommand`, which rustup's `component` holds.
pub fn require_component(subcommand: &str, component: &str) -> Result<()> {
    if cargo().args([subcommand, "--version"]).read().is_err() {
        let added = Command::new("rustup").args(["component", "add", component]).run();
        added.with_context(|| format!("{component} must be installed: run `rustup component add {component}`"))?;
    }
    Ok(())
}

fn succeeds(words: &[&str]) -> bool {
    Command::new(words[0]).args(&words[1..]).read().is_ok()
}

fn install(packages: &[&str]) -> Result<()> {
    Command::new("apt-get").arg("--version").read()?;
    // `apt-get update` fails at once when another is running.
    let _lock = cache::lock(&cache::dir()?.join("apt"))?;
    announce(format!("Installing {}", packages.join(", ")));
    let is_root = Command::new("id").arg("-u").read()?.trim() == "0";
    let apt_get = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        if !is_root && !io::stdin().is_terminal() {
            command.arg("--non-interactive");
        }
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]);
        command
    };
    // One unreachable source fails the update, though the packages may come from another.
    let updated = apt_get().arg("update").read();
    let installed = apt_get().args(["install", "--yes", "--no-install-recommends"]).args(packages).read();
    installed.or_else(|error| updated.and(Err(error))).map(drop)
}
