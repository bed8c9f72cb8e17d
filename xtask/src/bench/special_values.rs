//! `cargo xtask bench --special-values`: what NaN, infinity and subnormal values cost each kernel.

use super::{Options, Side};
use crate::command::{Run, command_line};
use crate::consumer;
use crate::package::{self, LLAMA_RN};
use crate::recipe::Recipe;
use anyhow::Result;

pub fn run(options: &Options) -> Result<()> {
    let release = package::release(LLAMA_RN)?;
    let library = options.library(&release, Side::Rggml)?;
    let program = consumer::program("special_values", Recipe::read("special_values")?, &release, &library)?;
    let mut command = library.command(&program);
    command.args([options.threads, options.repeat].map(|number| number.to_string())).args(&options.rows);
    options.limit(&mut command);
    if options.prepare {
        println!("{}", command_line(&command));
        return Ok(());
    }
    command.run()
}
