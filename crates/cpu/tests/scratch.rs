//! An op's scratch depends on its tiles and threads, and not on the size of its tensors.
//!
//! Each case is about ten times a usual size along one dimension, so that a copy of an operand would break the limit.
//! To add one, call [`check`]. Operands that are given as `F16` are tried as `F32` too, which needs no conversion, and
//! the results must agree. An op that works in tiles in both types also needs [`assert_elements`].

use rggml_cpu::ops::{self, Binary, Edge, Filter, Gate, Norm, Op, Pooling, Unary, Window, retired::Retired};
use rggml_cpu::{Executor, Graph, Isa, Settings, View};
use rggml_quant::Type::{self, F16, F32, I32};

const MB: usize = 1 << 20;
/// For an op that needs a few rows or one slab, and for one that multiplies tiles.
const SMALL: usize = 5 * MB;
const TILED: usize = 12 * MB;

/// A type and a shape, whose missing dimensions are 1.
type Spec<'a> = (Type, &'a [usize]);

/// Floats repeat with this period, which divides no size in use.
const PERIOD: usize = 61;

/// The float at a place in any tensor. It is exact in `f16`.
fn value(place: usize) -> f32 {
    (place % PERIOD * 7 % PERIOD) as f32 / 32.0 - 0.75
}

struct Tensor {
    memory: Vec<u32>,
    ty: Type,
    shape: [usize; 4],
}

impl Tensor {
    /// Integers are zero.
    fn new((ty, dims): Spec) -> Tensor {
        let shape = [0, 1, 2, 3].map(|dim| dims.get(dim).copied().unwrap_or(1));
        let words = (ty.row_bytes(shape[0]) * shape[1..].iter().product::<usize>()).div_ceil(4);
        // An even count of whole blocks, which is whole words.
        let values: Vec<f32> = (0..2 * PERIOD * ty.block_len()).map(value).collect();
        let mut pattern = vec![0u32; ty.row_bytes(values.len()) / 4];
        if !matches!(ty, I32 | Type::I64) {
            rggml_quant::quantize(ty, &values, bytemuck::cast_slice_mut(&mut pattern), None);
        }
        let mut memory = pattern.repeat(words.div_ceil(pattern.len()));
        memory.truncate(words);
        Tensor { memory, ty, shape }
    }

    fn view(&mut self) -> View {
        // SAFETY: `new` made room for the shape, and tests leave a tensor alone while its graph runs.
        unsafe { View::contiguous(self.memory.as_mut_ptr().cast(), self.ty, self.shape) }
    }

    /// The same memory with the first two dimensions swapped.
    fn transposed(&mut self) -> View {
        let view = self.view();
        let swapped = |[first, second, planes, batches]: [usize; 4]| [second, first, planes, batches];
        // SAFETY: the elements are the same.
        unsafe { View::new(view.data(), view.ty(), swapped(view.shape()), swapped(view.strides())) }
    }

    fn floats(&self) -> &[f32] {
        bytemuck::cast_slice(&self.memory)
    }
}

#[track_caller]
fn run(limit: usize, op: Op, sources: &[View], dst: View) {
    let (mut graph, mut executor) = (Graph::default(), Executor::new(Default::default()).unwrap());
    graph.push(op, dst, sources.iter().copied().map(Some)).unwrap();
    let settings = Settings::new(2, Isa::best());
    assert_eq!(executor.run(&mut graph, settings, &mut || false, None), Ok(()), "{op:?}");
    let bytes = executor.scratch().bytes();
    assert!(bytes <= limit, "{op:?} took {bytes} bytes of scratch for {sources:?}");
}

#[track_caller]
fn check(limit: usize, op: Op, sources: &[Spec], dst: Spec) -> Tensor {
    let result = |half: Type| {
        let typed = |&(ty, dims): &Spec| Tensor::new((if ty == F16 { half } else { ty }, dims));
        let (mut sources, mut dst) = (sources.iter().map(typed).collect::<Vec<_>>(), Tensor::new(dst));
        run(limit, op, &sources.iter_mut().map(Tensor::view).collect::<Vec<_>>(), dst.view());
        dst
    };
    let found = result(F16);
    if sources.iter().any(|&(ty, _)| ty == F16) {
        let expected = result(F32);
        let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-5 * b.abs().max(1.0);
        let agree = found.memory == expected.memory || found.floats().iter().zip(expected.floats()).all(is_close);
        assert!(agree, "{op:?} differs between F16 and F32");
    }
    found
}

