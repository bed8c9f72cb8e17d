// Where the C library's allocators and scheduler crash or go wrong, and ours do not.

#include "sample_graphs.h"
#include "test_device.h"

static struct test_device *device;
static ggml_backend_t backends[2];
static struct weights weights, on_host;

static void compute_and_check(ggml_backend_sched_t sched, struct sample *s, uint32_t seed) {
    ggml_backend_sched_reset(sched);
    CHECK(ggml_backend_sched_alloc_graph(sched, s->graph));
    fill_inputs(s, 1);
    CHECK(ggml_backend_sched_graph_compute(sched, s->graph) == GGML_STATUS_SUCCESS);
    check_sample(s, &on_host, seed, 1);
    ggml_backend_sched_reset(sched);
    ggml_free(s->ctx);
}

static void test_scheduler_survives_no_memory(void) {
    ggml_backend_sched_t sched = ggml_backend_sched_new(backends, NULL, 2, 8, false, false);
    struct sample small = new_sample(&weights, 3, 2), large = new_sample(&weights, 3, 8000);
    device->refuses_above = 1 << 20;
    CHECK(ggml_backend_sched_reserve(sched, small.graph));
    CHECK(ggml_backend_sched_graph_compute(sched, large.graph) == GGML_STATUS_ALLOC_FAILED);
    CHECK(!ggml_backend_sched_alloc_graph(sched, large.graph) && !ggml_backend_sched_reserve(sched, large.graph));
    // Both graphs are as they were given, though they were split.
    compute_and_check(sched, &small, 3);
    device->refuses_above = SIZE_MAX;
    compute_and_check(sched, &large, 3);

    struct sample refused = new_sample(&weights, 3, 2);
    device->fails_init = true;
    CHECK(ggml_backend_sched_graph_compute(sched, refused.graph) == GGML_STATUS_ALLOC_FAILED);
    device->fails_init = false;
    ggml_free(refused.ctx);
    ggml_backend_sched_free(sched);
}

static void test_context_can_fall_back(void) {
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *small = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 8),
                       *large = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 4096);
    struct ggml_tensor *view = ggml_view_1d(ctx, large, 4, 16);
    device->max_size = device->refuses_above = 1024;
    CHECK(!ggml_backend_alloc_ctx_tensors_from_buft(ctx, device->type) && !small->data && !small->buffer);
    device->refuses_above = SIZE_MAX;
    device->fails_init = true;
    CHECK(!ggml_backend_alloc_ctx_tensors_from_buft(ctx, device->type) && !small->data && !small->buffer);
    device->fails_init = false;
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors_from_buft(ctx, device->type);
    CHECK(buffer && view->data == (char *)large->data + 16);

    struct ggml_tallocr cursor = ggml_tallocr_new(small->buffer);
    CHECK(ggml_tallocr_alloc(&cursor, ggml_dup_tensor(ctx, large)) == GGML_STATUS_ALLOC_FAILED);
    device->max_size = SIZE_MAX;
    ggml_backend_buffer_free(buffer);
    ggml_free(ctx);
}

static void test_sizes_do_not_wrap(void) {
    struct ggml_context *ctx = new_context();
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    for (int i = 0; i < 64; i++) {
        ggml_build_forward_expand(graph, ggml_new_tensor_1d(ctx, GGML_TYPE_I8, (int64_t)(SIZE_MAX / 8 + 1)));
    }
    ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
    CHECK(!ggml_gallocr_alloc_graph(allocator, graph) && !ggml_backend_alloc_ctx_tensors(ctx, backends[1]));
    ggml_gallocr_free(allocator);
    ggml_free(ctx);
}

// The graphs have as many nodes, of the same sizes, but the second needs its first result for longer.
static void test_plan_is_not_reused_for_other_lifetimes(bool by_flag) {
    ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
    for (int longer = 0; longer < 2; longer++) {
        struct ggml_context *ctx = new_context();
        struct ggml_tensor *a = ggml_sqr(ctx, new_input(ctx, 8, 1)), *b = ggml_sqr(ctx, a);
        if (longer && by_flag) {
            ggml_set_output(a);
        }
        CHECK(ggml_gallocr_alloc_graph(allocator, graph_of(ctx, ggml_add(ctx, longer && !by_flag ? a : b, b))));
        CHECK((a->data != b->data) == longer);
        ggml_free(ctx);
    }
    ggml_gallocr_free(allocator);
}

static bool stop_at_once(struct ggml_tensor *node, bool ask, void *shown) {
    (void)node;
    *(int *)shown += !ask;
    return ask;
}

static void test_callback_stops_later_splits(void) {
    ggml_backend_sched_t sched = ggml_backend_sched_new(backends, NULL, 2, 1024, false, false);
    struct sample s = new_sample(&weights, 3, 2);
    int shown = 0;
    ggml_backend_sched_set_eval_callback(sched, stop_at_once, &shown);
    CHECK(ggml_backend_sched_graph_compute(sched, s.graph) == GGML_STATUS_SUCCESS);
    CHECK(ggml_backend_sched_get_n_splits(sched) > 1 && shown == 1);
    ggml_backend_sched_free(sched);
    ggml_free(s.ctx);
}

static void test_bad_expert_fails(void) {
    struct ggml_context *model = new_context(), *ctx = new_context();
    struct ggml_tensor *experts = ggml_new_tensor_3d(model, GGML_TYPE_F32, 8, 8, 4);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(model, backends[1]);
    ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    struct ggml_tensor *ids = ggml_new_tensor_1d(ctx, GGML_TYPE_I32, 1);
    ggml_set_input(ids);
    struct ggml_cgraph *graph = graph_of(ctx, ggml_mul_mat_id(ctx, experts, new_input(ctx, 8, 1), ids));
    device->offloads = true;
    ggml_backend_sched_t sched = ggml_backend_sched_new(backends, NULL, 2, 64, false, true);
    CHECK(ggml_backend_sched_alloc_graph(sched, graph));
    ggml_backend_tensor_set(ids, &(int32_t){-1}, 0, sizeof(int32_t));
    CHECK(ggml_backend_sched_graph_compute(sched, graph) == GGML_STATUS_FAILED);
    ggml_backend_sched_free(sched);
    ggml_backend_buffer_free(buffer);
    ggml_free(ctx);
    ggml_free(model);
}

int main(void) {
    device = test_device_new("gpu");
    backends[0] = ggml_backend_dev_init(&device->device, NULL);
    backends[1] = new_cpu();
    weights = new_weights((ggml_backend_buffer_type_t[]){device->type, ggml_backend_cpu_buffer_type()}, 2);
    on_host = new_host_weights(2);

    test_scheduler_survives_no_memory();
    test_context_can_fall_back();
    test_sizes_do_not_wrap();
    test_plan_is_not_reused_for_other_lifetimes(false);
    test_plan_is_not_reused_for_other_lifetimes(true);
    test_callback_stops_later_splits();
    test_bad_expert_fails();

    free_weights(&weights);
    free_weights(&on_host);
    ggml_backend_free(backends[0]);
    ggml_backend_free(backends[1]);
    test_device_free(device);
    return 0;
}
