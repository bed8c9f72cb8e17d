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

#ifdef RGGML_HAS_OPTIONAL_IDS
// Some of them, or with a `limit` of 0 all, are -1.
static tensor *optional(int n0, int n1, int limit) {
    tensor *ids = indices(n0, n1, limit + 1);
    for (int i = 0; i < n0 * n1; i++) ((int32_t *)ids->data)[i]--;
    return ids;
}

static void skipped_experts(void) {
    EACH(limit, 0, 3)
        EACH(tokens, 1, 40) {
            SAME(0, ggml_add_id(ctx, f32(19, 2, tokens, 1), f32(19, 3, 1, 1), optional(2, tokens, limit)));
            // What follows the product must see the zeros.
            SAME(SUMMED, ggml_sigmoid(ctx, ggml_mul_mat_id(ctx, f32(32, 5, 3, 1), f32(32, 1, tokens, 1),
                                                           optional(2, tokens, limit))));
        }
}

enum listing { IN_ORDER, SCATTERED, NONE_AT_ALL };
enum { CACHE_ROWS = 1499, TOKENS = 5, BATCHES = 2 };

// Attention over `cells` rows of the cache for each batch, of which the last few are padding.
static tensor *over_rows(enum ggml_type type, int cells, enum listing listing, float max_bias) {
    tensor *rows = indices(cells, BATCHES, CACHE_ROWS), *mask = f16(cells, TOKENS, 1, BATCHES);
    for (int i = 0; i < cells * BATCHES; i++) {
        const int cell = i % cells, batch = i / cells;
        int32_t *row = (int32_t *)rows->data + i;
        if (listing == IN_ORDER) *row = 7 * batch + cell;
        if (cell >= cells - 3 * batch || (listing == SCATTERED && cell == 2) || (listing == NONE_AT_ALL && batch)) {
            *row = -1;
            for (int token = 0; token < TOKENS; token++) ggml_set_f32_nd(mask, cell, token, 0, batch, -INFINITY);
        }
    }
    tensor *k = typed(type, 64, CACHE_ROWS, 3, 1), *v = typed(type, 32, CACHE_ROWS, 3, 1);
    tensor *result = ggml_flash_attn_ext_rows(ctx, f32(64, TOKENS, 6, BATCHES), k, v, mask, rows, 0.2f, max_bias, 0);
    ggml_flash_attn_ext_add_sinks(result, f32(6, 1, 1, 1));
    return result;
}

static void listed_rows(void) {
    // The long lists are copied a head at a time.
    EACH(cells, 21, 1400)
        EACH(listing, IN_ORDER, SCATTERED, NONE_AT_ALL)
            EACH(max_bias, 0, 8) {
                SAME(SUMMED, over_rows(F32, cells, listing, max_bias));
            }
}

#ifndef LACKS_ggml_flash_attn_ext_add_indexed_bias
static tensor *biased(tensor *attention) {
    const int tokens = attention->ne[2] * attention->ne[3];
    tensor *table = f32(11, attention->ne[1], tokens, 1);
    ggml_flash_attn_ext_add_indexed_bias(attention, table, indices(attention->src[3]->ne[0], tokens, 11));
    return attention;
}

static tensor *counts(int first, int second) {
    tensor *t = indices(2, 1, 1);
    memcpy(t->data, (int32_t[]){first, second}, ggml_nbytes(t));
    return t;
}

static void biases_and_replays(void) {
    EACH(listing, IN_ORDER, SCATTERED) SAME(SUMMED, biased(over_rows(F32, 1400, listing, 0)));
    // These biases take two slabs.
    SAME(SUMMED, biased(ggml_flash_attn_ext(ctx, f32(16, 50, 8, 2), f32(16, 700, 2, 2), f32(16, 700, 2, 2),
                                            f16(700, 50, 1, 2), 0.2f, 8, 0)));
    // The tuned kernels take the first length, and the plain ones the second.
    EACH(len, 32, 19)
        EACH(gates, 1, len)
            EACH(keep, 0, 1)
                EACH(count, 0, 2) {
                    SAME(SUMMED, ggml_gated_delta_net_ext(
                                     ctx, f32(len, 2, 3, 2), ranged(F32, len, 2, 3, 2, -0.3f, 0.3f), f32(len, 4, 3, 2),
                                     ranged(F32, gates, 4, 3, 2, -1, 0), unit(1, 4, 3, 2), f32(len, len, 4, 2),
                                     ranged(F32, len, 2, 5, 2, -0.3f, 0.3f), gapped(F32, len, 4, 5, 2),
                                     ranged(F32, gates, 4, 10, 2, -0.5f, 0.3f), counts(count, 5), keep));
                }
}
#endif

static void newer_ops(void) {
    skipped_experts();
    listed_rows();
    SAME(TIGHT, ggml_scale(ctx, ggml_permute(ctx, gapped(F32, 7, 3, 2, 2), 0, 2, 1, 3), 0.3f));
    SAME(0, ggml_cont(ctx, ggml_view_2d(ctx, f32(16, 1, 1, 1), 8, 9, 4, 0)));
    SAME(0, ggml_cast(ctx, ranged(F32, 37, 3, 1, 1, -500, 500), GGML_TYPE_F8_E4M3));
    SAME(0, ggml_cast(ctx, turned(GGML_TYPE_F8_E4M3, 37, 3, 1, 1), F16));
    EACH(tokens, 1, 40) SAME(SUMMED, ggml_mul_mat(ctx, typed(GGML_TYPE_F8_E4M3, 67, 9, 1, 1), f32(67, tokens, 1, 1)));
    SAME(SUMMED, ggml_sigmoid_back(ctx, f32(37, 3, 1, 1), ranged(F32, 37, 3, 1, 1, -9, 9)));
    SAME(0, ggml_sleep(ctx, f32(7, 3, 1, 1), 50));
    IF_HALF_TRIANGLES(SAME(0, ggml_tri(ctx, typed(BF16, 7, 7, 2, 1), GGML_TRI_TYPE_LOWER)));
    IF_SET_ROWS_BF16(SAME(0, ggml_set_rows(ctx, f16(8, 7, 1, 1), typed(BF16, 8, 3, 1, 1), distinct(I32, 3, 7))));
    IF_ROPE_TRUNCATE(EACH(truncate, 0, 1) SAME(
        SUMMED, ggml_rope_set_truncate(ggml_rope_ext(ctx, f32(64, 2, 3, 1), indices(3, 1, 30), NULL, 64,
                                                     GGML_ROPE_TYPE_NEOX, 4096, 1e4f, 0.25f, 1, 1, 32, 1),
                                       truncate)));
#ifndef LACKS_ggml_flash_attn_ext_add_indexed_bias
    biases_and_replays();
#endif
}
#endif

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
    IF_OPTIONAL_IDS(newer_ops());
    IF_MAP_F32(mapped());
    return mismatches > 0;
}
