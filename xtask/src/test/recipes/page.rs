//! Reads the recipes from `docs/recipes.md`, so that what is tested is what the page shows.

use anyhow::{Context, Result, bail};
use std::fs;

/// A recipe's two blocks of shell.
pub struct Lines {
    pub build: String,
    pub run: String,
}

pub fn lines(heading: &str) -> Result<Lines> {
    let page = fs::read_to_string(crate::root().join("docs/recipes.md"))?;
    let section = page.split("\n## ").find(|section| section.lines().next() == Some(heading));
    let blocks = section.with_context(|| format!("docs/recipes.md has no section {heading}"))?.split("```sh\n").skip(1);
    match Vec::from_iter(blocks.filter_map(|block| block.split("```").next()))[..] {
        [build, run] => Ok(Lines { build: build.into(), run: run.into() }),
        _ => bail!("in docs/recipes.md, {heading} must have one block that builds and one that runs"),
    }
}
