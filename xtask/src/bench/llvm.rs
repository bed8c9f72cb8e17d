//! The LLVM whose models time a core. Only the newest, from Debian's unstable suite, has one with a matrix unit.

use crate::cache;
use crate::command::announce;
use crate::debian::Archive;
use crate::system::{self, Tool};
use anyhow::Result;
use std::process::Command;

const USUAL: Tool = Tool { probe: &["llvm-mca-19", "--version"], packages: &["llvm-19"] };
/// It runs on the C library that it was built for, and so on that one's loader.
const NEWEST: &str = "llvm-23 libllvm23 libc6 libedit2 libffi8 libgcc-s1 libstdc++6 libxml2-16 libz3-4 libzstd1 zlib1g \
    libtinfo6 libbsd0 libmd0";

/// `tool` is `llvm-mc` or `llvm-mca`.
pub fn command(tool: &str, core: &str) -> Result<Command> {
    if !core.starts_with("c1-") {
        system::require(&[USUAL])?;
        return Ok(Command::new(format!("{tool}-19")));
    }
    let folder = cache::entry("debian/llvm", NEWEST, |folder| {
        announce("Getting LLVM from Debian's unstable suite");
        let archive = Archive::of_suite("sid")?;
        NEWEST.split(' ').try_for_each(|package| archive.unpack(package, folder))
    })?;
    let libraries = folder.join("usr/lib/x86_64-linux-gnu");
    let mut command = Command::new(libraries.join("ld-linux-x86-64.so.2"));
    command.arg("--library-path").arg(libraries).arg(folder.join("usr/lib/llvm-23/bin").join(tool));
    Ok(command)
}
