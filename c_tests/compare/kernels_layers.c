// Convolutions, pooling, resizing, recurrent layers and optimisers, against the C library.
#include "kernels.h"

static tensor *unit(int n0, int n1, int n2, int n3) { return ranged(F32, n0, n1, n2, n3, 0.1f, 0.9f); }

// The C library rounds pixels to the filters' F16, and we do not. These lose nothing by that.
static tensor *pixels(int n0, int n1, int n2, int n3) { return ggml_cast(ctx, f16(n0, n1, n2, n3), F32); }

static void convolutions(void) {
    EACH(type, F32, F16) {
        EACH(stride, 1, 2) {
            SAME(0, ggml_im2col(ctx, f16(3, 5, 1, 1), f32(41, 5, 2, 1), stride, 0, 1, 0, 2, 0, false, type));
            SAME(0, ggml_im2col(ctx, f16(3, 2, 3, 1), f32(11, 7, 3, 2), stride, 3, 2, 1, 1, 2, true, type));
            SAME(0, ggml_im2col_3d(ctx, f16(3, 2, 2, 3), f32(7, 5, 4, 6), 3, stride, 1, 2, 1, 0, 1, 1, 2, 1, type));
            SAME(SUMMED, ggml_conv_2d_direct(ctx, typed(type, 3, 2, 5, 7), pixels(11, 9, 5, 2), stride, 2, 2, 1, 1, 2));
            SAME(SUMMED, ggml_conv_3d_direct(ctx, typed(type, 3, 2, 2, 6), pixels(7, 5, 4, 4), stride, 1, 2, 1, 0, 1, 1,
                                             2, 1, 2, 2, 3));
            SAME(SUMMED, ggml_conv_2d_dw_direct(ctx, typed(type, 3, 2, 1, 5), f32(11, 7, 5, 2), stride, 2, 3, 1, 2, 1));
            SAME(SUMMED, ggml_conv_transpose_1d(ctx, typed(type, 3, 4, 5, 1), f32(9, 5, 1, 1), stride, 0, 1));
            SAME(SUMMED, ggml_conv_transpose_2d_p0(ctx, typed(type, 3, 2, 4, 5), f32(7, 6, 5, 1), stride));
            SAME(type == F16 ? HALF : TIGHT, ggml_col2im_1d(ctx, typed(type, 12, 9, 1, 1), stride, 3, 1));
        }
    }
    // More patches than are held at once.
    SAME(SUMMED, ggml_conv_2d_direct(ctx, f32(8, 8, 16, 2), f32(54, 54, 16, 1), 1, 1, 0, 0, 1, 1));
    int64_t image[4] = {9, 7, 2, 2};
    SAME(TIGHT, ggml_im2col_back(ctx, f32(12, 5, 6, 2), f32(3, 2, 2, 1), image, 2, 1, 1, 0, 1, 1, true));
}

static void pooling_and_resizing(void) {
    EACH(op, GGML_OP_POOL_MAX, GGML_OP_POOL_AVG) {
        SAME(TIGHT, ggml_pool_1d(ctx, f32(20, 3, 2, 1), op, 3, 2, 1));
        SAME(TIGHT, ggml_pool_2d(ctx, f16(11, 9, 3, 2), op, 3, 2, 2, 1, 1, 1));
        SAME(TIGHT, ggml_pool_2d_back(ctx, f32(6, 10, 3, 2), f32(11, 9, 3, 2), op, 3, 2, 2, 1, 1, 1));
    }
    EACH(mode, GGML_SCALE_MODE_NEAREST, GGML_SCALE_MODE_BILINEAR, GGML_SCALE_MODE_BICUBIC,
         GGML_SCALE_MODE_BILINEAR | GGML_SCALE_FLAG_ANTIALIAS) {
        EACH(corners, 0, GGML_SCALE_FLAG_ALIGN_CORNERS) {
            SAME(SUMMED, ggml_interpolate(ctx, turned(F32, 5, 13, 2, 1), 12, 4, 3, 2, mode | corners));
        }
    }
}

