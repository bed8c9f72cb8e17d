//! Runs other programs, with errors that say which one failed.

use anyhow::{Context, Result, bail, ensure};
use std::env;
use std::process::{Command, Stdio};

pub trait Run {
    /// Runs to the end, on our terminal.
    fn run(&mut self) -> Result<()>;
    /// Runs to the end and returns the standard output. A failure's error holds both outputs.
    fn read_bytes(&mut self) -> Result<Vec<u8>>;

    fn read(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read_bytes()?).into_owned())
    }
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot start {}", self.get_program().display()))?;
        ensure!(status.success(), "`{}` ended with {status}", command_line(self));
        Ok(())
    }

    fn read_bytes(&mut self) -> Result<Vec<u8>> {
        let output = self.stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("cannot start {}", self.get_program().display()))?;
        if !output.status.success() {
            let stdout = str::from_utf8(&output.stdout).unwrap_or_default();
            let stderr = String::from_utf8_lossy(&output.stderr);
            bail!("`{}` ended with {}\n{stdout}{stderr}", command_line(self), output.status);
        }
        Ok(output.stdout)
    }
}

pub fn command_line(command: &Command) -> String {
    let variables =
        command.get_envs().filter_map(|(name, value)| Some(format!("{}={}", name.display(), value?.display())));
    let words = [command.get_program()].into_iter().chain(command.get_args()).map(|word| word.display().to_string());
    variables.chain(words).collect::<Vec<_>>().join(" ")
}

/// The cargo that started us, in the checkout.
pub fn cargo() -> Command {
    as_a_user(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// A program that is or starts cargo, in the checkout.
pub fn as_a_user(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(crate::root());
    // `cargo run` sets these to describe xtask. Build scripts that watch them would run again at every change of caller.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// Tells the user what the next wait is for.
pub fn announce(work: impl AsRef<str>) {
    eprintln!("==> {}", work.as_ref());
}
