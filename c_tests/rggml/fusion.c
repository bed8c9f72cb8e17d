// Fusion changes no value that anyone can read: random attention graphs against the same graphs on the plain kernels.

#include "check.h"
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"

#include <math.h>
#include <string.h>

// Who, besides the next node, reads the scores or the probabilities.
enum reader { NOBODY, OUTPUT_FLAG, LATER_NODE, LATER_VIEW, CALLBACK, OWN_MEMORY, IN_PLACE, READER_COUNT };

enum { LAYERS = 3, MOST_VALUES = 1 << 20 };

struct seen {
    float values[MOST_VALUES];
    size_t count;
};

static uint32_t state;

static uint32_t below(uint32_t limit) {
    state = state * 1664525u + 1013904223u;
    return (state >> 8) % limit;
}

static void look_at(struct seen *seen, const struct ggml_tensor *tensor) {
    CHECK(seen->count + (size_t)ggml_nelements(tensor) <= MOST_VALUES);
    ggml_backend_tensor_get(tensor, seen->values + seen->count, 0, ggml_nbytes(tensor));
    seen->count += (size_t)ggml_nelements(tensor);
}

// Reads a watched node's last operand too, as llama.cpp's importance matrix tool does.
static bool watch(struct ggml_tensor *node, bool is_question, void *seen) {
    if (is_question) {
        return strcmp(node->name, "watched") == 0;
    }
    look_at(seen, node);
    look_at(seen, node->op == GGML_OP_MUL_MAT ? node->src[1] : node);
    return true;
}

static struct ggml_tensor *input(struct ggml_context *ctx, enum ggml_type type, int64_t a, int64_t b, int64_t c) {
    struct ggml_tensor *tensor = ggml_new_tensor_3d(ctx, type, a, b, c);
    ggml_set_input(tensor);
    return ggml_set_name(tensor, "input");
}

static void run(uint32_t seed, bool is_plain, struct seen *seen) {
    state = seed;
    seen->count = 0;
    const enum reader reader = seed % READER_COUNT;
    const int64_t width = 8 + below(40), tokens = 1 + below(2) * below(40), cells = 1 + below(70);
    const int64_t groups = 1 + below(2), heads = groups * (1 + below(3));
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){1 << 20, NULL, true});
    struct ggml_cgraph *graph = ggml_new_graph(ctx);

    struct ggml_tensor *kept[LAYERS], *x = input(ctx, GGML_TYPE_F32, width, tokens, heads);
    for (int layer = 0; layer < LAYERS; layer++) {
        const enum ggml_type cache = below(2) ? GGML_TYPE_F16 : GGML_TYPE_F32;
        struct ggml_tensor *keys = input(ctx, cache, width, cells, groups),
                           *values = input(ctx, cache, cells, width, groups);
        struct ggml_tensor *mask = below(2) ? input(ctx, cache, cells, tokens, 1) : NULL;
        struct ggml_tensor *scores = ggml_mul_mat(ctx, keys, x);
        struct ggml_tensor *weights = (reader == IN_PLACE ? ggml_soft_max_ext_inplace : ggml_soft_max_ext)(
            ctx, scores, mask, 0.5f, mask ? below(3) : 0);
        if (below(3) == 0) {
            ggml_soft_max_add_sinks(weights, input(ctx, GGML_TYPE_F32, heads, 1, 1));
        }
        struct ggml_tensor *mixed = ggml_mul_mat(ctx, values, weights);
        x = ggml_scale(ctx, mixed, 3.0f);
        kept[layer] = below(2) ? scores : weights;
        if (reader == LATER_NODE) {
            x = ggml_add(ctx, x, ggml_sum_rows(ctx, ggml_sqr(ctx, kept[layer])));
        } else if (reader == LATER_VIEW) {
            x = ggml_add(ctx, x, ggml_view_1d(ctx, kept[layer], 1, 0));
        } else if (reader == OUTPUT_FLAG) {
            ggml_set_output(kept[layer]);
        } else if (reader == CALLBACK) {
            ggml_set_name(below(2) ? mixed : kept[layer], "watched");
        }
        x = ggml_rms_norm(ctx, x, 1e-3f);
    }
    ggml_build_forward_expand(graph, x);

    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_use_ref(cpu, is_plain);
    ggml_backend_buffer_t own = reader == OWN_MEMORY ? ggml_backend_alloc_ctx_tensors(ctx, cpu) : NULL;
    ggml_backend_sched_t sched = ggml_backend_sched_new(&cpu, NULL, 1, GGML_DEFAULT_GRAPH_SIZE, false, false);
    ggml_backend_sched_set_eval_callback(sched, reader == CALLBACK ? watch : NULL, seen);
    CHECK(ggml_backend_sched_alloc_graph(sched, graph));
    for (struct ggml_tensor *t = ggml_get_first_tensor(ctx); t; t = ggml_get_next_tensor(ctx, t)) {
        for (int i = 0; strcmp(t->name, "input") == 0 && i < ggml_nelements(t); i++) {
            ggml_set_f32_1d(t, i, below(2001) / 1000.0f - 1.0f);
        }
    }
    CHECK(ggml_backend_sched_graph_compute(sched, graph) == GGML_STATUS_SUCCESS);

    look_at(seen, x);
    for (int layer = 0; layer < LAYERS && (reader == OUTPUT_FLAG || reader == OWN_MEMORY); layer++) {
        look_at(seen, kept[layer]);
    }
    ggml_backend_sched_free(sched);
    ggml_backend_buffer_free(own);
    ggml_backend_free(cpu);
    ggml_free(ctx);
}

