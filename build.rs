//! Turns the chosen release's facts into `cfg`s, constants, enums and symbol names.

use rggml_codegen::{CAPABILITIES, Release, enums};
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    if let Err(error) = run() {
        println!("cargo::error={error}");
    }
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=RGGML_ABI");
    println!("cargo::rerun-if-changed=abi");
    let name = env::var("RGGML_ABI").ok().filter(|name| !name.is_empty());
    let release = Release::load(Path::new("abi"), name.as_deref().unwrap_or(Release::DEFAULT))?;

    println!("cargo::rustc-env=RGGML_ABI={}", release.name);
    println!("cargo::rustc-env=RGGML_OWN_PREFIX={}", release.own_prefix);
    println!("cargo::rustc-env=RGGML_RENAMES={}", release.renames.join(" "));
    println!("cargo::rustc-check-cfg=cfg({})", CAPABILITIES.join(", "));
    for capability in &release.capabilities {
        println!("cargo::rustc-cfg={capability}");
    }
    if env::var("CARGO_CFG_TARGET_VENDOR")? == "apple" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/lib{}.dylib", release.library);
    } else {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,lib{}.so", release.library);
    }

    if env::var("CARGO_CFG_TARGET_OS")? == "android" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,max-page-size=16384");
    }

    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out_dir.join("release.rs"), enums::rust_source(&release))?;

    const SHIM: &str = "src/capi/variadic.c";
    println!("cargo::rerun-if-changed={SHIM}");
    let shim = out_dir.join("variadic.c");
    fs::write(&shim, release.rename(&fs::read_to_string(SHIM)?))?;
    cc::Build::new().file(shim).flag("-fexceptions").warnings_into_errors(true).try_compile("variadic")?;
    Ok(())
}
