//! Turns the chosen release's facts into `cfg`s, constants, enums and symbol names.

use rggml_codegen::{Release, Vocabulary, capabilities, enums, signature};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() {
    if let Err(error) = run() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn run() -> Result<()> {
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let name = match (setting("RGGML_ABI"), setting("RGGML_HEADERS")) {
        (name, None) => name.unwrap_or(Release::DEFAULT.into()),
        (None, Some(headers)) => import(&headers, &out_dir)?,
        (Some(_), Some(_)) => return Err("set RGGML_ABI or RGGML_HEADERS, not both".into()),
    };
    let mut release = Release::load(Path::new("abi"), &name)?;
    // A file has its own settings, from which the headers are written too.
    if !setting("RGGML_ABI").is_some_and(|name| name.ends_with(".toml")) {
        for name in Vocabulary::of(&release).settable.keys() {
            if let Some(value) = setting(name) {
                release.set(name, value.parse().map_err(|_| format!("{name} must be a number, not {value:?}"))?)?;
            }
        }
    }
    if !Path::new(&name).starts_with(&out_dir) {
        println!("cargo::rerun-if-changed={}", Release::file(Path::new("abi"), &name)?.display());
    }

    println!("cargo::rustc-env=RGGML_ABI={}", release.name);
    println!("cargo::rustc-env=RGGML_GGML_VERSION={}", release.ggml_version.as_deref().unwrap_or_default());
    println!("cargo::rustc-env=RGGML_SO_VERSION={}", release.so_version());
    println!("cargo::rustc-env=RGGML_OWN_PREFIX={}", release.own_prefix);
    println!("cargo::rustc-env=RGGML_RENAMES={}", release.renames.join(" "));
    println!("cargo::rustc-env=RGGML_CAPABILITIES={}", release.capabilities.0.join(" "));
    println!("cargo::rustc-env=RGGML_SYMBOLS={}", Vec::from_iter(release.symbols().into_keys()).join(" "));
    let exports = Path::new("src").join(&release.generation).join("capi");
    println!("cargo::rerun-if-changed={}", exports.display());
    println!("cargo::rerun-if-changed=src/parts");
    println!(
        "cargo::rustc-env=RGGML_REPLACED={}",
        signature::replacements(&exports, &|name| release.has(name))?.join(" ")
    );
    let generations =
        Vec::from_iter(capabilities::GENERATIONS.iter().map(|generation| format!("{:?}", generation.name)));
    println!("cargo::rustc-check-cfg=cfg(generation, values({}))", generations.join(", "));
    println!("cargo::rustc-cfg=generation={:?}", release.generation);
    println!("cargo::rustc-check-cfg=cfg(stand_in, {})", Vec::from_iter(capabilities::names()).join(", "));
    for capability in &release.capabilities.0 {
        println!("cargo::rustc-cfg={capability}");
    }
    if env::var("CARGO_CFG_TARGET_VENDOR")? == "apple" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/lib{}.dylib", release.library);
    } else if env::var("CARGO_CFG_TARGET_OS")? == "windows" {
        // The import library must name the DLL as it will be installed, and not as cargo names it.
        let definition = out_dir.join("name.def");
        fs::write(&definition, format!("LIBRARY {}.dll\n", release.library))?;
        println!("cargo::rustc-cdylib-link-arg={}", definition.display());
    } else if release.is_plain() && env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        // It takes the place of upstream's own libraries, which programs know by versioned names.
        println!("cargo::rustc-cfg=stand_in");
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libggml.so.{}", release.so_version());
    } else {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,lib{}.so", release.library);
    }

    if env::var("CARGO_CFG_TARGET_OS")? == "android" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,max-page-size=16384");
    }

    fs::write(out_dir.join("release.rs"), enums::rust_source(&release))?;

    const SHIM: &str = "src/core/capi/variadic.c";
    println!("cargo::rerun-if-changed={SHIM}");
    let shim = out_dir.join("variadic.c");
    fs::write(&shim, release.rename(&fs::read_to_string(SHIM)?))?;
    cc::Build::new().file(shim).flag("-fexceptions").warnings_into_errors(true).try_compile("variadic")?;
    Ok(())
}

fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Describes the release whose ggml is in `headers`, and gives the file's path.
///
/// The importer is run and not linked, so that a known release builds without bindgen.
fn import(headers: &str, out_dir: &Path) -> Result<String> {
    println!("cargo::rerun-if-changed={headers}");
    let mut importer = Command::new(env::var("CARGO")?);
    importer.args(["run", "--quiet", "--package", "rggml-abi", "--target", &env::var("HOST")?, "--target-dir"]);
    importer.arg(out_dir.join("importer")).args(["--", "import", headers, "--out"]).arg(out_dir);
    // These are meant for the library's target.
    let output = importer.env_remove("CARGO_ENCODED_RUSTFLAGS").env_remove("RUSTC_WORKSPACE_WRAPPER").output()?;
    match output.status.success() {
        true => {
            let warnings = String::from_utf8_lossy(&output.stderr);
            warnings.lines().for_each(|line| println!("cargo::warning={}", line.trim_start_matches("warning: ")));
            Ok(String::from_utf8(output.stdout)?.trim().to_owned())
        }
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}
