//! The tuned ops against plain ones, at sizes that leave every vector, tile and block unfinished.

use super::*;
use crate::Isa;
use crate::testing::{Tensor, assert_close, assert_matches_reference, run};
use rggml_quant::Type::{F16, F32, I32};

/// An op from a source to a result.
type Kernel<'a> = &'a dyn Fn(&Work, &View, &View) -> Result;

/// The sizes of an image and a kernel, and the stride, padding and dilation, each along x and y.
const WINDOWS: &[[[usize; 2]; 5]] = &[
    [[19, 7], [1, 1], [1, 1], [0, 0], [1, 1]],
    [[19, 7], [1, 1], [2, 1], [1, 0], [1, 1]],
    [[21, 6], [3, 3], [1, 1], [1, 1], [1, 1]],
    [[33, 9], [5, 3], [2, 2], [2, 1], [1, 1]],
    [[40, 11], [3, 2], [3, 2], [7, 3], [2, 3]],
    [[32, 20], [2, 4], [4, 4], [0, 0], [1, 1]],
    [[3, 30], [7, 2], [1, 1], [3, 0], [1, 1]],
    [[301, 1], [7, 1], [1, 1], [3, 0], [1, 1]],
    [[2, 1], [3, 1], [1, 1], [1, 0], [1, 1]],
];

/// A window, and the grid of its positions.
fn window_of([image, kernel, stride, padding, dilation]: [[usize; 2]; 5]) -> (Window, [usize; 2]) {
    let axes = |[x, y]: [usize; 2], z: i32| [x as i32, y as i32, z];
    let grid = [0, 1].map(|i| (image[i] + 2 * padding[i] - (kernel[i] - 1) * dilation[i] - 1) / stride[i] + 1);
    (Window { rank: 2, stride: axes(stride, 1), padding: axes(padding, 0), dilation: axes(dilation, 1) }, grid)
}

fn shape([x, y]: [usize; 2], channels: usize, batches: usize) -> [usize; 4] {
    [x, y, channels, batches]
}

fn check_conv(case: [[usize; 2]; 5], channels: usize, outputs: usize, batches: usize) {
    let ((window, grid), image) = (window_of(case), Tensor::random(F32, shape(case[0], channels, batches), 1));
    let kernels = Tensor::random(if batches == 1 { F32 } else { F16 }, shape(case[1], channels, outputs), 2);
    assert_matches_reference(&format!("{case:?}"), shape(grid, outputs, batches), 1e-5, |work, dst| {
        conv::conv(work, window, channels, kernels.view(), image.view(), dst).unwrap()
    });
}

#[test]
fn convolution() {
    WINDOWS.iter().for_each(|&case| check_conv(case, 3, 7, 2));
    // Several blocks, which end within a channel; then several chunks.
    check_conv([[11, 5], [3, 3], [1, 1], [1, 1], [1, 1]], 47, 5, 1);
    check_conv(WINDOWS[0], 5, 101, 1);
}

#[test]
fn unfolding_and_folding() {
    for &case in WINDOWS {
        let ((window, grid), channels) = (window_of(case), if case[1] == [3, 3] { 31 } else { 3 });
        let (image, kernel) = (Tensor::random(F32, shape(case[0], channels, 2), 1), shape(case[1], channels, 1));
        let patches = [kernel.iter().product(), grid[0], grid[1], 2];
        let unfold = |work: &Work, dst: &View| {
            conv::im2col(work, window, Tensor::garbage(F16, kernel).view(), image.view(), dst).unwrap()
        };
        assert_matches_reference(&format!("{case:?}"), patches, 0.0, unfold);

        // Folding is the transpose of unfolding, so it can move to the other side of a dot product.
        let (unfolded, other) = (Tensor::garbage(F32, patches), Tensor::random(F32, patches, 3));
        let folded = Tensor::garbage(F32, image.view().shape());
        run(Isa::best(), 2, false, |work| {
            unfold(work, unfolded.view());
            conv::col2im(work, window, case[1], other.view(), folded.view()).unwrap();
        });
        let dot =
            |a: &Tensor, b: &Tensor| a.values().iter().zip(b.values()).map(|(&a, b)| f64::from(a * b)).sum::<f64>();
        assert!((dot(&unfolded, &other) - dot(&image, &folded)).abs() < 1e-4, "{case:?}");
    }
}

#[test]
fn depthwise_convolution_of_planes() {
    // Several tiles along either axis, and a window that reaches too far for them.
    let large = [
        [[9001, 1], [4, 1], [2, 1], [2, 0], [1, 1]],
        [[261, 35], [2, 3], [1, 1], [1, 1], [1, 1]],
        [[9, 9], [3, 3], [1, 1], [200, 200], [200, 200]],
    ];
    for &case in WINDOWS.iter().chain(&large) {
        let ((window, grid), image) = (window_of(case), Tensor::random(F32, shape(case[0], 2, 2), 1));
        let kernels = Tensor::random(F16, shape(case[1], 1, 2), 2);
        assert_matches_reference(&format!("{case:?}"), shape(grid, 2, 2), 1e-6, |work, dst| {
            depthwise::depthwise_conv(work, window, kernels.view(), image.view(), dst).unwrap()
        });
    }
}

