// On random graphs and devices, the allocator and the scheduler decide as the C library's do.

#include "oracle.h"
#include "sample_graphs.h"
#include "test_device.h"

static void check_same_place(const struct ggml_tensor *ours, const struct ggml_tensor *theirs) {
    CHECK(ours->buffer->buft == theirs->buffer->buft && ours->buffer->size == theirs->buffer->size);
    CHECK((char *)ours->data - (char *)ours->buffer->context == (char *)theirs->data - (char *)theirs->buffer->context);
}

static void use_buffers_of(struct test_device **devices, int count, __typeof__(&ggml_backend_buffer_init) init) {
    for (int i = 0; i < count; i++) {
        devices[i]->buffer_init = init;
    }
}

static void compare_allocators(uint32_t seed) {
    struct test_device *d = test_device_new("gpu");
    struct weights w = new_weights(&d->type, 1);
    d->alignment = (size_t)16 << seed % 5;
    d->max_size = seed % 3 ? 600 + seed * 37 % 9000 : SIZE_MAX;
    ggml_gallocr_t ours = ggml_gallocr_new(d->type), theirs = ORACLE(ggml_gallocr_new)(d->type);
    // A smaller graph keeps the plan, and a larger one or another structure replaces it.
    const int64_t rows[] = {7, 2, 12, 5};
    for (uint32_t round = 0; round < COUNT_OF(rows); round++) {
        struct sample a = new_sample(&w, seed + round / 3, rows[round]),
                      b = new_sample(&w, seed + round / 3, rows[round]);
        use_buffers_of(&d, 1, ggml_backend_buffer_init);
        CHECK(round < 3 || ggml_gallocr_reserve(ours, a.graph));
        CHECK(ggml_gallocr_alloc_graph(ours, a.graph));
        use_buffers_of(&d, 1, ORACLE(ggml_backend_buffer_init));
        CHECK(round < 3 || ORACLE(ggml_gallocr_reserve)(theirs, b.graph));
        CHECK(ORACLE(ggml_gallocr_alloc_graph)(theirs, b.graph));
        CHECK(ggml_gallocr_get_buffer_size(ours, 0) == ORACLE(ggml_gallocr_get_buffer_size)(theirs, 0));
        for (int i = 0; i < ggml_graph_n_nodes(a.graph); i++) {
            check_same_place(ggml_graph_node(a.graph, i), ggml_graph_node(b.graph, i));
        }
        ggml_free(a.ctx);
        ggml_free(b.ctx);
    }
    ggml_gallocr_free(ours);
    ORACLE(ggml_gallocr_free)(theirs);
    free_weights(&w);
    test_device_free(d);
}

// Up to three accelerators and a CPU. Some refuse an op, take work from the CPU, or share its memory as BLAS does.
static int draw_devices(struct test_device **devices, uint32_t seed) {
    static const enum ggml_op refusals[] = {GGML_OP_COUNT, GGML_OP_SIN, GGML_OP_ADD, GGML_OP_UNARY, GGML_OP_MUL_MAT};
    int count = 1 + (int)draw(&seed, MAX_HOMES);
    struct test_device *cpu = devices[count - 1] = test_device_new("cpu");
    cpu->kind = GGML_BACKEND_DEVICE_TYPE_CPU;
    cpu->is_host = cpu->reads_host = true;
    for (int i = 0; i < count - 1; i++) {
        struct test_device *d = devices[i] = test_device_new((char[]){(char)('a' + i), 0});
        d->refused_op = refusals[draw(&seed, COUNT_OF(refusals))];
        d->offloads = draw(&seed, 2);
        d->reads_host = draw(&seed, 4) == 0;
        d->type = draw(&seed, 4) == 0 ? cpu->type : d->type;
    }
    return count;
}

static void compare_schedulers(uint32_t seed) {
    struct test_device *devices[MAX_HOMES];
    ggml_backend_t backends[MAX_HOMES];
    ggml_backend_buffer_type_t types[MAX_HOMES];
    int count = draw_devices(devices, seed * 7919);
    for (int i = 0; i < count; i++) {
        backends[i] = ggml_backend_dev_init(&devices[i]->device, NULL);
        types[i] = devices[i]->type;
    }
    struct weights w = new_weights(types, count);
    bool parallel = seed % 3 == 0, offload = seed % 2;
    ggml_backend_sched_t ours = ggml_backend_sched_new(backends, NULL, count, 1024, parallel, offload);
    ggml_backend_sched_t theirs = ORACLE(ggml_backend_sched_new)(backends, NULL, count, 1024, parallel, offload);
    for (int rows = 9; rows > 3; rows--) {
        struct sample a = new_sample(&w, seed, rows), b = new_sample(&w, seed, rows);
        if (seed % 5 == 0) {
            ggml_backend_sched_set_tensor_backend(ours, a.values[SAMPLE_INPUTS + 2], backends[count - 1]);
            ORACLE(ggml_backend_sched_set_tensor_backend)(theirs, b.values[SAMPLE_INPUTS + 2], backends[count - 1]);
        }
        use_buffers_of(devices, count, ggml_backend_buffer_init);
        CHECK(ggml_backend_sched_alloc_graph(ours, a.graph));
        use_buffers_of(devices, count, ORACLE(ggml_backend_buffer_init));
        CHECK(ORACLE(ggml_backend_sched_alloc_graph)(theirs, b.graph));

        CHECK(ggml_backend_sched_get_n_splits(ours) == ORACLE(ggml_backend_sched_get_n_splits)(theirs));
        for (int i = 0; i < count; i++) {
            CHECK(ggml_backend_sched_get_buffer_size(ours, backends[i]) ==
                  ORACLE(ggml_backend_sched_get_buffer_size)(theirs, backends[i]));
        }
        for (int i = 0; i < ggml_graph_n_nodes(a.graph); i++) {
            struct ggml_tensor *x = ggml_graph_node(a.graph, i), *y = ggml_graph_node(b.graph, i);
            CHECK(ggml_backend_sched_get_tensor_backend(ours, x) ==
                  ORACLE(ggml_backend_sched_get_tensor_backend)(theirs, y));
            check_same_place(x, y);
            for (int j = 0; x->src[j]; j++) {
                CHECK(strcmp(x->src[j]->name, y->src[j]->name) == 0);
                check_same_place(x->src[j], y->src[j]);
            }
        }
        ggml_backend_sched_reset(ours);
        ORACLE(ggml_backend_sched_reset)(theirs);
        ggml_free(a.ctx);
        ggml_free(b.ctx);
    }
    ggml_backend_sched_free(ours);
    ORACLE(ggml_backend_sched_free)(theirs);
    free_weights(&w);
    for (int i = 0; i < count; i++) {
        ggml_backend_free(backends[i]);
        test_device_free(devices[i]);
    }
}

int main(void) {
    for (uint32_t seed = 1; seed <= 500; seed++) {
        // The last line of a failed run names its seed.
        printf("%u\n", seed);
        fflush(stdout);
        compare_allocators(seed);
        compare_schedulers(seed);
    }
    return 0;
}
