//! The benchmark's results, in Markdown.

use super::Samples;
use super::rows::{MEMORY_ROW, Model, Row, Work};
use std::fs;

pub struct Measured {
    pub row: &'static Row,
    pub c: Samples,
    pub ours: Samples,
    pub upstream: Samples,
    /// Of the prompt and of the generation.
    pub work: [Work; 2],
}

impl Measured {
    pub fn speed_up(&self, phase: &str, peer: &Samples) -> Option<f64> {
        Some(self.ours.median(phase)? / peer.median(phase)?)
    }
}

/// What the drivers call each phase, and its title.
pub const PHASES: [(&str, &str); 2] = [("prompt", "Prompt or encoder"), ("generation", "Generation or decoder")];

pub fn print(results: &[Measured], ceilings: &Work, threads: u16, repeat: u16) {
    println!("\n{}. Threads: {threads}. Runs behind each median: {repeat}.", processor());
    let [int8, float, bytes] = [ceilings.int8, ceilings.float, ceilings.bytes].map(|rate| rate / 1e9);
    println!("Ceilings: {int8:.0} int8 GOPS, {float:.0} f32 GFLOPS, {bytes:.1} GB/s.");
    println!("Speeds are tokens a second; whisper's encoder is timed in seconds.");

    for (index, (phase, title)) in PHASES.into_iter().enumerate() {
        println!(
            "\n| {title} | C | Upstream | rggml | Over C | Over upstream | Of ceiling |\n|---|{}",
            "--:|".repeat(6)
        );
        for result in results {
            println!("| {} | {} |", result.row.title, speeds(result, phase, result.work[index].best_rate(ceilings)));
        }
    }

    for result in results.iter().filter(|result| result.row.name == MEMORY_ROW) {
        println!("\n| {} | C | rggml | Ratio |\n|---|--:|--:|--:|", result.row.title);
        for (name, title) in [
            ("peak_mb", "Peak resident memory, MB"),
            ("anonymous_mb", "Anonymous memory, MB"),
            ("load_ms", "Load time, ms"),
            ("first_token_ms", "Time to the first token, ms"),
        ] {
            let (c, ours) = (result.c.median(name), result.ours.median(name));
            let ratio = cell(ours.zip(c), |(ours, c)| format!("{:.2}", ours / c));
            println!("| {title} | {} | {} | {ratio} |", cell(c, rounded), cell(ours, rounded));
        }
    }
}

fn speeds(result: &Measured, name: &str, best_rate: f64) -> String {
    let is_encoder = result.row.model == Model::WhisperBase && name == "prompt";
    let speed = |rate: f64| if is_encoder { format!("{:.2} s", 1.0 / rate) } else { rounded(rate) };
    let speeds = [&result.c, &result.upstream, &result.ours].map(|side| cell(side.median(name), speed));
    let speed_ups =
        [&result.c, &result.upstream].map(|peer| cell(result.speed_up(name, peer), |ratio| format!("{ratio:.2}×")));
    let share = cell(result.ours.median(name), |ours| format!("{:.0}%", 100.0 * ours / best_rate));
    [&speeds[..], &speed_ups, &[share]].concat().join(" | ")
}

fn cell<T>(value: Option<T>, format: impl Fn(T) -> String) -> String {
    value.map_or("-".to_owned(), format)
}

fn rounded(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0))
}

fn processor() -> String {
    let description = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = description.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    name.map_or(std::env::consts::ARCH, |(_, name)| name).to_owned()
}
