//! Which phone targets this computer can build for.

use crate::cmake;
use crate::command::{Run, announce};
use crate::machine::{self, ANDROID, ANDROID_ARM32, IOS};
use anyhow::{Context, Result};
use std::process::Command;

/// What the hooks swap: Android's four ABIs, iPhones, and their simulators.
pub const SWAPPED: [&str; 7] = [
    ANDROID,
    ANDROID_ARM32,
    "i686-linux-android",
    "x86_64-linux-android",
    IOS,
    "aarch64-apple-ios-sim",
    "x86_64-apple-ios",
];

/// Gets the tools for `target`, or says why it cannot. Rust's library comes from rustup, or else from conda-forge.
pub fn prepare(target: &str) -> Result<()> {
    cmake::cross_settings(target)?;
    if machine::users_cargo(target).is_some() {
        return Ok(());
    }
    announce(format!("Asking rustup for {target}"));
    let added = Command::new("rustup").args(["target", "add", target]).read();
    let advice = if added.is_ok() { "" } else { ", and `rustup target add` failed" };
    machine::cross_cargo(target).map(drop).with_context(|| format!("Rust has no standard library for it{advice}"))
}
