//! The benchmark's results, in Markdown.

use super::Samples;
use super::profile::Rest;
use super::rows::{MEMORY_ROW, Row, Work};
use std::fs;

pub struct Measured {
    pub row: &'static Row,
    pub c: Samples,
    pub ours: Samples,
    pub upstream: Samples,
    pub prompt_tokens: usize,
    /// Of each phase, if the row was profiled.
    pub rest: Vec<Rest>,
    /// Of the prompt and of the generation.
    pub work: [Work; 2],
}

impl Measured {
    fn has(&self, phase: &str) -> bool {
        phase == "prompt" || self.row.generated_tokens() > 0
    }

    pub fn speed_up(&self, phase: &str, peer: &Samples) -> Option<f64> {
        self.has(phase).then_some(self.ours.median(phase)? / peer.median(phase)?)
    }
}

/// What the drivers call each phase, and its title.
pub const PHASES: [(&str, &str); 2] = [("prompt", "Prompt or encoder"), ("generation", "Generation or decoder")];

pub fn print(results: &[Measured], ceilings: &Work, threads: u16, repeat: u16) {
    println!("\n{}. Threads: {threads}. Runs behind each median: {repeat}.", processor());
    let [int8, float, bytes] = [ceilings.int8, ceilings.float, ceilings.bytes].map(|rate| rate / 1e9);
    println!("Ceilings: {int8:.0} int8 GOPS, {float:.0} f32 GFLOPS, {bytes:.1} GB/s.");
    println!("Speeds are tokens a second; encoders are timed in seconds.");

    let has_upstream = results.iter().any(|result| result.upstream.median("prompt").is_some());
    let columns = if has_upstream { "C | Upstream | rggml | Over C | Over upstream" } else { "C | rggml | Over C" };
    for (index, (phase, title)) in PHASES.into_iter().enumerate() {
        if results.iter().any(|result| result.has(phase)) {
            println!("\n| {title} | {columns} | Of ceiling |\n|---|{}", "--:|".repeat(columns.split('|').count() + 1));
        }
        for result in results.iter().filter(|result| result.has(phase)) {
            let best_rate = result.work[index].best_rate(ceilings);
            println!("| {} | {} |", result.row.title, speeds(result, phase, best_rate, has_upstream));
        }
    }

    if results.iter().any(|result| !result.rest.is_empty()) {
        print_profiles(results);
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

fn speeds(result: &Measured, name: &str, best_rate: f64, has_upstream: bool) -> String {
    let is_encoder = !result.row.is_language_model() && name == "prompt";
    let speed =
        |rate: f64| if is_encoder { format!("{:.2} s", result.prompt_tokens as f64 / rate) } else { rounded(rate) };
    let peers = || [&result.c].into_iter().chain(has_upstream.then_some(&result.upstream));
    let speeds = peers().chain([&result.ours]).map(|side| cell(side.median(name), speed));
    let speed_ups = peers().map(|peer| cell(result.speed_up(name, peer), |ratio| format!("{ratio:.2}×")));
    let share = cell(result.ours.median(name), |ours| percent(ours / best_rate));
    speeds.chain(speed_ups).chain([share]).collect::<Vec<_>>().join(" | ")
}

fn print_profiles(results: &[Measured]) {
    println!("\nOur time outside products and attention, and its largest steps, from one run each.");
    println!("Lowering and planning are given for generation, and count as outside.\n");
    let [prompt, generation] = PHASES.map(|phase| phase.1);
    println!("| Work | {prompt} | Largest | {generation} | Largest | Lowering | Planning | Cost of 4 tokens, in 1 |");
    println!("|---|--:|---|--:|---|--:|--:|--:|");
    let largest = |rest: &Rest| {
        rest.0.iter().take(3).map(|(ops, share)| format!("{ops} {}", percent(*share))).collect::<Vec<_>>().join(", ")
    };
    for result in results {
        let phases = [0, 1].map(|phase| result.rest.get(phase));
        let phases =
            phases.map(|rest| format!("{} | {}", cell(rest, |rest| percent(rest.share())), cell(rest, largest)));
        let draft = cell(result.ours.median("draft_cost"), |cost| format!("{cost:.2}"));
        let stage = |name| cell(result.rest.get(1), |rest| format!("{:.2}%", 100.0 * rest.share_of(name)));
        println!(
            "| {} | {} | {} | {} | {draft} |",
            result.row.title,
            phases.join(" | "),
            stage("LOWER"),
            stage("PLAN")
        );
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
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
