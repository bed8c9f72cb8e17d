//! The builds of QEMU. The system's is too old for SME2, and no one newer build does all that we need.

use crate::cache;
use crate::command::{Run, announce};
use crate::debian::{Archive, SUITE};
use crate::system::{self, Tool};
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Copy)]
pub enum Qemu {
    System,
    /// It has SME without SVE, as Apple's chips do. But it is static, and so loads no plugin.
    Backport,
    Conda,
}

const SYSTEM: Tool = Tool { probe: &["qemu-aarch64", "--version"], packages: &["qemu-user"] };
const CONDA: &str = "qemu-execve-aarch64=10.2.2";

impl Qemu {
    pub fn install(self) -> Result<()> {
        match self {
            Qemu::System => system::require(&[SYSTEM]),
            Qemu::Backport => cache::entry("debian/qemu", SUITE, |folder| {
                announce("Getting QEMU from Debian's backports");
                let whole = tempfile::tempdir_in(folder)?;
                Archive::of_suite(&format!("{SUITE}-backports"))?.unpack("qemu-user", whole.path())?;
                Ok(std::fs::rename(whole.path().join("usr/bin/qemu-aarch64"), folder.join("qemu-aarch64"))?)
            })
            .map(drop),
            Qemu::Conda => cache::entry("conda/qemu", CONDA, |folder| {
                announce(format!("Getting {CONDA}"));
                let create = ["create", "--quiet", "--yes", "--channel", "conda-forge", CONDA, "--prefix"];
                Command::new("micromamba").args(create).arg(folder.join("prefix")).run()
            })
            .map(drop),
        }
    }

    /// The emulator of 64-bit ARM, once it is installed.
    pub fn program(self) -> PathBuf {
        // Installing has reported a missing cache.
        let in_cache = |path| cache::dir().unwrap_or_default().join(path);
        match self {
            Qemu::System => "qemu-aarch64".into(),
            Qemu::Backport => in_cache("debian/qemu/qemu-aarch64"),
            Qemu::Conda => in_cache("conda/qemu/prefix/bin/qemu-execve-aarch64"),
        }
    }
}
