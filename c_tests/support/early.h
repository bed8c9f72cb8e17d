// For the releases of June 2023: tensors with random elements, on our library or on the C one.
#pragma once

#include "check.h"
#include "ggml.h"
#include "oracle.h"

#include <math.h>
#include <string.h>

typedef struct ggml_tensor tensor;

static bool on_oracle;
static struct ggml_context *ctx;
static struct ggml_cgraph graph;
static uint32_t random_state;

// The function of the library that is being run, and a call of it that takes the context first.
#define CALL(function) (on_oracle ? ORACLE(function) : function)
#define OP(function, ...) CALL(function)(ctx, __VA_ARGS__)

#define EACH(type, name, ...)                                              \
    for (type name##_all[] = {__VA_ARGS__}, *name##_at = name##_all, name; \
         name##_at < name##_all + COUNT_OF(name##_all) && (name = *name##_at, 1); name##_at++)

// Starts again, with an empty context and graph.
static inline void begin(bool oracle) {
    if (ctx) CALL(ggml_free)(ctx);
    on_oracle = oracle;
    ctx = CALL(ggml_init)((struct ggml_init_params){4 << 20, NULL, false});
    // The C library's threads spin.
    graph = (struct ggml_cgraph){.n_threads = oracle ? 1 : 3};
    random_state = 1;
}

// Blocks are the C library's on both sides.
static inline tensor *fill(tensor *t, float low, float high) {
    static float values[1 << 16];
    const int count = (int)ggml_nelements(t);
    CHECK(count <= (int)COUNT_OF(values));
    for (int i = 0; i < count; i++) {
        random_state = random_state * 1664525 + 1013904223;
        values[i] = low + (high - low) * (float)(random_state >> 8) / (1 << 24);
        if (!ggml_is_quantized(t->type)) ggml_set_f32_1d(t, i, values[i]);
    }
    if (ggml_is_quantized(t->type)) {
        ORACLE(ggml_internal_get_quantize_fn)(t->type).quantize_row_q(values, t->data, count);
    }
    return t;
}

// A random tensor, of as many dimensions as are given.
#define SHAPED(type, ...) OP(ggml_new_tensor, type, COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
#define RANDOM(type, ...) fill(SHAPED(type, __VA_ARGS__), -1, 1)
#define R(...) RANDOM(GGML_TYPE_F32, __VA_ARGS__)
#define H(...) RANDOM(GGML_TYPE_F16, __VA_ARGS__)
#define POSITIVE(...) fill(SHAPED(GGML_TYPE_F32, __VA_ARGS__), 0.5f, 2)
#define BELOW(limit, ...) fill(SHAPED(GGML_TYPE_I32, __VA_ARGS__), 0, limit)

static inline tensor *param(tensor *t) {
    OP(ggml_set_param, t);
    return t;
}

static inline tensor *computed(tensor *result) {
    CALL(ggml_build_forward_expand)(&graph, result);
    OP(ggml_graph_compute, &graph);
    return result;
}

// The sum of the outputs, each with a random weight. Its gradients are computed too.
static inline tensor *differentiated(tensor *output, bool keep) {
    static struct ggml_cgraph backward;
    tensor *loss = OP(ggml_sum, OP(ggml_mul, OP(ggml_cont, output), fill(OP(ggml_dup_tensor, output), -1, 1)));
    CALL(ggml_build_forward_expand)(&graph, loss);
    backward = OP(ggml_build_backward, &graph, keep);
    CALL(ggml_graph_reset)(&graph);
    ggml_set_f32(loss->grad, 1);
    OP(ggml_graph_compute, &backward);
    return loss;
}

// The squared error of a linear model, whose weights are its first operand's.
static inline tensor *squared_error(tensor *weights) {
    tensor *inputs = R(4, 16), *targets = R(3, 16);
    return OP(ggml_sum, OP(ggml_sqr, OP(ggml_sub, OP(ggml_mul_mat, weights, inputs), targets)));
}

static inline struct ggml_opt_params quiet(enum ggml_opt_type type) {
    struct ggml_opt_params params = CALL(ggml_opt_default_params)(type);
    params.print_forward_graph = params.print_backward_graph = false;
    return params;
}

// Functions for the custom ops.

static inline void twice(int n, float *dst, const float *a) {
    for (int i = 0; i < n; i++) dst[i] = 2 * a[i];
}

static inline void difference(int n, float *dst, const float *a, const float *b) {
    for (int i = 0; i < n; i++) dst[i] = a[i] - b[i];
}

static inline void twice_whole(tensor *dst, const tensor *a) { twice((int)ggml_nelements(dst), dst->data, a->data); }

static inline void difference_whole(tensor *dst, const tensor *a, const tensor *b) {
    difference((int)ggml_nelements(dst), dst->data, a->data, b->data);
}

static inline void less_twice(tensor *dst, const tensor *a, const tensor *b, const tensor *c) {
    difference_whole(dst, a, b);
    for (int i = 0; i < 2; i++) difference_whole(dst, dst, c);
}
