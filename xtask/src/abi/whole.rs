//! Links all of a package that compiles on Linux to our library.

use crate::command::{Run, announce};
use crate::machine::Machine::Host;
use crate::recipe::Recipe;
use crate::system::{self, Tool};
use crate::{cache, package};
use anyhow::Result;
use rggml_abi::headers;
use rggml_codegen::Release;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What the package's BLAS and OpenCL backends need.
pub const BACKEND_LIBRARIES: Tool = Tool {
    probe: &[
        "sh",
        "-c",
        "echo 'int main(){}' | cc -xc - -include cblas.h -include CL/cl.h -lopenblas -lOpenCL -o /dev/null",
    ],
    packages: &["libopenblas-dev", "ocl-icd-opencl-dev"],
};

/// Fails if the package, compiled against our headers, needs a symbol that `ours` lacks.
///
/// `test react-native --all-cases` links it with its own headers.
pub fn check_links(release: &Release, ours: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let main = scratch.path().join("main.c");
    fs::write(&main, "int main(void) { return 0; }\n")?;
    let whole = compile(release, &headers::public(release)?)?;
    let mut link = Command::new("cc");
    link.arg(&main).args(["-Wl,--no-as-needed,--no-allow-shlib-undefined", "-o", "/dev/null"]);
    link.arg(whole).arg(ours).read().map(drop)
}

/// The package as one shared library without ggml, with `headers` in place of its own.
fn compile(release: &Release, headers: &[(&str, String)]) -> Result<PathBuf> {
    let recipe = Recipe::read("whole")?;
    // Neither a comment nor the order of declarations is worth minutes of compiling.
    let mut code: Vec<_> =
        headers.iter().flat_map(|(_, text)| text.lines()).filter(|line| !line.trim_start().starts_with("//")).collect();
    code.sort();
    let name = format!("whole/{}", release.name);
    let folder = cache::entry(&name, &cache::key((&recipe, code)), |folder| {
        system::require(&[BACKEND_LIBRARIES])?;
        announce(format!("Compiling all of {} against our headers", release.name));
        // A source includes the ggml.h that lies beside it, whatever the search path says.
        let copy = folder.join("cpp");
        Command::new("cp").arg("-r").arg(package::sources(release)?).arg(&copy).read()?;
        headers.iter().try_for_each(|(name, text)| fs::write(copy.join(name), text))?;
        recipe.build(Host, folder, &[("PACKAGE", copy.as_os_str()), ("LIBRARY", release.library.as_ref())])?;
        Ok(fs::remove_dir_all(copy)?)
    })?;
    Ok(folder.join("lib/libwhole.so"))
}
