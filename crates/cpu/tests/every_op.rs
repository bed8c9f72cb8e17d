//! Each op on small tensors: few enough elements for Miri, which checks the views and the portable kernels this way.
//!
//! The plain kernel on dense operands must agree with the tuned ones on operands that have gaps between their rows.

use rggml_cpu::ops::{self, Binary, Edge, Filter, Gate, Norm, Op, Pooling, RopeMode, Unary, Window};
use rggml_cpu::{Executor, Graph, Isa, Settings, View};
use rggml_quant::Type::{self, F16, F32, I32};

/// A type and a shape, whose missing dimensions are 1.
type Spec<'a> = (Type, &'a [usize]);

struct Tensor {
    memory: Vec<u32>,
    ty: Type,
    shape: [usize; 4],
    row_stride: usize,
}

impl Tensor {
    /// Floats lie between 0 and 1, and integers are 0 or 1. The `gap` bytes after each row but the last are NaN.
    fn new((ty, dims): Spec, gap: usize, seed: usize) -> Tensor {
        let shape = [0, 1, 2, 3].map(|dim| dims.get(dim).copied().unwrap_or(1));
        let (row_bytes, rows) = (ty.row_bytes(shape[0]), shape[1..].iter().product::<usize>());
        let mut memory = vec![u32::MAX; (rows * (row_bytes + gap) - gap).div_ceil(4)];
        for (row, bytes) in bytemuck::cast_slice_mut(&mut memory).chunks_mut(row_bytes + gap).take(rows).enumerate() {
            let (numbers, bytes) = ((0..shape[0]).map(|i| 7 * i + 5 * row + seed), &mut bytes[..row_bytes]);
            if ty == I32 {
                bytes.copy_from_slice(bytemuck::cast_slice(&numbers.map(|n| n as i32 % 2).collect::<Vec<_>>()));
            } else if ty == Type::I64 {
                bytes.fill(0);
            } else if ty.is_quantized() {
                // Quantising is slow under Miri. These bytes make a moderate scale wherever a block keeps it.
                let base = if ty == Type::MXFP4 { 0x70 } else { 0x20 };
                bytes.iter_mut().enumerate().for_each(|(i, byte)| *byte = base + ((i + row) % 7) as u8);
            } else {
                rggml_quant::quantize(
                    ty,
                    &numbers.map(|n| (n % 23 + 1) as f32 / 24.0).collect::<Vec<_>>(),
                    bytes,
                    None,
                );
            }
        }
        Tensor { memory, ty, shape, row_stride: row_bytes + gap }
    }

    fn view(&mut self) -> View {
        let (row, [_, rows, planes, _]) = (self.row_stride, self.shape);
        let strides = [self.ty.block_bytes(), row, row * rows, row * rows * planes];
        // SAFETY: `new` made room for these strides, and `result` leaves the tensor alone while the graph runs.
        unsafe { View::new(self.memory.as_mut_ptr().cast(), self.ty, self.shape, strides) }
    }
}

fn result(op: Op, sources: &[Spec], dst: Spec, gap: usize, settings: Settings) -> Vec<f32> {
    let mut sources: Vec<_> = sources.iter().enumerate().map(|(seed, &spec)| Tensor::new(spec, gap, seed)).collect();
    let (mut dst, mut graph) = (Tensor::new(dst, 0, 0), Graph::default());
    graph.push(op, dst.view(), sources.iter_mut().map(|source| Some(source.view()))).unwrap();
    let outcome = Executor::new(Default::default()).unwrap().run(&mut graph, settings, &mut || false, None);
    assert!(outcome.is_ok(), "{op:?}: {outcome:?}");
    let words = if matches!(op, Op::AdamW | Op::Sgd) { &sources[0].memory } else { &dst.memory };
    words.iter().map(|&word| if dst.ty == F32 { f32::from_bits(word) } else { word as f32 }).collect()
}

fn check_typed(op: Op, sources: &[Spec], dst: Spec) {
    let expected = result(op, sources, dst, 0, Settings { use_reference: true, ..Settings::new(1, Isa::PORTABLE) });
    let largest =
        expected.iter().filter(|value| value.is_finite()).fold(0.0, |largest, value| value.abs().max(largest));
    // Instruction sets other than the portable one round a quantised product's input to bytes.
    let tolerance = if sources.iter().any(|(ty, _)| ty.is_quantized()) { 2e-2 } else { 1e-4 };
    for isa in Isa::available() {
        let found = result(op, sources, dst, 8, Settings::new(2, isa));
        let agree = found
            .iter()
            .zip(&expected)
            .all(|(found, expected)| found == expected || (found - expected).abs() <= tolerance * largest);
        assert!(agree, "{op:?} of {sources:?} on {}: {found:?}, not {expected:?}", isa.name());
    }
}

fn check(op: Op, sources: &[&[usize]], dst: &[usize]) {
    check_typed(op, &sources.iter().map(|&shape| (F32, shape)).collect::<Vec<_>>(), (F32, dst));
}

const ROWS: &[usize] = &[19, 3, 2];

