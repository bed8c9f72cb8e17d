//! Packages of one Debian release, downloaded with lists of their own. Nothing is installed, and the system's apt
//! sources stay as they are.

use crate::command::Run;
use crate::system::{self, Tool};
use anyhow::{Context, Result};
use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

pub const SUITE: &str = "trixie";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// A new machine may have no lists yet, and installing anything fetches them.
const LISTS_AND_KEYS: Tool = Tool {
    probe: &["sh", "-c", "test -f \"$0\" && apt-get indextargets | grep -q .", KEYRING],
    packages: &["debian-archive-keyring"],
};

pub struct Archive {
    state: TempDir,
}

impl Archive {
    /// Reads the lists from the mirror that this system uses.
    pub fn open() -> Result<Archive> {
        Archive::of_suite(SUITE)
    }

    pub fn of_suite(suite: &str) -> Result<Archive> {
        system::require(&[LISTS_AND_KEYS])?;
        let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
        let mirrors = Command::new("apt-get").args(query).read().unwrap_or_default();
        let mirror = mirrors.lines().next().context("apt knows no Debian mirror")?;

        let archive = Archive { state: tempfile::tempdir()? };
        let sources = ["deb", "deb-src"].map(|kind| format!("{kind} [signed-by={KEYRING}] {mirror} {suite} main\n"));
        fs::write(archive.state.path().join("sources.list"), sources.concat())?;
        fs::create_dir(archive.state.path().join("lists"))?;
        archive.apt("apt-get").args(["update", "--error-on=any"]).read()?;
        Ok(archive)
    }

    /// The package that the metapackage `name` stands for.
    pub fn dependency(&self, name: &str) -> Result<String> {
        let listing = self.apt("apt-cache").args(["depends", name]).env("LC_ALL", "C").read()?;
        let found = listing.lines().find_map(|line| line.trim().strip_prefix("Depends: "));
        Ok(found.with_context(|| format!("{name} depends on nothing"))?.to_owned())
    }

    /// Puts a package's files under `folder`.
    pub fn unpack(&self, name: &str, folder: &Path) -> Result<()> {
        self.download(&["download", name], "dpkg-deb --extract *.deb \"$0\"", folder)
    }

    /// Puts a package's upstream sources, without Debian's patches, in `folder`.
    pub fn unpack_sources(&self, name: &str, folder: &Path) -> Result<()> {
        self.download(
            &["source", "--download-only", name],
            "tar -xf *.orig.tar.?z --strip-components=1 -C \"$0\"",
            folder,
        )
    }

    fn download(&self, request: &[&str], unpack: &str, folder: &Path) -> Result<()> {
        let downloads = tempfile::tempdir()?;
        self.apt("apt-get").args(request).current_dir(&downloads).read()?;
        fs::create_dir_all(folder)?;
        Command::new("sh").args(["-c", unpack]).arg(folder).current_dir(&downloads).read().map(drop)
    }

    fn apt(&self, program: &str) -> Command {
        let mut apt = Command::new(program);
        apt.args(["-oDir::Etc::SourceParts=/dev/null", "-oDir::State::Status=/dev/null"]);
        for (setting, name) in [("Etc::SourceList", "sources.list"), ("State::Lists", "lists"), ("Cache", ".")] {
            apt.arg(format!("-oDir::{setting}={}", self.state.path().join(name).display()));
        }
        apt
    }
}
