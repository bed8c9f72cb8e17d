//! The functions of `ggml.h`.

mod graph;
#[path = "../../../parts/of_2023/capi/graph.rs"]
mod graph_of_2023;
mod ops;
#[path = "../../../parts/of_2023/capi/ops.rs"]
mod ops_of_2023;
#[path = "../../../parts/of_2023/capi/optimizer.rs"]
mod optimizer;
#[path = "../../../parts/of_2023/capi/quantize.rs"]
mod quantize;
#[path = "../../../parts/of_2023/capi/sizes.rs"]
mod sizes;
#[path = "../../../parts/of_2023/capi/system.rs"]
mod system;
mod tensor;
mod types;