#[test]
fn products() {
    for &ty in Type::ALL.iter().filter(|&&ty| ty.is_quantized() && !matches!(ty, Type::Q8_1 | Type::Q8_K)) {
        check_typed(Op::MulMat, &[(ty, &[256, 2]), (F32, &[256])], (F32, &[2]));
    }
    for (ty, len) in [(F32, 19), (F16, 19), (Type::BF16, 19), (Type::Q4_0, 32)] {
        for tokens in [1, 3, 21] {
            check_typed(Op::MulMat, &[(ty, &[len, 9]), (F32, &[len, tokens, 2])], (F32, &[9, tokens, 2]));
        }
    }
    check_typed(Op::MulMatId, &[(F16, &[19, 5, 2]), (F32, &[19, 1, 3]), (I32, &[2, 3])], (F32, &[5, 2, 3]));
    check(Op::OuterProduct, &[&[5, 3], &[4, 3]], &[5, 4]);
    check(Op::SolveTriangular, &[&[3, 3], &[5, 3]], &[5, 3]);
}

#[test]
fn attention() {
    let op = Op::FlashAttention(ops::Attention { scale: 0.2, max_bias: 1.0, softcap: 0.0 });
    for (cache, tokens) in [(F16, 1), (F16, 17), (Type::Q8_0, 1)] {
        let (queries, cells) = ((F32, &[32, tokens, 2][..]), (cache, &[32, 9][..]));
        check_typed(op, &[queries, cells, cells, (F16, &[9, tokens]), (F32, &[2])], (F32, &[32, 2, tokens]));
    }
}

#[test]
fn rows() {
    let norms = [Norm::Standard, Norm::Rms, Norm::L2].map(|norm| Op::Norm { norm, eps: 1e-5 });
    let maps = [Unary::Gelu, Unary::Silu, Unary::Sqrt].map(Op::Unary);
    let triangle = Op::Triangle(ops::Triangle { shift: 1, keeps_left: true, fill: 0.0 });
    for op in [&norms[..], &maps, &[triangle, Op::GroupNorm { groups: 2, eps: 1e-5 }, Op::CumulativeSum]].concat() {
        check(op, &[ROWS], ROWS);
    }
    let soft_max = Op::SoftMax(ops::SoftMax { scale: 2.0, max_bias: 1.0 });
    let backward = [Op::SiluBack, Op::SigmoidBack, Op::RmsNormBack { eps: 1e-5 }, Op::SoftMaxBack { scale: 2.0 }];
    for op in [&[soft_max, Op::Binary(Binary::Div)][..], &backward].concat() {
        check(op, &[ROWS, ROWS], ROWS);
    }
    check_typed(Op::Binary(Binary::Add), &[(F16, ROWS), (F32, &[1, 3])], (F32, ROWS));
    check_typed(Op::AddId, &[(F32, ROWS), (F32, &[19, 2]), (I32, &[3, 2])], (F32, ROWS));
    check(Op::Glu { gate: Gate::Plain(Unary::Silu), swapped: true }, &[&[38, 3, 2]], ROWS);
    for mode in [RopeMode::Neighbours, RopeMode::Halves] {
        let rope = ops::Rope {
            mode,
            dims: 16,
            offset: 0,
            frequency_base: 100.0,
            frequency_scale: 1.0,
            magnitude: 1.0,
            extrapolation: 0.0,
            ramp: [0.0, 1.0],
            backwards: false,
        };
        check_typed(Op::Rope(rope), &[(F32, &[20, 3, 2]), (I32, &[2])], (F32, &[20, 3, 2]));
    }
}

#[test]
fn a_loop_that_threads_share() {
    check(Op::Unary(Unary::Neg), &[&[2048, 9]], &[2048, 9]);
}

#[test]
fn reductions() {
    check(Op::Sum, &[ROWS], &[]);
    check(Op::SumRows, &[ROWS], &[1, 3, 2]);
    check(Op::Mean, &[ROWS], &[1, 3, 2]);
    check(Op::RepeatBack, &[ROWS], &[19]);
    check(Op::CrossEntropy, &[ROWS, ROWS], &[]);
    check(Op::CrossEntropyBack, &[&[], ROWS, ROWS], ROWS);
    check_typed(Op::CountEqual, &[(I32, ROWS), (I32, ROWS)], (Type::I64, &[]));
    check_typed(Op::Argmax, &[(F32, &[19, 3])], (I32, &[3]));
    check_typed(Op::Argsort { descending: true }, &[(F32, ROWS)], (I32, ROWS));
}

