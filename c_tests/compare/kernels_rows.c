// Arithmetic, activations, norms, softmax and rotation, against the C library.
#include "kernels.h"

static tensor *extremes(bool with_infinities) {
    static const float sizes[] = {0,    1e-30f, 1e-6f, 0.01f, 0.34f, 0.36f, 0.5f, 1,     2.5f,    5,
                                  9.9f, 17,     21,    87,    89,    104,   1e4f, 1e18f, INFINITY};
    tensor *t = f32(2 * (COUNT_OF(sizes) - !with_infinities), 1, 1, 1);
    for (int i = 0; i < t->ne[0]; i++) {
        ggml_set_f32_1d(t, i, i % 2 ? -sizes[i / 2] : sizes[i / 2]);
    }
    return t;
}

static tensor *onto_second(tensor *result) {
    result->view_src = result->src[1];
    result->data = result->src[1]->data;
    return result;
}

static void arithmetic(void) {
    tensor *(*const ops[])(struct ggml_context *, tensor *, tensor *) = {ggml_add, ggml_sub, ggml_mul, ggml_div};
    for (size_t op = 0; op < COUNT_OF(ops); op++) {
        EACH(n, 1, 7, 33, 2049) {
            SAME(0, ops[op](ctx, f32(n, 3, 2, 2), f32(n, 3, 2, 2)));
            SAME(0, ops[op](ctx, gapped(F32, 2 * n, 4, 2, 2), gapped(F32, n, 2, 1, 2)));
            SAME(0, ops[op](ctx, f32(n, 3, 2, 1), f32(1, 3, 1, 1)));
            SAME(0, ops[op](ctx, f32(n, 3, 2, 1), f32(1, 1, 2, 1)));
            SAME(0, ops[op](ctx, f16(n, 3, 1, 1), turned(F32, n, 3, 1, 1)));
            SAME(0, ops[op](ctx, typed(BF16, n, 2, 1, 1), typed(BF16, n, 1, 1, 1)));
            SAME(0, onto_second(ops[op](ctx, f32(n, 3, 1, 1), f32(n, 3, 1, 1))));
        }
    }
    SAME(0, ggml_add_inplace(ctx, gapped(F32, 37, 300, 2, 1), f32(37, 1, 1, 1)));
    SAME(0, ggml_add_inplace(ctx, f32(20011, 1, 1, 1), f32(1, 1, 1, 1)));
    SAME(0, ggml_add_cast(ctx, typed(GGML_TYPE_Q4_0, 64, 3, 1, 1), f32(64, 3, 1, 1), F32));
    SAME(0, ggml_add_id(ctx, f32(19, 3, 5, 1), f32(19, 7, 1, 1), indices(3, 5, 7)));
    SAME(TIGHT, ggml_scale_bias(ctx, f32(37, 5, 1, 1), 0.3f, -2));
    SAME(0, ggml_acc(ctx, f32(20, 6, 3, 1), f32(5, 2, 2, 1), 160, 480, 1440, 12));
}

static void activations(void) {
    for (int op = 0; op < GGML_UNARY_OP_COUNT; op++) {
        if (op == GGML_UNARY_OP_XIELU) {
            SAME(TIGHT, ggml_xielu(ctx, f32(37, 3, 1, 1), 0.8f, 0.7f, 0.5f, -1e-6f));
            continue;
        }
        // The C library reads these two from tables in half precision.
        const double tolerance = op == GGML_UNARY_OP_GELU || op == GGML_UNARY_OP_GELU_QUICK ? HALF : TIGHT;
        SAME(tolerance, ggml_unary(ctx, ranged(F32, 67, 3, 2, 1, -6, 6), op));
        SAME(tolerance, ggml_unary_inplace(ctx, gapped(F32, 5, 3, 2, 2), op));
        SAME(HALF, ggml_unary(ctx, f16(35, 2, 1, 1), op));
        if (op != GGML_UNARY_OP_GELU_QUICK) {
            SAME(tolerance,
                 ggml_unary(
                     ctx, extremes(op == GGML_UNARY_OP_TANH || op == GGML_UNARY_OP_SIGMOID || op == GGML_UNARY_OP_GELU),
                     op));
        }
    }
    EACH(op, GGML_GLU_OP_REGLU, GGML_GLU_OP_SWIGLU, GGML_GLU_OP_GEGLU_ERF, GGML_GLU_OP_GEGLU, GGML_GLU_OP_GEGLU_QUICK) {
        const double tolerance = op == GGML_GLU_OP_GEGLU || op == GGML_GLU_OP_GEGLU_QUICK ? HALF : TIGHT;
        EACH(swapped, 0, 1) {
            SAME(tolerance, ggml_glu(ctx, f32(74, 3, 2, 1), op, swapped));
        }
        SAME(tolerance, ggml_glu_split(ctx, f32(2051, 5, 1, 1), gapped(F32, 2051, 5, 1, 1), op));
    }
    SAME(TIGHT, ggml_swiglu_oai(ctx, ranged(F32, 37, 3, 1, 1, -9, 9), ranged(F32, 37, 3, 1, 1, -9, 9), 1.7f, 7));
    SAME(0, ggml_clamp(ctx, extremes(true), -2, 3));
    SAME(0, ggml_leaky_relu(ctx, extremes(true), 0.1f, false));
    SAME(TIGHT, ggml_sqrt(ctx, extremes(true)));
    SAME(TIGHT, ggml_log(ctx, extremes(true)));
    SAME(TIGHT, ggml_silu_back(ctx, f32(37, 2, 1, 1), f32(37, 2, 1, 1)));
}

