//! Datasets.

use crate::core::report::fatal;
use crate::current::capi::prelude::*;
use crate::current::opt::{Dataset, Examples, Trainer};

/// Makes room for `ndata` examples, with labels unless `ne_label` is 0. They are shuffled and copied in runs of
/// `ndata_shard`. Returns NULL if there is no memory.
#[export]
pub fn ggml_opt_dataset_init(
    #[cfg(opt_dynamic_graphs)]
    #[otherwise(Type::F32)]
    type_data: Type,
    #[cfg(opt_dynamic_graphs)]
    #[otherwise(Type::F32.into())]
    type_label: Option<Type>,
    ne_datapoint: i64,
    ne_label: i64,
    ndata: i64,
    ndata_shard: i64,
) -> Option<Dataset> {
    let labels = (ne_label != 0).then(|| (type_label.unwrap_or_else(|| fatal!("unknown type of label")), ne_label));
    Dataset::boxed(Examples::new((type_data, ne_datapoint), labels, ndata, ndata_shard)?)
}

/// Frees a dataset and its tensors. NULL is ignored.
#[export]
pub fn ggml_opt_dataset_free(dataset: Option<Dataset>) {
    // SAFETY: the caller gives the dataset up.
    dataset.inspect(|it| unsafe { it.free() });
}

/// The number of examples.
#[export]
pub fn ggml_opt_dataset_ndata(dataset: Dataset) -> i64 {
    dataset.count()
}

/// The examples, one to a row, in main memory, for the caller to fill. Shuffling does not move them.
#[export]
pub fn ggml_opt_dataset_data(dataset: Dataset) -> Tensor {
    dataset.data
}

/// The same for the labels, or NULL.
#[export]
pub fn ggml_opt_dataset_labels(dataset: Dataset) -> Option<Tensor> {
    dataset.labels
}

/// Shuffles the first `idata` examples, or all if it is negative. Each context gives the same series of orders.
#[export]
pub fn ggml_opt_dataset_shuffle(opt_ctx: Trainer, dataset: Dataset, idata: i64) {
    opt_ctx.shuffle(&dataset, (idata >= 0).then_some(idata));
}

/// Copies batch `ibatch`, of as many examples as `data_batch` holds. `labels_batch` is NULL if there are no labels.
#[export]
pub fn ggml_opt_dataset_get_batch(dataset: Dataset, data_batch: Tensor, labels_batch: Option<Tensor>, ibatch: i64) {
    dataset.load_batch(ibatch, data_batch, labels_batch);
}

/// The same, to `nb_data_batch` bytes of main memory and room for their labels.
#[export]
pub fn ggml_opt_dataset_get_batch_host(
    dataset: Dataset,
    data_batch: *mut c_void,
    nb_data_batch: usize,
    labels_batch: *mut c_void,
    ibatch: i64,
) {
    // SAFETY: that is the caller's contract.
    unsafe { dataset.copy_batch(ibatch, data_batch.cast(), nb_data_batch, labels_batch.cast()) }
}
