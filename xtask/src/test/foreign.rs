//! Backends that were written for the C library share a model with our CPU device.

use super::{Options, Tally, agreement, floats};
use crate::consumer;
use crate::library::{self, Library};
use crate::machine::Machine::Host;
use crate::models::SMOLLM;
use crate::package::{self, LLAMA_RN};
use crate::recipe::Recipe;
use crate::system::{self, Tool};
use anyhow::Result;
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

pub fn run(options: &Options, tally: &mut Tally) -> Result<()> {
    system::require(&[OPENBLAS])?;
    let release = package::release(LLAMA_RN)?;
    let (model, ours) = (options.models.get(SMOLLM, Type::F16)?, library::ours(&release, Host)?);
    let ggml = package::upstream()?.join("ggml");
    let recipe =
        RPC_SOURCES.iter().try_fold(Recipe::read("foreign")?, |recipe, file| recipe.with_file(&ggml.join(file)))?;
    let driver = consumer::program("foreign", recipe, &release, &ours)?;
    let logits = |library: &Library, setup| {
        floats(library.command(&driver).env("OPENBLAS_NUM_THREADS", "1").arg(&model).arg(setup))
    };
    let oracle = library::oracle(&release, Host)?;
    let expected = logits(&oracle, "cpu")?;
    for (setup, name) in SETUPS {
        tally.measure(name, || agreement(&logits(&ours, setup)?, &expected));
    }
    Ok(())
}
