//! whisper.rn's models on our library.

use super::{Options, Tally, data_file, floats, on_or_off};
use crate::audio;
use crate::cache;
use crate::command::Run;
use crate::consumer::Driver;
use crate::machine::Machine::Host;
use crate::models::{Data, Models, SILERO, WHISPER_BASE, WHISPER_TINY};
use crate::package::WHISPER_RN;
use crate::recipe::Recipe;
use anyhow::{Result, ensure};
use rggml_quant::Type;
use std::path::{Path, PathBuf};
use std::process::Command;

const JFK: &str =
    "And so my fellow Americans ask not what your country can do for you, ask what you can do for your country.";

struct Recording {
    samples: PathBuf,
    text: &'static str,
}

impl Recording {
    /// `jfk.wav`, or espeak-ng's speech in its absence.
    fn find(data: &Data, tally: &mut Tally, scratch: &Path) -> Result<Recording> {
        Ok(match data_file(data, "jfk.wav", tally) {
            Some(file) => Recording { samples: audio::decode(&file, scratch)?, text: JFK },
            None => Recording { samples: audio::speech()?, text: audio::SENTENCE },
        })
    }

    fn command(&self, driver: &Driver, name: &str, model: &Path, settings: &[&str]) -> Command {
        let mut command = driver.command(name, model);
        command.arg("--audio").arg(&self.samples).args(settings);
        command
    }

    fn check_transcript(&self, driver: &Driver, model: &Path, settings: &[&str]) -> Result<()> {
        let words = |text: &str| {
            let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
            words.map(str::to_lowercase).collect::<Vec<_>>()
        };
        let transcript = self.command(driver, "transcribe", model, settings).read()?;
        ensure!(words(&transcript) == words(self.text), "the transcript is {transcript:?}");
        Ok(())
    }
}

pub fn transcripts(options: &Options, tally: &mut Tally) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let recording = Recording::find(&options.data, tally, scratch.path())?;
    let driver = Driver::on_ours(WHISPER_RN, Host)?;
    for (repository, ty) in [(WHISPER_TINY, Type::F16), (WHISPER_BASE, Type::Q5_1), (WHISPER_BASE, Type::Q8_0)] {
        let model = options.models.get(repository, ty)?;
        for flash_attention in [true, false].map(on_or_off) {
            tally.check(&format!("{repository} {ty}, flash attention {flash_attention}"), || {
                recording.check_transcript(&driver, &model, &["--flash-attention", flash_attention])
            });
        }
    }
    Ok(())
}

/// The same under another release's whisper.cpp, in its default mode.
pub fn transcribe_with(release: &str, driver: &Driver, models: &Models, data: &Data, tally: &mut Tally) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let recording = Recording::find(data, tally, scratch.path())?;
    for (repository, ty) in [(WHISPER_TINY, Type::F16), (WHISPER_BASE, Type::Q5_1)] {
        let model = models.get(repository, ty)?;
        let name = format!("the whisper.cpp of {release}, {repository} {ty}");
        tally.check(&name, || recording.check_transcript(driver, &model, &["--threads", "2"]));
    }
    Ok(())
}

/// The encoder's window is cut to 12 s, which holds the recording.
pub fn on_emulator(options: &Options, driver: &Driver, cpu: &str, tally: &mut Tally) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let recording = Recording::find(&options.data, tally, scratch.path())?;
    let model = options.models.get(WHISPER_TINY, Type::F16)?;
    tally.check(&format!("whisper-tiny transcribes on {cpu}"), || {
        recording.check_transcript(driver, &model, &["--frames", "600"])
    });
    Ok(())
}

pub fn features(options: &Options, tally: &mut Tally) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let recording = Recording::find(&options.data, tally, scratch.path())?;
    let drivers = [Driver::on_ours(WHISPER_RN, Host)?, Driver::on_oracle(WHISPER_RN)?];
    let on_both =
        |name, model, settings| drivers.each_ref().map(|driver| recording.command(driver, name, model, settings));
    let whisper = options.models.get(WHISPER_TINY, Type::F16)?;

    for flash_attention in [true, false].map(on_or_off) {
        tally.check(&format!("beam search, flash attention {flash_attention}"), || {
            let settings = ["--beams", "5", "--flash-attention", flash_attention];
            drivers.iter().try_for_each(|driver| recording.check_transcript(driver, &whisper, &settings))
        });
    }
    tally.measure("token timestamps", || {
        let numbers = |mut command: Command| command.read()?.split_whitespace().map(|word| Ok(word.parse()?)).collect();
        // A token's id, then three times in hundredths of a second. Whisper's step is two.
        compare(on_both("transcribe", &whisper, &["--align", "on"]).map(numbers), &[0.0, 2.0, 2.0, 2.0])
    });
    let [silero, parakeet] = [SILERO, "parakeet-tdt-test.bin"].map(|name| data_file(&options.data, name, tally));
    if let Some(model) = &silero {
        tally.measure("Silero's probabilities of speech", || {
            compare(on_both("vad", model, &[]).map(|mut command| floats(&mut command)), &[0.01])
        });
    }
    if let Some(model) = &parakeet {
        let run = |model: &Path| {
            drivers.each_ref().map(|driver| floats(&mut recording.command(driver, "parakeet", model, &[])))
        };
        // A token's id, its frame, its duration and its probability.
        tally.measure("Parakeet's tokens", || {
            let without_probabilities =
                |records: Result<Vec<f32>>| Ok(records?.chunks(4).flat_map(|token| token[..3].to_vec()).collect());
            compare(run(model).map(without_probabilities), &[0.0; 3])
        });
        tally.measure("Parakeet's probabilities", || {
            let [mut ours, mut oracle] = on_both("parakeet", model, &[]);
            compare([&mut ours, oracle.env("LD_PRELOAD", exact_patches()?)].map(floats), &[0.0, 0.0, 0.0, 0.001])
        });
    }
    Ok(())
}

/// This random model's probabilities move by more than their tolerance when its convolutions are rounded to F16.
fn exact_patches() -> Result<PathBuf> {
    let recipe = Recipe::read("exact_patches")?;
    let folder = cache::entry("exact_patches", &cache::key(&recipe), |folder| recipe.build(Host, folder, &[]))?;
    Ok(folder.join("libexact_patches.so"))
}

/// Compares our records with the C library's. Each field of a record has its own tolerance.
fn compare([ours, oracle]: [Result<Vec<f32>>; 2], tolerances: &[f32]) -> Result<String> {
    let (ours, oracle) = (ours?, oracle?);
    ensure!(!ours.is_empty() && ours.len() == oracle.len(), "{} numbers, and {} from C", ours.len(), oracle.len());
    let mut largest = 0f32;
    for (index, (ours, oracle)) in ours.iter().zip(&oracle).enumerate() {
        let difference = (ours - oracle).abs();
        ensure!(difference <= tolerances[index % tolerances.len()], "number {index} is {ours}, and {oracle} from C");
        largest = largest.max(difference);
    }
    Ok(format!("{} records, differing by at most {largest:.5}", ours.len() / tolerances.len()))
}
