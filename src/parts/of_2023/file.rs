//! A graph and its leaves' data as a file, in ggml's format.
//!
//! After the header come the leaves, each followed by its data, and then the nodes, each followed by the numbers of its
//! sources. Leaves are numbered before nodes. Numbers are little-endian.

use super::FILE_FORMAT as FORMAT;
use crate::core::graph::builders::params;
use crate::core::graph::{
    Context, Graph, GraphModel, OwnedContext, ParamWords, Shape, TENSOR_OVERHEAD, Tensor, TensorModel, ggml_object,
    packed_layout,
};
use crate::core::report::log;
use crate::front::abi::*;
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::iter::zip;
use std::path::Path;
use std::{fs, mem, slice};

const MAGIC_AND_VERSION: [u32; 2] = [GGML_FILE_MAGIC as u32, GGML_FILE_VERSION as u32];

/// Where the generations' files differ.
pub struct Format {
    /// Whether a tensor's address follows its strides. No reader uses it, so we write 0.
    pub has_addresses: bool,
    /// How many words of parameters follow its name.
    pub param_words: usize,
    /// The number of the first node, which is also the most nodes or leaves. With `None` it follows the last leaf's.
    pub first_node: Option<usize>,
    /// The header has the nodes' sizes, each rounded up to this.
    pub node_alignment: usize,
    /// The size that `ggml_nbytes` gives, if that is not the span of the elements.
    pub stated_len: Option<Measure>,
}

/// Bytes, from a type, a shape and strides.
type Measure = fn(Type, Shape, [usize; GGML_MAX_DIMS]) -> usize;

fn stated_len(tensor: Tensor) -> usize {
    FORMAT.stated_len.map_or(tensor.byte_len(), |len| len(tensor.ty(), tensor.shape(), tensor.strides()))
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

pub fn write(graph: Graph, mut out: impl Write) -> io::Result<()> {
    let first_node = FORMAT.first_node.unwrap_or(graph.leaf_count()) as i32;
    let numbers: HashMap<Tensor, i32> = zip(graph.leafs(), 0..).chain(zip(graph.nodes(), first_node..)).collect();
    let node_bytes: usize = graph.nodes().map(|node| stated_len(node).next_multiple_of(FORMAT.node_alignment)).sum();
    out.write_all(bytemuck::bytes_of(&[MAGIC_AND_VERSION, [graph.leaf_count() as u32, graph.node_count() as u32]]))?;
    out.write_all(&(node_bytes as u64).to_le_bytes())?;
    for leaf in graph.leafs() {
        if leaf.data().is_null() {
            return Err(invalid(format_args!("{leaf} has no data")));
        }
        let padding = stated_len(leaf).checked_sub(leaf.byte_len());
        let padding = padding.ok_or_else(|| invalid(format_args!("the format cannot hold the strides of {leaf}")))?;
        describe(leaf, &mut out)?;
        // SAFETY: a tensor's data holds so many bytes.
        out.write_all(unsafe { slice::from_raw_parts(leaf.data(), leaf.byte_len()) })?;
        io::copy(&mut io::repeat(0).take(padding as u64), &mut out)?;
    }
    for node in graph.nodes() {
        describe(node, &mut out)?;
        for source in node.source_slots() {
            let number = source.map_or(Some(&-1), |source| numbers.get(&source));
            out.write_all(
                &number.ok_or_else(|| invalid(format_args!("an operand of {node} is not in it")))?.to_le_bytes(),
            )?;
        }
    }
    out.flush()
}

fn describe(tensor: Tensor, out: &mut impl Write) -> io::Result<()> {
    let kind = [tensor.raw_type().0, tensor.raw_op().0, tensor.stated_rank()];
    out.write_all(bytemuck::cast_slice(&kind[..2 + usize::from(ggml_tensor::HAS_N_DIMS)]))?;
    for (len, stride) in zip(tensor.shape(), tensor.strides()) {
        out.write_all(bytemuck::bytes_of(&[len as u64, stride as u64]))?;
    }
    if FORMAT.has_addresses {
        out.write_all(&[0; 8])?;
    }
    out.write_all(&tensor.name_bytes())?;
    out.write_all(bytemuck::cast_slice(&tensor.param_words()[..FORMAT.param_words]))
}

fn take<T: bytemuck::Pod>(input: &mut &[u8]) -> io::Result<T> {
    let mut value = T::zeroed();
    input.read_exact(bytemuck::bytes_of_mut(&mut value)).map_err(|_| invalid("it is cut off"))?;
    Ok(value)
}

/// A tensor of the file, before it has a place.
struct Entry<'a> {
    fields: ggml_tensor,
    params: ParamWords,
    byte_len: usize,
    data: &'a [u8],
    sources: [i32; GGML_MAX_SRC],
}

