// Compares our kernels with the C library's: SAME(tolerance, ggml_add(ctx, f32(3, 2, 1, 1), f32(3, 1, 1, 1))).
//
// The expression is evaluated once for each library, with the same random numbers. Each element may be off by the
// tolerance times the sum of its own size and the typical size.
#pragma once

#include "check.h"
#include "ggml-cpu.h"
#include "ggml.h"
#include "isa.h"
#include "oracle.h"
#include "release.h"

#include <math.h>
#include <string.h>

typedef struct ggml_tensor tensor;

enum { OURS, THEIRS };
enum { CONTEXT_BYTES = 48 << 20 };

static struct ggml_context *ctx;
static struct ggml_context *contexts[2];
static tensor *results[2];
static uint32_t random_state;
static int mismatches;

static inline float uniform(float low, float high) {
    random_state = random_state * 1664525 + 1013904223;
    return low + (high - low) * (float)(random_state >> 8) / (1 << 24);
}

static inline tensor *ranged(enum ggml_type type, int n0, int n1, int n2, int n3, float low, float high) {
    tensor *t = ggml_new_tensor_4d(ctx, type, n0, n1, n2, n3);
    const int64_t count = ggml_nelements(t);
    float *values = malloc(sizeof(float) * (count + n0 + 1));
    for (int64_t i = 0; i < count + n0; i++) {
        values[i] = i < count ? uniform(low, high) : 1;
    }
    if (type == GGML_TYPE_I32) {
        for (int64_t i = 0; i < count; i++) {
            ((int32_t *)t->data)[i] = (int32_t)values[i];
        }
    } else if (count > 0) {
        const float *importance = ggml_quantize_requires_imatrix(type) ? values + count : NULL;
        ggml_quantize_chunk(type, values, t->data, 0, ggml_nrows(t), n0, importance);
    }
    free(values);
    return t;
}

static inline tensor *typed(enum ggml_type type, int n0, int n1, int n2, int n3) {
    return ranged(type, n0, n1, n2, n3, -1, 1);
}

static inline tensor *f32(int n0, int n1, int n2, int n3) { return typed(GGML_TYPE_F32, n0, n1, n2, n3); }
static inline tensor *f16(int n0, int n1, int n2, int n3) { return typed(GGML_TYPE_F16, n0, n1, n2, n3); }

static inline tensor *indices(int n0, int n1, int limit) { return ranged(GGML_TYPE_I32, n0, n1, 1, 1, 0, limit); }

// Distinct indices below `limit`, which must be prime.
static inline tensor *distinct(enum ggml_type type, int count, int limit) {
    tensor *t = ggml_new_tensor_1d(ctx, type, count);
    for (int i = 0; i < count; i++) {
        const int64_t index = (5 + 3 * i) % limit;
        if (type == GGML_TYPE_I64) {
            ((int64_t *)t->data)[i] = index;
        } else {
            ((int32_t *)t->data)[i] = (int32_t)index;
        }
    }
    return t;
}

// A view with gaps after each row, plane and batch, which starts one block into its tensor.
static inline tensor *gapped(enum ggml_type type, int n0, int n1, int n2, int n3) {
    tensor *t = typed(type, n0 + 3 * (int)ggml_blck_size(type), n1 + 1, n2 + 1, n3);
    return ggml_view_4d(ctx, t, n0, n1, n2, n3, t->nb[1], t->nb[2], t->nb[3], t->nb[0]);
}

// A view whose columns are dense and whose rows are not.
static inline tensor *turned(enum ggml_type type, int n0, int n1, int n2, int n3) {
    return ggml_transpose(ctx, typed(type, n1, n0, n2, n3));
}

// A mask that hides the later cells from each row, and adds noise to the others.
static inline tensor *causal(enum ggml_type type, int cells, int rows) {
    tensor *t = typed(type, cells, rows, 1, 1);
    for (int row = 0; row < rows; row++) {
        for (int cell = cells - rows + row + 1; cell < cells; cell++) {
            if (cell > 0) {
                ggml_set_f32_nd(t, cell, row, 0, 0, -INFINITY);
            }
        }
    }
    return t;
}

