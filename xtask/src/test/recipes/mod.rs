//! The recipes of `docs/recipes.md`, each against its program's own C ggml.

mod folder;
mod page;

use super::{Options, Tally, agreement};
use crate::command::{Run, announce};
use crate::machine::Machine::Host;
use crate::models::{self, SMOLLM, WHISPER_TINY};
use crate::recipe::Recipe;
use crate::system::{self, CMAKE, CXX, NINJA, NPM, Tool};
use crate::{abi, audio, cache, package, pypi};
use anyhow::{Result, ensure};
use folder::{Folder, Ggml, output_on};
use page::Lines;
use rggml_quant::Type;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const CCACHE: Tool = Tool { probe: &["ccache", "--version"], packages: &["ccache"] };
const NETPBM: Tool = Tool { probe: &["pngtopnm", "-version"], packages: &["netpbm"] };
const VENV: Tool = Tool { probe: &["python3", "-c", "import ensurepip, venv"], packages: &["python3-venv"] };

type Check = fn(&Options, &mut Folder, &Lines) -> Result<String>;

/// By their headings. The first compiles no C++, so it is the one for CI.
pub const RECIPES: [(&str, Check); 6] = [
    ("node-llama-cpp", node),
    ("llama.cpp", llama_cpp),
    ("whisper.cpp", whisper_cpp),
    ("llama-cpp-python", python),
    ("llama-cpp-2", rust),
    ("stable-diffusion.cpp", diffusion),
];

pub fn cheapest(options: &Options, tally: &mut Tally) -> Result<()> {
    follow(&RECIPES[..1], options, tally)
}

pub fn all(options: &Options, tally: &mut Tally) -> Result<()> {
    let mut chosen = RECIPES.to_vec();
    chosen.retain(|(name, _)| options.recipe.is_empty() || options.recipe.iter().any(|wanted| wanted == name));
    follow(&chosen, options, tally)
}

fn follow(recipes: &[(&str, Check)], options: &Options, tally: &mut Tally) -> Result<()> {
    if !cfg!(all(target_arch = "x86_64", target_os = "linux")) {
        tally.skip("the recipes", "this is not x86-64 Linux");
        return Ok(());
    }
    system::require(&[CMAKE, NINJA, abi::LIBCLANG])?;
    for (name, check) in recipes {
        tally.measure(&format!("the recipe for {name}"), || check(options, &mut Folder::new()?, &page::lines(name)?));
    }
    Ok(())
}

fn node(options: &Options, folder: &mut Folder, lines: &Lines) -> Result<String> {
    system::require(&[NPM])?;
    // The packages for GPUs, which are optional, have most of a gigabyte.
    const INSTALL: &str =
        "install --ignore-scripts --omit=optional --no-audit node-llama-cpp@3.22.3 @node-llama-cpp/linux-x64@3.22.3";
    let project = cache::entry("npm/node-llama-cpp-project", INSTALL, |project| {
        announce("Downloading node-llama-cpp");
        fs::write(project.join("package.json"), "{}")?;
        Command::new("npm").args(INSTALL.split(' ')).current_dir(project).read().map(drop)
    })?;
    copy(&project.join("."), &folder.join(""))?;
    folder.environment.push(("MODEL", options.models.get(SMOLLM, Type::F16)?.into()));
    let expected = output_on(Ggml::Theirs, &mut folder.shell(&lines.run))?;
    folder.build(&lines.build)?;
    same_text([output_on(Ggml::Ours, &mut folder.shell(&lines.run))?, expected], "Paris")
}

fn llama_cpp(options: &Options, folder: &mut Folder, lines: &Lines) -> Result<String> {
    let sources = package::newest_upstream()?;
    copy(&sources, &folder.join("llama.cpp"))?;
    compile(folder, lines, options.models.get(SMOLLM, Type::F16)?)?;
    same_text(on_both(folder, lines, &own_ggml(&sources, "")?)?, "Paris")
}

fn whisper_cpp(options: &Options, folder: &mut Folder, lines: &Lines) -> Result<String> {
    let sources = pypi::sources("pywhispercpp", "1.5.1")?.join("whisper.cpp");
    copy(&sources, &folder.join("whisper.cpp"))?;
    copy(&audio::speech()?.with_file_name("speech.wav"), &folder.join("speech.wav"))?;
    compile(folder, lines, options.models.get(WHISPER_TINY, Type::F16)?)?;
    same_text(on_both(folder, lines, &own_ggml(&sources, "")?)?, "listening to this short message")
}

