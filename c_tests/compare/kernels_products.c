// Matrix products and attention, against the C library.
//
// The C library rounds activations to the weights' precision and we may not, or may round them otherwise. So it is
// given the same weights widened to f32, and its result is the exact one.
#include "kernels.h"

// Rounding the activations to 8 bits, or to bfloat16, gives each term an error of up to 1 in 256.
#define EIGHT_BITS 3e-2

static tensor *exact(int side, tensor *t) { return side == OURS ? t : ggml_cast(ctx, t, F32); }

static double tolerance_of(enum ggml_type type) { return type == F32 ? SUMMED : type == F16 ? 2 * HALF : EIGHT_BITS; }

static void products(void) {
    EACH(type, F32, F16, BF16) {
        EACH(tokens, 1, 3, 37) {
            EACH(depth, 1, 13, 67) {
                SAME(tolerance_of(type),
                     ggml_mul_mat(ctx, exact(side, gapped(type, depth, 35, 2, 1)), gapped(F32, depth, tokens, 4, 2)));
            }
        }
    }
    SAME(SUMMED, ggml_mul_mat(ctx, f16(45, 19, 1, 1), f16(45, 21, 2, 1)));
    SAME(SUMMED, ggml_mul_mat(ctx, ggml_permute(ctx, f32(33, 2, 19, 1), 0, 2, 1, 3),
                              ggml_permute(ctx, f32(33, 4, 5, 1), 0, 2, 1, 3)));
    for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        const int block = (int)ggml_blck_size(type);
        // The two types for activations are never weights, and the finest codebooks are slow to search.
        const bool is_slow = strncmp(ggml_type_name(type), "iq", 2) == 0 && block == 256 && type != GGML_TYPE_IQ4_XS;
        if (block <= 1 || type == GGML_TYPE_Q8_1 || type == GGML_TYPE_Q8_K || is_slow) {
            continue;
        }
        EACH(tokens, 1, 3, 21) {
            SAME(EIGHT_BITS, ggml_mul_mat(ctx, exact(side, typed(type, block == 256 ? 256 : 3 * block, 19, 1, 1)),
                                          gapped(F32, block == 256 ? 256 : 3 * block, tokens, 1, 1)));
        }
    }
    EACH(type, F32, F16, GGML_TYPE_Q4_0, GGML_TYPE_Q8_0) {
        EACH(inputs, 1, 2) {
            SAME(tolerance_of(type), ggml_mul_mat_id(ctx, exact(side, typed(type, 96, 19, 5, 1)),
                                                     f32(96, inputs, 11, 1), indices(2, 11, 5)));
        }
        SAME(SUMMED, ggml_out_prod(ctx, typed(type, 32, 7, 2, 1), turned(F32, 19, 7, 2, 1)));
    }
    SAME(SUMMED, ggml_out_prod(ctx, f32(21, 7, 1, 2), f32(5, 7, 3, 2)));
}

static tensor *attention(int side, enum ggml_type type, int tokens, int cells, bool is_plain) {
    tensor *q = ggml_permute(ctx, f32(64, 6, tokens, 1), 0, 2, 1, 3);
    tensor *k = exact(side, gapped(type, 64, cells, 2, 1)), *v = exact(side, gapped(type, 32, cells, 2, 1));
    if (is_plain) {
        return ggml_flash_attn_ext(ctx, q, k, v, NULL, 0.5f, 0, 0);
    }
    tensor *result = ggml_flash_attn_ext(ctx, q, k, v, causal(F16, cells, tokens), 0.5f, 8, 3);
    ggml_flash_attn_ext_add_sinks(result, f32(6, 1, 1, 1));
    return result;
}

int main(void) {
    products();
    EACH(type, F32, F16, GGML_TYPE_Q8_0) {
        EACH(tokens, 1, 3, 35) {
            EACH(is_plain, 0, 1) {
                SAME(tolerance_of(type), attention(side, type, tokens, tokens == 1 ? 301 : 71, is_plain));
            }
        }
    }
    return mismatches > 0;
}