// The first query sees no cell, and the second all but the last, whose key is NaN.
static void test_masked_cells(bool is_plain, bool reads_probabilities, const float *sink) {
    enum { CELLS = 21 };
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){1 << 20, NULL, true});
    struct ggml_tensor *queries = input(ctx, GGML_TYPE_F32, 1, 2, 1), *keys = input(ctx, GGML_TYPE_F32, 1, CELLS, 1);
    struct ggml_tensor *values = input(ctx, GGML_TYPE_F32, CELLS, 1, 1), *mask = input(ctx, GGML_TYPE_F32, CELLS, 2, 1);
    struct ggml_tensor *sinks = sink ? input(ctx, GGML_TYPE_F32, 1, 1, 1) : NULL;
    struct ggml_tensor *weights = ggml_soft_max_ext(ctx, ggml_mul_mat(ctx, keys, queries), mask, 0.5f, 0);
    ggml_soft_max_add_sinks(weights, sinks);
    if (reads_probabilities) {
        ggml_set_output(weights);
    }
    struct ggml_tensor *result = ggml_cont(ctx, ggml_mul_mat(ctx, values, weights));
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, result);
    ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
    CHECK(ggml_gallocr_alloc_graph(allocator, graph));

    ggml_set_f32(queries, 1);
    ggml_set_f32(values, 21);
    ggml_set_f32_1d(ggml_set_f32(keys, 0), CELLS - 1, NAN);
    for (int i = 0; i < 2 * CELLS; i++) {
        ggml_set_f32_1d(mask, i, i < CELLS || i == 2 * CELLS - 1 ? -INFINITY : 0);
    }
    if (sink) {
        ggml_set_f32(sinks, *sink);
    }
    struct ggml_cplan plan = ggml_graph_plan(graph, 1, NULL);
    plan.use_ref = is_plain;
    CHECK(ggml_graph_compute(graph, &plan) == GGML_STATUS_SUCCESS);
    CHECK(ggml_get_f32_1d(result, 0) == 0 &&
          fabsf(ggml_get_f32_1d(result, 1) - (sink && *sink == 0 ? 20 : 21)) < 1e-4f);
    for (int cell = 0; reads_probabilities && cell < CELLS; cell++) {
        CHECK(ggml_get_f32_1d(weights, cell) == 0);
    }
    ggml_gallocr_free(allocator);
    ggml_free(ctx);
}

int main(void) {
    const float *sinks[] = {NULL, &(float){0}, &(float){-INFINITY}};
    for (size_t i = 0; i < 4 * COUNT_OF(sinks); i++) {
        test_masked_cells(i & 1, i & 2, sinks[i / 4]);
    }
    static struct seen plain, fused, again;
    for (uint32_t seed = 0; seed < 30 * READER_COUNT; seed++) {
        run(seed, true, &plain);
        run(seed, false, &fused);
        run(seed, false, &again);
        CHECK(plain.count == fused.count && memcmp(fused.values, again.values, fused.count * sizeof(float)) == 0);
        for (size_t i = 0; i < plain.count; i++) {
            CHECK(fabsf(fused.values[i] - plain.values[i]) <= 1e-3f * fmaxf(1.0f, fabsf(plain.values[i])));
        }
    }
    return 0;
}