/// Compares a spread of elements with a plain formula of their place. The sums of these values are exact in `f32`.
#[track_caller]
fn assert_elements(result: &Tensor, expected: impl Fn(usize) -> f32) {
    let floats = result.floats();
    for place in (0..floats.len()).step_by(997).chain([floats.len() - 1]) {
        assert_eq!(floats[place], expected(place), "at {place}");
    }
}

const ROWS: &[usize] = &[512, 500, 10];

#[test]
fn attention() {
    let op = Op::FlashAttention(ops::Attention { scale: 0.1, max_bias: 0.0, softcap: 0.0 });
    // Few queries on a long cache, many queries, and many sequences.
    for [tokens, heads, cells, batches] in [[8, 32, 65_536, 1], [5120, 8, 96, 1], [4, 32, 32, 640]] {
        let (queries, cache) = ([16, tokens, heads, batches], [16, cells, 8, batches]);
        let [mut queries, mut cache, mut mask, mut dst] =
            [(F32, &queries[..]), (F16, &cache), (F16, &[cells, tokens]), (F32, &[16, heads, tokens, batches])]
                .map(Tensor::new);
        let cache = cache.view();
        run(SMALL, op, &[queries.view(), cache, cache, mask.view()], dst.view());
    }
}

#[test]
fn products() {
    for weights in [Type::Q4_K, Type::BF16] {
        check(TILED, Op::MulMat, &[(weights, &[2048, 4]), (F16, &[2048, 5120])], (F32, &[4, 5120]));
    }
    let experts: [Spec; 3] = [(Type::Q4_0, &[512, 4, 32]), (F32, &[512, 1, 5120]), (I32, &[8, 5120])];
    check(TILED, Op::MulMatId, &experts, (F32, &[4, 8, 5120]));
    check(SMALL, Op::MulMat, &[(F32, &[8, 1]), (F32, &[8, 5120, 128])], (F32, &[1, 5120, 128]));
}

#[test]
fn layers_of_2023() {
    const CELLS: usize = 2000;
    let (rows, columns): (Spec, Spec) = ((F32, &[2, CELLS]), (F32, &[CELLS, 2]));
    // With keys of zero, a query gets the mean of the values up to its own cell.
    let [mut queries, mut values, mut dst] = [rows, columns, rows].map(Tensor::new);
    let mut keys = Tensor { ty: F32, ..Tensor::new((I32, rows.1)) };
    let [q, k, v] = [&mut queries, &mut keys, &mut values].map(Tensor::view);
    run(SMALL, Retired::Attention { causal: true }.into(), &[q, k, v], dst.view());
    for (place, found) in dst.floats().iter().enumerate().step_by(97) {
        let seen = place / 2 + 1;
        let mean = (0..seen).map(|cell| value(place % 2 * CELLS + cell)).sum::<f32>() / seen as f32;
        assert!((found - mean).abs() < 1e-5, "at {place}");
    }
    // And the gradient of a value is its share of each later query's.
    let mut gradients = Tensor::new((F32, &[6 * CELLS]));
    run(TILED, Retired::AttentionBack { causal: true }.into(), &[q, k, v, q], gradients.view());
    for (place, found) in gradients.floats()[4 * CELLS..].iter().enumerate().step_by(97) {
        let share = |token: usize| value(2 * token + place / CELLS) / (token + 1) as f32;
        assert!((found - (place % CELLS..CELLS).map(share).sum::<f32>()).abs() < 1e-4, "at {place}");
    }

    let tokens: Spec = (F32, &[1, 5 * PERIOD * 16]);
    let layers = [tokens, (F32, &[1, 2048]), (F32, &[2048]), (F32, &[2048, 1]), (F32, &[1])];
    let result = check(SMALL, Retired::FeedForward.into(), &layers, tokens);
    let first = result.floats();
    assert!(first.iter().enumerate().all(|(token, x)| (x - first[token % PERIOD]).abs() <= 1e-4 * x.abs()));
}

