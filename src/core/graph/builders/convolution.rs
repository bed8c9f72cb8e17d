//! Convolutions, as single ops or as a matrix product over unfolded patches.

use super::node::Node;
use super::prelude::*;
use std::array;

params! {
    Im2col for Im2col | Im2colBack { window: Window<2>, is_2d: i32 }
    Im2col3d for Im2col3d { window: Window<3>, channels: i32 }
    Col2im1d for Col2im1d { stride: i32, channels: i32, padding: i32 }
    Conv2d for Conv2d | Conv2dDw { window: Window<2> }
    Conv3d for Conv3d { window: Window<3>, channels: i32, batches: i32, filters: i32 }
    ConvTranspose1d for ConvTranspose1d { window: Window<1> }
    ConvTranspose2d for ConvTranspose2d { stride: i32 }
}

/// How a kernel slides along each of `N` dimensions.
#[repr(C)]
#[derive(Clone, Copy, Debug, Zeroable)]
pub struct Window<const N: usize> {
    pub stride: [i32; N],
    pub padding: [i32; N],
    pub dilation: [i32; N],
}

// SAFETY: it holds only `i32`s, and so no padding.
unsafe impl<const N: usize> Pod for Window<N> {}

impl<const N: usize> Window<N> {
    /// Pads by half the kernel, so that a stride and dilation of 1 keep the size.
    pub fn half_padded(kernel: Tensor, stride: [i32; N], dilation: [i32; N]) -> Self {
        Window { stride, padding: array::from_fn(|dim| (kernel.dim(dim) / 2) as i32), dilation }
    }

    /// The places that the kernel takes along each dimension. Negative for a stride that is not positive.
    pub fn output(self, kernel: Tensor, input: Tensor) -> [i64; N] {
        array::from_fn(|dim| {
            let reach = i64::from(self.dilation[dim]) * (kernel.dim(dim) - 1) + 1;
            let slack = input.dim(dim) + 2 * i64::from(self.padding[dim]) - reach;
            if self.stride[dim] > 0 { slack / i64::from(self.stride[dim]) + 1 } else { -1 }
        })
    }
}

impl From<Window<1>> for Window<2> {
    fn from(Window { stride: [stride], padding: [padding], dilation: [dilation] }: Window<1>) -> Self {
        Window { stride: [stride, 0], padding: [padding, 0], dilation: [dilation, 0] }
    }
}

impl Node {
    pub fn needs_output(self, lengths: &[i64]) -> Node {
        self.needs(lengths.iter().all(|&len| len > 0), "positive strides, and an input that the kernel fits in")
    }
}

/// The type of the patches that `kernel` multiplies, in a full convolution of images or volumes or in another.
fn patch_type(kernel: Tensor, is_dense: bool) -> Type {
    match (cfg!(conv_f16_patches), kernel.ty()) {
        // No backend multiplies f16 by bf16.
        (true, Type::BF16) => Type::F32,
        (false, own) if is_dense => own,
        _ => Type::F16,
    }
}

impl Context {
    /// A row for each place of the kernel. With `is_2d` off, the window's second dimension is only recorded.
    pub fn im2col(self, kernel: Tensor, input: Tensor, window: Window<2>, is_2d: bool, ty: Type) -> Tensor {
        let ([width, height], [k0, k1, k2, _]) = (window.output(kernel, input), kernel.shape());
        let node = self.node(Op::Im2col, [kernel, input]).with(params::Im2col { window, is_2d: is_2d.into() });
        if is_2d {
            node.needs(input.dim(2) == k2, "a kernel with the input's channels")
                .needs_output(&[width, height])
                .result(ty, [k0 * k1 * k2, width, height, input.dim(3)])
        } else {
            node.needs(input.dim(1) == k1 && input.dim(3) == 1, "a batch of signals with the kernel's channels")
                .needs_output(&[width])
                .result(ty, [k0 * k1, width, input.dim(2), 1])
        }
    }

    pub fn im2col_back(self, grad: Tensor, kernel: Tensor, shape: Shape, window: Window<2>, is_2d: bool) -> Tensor {
        let node = self.gradient_node(Op::Im2colBack, [grad, kernel]);
        node.with(params::Im2col { window, is_2d: is_2d.into() }).result(Type::F32, shape)
    }

