// Has the C library convolve in f32, as we do. Its ggml_conv_2d rounds the pixels and the filters to f16, and its direct
// convolution of f32 filters does not.

void *wsp_ggml_conv_2d_direct(void *ctx, void *filters, void *image, int s0, int s1, int p0, int p1, int d0, int d1);

void *wsp_ggml_conv_2d(void *ctx, void *filters, void *image, int s0, int s1, int p0, int p1, int d0, int d1) {
    return wsp_ggml_conv_2d_direct(ctx, filters, image, s0, s1, p0, p1, d0, d1);
}