#[test]
fn rows() {
    let soft_max = Op::SoftMax(ops::SoftMax { scale: 1.0, max_bias: 0.0 });
    let group_norm = Op::GroupNorm { groups: 5, eps: 1e-5 };
    for op in [Op::Unary(Unary::Silu), Op::Norm { norm: Norm::Rms, eps: 1e-5 }, soft_max, group_norm, Op::CumulativeSum]
    {
        check(SMALL, op, &[(F16, ROWS)], (F32, ROWS));
    }
    for op in [Op::Binary(Binary::Mul), Op::Glu { gate: Gate::Plain(Unary::Silu), swapped: false }, Op::SiluBack] {
        check(SMALL, op, &[(F16, ROWS), (F16, ROWS)], (F32, ROWS));
    }
    check(SMALL, Op::AddId, &[(F32, &[512, 2]), (F16, &[512, 5000]), (I32, &[2])], (F32, &[512, 2]));
    let mut in_place = Tensor::new((F32, ROWS));
    let view = in_place.view();
    run(SMALL, group_norm, &[view], view);
}

#[test]
fn reductions() {
    check(SMALL, Op::Sum, &[(F16, ROWS)], (F32, &[]));
    check(SMALL, Op::SumRows, &[(F16, ROWS)], (F32, &[1, 500, 10]));
    check(SMALL, Op::RepeatBack, &[(F16, ROWS)], (F32, &[256, 5]));
    check(SMALL, Op::Argsort { descending: true }, &[(F32, ROWS)], (I32, &[4, 500, 10]));
    check(SMALL, Op::CrossEntropy, &[(F16, ROWS), (F16, ROWS)], (F32, &[]));
    let [mut a, mut b, mut count] = [(I32, ROWS), (I32, &[500, 512, 10]), (Type::I64, &[])].map(Tensor::new);
    a.memory.iter_mut().step_by(5).for_each(|x| *x = 1);
    run(SMALL, Op::CountEqual, &[a.view(), b.transposed()], count.view());
    assert_eq!(count.memory, [512 * 500 * 8, 0]);
}

#[test]
fn moves() {
    check(SMALL, Op::Copy, &[(F16, ROWS)], (Type::Q8_0, ROWS));
    check(SMALL, Op::Concat { dim: 1 }, &[(F16, ROWS), (F16, &[512, 1, 10])], (F32, &[512, 501, 10]));
    check(SMALL, Op::Pad { shift: [2, 1, 0, 0], edge: Edge::Reflect }, &[(F16, ROWS)], (F32, &[515, 502, 10]));
    check(SMALL, Op::GetRows, &[(F16, &[512, 5000]), (I32, &[5000])], (F32, &[512, 5000]));
    check(SMALL, Op::CutTiles, &[(F16, &[256, 100, 100])], (F32, &[256, 10, 10, 100]));
    check(SMALL, Op::JoinTiles { side: 10 }, &[(F16, &[256, 10, 10, 100])], (F32, &[256, 100, 100]));

    // Neither side can take the other's shape.
    let [mut src, mut dst] = [(F32, &[1000, 2560][..]), (F32, &[1600, 1600])].map(Tensor::new);
    run(SMALL, Op::Copy, &[src.transposed()], dst.transposed());
    assert_elements(&dst, |place| {
        let order = place % 1600 * 1600 + place / 1600;
        value(order % 2560 * 1000 + order / 2560)
    });
}

#[test]
fn images() {
    let (window, size) = (Window { rank: 2, stride: [2, 2, 1], ..Window::UNIT }, [2, 2]);
    let (image, smaller): (&[usize], &[usize]) = (&[64, 64, 320, 2], &[32, 32, 320, 2]);
    check(SMALL, Op::Im2Col(window), &[(F32, &[2, 2, 320]), (F16, image)], (F32, &[1280, 32, 32, 2]));
    check(SMALL, Op::Col2Im { window, size }, &[(F16, &[1280, 32, 32, 2])], (F32, image));
    check(SMALL, Op::DepthwiseConv(window), &[(F16, &[2, 2, 1, 320]), (F16, image)], (F32, smaller));
    check(SMALL, Op::Pool { pooling: Pooling::Max, window, size }, &[(F16, image)], (F32, smaller));
    check(SMALL, Op::PoolBack { pooling: Pooling::Max, window, size }, &[(F16, smaller), (F16, image)], (F32, image));
    check(SMALL, Op::Resize { filter: Filter::Linear, align_corners: false }, &[(F16, image)], (F32, smaller));
    let conv = Op::Conv { window, channels: 16 };
    check(TILED, conv, &[(F16, &[2, 2, 16, 4]), (F32, &[512, 512, 16])], (F32, &[256, 256, 4]));
}

