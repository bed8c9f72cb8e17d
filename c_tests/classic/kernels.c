// Each op's graph and result, against the C library's.

#include "classic.h"
#include "isa.h"

#define CASE(tolerance, ...)                            \
    do {                                                \
        SAME(OP(__VA_ARGS__));                          \
        AGREE(tolerance, note_result(OP(__VA_ARGS__))); \
    } while (0)
#define WITH_INPLACE(tolerance, function, ...) \
    CASE(tolerance, function, __VA_ARGS__);    \
    CASE(tolerance, function##_inplace, __VA_ARGS__)

// A parameter, so that the graphs show which ops pass a gradient on.
#define X param(R(8, 5, 3))

static void twice(int n, float *dst, const float *a) {
    for (int i = 0; i < n; i++) dst[i] = 2 * a[i];
}

static void difference(int n, float *dst, const float *a, const float *b) {
    for (int i = 0; i < n; i++) dst[i] = a[i] - b[i];
}

static void negate(tensor *dst, const tensor *a) {
    for (int i = 0; i < ggml_nelements(dst); i++) ggml_set_f32_1d(dst, i, -ggml_get_f32_1d(a, i));
}

static void multiply(tensor *dst, const tensor *a, const tensor *b) {
    for (int i = 0; i < ggml_nelements(dst); i++)
        ggml_set_f32_1d(dst, i, ggml_get_f32_1d(a, i) * ggml_get_f32_1d(b, i));
}

static void share_of_three(tensor *dst, const tensor *a, const tensor *b, const tensor *c, int ith, int nth,
                           void *data) {
    CHECK(!data);
    for (int i = ith; i < ggml_nelements(dst); i += nth) {
        ggml_set_f32_1d(dst, i, ggml_get_f32_1d(a, i) + ggml_get_f32_1d(b, i) * ggml_get_f32_1d(c, i));
    }
}

static void elements(void) {
    WITH_INPLACE(0, ggml_dup, X);
    WITH_INPLACE(0, ggml_add, X, R(8, 5, 3));
    WITH_INPLACE(0, ggml_add, R(8, 5, 3), R(8));
    WITH_INPLACE(0, ggml_add1, X, R(1));
    WITH_INPLACE(0, ggml_sub, X, R(8, 5, 3));
    WITH_INPLACE(0, ggml_mul, R(8, 5, 3), R(8, 5));
    WITH_INPLACE(TIGHT, ggml_div, R(8, 5), POSITIVE(8, 5));
    CASE(1e-3, ggml_add_cast, param(H(32, 5)), R(32, 5), GGML_TYPE_F16);
    CASE(TIGHT, ggml_add_cast, RANDOM(GGML_TYPE_Q4_0, 32, 5), R(32, 5), GGML_TYPE_F32);
    WITH_INPLACE(0, ggml_sqr, X);
    WITH_INPLACE(TIGHT, ggml_sqrt, POSITIVE(8, 5));
    WITH_INPLACE(TIGHT, ggml_log, POSITIVE(8, 5));
    WITH_INPLACE(0, ggml_abs, X);
    WITH_INPLACE(0, ggml_sgn, X);
    WITH_INPLACE(0, ggml_neg, X);
    WITH_INPLACE(0, ggml_step, X);
    WITH_INPLACE(0, ggml_relu, X);
    WITH_INPLACE(TIGHT, ggml_tanh, X);
    WITH_INPLACE(TIGHT, ggml_elu, X);
    WITH_INPLACE(TABLED, ggml_gelu, X);
    WITH_INPLACE(TABLED, ggml_gelu_quick, X);
    WITH_INPLACE(TABLED, ggml_silu, X);
    WITH_INPLACE(0, ggml_unary, X, GGML_UNARY_OP_NEG);
    CASE(TABLED, ggml_silu_back, X, R(8, 5, 3));
    CASE(TIGHT, ggml_leaky, X);
    CASE(TIGHT, ggml_leaky_relu, X, 0.3f, false);
    CASE(TIGHT, ggml_leaky_relu, X, 0.3f, true);
    CASE(0, ggml_clamp, R(8, 5), -0.2f, 0.4f);
    CASE(0, ggml_neg, SCALE(ggml_scale, X, 0.3f));
    CASE(0, ggml_neg, SCALE(ggml_scale_inplace, X, 0.3f));
    CASE(0, ggml_map_unary_f32, X, twice);
    CASE(0, ggml_map_binary_inplace_f32, X, R(8, 5, 3), difference);
    CASE(0, ggml_map_custom1_inplace_f32, X, negate);
    CASE(0, ggml_map_custom2_f32, X, R(8, 5, 3), multiply);
    WITH_INPLACE(0, ggml_map_custom3, X, R(8, 5, 3), R(8, 5, 3), share_of_three, GGML_N_TASKS_MAX, NULL);
}

static void rows(void) {
    CASE(SUMMED, ggml_sum, param(POSITIVE(8, 5, 3)));
    CASE(SUMMED, ggml_sum_rows, X);
    CASE(SUMMED, ggml_mean, R(8, 5, 3));
    CASE(0, ggml_argmax, R(8, 5));
    CASE(0, ggml_argsort, X, UNLESS_STAGED_CONVOLUTIONS(GGML_SORT_DESC) IF_STAGED_CONVOLUTIONS(0));
    CASE(0, ggml_top_k, R(8, 5), 3);
    WITH_INPLACE(SUMMED, ggml_norm, R(40, 5), 1e-5f);
    WITH_INPLACE(SUMMED, ggml_rms_norm, X, 1e-5f);
    WITH_INPLACE(SUMMED, ggml_group_norm, R(4, 5, 6, 2), 3);
    CASE(SUMMED, ggml_rms_norm_back, X, R(8, 5, 3), 1e-5f);
    WITH_INPLACE(TABLED, ggml_soft_max, X);
    CASE(TABLED, ggml_soft_max_ext, X, NULL, 0.4f);
    CASE(TABLED, ggml_soft_max_ext, R(8, 6, 3), R(8, 3), 0.4f);
    WITH_INPLACE(SUMMED, ggml_soft_max_back, X, R(8, 5, 3));
    CASE(SUMMED, ggml_cross_entropy_loss, X, POSITIVE(8, 5, 3));
    CASE(SUMMED, ggml_cross_entropy_loss_back, X, POSITIVE(8, 5, 3), R(1));
}

static void moves(void) {
    CASE(0, ggml_cpy, X, H(120));
    CASE(0, ggml_cpy_inplace, R(8, 5), H(8, 5));
    CASE(0, ggml_cast, R(8, 5), GGML_TYPE_F16);
    CASE(0, ggml_cont, OP(ggml_transpose, X));
    CASE(0, ggml_cont_inplace, X);
    CASE(0, ggml_cont_1d, OP(ggml_transpose, R(8, 5)), 40);
    CASE(0, ggml_cont_2d, R(8, 5), 10, 4);
    CASE(0, ggml_cont_3d, R(8, 5), 2, 4, 5);
    CASE(0, ggml_cont_4d, OP(ggml_permute, R(8, 5, 3, 2), 2, 0, 3, 1), 4, 2, 15, 2);
    CASE(0, ggml_reshape, X, R(10, 12, 1));
    CASE(0, ggml_reshape_1d, X, 120);
    CASE(0, ggml_reshape_3d, X, 60, 2, 1);
    CASE(0, ggml_view_1d, X, 7, 12);
    CASE(0, ggml_view_2d, X, 4, 3, 64, 8);
    CASE(0, ggml_view_4d, X, 4, 2, 2, 1, 32, 160, 480, 8);
    WITH_INPLACE(0, ggml_acc, X, R(4, 2), 64, 160, 480, 8);
    WITH_INPLACE(0, ggml_set, X, R(4, 2), 64, 160, 480, 8);
    WITH_INPLACE(0, ggml_set_1d, X, R(4), 8);
    CASE(0, ggml_set_2d, X, R(4, 2), 64, 8);
    CASE(0, ggml_repeat, X, R(16, 5, 6, 1));
    CASE(SUMMED, ggml_repeat_back, X, R(4, 5));
    CASE(0, ggml_repeat_back, R(4, 5), R(4, 5));
    CASE(0, ggml_concat, X, R(8, 5, 2));
    CASE(0, ggml_get_rows, RANDOM(GGML_TYPE_Q5_1, 32, 9), BELOW(9, 4));
    CASE(TIGHT, ggml_get_rows_back, R(8, 4), BELOW(3, 4), R(8, 3));
    CASE(0, ggml_diag, R(5));
    WITH_INPLACE(0, ggml_diag_mask_inf, X, 2);
    WITH_INPLACE(0, ggml_diag_mask_zero, X, 2);
    CASE(0, ggml_pad, R(8, 5, 3), 1, 2, 1, 0);
    EACH(int, factor, 2, 3, 7) CASE(0, ggml_upscale, R(11, 5, 3), factor);
}

static tensor *counting(int count) {
    tensor *t = SHAPED(GGML_TYPE_I32, count);
    for (int i = 0; i < count; i++) ggml_set_i32_1d(t, i, i);
    return t;
}

// The libraries round activations in different ways, so the C one is given the weights as floats, and is exact.
static tensor *exact(tensor *t) { return on_oracle ? OP(ggml_get_rows, t, counting(t->ne[1])) : t; }

static void products(void) {
    CASE(SUMMED, ggml_mul_mat, X, R(8, 7, 6));
    CASE(1e-3, ggml_mul_mat, H(64, 9), R(64, 7));
    EACH(enum ggml_type, type, GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_Q5_0, GGML_TYPE_Q5_1, GGML_TYPE_Q8_0,
         GGML_TYPE_Q2_K, GGML_TYPE_Q3_K, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K) {
        EACH(int, tokens, 1, 19) {
            SAME(OP(ggml_mul_mat, RANDOM(type, 256, 9), R(256, tokens)));
            AGREE(EIGHT_BITS, note_result(OP(ggml_mul_mat, exact(RANDOM(type, 256, 9)), R(256, tokens))));
        }
    }
    CASE(SUMMED, ggml_out_prod, X, R(7, 5, 3));
    CASE(SUMMED, ggml_mul_mat_id, (tensor *[]){R(8, 5), R(8, 5), R(8, 5)}, 3, BELOW(3, 2, 11), 1, R(8, 11));
    CASE(TABLED, ggml_flash_ff, H(32, 5), H(32, 64), R(64), H(64, 32), R(32));
    for (int masked = 0; masked < 2; masked++) {
        CASE(TABLED, ggml_flash_attn, param(R(16, 5, 6, 2)), R(16, 9, 2, 2), R(9, 16, 2, 2), masked);
        CASE(TABLED, ggml_flash_attn, H(32, 40, 2), H(32, 64, 2), H(64, 32, 2), masked);
        // The C library loses the second batch's gradients if heads share keys.
        CASE(TABLED, ggml_flash_attn_back, R(16, 5, 6), R(16, 9, 2), R(9, 16, 2), R(16, 5, 6), masked);
        CASE(TABLED, ggml_flash_attn_back, R(16, 5, 2, 2), R(16, 9, 2, 2), R(9, 16, 2, 2), R(16, 5, 2, 2), masked);
    }
    EACH(int, heads, 4, 6) CASE(TIGHT, ggml_alibi, R(8, 5, heads), 3, heads, 8.0f);
}

// Turns a tensor of shape [16, 3, 5] in the halves of its rows. The C library scales those frequencies twice, so it
// is given the same pairs as neighbours.
static tensor *scaled_halves(float extrapolation) {
    tensor *x = R(16, 3, 5), *positions = BELOW(30, 5);
    if (on_oracle) x = OP(ggml_cont_3d, OP(ggml_transpose, OP(ggml_reshape_3d, x, 8, 2, 15)), 16, 3, 5);
    x = OP(ggml_rope_custom, x, positions, 16, on_oracle ? 0 : 2, 0, 512, 9e3f, 0.5f, extrapolation, 1.1f, 32.0f, 1.5f);
    return on_oracle ? OP(ggml_cont, OP(ggml_transpose, OP(ggml_reshape_3d, x, 2, 8, 15))) : x;
}

static void rotations(void) {
#define TURNED param(R(16, 3, 5, 2)), BELOW(30, 5)
    EACH(int, mode, 0, 2)
        EACH(int, dims, 8, 16) {
            WITH_INPLACE(SUMMED, ggml_rope, TURNED, dims, mode, 0);
            EACH(float, ext, 0, 0.7f) {
                WITH_INPLACE(SUMMED, ggml_rope_custom, TURNED, dims, mode, 0, 512, 9e3f, mode ? 1 : 0.5f, ext, 1.1f,
                             32.0f, 1.5f);
#ifndef RGGML_HAS_SHORT_ROPE_BACK
                CASE(SUMMED, ggml_rope_back, TURNED, dims, mode, 0, 512, 9e3f, mode ? 1 : 0.5f, ext, 1.1f, 32.0f, 1.5f,
                     0.0f, false);
#endif
            }
            IF_SHORT_ROPE_BACK(CASE(SUMMED, ggml_rope_back, TURNED, dims, mode, 0, 9e3f, mode ? 1 : 0.5f, 0.0f, false));
        }
    EACH(float, ext, 0, 0.7f) AGREE(SUMMED, note_result(scaled_halves(ext)));
    CASE(1e-3, ggml_rope, H(16, 3, 5), BELOW(30, 5), 16, 2, 0);
    WITH_INPLACE(SUMMED, ggml_rope, TURNED, 8, 4, 12);
    for (int down = 0; down < 2; down++) {
        CASE(SUMMED, ggml_rope_xpos_inplace, TURNED, 16, 64.0f, down);
        CASE(SUMMED, ggml_rope_back, TURNED, 16, 0, 0, UNLESS_SHORT_ROPE_BACK(0, ) 1e4f, 1.0f,
             UNLESS_SHORT_ROPE_BACK(0.0f, 1.0f, 0.0f, 0.0f, ) 64.0f, down);
    }
}

// The C library mixes up the filters of a batch, so it is given one image at a time.
static void note_batch(bool is_2d) {
    tensor *filters = is_2d ? H(3, 2, 4, 5) : H(3, 4, 5), *batch = is_2d ? R(7, 6, 4, 3) : R(7, 4, 3);
    for (int image = 0; image < (on_oracle ? 3 : 1); image++) {
        tensor *x = on_oracle ? OP(ggml_view_3d, batch, 7, batch->ne[1], is_2d ? 4 : 1, batch->nb[1], batch->nb[2],
                                   image * batch->nb[2 + is_2d])
                              : batch;
        note_result(is_2d ? OP(ggml_conv_2d, filters, x, 1, 2, 2, 1, 2, 1) : OP(ggml_conv_1d, filters, x, 1, 0, 1));
    }
}

static void images(void) {
    CASE(SUMMED, ggml_conv_1d, H(3, 4, 5), R(21, 4), 2, 1, 2);
    CASE(SUMMED, ggml_conv_1d_ph, H(3, 4, 5), R(21, 4), 1, 1);
    CASE(SUMMED, ggml_conv_2d, H(3, 2, 4, 5), R(11, 9, 4, 1), 1, 2, 2, 1, 2, 1);
    CASE(SUMMED, ggml_conv_2d_sk_p0, H(3, 3, 4, 5), R(12, 9, 4));
    CASE(SUMMED, ggml_conv_2d_s1_ph, H(3, 3, 4, 5), R(12, 9, 4));
    // With as many filters as places, the first release finds the second image's patches.
    IF_STAGED_CONVOLUTIONS(CASE(SUMMED, ggml_conv_1d, H(3, 4, 5), R(7, 4, 2), 1, 0, 1));
    for (int is_2d = 0; is_2d < 2; is_2d++) AGREE(SUMMED, note_batch(is_2d));
    CASE(0, ggml_im2col, H(3, 2, 4, 5), R(11, 9, 4, 2), 1, 2, 2, 1, 2, 1, true);
    CASE(0, ggml_im2col, H(3, 4, 5), R(21, 4, 2), 2, 0, 1, 0, 1, 0, false);
    CASE(SUMMED, ggml_conv_transpose_1d, R(3, 5, 4), R(9, 4), 2, 0, 1);
    CASE(SUMMED, ggml_conv_transpose_2d_p0, H(3, 2, 5, 4), R(6, 5, 4), 2);
    EACH(enum ggml_op_pool, pool, GGML_OP_POOL_MAX, GGML_OP_POOL_AVG) {
        CASE(TIGHT, ggml_pool_1d, R(12, 5), pool, 3, 3, 0);
        CASE(TIGHT, ggml_pool_2d, R(12, 6, 2), pool, 3, 2, 3, 2, 0.0f, 0.0f);
    }
    CASE(0, ggml_win_part, R(4, 7, 5), 3);
    CASE(0, ggml_win_unpart, R(4, 3, 3, 6), 7, 5, 3);
    CASE(0, ggml_get_rel_pos, H(4, 5), 3, 3);
    WITH_INPLACE(TIGHT, ggml_add_rel_pos, R(9, 4, 2), R(3, 2, 2, 2), R(3, 2, 2, 2));
}

int main(void) {
    elements();
    rows();
    moves();
    products();
    rotations();
    images();
    return conclude();
}
