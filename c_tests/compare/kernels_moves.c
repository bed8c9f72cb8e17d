// Copies, gathers, padding and the other ops that move elements, against the C library.
#include "kernels.h"

static void copies(void) {
    EACH(from, F32, F16, BF16) {
        EACH(to, F32, F16, BF16) {
            SAME(0, ggml_cpy(ctx, typed(from, 4099, 3, 1, 1), gapped(to, 4099, 3, 1, 1)));
            SAME(0, ggml_cpy(ctx, gapped(from, 7, 3, 2, 2), typed(to, 12, 7, 1, 1)));
            SAME(0, ggml_cpy(ctx, gapped(from, 6, 5, 2, 1), gapped(to, 4, 3, 5, 1)));
            SAME(0, ggml_cpy(ctx, turned(from, 267, 41, 2, 1), gapped(to, 267, 41, 2, 1)));
            SAME(0, ggml_cpy(ctx, typed(from, 25, 35, 1, 2), turned(to, 25, 35, 1, 2)));
            SAME(0, ggml_cpy(ctx, turned(from, 1, 70, 1, 1), gapped(to, 1, 70, 1, 1)));
        }
    }
    for (int order = 0; order < 256; order++) {
        const int a = order & 3, b = order >> 2 & 3, c = order >> 4 & 3, d = order >> 6;
        if ((1 << a | 1 << b | 1 << c | 1 << d) == 15) {
            SAME(0, ggml_cont(ctx, ggml_permute(ctx, f32(17, 9, 3, 10), a, b, c, d)));
        }
    }
    SAME(0, ggml_cont(ctx, ggml_transpose(ctx, indices(33, 20, 1 << 24))));
    SAME(0, ggml_cast(ctx, ranged(F32, 37, 2, 1, 1, -1000, 1000), I32));
    SAME(0, ggml_cast(ctx, indices(37, 2, 1000), F32));
    EACH(type, GGML_TYPE_Q4_0, GGML_TYPE_Q5_1, GGML_TYPE_Q6_K) {
        SAME(0, ggml_cast(ctx, gapped(type, 256, 3, 2, 1), F32));
        SAME(0, ggml_cpy(ctx, gapped(type, 256, 3, 2, 1), gapped(type, 256, 3, 2, 1)));
    }
    SAME(0, ggml_cast(ctx, gapped(F32, 64, 3, 2, 1), GGML_TYPE_Q4_0));
    SAME(0, ggml_set_2d(ctx, f32(20, 6, 1, 1), f32(5, 2, 1, 1), 160, 12));
}

static void gathers(void) {
    EACH(type, F32, F16, BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_K) {
        SAME(0, ggml_get_rows(ctx, gapped(type, 256, 9, 2, 1), indices(5, 2, 9)));
    }
    SAME(0, ggml_get_rows(ctx, f32(40001, 3, 1, 1), indices(2, 1, 3)));
    SAME(0, ggml_get_rows(ctx, indices(5, 9, 1 << 24), indices(4, 1, 9)));
    EACH(index_type, I32, GGML_TYPE_I64) {
        EACH(type, F32, F16, BF16) {
            SAME(0,
                 ggml_set_rows(ctx, typed(type, 37, 11, 2, 2), gapped(F32, 37, 4, 2, 2), distinct(index_type, 4, 11)));
            SAME(0,
                 ggml_set_rows(ctx, typed(type, 1, 5003, 1, 1), f32(1, 4500, 1, 1), distinct(index_type, 4500, 5003)));
        }
        SAME(0, ggml_set_rows(ctx, typed(GGML_TYPE_Q4_0, 64, 11, 1, 1), f32(64, 4, 1, 1), distinct(index_type, 4, 11)));
    }
    SAME(0, ggml_get_rows_back(ctx, f32(300, 9, 1, 1), indices(9, 1, 4), f32(300, 5, 1, 1)));
}

static void shapes(void) {
    for (int dim = 0; dim < 4; dim++) {
        EACH(type, F32, F16) {
            SAME(0, ggml_concat(ctx, gapped(type, 9, 3, 2, 2), turned(type, dim == 0 ? 4 : 9, dim == 1 ? 1 : 3, 2, 2),
                                dim));
        }
    }
    SAME(0, ggml_concat(ctx, f32(0, 3, 1, 1), f32(4, 3, 1, 1), 0));
    EACH(n, 1, 5) {
        SAME(0, ggml_repeat_4d(ctx, f16(n, 1, 2, 1), 7 * n, 3, 4, 2));
    }
    SAME(0, ggml_pad_ext(ctx, gapped(F32, 9, 3, 2, 2), 2, 3, 1, 0, 0, 2, 1, 1));
    SAME(0, ggml_pad_ext_circular(ctx, f32(9, 3, 2, 2), 2, 3, 1, 0, 0, 2, 1, 1));
    SAME(0, ggml_pad_reflect_1d(ctx, f32(9, 3, 2, 1), 8, 3));
    SAME(0, ggml_pad_reflect_1d(ctx, f32(75, 3, 2, 2), 0, 74));
    SAME(0, ggml_pad_reflect_1d(ctx, f32(1100, 17, 2, 1), 10, 0));
    SAME(0, ggml_roll(ctx, f32(9, 3, 4, 2), -4, 2, -1, 1));
    SAME(0, ggml_diag(ctx, f32(5, 1, 2, 2)));
    SAME(0, ggml_diag_mask_inf(ctx, f32(9, 6, 2, 1), 2));
    SAME(0, ggml_diag_mask_zero_inplace(ctx, f32(9, 6, 2, 1), 5));
    for (int part = 0; part < 4; part++) {
        SAME(0, ggml_tri(ctx, f32(6, 6, 2, 1), part));
    }
    SAME(0, ggml_fill(ctx, f16(37, 3, 1, 1), 0.1f));
    SAME(TIGHT, ggml_arange(ctx, -3, 40, 0.7f));
    SAME(SUMMED, ggml_timestep_embedding(ctx, ranged(F32, 3, 1, 1, 1, 0, 20), 33, 10000));
    SAME(0, ggml_win_part(ctx, f32(5, 7, 9, 1), 4));
    SAME(0, ggml_win_unpart(ctx, f32(5, 4, 4, 6), 7, 9, 4));
    SAME(0, ggml_get_rel_pos(ctx, f16(5, 7, 1, 1), 4, 4));
    SAME(TIGHT, ggml_add_rel_pos(ctx, f32(9, 6, 2, 1), f32(3, 3, 2, 2), f32(3, 3, 2, 2)));
}

int main(void) {
    copies();
    gathers();
    shapes();
    return mismatches > 0;
}