#[test]
fn moves() {
    check(Op::Copy, &[ROWS], &[6, 19]);
    check_typed(Op::Copy, &[(F32, &[32, 2])], (Type::Q8_0, &[32, 2]));
    check(Op::Concat { dim: 1 }, &[ROWS, ROWS], &[19, 6, 2]);
    check(Op::Repeat, &[&[19, 1, 2]], ROWS);
    check(Op::Patch(ops::Patch { offset: 8, strides: [76, 228, 456], adds: true }), &[ROWS, &[4, 2]], ROWS);
    for edge in [Edge::Zero, Edge::Wrap, Edge::Reflect] {
        check(Op::Pad { shift: [2, 0, 0, 0], edge }, &[ROWS], &[22, 3, 2]);
    }
    check_typed(Op::GetRows, &[(Type::Q4_0, &[32, 2]), (I32, &[3])], (F32, &[32, 3]));
    check_typed(Op::SetRows, &[(F32, &[19, 2]), (I32, &[2])], (F16, &[19, 3]));
    check_typed(Op::GetRowsBack, &[(F32, &[19, 3]), (I32, &[3])], (F32, &[19, 2]));
    check(Op::Fill(3.0), &[], ROWS);
    check(Op::Arange { start: 1.0, step: 2.0 }, &[], &[19]);
    check(Op::Diagonal, &[&[3, 1, 2]], &[3, 3, 2]);
    check(Op::TimestepEmbedding { dims: 6, max_period: 100.0 }, &[&[3]], &[6, 3]);
}

#[test]
fn images() {
    let (window, size) = (Window { rank: 2, ..Window::UNIT }, [2, 2]);
    let (image, smaller): (&[usize], &[usize]) = (&[5, 4, 2], &[4, 3, 2]);
    check(Op::Im2Col(window), &[&[2, 2, 2], image], &[8, 4, 3]);
    check(Op::Col2Im { window, size }, &[&[8, 4, 3]], image);
    check(Op::Conv { window, channels: 2 }, &[&[2, 2, 2, 2], image], smaller);
    check(Op::DepthwiseConv(window), &[&[2, 2, 1, 2], image], smaller);
    check(Op::TransposedConv(window), &[&[2, 2, 2, 2], smaller], image);
    for pooling in [Pooling::Max, Pooling::MeanOfWindow] {
        check(Op::Pool { pooling, window, size }, &[image], smaller);
        check(Op::PoolBack { pooling, window, size }, &[smaller, image], image);
    }
    for filter in [Filter::Nearest, Filter::Linear, Filter::Antialiased, Filter::Cubic] {
        check(Op::Resize { filter, align_corners: false }, &[smaller], image);
    }
    check(Op::CutTiles, &[&[5, 3, 3]], &[5, 2, 2, 4]);
    check(Op::JoinTiles { side: 2 }, &[&[5, 2, 2, 4]], &[5, 3, 3]);
    check_typed(Op::RelativePositions, &[(F16, &[4, 3])], (F16, &[4, 2, 2]));
}

#[test]
fn recurrences() {
    let (tokens, state, out): (&[usize], &[usize], &[usize]) = (&[4, 2, 3], &[32], &[8, 7]);
    check(Op::CausalConv, &[&[6, 5], &[4, 5]], &[5, 3]);
    check(Op::Rwkv6, &[tokens, tokens, tokens, &[4, 2], tokens, state], out);
    check(Op::Rwkv7, &[tokens, tokens, tokens, tokens, tokens, tokens, state], out);
    check(Op::GatedLinearAttention { scale: 0.5 }, &[tokens, tokens, tokens, tokens, state], out);
    check(
        Op::GatedDeltaNet { oldest_first: false },
        &[tokens, tokens, tokens, &[1, 2, 3], &[1, 2, 3], &[4, 4, 2]],
        out,
    );
    let shapes: [&[usize]; 9] =
        [tokens, tokens, tokens, &[1, 2, 3], &[1, 2, 3], &[4, 4, 2], tokens, tokens, &[1, 2, 6]];
    let operands = [&shapes.map(|shape| (F32, shape))[..], &[(I32, &[])]].concat();
    check_typed(Op::ReplayingDeltaNet { keeps_replayed: true }, &operands, (F32, out));
    let shapes: [&[usize]; 6] = [&[4, 4, 2], tokens, &[2, 3], &[1, 2], &[4, 1, 3], &[4, 1, 3]];
    check_typed(Op::SelectiveScan, &[&shapes.map(|shape| (F32, shape))[..], &[(I32, &[])]].concat(), (F32, &[56]));
}

#[test]
fn streams_and_optimisers() {
    check(Op::MixingMatrix { eps: 1e-6, rounds: 2 }, &[&[24, 3], &[3], &[24]], &[4, 4, 3]);
    check(Op::MergeStreams, &[&[5, 4, 3], &[4, 3]], &[5, 3]);
    check(Op::MergeGatedStreams { scale: 0.5 }, &[&[5, 4, 3], &[5, 4, 3]], &[5, 3]);
    check_typed(Op::KeepPicks, &[(F32, &[5, 3]), (I32, &[2, 3])], (F32, &[5, 3]));
    check(Op::SpreadStreams, &[&[5, 3], &[5, 4, 3], &[4, 3], &[4, 4, 3]], &[5, 4, 3]);
    check(Op::IndexKeys, &[&[8, 2, 3], &[8, 1, 5], &[2, 3], &[5, 3]], &[5, 3]);
    check(Op::Sgd, &[&[19], &[19], &[2]], &[19]);
    check(Op::AdamW, &[&[19], &[19], &[19], &[19], &[7]], &[19]);
}
