// Every op builder leaves the tensors that the C library's does.

#include "rggml.h"
#include "same_graph.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define SAME_OP(...) SAME(OP(__VA_ARGS__))
#define BOTH_PLACEMENTS(function, ...)            \
    do {                                          \
        SAME_OP(function, __VA_ARGS__);           \
        SAME_OP(function##_inplace, __VA_ARGS__); \
    } while (0)

static tensor *x, *y;

static tensor *plain(void) { return named(F(8, 5, 3, 2), "plain"); }

// A view with gaps between its rows and an offset, of which any view is a view of a view.
static tensor *strided(void) {
    tensor *whole = named(F(12, 5, 3, 2), "whole");
    return OP(ggml_view_4d, whole, 8, 5, 3, 2, whole->nb[1], whole->nb[2], whole->nb[3], 8);
}

static void elementwise(void) {
    BOTH_PLACEMENTS(ggml_dup, strided());
    BOTH_PLACEMENTS(ggml_sqr, strided());
    BOTH_PLACEMENTS(ggml_sqrt, strided());
    BOTH_PLACEMENTS(ggml_log, strided());
    BOTH_PLACEMENTS(ggml_sin, strided());
    BOTH_PLACEMENTS(ggml_cos, strided());
    BOTH_PLACEMENTS(ggml_exp, strided());
    BOTH_PLACEMENTS(ggml_expm1, strided());
    BOTH_PLACEMENTS(ggml_softplus, strided());
    BOTH_PLACEMENTS(ggml_abs, strided());
    BOTH_PLACEMENTS(ggml_sgn, strided());
    BOTH_PLACEMENTS(ggml_neg, strided());
    BOTH_PLACEMENTS(ggml_step, strided());
    BOTH_PLACEMENTS(ggml_tanh, strided());
    BOTH_PLACEMENTS(ggml_elu, strided());
    BOTH_PLACEMENTS(ggml_relu, strided());
    BOTH_PLACEMENTS(ggml_sigmoid, strided());
    BOTH_PLACEMENTS(ggml_gelu, strided());
    BOTH_PLACEMENTS(ggml_gelu_erf, strided());
    BOTH_PLACEMENTS(ggml_gelu_quick, strided());
    BOTH_PLACEMENTS(ggml_silu, strided());
    BOTH_PLACEMENTS(ggml_floor, strided());
    BOTH_PLACEMENTS(ggml_ceil, strided());
    BOTH_PLACEMENTS(ggml_round, strided());
    BOTH_PLACEMENTS(ggml_trunc, strided());
    BOTH_PLACEMENTS(ggml_add, strided(), F(4, 1, 3));
    BOTH_PLACEMENTS(ggml_sub, strided(), F(4, 1, 3));
    BOTH_PLACEMENTS(ggml_mul, strided(), F(4, 1, 3));
    BOTH_PLACEMENTS(ggml_div, strided(), F(4, 1, 3));
    SAME_OP(ggml_add, F(8, 0), F(8, 0));
    SAME_OP(ggml_add_cast, NEW(Q4_0, 64, 4), F(64, 2), GGML_TYPE_F16);
    SAME_OP(ggml_add_id, F(8, 2, 5), F(8, 7), NEW(I32, 2, 5));
    BOTH_PLACEMENTS(ggml_add1, strided(), F(1));
    BOTH_PLACEMENTS(ggml_scale, strided(), 0.3f);
    IF_SCALE_ANY_ROWS(BOTH_PLACEMENTS(ggml_scale, OP(ggml_permute, plain(), 0, 2, 1, 3), 0.3f));
    BOTH_PLACEMENTS(ggml_scale_bias, strided(), 0.3f, -2.0f);
    BOTH_PLACEMENTS(ggml_fill, F(8, 3), 1.5f);
    IF_CONV_F16_PATCHES(SAME_OP(ggml_fill, NEW(F16, 8, 3), 1.5f));
    BOTH_PLACEMENTS(ggml_clamp, strided(), -1.0f, 2.0f);
    for (int function = 0; function < GGML_UNARY_OP_COUNT; function++) BOTH_PLACEMENTS(ggml_unary, plain(), function);
    for (int in_place = 0; in_place < 2; in_place++) SAME_OP(ggml_leaky_relu, plain(), 0.1f, in_place);
    SAME_OP(ggml_hardswish, plain());
    SAME_OP(ggml_hardsigmoid, plain());
    SAME_OP(ggml_silu_back, plain(), strided());
    SAME_OP(ggml_xielu, plain(), 0.8f, 25.0f, 0.5f, -1e-6f);
    SAME_OP(ggml_xielu, plain(), -9.0f, -17.0f, 0.0f, -1e-6f);
    SAME_OP(ggml_sigmoid_back, plain(), strided());
    SAME_OP(ggml_sleep, strided(), 25);
    SAME_OP(ggml_arange, 0.5f, 10.0f, 0.7f);
}

#define GATED(function)                                \
    do {                                               \
        SAME_OP(function, strided());                  \
        SAME_OP(function##_swapped, NEW(F16, 7, 3));   \
        SAME_OP(function##_split, plain(), strided()); \
    } while (0)

static void gated_units(void) {
    GATED(ggml_reglu);
    GATED(ggml_geglu);
    GATED(ggml_swiglu);
    GATED(ggml_geglu_erf);
    GATED(ggml_geglu_quick);
    for (int function = 0; function < GGML_GLU_OP_COUNT; function++) {
        SAME_OP(ggml_glu, plain(), function, function % 2);
        SAME_OP(ggml_glu_split, plain(), plain(), function);
    }
    SAME_OP(ggml_swiglu_oai, plain(), strided(), 1.702f, 7.0f);
    SAME_OP(ggml_swiglu_oai, plain(), NULL, 1.702f, 7.0f);
    SAME_OP(ggml_swiglu_clamp, plain(), strided(), 7.0f);
}

static void rows(void) {
    SAME_OP(ggml_sum, NEW(F16, 8, 3));
    SAME_OP(ggml_sum_rows, strided());
    SAME_OP(ggml_cumsum, strided());
    SAME_OP(ggml_mean, NEW(F16, 8, 5, 3, 2));
    SAME_OP(ggml_argmax, F(8, 5));
    SAME_OP(ggml_count_equal, NEW(I32, 8, 5), NEW(I32, 8, 5));
    BOTH_PLACEMENTS(ggml_norm, strided(), 1e-5f);
    BOTH_PLACEMENTS(ggml_rms_norm, strided(), 1e-5f);
    BOTH_PLACEMENTS(ggml_l2_norm, strided(), 1e-5f);
    BOTH_PLACEMENTS(ggml_group_norm, strided(), 3, 1e-5f);
    SAME_OP(ggml_rms_norm_back, plain(), strided(), 1e-5f);
    SAME_OP(ggml_argsort, strided(), GGML_SORT_ORDER_DESC);
    SAME_OP(ggml_argsort_top_k, plain(), 3);
    SAME_OP(ggml_top_k, plain(), 3);
}

static void matrices(void) {
    SAME_OP(ggml_mul_mat, NEW(Q4_K, 256, 7, 2), F(256, 5, 6, 3));
    SAME(x = OP(ggml_mul_mat, F(8, 7), F(8, 0)), CALL(ggml_mul_mat_set_prec)(x, GGML_PREC_F32), x);
    SAME(x = OP(ggml_mul_mat, F(8, 8), F(8)), CALL(ggml_mul_mat_set_hint)(x, GGML_HINT_SRC0_IS_HADAMARD), x);
    SAME(x = OP(ggml_mul_mat, F(8, 7), F(8)), y = CALL(ggml_prec_set_acc)(x, GGML_PREC_F16) ? x : NULL,
         CALL(ggml_prec_set_src)(x, GGML_PREC_Q8, 0) || !CALL(ggml_prec_set_src)(x, GGML_PREC_Q4, 1) ? plain() : y);
#ifndef LACKS_ggml_prec_get_acc
    SAME(x = OP(ggml_mul_mat, F(8, 7), F(8)), CALL(ggml_prec_set_acc)(x, GGML_PREC_BF16),
         CALL(ggml_prec_set_src)(x, GGML_PREC_Q8, 1),
         OP(ggml_pad, x, CALL(ggml_prec_get_acc)(x), CALL(ggml_prec_get_src)(x, 0), CALL(ggml_prec_get_src)(x, 1),
            CALL(ggml_prec_get_acc)(plain())));
#endif
    SAME(x = OP(ggml_mul_mat, F(8, 7), F(8)), CALL(ggml_prec_set_acc)(x, GGML_PREC_UNDEFINED), x);
    SAME_OP(ggml_mul_mat_id, NEW(Q8_0, 32, 7, 6), F(32, 1, 5), NEW(I32, 2, 5));
    SAME_OP(ggml_out_prod, F(7, 4, 2), F(5, 4, 6, 3));
    SAME_OP(ggml_diag, F(5, 1, 3, 2));
    BOTH_PLACEMENTS(ggml_diag_mask_inf, plain(), 3);
    BOTH_PLACEMENTS(ggml_diag_mask_zero, plain(), 3);
    SAME_OP(ggml_tri, F(5, 5, 3), GGML_TRI_TYPE_LOWER);
    IF_HALF_TRIANGLES(SAME_OP(ggml_tri, NEW(BF16, 5, 5), GGML_TRI_TYPE_UPPER));
    SAME_OP(ggml_solve_tri, F(5, 5, 3, 2), plain(), true, true, false);
}

static void views(void) {
    SAME_OP(ggml_reshape, plain(), NEW(I8, 4, 10, 2, 3));
    SAME_OP(ggml_reshape_1d, plain(), 240);
    SAME_OP(ggml_reshape_2d, NEW(Q4_0, 64, 3), 32, 6);
    SAME_OP(ggml_reshape_3d, OP(ggml_view_1d, plain(), 24, 16), 2, 3, 4);
    SAME_OP(ggml_reshape_4d, plain(), 2, 3, 5, 8);
    SAME_OP(ggml_view_1d, strided(), 4, 12);
    SAME_OP(ggml_view_1d, plain(), 0, 4000);
    SAME_OP(ggml_view_2d, NEW(Q8_0, 64, 4), 32, 3, 68, 34);
    SAME_OP(ggml_view_3d, strided(), 4, 3, 2, 48, 240, 4);
    // Overlapping windows have more elements than the signal.
    IF_STRIDED_VIEW_BOUNDS(SAME_OP(ggml_transpose, OP(ggml_view_tensor, OP(ggml_view_2d, F(16), 8, 9, 4, 0))));
    SAME_OP(ggml_view_tensor, strided());
    SAME_OP(ggml_dup_tensor, strided());
    SAME_OP(ggml_permute, strided(), 2, 0, 3, 1);
    SAME_OP(ggml_permute, NEW(Q4_0, 64, 3, 2), 0, 2, 1, 3);
    SAME_OP(ggml_transpose, strided());
    SAME_OP(ggml_transpose, named(F(3, 2), "a name that is too long to take the whole of its new suffix"));
}

static void movement(void) {
    SAME_OP(ggml_cpy, strided(), NEW(F16, 240));
    SAME_OP(ggml_cpy, plain(), strided());
    SAME_OP(ggml_cast, strided(), GGML_TYPE_BF16);
    SAME_OP(ggml_cont, strided());
    SAME_OP(ggml_cont_1d, strided(), 240);
    SAME_OP(ggml_cont_2d, strided(), 24, 10);
    SAME_OP(ggml_cont_3d, strided(), 4, 6, 10);
    SAME_OP(ggml_cont_4d, strided(), 2, 3, 5, 8);
    BOTH_PLACEMENTS(ggml_acc, plain(), F(4, 2), 64, 160, 480, 8);
    BOTH_PLACEMENTS(ggml_set, plain(), F(4, 2), 64, 160, 480, 8);
    BOTH_PLACEMENTS(ggml_set_1d, strided(), F(4), 8);
    BOTH_PLACEMENTS(ggml_set_2d, plain(), F(4, 2), 64, 8);
    SAME_OP(ggml_repeat, NEW(F16, 4, 1, 3), plain());
    SAME_OP(ggml_repeat_4d, F(4, 1, 3), 8, 5, 6, 2);
    SAME_OP(ggml_repeat_back, plain(), NEW(F16, 4, 1, 3));
    for (int dim = 0; dim < GGML_MAX_DIMS; dim++) SAME_OP(ggml_concat, plain(), strided(), dim);
    SAME_OP(ggml_get_rows, NEW(Q8_0, 32, 9, 3, 2), NEW(I32, 5, 3, 2));
    SAME_OP(ggml_get_rows, NEW(I32, 4, 9), NEW(I32, 5));
    SAME_OP(ggml_get_rows_back, F(8, 5), NEW(I32, 5), NEW(F16, 8, 9));
    SAME_OP(ggml_set_rows, named(NEW(F16, 8, 9, 3, 2), "cache"), strided(), NEW(I64, 5, 3));
    IF_SET_ROWS_BF16(SAME_OP(ggml_set_rows, NEW(Q8_0, 32, 9), NEW(BF16, 32, 5), NEW(I32, 5)));
    SAME_OP(ggml_pad, strided(), 1, 2, 3, 4);
    SAME_OP(ggml_pad_circular, strided(), 1, 2, 3, 4);
    SAME_OP(ggml_pad_ext, strided(), 1, 2, 3, 4, 5, 6, 7, 8);
    SAME_OP(ggml_pad_ext_circular, strided(), 1, 2, 3, 4, 5, 6, 7, 8);
    SAME_OP(ggml_pad_reflect_1d, plain(), 2, 7);
    SAME_OP(ggml_roll, strided(), -7, 4, 2, -1);
}

static void attention(void) {
    BOTH_PLACEMENTS(ggml_soft_max, plain());
    BOTH_PLACEMENTS(ggml_soft_max_ext, plain(), NEW(F16, 8, 6), 0.2f, 8.0f);
    SAME(x = OP(ggml_soft_max_ext, plain(), NULL, 0.2f, 0.0f), CALL(ggml_soft_max_add_sinks)(x, F(3)), x);
    BOTH_PLACEMENTS(ggml_soft_max_ext_back, plain(), plain(), 0.2f, 8.0f);
    // Older releases want a mask with spare rows, and values as long as keys.
    SAME_OP(ggml_flash_attn_ext, F(8, 5, 6, 2), F(8, 9, 3, 2), F(8, 9, 3, 2), NEW(F16, 9, 64), 0.2f, 8.0f, 30.0f);
#ifdef LACKS_GGML_KQ_MASK_PAD
    SAME_OP(ggml_flash_attn_ext, F(8, 5, 6, 2), F(8, 9, 3, 2), F(4, 9, 3, 2), NEW(F16, 9, 5), 0.2f, 8.0f, 30.0f);
    SAME_OP(ggml_soft_max_ext, plain(), NEW(F16, 8, 6, 1, 2), 0.2f, 8.0f);
#endif
    SAME(x = OP(ggml_flash_attn_ext, F(8, 5, 6), F(8, 9, 3), F(4, 9, 3), NULL, 0.2f, 0.0f, 0.0f),
         CALL(ggml_flash_attn_ext_add_sinks)(x, F(6)), CALL(ggml_flash_attn_ext_set_prec)(x, GGML_PREC_F32),
         OP(ggml_scale, x, CALL(ggml_flash_attn_ext_get_prec)(x)));
    SAME(x = OP(ggml_flash_attn_ext, F(8, 5), F(8, 9), F(8, 9), NULL, 0.2f, 0.0f, 0.0f),
         CALL(ggml_flash_attn_ext_set_prec)(x, GGML_PREC_F32),
         OP(ggml_scale, x, CALL(ggml_flash_attn_ext_get_prec)(x)));
    SAME(x = OP(ggml_flash_attn_ext, F(8, 5), F(8, 9), F(8, 9), NULL, 0.2f, 0.0f, 0.0f),
         CALL(ggml_flash_attn_ext_set_n_kv_max)(x, 7), x);
    SAME_OP(ggml_flash_attn_ext_rows, F(8, 5, 6, 2), F(8, 20, 3), F(4, 20, 3), NEW(F16, 9, 5, 1, 2), NEW(I32, 9, 2),
            0.2f, 8.0f, 30.0f);
    SAME(x = OP(ggml_flash_attn_ext, F(8, 5, 6, 2), F(8, 9, 3, 2), F(8, 9, 3, 2), NEW(F16, 9, 5, 1, 2), 0.2f, 0, 0),
         CALL(ggml_flash_attn_ext_add_indexed_bias)(x, F(7, 6, 10), NEW(I32, 9, 10)),
         CALL(ggml_flash_attn_ext_has_indexed_bias)(x) && !CALL(ggml_flash_attn_ext_has_indexed_bias)(plain())
             ? x
             : plain());
    SAME_OP(ggml_top_k_mask, NEW(F16, 9, 1, 2), NEW(I32, 3, 5, 4), F(6, 5, 4), NEW(I32, 2, 6), NEW(I32, 1, 5, 4));
    BOTH_PLACEMENTS(ggml_soft_max_back, plain(), strided());
    SAME_OP(ggml_lightning_indexer, F(8, 3, 5, 2), NEW(F16, 8, 1, 9, 2), F(3, 5, 1, 2), NEW(F16, 9, 5));
}

#define FREQUENCIES 4096, 5e5f, 0.25f, 0.7f, 1.1f, 32.0f, 1.5f

static void positions(void) {
    int sections[] = {1, 2, 3, 4};
    BOTH_PLACEMENTS(ggml_rope, strided(), NEW(I32, 3), 6, GGML_ROPE_TYPE_NEOX);
    BOTH_PLACEMENTS(ggml_rope_ext, strided(), NEW(I32, 3), F(3), 6, GGML_ROPE_TYPE_NORMAL, FREQUENCIES);
    BOTH_PLACEMENTS(ggml_rope_custom, strided(), NEW(I32, 3), 6, GGML_ROPE_TYPE_NEOX, FREQUENCIES);
    BOTH_PLACEMENTS(ggml_rope_multi, strided(), NEW(I32, 12), NULL, 8, sections, GGML_ROPE_TYPE_IMROPE, FREQUENCIES);
    SAME_OP(ggml_rope_multi, plain(), NEW(I32, 12), NULL, 8, sections, GGML_ROPE_TYPE_MROPE, FREQUENCIES);
    IF_SGD(SAME_OP(ggml_rope_multi, plain(), NEW(I32, 3), NULL, 8, sections, GGML_ROPE_TYPE_NEOX, FREQUENCIES));
    SAME_OP(ggml_rope_back, plain(), NEW(I32, 3), NULL, 6, GGML_ROPE_TYPE_NEOX, FREQUENCIES);
    SAME_OP(ggml_rope_ext_back, plain(), NEW(I32, 3), NULL, 6, GGML_ROPE_TYPE_NEOX, FREQUENCIES);
    SAME_OP(ggml_rope_multi_back, plain(), NEW(I32, 12), F(2), 4, sections, GGML_ROPE_TYPE_VISION, FREQUENCIES);
    SAME(CALL(ggml_rope_set_offset)(OP(ggml_rope, plain(), NEW(I32, 3), 4, GGML_ROPE_TYPE_NEOX), 2));
    SAME(x = CALL(ggml_rope_set_truncate)(OP(ggml_rope, plain(), NEW(I32, 3), 4, GGML_ROPE_TYPE_NEOX), false),
         CALL(ggml_rope_get_truncate)(x) ? plain() : x);
    SAME_OP(ggml_timestep_embedding, F(5), 7, 10000);

    for (int context = 16; context < 1 << 24; context *= 3) {
        float ours[2], theirs[2];
        ggml_rope_yarn_corr_dims(128, context, 1e4f, 32.0f, 1.0f IF_ROPE_TRUNCATE(, context > 999), ours);
        ORACLE(ggml_rope_yarn_corr_dims)(128, context, 1e4f, 32.0f, 1.0f IF_ROPE_TRUNCATE(, context > 999), theirs);
        CHECK(ours[0] == theirs[0] && ours[1] == theirs[1]);
    }
}

// Strides, padding and dilation, all different so that no two can be swapped unseen.
#define WINDOW_2D 1, 2, 5, 6, 3, 4
#define WINDOW_3D 1, 2, 3, 7, 8, 9, 4, 5, 6

static void convolutions(void) {
    SAME_OP(ggml_im2col, F(3, 2, 4, 5), F(11, 9, 4, 2), WINDOW_2D, true, GGML_TYPE_F16);
    SAME_OP(ggml_im2col, F(3, 4, 5), F(11, 4, 2), WINDOW_2D, false, GGML_TYPE_F32);
    SAME_OP(ggml_im2col_back, F(24, 15, 9, 2), F(3, 2, 4, 5), (int64_t[]){11, 9, 4, 2}, WINDOW_2D, true);
    SAME_OP(ggml_im2col_3d, F(3, 2, 4, 6), F(11, 9, 8, 4), 2, WINDOW_3D, GGML_TYPE_F16);
    SAME_OP(ggml_col2im_1d, NEW(F16, 12, 5), 2, 3, 1);
    SAME_OP(ggml_conv_1d, NEW(F16, 3, 4, 5), F(11, 4), 2, 1, 3);
    // The other releases mix up the filters of a batch, unless there is only one.
    SAME_OP(ggml_conv_1d, NEW(F16, 3, 4, 1 IF_CONV_1D_BATCHES(+4)), F(11, 4, 2), 2, 1, 3);
    SAME_OP(ggml_conv_1d_ph, NEW(BF16, 5, 4, 6), F(11, 4), 3, 1);
    IF_CONV_1D_DW_ANY_LENGTH(SAME_OP(ggml_conv_1d_dw, NEW(F16, 3, 1, 4), F(11, 4), 2, 1, 3));
    SAME_OP(ggml_conv_1d_dw_ph, NEW(BF16, 5, 1, 4), F(11, 4), 1 IF_CONV_1D_DW_ANY_LENGTH(+2), 1);
    SAME_OP(ggml_conv_transpose_1d, F(3, 5, 4), F(11, 4), 2, 0, 1);
    SAME_OP(ggml_conv_2d, NEW(F16, 3, 2, 4, 5), F(11, 9, 4, 2), WINDOW_2D);
    SAME_OP(ggml_conv_2d_sk_p0, NEW(BF16, 3, 2, 4, 5), F(11, 9, 4, 2));
    SAME_OP(ggml_conv_2d_s1_ph, F(5, 3, 4, 5), F(11, 9, 4, 2));
    SAME_OP(ggml_conv_2d_direct, F(3, 2, 4, 5), NEW(F16, 11, 9, 4, 2), WINDOW_2D);
    SAME_OP(ggml_conv_2d_dw, NEW(F16, 3, 2, 1, 4), F(11, 9, 4, 2), WINDOW_2D);
    SAME_OP(ggml_conv_2d_dw_direct, F(3, 2, 1, 4), F(11, 9, 4, 2), WINDOW_2D);
    SAME_OP(ggml_conv_2d_dw_direct, F(3, 2, 1, 4), OP(ggml_permute, F(4, 11, 9, 2), 2, 0, 1, 3), WINDOW_2D);
    SAME_OP(ggml_conv_transpose_2d_p0, F(3, 2, 5, 4), F(11, 9, 4, 2), 2);
    IF_CONV_3D_PATCHES(SAME_OP(ggml_conv_3d, F(3, 2, 4, 6), F(11, 9, 8, 4), 2, WINDOW_3D));
    UNLESS_CONV_3D_PATCHES(SAME_OP(ggml_conv_3d, F(3, 2, 4, 10), F(11, 9, 8, 6), WINDOW_3D, 2, 3, 5));
    SAME_OP(ggml_conv_3d_direct, F(3, 2, 4, 10), F(11, 9, 8, 6), WINDOW_3D, 2, 3, 5);
}

static void images(void) {
    SAME_OP(ggml_pool_1d, strided(), GGML_OP_POOL_AVG, 3, 2, 1);
    SAME_OP(ggml_pool_2d, NEW(F16, 11, 9, 4, 2), GGML_OP_POOL_MAX, 4, 3, 1, 2, 0.5f, 2.0f);
    SAME_OP(ggml_pool_2d_back, F(10, 6, 4), F(11, 9, 4), GGML_OP_POOL_AVG, 4, 3, 1, 2, 1.0f, 2.0f);
    SAME_OP(ggml_upscale, strided(), 3 IF_SCALE_MODES(, GGML_SCALE_MODE_BILINEAR));
    SAME_OP(ggml_interpolate, strided(), 3, 7, 6, 4, GGML_SCALE_MODE_BICUBIC);
    SAME_OP(ggml_upscale_ext, strided(), 9, 7, 6, 4 IF_SCALE_MODES(, GGML_SCALE_MODE_BILINEAR));
    SAME_OP(ggml_interpolate, strided(), 3, 7, 6, 4, GGML_SCALE_MODE_BILINEAR | GGML_SCALE_FLAG_ANTIALIAS);
    SAME_OP(ggml_win_part, F(4, 11, 6), 3);
    SAME_OP(ggml_win_unpart, F(4, 3, 3, 8), 11, 6, 3);
    SAME_OP(ggml_get_rel_pos, NEW(F16, 8, 5), 3, 3);
    BOTH_PLACEMENTS(ggml_add_rel_pos, F(9, 8, 5), F(3, 4, 2, 5), F(3, 4, 2, 5));
}

// Operands of one shape are told apart by name.
#define HEADS(name) named(F(4, 3, 6), name)
#define SCAN(decays) \
    F(8, 4, 6, 7), F(4, 6, 5, 2), F(6, 5, 2), F(decays, 6), named(F(8, 3, 5, 2), "B"), F(8, 3, 5, 2), NEW(I32, 2)

static void recurrent(void) {
    SAME_OP(ggml_ssm_conv, F(9, 5, 2), F(4, 5));
#ifdef RGGML_HAS_SSM_SCAN_HEADS
    SAME_OP(ggml_ssm_scan, SCAN(1) IF_SSM_SCAN_SNAPSHOTS(, 3));
    SAME_OP(ggml_ssm_scan, SCAN(8) IF_SSM_SCAN_SNAPSHOTS(, 1));
#else
    SAME_OP(ggml_ssm_scan, F(8, 6, 2), F(6, 5, 2), named(F(6, 5, 2), "dt"), F(8, 6), named(F(8, 5, 2), "B"),
            F(8, 5, 2));
#endif
#ifdef RGGML_HAS_WKV6_PACKED_HEADS
    SAME_OP(ggml_rwkv_wkv6, HEADS("k"), HEADS("v"), HEADS("r"), F(4, 3), HEADS("decay"), F(48, 2));
#else
    SAME_OP(ggml_rwkv_wkv6, F(4, 1, 3, 6), F(1, 4, 3, 6), named(F(1, 4, 3, 6), "r"), F(4, 3), F(1, 4, 3, 6), F(48, 2));
#endif
    SAME_OP(ggml_rwkv_wkv7, HEADS("r"), HEADS("w"), HEADS("k"), HEADS("v"), HEADS("a"), HEADS("b"), F(48, 2));
    SAME_OP(ggml_gated_linear_attn, HEADS("k"), HEADS("v"), HEADS("q"), HEADS("gate"), F(48, 2), 0.5f);
    // Nothing in the headers says whether the C library takes a state with earlier ones, but this one does.
    UNLESS_DELTA_NET_SNAPSHOTS(const int states = strcmp(rggml_abi(), "llama.cpp-b9222") == 0 ? 3 : 1;)
    SAME_OP(ggml_gated_delta_net, named(F(8, 5, 3, 2), "q"), plain(), strided(), F(8, 5, 3, 2), F(1, 5, 3, 2),
            IF_DELTA_NET_SNAPSHOTS(F(8, 8, 5, 2), 3) UNLESS_DELTA_NET_SNAPSHOTS(F(320, states, 2)));
    SAME_OP(ggml_gated_delta_net_ext, named(F(8, 5, 3, 2), "q"), plain(), strided(), F(8, 5, 3, 2), F(1, 5, 3, 2),
            F(8, 8, 5, 2), NULL, NULL, NULL, NULL, false);
    SAME_OP(ggml_gated_delta_net_ext, named(F(8, 5, 3, 2), "q"), plain(), strided(), F(1, 5, 3, 2), F(1, 5, 3, 2),
            F(8, 8, 5, 2), named(F(8, 5, 4, 2), "pending"), F(8, 5, 4, 2), F(1, 5, 8, 2), NEW(I32, 2), true);
    SAME_OP(ggml_dsv4_hc_comb, F(24, 5), F(3), F(24), 1e-6f, 20);
    SAME_OP(ggml_dsv4_hc_pre, F(8, 4, 5), F(4, 5));
    SAME_OP(ggml_dsv4_hc_post, F(8, 5), F(8, 4, 5), F(4, 5), F(4, 4, 5));
    SAME_OP(ggml_dsv4_hc_pre_gated, F(8, 4, 5), named(F(8, 4, 5), "gate"), 0.25f);
    IF_GATED_STREAM_MERGE(SAME_OP(ggml_dsv4_hc_post, F(8, 5), F(8, 4, 5), F(4, 5), NULL));
}

static void training(void) {
    SAME_OP(ggml_cross_entropy_loss, plain(), strided());
    SAME_OP(ggml_cross_entropy_loss_back, IF_GRADIENT_FIRST(F(1), ) strided(), plain() UNLESS_GRADIENT_FIRST(, F(1)));
    SAME(x = F(4, 3, 6), CALL(ggml_set_param)(PARAM(ctx, x)),
         OP(ggml_opt_step_adamw, x, HEADS("grad"), HEADS("m"), HEADS("v"), F(7)));
    SAME(x = plain(), CALL(ggml_set_param)(PARAM(ctx, x)), OP(ggml_opt_step_sgd, x, strided(), F(2)));
}

static void custom(void) {
    // Builders only record the function, so one address serves for every signature.
    void (*const function)(void) = custom;
    BOTH_PLACEMENTS(ggml_map_custom1, strided(), (ggml_custom1_op_t)function, GGML_N_TASKS_MAX, &x);
    BOTH_PLACEMENTS(ggml_map_custom2, strided(), F(2), (ggml_custom2_op_t)function, 2, NULL);
    BOTH_PLACEMENTS(ggml_map_custom3, strided(), F(2), F(3), (ggml_custom3_op_t)function, 3, &y);
#ifdef RGGML_HAS_MAP_F32
    SAME_OP(ggml_map_unary_f32, strided(), (ggml_unary_op_f32_t)function);
    SAME_OP(ggml_map_unary_inplace_f32, strided(), (ggml_unary_op_f32_t)function);
    SAME_OP(ggml_map_binary_f32, strided(), plain(), (ggml_binary_op_f32_t)function);
    SAME_OP(ggml_map_binary_inplace_f32, strided(), plain(), (ggml_binary_op_f32_t)function);
    SAME_OP(ggml_map_custom1_f32, strided(), (ggml_custom1_op_f32_t)function);
    SAME_OP(ggml_map_custom1_inplace_f32, strided(), (ggml_custom1_op_f32_t)function);
    SAME_OP(ggml_map_custom2_f32, strided(), F(2), (ggml_custom2_op_f32_t)function);
    SAME_OP(ggml_map_custom2_inplace_f32, strided(), F(2), (ggml_custom2_op_f32_t)function);
    SAME_OP(ggml_map_custom3_f32, strided(), F(2), F(3), (ggml_custom3_op_f32_t)function);
    SAME_OP(ggml_map_custom3_inplace_f32, strided(), F(2), F(3), (ggml_custom3_op_f32_t)function);
#else
    SAME_OP(ggml_custom_4d, GGML_TYPE_I16, 2, 3, 4, 5, (tensor *[]){F(2), NULL, F(3)}, 3, (ggml_custom_op_t)function, 1,
            &x);
    SAME_OP(ggml_custom_4d, GGML_TYPE_F32, 2, 3, 4, 5, NULL, 0, (ggml_custom_op_t)function, 1, &x);
    SAME_OP(ggml_custom_inplace, strided(), (tensor *[]){F(2), F(3)}, 2, (ggml_custom_op_t)function, 4, &x);
#endif
}

int main(void) {
    elementwise();
    gated_units();
    rows();
    matrices();
    views();
    movement();
    attention();
    positions();
    convolutions();
    images();
    recurrent();
    training();
    custom();
    return conclude();
}
