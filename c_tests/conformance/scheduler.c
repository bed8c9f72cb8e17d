// The scheduler, over the CPU and devices whose memory the host cannot read.

#include "sample_graphs.h"
#include "test_device.h"

static struct test_device *first, *second;
static ggml_backend_t backends[3], cpu;
static struct weights weights, on_host;

static void test_random_graphs(bool parallel) {
    first->refused_op = GGML_OP_SIN;
    second->refused_op = GGML_OP_ADD;
    int most_splits = 0;
    for (uint32_t seed = 1; seed <= 20; seed++) {
        first->offloads = seed % 2;
        ggml_backend_sched_t sched = ggml_backend_sched_new(backends, NULL, 3, 1024, parallel, true);
        CHECK(ggml_backend_sched_get_n_copies(sched) == (parallel ? 4 : 1));
        struct sample largest = new_sample(&weights, seed, 6);
        CHECK(ggml_backend_sched_reserve(sched, largest.graph));
        int allocated = first->buffers_allocated + second->buffers_allocated;
        for (uint32_t round = 1; round <= 5; round++) {
            struct sample s = new_sample(&weights, seed, round);
            ggml_backend_sched_reset(sched);
            CHECK(ggml_backend_sched_alloc_graph(sched, s.graph));
            fill_inputs(&s, round);
            CHECK(ggml_backend_sched_graph_compute(sched, s.graph) == GGML_STATUS_SUCCESS);
            check_sample(&s, &on_host, seed, round);
            ggml_free(s.ctx);
        }
        CHECK(first->buffers_allocated + second->buffers_allocated == allocated);
        most_splits =
            ggml_backend_sched_get_n_splits(sched) > most_splits ? ggml_backend_sched_get_n_splits(sched) : most_splits;
        ggml_backend_sched_free(sched);
        ggml_free(largest.ctx);
    }
    CHECK(most_splits > 10 && first->nodes_computed > 0 && second->nodes_computed > 0 && first->graphs_optimized > 0);
    CHECK((first->events_recorded > 0) == parallel);
    first->refused_op = second->refused_op = GGML_OP_COUNT;
}

// A pipeline allocates and queues a graph without waiting for the one before.
static void test_pipeline_overlaps(void) {
    ggml_backend_sched_t sched = ggml_backend_sched_new(backends, NULL, 3, 64, true, false);
    for (uint32_t round = 0; round < 6; round++) {
        struct ggml_context *ctx = new_context();
        struct ggml_tensor *x = new_input(ctx, width_at(0), 2);
        struct ggml_cgraph *graph =
            graph_of(ctx, ggml_mul_mat(ctx, weights.matrix[1][1][0], ggml_mul_mat(ctx, weights.matrix[0][0][1], x)));
        ggml_backend_sched_reset(sched);
        CHECK(ggml_backend_sched_alloc_graph(sched, graph));
        CHECK((second->job_count > 0) == (round > 0));
        fill_random(x, round);
        CHECK(ggml_backend_sched_graph_compute_async(sched, graph) == GGML_STATUS_SUCCESS);
        ggml_free(ctx);
    }
    ggml_backend_sched_synchronize(sched);
    ggml_backend_sched_free(sched);
}

static void test_only_used_experts_are_copied(void) {
    enum { EXPERTS = 16, SIDE = 32, EXPERT_BYTES = SIDE * SIDE * sizeof(float) };
    struct ggml_context *model = new_context(), *ctx[2];
    struct ggml_tensor *experts = ggml_new_tensor_3d(model, GGML_TYPE_F32, SIDE, SIDE, EXPERTS), *result[2];
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(model, cpu);
    ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    fill_random(experts, 1);
    first->offloads = true;
    ggml_backend_sched_t sched[2];
    for (int offload = 0; offload < 2; offload++) {
        sched[offload] = ggml_backend_sched_new(backends, NULL, 3, 64, false, offload);
        ctx[offload] = new_context();
        struct ggml_tensor *x = ggml_new_tensor_3d(ctx[offload], GGML_TYPE_F32, SIDE, 1, 2);
        struct ggml_tensor *ids = ggml_new_tensor_2d(ctx[offload], GGML_TYPE_I32, 2, 2);
        ggml_set_input(x);
        ggml_set_input(ids);
        result[offload] = ggml_mul_mat_id(ctx[offload], experts, x, ids);
        struct ggml_cgraph *graph = graph_of(ctx[offload], result[offload]);
        CHECK(ggml_backend_sched_alloc_graph(sched[offload], graph));
        CHECK(ggml_backend_sched_get_tensor_backend(sched[offload], result[offload]) == (offload ? backends[0] : cpu));
        fill_random(x, 2);
        ggml_backend_tensor_set(ids, (int32_t[]){3, 15, 4, 3}, 0, ggml_nbytes(ids));
        first->bytes_written = 0;
        CHECK(ggml_backend_sched_graph_compute(sched[offload], graph) == GGML_STATUS_SUCCESS);
    }
    CHECK(first->bytes_written > 3 * EXPERT_BYTES && first->bytes_written < 4 * EXPERT_BYTES);
    CHECK(same_values(result[0], result[1], 1e-5f));
    for (int i = 0; i < 2; i++) {
        ggml_backend_sched_free(sched[i]);
        ggml_free(ctx[i]);
    }
    ggml_backend_buffer_free(buffer);
    ggml_free(model);
}

