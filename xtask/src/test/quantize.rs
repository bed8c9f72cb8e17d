//! llama.cpp's quantiser writes as good a model on our library as on the C one.

use super::model_file::ModelFile;
use super::{Options, Tally, chat};
use crate::command::Run;
use crate::consumer::{self, Driver};
use crate::library;
use crate::machine::Machine::Host;
use crate::models::SMOLLM;
use crate::package::{self, LLAMA_RN};
use crate::recipe::Recipe;
use anyhow::{Result, ensure};
use rggml_quant::Type;

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    let release = package::release(LLAMA_RN)?;
    let (our_library, c_library) = (library::ours(&release, Host)?, library::oracle(&release, Host)?);
    let recipe = Recipe::read("quantize")?.with_file(&package::upstream()?.join("src/llama-quant.cpp"))?;
    let program = consumer::program("quantize", recipe, &release, &c_library)?;

    let original = options.models.get(SMOLLM, Type::F16)?;
    let scratch = tempfile::tempdir()?;
    let [ours, theirs] = ["ours.gguf", "theirs.gguf"].map(|name| scratch.path().join(name));
    for (library, output) in [(&our_library, &ours), (&c_library, &theirs)] {
        library.command(&program).arg(&original).arg(output).read_bytes()?;
    }

    tally.measure("Q4_K_M has the C library's header, and no more error", || {
        let (original, ours, theirs) =
            (ModelFile::read(&original)?, ModelFile::read(&ours)?, ModelFile::read(&theirs)?);
        ensure!(ours.header_bytes() == theirs.header_bytes(), "the headers differ");
        let mut differing = 0;
        for name in original.header.tensors().keys().map(|name| name.as_bytes()) {
            if ours.data(name)? != theirs.data(name)? {
                let exact = original.values(name)?;
                let ratio = squared_error(&ours.values(name)?, &exact) / squared_error(&theirs.values(name)?, &exact);
                ensure!(ratio <= 1.0 + 1e-4, "{} has {ratio} times the C library's error", name.escape_ascii());
                differing += 1;
            }
        }
        Ok(format!("{differing} of {} tensors differ", original.header.tensors().len()))
    });
    tally.measure("the quantised model answers", || chat::ask(&Driver::on_ours(LLAMA_RN, Host)?, &ours, &[]));
    Ok(())
}

fn squared_error(values: &[f32], exact: &[f32]) -> f64 {
    values.iter().zip(exact).map(|(value, exact)| f64::from(value - exact).powi(2)).sum()
}
