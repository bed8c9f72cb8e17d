//! Training: datasets, losses, optimisers, and loops over batches.
//!
//! Callbacks may call back in while a batch runs, so these objects are shared and change through cells.

mod dataset;
mod epoch;
mod objective;
mod optimizer;
mod progress;
mod replica;
mod result;
mod storage;
mod trainer;

pub use dataset::Examples;
pub use epoch::{Phase, Schedule, fit, run_epoch};
pub use optimizer::{default_settings, optimizer_name};
pub use progress::show_progress;
pub use result::{Estimate, Results};
pub use trainer::{Model, Training};

use crate::current::abi::{ggml_opt_context, ggml_opt_dataset, ggml_opt_result, object};

object!(Dataset(ggml_opt_dataset) holds Examples);
object!(Trainer(ggml_opt_context) holds Training);
object!(Tally(ggml_opt_result) holds Results);