static inline void begin(int side) {
    if (!contexts[side]) {
        contexts[side] = ggml_init((struct ggml_init_params){CONTEXT_BYTES, NULL, false});
    }
    ctx = contexts[side];
    ggml_reset(ctx);
    random_state = 1;
}

static inline void compute(int side, tensor *result) {
    struct ggml_cgraph *graph = ggml_new_graph_custom(ctx, 64, false);
    ggml_build_forward_expand(graph, result);
    // Whatever a kernel forgets to write shows as a difference.
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++) {
        tensor *node = ggml_graph_node(graph, i);
        if (!node->view_src && node->op != GGML_OP_NONE) {
            memset(node->data, side == OURS ? 0x7b : 0, ggml_nbytes(node));
        }
    }
    if (side == OURS) {
        CHECK(ggml_graph_compute_with_ctx(ctx, graph, 3) == GGML_STATUS_SUCCESS);
    } else {
        struct ggml_cplan plan = ORACLE(ggml_graph_plan)(graph, 1, NULL);
        // Some releases ask for too little.
        plan.work_data = malloc(plan.work_size + (1 << 20));
        CHECK(ORACLE(ggml_graph_compute)(graph, &plan) == GGML_STATUS_SUCCESS);
        free(plan.work_data);
    }
    // A view is compared with all that lies around it.
    results[side] = result->view_src ? result->view_src : result;
}

static inline float *floats_of(const tensor *t) {
    const int64_t count = ggml_nelements(t);
    float *values = malloc(sizeof(float) * (count + 1));
    if (t->type == GGML_TYPE_F32) {
        memcpy(values, t->data, sizeof(float) * count);
    } else if (t->type == GGML_TYPE_I32 || t->type == GGML_TYPE_I64) {
        for (int64_t i = 0; i < count; i++) {
            values[i] = t->type == GGML_TYPE_I32 ? ((int32_t *)t->data)[i] : ((int64_t *)t->data)[i];
        }
    } else {
        ggml_get_type_traits(t->type)->to_float(t->data, values, count);
    }
    return values;
}

static inline void compare(int line, const char *text, double tolerance) {
    const int64_t count = ggml_nelements(results[OURS]);
    float *ours = floats_of(results[OURS]), *theirs = floats_of(results[THEIRS]);
    double typical = 0;
    for (int64_t i = 0; i < count; i++) {
        typical += fabsf(theirs[i]) < 1e3f ? fabsf(theirs[i]) / count : 0;
    }
    for (int64_t i = 0; i < count; i++) {
        const bool is_same = ours[i] == theirs[i] || (isnan(ours[i]) && isnan(theirs[i]));
        const bool is_near =
            isfinite(theirs[i]) && fabs(ours[i] - theirs[i]) <= tolerance * (fabsf(theirs[i]) + typical);
        if (!is_same && !is_near) {
            const tensor *t = results[OURS], *source = t->src[0] ? t->src[0] : t;
            fprintf(stderr, "line %d: %s\n    from %s, element %d of [%d %d %d %d] is %.9g, not %.9g\n", line, text,
                    ggml_type_name(source->type), (int)i, (int)t->ne[0], (int)t->ne[1], (int)t->ne[2], (int)t->ne[3],
                    ours[i], theirs[i]);
            mismatches++;
            break;
        }
    }
    free(ours);
    free(theirs);
}

#define SAME(tolerance, expression)                     \
    do {                                                \
        if (!IS_IN_RELEASE(expression)) {               \
            break;                                      \
        }                                               \
        for (int side = OURS; side <= THEIRS; side++) { \
            begin(side);                                \
            compute(side, expression);                  \
        }                                               \
        compare(__LINE__, #expression, tolerance);      \
    } while (0)

#define EACH(name, ...)                                         \
    for (int name##_all[] = {__VA_ARGS__}, name##_at = 0, name; \
         name##_at < (int)COUNT_OF(name##_all) && (name = name##_all[name##_at], 1); name##_at++)

// Tolerances: a few roundings of a float, a sum of many floats, and one rounding to half precision.
#define TIGHT 1e-6
#define SUMMED 2e-5
#define HALF 1.5e-3

#define F32 GGML_TYPE_F32
#define F16 GGML_TYPE_F16
#define BF16 GGML_TYPE_BF16
#define I32 GGML_TYPE_I32
