//! A made-up successor of ggml 1.0, built with `GGML_MAX_NAME=128`: what works on it, and what fails by name.
//!
//! The two share one build, since a build is most of the time that this takes.

use super::super::Tally;
use crate::cmake::Build;
use crate::command::Run;
use crate::{library, package};
use anyhow::{Result, ensure};
use rggml_abi::import::import;
use rggml_abi::{headers, write_if_changed};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Text in `ggml.h`, and what comes before it in the successor.
const NEWS: [(&str, &str); 5] = [
    ("GGML_OP_MUL,", "GGML_OP_NOVEL, "),
    ("GGML_UNARY_OP_COUNT,", "GGML_UNARY_OP_NOVELTY, "),
    ("GGML_TYPE_COUNT   = 44", "GGML_TYPE_NOVEL = 44, "),
    ("#define GGML_MAX_DIMS", "#define GGML_NOVEL_LIMIT 3\n"),
    (
        "typedef struct ggml_tensor * ggml_tensor_t;",
        "GGML_API void ggml_novel(struct ggml_context *, struct ggml_tensor *, int);\n",
    ),
];

fn make_up(from: &Path) -> Result<PathBuf> {
    let folder = library::target_dir().join("newer");
    for name in headers::readable().chain(["ggml-common.h", "ggml-version.h"]).filter(|name| from.join(name).exists()) {
        let mut text = fs::read_to_string(from.join(name))?;
        for (old, new) in NEWS.iter().filter(|_| name == "ggml.h") {
            ensure!(text.contains(old), "ggml.h lacks {old}");
            text = text.replace(old, &format!("{new}{}", old.replace("44", "45")));
        }
        write_if_changed(&folder.join(name), &text)?;
    }
    Ok(folder)
}

/// The command must fail, and say `cause`.
pub fn fails(command: &mut Command, cause: &str) -> Result<()> {
    let output = command.env("GGML_NO_BACKTRACE", "1").output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(!output.status.success() && errors.contains(cause), "it ended with {}, and said:\n{errors}", output.status);
    Ok(())
}

pub fn run(tally: &mut Tally) -> Result<()> {
    let known = package::release(package::GGML_1_0)?;
    let (theirs, oracle) = (make_up(&package::sources(&known)?)?, library::unoptimised_oracle(&known)?);
    let release = import(&theirs, None)?;
    tally.check("a newer ggml is imported, and what is new is listed", || {
        let listed = release.unknown.0.join(" ");
        ensure!(
            listed == "GGML_NOVEL_LIMIT GGML_OP_NOVEL GGML_TYPE_NOVEL GGML_UNARY_OP_NOVELTY ggml_novel",
            "{listed}"
        );
        Ok(())
    });
    let build = Build { release: &release, target: None };
    build.make(&["-DGGML_MAX_NAME=128".into(), "-DGGML_SCHED_MAX_COPIES=2".into()], &["rggml_cargo"])?;
    let (headers, scratch) = (build.dir().join("include").join(&release.name), tempfile::tempdir()?);
    let (ours, program) = (scratch.path().join("libggml.so.1"), scratch.path().join("program"));
    fs::copy(build.dir().join("lib/libggml.so"), &ours)?;

    let compile = |headers: &Path, library: &Path| {
        let mut compiler = Command::new("cc");
        compiler.args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-isystem"]).arg(headers).arg("-o").arg(&program);
        compiler.arg(crate::root().join("c_tests/newer/program.c")).arg(library);
        compiler
    };
    let on = |library: &Path| library::Library { path: library.to_owned(), ..oracle }.command(&program);
    tally.check("a program runs on it, with long names, and its new ops fail by name", || {
        compile(&headers, &ours).arg("-DGGML_MAX_NAME=128").read()?;
        on(&ours).read()?;
        fails(on(&ours).arg("type"), "GGML_TYPE_NOVEL, which rggml does not implement")
    });
    tally.check("that program does not start on a library with another GGML_MAX_NAME", || {
        fails(&mut on(&oracle.path), "rggml_built_with_GGML_MAX_NAME_128")
    });
    tally.check("a new function does not link", || {
        fails(compile(&headers, &ours).arg("-DCALLS_NOVEL").env("LC_ALL", "C"), "undefined reference to `ggml_novel'")
    });
    tally.check("another GGML_MAX_NAME does not compile, with our headers or with ggml's", || {
        let cause = "this build of rggml has GGML_MAX_NAME=128";
        fails(compile(&headers, &ours).arg("-DGGML_MAX_NAME=64"), cause)?;
        let options = headers.join("rggml-options.h");
        fails(compile(&theirs, &ours).args(["-DGGML_MAX_NAME=64", "-include"]).arg(options), cause)
    });
    tally.check("preloaded over a library with another GGML_MAX_NAME, it refuses", || {
        compile(&theirs, &oracle.path).read()?;
        fails(on(&oracle.path).env("LD_PRELOAD", &ours), "it has another GGML_MAX_NAME")
    });
    Ok(())
}
