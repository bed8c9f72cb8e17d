// Single matrix products from plain arrays, on either library.
#pragma once

#include "check.h"
#include "ggml-cpu.h"
#include "ggml.h"
#include "isa.h"
#include "oracle.h"

#include <math.h>
#include <string.h>

static uint64_t random_state;

// In (0, 1).
static inline float uniform(void) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return ((float)(random_state >> 41) + 0.5f) / (1 << 23);
}

// Close to N(0, 1), and quick under an emulator.
static inline float normal(void) { return (uniform() + uniform() + uniform() + uniform() - 2) * 1.7320508f; }

// The two types for activations are never weights.
static inline bool is_weight_type(enum ggml_type type) {
    const bool is_float = type == GGML_TYPE_F32 || type == GGML_TYPE_F16 || type == GGML_TYPE_BF16;
    return is_float || (ggml_blck_size(type) > 1 && type != GGML_TYPE_Q8_1 && type != GGML_TYPE_Q8_K);
}

static inline struct ggml_context *new_context(void) {
    return ggml_init((struct ggml_init_params){16 << 20, NULL, false});
}

// Rounds or quantises `values` into all of `weights`.
static inline void fill_weights(struct ggml_tensor *weights, const float *values) {
    const int64_t depth = weights->ne[0];
    float *importance = malloc(sizeof(float) * depth);
    for (int64_t i = 0; i < depth; i++) {
        importance[i] = 1;
    }
    ggml_quantize_chunk(weights->type, values, weights->data, 0, ggml_nrows(weights), depth,
                        ggml_quantize_requires_imatrix(weights->type) ? importance : NULL);
    free(importance);
}

// Computes `product` on `threads` of our threads, or with 0 on the C library, and copies its result to `out`.
static inline void compute_product(struct ggml_context *ctx, struct ggml_tensor *product, int threads, float *out) {
    struct ggml_cgraph *graph = ggml_new_graph_custom(ctx, 8, false);
    ggml_build_forward_expand(graph, product);
    if (threads > 0) {
        CHECK(ggml_graph_compute_with_ctx(ctx, graph, threads) == GGML_STATUS_SUCCESS);
    } else {
        struct ggml_cplan plan = ORACLE(ggml_graph_plan)(graph, 1, NULL);
        plan.work_data = malloc(plan.work_size + 1);
        CHECK(ORACLE(ggml_graph_compute)(graph, &plan) == GGML_STATUS_SUCCESS);
        free(plan.work_data);
    }
    memcpy(out, product->data, ggml_nbytes(product));
}

// Multiplies `tokens` rows of `input`, all at once.
static inline void multiply(struct ggml_tensor *weights, const float *input, int tokens, int threads, float *out) {
    static struct ggml_context *ctx;
    ctx = ctx ? ctx : new_context();
    ggml_reset(ctx);
    struct ggml_tensor *rows = ggml_new_tensor_2d(ctx, GGML_TYPE_F32, weights->ne[0], tokens);
    memcpy(rows->data, input, ggml_nbytes(rows));
    compute_product(ctx, ggml_mul_mat(ctx, weights, rows), threads, out);
}
