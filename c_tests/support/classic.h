// For the releases of 2023: runs the same steps on both libraries, and compares the numbers that they give.
#pragma once

#include "ggml-backend-impl.h"
// It hides the names that the release lacks, so it comes after ggml's headers.
#include "same_graph.h"

#include <math.h>

// Tolerances, as shares of an element's size plus the typical size: a few roundings of a float, a sum of many,
// a function that the C library looks up in a table of half-precision floats, and activations of 8 bits.
#define TIGHT 1e-6
#define SUMMED 2e-5
#define TABLED 2e-3
#define EIGHT_BITS 3e-2

static uint32_t random_state;

static inline float uniform(float low, float high) {
    random_state = random_state * 1664525 + 1013904223;
    return low + (high - low) * (float)(random_state >> 8) / (1 << 24);
}

// Gives a contiguous tensor random elements, if it has data. Blocks are the C library's on both sides.
static inline tensor *fill(tensor *t, float low, float high) {
    static float values[1 << 16];
    const int count = (int)ggml_nelements(t);
    CHECK(count <= (int)COUNT_OF(values));
    for (int i = 0; t->data && i < count; i++) {
        values[i] = uniform(low, high);
        if (!ggml_is_quantized(t->type)) ggml_set_f32_1d(t, i, values[i]);
    }
    if (t->data && ggml_is_quantized(t->type)) {
        ORACLE(ggml_free)(ORACLE(ggml_init)((struct ggml_init_params){1024, NULL, true}));
        ORACLE(ggml_internal_get_type_traits)(t->type).from_float(values, t->data, count);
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
#define SCALE(function, a, factor) \
    OP(function, a, IF_SCALE_TENSOR(OP(ggml_new_f32, factor)) UNLESS_SCALE_TENSOR(factor))

static inline tensor *param(tensor *t) {
    OP(ggml_set_param, t);
    return t;
}

// What each side has noted since `begin`.
static struct {
    float values[1 << 17];
    int count;
} notes[2];

static inline void note(double value) {
    CHECK(notes[on_oracle].count < (int)COUNT_OF(notes[0].values));
    notes[on_oracle].values[notes[on_oracle].count++] = (float)value;
}

static inline void note_elements(const tensor *t) {
    for (int i = 0; i < ggml_nelements(t); i++) note(ggml_get_f32_1d(t, i));
}

static inline void begin(bool oracle) {
    start_case(oracle, false);
    random_state = 1;
    notes[oracle].count = 0;
}

static inline void run(struct ggml_cgraph *whole) {
    // The C library's threads spin, and some of its ops ask for too little memory.
    static uint8_t work[1 << 20];
    struct ggml_cplan plan = CALL(ggml_graph_plan)(whole, on_oracle ? 1 : 3);
    CHECK(plan.work_size < sizeof work);
    plan.work_data = work;
    CHECK(CALL(ggml_graph_compute)(whole, &plan) == GGML_EXIT_SUCCESS);
}

static inline void note_result(tensor *result) {
    CALL(ggml_build_forward_expand)(graph, result);
    run(graph);
    note_elements(result);
}

static inline void compare_notes(int line, double tolerance) {
    const float *ours = notes[0].values, *theirs = notes[1].values;
    const int count = notes[1].count;
    double typical = 0;
    for (int i = 0; i < count; i++) typical += isfinite(theirs[i]) ? fabsf(theirs[i]) / count : 0;
    int same = 0;
    while (same < count && (ours[same] == theirs[same] ||
                            fabsf(ours[same] - theirs[same]) <= tolerance * (fabsf(theirs[same]) + typical))) {
        same++;
    }
    if (count == 0 || same < count || notes[0].count != count) {
        fprintf(stderr, "line %d: number %d of our %d and their %d is %.9g, not %.9g\n", line, same, notes[0].count,
                count, ours[same], theirs[same]);
        cases_failed++;
    }
    cases_compared++;
}

// Runs a statement on each library, in a new context, and compares what it notes.
#define AGREE(tolerance, ...)                   \
    do {                                        \
        if (!IS_IN_RELEASE(__VA_ARGS__)) break; \
        for (int side = 0; side < 2; side++) {  \
            begin(side);                        \
            __VA_ARGS__;                        \
            CALL(ggml_free)(ctx);               \
        }                                       \
        compare_notes(__LINE__, tolerance);     \
    } while (0)

#define EACH(type, name, ...)                                              \
    for (type name##_all[] = {__VA_ARGS__}, *name##_at = name##_all, name; \
         name##_at < name##_all + COUNT_OF(name##_all) && (name = *name##_at, 1); name##_at++)
