//! `cargo xtask bench --profile`: where one run of ours spends its time, from the library's own trace.

use super::Samples;
use crate::command::Run;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::fs;
use std::process::Command;

/// A step that holds one of these counts as a product or as attention, whatever is fused with it.
const PRODUCTS: [&str; 7] =
    ["MUL_MAT", "MUL_MAT_ID", "FLASH_ATTN_EXT", "CONV_2D", "CONV_3D", "CONV_TRANSPOSE_1D", "CONV_TRANSPOSE_2D"];

/// The steps of a phase that are not products, each with its share of all the steps' time, the largest first.
pub struct Rest(pub Vec<(String, f64)>);

impl Rest {
    pub fn share(&self) -> f64 {
        self.0.iter().map(|(_, share)| share).sum()
    }

    /// Of the steps with this name, such as the library's own `PLAN`.
    pub fn share_of(&self, name: &str) -> f64 {
        self.0.iter().find(|(ops, _)| ops == name).map_or(0.0, |(_, share)| *share)
    }

    fn of(steps: &[Step]) -> Rest {
        let all: f64 = steps.iter().map(|step| step.seconds).sum();
        let mut shares = HashMap::<_, f64>::new();
        for step in steps.iter().filter(|step| !step.ops.split('+').any(|op| PRODUCTS.contains(&op))) {
            *shares.entry(step.ops.clone()).or_default() += step.seconds / all;
        }
        let mut shares: Vec<_> = shares.into_iter().collect();
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        Rest(shares)
    }
}

struct Step {
    /// Such as `RMS_NORM+MUL`.
    ops: String,
    start: f64,
    seconds: f64,
}

/// Runs a driver's `bench`, whose `phases` each have a name and a number of tokens.
pub fn run(command: &mut Command, phases: &[(&str, usize)]) -> Result<Vec<Rest>> {
    let (trace, mut rates) = (tempfile::NamedTempFile::new()?, Samples::default());
    rates.add(&command.env("RGGML_PROFILE", trace.path()).read()?)?;
    let seconds = |&(name, tokens): &(&str, usize)| Some(tokens as f64 / rates.median(name)?);
    let lengths: Vec<_> = phases.iter().map(seconds).collect::<Option<_>>().context("a phase was not timed")?;
    split(&fs::read_to_string(trace.path())?, &lengths)
}

/// The trace does not mark the phases. They end it and follow each other at once, so their `lengths` place them.
fn split(trace: &str, lengths: &[f64]) -> Result<Vec<Rest>> {
    let events: Vec<serde_json::Value> = serde_json::from_str(&format!("{trace}]")).context("cannot read the trace")?;
    let step = |event: &serde_json::Value| {
        let ops = event["name"].as_str()?.split(' ').next()?.to_owned();
        Some(Step { ops, start: event["ts"].as_f64()? / 1e6, seconds: event["dur"].as_f64()? / 1e6 })
    };
    let mut steps: Vec<_> = events.iter().filter_map(step).collect();
    let mut boundary = steps.last().map(|last| last.start + last.seconds).context("the trace is empty")?;
    let mut phases = Vec::new();
    for length in lengths.iter().rev() {
        boundary -= length;
        let first = steps.partition_point(|step| step.start + step.seconds / 2.0 < boundary);
        phases.insert(0, Rest::of(&steps.split_off(first)));
    }
    Ok(phases)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phases_leave_out_the_warm_up_and_a_fused_product_is_a_product() {
        let steps = [
            ("CPY f32 4", 0, 5),
            ("RMS_NORM+MUL+MUL_MAT f32 4", 5, 3),
            ("RMS_NORM+MUL f32 4", 8, 1),
            ("MUL f32 4", 9, 2),
        ];
        let events = steps.map(|(name, start, len)| format!(r#",{{"name":"{name}","ts":{start}e6,"dur":{len}e6}}"#));
        let phases = split(&format!(r#"[{{"name":"process_name"}}{}"#, events.concat()), &[4.0, 2.0]).unwrap();
        assert_eq!(phases[0].0, [("RMS_NORM+MUL".to_owned(), 0.25)]);
        assert_eq!(["RMS_NORM+MUL", "MUL"].map(|name| phases[0].share_of(name)), [0.25, 0.0]);
        assert_eq!(phases[1].0, [("MUL".to_owned(), 1.0)]);
    }
}
