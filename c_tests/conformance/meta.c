// A transformer layer that is spread over several devices gives what the CPU does.

#include "meta_group.h"

enum { HEAD = 32, HEADS = 4, WIDTH = HEAD * HEADS, HIDDEN = 192, TOKENS = 3 };

struct layer {
    struct ggml_context *model, *ctx;
    ggml_backend_buffer_t buffer;
    ggml_backend_sched_t sched;
    struct ggml_tensor *qkv, *logits;
};

static struct layer run_layer(ggml_backend_t *backends, int count) {
    struct layer l = {.model = new_context(), .ctx = new_context()};
    struct ggml_context *ctx = l.ctx;
    l.qkv = new_weight(l.model, "13", WIDTH, 3 * WIDTH);
    struct ggml_tensor *gain = new_weight(l.model, "", WIDTH, 1), *out = new_weight(l.model, "01", WIDTH, WIDTH);
    struct ggml_tensor *up = new_weight(l.model, "11", WIDTH, HIDDEN), *bias = new_weight(l.model, "01", HIDDEN, 1);
    struct ggml_tensor *down = new_weight(l.model, "01", HIDDEN, WIDTH), *head = new_weight(l.model, "11", WIDTH, 40);
    l.buffer = ggml_backend_alloc_ctx_tensors(l.model, backends[0]);
    ggml_backend_buffer_set_usage(l.buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    uint32_t seed = 0;
    for (struct ggml_tensor *t = ggml_get_first_tensor(l.model); t; t = ggml_get_next_tensor(l.model, t)) {
        fill_random(t, ++seed);
    }

    struct ggml_tensor *input = new_input(ctx, WIDTH, TOKENS), *parts[3];
    struct ggml_tensor *x = ggml_mul(ctx, ggml_rms_norm(ctx, input, 1e-5f), gain), *qkv = ggml_mul_mat(ctx, l.qkv, x);
    for (size_t i = 0; i < 3; i++) {
        parts[i] =
            ggml_view_3d(ctx, qkv, HEAD, HEADS, TOKENS, HEAD * sizeof(float), qkv->nb[1], i * WIDTH * sizeof(float));
        parts[i] = ggml_permute(ctx, parts[i], 0, 2, 1, 3);
    }
    struct ggml_tensor *heads = ggml_flash_attn_ext(ctx, parts[0], parts[1], parts[2], NULL, 0.2f, 0, 0);
    x = ggml_add(ctx, ggml_mul_mat(ctx, out, ggml_reshape_2d(ctx, heads, WIDTH, TOKENS)), x);
    struct ggml_tensor *hidden = ggml_relu(ctx, ggml_add(ctx, ggml_mul_mat(ctx, up, x), bias));
    l.logits = ggml_mul_mat(ctx, head, ggml_add(ctx, ggml_mul_mat(ctx, down, hidden), x));
    struct ggml_cgraph *graph = graph_of(ctx, l.logits);

    l.sched = ggml_backend_sched_new(backends, NULL, count, 128, false, false);
    CHECK(ggml_backend_sched_alloc_graph(l.sched, graph));
    CHECK(ggml_backend_sched_get_tensor_backend(l.sched, heads) == backends[0]);
    for (uint32_t round = 0; round < 2; round++) {
        fill_random(input, round);
        CHECK(ggml_backend_sched_graph_compute(l.sched, graph) == GGML_STATUS_SUCCESS);
    }
    return l;
}

static void free_layer(struct layer *l) {
    ggml_backend_sched_free(l->sched);
    ggml_backend_buffer_free(l->buffer);
    ggml_free(l->ctx);
    ggml_free(l->model);
}

int main(void) {
    static struct group groups[] = {
        {.count = 2, .shares = {2, 2}},
        {.count = 3, .shares = {1, 2, 1}},
        {.count = 4, .shares = {0, 3, 0, 1}},
    };
    ggml_backend_t cpu = new_cpu();
    struct layer expected = run_layer(&cpu, 1);
    CHECK(!ggml_backend_is_meta(cpu) && !ggml_backend_buffer_is_meta(expected.buffer));
    CHECK(strcmp(ggml_backend_meta_split_axis_name(GGML_BACKEND_SPLIT_AXIS_2), "2") == 0);
    for (struct group *group = groups; group < groups + COUNT_OF(groups); group++) {
        open_group(group);
        ggml_backend_t meta = ggml_backend_dev_init(group->device, NULL);
        CHECK(ggml_backend_is_meta(meta) && ggml_backend_meta_n_backends(meta) == (size_t)group->count);
        CHECK(ggml_backend_get_device(ggml_backend_meta_simple_backend(meta, 1)) == &group->members[1]->device);
        struct layer spread = run_layer((ggml_backend_t[]){meta, cpu}, 2);
        CHECK(ggml_backend_buffer_is_meta(spread.buffer) && spread.buffer->size < expected.buffer->size * 4 / 5);
        CHECK(same_values(expected.qkv, spread.qkv, 0) && same_values(expected.logits, spread.logits, 1e-4f));
        free_layer(&spread);
        ggml_backend_free(meta);
        CHECK(group->members[1]->nodes_computed > 0 && group->members[1]->live_buffers == 0);
    }
    free_layer(&expected);
    ggml_backend_free(cpu);
    return 0;
}