#[test]
fn transposed_convolutions() {
    const TAPS: usize = 16;
    const STRIDE: usize = 8;
    let op = Op::TransposedConv(Window { rank: 1, stride: [STRIDE as i32, 1, 1], ..Window::UNIT });
    // A long signal, many short ones, and large kernels.
    for [positions, inputs, outputs, batches] in [[20_000, 4, 16, 1], [500, 4, 16, 40], [5, 640, 400, 1]] {
        let len = (positions - 1) * STRIDE + TAPS;
        let sources: [Spec; 2] = [(F16, &[TAPS, outputs, inputs]), (F32, &[positions, inputs, batches])];
        assert_elements(&check(TILED, op, &sources, (F32, &[len, outputs, batches])), |place| {
            let (x, output, batch) = (place % len, place / len % outputs, place / len / outputs);
            let taps = (x % STRIDE..TAPS.min(x + 1)).step_by(STRIDE).filter(|tap| (x - tap) / STRIDE < positions);
            let terms = taps.flat_map(|tap| (0..inputs).map(move |input| (tap, input))).map(|(tap, input)| {
                value((input * outputs + output) * TAPS + tap)
                    * value((batch * inputs + input) * positions + (x - tap) / STRIDE)
            });
            terms.sum()
        });
    }
}

#[test]
fn outer_products() {
    // Many terms, a wide result, a tall one, and planes that share a matrix.
    for [width, height, terms, planes] in
        [[600, 8, 6000, 1], [40_000, 3, 100, 1], [3, 40_000, 100, 1], [5, 600, 500, 12]]
    {
        let shared = planes / planes.min(3);
        let sources: [Spec; 2] = [(F16, &[width, terms, planes / shared]), (F32, &[height, terms, planes])];
        assert_elements(&check(TILED, Op::OuterProduct, &sources, (F32, &[width, height, planes])), |place| {
            let (x, y, plane) = (place % width, place / width % height, place / width / height);
            let term = |i| value((plane / shared * terms + i) * width + x) * value((plane * terms + i) * height + y);
            (0..terms).map(term).sum()
        });
    }
    check(TILED, Op::OuterProduct, &[(Type::Q8_0, &[1024, 4000]), (F32, &[4, 4000])], (F32, &[1024, 4]));
}

#[test]
fn key_indexing() {
    let [len, heads, tokens, keys] = [128, 2, 3, 40_000];
    let sources: [Spec; 4] =
        [(F32, &[len, heads, tokens]), (F16, &[len, 1, keys]), (F32, &[heads, tokens]), (F16, &[keys, tokens])];
    assert_elements(&check(TILED, Op::IndexKeys, &sources, (F32, &[keys, tokens])), |place| {
        let (key, token) = (place % keys, place / keys);
        let score = |row: usize| (0..len).map(|i| value(row * len + i) * value(key * len + i)).sum::<f32>();
        (token * heads..(token + 1) * heads).map(|row| score(row).max(0.0) * value(row)).sum::<f32>() + value(place)
    });
}

#[test]
fn streams_and_recurrences() {
    let (streams, merged): (Spec, Spec) = ((F16, &[128, 4, 5000]), (F32, &[128, 5000]));
    check(SMALL, Op::MergeStreams, &[streams, (F32, &[4, 5000])], merged);
    check(SMALL, Op::MergeGatedStreams { scale: 0.5 }, &[streams, streams], merged);
    check(SMALL, Op::SpreadStreams, &[merged, streams, (F32, &[4, 5000]), (F32, &[4, 4, 5000])], (F32, streams.1));

    let (tokens, gates, state): (Spec, Spec, Spec) = ((F32, &[8, 32, 5120]), (F32, &[1, 32, 5120]), (F32, &[8, 8, 32]));
    let out: Spec = (F32, &[256, 5128]);
    check(MB, Op::CausalConv, &[(F32, &[5123, 256]), (F32, &[4, 256])], (F32, &[256, 5120]));
    check(MB, Op::GatedLinearAttention { scale: 0.5 }, &[tokens, tokens, tokens, tokens, state], out);
    check(MB, Op::GatedDeltaNet { oldest_first: false }, &[tokens, tokens, tokens, gates, gates, state], out);

    // Heads of whole vectors get the tuned kernels.
    let (tokens, gates, state): (Spec, Spec, Spec) = ((F32, &[32, 8, 5120]), (F32, &[1, 8, 5120]), (F32, &[32, 32, 8]));
    let operands = [tokens, tokens, tokens, gates, gates, state];
    check(MB, Op::GatedDeltaNet { oldest_first: false }, &operands, (F32, &[256, 5152]));
}