static tensor *scan(int rates) {
    tensor *state = f32(19, rates == 1 ? 3 : 1, 4, 3), *x = f32(rates == 1 ? 3 : 1, 4, 5, 2), *dt = f32(4, 5, 2, 1);
    tensor *a = ranged(F32, rates, 4, 1, 1, -2, 0), *b = f32(19, 2, 5, 2), *c = f32(19, 2, 5, 2);
#ifdef RGGML_HAS_SSM_SCAN_SNAPSHOTS
    return ggml_ssm_scan(ctx, state, x, dt, a, b, c, indices(2, 1, 3), rates == 1 ? 3 : 1);
#else
    return ggml_ssm_scan(ctx, state, x, dt, a, b, c, indices(2, 1, 3));
#endif
}

static void recurrent(void) {
    SAME(SUMMED, ggml_ssm_conv(ctx, f32(8, 19, 2, 1), f32(4, 19, 1, 1)));
    EACH(rates, 1, 19) {
        SAME(SUMMED, scan(rates));
    }
    SAME(SUMMED, ggml_rwkv_wkv6(ctx, f32(19, 2, 6, 1), f32(19, 2, 6, 1), f32(19, 2, 6, 1), f32(19, 2, 1, 1),
                                unit(19, 2, 6, 1), f32(19 * 19 * 2, 2, 1, 1)));
    SAME(SUMMED, ggml_gated_linear_attn(ctx, f32(19, 2, 6, 1), f32(19, 2, 6, 1), f32(19, 2, 6, 1), unit(19, 2, 6, 1),
                                        f32(19 * 19 * 2, 2, 1, 1), 0.3f));
    // The C library's kernel takes only whole multiples of its vectors.
    SAME(SUMMED, ggml_rwkv_wkv7(ctx, f32(64, 2, 4, 1), unit(64, 2, 4, 1), f32(64, 2, 4, 1), f32(64, 2, 4, 1),
                                f32(64, 2, 4, 1), ranged(F32, 64, 2, 4, 1, -0.1f, 0.1f), f32(64 * 64 * 2, 2, 1, 1)));
    EACH(gates, 1, 19) {
        EACH(kept, 1, 3) {
            SAME(SUMMED, ggml_gated_delta_net(ctx, f32(19, 2, 3, 2), ranged(F32, 19, 2, 3, 2, -0.3f, 0.3f),
                                              gapped(F32, 19, 4, 3, 2), ranged(F32, gates, 4, 3, 2, -1, 0),
                                              unit(1, 4, 3, 2), f32(19, 19, 4, 2), kept));
        }
    }
}

static void others(void) {
    SAME(SUMMED, ggml_dsv4_hc_comb(ctx, f32(24, 3, 1, 1), f32(3, 1, 1, 1), f32(24, 1, 1, 1), 1e-6f, 4));
    SAME(SUMMED, ggml_dsv4_hc_pre(ctx, f32(19, 4, 3, 1), f32(4, 3, 1, 1)));
    SAME(SUMMED, ggml_dsv4_hc_post(ctx, f32(19, 3, 1, 1), f32(19, 4, 3, 1), f32(4, 3, 1, 1), f32(4, 4, 3, 1)));
    EACH(type, F32, F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_IQ4_NL) {
        // Few heads and many, which different kernels multiply.
        EACH(heads, 3, 32) {
            SAME(SUMMED, ggml_lightning_indexer(ctx, f32(64, heads, 4, 2), typed(type, 64, 1, 77, 2),
                                                f32(heads, 4, 1, 2), causal(F16, 77, 4)));
        }
    }
    SAME(SUMMED, ggml_solve_tri(ctx, ranged(F32, 7, 7, 2, 1, 0.5f, 1), f32(19, 7, 2, 1), true, true, false));
    tensor *weights;
    SAME(TIGHT, (weights = f32(37, 3, 1, 1), ggml_set_param(weights),
                 ggml_opt_step_sgd(ctx, weights, f32(37, 3, 1, 1), unit(2, 1, 1, 1))));
    SAME(TIGHT,
         (weights = f32(37, 3, 1, 1), ggml_set_param(weights),
          ggml_opt_step_adamw(ctx, weights, f32(37, 3, 1, 1), f32(37, 3, 1, 1), unit(37, 3, 1, 1), unit(7, 1, 1, 1))));
}

int main(void) {
    convolutions();
    pooling_and_resizing();
    recurrent();
    others();
    return mismatches > 0;
}