static void norms_and_softmax(void) {
    EACH(n, 1, 5, 64, 577) {
        SAME(SUMMED, ggml_norm(ctx, gapped(F32, n, 3, 2, 2), 1e-5f));
        SAME(SUMMED, ggml_norm_inplace(ctx, ranged(F32, n, 40, 1, 1, 4, 6), 1e-5f));
        SAME(TIGHT, ggml_rms_norm(ctx, gapped(F32, n, 3, 2, 2), 1e-6f));
        SAME(TIGHT, ggml_rms_norm_inplace(ctx, ranged(F32, n, 3, 1, 1, -1e15f, 1e15f), 0));
        SAME(TIGHT, ggml_l2_norm(ctx, turned(F32, n, 3, 2, 1), 1e-6f));
        SAME(SUMMED, ggml_group_norm(ctx, f32(n, 3, 7, 2), 3, 1e-5f));
        SAME(SUMMED, ggml_rms_norm_back(ctx, f32(n, 3, 1, 1), f32(n, 3, 1, 1), 0.1f));
        SAME(SUMMED, ggml_soft_max_inplace(ctx, ranged(F32, n, 3, 2, 1, -300, 300)));
        EACH(type, F32, F16) {
            SAME(SUMMED, ggml_soft_max_ext(ctx, f32(n, 4, 6, 2), causal(type, n, 4), 0.3f, 8));
        }
        tensor *sunk;
        SAME(SUMMED, (sunk = ggml_soft_max_ext(ctx, f32(n, 4, 3, 1), causal(F16, n, 6), 2, 0),
                      ggml_soft_max_add_sinks(sunk, f32(3, 1, 1, 1)), sunk));
        SAME(SUMMED, ggml_soft_max_ext_back(ctx, f32(n, 3, 1, 1), f32(n, 3, 1, 1), 0.5f, 0));
        SAME(SUMMED, ggml_cross_entropy_loss(ctx, f32(n, 3, 2, 1), ranged(F32, n, 3, 2, 1, 0, 1)));
        SAME(SUMMED, ggml_cross_entropy_loss_back(ctx, f32(1, 1, 1, 1), f32(n, 3, 2, 1), f32(n, 3, 2, 1)));
    }
    SAME(0, ggml_rms_norm(ctx, ranged(F32, 33, 1, 1, 1, 0, 0), 1e-6f));
}

static void rotation(void) {
    EACH(mode, GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX) {
        EACH(dims, 2, 22, 64) {
            SAME(TIGHT, ggml_rope(ctx, gapped(F32, 64, 3, 5, 2), indices(5, 1, 1000000), dims, mode));
            SAME(TIGHT, ggml_rope_inplace(ctx, f32(64, 9, 41, 1), indices(41, 1, 4096), dims, mode));
            SAME(HALF, ggml_rope(ctx, f16(64, 3, 5, 1), indices(5, 1, 4096), dims, mode));
            // The C compiler fuses some of YaRN's steps, which moves the last bit of an angle.
            SAME(SUMMED, ggml_rope_ext(ctx, f32(64, 3, 5, 1), indices(5, 1, 50), ranged(F32, 32, 1, 1, 1, 1, 4), dims,
                                       mode, 512, 1e4f, 0.25f, 0.8f, 1.1f, 32, 1));
            SAME(TIGHT, ggml_rope_ext_back(ctx, f32(64, 3, 5, 1), indices(5, 1, 500), NULL, dims, mode, 0, 1e6f, 0.5f,
                                           0, 1, 0, 0));
        }
    }
    EACH(mode, GGML_ROPE_TYPE_MROPE, GGML_ROPE_TYPE_IMROPE, GGML_ROPE_TYPE_VISION) {
        int sections[4] = {7, 5, 3, 2};
        SAME(TIGHT, ggml_rope_multi(ctx, f32(80, 3, 5, 1), indices(20, 1, 900), NULL, 40, sections, mode, 0, 1e4f, 1, 0,
                                    1, 0, 0));
    }
}

static void reductions(void) {
    EACH(n, 1, 9, 1031) {
        SAME(TIGHT, ggml_sum(ctx, gapped(F32, n, 3, 2, 2)));
        // The C library takes every row for dense.
        SAME(TIGHT, ggml_sum(ctx, side == OURS ? turned(F32, n, 3, 2, 1) : ggml_cont(ctx, turned(F32, n, 3, 2, 1))));
        SAME(TIGHT, ggml_sum_rows(ctx, gapped(F32, n, 3, 2, 2)));
        SAME(TIGHT, ggml_mean(ctx, f32(n, 3, 2, 1)));
        SAME(TIGHT, ggml_cumsum(ctx, f32(n, 3, 2, 1)));
        SAME(0, ggml_argmax(ctx, ggml_round(ctx, ranged(F32, n, 4, 1, 1, -3, 3))));
        EACH(order, GGML_SORT_ORDER_ASC, GGML_SORT_ORDER_DESC) {
            SAME(0, ggml_argsort(ctx, f32(n, 3, 2, 1), order));
        }
        // The order of the top few is not defined, so their sum stands for the set.
        SAME(0, ggml_sum_rows(ctx, ggml_cast(ctx, ggml_top_k(ctx, f32(n, 3, 1, 1), (n + 3) / 4), F32)));
        SAME(0, ggml_count_equal(ctx, indices(n, 3, 2), indices(n, 3, 2)));
        SAME(SUMMED, ggml_repeat_back(ctx, f32(2 * n, 4, 3, 2), f32(n, 2, 1, 2)));
    }
}

int main(void) {
    arithmetic();
    activations();
    norms_and_softmax();
    rotation();
    reductions();
    return mismatches > 0;
}
