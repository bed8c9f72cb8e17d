//! Compiles the checks of `c_tests/support/`, which the seeded tests run too, in the default release's names.

use rggml_codegen::Release;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let release = Release::load(Path::new("../abi"), Release::DEFAULT)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for folder in ["../c_tests/support", "../c_tests/support/random", "targets"] {
        println!("cargo::rerun-if-changed={folder}");
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                fs::write(out.join(entry.file_name()), release.rename(&fs::read_to_string(entry.path())?))?;
            }
        }
    }
    for (name, source) in [("check_file", "check_file.c"), ("check_graph", "check_graph.cpp")] {
        cc::Build::new()
            .cpp(source.ends_with(".cpp"))
            .include(Path::new("../include").join(&release.name))
            .define("ORACLE_BINDING", "0")
            .warnings_into_errors(true)
            .file(out.join(source))
            .try_compile(name)?;
    }
    Ok(())
}