    pub fn im2col_3d(self, kernel: Tensor, input: Tensor, channels: i64, window: Window<3>, ty: Type) -> Tensor {
        let ([width, height, depth], [k0, k1, k2, _]) = (window.output(kernel, input), kernel.shape());
        self.node(Op::Im2col3d, [kernel, input])
            .needs((1..=i32::MAX.into()).contains(&channels), format_args!("a count of channels, not {channels}"))
            .needs_output(&[width, height, depth])
            .with(params::Im2col3d { window, channels: channels as i32 })
            .result(ty, [k0 * k1 * k2 * channels, width, height, depth * (input.dim(3) / channels)])
    }

    pub fn col2im_1d(self, columns: Tensor, stride: i32, channels: i32, padding: i32) -> Tensor {
        let kernel_len = columns.dim(0) / i64::from(channels.max(1));
        let len = (columns.dim(1) - 1) * i64::from(stride) + kernel_len - 2 * i64::from(padding);
        self.node(Op::Col2im1d, [columns])
            .needs_contiguous()
            .needs(columns.is_matrix() && matches!(columns.ty(), Type::F32 | Type::F16 | Type::BF16), "a float matrix")
            .needs(
                kernel_len > 0 && kernel_len * i64::from(channels) == columns.dim(0),
                format_args!("rows that split into {channels} channels"),
            )
            .needs(
                stride > 0 && padding >= 0 && len > 0,
                format_args!("a stride and padding that leave an output, not {stride} and {padding}"),
            )
            .with(params::Col2im1d { stride, channels, padding })
            .result(columns.ty(), [len, channels.into(), 1, 1])
    }

    /// Multiplies every patch by every filter. The result has a row for each filter.
    fn filter_patches(self, patches: Tensor, kernel: Tensor, filters: i64) -> Tensor {
        let patch_len = patches.dim(0);
        let patches = self.reshape(patches, [patch_len, patches.row_count(), 1, 1]);
        self.mul_mat(patches, self.reshape(kernel, [patch_len, filters, 1, 1]))
    }

    /// Swaps the two outer dimensions of `a`, taken as `shape`.
    fn batch_outermost(self, a: Tensor, shape: Shape) -> Tensor {
        let swapped = self.permute(self.reshape(a, shape), [0, 1, 3, 2]);
        self.cont(swapped, swapped.shape())
    }

    pub fn conv_1d(self, kernel: Tensor, input: Tensor, window: Window<1>) -> Tensor {
        let patches = self.im2col(kernel, input, window.into(), false, patch_type(kernel, false));
        let ([_, len, batches, _], filters) = (patches.shape(), kernel.dim(2));
        let product = self.filter_patches(patches, kernel, filters);
        // Older releases never move the batch outermost. Their graph is kept where that changes nothing.
        if !cfg!(conv_1d_batches) && (batches == 1 || filters == 1) {
            return self.reshape(product, [len, filters, batches, 1]);
        }
        let by_batch = self.permute(self.reshape(product, [len, batches, filters, 1]), [0, 2, 1, 3]);
        self.cont(by_batch, by_batch.shape())
    }

    pub fn conv_1d_depthwise(self, kernel: Tensor, input: Tensor, window: Window<1>) -> Tensor {
        let [k0, k1, k2, _] = kernel.shape();
        let filters = if cfg!(conv_1d_dw_any_length) { kernel } else { self.reshape(kernel, [k0, 1, k1, k2]) };
        let [len, channels, batches, _] = input.shape();
        let signals = self.reshape(input, [len, 1, channels * batches, 1]);
        let patches = self.im2col(filters, signals, window.into(), false, patch_type(kernel, false));
        let [patch_len, places, ..] = patches.shape();
        // Only the first operand of a product is broadcast, so the kernel goes first if a batch shares it.
        let product = match batches {
            1 => self.mul_mat(patches, kernel),
            _ => self.mul_mat(kernel, self.reshape(patches, [patch_len, places, channels, batches])),
        };
        self.reshape(product, [places, channels, batches, 1])
    }

    pub fn conv_2d(self, kernel: Tensor, input: Tensor, window: Window<2>) -> Tensor {
        let patches = self.im2col(kernel, input, window, true, patch_type(kernel, true));
        let ([_, width, height, batches], filters) = (patches.shape(), kernel.dim(3));
        self.batch_outermost(self.filter_patches(patches, kernel, filters), [width, height, batches, filters])
    }

