// Builds an expression on both libraries, and checks that they leave the same graph in no more memory.
#pragma once

#include "check.h"
#include "ggml-impl.h"
#include "oracle.h"
#include "release.h"

#include <inttypes.h>
#include <string.h>

typedef struct ggml_tensor tensor;

static bool on_oracle;
static struct ggml_context *ctx;
static struct ggml_cgraph *graph;
static int cases_compared, cases_lacked, cases_failed;

// The function of the library that is being run, and a call of it that takes the context first.
#define CALL(function) (on_oracle ? ORACLE(function) : function)
#define OP(function, ...) CALL(function)(ctx, __VA_ARGS__)

// A new tensor. Lengths that are left out are 1.
#define NEW(type, ...) NEW_4D(type, __VA_ARGS__, 1, 1, 1, 1)
#define NEW_4D(type, ne0, ne1, ne2, ne3, ...) OP(ggml_new_tensor_4d, GGML_TYPE_##type, ne0, ne1, ne2, ne3)
#define F(...) NEW(F32, __VA_ARGS__)

static inline tensor *named(tensor *t, const char *name) { return CALL(ggml_set_name)(t, name); }

// Nodes count up from 1, and leaves down from -1. Anything else is 0.
static inline int place_of(const tensor *t) {
    for (int i = 0; i < graph->n_nodes; i++) {
        if (graph->nodes[i] == t) return i + 1;
    }
    for (int i = 0; i < graph->n_leafs; i++) {
        if (graph->leafs[i] == t) return -i - 1;
    }
    return 0;
}

static inline void describe(FILE *out, const tensor *t) {
    fprintf(out, "%d '%s' %s %s", place_of(t), t->name, ggml_op_name(t->op), ggml_type_name(t->type));
    for (int dim = 0; dim < GGML_MAX_DIMS; dim++) fprintf(out, " %" PRId64 "/%zu", t->ne[dim], t->nb[dim]);

    // The C library copies a custom op's parameters with their padding, which may hold anything.
    const bool padded = t->op >= GGML_OP_MAP_CUSTOM1 && t->op < GGML_OP_CROSS_ENTROPY_LOSS && sizeof(void *) == 8;
    fputs(" params", out);
    for (size_t i = 0; i < COUNT_OF(t->op_params); i++) fprintf(out, " %x", padded && i == 3 ? 0 : t->op_params[i]);
    fputs(" sources", out);
    for (int i = 0; i < GGML_MAX_SRC; i++) t->src[i] ? fprintf(out, " %d", place_of(t->src[i])) : fputs(" -", out);

    const char *start = t->view_src ? (const char *)t->view_src->data : (const char *)t;
    fprintf(out, " view %d+%zu data %td", place_of(t->view_src), t->view_offs, t->data ? (char *)t->data - start : -1);
#ifdef RGGML_HAS_CLASSIC
    CHECK(ggml_hash_contains(graph->visited_hash_table, (tensor *)t));
    CHECK(ORACLE(ggml_hash_contains)(graph->visited_hash_table, (tensor *)t));
    IF_TENSOR_RANK(fprintf(out, " rank %d", t->n_dims));
    fprintf(out, " param %d grad %s\n", t->is_param, t->grad ? ggml_type_name(t->grad->type) : "-");
#else
    // This probes the set with the inline C that backends use.
    const size_t slot = ggml_hash_find(&graph->visited_hash_set, t);
    CHECK(slot != GGML_HASHSET_FULL && ggml_bitset_get(graph->visited_hash_set.used, slot));
    IF_USE_COUNTS(fprintf(out, " uses %d", graph->use_counts[slot]));
    fprintf(out, " flags %d grad %d sum %d\n", t->flags, place_of(CALL(ggml_graph_get_grad)(graph, t)),
            place_of(CALL(ggml_graph_get_grad_acc)(graph, t)));
#endif
}

struct outcome {
    char *text;
    size_t memory;
};

static inline void start_case(bool oracle, bool no_alloc) {
    on_oracle = oracle;
    ctx = CALL(ggml_init)((struct ggml_init_params){4 << 20, NULL, no_alloc});
    graph = OP(ggml_new_graph_custom, 512, true);
}

static inline struct outcome finish_case(tensor *result) {
    struct outcome outcome = {NULL, CALL(ggml_used_mem)(ctx)};
    CALL(ggml_build_forward_expand)(graph, result);
    size_t length;
    FILE *out = open_memstream(&outcome.text, &length);
    for (int i = 0; i < graph->n_leafs; i++) describe(out, graph->leafs[i]);
    for (int i = 0; i < graph->n_nodes; i++) describe(out, graph->nodes[i]);
    fclose(out);
    CALL(ggml_free)(ctx);
    return outcome;
}

static inline void compare_outcomes(int line, struct outcome ours, struct outcome theirs) {
    if (strcmp(ours.text, theirs.text) != 0 || ours.memory > theirs.memory) {
        fprintf(stderr, "the case at line %d differs\nours, in %zu bytes:\n%stheirs, in %zu bytes:\n%s", line,
                ours.memory, ours.text, theirs.memory, theirs.text);
        cases_failed++;
    }
    free(ours.text);
    free(theirs.text);
}

// Compares the graph of an expression, in a context that allocates data and in one that does not.
#define SAME(...)                                                              \
    do {                                                                       \
        if (!IS_IN_RELEASE(__VA_ARGS__)) {                                     \
            cases_lacked++;                                                    \
            break;                                                             \
        }                                                                      \
        struct outcome outcomes[2];                                            \
        for (int run = 0; run < 4; run++) {                                    \
            start_case(run % 2, run / 2);                                      \
            outcomes[run % 2] = finish_case((__VA_ARGS__));                    \
            if (run % 2) compare_outcomes(__LINE__, outcomes[0], outcomes[1]); \
        }                                                                      \
        cases_compared++;                                                      \
    } while (0)

static inline int conclude(void) {
    printf("%d cases, of which %d differ; skipped %d that the release lacks\n", cases_compared, cases_failed,
           cases_lacked);
    return cases_failed > 0;
}
