// Graphs have the C library's order, flags and use counts, forwards and backwards.

#include "same_graph.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static tensor *x, *y;
static unsigned seed;

static unsigned random_below(unsigned limit) {
    seed = seed * 1664525 + 1013904223;
    return (seed >> 16) % limit;
}

// Grows a graph in several steps from a tangle of shared nodes, with some branches left uncomputed.
static tensor *tangle(unsigned variant) {
    seed = variant;
    graph->order = variant % 2;
    tensor *made[120];
    for (unsigned i = 0; i < COUNT_OF(made); i++) {
        if (i < 6) {
            made[i] = F(4);
            if (i % 3 == 0) CALL(ggml_set_param)(PARAM(ctx, made[i]));
            continue;
        }
        tensor *pair[2];
        pair[0] = made[random_below(i)];
        pair[1] = made[random_below(i)];
        switch (random_below(4)) {
        case 0:
            made[i] = OP(ggml_cast, pair[0], GGML_TYPE_F32);
            break;
        case 1:
            made[i] = OP(ggml_mul_inplace, pair[0], pair[1]);
            break;
        default:
            made[i] = OP(ggml_add, pair[0], pair[1]);
        }
        switch (random_below(16)) {
        case 0:
            CALL(ggml_build_forward_expand)(graph, made[i]);
            break;
#ifndef LACKS_ggml_build_forward_select
        case 1:
            CALL(ggml_build_forward_select)(graph, pair, 2, random_below(2));
            break;
#endif
        // Older releases forget to mark the owner of a view.
        case 2:
            UNLESS_CONV_F16_PATCHES(if (!made[i]->view_src)) CALL(ggml_set_output)(made[i]);
            break;
#ifndef LACKS_ggml_build_forward_order
        case 3:
            CALL(ggml_build_forward_order)(graph, made[i]);
            break;
#endif
        }
    }
    if (variant % 3 == 0) graph = OP(ggml_graph_dup, graph IF_DUP_FORCES_GRADS(, false));
    return made[COUNT_OF(made) - 1];
}

#ifndef LACKS_ggml_can_fuse_subgraph_ext
// Both libraries can read a graph of ours, as its layout is theirs.
static void fusion(unsigned variant) {
    start_case(false, true);
    ggml_build_forward_expand(graph, tangle(variant));
    for (int first = 0; first + 3 <= graph->n_nodes; first++) {
        const int indices[] = {first, first + 1, first + 2};
        const enum ggml_op ops[] = {graph->nodes[first]->op, graph->nodes[first + 1]->op, GGML_OP_ADD};
        for (int outputs = 1; outputs <= 3; outputs++) {
            const int *last = indices + 3 - outputs;
            CHECK(ggml_can_fuse_subgraph_ext(graph, indices, 3, ops, last, outputs) ==
                  ORACLE(ggml_can_fuse_subgraph_ext)(graph, indices, 3, ops, last, outputs));
        }
    }
    ggml_free(ctx);
}
#endif

static tensor *param(tensor *t, const char *name) {
    CALL(ggml_set_param)(PARAM(ctx, t));
    return named(t, name);
}

enum setting { ALONE, WITH_ACCUMULATORS, IN_A_COPY };

static tensor *differentiate(tensor *output, enum setting setting) {
    tensor *loss = OP(ggml_sum, output);
    CALL(ggml_set_loss)(loss);
    CALL(ggml_build_forward_expand)(graph, loss);
#ifdef RGGML_HAS_BACKWARD_ACCUMULATORS
    tensor *accumulators[512] = {0};
    for (int i = 0; i < graph->n_nodes; i++) {
        if (setting != ALONE && graph->nodes[i]->flags & GGML_TENSOR_FLAG_PARAM) {
            accumulators[i] = OP(ggml_dup_tensor, graph->nodes[i]);
        }
    }
    OP(ggml_build_backward_expand, graph, setting == ALONE ? NULL : accumulators);
#else
    OP(ggml_build_backward_expand, ctx, graph, setting != ALONE);
#endif
    if (setting == IN_A_COPY) graph = OP(ggml_graph_dup, graph IF_DUP_FORCES_GRADS(, false));
    return loss;
}

