//! Prints each check's outcome, and counts them.

use anyhow::{Error, Result};
use std::fmt;
use std::time::Instant;

#[derive(Default)]
pub struct Tally {
    passed: usize,
    failed: Vec<String>,
    skipped: Vec<String>,
}

impl Tally {
    /// Returns whether it passed.
    pub fn check(&mut self, name: &str, check: impl FnOnce() -> Result<()>) -> bool {
        let passed_before = self.passed;
        self.measure(name, || check().map(|()| String::new()));
        self.passed > passed_before
    }

    /// A check that has a finding to show when it passes.
    pub fn measure(&mut self, name: &str, check: impl FnOnce() -> Result<String>) {
        let start = Instant::now();
        match check() {
            Ok(finding) => {
                let separator = if finding.is_empty() { "" } else { ": " };
                println!("ok      {name}{separator}{finding} ({:.1} s)", start.elapsed().as_secs_f32());
                self.passed += 1;
            }
            Err(error) => self.fail(name, &error),
        }
    }

    pub fn fail(&mut self, name: &str, error: &Error) {
        println!("FAILED  {name}: {error:#}");
        self.failed.push(name.to_owned());
    }

    pub fn skip(&mut self, name: &str, reason: &str) {
        println!("skipped {name}: {reason}");
        self.skipped.push(name.to_owned());
    }

    /// Prints the totals, and ends the process if anything failed.
    pub fn conclude(self) {
        println!("{self}");
        if !self.failed.is_empty() {
            std::process::exit(1);
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out)?;
        self.skipped.iter().try_for_each(|name| writeln!(out, "skipped {name}"))?;
        self.failed.iter().try_for_each(|name| writeln!(out, "FAILED  {name}"))?;
        write!(out, "{} passed, {} failed, {} skipped", self.passed, self.failed.len(), self.skipped.len())
    }
}
