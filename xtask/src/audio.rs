//! Audio as the whisper driver reads it: raw floats, 16 kHz mono.

use crate::cache;
use crate::command::Run;
use crate::system::{self, ESPEAK, SOX};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What [`speech`] says.
pub const SENTENCE: &str = "Good morning. Thank you very much for listening to this short message.";

const FILE: &str = "samples.f32";

/// Converts a WAV, FLAC, Ogg or MP3 file into `folder`.
pub fn decode(recording: &Path, folder: &Path) -> Result<PathBuf> {
    let recording = fs::canonicalize(recording).with_context(|| format!("cannot read {}", recording.display()))?;
    system::require(&[SOX])?;
    let samples = folder.join(FILE);
    Command::new("sox").arg(recording).args(["--rate=16000", "--channels=1", "--type=f32"]).arg(&samples).read()?;
    Ok(samples)
}

/// [`SENTENCE`], spoken by espeak-ng.
pub fn speech() -> Result<PathBuf> {
    let voice = ["-v", "en-us", "-s", "150"];
    let folder = cache::entry("speech", &cache::key((SENTENCE, voice)), |folder| {
        system::require(&[ESPEAK, SOX])?;
        let recording = folder.join("speech.wav");
        Command::new("espeak-ng").args(voice).arg("-w").arg(&recording).arg(SENTENCE).read()?;
        decode(&recording, folder).map(drop)
    })?;
    Ok(folder.join(FILE))
}
