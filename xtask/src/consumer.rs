//! llama.cpp and whisper.cpp as the packages ship them, each behind a small driver program.

use crate::command::announce;
use crate::library::{self, Library};
use crate::machine::Machine;
use crate::recipe::{self, Recipe};
use crate::{cache, package};
use anyhow::Result;
use rggml_codegen::Release;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A consumer's driver, on one ggml. `packaging/react-native/compare/drivers/` describes its commands.
pub struct Driver {
    program: PathBuf,
    ggml: Library,
    default_threads: &'static str,
}

impl Driver {
    pub fn on_ours(release: &str, machine: Machine) -> Result<Driver> {
        let release = package::release(release)?;
        Ok(Driver { default_threads: "2", ..Driver::on(&release, library::ours(&release, machine)?)? })
    }

    pub fn on_oracle(release: &str) -> Result<Driver> {
        let release = package::release(release)?;
        Driver::on(&release, library::oracle(&release, Machine::Host)?)
    }

    /// One thread is the default: the C library's threads spin, so with two it crawls on a busy machine.
    pub fn on(release: &Release, ggml: Library) -> Result<Driver> {
        Ok(Driver {
            program: program("drivers", Recipe::read("drivers")?, release, &ggml)?,
            ggml,
            default_threads: "1",
        })
    }

    /// One with only `chat`, which every llama.cpp since 2025 compiles.
    pub fn minimal(release: &Release, ggml: Library) -> Result<Driver> {
        let recipe = Recipe::read("any_llama")?.with_file(&recipe::folder("drivers").join("driver.h"))?;
        let recipe = recipe.with_file(&recipe::folder("drivers").join("CMakeLists.txt"))?;
        Ok(Driver { program: program("any_llama", recipe, release, &ggml)?, ggml, default_threads: "2" })
    }

    /// The program in `xtask/consumers/PROJECT`, which gets the drivers' headers, and their CMake file if it has none.
    pub fn of_project(project: &str, release: &Release, ggml: Library) -> Result<Driver> {
        let mut recipe = Recipe::read(project)?;
        for file in ["CMakeLists.txt", "driver.h", "llama_session.h"] {
            if !recipe::folder(project).join(file).exists() {
                recipe = recipe.with_file(&recipe::folder("drivers").join(file))?;
            }
        }
        Ok(Driver { program: program(project, recipe, release, &ggml)?, ggml, default_threads: "1" })
    }

    /// The newest upstream llama.cpp, which has its own ggml inside.
    pub fn on_upstream() -> Result<Driver> {
        let drivers = recipe::folder("drivers");
        let add = |recipe: Recipe, file| recipe.with_file(&drivers.join(file));
        let recipe = ["llama.cpp", "llama_session.h", "driver.h"].into_iter().try_fold(Recipe::read("peer")?, add)?;
        let sources = package::newest_upstream()?;
        let folder = cache::entry("peer", &cache::key((&recipe, &sources, Machine::Host.compiler()?)), |folder| {
            announce("Building the newest upstream llama.cpp");
            recipe.build(Machine::Host, folder, &[("PACKAGE", sources.as_os_str())])
        })?;
        let program = folder.join("driver");
        Ok(Driver { ggml: Library { path: program.clone(), machine: Machine::Host }, program, default_threads: "1" })
    }

    /// Of two settings of one option, the later holds.
    pub fn command(&self, name: &str, model: &Path) -> Command {
        let mut command = self.ggml.command(&self.program);
        command.args([name, "--threads", self.default_threads, "--model"]).arg(model);
        command
    }
}

/// The folder that holds the release's `libllama.so` or `libwhisper.so`. They leave ggml's symbols undefined.
pub fn engine(release: &Release, machine: Machine) -> Result<PathBuf> {
    if release.name == package::LLAMA_CPP {
        return prebuilt_engine();
    }
    let (recipe, name) = (Recipe::read("engine")?, machine.folder(&release.name));
    let key = cache::key((&recipe, machine.compiler()?, package::key(release)?));
    let folder = cache::entry(&format!("engine/{name}"), &key, |folder| {
        let sources = package::sources(release)?;
        announce(format!("Building {name} without its ggml"));
        // Other releases' llama.cpp only has to answer a question.
        let level = if release.name == package::LLAMA_RN { "-O1" } else { "-O0" };
        let settings =
            [("PACKAGE", sources.as_os_str()), ("LIBRARY", release.library.as_ref()), ("LEVEL", level.as_ref())];
        recipe.build(machine, folder, &settings)
    })?;
    Ok(folder.join("lib"))
}

/// conda-forge's `libllama.so`, away from the ggml that it would find beside it.
fn prebuilt_engine() -> Result<PathBuf> {
    let prefix = package::prebuilt_llama_cpp()?;
    cache::entry(&format!("engine/{}", package::LLAMA_CPP), &cache::key(&prefix), |folder| {
        let copy = |name| std::fs::copy(prefix.join("lib").join(name), folder.join(name)).map(drop);
        Ok(["libllama.so", "libllama.so.0", "libstdc++.so.6"].into_iter().try_for_each(copy)?)
    })
}

/// Builds a recipe's `driver` over the release's engine.
///
/// Linking records only the soname of `ggml`, so the program is the same whichever library it is.
pub fn program(name: &str, recipe: Recipe, release: &Release, ggml: &Library) -> Result<PathBuf> {
    let engine = engine(release, ggml.machine)?;
    let recipe = recipe.renamed(release);
    let key = cache::key((&recipe, &engine, ggml.machine.compiler()?, package::key(release)?));
    let folder = cache::entry(&format!("{name}/{}-{key}", release.name), &key, |folder| {
        let sources = package::sources(release)?;
        announce(format!("Building the project {name} for {}", release.name));
        let paths = [("PACKAGE", &sources), ("ENGINE", &engine), ("LIBRARY", &ggml.path)];
        recipe.build(ggml.machine, folder, &paths.map(|(name, path)| (name, path.as_os_str())))
    })?;
    Ok(folder.join("driver"))
}
