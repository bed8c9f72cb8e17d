//! The inner loop: the checks that catch most mistakes, for one release on this computer.

use super::{Options, Tally, chat, library as c_tests, rust};
use crate::cmake::Build;
use crate::command::Run;
use crate::library;
use crate::machine::Machine::Host;
use crate::package::{self, LLAMA_RN};
use anyhow::Result;

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    rust::format(options, tally)?;
    rust::clippy_for_workspace(tally)?;
    rust::unit(options, tally)?;

    let release = package::release(LLAMA_RN)?;
    let build = Build { release: &release, target: None };
    c_tests::build(&build, Some(&library::oracle(&release, Host)?), None, &["all"])?;
    // The tests of linking need the other release to be up to date too.
    tally.check(&format!("CTest for {LLAMA_RN}"), || c_tests::runner(&build)?.args(["-E", "^linking"]).run());
    chat::answers(options, tally)
}
