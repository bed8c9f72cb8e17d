//! Runs programs on emulated x86-64 CPUs, for the kernels whose instructions this computer lacks.
//!
//! QEMU and Valgrind stop at AVX2, and Bochs emulates only whole computers. So each run boots Linux, without a network:
//!
//! | Device | Holds |
//! |---|---|
//! | CD | The kernel, BusyBox and a script that runs the commands |
//! | First disk | A tar archive of the commands' files |
//! | Second disk | A tar archive of the standard output, where that is data: the serial port is too slow for it |
//! | Serial port | Whatever else the commands print, and their exit code |

mod bochs;
mod guest;

use crate::command::announce;
use anyhow::{Context, Result, bail, ensure};
use guest::Output;
use std::env;
use std::ffi::OsString;
use std::process::Command;
use tempfile::TempDir;

/// A CPU, named after the instruction set that we must choose on it.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Cpu {
    /// Tiger Lake, with AVX-512 VNNI
    Avx512,
    /// Arrow Lake, with AVX-VNNI and no AVX-512
    Avxvnni,
}

impl Cpu {
    pub const ALL: [Cpu; 2] = [Cpu::Avx512, Cpu::Avxvnni];

    /// As `RGGML_ISA` takes it.
    pub fn isa(self) -> &'static str {
        match self {
            Cpu::Avx512 => "avx512",
            Cpu::Avxvnni => "avxvnni",
        }
    }

    /// As Bochs names it.
    fn model(self) -> &'static str {
        match self {
            Cpu::Avx512 => "tigerlake",
            Cpu::Avxvnni => "arrow_lake",
        }
    }

    /// Whether this computer has the instruction set itself.
    pub fn is_native(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return match self {
            Cpu::Avx512 => is_x86_feature_detected!("avx512vnni"),
            Cpu::Avxvnni => is_x86_feature_detected!("avxvnni"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// Runs `commands` in one boot until one fails, and shows their output.
    pub fn run(self, commands: &[Command]) -> Result<()> {
        self.succeed(commands, Output::Shown).map(drop)
    }

    /// Runs `command`, and returns its standard output.
    pub fn read_bytes(self, command: Command) -> Result<Vec<u8>> {
        guest::kept_output(self.succeed(&[command], Output::Kept)?.path())
    }

    fn succeed(self, commands: &[Command], output: Output) -> Result<TempDir> {
        let (code, folder) = self.boot(commands, output)?;
        ensure!(code == 0, "an emulated program ended with code {code}");
        Ok(folder)
    }

    /// Returns the last exit code, and the folder with the guest's disks.
    fn boot(self, commands: &[Command], output: Output) -> Result<(u8, TempDir)> {
        let (emulator, folder) = (bochs::get()?, tempfile::tempdir()?);
        guest::write_media(folder.path(), commands, output)?;
        announce(format!("Booting an emulated CPU with {}", self.isa()));
        match guest::exit_code(&bochs::run(&emulator, self.model(), folder.path())?) {
            Some(code) => Ok((code, folder)),
            None => bail!("the emulator stopped before the program did; its logs are in {}", folder.keep().display()),
        }
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// The CPU, by its best instruction set
    #[arg(long, default_value = "avx512")]
    cpu: Cpu,
    /// The program's path, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

/// `cargo xtask emulate`: runs one command line with our `RGGML_*` variables, and returns its exit code.
pub fn command_line(options: &Options) -> Result<u8> {
    let (program, arguments) = options.words.split_first().context("name a program to run")?;
    let mut command = Command::new(program);
    command.args(arguments).envs(env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("RGGML_")));
    Ok(options.cpu.boot(&[command], Output::Shown)?.0)
}
