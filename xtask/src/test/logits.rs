//! SmolLM2's logits over a page of prose, against the C library's.

use super::reference::Reference;
use super::{Options, Tally, floats};
use crate::consumer::Driver;
use crate::machine::Machine::Host;
use crate::models::{self, SMOLLM};
use crate::package::LLAMA_RN;
use anyhow::{Context, Result, ensure};
use rggml_quant::Type;
use std::path::Path;

const F16_LIMIT: f64 = 0.0001;

/// The number of tokens that the limit is stated for.
const PAGE: &str = "700";

/// A way to read the text: its name, and the driver's settings.
type Mode = (&'static str, [&'static str; 2]);

/// Prompts and single tokens take different kernels.
const MODES: [Mode; 2] = [("as a prompt", ["--batch", "512"]), ("token by token", ["--batch", "1"])];

pub fn divergence(options: &Options, tally: &mut Tally) -> Result<()> {
    let (ours, prose) = (Driver::on_ours(LLAMA_RN, Host)?, Prose::new(options, PAGE)?);
    prose.check(&ours, Type::F16, &[("without flash attention", ["--flash-attention", "off"])], "", tally)?;
    for ty in [Type::F16, Type::Q8_0, Type::Q4_0, Type::Q4_K, Type::IQ4_NL] {
        prose.check(&ours, ty, modes(options, ty), "", tally)?;
    }
    Ok(())
}

/// The same with a type for each kind of kernel.
///
/// Emulated floats are slow, so F16 reads only the start. The other types need the whole page: on a few lines, the
/// chances of rounding move their divergence by more than the limit allows.
pub fn on_emulator(options: &Options, ours: &Driver, cpu: &str, tally: &mut Tally) -> Result<()> {
    let place = format!(" on {cpu}");
    Prose::new(options, "48")?.check(ours, Type::F16, &MODES, &place, tally)?;
    let prose = Prose::new(options, PAGE)?;
    for ty in [Type::Q8_0, Type::Q4_0, Type::Q4_K] {
        prose.check(ours, ty, modes(options, ty), &place, tally)?;
    }
    Ok(())
}

/// The checks of exactness read the other types token by token, under a stricter limit.
fn modes(options: &Options, ty: Type) -> &'static [Mode] {
    if options.all_cases || ty == Type::Q8_0 { &MODES } else { &MODES[..1] }
}

/// Some tokens of the text, and what the C library makes of them in F16.
struct Prose<'a> {
    options: &'a Options,
    length: [&'a str; 2],
    oracle: Driver,
    reference: Reference,
}

impl<'a> Prose<'a> {
    fn new(options: &'a Options, tokens: &'a str) -> Result<Prose<'a>> {
        let (oracle, length) = (Driver::on_oracle(LLAMA_RN)?, ["--tokens", tokens]);
        let reference =
            Reference::new(&logits(&oracle, &options.models.get(SMOLLM, Type::F16)?, &length)?, tokens.parse()?);
        Ok(Prose { options, length, oracle, reference })
    }

    fn check(&self, ours: &Driver, ty: Type, modes: &[Mode], place: &str, tally: &mut Tally) -> Result<()> {
        let model = self.options.models.get(SMOLLM, ty)?;
        let (limit, of_c) = if ty == Type::F16 {
            (F16_LIMIT, 0.0)
        } else {
            let of_c = self.reference.divergence(&logits(&self.oracle, &model, &self.length)?)?;
            (1.05 * of_c + 0.0005, of_c)
        };
        for &(mode, settings) in modes {
            tally.measure(&format!("{ty} {mode}{place}"), || {
                let found = self.reference.divergence(&logits(ours, &model, &[self.length, settings].concat())?)?;
                let finding = format!("divergence {found:.6}, the C library's {of_c:.6}, limit {limit:.6}");
                ensure!(found <= limit, finding);
                Ok(finding)
            });
        }
        Ok(())
    }
}

pub fn contexts(options: &Options, tally: &mut Tally) -> Result<()> {
    const TOKENS: usize = 128;
    let model = options.models.get(SMOLLM, Type::F16)?;
    let (ours, oracle) = (Driver::on_ours(LLAMA_RN, Host)?, Driver::on_oracle(LLAMA_RN)?);
    let run =
        |driver, settings: &[&str]| logits(driver, &model, &[&["--tokens", &TOKENS.to_string()], settings].concat());
    let plain = run(&ours, &[])?;

    tally.check("a run repeats bit for bit", || {
        ensure!(run(&ours, &[])? == plain, "the logits differ");
        Ok(())
    });
    for cache in ["f16", "q8_0"] {
        tally.check(&format!("a restored {cache} context goes on bit for bit"), || {
            let restored = run(&ours, &["--cache", cache, "--halfway", "restore"])?;
            ensure!(restored == run(&ours, &["--cache", cache])?, "the logits differ");
            Ok(())
        });
    }

    let adapter = models::random_adapter()?;
    let adapter = adapter.to_str().context("the cache's path is not UTF-8")?;
    for (name, settings, changes_logits) in [
        ("a restored context", ["--halfway", "restore"], false),
        ("a context shift", ["--halfway", "shift"], true),
        ("a LoRA adapter", ["--lora", adapter], true),
    ] {
        tally.measure(&format!("{name} matches the C library"), || {
            let reference = Reference::new(&run(&oracle, &settings)?, TOKENS);
            let found = reference.divergence(&run(&ours, &settings)?)?;
            ensure!(found <= F16_LIMIT, "the divergence is {found:.6}");
            let effect = reference.divergence(&plain)?;
            ensure!(!changes_logits || effect > 100.0 * F16_LIMIT, "its effect, {effect:.6}, is too small to test");
            Ok(format!("divergence {found:.6}"))
        });
    }
    Ok(())
}

fn logits(driver: &Driver, model: &Path, settings: &[&str]) -> Result<Vec<f32>> {
    let text = crate::root().join("xtask/src/test/prose.txt");
    floats(driver.command("logits", model).arg("--text").arg(text).args(["--flash-attention", "on"]).args(settings))
}
