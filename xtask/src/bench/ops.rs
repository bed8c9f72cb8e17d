//! `cargo xtask bench --ops`: upstream's own speed cases, which compile against whisper.rn's ggml as they are.

use super::{Options, Side};
use crate::command::{Run, command_line};
use crate::consumer;
use crate::package::{self, WHISPER_RN};
use crate::recipe::Recipe;
use anyhow::Result;

pub fn run(options: &Options) -> Result<()> {
    let release = package::release(WHISPER_RN)?;
    let (ours, c) = (options.library(&release, Side::Rggml)?, options.library(&release, Side::C)?);
    let recipe = Recipe::read("op_speeds")?.with_file(&package::upstream()?.join("tests/test-backend-ops.cpp"))?;
    let mut command = ours.command(&consumer::program("op_speeds", recipe, &release, &ours)?);
    command.arg(&c.path).args([options.threads, options.repeat].map(|number| number.to_string()));
    command.arg(if options.all_cases { "all" } else { "quick" }).args(options.rows.iter().map(|op| op.to_uppercase()));
    options.limit(&mut command);
    if options.prepare {
        println!("{}", command_line(&command));
        return Ok(());
    }
    command.run()
}