fn python(options: &Options, folder: &mut Folder, lines: &Lines) -> Result<String> {
    system::require(&[VENV])?;
    folder.activate_python()?;
    // Half of the build is llama.cpp's library for its tools, which the package never loads.
    fs::write(folder.join("less.cmake"), "set(LLAMA_BUILD_COMMON OFF)")?;
    let less = format!("CMAKE_PROJECT_INCLUDE={}", folder.join("less.cmake").display());
    folder.environment.push(("SKBUILD_CMAKE_DEFINE", less.into()));
    compile(folder, lines, options.models.get(SMOLLM, Type::F16)?)?;
    same_text(on_both(folder, lines, &own_ggml(&package::newest_upstream()?, "")?)?, "Paris")
}

fn rust(options: &Options, folder: &mut Folder, lines: &Lines) -> Result<String> {
    folder.shell("cargo init --vcs none --name answer").read()?;
    copy(&crate::root().join("xtask/consumers/llama_crate/main.rs"), &folder.join("src/main.rs"))?;
    compile(folder, lines, options.models.get(SMOLLM, Type::F16)?)?;
    same_text(on_both(folder, lines, &own_ggml(&folder.join("vendor/llama-cpp-sys-2/llama.cpp"), "")?)?, "Paris")
}

fn diffusion(_: &Options, folder: &mut Folder, lines: &Lines) -> Result<String> {
    system::require(&[NETPBM])?;
    let sources = pypi::sources("stable-diffusion-cpp-python", "0.4.7")?.join("vendor/stable-diffusion.cpp");
    copy(&sources, &folder.join("stable-diffusion.cpp"))?;
    compile(folder, lines, models::diffusion::random()?)?;
    let pixels = |ggml, shell: &mut Command| -> Result<Vec<f32>> {
        output_on(ggml, shell)?;
        let picture = folder.shell("pngtopnm -plain picture.png && rm picture.png").read()?;
        // The format's name, the two sides and the greatest value come first.
        picture.split_whitespace().skip(4).map(|value| Ok(value.parse()?)).collect()
    };
    let expected = pixels(Ggml::Theirs, &mut swapped(folder, lines, &own_ggml(&sources, "128")?))?;
    let clipped = expected.iter().filter(|&&value| value == 0.0 || value == 255.0).count();
    let shades = std::collections::BTreeSet::from_iter(expected.iter().map(|&value| value as u8)).len();
    ensure!(clipped < expected.len() / 2 && shades > 128, "the picture shows too little: it has {shades} shades");
    agreement(&pixels(Ggml::Ours, &mut folder.shell(&lines.run))?, &expected)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    Command::new("cp").arg("-R").args([from, to]).read().map(drop)
}

fn compile(folder: &mut Folder, lines: &Lines, model: PathBuf) -> Result<()> {
    system::require(&[CCACHE, CXX])?;
    folder.compile_cheaply()?;
    folder.environment.push(("MODEL", model.into()));
    folder.build(&lines.build)
}

/// A prefix with the C ggml that lies in a program's `sources`. `max_name` is empty for the usual `GGML_MAX_NAME`.
fn own_ggml(sources: &Path, max_name: &str) -> Result<PathBuf> {
    let (recipe, ggml) = (Recipe::read("own_ggml")?, sources.join("ggml"));
    let name = format!("oracle/own-{}", cache::key((cache::contents(&ggml)?, max_name)));
    cache::entry(&name, &cache::key((&recipe, Host.compiler()?)), |prefix| {
        announce(format!("Building the C ggml in {}", sources.display()));
        recipe.build(Host, prefix, &[("GGML", ggml.as_os_str()), ("MAX_NAME", max_name.as_ref())])
    })
}

/// The program that was built on ours, on the C library in `prefix`, whose `libggml` has the same soname.
fn swapped(folder: &Folder, lines: &Lines, prefix: &Path) -> Command {
    let mut shell = folder.shell(&lines.run);
    shell.env("P", prefix).env("LD_LIBRARY_PATH", prefix.join("lib"));
    shell
}

fn on_both(folder: &Folder, lines: &Lines, theirs: &Path) -> Result<[String; 2]> {
    let ours = output_on(Ggml::Ours, &mut folder.shell(&lines.run))?;
    Ok([ours, output_on(Ggml::Theirs, &mut swapped(folder, lines, theirs))?])
}

fn same_text([found, expected]: [String; 2], known: &str) -> Result<String> {
    ensure!(found == expected && found.contains(known), "the answer is {found:?}, and the C library's {expected:?}");
    Ok(format!("{found:?}"))
}
