//! `npx rggml compare`, from the packed archive. The checks are in `packaging/react-native/test/compare/`.

use super::{Options, Tally, arm};
use crate::cmake::Build;
use crate::command::{Run, as_a_user};
use crate::machine::{ANDROID, ARM64, CORTEX_A76, Machine};
use crate::models::{SMOLLM, WHISPER_TINY};
use crate::system::{self, CLANG, CMAKE, MAKE, NINJA, Tool};
use crate::{cache, dist, package};
use anyhow::Result;
use rggml_quant::Type;
use std::fs;
use std::path::Path;
use std::process::Command;

const ANDROIDS_SHELL: Tool = Tool { probe: &["mksh", "-c", "toybox true"], packages: &["mksh", "toybox"] };

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    if !arm::can_emulate(tally) {
        return Ok(());
    }
    system::require(&[ANDROIDS_SHELL, CLANG, CMAKE, MAKE, NINJA])?;
    Machine::Emulated(&CORTEX_A76).compiler()?;

    // The command caches its builds by the app's path, so that stays the same between runs.
    let app = cache::dir()?.join("compare/the tests' app");
    let _lock = cache::lock(&app)?;
    install(&app, options.all_cases)?;
    let inputs = [
        ("TEST_APP", app),
        ("TEST_LLAMA_MODEL", options.models.get(SMOLLM, Type::Q4_0)?),
        ("TEST_WHISPER_MODEL", options.models.get(WHISPER_TINY, Type::F16)?),
    ];
    for (name, file) in [
        ("the figures and the flags", "figures"),
        ("each failure gives one line", "failures"),
        ("on this computer", "host"),
        ("on an emulated phone", "phone"),
    ] {
        let mut test = as_a_user("node");
        test.args(["--test", "--test-reporter=spec"]).arg(format!("{}/test/compare/{file}.test.js", dist::NPM_PACKAGE));
        tally.check(name, || test.envs(inputs.clone()).env("TEST_ALL_CASES", options.all_cases.to_string()).run());
    }
    if !options.all_cases {
        tally.skip("comparing a GGUF model, and whole runs on the phone", "their builds take minutes; see --all-cases");
    }
    Ok(())
}

/// Makes an app with rggml and both packages.
fn install(app: &Path, with_phone_libraries: bool) -> Result<()> {
    cache::make_empty(app)?;
    fs::write(app.join("package.json"), "{}")?;
    let (archive, modules) = (dist::npm_package(app, &[])?, app.join("node_modules"));
    Command::new("npm").args(["install", "--no-audit", "--no-fund"]).arg(archive).current_dir(app).read()?;
    for (release, name) in package::current()?.iter().zip(["llama.rn", "whisper.rn"]) {
        // The files keep their times, or all would be compiled again.
        Command::new("cp").arg("--archive").arg(package::named(&release.name)?).arg(modules.join(name)).read()?;
        if with_phone_libraries {
            // The emulated phone has glibc, so ARM Linux's library stands in for Android's.
            let built = Build { release, target: Some(ARM64) }.archive()?;
            let folder = modules.join("rggml/prebuilt").join(&release.name).join(ANDROID);
            fs::create_dir_all(&folder)?;
            fs::copy(built, folder.join(format!("lib{}.a", release.library)))?;
        }
    }
    Ok(())
}
