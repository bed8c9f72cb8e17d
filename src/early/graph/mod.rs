//! Tensors and graphs, where they differ from the later ones.

#[path = "../../parts/of_2023/backward.rs"]
mod backward;
mod builders;
#[path = "../../parts/of_2023/builders.rs"]
mod builders_of_2023;
#[path = "../../parts/of_2023/file.rs"]
pub mod file;
pub mod gradients;
mod holders;
#[path = "../../parts/of_2023/nodes.rs"]
mod nodes;
#[path = "../../parts/of_2023/scratch.rs"]
mod scratch;
mod tables;
mod tensor;

pub use builders_of_2023::params::{self, Rotary};
pub use holders::{NORM_EPS, RMS_NORM_EPS};
pub use tables::graph_value;
pub use tensor::{function_of, stated_len};

const FILE_FORMAT: file::Format = file::Format {
    has_addresses: true,
    param_words: 0,
    first_node: Some(crate::core::abi::GGML_MAX_NODES),
    node_alignment: 1,
    stated_len: Some(stated_len),
};
