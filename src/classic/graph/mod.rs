//! Tensors and graphs, where they differ from the later ones.

#[path = "../../parts/of_2023/backward.rs"]
mod backward;
mod builders;
#[path = "../../parts/of_2023/builders.rs"]
mod builders_of_2023;
mod checkpoints;
#[path = "../../parts/of_2023/file.rs"]
pub mod file;
pub mod gradients;
#[path = "../../parts/of_2023/nodes.rs"]
mod nodes;
#[path = "../../parts/of_2023/scratch.rs"]
mod scratch;
#[path = "../../parts/slots.rs"]
mod slots;
mod tables;
mod tensor;
mod tensor_set;

pub mod params {
    pub use super::{builders::params::*, builders_of_2023::params::*};
}

pub use builders::soft_max_scale;
pub use params::Rotary;
pub use slots::slots_for;
pub use tensor_set::TensorSet;

const FILE_FORMAT: file::Format = file::Format {
    has_addresses: false,
    param_words: 16,
    first_node: None,
    node_alignment: crate::core::abi::GGML_MEM_ALIGN,
    stated_len: None,
};
