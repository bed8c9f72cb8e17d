//! What an emulated program executes, and how long LLVM's models of ARM cores say that it takes.

use super::llvm;
use crate::cache;
use crate::command::Run;
use crate::machine::{ARM32, Cpu, Machine::Host};
use crate::recipe::Recipe;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Instructions in a sample.
const WINDOW: usize = 1000;
/// A sample is modelled as a loop, since filling the pipeline takes up to a tenth of one pass.
const PASSES: usize = 8;

/// One phase of a benchmark.
pub struct Trace {
    pub instructions: u64,
    samples: Vec<u32>,
    is_32_bit: bool,
}

/// Builds `xtask/consumers/counter`.
pub fn plugin(cpu: &Cpu) -> Result<PathBuf> {
    let version = Command::new(cpu.emulator()).arg("--version").read()?;
    let major = version.split([' ', '.']).find_map(|word| word.parse::<u32>().ok()).context("QEMU has no version")?;
    let interface = if major < 9 { "1" } else { "2" };
    let (recipe, is_32_bit) = (Recipe::read("counter")?, if cpu.target == ARM32 { "1" } else { "0" });
    let folder = cache::entry(&format!("counter/{interface}-{is_32_bit}"), &cache::key((&recipe, WINDOW)), |folder| {
        let settings = [("INTERFACE", interface), ("IS_32_BIT", is_32_bit), ("WINDOW", &WINDOW.to_string())];
        recipe.build(Host, folder, &settings.map(|(name, value)| (name, value.as_ref())))
    })?;
    Ok(folder.join("libcounter.so"))
}

/// Runs an emulated driver, and leaves its phases in `folder`.
pub fn record(driver: &mut Command, plugin: &Path, folder: &Path) -> Result<()> {
    driver.env("QEMU_PLUGIN", plugin).env("COUNTER_FOLDER", folder).read().map(drop)
}

impl Trace {
    /// Keeps no more samples than this, from all over the phase.
    pub fn read(cpu: &Cpu, folder: &Path, phase: usize, most_samples: usize) -> Result<Trace> {
        let bytes = fs::read(folder.join(phase.to_string())).context("the counter wrote no phase")?;
        let (count, samples) = bytes.split_first_chunk().context("the counter's file is cut off")?;
        let windows = samples.chunks(WINDOW * size_of::<u32>());
        let count_kept = windows.len().min(most_samples);
        let kept = (0..count_kept).filter_map(|i| windows.clone().nth((2 * i + 1) * windows.len() / (2 * count_kept)));
        let samples = kept.flat_map(bytemuck::pod_collect_to_vec::<_, u32>).collect();
        Ok(Trace { instructions: u64::from_ne_bytes(*count), samples, is_32_bit: cpu.target == ARM32 })
    }

    /// The samples as assembly, each in a region of its own.
    fn assembly(&self, core: &str, scratch: &Path) -> Result<String> {
        let line = |instruction: &u32| instruction.to_le_bytes().map(|byte| format!("{byte:#x} ")).concat() + "\n";
        fs::write(scratch, self.samples.iter().map(line).collect::<String>())?;
        let target = match core {
            _ if self.is_32_bit => ["--triple=armv7a", "--mattr=+neon,+vfp4,+hwdiv-arm"],
            "c1-ultra" => ["--triple=aarch64", "--mcpu=c1-ultra"],
            _ => ["--triple=aarch64", "--mattr=+v8.6a,+fullfp16,+fp16fml"],
        };
        let text = llvm::command("llvm-mc", core)?.arg("--disassemble").args(target).arg(scratch).read()?;
        let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('.')).collect();
        let unknown = if self.is_32_bit { self.samples.len() / 500 } else { 0 };
        ensure!(lines.len() + unknown >= self.samples.len(), "LLVM does not know every instruction");
        Ok(lines
            .chunks(WINDOW)
            .map(|lines| format!("# LLVM-MCA-BEGIN\n{}\n# LLVM-MCA-END\n", lines.join("\n")))
            .collect())
    }

    /// All the instructions at the mean pace of the samples, where every load hits and every branch is predicted.
    ///
    /// The answer is kept in `folder`, since modelling takes longer than emulating.
    pub fn cycles(&self, core: &str, folder: &Path) -> Result<f64> {
        let path = folder.join(format!("{core}-{}", cache::key((&self.samples, PASSES))));
        if let Some(cycles) = fs::read_to_string(&path).ok().and_then(|text| text.parse().ok()) {
            return Ok(cycles);
        }
        let cycles = self.model(core)?;
        fs::write(path, cycles.to_string())?;
        Ok(cycles)
    }

    fn model(&self, core: &str) -> Result<f64> {
        let scratch = tempfile::NamedTempFile::new()?;
        fs::write(&scratch, self.assembly(core, scratch.path())?)?;
        let mut model = llvm::command("llvm-mca", core)?;
        model.arg(if self.is_32_bit { "--mtriple=armv7a" } else { "--mtriple=aarch64" });
        model.args(["--call-latency=1", "--skip-unsupported-instructions=any"]);
        model.args(["--all-views=false", "--summary-view", &format!("--mcpu={core}")]);
        model.arg(format!("--iterations={PASSES}")).arg(scratch.path());
        let report = model.read()?;
        let total = |label: &str| -> f64 {
            report.lines().filter_map(|line| line.strip_prefix(label)?.trim().parse::<f64>().ok()).sum()
        };
        let modelled = total("Instructions:");
        ensure!(
            modelled > 0.99 * (PASSES * self.samples.len()) as f64,
            "the model of {core} lacks too many instructions"
        );
        Ok(self.instructions as f64 * total("Total Cycles:") / modelled)
    }
}