#[test]
fn depthwise_convolution_with_dense_channels() {
    for (&case, channels) in WINDOWS.iter().zip([67, 3, 19].into_iter().cycle()) {
        let ((window, grid), [width, height]) = (window_of(case), case[0]);
        let image = Tensor::random(F32, [channels, width, height, 2], 1).permuted([1, 2, 0, 3]);
        let kernels = Tensor::random(F32, [channels, 1, case[1][0], case[1][1]], 2).permuted([2, 3, 1, 0]);
        assert_matches_reference(&format!("{case:?}"), [channels, grid[0], grid[1], 2], 1e-6, |work, dst| {
            depthwise::depthwise_conv(work, window, kernels.view(), image.view(), &dst.permuted([1, 2, 0, 3])).unwrap()
        });
    }
}

#[test]
fn a_convolution_may_overwrite_its_image() {
    for case in [WINDOWS[0], WINDOWS[2], WINDOWS[7]] {
        let (window, size) = (window_of(case).0, shape(case[0], 5, 2));
        let (full, single) =
            (Tensor::random(F16, shape(case[1], 5, 5), 2), Tensor::random(F16, shape(case[1], 1, 5), 2));
        let convolutions: [Kernel; 2] =
            [&|work, src, dst| conv::conv(work, window, 5, full.view(), src, dst), &|work, src, dst| {
                depthwise::depthwise_conv(work, window, single.view(), src, dst)
            }];
        for convolve in convolutions {
            let (image, apart) = (Tensor::random(F32, size, 1), Tensor::garbage(F32, size));
            for dst in [&apart, &image] {
                run(Isa::best(), 2, false, |work| convolve(work, image.view(), dst.view())).unwrap();
            }
            assert_eq!(image.values(), apart.values(), "{case:?}");
        }
    }
}

#[test]
fn transposing_copies() {
    for (from, to, size) in [(F32, F32, [131, 73, 2, 1]), (F16, F32, [9, 64, 1, 2]), (F32, F16, [70, 69, 1, 1])] {
        let src = Tensor::from_fn(from, size, |[x, y, z, w]| ((x + 131 * y + 7 * (z + w)) % 2039) as f32);
        let src = src.permuted([1, 0, 2, 3]);
        for isa in Isa::available() {
            let dst = Tensor::garbage(to, src.view().shape());
            run(isa, 3, false, |work| copy(work, src.view(), dst.view())).unwrap();
            assert_eq!(dst.values(), src.values(), "{size:?} on {isa:?}");
        }
    }
}

#[test]
fn the_top_of_a_row_is_the_start_of_its_order() {
    const SPECIAL: [f32; 5] = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let short = [(3, 1), (10, 10), (16, 1), (16, 5), (17, 5), (37, 2)];
    for (len, wanted) in short.into_iter().chain([(1003, 1), (1003, 9), (1003, 40), (2100, 128), (1003, 400)]) {
        let src = Tensor::from_fn(F32, [len, 3, 1, 1], |[i, row, ..]| match row {
            0 => i as f32,
            1 => (i * 7919 % 101) as f32 - 50.0,
            _ => SPECIAL[i * i % 7 % 5],
        });
        for (isa, descending) in Isa::available().flat_map(|isa| [(isa, false), (isa, true)]) {
            let (all, top) = (Tensor::garbage(I32, [len, 3, 1, 1]), Tensor::garbage(I32, [wanted, 3, 1, 1]));
            run(isa, 1, true, |work| sort::argsort(work, descending, src.view(), all.view())).unwrap();
            run(isa, 1, false, |work| sort::argsort(work, descending, src.view(), top.view())).unwrap();
            assert_eq!(top.values(), all.cropped([wanted, 3, 1, 1]).values(), "{wanted} of {len} on {isa:?}");
        }
    }
}

#[test]
fn arithmetic_on_short_rows_with_gaps() {
    let shape = [37, 130, 3, 2];
    let with_gaps = |seed| Tensor::random(F32, [40, 131, 3, 2], seed).cropped(shape);
    let others = [shape, [37, 1, 3, 1], [1, 130, 1, 2], [37, 65, 1, 1], [1; 4]];
    for (isa, other) in Isa::available().flat_map(|isa| others.map(|other| (isa, other))) {
        let (a, b, apart) = (with_gaps(1), Tensor::random(F32, other, 2), with_gaps(3));
        let values = b.values();
        let place = |at: [usize; 4]| (0..4).rev().fold(0, |place, dim| place * other[dim] + at[dim] % other[dim]);
        let repeated = Tensor::from_fn(F32, shape, |at| values[place(at)]).values();
        let expected = Vec::from_iter(a.values().iter().zip(repeated).map(|(a, b)| a - b));
        for dst in [&apart, &a] {
            run(isa, 3, false, |work| binary::binary(work, Binary::Sub, a.view(), b.view(), dst.view())).unwrap();
            assert!(dst.values() == expected, "{other:?} on {isa:?}");
        }
    }
}