struct watch {
    ggml_backend_sched_t sched;
    int questions, shown;
    float value;
};

static bool watch_scale(struct ggml_tensor *node, bool ask, void *data) {
    struct watch *watch = data;
    if (ask) {
        watch->questions++;
        return node->op == GGML_OP_SCALE;
    }
    CHECK(ggml_backend_sched_get_tensor_backend(watch->sched, node) == backends[0]);
    ggml_backend_tensor_get(node, &watch->value, 0, sizeof(float));
    return ++watch->shown < 2;
}

static void test_eval_callback(void) {
    struct watch watch = {.sched = ggml_backend_sched_new(backends, NULL, 3, 64, false, false)};
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *x = new_input(ctx, 1, 1), *y = x;
    for (int i = 0; i < 3; i++) {
        y = ggml_scale(ctx, ggml_sqr(ctx, y), 2);
    }
    struct ggml_cgraph *graph = graph_of(ctx, y);
    ggml_backend_sched_set_tensor_backend(watch.sched, y, backends[0]);
    ggml_backend_sched_set_eval_callback(watch.sched, watch_scale, &watch);
    CHECK(ggml_backend_sched_alloc_graph(watch.sched, graph));
    ggml_backend_tensor_set(x, &(float){3}, 0, sizeof(float));
    CHECK(ggml_backend_sched_graph_compute(watch.sched, graph) == GGML_STATUS_SUCCESS);
    CHECK(watch.questions == 4 && watch.shown == 2 && watch.value == 648);
    ggml_backend_sched_free(watch.sched);
    ggml_free(ctx);
}

static void test_measuring_allocates_nothing(void) {
    ggml_backend_sched_t sched = ggml_backend_sched_new(backends, NULL, 3, 1024, false, true);
    struct sample measured = new_sample(&weights, 3, 4), reserved = new_sample(&weights, 3, 4);
    size_t sizes[3];
    int allocated = first->buffers_allocated;
    ggml_backend_sched_reserve_size(sched, measured.graph, sizes);
    CHECK(first->buffers_allocated == allocated && sizes[0] > 0);
    ggml_backend_sched_reset(sched);
    CHECK(ggml_backend_sched_reserve(sched, reserved.graph));
    for (int i = 0; i < 3; i++) {
        CHECK(ggml_backend_sched_get_buffer_size(sched, ggml_backend_sched_get_backend(sched, i)) == sizes[i]);
    }
    ggml_backend_sched_free(sched);
    ggml_free(measured.ctx);
    ggml_free(reserved.ctx);
}

static bool count_equal_pair(int index, struct ggml_tensor *a, struct ggml_tensor *b, void *count) {
    CHECK(index >= 0 && b->buffer->buft == first->type && a->op == b->op && same_values(a, b, 1e-5f));
    ++*(int *)count;
    return true;
}

static void test_comparing_backends(void) {
    struct sample s = new_sample(&on_host, 3, 4);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(s.ctx, cpu);
    fill_inputs(&s, 1);
    int pairs = 0, computed = 0;
    for (int i = 0; i < ggml_graph_n_nodes(s.graph); i++) {
        computed += !ggml_graph_node(s.graph, i)->view_src;
    }
    CHECK(ggml_backend_compare_graph_backend(cpu, backends[0], s.graph, count_equal_pair, &pairs, NULL, 0));
    CHECK(pairs == computed);
    const struct ggml_tensor *last = s.values[s.count - 1];
    CHECK(ggml_backend_compare_graph_backend(cpu, backends[0], s.graph, count_equal_pair, &pairs, &last, 1));
    CHECK(pairs == computed + 1);
    ggml_backend_buffer_free(buffer);
    ggml_free(s.ctx);
}

int main(void) {
    first = test_device_new("first");
    second = test_device_new("second");
    backends[0] = ggml_backend_dev_init(&first->device, NULL);
    backends[1] = ggml_backend_dev_init(&second->device, NULL);
    backends[2] = cpu = new_cpu();
    weights = new_weights((ggml_backend_buffer_type_t[]){first->type, second->type, ggml_backend_cpu_buffer_type()}, 3);
    on_host = new_host_weights(3);

    test_random_graphs(false);
    test_random_graphs(true);
    test_pipeline_overlaps();
    test_only_used_experts_are_copied();
    test_eval_callback();
    test_measuring_allocates_nothing();
    test_comparing_backends();

    free_weights(&weights);
    free_weights(&on_host);
    for (int i = 0; i < 3; i++) {
        ggml_backend_free(backends[i]);
    }
    test_device_free(first);
    test_device_free(second);
    return 0;
}