impl<'a> Entry<'a> {
    fn read(input: &mut &'a [u8], is_leaf: bool, leaves: usize) -> io::Result<Entry<'a>> {
        // SAFETY: all zeros is a tensor with no op.
        let mut fields: ggml_tensor = unsafe { mem::zeroed() };
        (fields.r#type, fields.op) = (ggml_type(take(input)?), ggml_op(take(input)?));
        let ty = fields.r#type.checked().ok_or_else(|| invalid(format_args!("type {} is unknown", fields.r#type.0)))?;
        let op = fields.op.checked().ok_or_else(|| invalid(format_args!("op {} is unknown", fields.op.0)))?;
        if op.name().to_bytes().starts_with(b"MAP_") {
            return Err(invalid(format_args!("{op} holds the address of a function")));
        }
        if ggml_tensor::HAS_N_DIMS {
            fields.set_n_dims(take(input)?);
        }
        let dims: [[u64; 2]; GGML_MAX_DIMS] = take(input)?;
        (fields.ne, fields.nb) = (dims.map(|[len, _]| len as i64), dims.map(|[_, stride]| stride as usize));
        if FORMAT.has_addresses {
            take::<u64>(input)?;
        }
        fields.name = bytemuck::cast(take::<[u32; GGML_MAX_NAME / 4]>(input)?);
        let mut params = ParamWords::default();
        for word in &mut params[..FORMAT.param_words] {
            *word = take(input)?;
        }
        fields.name[GGML_MAX_NAME - 1] = 0;
        let byte_len =
            span(ty, fields.ne, fields.nb).ok_or_else(|| invalid("a tensor's size is negative or too large"))?;
        if !is_leaf {
            let sources = take::<[i32; GGML_MAX_SRC]>(input)?.map(|number| place_in_file(number, leaves));
            return Ok(Entry { fields, params, byte_len, data: &[], sources });
        }
        let stored = input.split_off(..FORMAT.stated_len.map_or(byte_len, |len| len(ty, fields.ne, fields.nb)));
        let data = stored.and_then(|bytes| bytes.get(..byte_len)).ok_or_else(|| invalid("it is cut off"))?;
        Ok(Entry { fields, params, byte_len, data, sources: [-1; _] })
    }

    /// Whether its data is another tensor's, and in which slot that is.
    fn viewed_slot(&self, own_number: usize) -> Option<usize> {
        let op = self.fields.op.checked()?;
        if op == Op::Cpy && self.sources[1] != own_number as i32 { Some(1) } else { op.is_view_op().then_some(0) }
    }
}

/// How many tensors come before the one with this number. One that names no leaf is put past the end.
fn place_in_file(number: i32, leaves: usize) -> i32 {
    match FORMAT.first_node.map(|first| first as i32) {
        Some(first) if number >= first => number - first + leaves as i32,
        Some(_) if number >= leaves as i32 => i32::MAX,
        _ => number,
    }
}

/// The bytes from a tensor's first element to the end of its last.
fn span(ty: Type, shape: Shape, strides: [usize; GGML_MAX_DIMS]) -> Option<usize> {
    if packed_layout(ty, shape)?.1 == 0 {
        return Some(0);
    }
    let mut counts = shape.map(|len| len as usize);
    counts[0] = counts[0].div_ceil(ty.block_len());
    let step = |sum: usize, (count, stride): (usize, usize)| sum.checked_add((count - 1).checked_mul(stride)?);
    zip(counts, strides).try_fold(ty.block_bytes(), step).filter(|&len| isize::try_from(len).is_ok())
}

/// Reads a file, and leaves the two contexts of [`read`] to C. A failure is logged.
pub fn import(path: &Path, [of_leaves, of_rest]: [&mut *mut ggml_context; 2]) -> Option<Graph> {
    let read = fs::read(path).and_then(|bytes| read(&bytes));
    let (graph, contexts) =
        read.inspect_err(|error| log!(Error, "cannot read a graph from {}: {error}", path.display())).ok()?;
    [*of_leaves, *of_rest] = contexts.map(|context| context.release().as_ptr());
    Some(graph)
}

/// The graph, the context with its leaves' data, and the context with all else.
fn read(mut input: &[u8]) -> io::Result<(Graph, [OwnedContext; 2])> {
    if take::<[u32; 2]>(&mut input)? != MAGIC_AND_VERSION {
        return Err(invalid(format_args!("it is not a graph of version {GGML_FILE_VERSION}")));
    }
    let [leaves, nodes, _, _] = take::<[u32; 4]>(&mut input)?.map(|count| count as usize);
    if let Some(most) = FORMAT.first_node.filter(|&most| leaves.max(nodes) > most) {
        return Err(invalid(format_args!("it has more than {most} nodes or leaves")));
    }
    let entries = (0..leaves.saturating_add(nodes)).map(|number| Entry::read(&mut input, number < leaves, leaves));
    let entries = entries.collect::<io::Result<Vec<_>>>()?;

    let context = |numbers: std::ops::Range<usize>, overhead: usize| {
        let owners = numbers.filter(|&number| entries[number].viewed_slot(number).is_none());
        let sizes = owners.map(|number| entries[number].byte_len + size_of::<ggml_object>() + GGML_MEM_ALIGN);
        OwnedContext::new(sizes.fold(overhead, usize::saturating_add), true).ok_or(io::ErrorKind::OutOfMemory)
    };
    let overhead = entries.len() * TENSOR_OVERHEAD + Graph::overhead(leaves.max(nodes), false);
    let (of_leaves, ctx) = (context(0..leaves, 0)?, context(leaves..entries.len(), overhead)?);
    let (graph, mut tensors) = (ctx.new_graph(leaves.max(nodes), false), Vec::new());
    for (number, entry) in entries.iter().enumerate() {
        let tensor = ctx.new_tensor(Type::I8, [0; 4]);
        // SAFETY: the tensor is new, and nothing refers to it.
        unsafe { tensor.as_ptr().write(entry.fields) };
        tensor.set_param_words(entry.params);
        tensors.push(tensor);
        for (slot, &source) in entry.sources.iter().enumerate().filter(|&(_, &source)| source != -1) {
            let source =
                tensors.get(source as usize).ok_or_else(|| invalid(format_args!("{tensor} reads a later tensor")))?;
            tensor.set_source(slot, Some(*source));
        }
        match entry.viewed_slot(number) {
            Some(slot) => point_at_source(tensor, entry.byte_len, slot)?,
            None => give_memory(tensor, entry, if number < leaves { *of_leaves } else { *ctx })?,
        }
        graph.visit(tensor, 0);
        if number < leaves { graph.push_leaf(tensor) } else { graph.push_node(tensor) }
    }
    ctx.set_no_alloc(false);
    Ok((graph, [of_leaves, ctx]))
}

fn give_memory(tensor: Tensor, entry: &Entry, ctx: Context) -> io::Result<()> {
    let data = ctx.try_reserve(ObjectType::WorkBuffer, entry.byte_len).ok_or(io::ErrorKind::OutOfMemory)?;
    // SAFETY: the memory is new, and no shorter than the data.
    unsafe {
        data.copy_from(entry.data.as_ptr(), entry.data.len());
        tensor.set_data(data);
    }
    Ok(())
}

fn point_at_source(view: Tensor, byte_len: usize, slot: usize) -> io::Result<()> {
    let misfit = || invalid(format_args!("{view} does not lie in the tensor that it views"));
    let source = view.source(slot).filter(|&source| source != view).ok_or_else(misfit)?;
    let own_offset = if view.op() == Op::View { view.params::<params::View>().offset } else { 0 };
    let (owner, offset) = (source.owner(), source.view_offset().saturating_add(own_offset));
    if offset.saturating_add(byte_len) > owner.byte_len() {
        return Err(misfit());
    }
    view.set_view_source(Some(owner));
    view.set_view_offset(offset);
    // SAFETY: the view has been found to fit in its owner.
    unsafe { view.set_data(owner.data().wrapping_add(offset)) };
    Ok(())
}
