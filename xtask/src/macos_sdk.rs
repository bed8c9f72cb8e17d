//! Enough of a macOS SDK to link C and Rust: Zig's copies of the C headers and of the system library's list of exports.

use crate::{cache, machine, pypi};
use anyhow::Result;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

const ZIG: &str = "0.16.0";

/// What `cmake/toolchains/aarch64-apple-darwin.cmake` needs.
pub fn environment() -> Result<[(&'static str, PathBuf); 2]> {
    let (libc, linker) = (pypi::installed("ziglang", ZIG)?.join("ziglang/lib/libc"), machine::apple_linker()?);
    let sdk = cache::entry("macos-sdk", &cache::key((&libc, &linker, ZIG)), |sdk| {
        ["usr/lib", "bin"].iter().try_for_each(|folder| fs::create_dir_all(sdk.join(folder)))?;
        symlink(libc.join("include/any-darwin-any"), sdk.join("usr/include"))?;
        // Rust asks for iconv, and calls nothing in it. In a real SDK the others are links too.
        for name in ["System", "c", "m", "iconv"] {
            symlink(libc.join("darwin/libSystem.tbd"), sdk.join(format!("usr/lib/lib{name}.tbd")))?;
        }
        Ok(symlink(&linker, sdk.join("bin/ld"))?)
    })?;
    Ok([("COMPILER_PATH", sdk.join("bin")), ("SDKROOT", sdk)])
}
