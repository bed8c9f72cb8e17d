//! The benchmark's results, in Markdown.

use super::Samples;
use super::rows::{MEMORY_ROW, Model, Row, Work};
use std::fs;

pub struct Measured {
    pub row: &'static Row,
    pub c: Samples,
    pub ours: Samples,
    /// What the ceilings allow the prompt and the generation.
    pub best_rates: [f64; 2],
}

pub fn print(results: &[Measured], ceilings: &Work, threads: u16, repeat: u16) {
    println!("\n{}. Threads: {threads}. Runs behind each median: {repeat}.", processor());
    let [int8, float, bytes] = [ceilings.int8, ceilings.float, ceilings.bytes].map(|rate| rate / 1e9);
    println!("Ceilings: {int8:.0} int8 GOPS, {float:.0} f32 GFLOPS, {bytes:.1} GB/s.");
    println!("Speeds are tokens a second; whisper's encoder is timed in seconds.\n");

    println!(
        "| Work | Prompt or encoder: C | rggml | Speed-up | Of ceiling | Generation or decoder: C | rggml | Speed-up | Of ceiling |"
    );
    println!("|---|{}", "--:|".repeat(8));
    for result in results {
        let [prompt, generation] = result.best_rates;
        println!(
            "| {} | {} | {} |",
            result.row.title,
            speeds(result, "prompt", prompt),
            speeds(result, "generation", generation)
        );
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
    let (c, ours) = (result.c.median(name), result.ours.median(name));
    let speed_up = cell(ours.zip(c), |(ours, c)| format!("{:.2}×", ours / c));
    let share = cell(ours, |ours| format!("{:.0}%", 100.0 * ours / best_rate));
    [cell(c, speed), cell(ours, speed), speed_up, share].join(" | ")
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
