//! Scratch memory, and graphs.

use crate::core::report::log;
use crate::front::capi::prelude::*;
use crate::front::graph::file;

/// Has new tensors take their data from `scratch`, or with NULL data from the context again.
/// Returns how far the scratch before was used.
#[export]
pub fn ggml_set_scratch(ctx: Context, scratch: ggml_scratch) -> usize {
    // SAFETY: the caller keeps so many bytes there.
    unsafe { ctx.of_front_end.replace(scratch) }
}

/// Sets each node's gradient to 0.
#[export]
pub fn ggml_graph_reset(cgraph: Graph) {
    cgraph.reset_gradients();
}

/// Logs a graph's nodes and leaves, and the time that each node has taken.
#[export(instead)]
pub fn ggml_graph_print(cgraph: ConstGraph) {
    cgraph.log();
    for (index, node) in cgraph.nodes().enumerate().filter(|(_, node)| node.runs() > 0) {
        log!(Info, "node {index:4}: {} runs in {} µs", node.runs(), node.microseconds());
    }
}

/// Writes a graph and its leaves' data to a file. A failure is logged.
#[export]
pub fn ggml_graph_export(cgraph: ConstGraph, fname: Text) {
    let path = as_path(fname);
    if let Err(error) = rggml_gguf::write_file(path, |out| file::write(cgraph, out)) {
        log!(Error, "cannot write a graph to {}: {error}", path.display());
    }
}