#[test]
fn hadamard_transform() {
    for len in [2, 8, 16, 128] {
        let sign = |[i, j, ..]: [usize; 4]| if (i & j).count_ones() % 2 == 0 { 1.0 } else { -1.0 };
        let matrix = Tensor::from_fn(F32, [len, len, 1, 1], |index| sign(index) / (len as f32).sqrt());
        let src = Tensor::random(F32, [len, 3, 1, 1], 1);
        assert_matches_reference(&format!("{len}"), [len, 3, 1, 1], 1e-6, |work, dst| {
            linear::hadamard(work, matrix.view(), src.view(), dst).unwrap()
        });
    }
}

/// A row's last vector overlaps the one before it, which must neither count twice nor be changed twice.
#[test]
fn rows_of_every_length_in_place_and_apart() {
    type Formula<'a> = &'a dyn Fn(&[f32], usize) -> f32;
    for half in 1..40 {
        let (len, position) = (2 * half + 1, Tensor::from_fn(F32, [1; 4], |_| f32::from_bits(3)));
        // SAFETY: the two types have one size.
        let position = unsafe { View::contiguous(position.view().data(), I32, [1; 4]) };
        let turn = |mode| Rope {
            mode,
            dims: 2 * half,
            offset: 1,
            frequency_base: 100.0,
            frequency_scale: 1.0,
            magnitude: 1.0,
            extrapolation: 0.0,
            ramp: [0.0, 1.0],
            backwards: false,
        };
        let turned = |x: &[f32], i: usize, pair: usize, partner: usize| {
            let (sin, cos) = (3.0 * 100f32.powf(-(pair as f32) / half as f32)).sin_cos();
            x[i] * cos + x[partner] * if partner > i { -sin } else { sin }
        };
        let gelu = |x: f32| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044715 * x * x * x)).tanh());
        let soft_max = SoftMax { scale: 2.0, max_bias: 0.0 };
        let cases: [(Kernel, Formula); 6] = [
            (&|work, src, dst| binary::binary(work, Binary::Add, src, src, dst), &|x, i| 2.0 * x[i]),
            (&|work, src, dst| unary::glu(work, Gate::Plain(Unary::Gelu), false, src, Some(src), dst), &|x, i| {
                gelu(x[i]) * x[i]
            }),
            (&|work, src, dst| norm::norm(work, Norm::L2, 0.0, src, dst), &|x, i| {
                x[i] / x.iter().map(|x| x * x).sum::<f32>().sqrt()
            }),
            (&|work, src, dst| softmax::soft_max(work, soft_max, src, None, None, dst), &|x, i| {
                (2.0 * x[i]).exp() / x.iter().map(|x| (2.0 * x).exp()).sum::<f32>()
            }),
            (&|work, src, dst| rope::rope(work, &turn(RopeMode::Halves), src, &position, None, dst), &|x, i| {
                if i == 0 { x[0] } else { turned(x, i, (i - 1) % half, (i - 1 + half) % (2 * half) + 1) }
            }),
            (&|work, src, dst| rope::rope(work, &turn(RopeMode::Neighbours), src, &position, None, dst), &|x, i| {
                if i == 0 { x[0] } else { turned(x, i, (i - 1) / 2, ((i - 1) ^ 1) + 1) }
            }),
        ];
        for (isa, (number, (kernel, formula))) in
            Isa::available().flat_map(|isa| cases.iter().enumerate().map(move |case| (isa, case)))
        {
            let (src, apart) = (Tensor::random(F32, [len, 1, 1, 1], 1), Tensor::garbage(F32, [len, 1, 1, 1]));
            let values = src.values();
            let expected = Vec::from_iter((0..len).map(|i| formula(&values, i)));
            for dst in [&apart, &src] {
                run(isa, 1, false, |work| kernel(work, src.view(), dst.view())).unwrap();
                assert_close(&format!("case {number} of {len} on {isa:?}"), &dst.values(), &expected, 2e-5);
            }
        }
    }
}

#[test]
fn the_last_largest_element_is_found_anywhere() {
    for (isa, len) in Isa::available().flat_map(|isa| [3, 32, 77, 139, 523].map(|len| (isa, len))) {
        let (nan, least) = (f32::NAN, f32::NEG_INFINITY);
        for [max, other] in [[0.0, -1.0], [f32::INFINITY, 5.0], [least; 2], [-3.0, nan], [least, nan], [nan; 2]] {
            let src = Tensor::from_fn(
                F32,
                [len, len, 1, 1],
                |[i, row, ..]| if i == row || i == row / 2 { max } else { other },
            );
            let dst = Tensor::garbage(I32, [len, 1, 1, 1]);
            run(isa, 1, false, |work| reduce::argmax(work, src.view(), dst.view())).unwrap();
            let expected = (0..len).map(|row| match max {
                _ if max.is_nan() => 0.0,
                _ if max == other => (len - 1) as f32,
                _ => row as f32,
            });
            assert_eq!(dst.values(), Vec::from_iter(expected), "{max} in {len} on {isa:?}");
        }
    }
}
