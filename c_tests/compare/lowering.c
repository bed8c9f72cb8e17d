// The ops whose operands or parameters differ between releases compute what each release's C library does.
#include "kernels.h"
#include "rggml.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static tensor *unit(int n0, int n1, int n2, int n3) { return ranged(F32, n0, n1, n2, n3, 0.1f, 0.9f); }

static void shapes(void) {
    SAME(0, ggml_pad(ctx, f32(5, 3, 2, 1), 2, 1, 0, 1));
    SAME(0, ggml_upscale(ctx, f32(5, 3, 2, 1), 2 IF_SCALE_MODES(, GGML_SCALE_MODE_NEAREST)));
    SAME(SUMMED, ggml_upscale_ext(ctx, f32(5, 3, 2, 1), 9, 7, 2, 1 IF_SCALE_MODES(, GGML_SCALE_MODE_BILINEAR)));
    SAME(0, ggml_set_rows(ctx, f16(8, 7, 1, 1), f32(8, 3, 1, 1), distinct(GGML_TYPE_I64, 3, 7)));
    SAME(0, ggml_cont(ctx, ggml_top_k(ctx, f32(9, 3, 1, 1), 1)));
    SAME(SUMMED, ggml_timestep_embedding(ctx, f32(3, 1, 1, 1), 8, 100));
    SAME(HALF, ggml_conv_1d(ctx, f16(3, 4, 5, 1), f32(11, 4, 2, 1), 2, 1, 1));
    SAME(HALF, ggml_conv_1d_dw_ph(ctx, f16(3, 1, 4, 1), f32(11, 4, 1, 1), 1, 1));
    SAME(HALF, ggml_conv_2d(ctx, f32(3, 2, 4, 5), f32(7, 6, 4, 2), 1, 2, 1, 0, 1, 1));
    SAME(SUMMED, ggml_conv_2d_dw_direct(ctx, f32(3, 2, 1, 5), f32(11, 7, 5, 2), 1, 2, 3, 1, 2, 1));
    SAME(SUMMED, ggml_gelu_erf(ctx, f32(37, 3, 1, 1)));
}

static void gradients(void) {
    SAME(SUMMED, ggml_silu_back(ctx, f32(37, 3, 1, 1), f32(37, 3, 1, 1)));
    SAME(SUMMED, ggml_rms_norm_back(ctx, f32(37, 3, 1, 1), f32(37, 3, 1, 1), 1e-5f));
    SAME(SUMMED, ggml_soft_max_back(ctx, f32(37, 3, 1, 1), unit(37, 3, 1, 1)));
    SAME(SUMMED, ggml_rope_back(ctx, f32(8, 2, 3, 1), indices(3, 1, 9), NULL, 8, 0, 0, 1e4f, 1, 0, 1, 0, 0));
    int64_t image[4] = {9, 7, 2, 2};
#ifdef RGGML_HAS_GRADIENT_FIRST
    SAME(SUMMED, ggml_cross_entropy_loss_back(ctx, f32(1, 1, 1, 1), f32(7, 3, 1, 1), unit(7, 3, 1, 1)));
    SAME(TIGHT, ggml_im2col_back(ctx, f32(12, 5, 6, 2), f32(3, 2, 2, 1), image, 2, 1, 1, 0, 1, 1, true));
#else
    SAME(SUMMED, ggml_cross_entropy_loss_back(ctx, f32(7, 3, 1, 1), unit(7, 3, 1, 1), f32(1, 1, 1, 1)));
    SAME(TIGHT, ggml_im2col_back(ctx, f32(3, 2, 2, 1), f32(12, 5, 6, 2), image, 2, 1, 1, 0, 1, 1, true));
#endif
}

#define DELTA_INPUTS                                                                                           \
    f32(19, 4, 3, 2), ranged(F32, 19, 4, 3, 2, -0.3f, 0.3f), f32(19, 4, 3, 2), ranged(F32, 1, 4, 3, 2, -1, 0), \
        unit(1, 4, 3, 2)

