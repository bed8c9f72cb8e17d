// Gradients that the C library refuses or gets wrong, checked against central differences.

#include "check.h"
#include "ggml-cpu.h"

#include <math.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static struct ggml_context *ctx;

static struct ggml_tensor *random_tensor(const int64_t shape[GGML_MAX_DIMS]) {
    struct ggml_tensor *t = ggml_new_tensor(ctx, GGML_TYPE_F32, GGML_MAX_DIMS, shape);
    for (int i = 0; i < ggml_nelements(t); i++) ggml_set_f32_1d(t, i, 1.0f + (float)(rand() % 1000) / 1000);
    return t;
}

static struct ggml_tensor *matrix(int columns, int rows) { return random_tensor((int64_t[]){columns, rows, 1, 1}); }

static struct ggml_tensor *param(int columns, int rows) {
    struct ggml_tensor *t = matrix(columns, rows);
    ggml_set_param(t);
    return t;
}

static float evaluate(struct ggml_cgraph *graph, struct ggml_tensor *loss) {
    CHECK(ggml_graph_compute_with_ctx(ctx, graph, 1) == GGML_STATUS_SUCCESS);
    return ggml_get_f32_1d(loss, 0);
}

static void check_gradient(struct ggml_tensor *x, struct ggml_tensor *output) {
    // Random weights give each output its own gradient.
    struct ggml_tensor *loss = ggml_sum(ctx, ggml_mul(ctx, output, random_tensor(output->ne)));
    ggml_set_loss(loss);
    struct ggml_cgraph *forward = ggml_new_graph_custom(ctx, 64, false);
    ggml_build_forward_expand(forward, loss);
    struct ggml_cgraph *backward = ggml_graph_dup(ctx, forward, true);
    ggml_build_backward_expand(ctx, backward, NULL);
    ggml_graph_reset(backward);
    evaluate(backward, loss);

    for (int i = 0; i < ggml_nelements(x); i++) {
        const float centre = ggml_get_f32_1d(x, i), step = 1.0f / 64;
        ggml_set_f32_1d(x, i, centre + step);
        const float above = evaluate(forward, loss);
        ggml_set_f32_1d(x, i, centre - step);
        const float slope = (above - evaluate(forward, loss)) / (2 * step);
        ggml_set_f32_1d(x, i, centre);
        CHECK(fabsf(ggml_get_f32_1d(ggml_graph_get_grad(backward, x), i) - slope) < 2e-3f * (1 + fabsf(slope)));
    }
}

int main(void) {
    ctx = ggml_init((struct ggml_init_params){.mem_size = 16 << 20});
    struct ggml_tensor *scalar = param(1, 1), *row = param(4, 1), *x = param(4, 3);
    check_gradient(scalar, ggml_add1(ctx, matrix(4, 3), scalar));
    check_gradient(row, ggml_sub(ctx, matrix(4, 3), row));
    check_gradient(row, ggml_div(ctx, matrix(4, 3), row));
    check_gradient(x, ggml_mul(ctx, x, ggml_mean(ctx, x)));
    check_gradient(x, ggml_cont(ctx, ggml_transpose(ctx, ggml_cpy(ctx, x, matrix(6, 2)))));
    check_gradient(x, ggml_cont(ctx, ggml_transpose(ctx, ggml_cont(ctx, x))));
    const int64_t broadcasts[][2] = {{2, 1}, {1, 2}, {2, 2}};
    for (size_t i = 0; i < COUNT_OF(broadcasts); i++) {
        struct ggml_tensor *weights = random_tensor((int64_t[]){2, 1, 2, 2});
        ggml_set_param(weights);
        check_gradient(
            weights,
            ggml_mul_mat(ctx, weights, random_tensor((int64_t[]){2, 1, 2 * broadcasts[i][0], 2 * broadcasts[i][1]})));
    }
#ifdef RGGML_HAS_ROPE_SET_OFFSET
    check_gradient(x, ggml_rope_set_offset(ggml_rope(ctx, x, ggml_new_i32(ctx, 1), 2, GGML_ROPE_TYPE_NORMAL), 2));
#endif
    ggml_free(ctx);
}
