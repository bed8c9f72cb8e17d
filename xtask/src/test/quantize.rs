//! llama.cpp's quantiser writes as good a model on our library as on the C one.

use super::{Options, Tally, chat};
use crate::command::Run;
use crate::consumer::{self, Driver};
use crate::library;
use crate::machine::Machine::Host;
use crate::models::SMOLLM;
use crate::package::{self, LLAMA_RN};
use crate::recipe::Recipe;
use anyhow::{Context, Result, ensure};
use rggml_gguf::{Header, Reader};
use rggml_quant::Type;
use std::fs;
use std::path::Path;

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
        let (original, ours, theirs) = (Model::read(&original)?, Model::read(&ours)?, Model::read(&theirs)?);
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

struct Model {
    header: Header,
    file: Vec<u8>,
}

impl Model {
    fn read(path: &Path) -> Result<Model> {
        let file = fs::read(path)?;
        Ok(Model { header: Reader::from_bytes(&file).read_header()?, file })
    }

    fn header_bytes(&self) -> &[u8] {
        &self.file[..self.header.data_offset() as usize]
    }

    fn data(&self, name: &[u8]) -> Result<(Type, &[u8])> {
        let tensor = self.header.tensor(name).context("a tensor is missing")?;
        let start = (self.header.data_offset() + tensor.offset()) as usize;
        Ok((tensor.ty(), self.file.get(start..start + tensor.size() as usize).context("the file is cut off")?))
    }

    fn values(&self, name: &[u8]) -> Result<Vec<f32>> {
        let (ty, data) = self.data(name)?;
        let mut values = vec![0.0; data.len() / ty.block_bytes() * ty.block_len()];
        rggml_quant::dequantize(ty, data, &mut values);
        Ok(values)
    }
}

fn squared_error(values: &[f32], exact: &[f32]) -> f64 {
    values.iter().zip(exact).map(|(value, exact)| f64::from(value - exact).powi(2)).sum()
}
