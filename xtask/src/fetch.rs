//! `cargo xtask fetch`: fills the cache, for those who run CMake or a debugger by hand.

use crate::machine::Machine::Host;
use crate::{library, package};
use anyhow::Result;

pub fn run() -> Result<()> {
    for release in package::current()? {
        println!("{}: {}", release.name, package::sources(&release)?.display());
        println!("its C library: {}", library::oracle(&release, Host)?.path.display());
    }
    println!("upstream llama.cpp: {}", package::upstream()?.display());
    Ok(())
}