    pub fn conv_2d_depthwise(self, kernel: Tensor, input: Tensor, window: Window<2>) -> Tensor {
        let one_channel = |x: Tensor| self.reshape(x, [x.dim(0), x.dim(1), 1, x.dim(2) * x.dim(3)]);
        let filters = one_channel(kernel);
        let patches = self.im2col(filters, one_channel(input), window, true, patch_type(kernel, false));
        let ([patch_len, width, height, _], [.., channels, batches]) = (patches.shape(), input.shape());
        let patches = self.reshape(patches, [patch_len, width * height, channels, batches]);
        let filters = self.reshape(filters, [patch_len, 1, filters.dim(3), 1]);
        self.reshape(self.mul_mat(filters, patches), [width, height, channels, batches])
    }

    #[cfg(conv_3d_patches)]
    pub fn conv_3d(self, kernel: Tensor, input: Tensor, channels: i64, window: Window<3>) -> Tensor {
        let patches = self.im2col_3d(kernel, input, channels, window, patch_type(kernel, true));
        let [width, height, depth] = window.output(kernel, input);
        let (filters, batches) = (kernel.dim(3) / channels, input.dim(3) / channels);
        let product = self.filter_patches(patches, kernel, filters);
        let volumes = self.batch_outermost(product, [width * height, depth, batches, filters]);
        self.reshape(volumes, [width, height, depth, filters * batches])
    }

    pub fn conv_2d_direct(self, kernel: Tensor, input: Tensor, window: Window<2>) -> Tensor {
        let [width, height] = window.output(kernel, input);
        self.node(Op::Conv2d, [kernel, input])
            .needs(kernel.dim(2) == input.dim(2), "a kernel with the input's channels")
            .with(params::Conv2d { window })
            .result(input.ty(), [width, height, kernel.dim(3), input.dim(3)])
    }

    /// The result has its channels innermost in memory if the input does.
    pub fn conv_2d_depthwise_direct(self, kernel: Tensor, input: Tensor, window: Window<2>) -> Tensor {
        let ([width, height], [.., channels, batches]) = (window.output(kernel, input), input.shape());
        let result = self
            .node(Op::Conv2dDw, [kernel, input])
            .needs(kernel.shape()[2..] == [1, channels], "a filter for each channel")
            .needs(!(input.has_contiguous_channels() && input.ty().is_quantized()), "channels that are not quantised")
            .with(params::Conv2d { window })
            .result(input.ty(), [width, height, channels, batches]);
        if input.has_contiguous_channels() {
            let [element, .., image] = result.strides();
            let pixel = element * channels as usize;
            result.set_strides([pixel, pixel * width as usize, element, image]);
        }
        result
    }

    /// `counts` are of input channels, batches and filters.
    pub fn conv_3d_direct(self, kernel: Tensor, input: Tensor, window: Window<3>, counts: [i32; 3]) -> Tensor {
        let ([width, height, depth], [channels, batches, filters]) =
            (window.output(kernel, input), counts.map(i64::from));
        self.node(Op::Conv3d, [kernel, input])
            .needs(
                kernel.dim(3) == channels * filters && input.dim(3) == channels * batches,
                format_args!("{filters} filters and {batches} inputs of {channels} channels"),
            )
            .with(params::Conv3d { window, channels: counts[0], batches: counts[1], filters: counts[2] })
            .result(Type::F32, [width, height, depth, filters * batches])
    }

    pub fn conv_transpose_1d(self, kernel: Tensor, input: Tensor, window: Window<1>) -> Tensor {
        let len = (input.dim(0) - 1) * i64::from(window.stride[0]) + kernel.dim(0);
        self.node(Op::ConvTranspose1d, [kernel, input])
            .needs(
                input.is_matrix() && kernel.shape()[2..] == [input.dim(1), 1],
                "one signal with the kernel's channels",
            )
            .needs(window.padding == [0] && window.dilation == [1], "a padding of 0 and a dilation of 1")
            .with(params::ConvTranspose1d { window })
            .result(Type::F32, [len, kernel.dim(1), 1, 1])
    }

    pub fn conv_transpose_2d(self, kernel: Tensor, input: Tensor, stride: i32) -> Tensor {
        let len = |dim| (input.dim(dim) - 1) * i64::from(stride) + kernel.dim(dim);
        self.node(Op::ConvTranspose2d, [kernel, input])
            .needs(kernel.dim(3) == input.dim(2), "a kernel with the input's channels")
            .with(params::ConvTranspose2d { stride })
            .result(Type::F32, [len(0), len(1), kernel.dim(2), input.dim(3)])
    }
}