static void recurrent(void) {
#ifndef RGGML_HAS_SSM_SCAN_HEADS
    SAME(SUMMED, ggml_ssm_scan(ctx, f32(19, 4, 2, 1), f32(4, 5, 2, 1), f32(4, 5, 2, 1), ranged(F32, 19, 4, 1, 1, -2, 0),
                               gapped(F32, 19, 5, 2, 1), gapped(F32, 19, 5, 2, 1)));
#endif
#ifndef RGGML_HAS_WKV6_PACKED_HEADS
    SAME(SUMMED, ggml_rwkv_wkv6(ctx, f32(19, 1, 2, 6), f32(1, 19, 2, 6), f32(1, 19, 2, 6), f32(19, 2, 1, 1),
                                unit(1, 19, 2, 6), f32(19 * 19 * 2, 2, 1, 1)));
#endif
#ifndef RGGML_HAS_DELTA_NET_SNAPSHOTS
    SAME(SUMMED, ggml_gated_delta_net(ctx, DELTA_INPUTS, f32(19 * 19 * 4, 1, 2, 1)));
    // Nothing in the headers says whether the C library can keep earlier states, but this one can.
    if (strcmp(rggml_abi(), "llama.cpp-b9222") == 0) {
        SAME(SUMMED, ggml_gated_delta_net(ctx, DELTA_INPUTS, f32(19 * 19 * 4, 3, 2, 1)));
    }
#endif
    SAME(SUMMED, ggml_dsv4_hc_pre_gated(ctx, f32(19, 4, 3, 1), f32(19, 4, 3, 1), 0.25f));
    IF_GATED_STREAM_MERGE(
        SAME(SUMMED, ggml_dsv4_hc_post(ctx, f32(19, 3, 1, 1), f32(19, 4, 3, 1), f32(4, 3, 1, 1), NULL)));
}

static void sparse_attention(void) {
    SAME(SUMMED, ggml_swiglu_clamp(ctx, f32(37, 3, 1, 1), f32(37, 3, 1, 1), 0.5f));
    EACH(type, F32, F16) {
        SAME(0, ggml_top_k_mask(ctx, typed(type, 21, 1, 2, 1), ranged(I32, 4, 3, 2, 2, -3, 25), NULL, NULL, NULL));
        SAME(0, ggml_top_k_mask(ctx, typed(type, 21, 4, 1, 1), ranged(I32, 3, 4, 1, 1, -1, 8), causal(F32, 6, 4),
                                ranged(I32, 3, 6, 1, 1, -2, 23), ranged(I32, 2, 4, 1, 1, -2, 23)));
    }
}

#ifdef RGGML_HAS_MAP_F32
static void doubled(int n, float *dst, const float *a) {
    for (int i = 0; i < n; i++) dst[i] = 2 * a[i] + n;
}

static void difference(int n, float *dst, const float *a, const float *b) {
    for (int i = 0; i < n; i++) dst[i] = a[i] - b[i];
}

static void of_one(tensor *dst, const tensor *a) { doubled(ggml_nelements(dst), dst->data, a->data); }
static void of_two(tensor *dst, const tensor *a, const tensor *b) {
    difference(ggml_nelements(dst), dst->data, a->data, b->data);
}

static void of_three(tensor *dst, const tensor *a, const tensor *b, const tensor *c) {
    of_two(dst, a, b);
    of_two(dst, c, dst);
}

static void mapped(void) {
    SAME(0, ggml_map_unary_f32(ctx, f32(7, 3, 2, 1), doubled));
    SAME(0, ggml_map_binary_inplace_f32(ctx, f32(7, 3, 2, 1), f32(7, 3, 2, 1), difference));
    SAME(0, ggml_map_custom1_inplace_f32(ctx, f32(7, 3, 1, 1), of_one));
    SAME(0, ggml_map_custom2_f32(ctx, f32(7, 3, 1, 1), f32(7, 3, 1, 1), of_two));
    // The C library passes the second operand for the third, so there two calls do the same.
    tensor *a, *b, *c;
    SAME(0, (a = f32(7, 3, 1, 1), b = f32(7, 3, 1, 1), c = f32(7, 3, 1, 1),
             side == OURS ? ggml_map_custom3_f32(ctx, a, b, c, of_three)
                          : ggml_map_custom2_f32(ctx, c, ggml_map_custom2_f32(ctx, a, b, of_two), of_two)));
}
#endif

int main(void) {
    // Older releases fill their table of half-precision floats here.
    ORACLE(ggml_free)(ORACLE(ggml_init)((struct ggml_init_params){0}));
    shapes();
    gradients();
    recurrent();
    sparse_attention();
    IF_MAP_F32(mapped());
    return mismatches > 0;
}
