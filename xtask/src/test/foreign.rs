//! Backends that were written for the C library share a model with our CPU device.

use super::{Options, Tally, floats};
use crate::consumer;
use crate::library::{self, command_on};
use crate::models::SMOLLM;
use crate::package::{self, LLAMA_RN};
use crate::recipe::Recipe;
use crate::system::{self, Tool};
use anyhow::{Result, ensure};
use rggml_quant::Type;

const OPENBLAS: Tool =
    Tool { probe: &["pkg-config", "--exists", "openblas"], packages: &["libopenblas-dev", "pkg-config"] };

const RPC_SOURCES: [&str; 4] =
    ["include/ggml-rpc.h", "src/ggml-rpc/ggml-rpc.cpp", "src/ggml-rpc/transport.h", "src/ggml-rpc/transport.cpp"];

const SETUPS: [(&str, &str); 3] = [
    ("blas", "BLAS, from a shared library"),
    ("rpc", "RPC, with layers on two servers"),
    ("tensor", "the meta device, over two RPC servers"),
];

/// Upstream's limit on the squared error between two backends' logits, as a share of their squares.
const MAX_ERROR: f64 = 1e-4;

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    system::require(&[OPENBLAS])?;
    let release = package::release(LLAMA_RN)?;
    let (model, ours) = (options.models.get(SMOLLM, Type::F16)?, library::ours(&release)?);
    let ggml = package::upstream()?.join("ggml");
    let recipe =
        RPC_SOURCES.iter().try_fold(Recipe::read("foreign")?, |recipe, file| recipe.with_file(&ggml.join(file)))?;
    let driver = consumer::program("foreign", recipe, &release, &ours)?;
    let logits =
        |library, setup| floats(command_on(library, &driver).env("OPENBLAS_NUM_THREADS", "1").arg(&model).arg(setup));
    let oracle = library::oracle(&release)?;
    let expected = logits(&oracle, "cpu")?;
    for (setup, name) in SETUPS {
        tally.measure(name, || {
            let found = logits(&ours, setup)?;
            ensure!(found.len() == expected.len(), "{} logits for the C library's {}", found.len(), expected.len());
            let errors: f64 = found.iter().zip(&expected).map(|(a, b)| f64::from(a - b).powi(2)).sum();
            let error = errors / expected.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
            let finding = format!("relative squared error {error:.1e}");
            ensure!(error <= MAX_ERROR, finding);
            Ok(finding)
        });
    }
    Ok(())
}
