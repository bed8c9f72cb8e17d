//! Shows a graph in the log, or in Graphviz's DOT language.

use super::{Graph, GraphModel, Tensor, TensorModel};
use crate::core::abi::TensorFlag;
use crate::core::report::log;
use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display, Formatter, Write};

impl Graph {
    pub fn log(self) {
        log!(Info, "a graph of {} nodes and {} leaves", self.node_count(), self.leaf_count());
        for (index, node) in self.nodes().enumerate() {
            let role = match self.grad_of(node) {
                _ if node.has_flag(TensorFlag::Param) => ", a parameter",
                Some(_) => ", with a gradient",
                None => "",
            };
            log!(Info, "node {index:4}: {:<16} {node}{role}", node.op_description().to_string_lossy());
        }
        for (index, leaf) in self.leafs().enumerate() {
            log!(Info, "leaf {index:4}: {leaf}");
        }
    }

    /// A failure is logged.
    pub fn save_dot(self, forward: Option<Graph>, path: &std::path::Path) {
        match std::fs::write(path, self.dot(forward).to_string()) {
            Ok(()) => log!(Info, "wrote a graph; draw it with: dot -Tpng -O {}", path.display()),
            Err(error) => log!(Error, "cannot write a graph to {}: {error}", path.display()),
        }
    }

    /// The graph as DOT text. The nodes of `forward` get their own colour.
    fn dot(self, forward: Option<Graph>) -> impl Display {
        Dot {
            graph: self,
            forward: forward.unwrap_or(self).nodes().collect(),
            // Reversed, so that the first node wins where several share a gradient.
            gradient_owners: self.nodes().rev().filter_map(|node| Some((self.grad_of(node)?, node))).collect(),
        }
    }
}

struct Dot {
    graph: Graph,
    forward: HashSet<Tensor>,
    /// A gradient is drawn within the box of the node that it belongs to.
    gradient_owners: HashMap<Tensor, Tensor>,
}

impl Dot {
    fn colour(&self, node: Tensor) -> &str {
        match self.graph.grad_of(node) {
            _ if node.has_flag(TensorFlag::Param) => "yellow",
            Some(_) if self.forward.contains(&node) => "green",
            Some(_) => "lightblue",
            None => "white",
        }
    }

    fn write_edges_to(&self, f: &mut Formatter, node: Tensor) -> fmt::Result {
        let drawn_as = |tensor| self.gradient_owners.get(&tensor).unwrap_or(&tensor).as_ptr();
        let style = if self.gradient_owners.contains_key(&node) { "arrowhead=empty, style=dashed, " } else { "" };
        for (slot, source) in node.source_slots().into_iter().enumerate() {
            if let Some(source) = source {
                writeln!(f, "  \"{:p}\" -> \"{:p}\" [{style}label=\"src {slot}\"];", drawn_as(source), drawn_as(node))?;
            }
        }
        Ok(())
    }
}

impl Display for Dot {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let graph = self.graph;
        let symbol = |tensor: Tensor| tensor.op().symbol().to_string_lossy().replace('\\', "");
        writeln!(f, "digraph G {{\n  newrank=true;\n  node [shape=record, style=filled];")?;
        for (index, node) in graph.nodes().enumerate().filter(|(_, node)| !self.gradient_owners.contains_key(node)) {
            let fields = [format!("node {index}"), symbol(node)].into_iter().chain(graph.grad_of(node).map(symbol));
            write_box(f, node, self.colour(node), fields)?;
        }
        for (index, leaf) in graph.leafs().enumerate() {
            write_box(f, leaf, "pink", [format!("leaf {index}")])?;
        }
        graph.nodes().chain(graph.leafs()).try_for_each(|node| self.write_edges_to(f, node))?;
        writeln!(f, "}}")
    }
}

fn write_box(f: &mut Formatter, tensor: Tensor, colour: &str, fields: impl IntoIterator<Item = String>) -> fmt::Result {
    write!(f, "  \"{:p}\" [fillcolor={colour}, label=\"", tensor.as_ptr())?;
    write_escaped(f, &format!("{} ({})", tensor.name(), tensor.ty()))?;
    write!(f, "|{:?}", &tensor.shape()[..tensor.rank()])?;
    for field in fields {
        f.write_char('|')?;
        write_escaped(f, &field)?;
    }
    writeln!(f, "\"];")
}

/// Names come from model files, and may hold whatever means something in a record's label.
fn write_escaped(f: &mut Formatter, text: &str) -> fmt::Result {
    text.chars().try_for_each(|c| match c {
        '"' | '\\' | '|' | '{' | '}' | '<' | '>' => write!(f, "\\{c}"),
        _ => f.write_char(if c.is_control() { ' ' } else { c }),
    })
}