// Compares the backward graph of an expression in the parameters x and y, which have the given shapes.
#define GRADIENT(x_shape, y_shape, ...)                                 \
    for (enum setting setting = ALONE; setting <= IN_A_COPY; setting++) \
    SAME(x = param(F x_shape, "x"), y = param(F y_shape, "y"), differentiate((__VA_ARGS__), setting))
#define GRADIENT_1(...) GRADIENT((8, 5, 3), (1), OP(__VA_ARGS__))
#define GRADIENT_2(...) GRADIENT((8, 5, 3), (8, 5, 3), OP(__VA_ARGS__))

static void backward(void) {
    GRADIENT_1(ggml_dup, x);
    GRADIENT_1(ggml_sqr, x);
    GRADIENT_1(ggml_sqrt, x);
    GRADIENT_1(ggml_log, x);
    GRADIENT_1(ggml_sin, x);
    GRADIENT_1(ggml_cos, x);
    GRADIENT_1(ggml_sum, x);
    GRADIENT_1(ggml_sum_rows, x);
    GRADIENT_1(ggml_abs, x);
    GRADIENT_1(ggml_sgn, x);
    GRADIENT_1(ggml_neg, x);
    GRADIENT_1(ggml_step, x);
    GRADIENT_1(ggml_relu, x);
    GRADIENT_1(ggml_silu, x);
    GRADIENT_1(ggml_exp, x);
    GRADIENT_1(ggml_expm1, x);
    GRADIENT_1(ggml_softplus, x);
#ifndef LACKS_ggml_sigmoid_back
    GRADIENT_1(ggml_sigmoid, x);
    GRADIENT((5, 5, 3), (1), OP(ggml_tri, x, GGML_TRI_TYPE_LOWER));
    GRADIENT((8, 5), (1), OP(ggml_add, OP(ggml_sqr, x), OP(ggml_mean, x)));
    GRADIENT_1(ggml_add, OP(ggml_sum, OP(ggml_sqr, x)), OP(ggml_sum, x));
    GRADIENT((8, 5), (1), OP(ggml_add, OP(ggml_mean, x), OP(ggml_sum_rows, x)));
#endif
    IF_TANH_GRADIENT(GRADIENT_1(ggml_tanh, x));
    IF_ROPE_TRUNCATE(
        GRADIENT((8, 5, 3), (1), CALL(ggml_rope_set_truncate)(OP(ggml_rope, x, NEW(I32, 3), 8, 0), false)));
    GRADIENT_1(ggml_soft_max, x);
    GRADIENT_1(ggml_cont, x);
    GRADIENT_1(ggml_transpose, x);
    GRADIENT_2(ggml_add, x, y);
    GRADIENT_2(ggml_sub, x, y);
    GRADIENT_2(ggml_mul, x, y);
    GRADIENT_2(ggml_div, x, y);
#ifndef LACKS_ggml_geglu_erf
    GRADIENT_2(ggml_swiglu_split, x, y);
#endif
    GRADIENT_2(ggml_mul, x, x);
    GRADIENT_2(ggml_sub, OP(ggml_mul, x, y), OP(ggml_cos, x));
    GRADIENT((8, 5, 3), (8, 1, 3), OP(ggml_add, x, y));
    UNLESS_NARROW_GRADIENTS(GRADIENT((8, 5, 3), (8, 1, 3), OP(ggml_mul, x, y)));
    GRADIENT((8), (1), OP(ggml_mean, x));
    GRADIENT_1(ggml_add1, x, F(1));
    GRADIENT_1(ggml_scale_bias, x, 0.3f, 2.0f);
    GRADIENT_1(ggml_rms_norm, x, 1e-5f);
    GRADIENT_1(ggml_repeat_4d, x, 16, 5, 3, 2);
    GRADIENT_1(ggml_repeat_back, x, F(4, 5));
    GRADIENT((8, 5, 3), (8, 7, 3), OP(ggml_mul_mat, x, y));
    UNLESS_NARROW_GRADIENTS(GRADIENT((8, 5, 2), (8, 7, 6), OP(ggml_mul_mat, x, y)));
    GRADIENT((8, 5, 3), (4, 2), OP(ggml_acc, x, y, 64, 160, 480, 8));
    GRADIENT((8, 5, 3), (4, 2), OP(ggml_set, x, y, 64, 160, 480, 8));
    GRADIENT_1(ggml_cpy, x, F(8, 5, 3));
    IF_COPY_GRADIENT_RESHAPED(GRADIENT_1(ggml_cpy, x, F(120)));
    GRADIENT_1(ggml_cast, x, GGML_TYPE_F32);
    UNLESS_NARROW_GRADIENTS(GRADIENT_1(ggml_cont_2d, x, 10, 12));
    GRADIENT_1(ggml_transpose, OP(ggml_reshape_2d, x, 10, 12));
    GRADIENT_1(ggml_view_2d, x, 4, 3, 64, 8);
    GRADIENT_1(ggml_view_1d, OP(ggml_view_1d, x, 40, 16), 8, 4);
    GRADIENT_1(ggml_permute, x, 2, 0, 3, 1);
    GRADIENT((8, 9), (1), OP(ggml_get_rows, x, NEW(I32, 4)));
    GRADIENT_1(ggml_diag_mask_inf, x, 2);
    GRADIENT_1(ggml_diag_mask_zero, x, 2);
    // Until January 2025, the C library left the scale out of this gradient.
    GRADIENT_1(ggml_soft_max_ext, x, F(8, 5), IF_GRADIENT_FIRST(0.2f) UNLESS_GRADIENT_FIRST(1.0f), 8.0f);
    GRADIENT_1(ggml_rope_ext, x, NEW(I32, 3), F(4), 8, GGML_ROPE_TYPE_NEOX, 512, 1e4f, 0.5f, 0.7f, 1.1f, 32.0f, 1.5f);
#ifdef RGGML_HAS_GRADIENT_FIRST // Before that, it aborted on this one.
    GRADIENT_1(ggml_rope_multi, x, NEW(I32, 12), NULL, 8, (int[]){1, 2, 3, 4}, GGML_ROPE_TYPE_MROPE, 512, 1e4f, 0.5f,
               0.7f, 1.1f, 32.0f, 1.5f);
#endif
    GRADIENT((11, 9, 4, 2), (1), OP(ggml_im2col, F(3, 2, 4, 5), x, 1, 2, 5, 6, 3, 4, true, GGML_TYPE_F32));
    GRADIENT((3, 2, 4, 5), (11, 9, 4, 2), OP(ggml_conv_2d, x, y, 1, 2, 5, 6, 3, 4));
    GRADIENT_1(ggml_pool_2d, x, GGML_OP_POOL_AVG, 4, 3, 1, 2, 1.0f, 2.0f);
    GRADIENT_1(ggml_cross_entropy_loss, x, F(8, 5, 3));
}

int main(void) {
    for (unsigned variant = 0; variant < 40; variant++) {
        SAME(tangle(variant));
#ifndef LACKS_ggml_can_fuse_subgraph_ext
        fusion(variant);
#endif
    }
    backward();

    for (size_t size = 0; size < 1 << 26; size += size / 2 + 1) {
        CHECK(ggml_hash_size(size) == ORACLE(ggml_hash_size)(size));
        CHECK(ggml_graph_overhead_custom(size, false) == ORACLE(ggml_graph_overhead_custom)(size, false));
        CHECK(ggml_graph_overhead_custom(size, true) == ORACLE(ggml_graph_overhead_custom)(size, true));
    }
    return conclude();
}
