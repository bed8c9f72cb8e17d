// Seeded tensors and graphs for the tests of the allocator and the scheduler.
#pragma once

#include "check.h"
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"

#include <math.h>
#include <string.h>

static inline uint32_t draw(uint32_t *seed, uint32_t bound) {
    *seed = *seed * 1664525u + 1013904223u;
    return (*seed >> 8) % bound;
}

static inline struct ggml_context *new_context(void) {
    return ggml_init((struct ggml_init_params){1024 * ggml_tensor_overhead() + ggml_graph_overhead(), NULL, true});
}

static inline ggml_backend_t new_cpu(void) {
    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(cpu, 1);
    return cpu;
}

static inline struct ggml_tensor *new_input(struct ggml_context *ctx, int64_t width, int64_t rows) {
    struct ggml_tensor *input = ggml_new_tensor_2d(ctx, GGML_TYPE_F32, width, rows);
    ggml_set_input(input);
    return input;
}

static inline struct ggml_cgraph *graph_of(struct ggml_context *ctx, struct ggml_tensor *output) {
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_set_output(output);
    ggml_build_forward_expand(graph, output);
    return graph;
}

static inline void fill_random(struct ggml_tensor *tensor, uint32_t seed) {
    float *values = malloc(ggml_nbytes(tensor));
    for (int64_t i = 0; i < ggml_nelements(tensor); i++) {
        values[i] = (float)draw(&seed, 2001) / 4000 - 0.25f;
    }
    ggml_backend_tensor_set(tensor, values, 0, ggml_nbytes(tensor));
    free(values);
}

// Kernels and splits may sum in different orders.
static inline bool same_values(const struct ggml_tensor *a, const struct ggml_tensor *b, float tolerance) {
    CHECK(ggml_are_same_shape(a, b));
    float *x = malloc(ggml_nbytes(a)), *y = malloc(ggml_nbytes(b));
    ggml_backend_tensor_get(a, x, 0, ggml_nbytes(a));
    ggml_backend_tensor_get(b, y, 0, ggml_nbytes(b));
    bool same = true;
    for (int64_t i = 0; i < ggml_nelements(a); i++) {
        same = same && fabsf(x[i] - y[i]) <= tolerance * (1 + fabsf(x[i]));
    }
    free(x);
    free(y);
    return same;
}

enum { WIDTHS = 3, MAX_HOMES = 4, SAMPLE_INPUTS = 3, MAX_STEPS = 80 };

static inline int64_t width_at(int index) { return 8 + 16 * index; }

// For each buffer type, a matrix from every width to every width.
struct weights {
    int homes;
    struct ggml_context *ctx[MAX_HOMES];
    ggml_backend_buffer_t buffer[MAX_HOMES];
    struct ggml_tensor *matrix[MAX_HOMES][WIDTHS][WIDTHS];
};

static inline struct weights new_weights(const ggml_backend_buffer_type_t *types, int homes) {
    struct weights w = {.homes = homes};
    for (int home = 0; home < homes; home++) {
        w.ctx[home] = new_context();
        for (int i = 0; i < WIDTHS * WIDTHS; i++) {
            w.matrix[home][i / WIDTHS][i % WIDTHS] =
                ggml_new_tensor_2d(w.ctx[home], GGML_TYPE_F32, width_at(i / WIDTHS), width_at(i % WIDTHS));
        }
        w.buffer[home] = ggml_backend_alloc_ctx_tensors_from_buft(w.ctx[home], types[home]);
        ggml_backend_buffer_set_usage(w.buffer[home], GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
        for (int i = 0; i < WIDTHS * WIDTHS; i++) {
            fill_random(w.matrix[home][i / WIDTHS][i % WIDTHS], (uint32_t)(home * 100 + i));
        }
    }
    return w;
}

static inline void free_weights(struct weights *w) {
    for (int home = 0; home < w->homes; home++) {
        ggml_backend_buffer_free(w->buffer[home]);
        ggml_free(w->ctx[home]);
    }
}

struct sample {
    struct ggml_context *ctx;
    struct ggml_cgraph *graph;
    // The inputs, and then each step's result.
    struct ggml_tensor *values[SAMPLE_INPUTS + MAX_STEPS];
    int count;
};

// Branches, views, ops that can work in place, and several outputs. The seed alone decides the structure.
static inline struct sample new_sample(const struct weights *w, uint32_t seed, int64_t rows) {
    struct sample s = {.ctx = new_context()};
    s.graph = ggml_new_graph(s.ctx);
    for (; s.count < SAMPLE_INPUTS; s.count++) {
        s.values[s.count] = new_input(s.ctx, width_at(s.count), rows);
    }
    for (int steps = 5 + (int)draw(&seed, MAX_STEPS - 5); steps > 0; steps--) {
        struct ggml_tensor *a = s.values[s.count - 1 - (int)draw(&seed, SAMPLE_INPUTS)], *b, *result;
        do {
            b = s.values[draw(&seed, (uint32_t)s.count)];
        } while (b->ne[0] != a->ne[0]);
        switch (draw(&seed, 9)) {
        case 0:
            result = ggml_add(s.ctx, a, b);
            break;
        case 1:
            result = ggml_mul(s.ctx, b, ggml_tanh(s.ctx, a));
            break;
        case 2:
            result = ggml_scale(s.ctx, a, 0.75f);
            break;
        case 3:
            result = ggml_sin(s.ctx, a);
            break;
        case 4:
            result = ggml_sub(s.ctx, ggml_reshape_2d(s.ctx, ggml_cos(s.ctx, a), a->ne[0], rows), b);
            break;
        case 5:
            result = ggml_cont(s.ctx, ggml_view_2d(s.ctx, a, width_at(0), rows, a->nb[1], 0));
            break;
        default: {
            int home = (int)draw(&seed, (uint32_t)w->homes);
            result = ggml_mul_mat(s.ctx, w->matrix[home][a->ne[0] / 16][draw(&seed, WIDTHS)], a);
        }
        }
        if (steps == 1 || draw(&seed, 8) == 0) {
            ggml_set_output(result);
            ggml_build_forward_expand(s.graph, result);
        }
        s.values[s.count++] = result;
    }
    return s;
}

static inline void fill_inputs(const struct sample *s, uint32_t seed) {
    for (int i = 0; i < SAMPLE_INPUTS; i++) {
        if (s->values[i]->data) {
            fill_random(s->values[i], seed + (uint32_t)i);
        }
    }
}

// Checks a computed sample against the CPU, where every tensor has memory of its own. `on_host` has the same weights.
static inline void check_sample(const struct sample *s, const struct weights *on_host, uint32_t seed,
                                uint32_t input_seed) {
    struct sample plain = new_sample(on_host, seed, s->values[0]->ne[1]);
    ggml_backend_t cpu = new_cpu();
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(plain.ctx, cpu);
    fill_inputs(&plain, input_seed);
    CHECK(ggml_backend_graph_compute(cpu, plain.graph) == GGML_STATUS_SUCCESS);
    for (int i = SAMPLE_INPUTS; i < s->count; i++) {
        CHECK(!(plain.values[i]->flags & GGML_TENSOR_FLAG_OUTPUT) || same_values(plain.values[i], s->values[i], 1e-5f));
    }
    ggml_backend_buffer_free(buffer);
    ggml_backend_free(cpu);
    ggml_free(plain.ctx);
}

static inline struct weights new_host_weights(int homes) {
    ggml_backend_buffer_type_t host = ggml_backend_cpu_buffer_type();
    return new_weights((ggml_backend_buffer_type_t[MAX_HOMES]){host, host, host, host}, homes);
}
