// Runs a function on the caller and on one worker, to see how they stand while a graph is computed.
#pragma once

#include "check.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"

#include <pthread.h>
#include <unistd.h>

enum role { CALLER, WORKER };

struct visit {
    void (*look)(enum role role);
    pthread_t caller;
    pthread_barrier_t both;
};

static inline void visit_thread(struct ggml_tensor *dst, int ith, int nth, void *data) {
    (void)dst, (void)ith;
    struct visit *visit = data;
    CHECK(nth == 2);
    // Without this, one thread could take both shares.
    pthread_barrier_wait(&visit->both);
    visit->look(pthread_equal(pthread_self(), visit->caller) ? CALLER : WORKER);
}

// A custom op gets its threads even on one core.
static inline void on_each_thread(ggml_backend_t cpu, void (*look)(enum role role)) {
    struct visit visit = {.look = look, .caller = pthread_self()};
    CHECK(pthread_barrier_init(&visit.both, NULL, 2) == 0);
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){1 << 20, NULL, false});
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, ggml_custom_4d(ctx, GGML_TYPE_F32, 1, 1, 1, 1, NULL, 0, visit_thread, 2, &visit));
    CHECK(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
    ggml_free(ctx);
    pthread_barrier_destroy(&visit.both);
}

static inline void skip_unless(bool condition, const char *reason) {
    if (!condition) {
        fprintf(stderr, "skipped: %s\n", reason);
        exit(77);
    }
}
