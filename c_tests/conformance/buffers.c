// Buffers, transfers and the allocators.

#include "sample_graphs.h"
#include "test_device.h"

static void test_transfers(ggml_backend_buffer_type_t from, ggml_backend_buffer_type_t to) {
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *a = ggml_new_tensor_1d(ctx, GGML_TYPE_I8, 12), *b = ggml_dup_tensor(ctx, a);
    ggml_backend_buffer_t first = ggml_backend_buft_alloc_buffer(from, 512),
                          second = ggml_backend_buft_alloc_buffer(to, 512);
    struct ggml_tallocr cursor = ggml_tallocr_new(first);
    CHECK(ggml_tallocr_alloc(&cursor, a) == GGML_STATUS_SUCCESS &&
          cursor.offset == ggml_backend_buft_get_alignment(from));
    CHECK(ggml_backend_tensor_alloc(second, b, (char *)ggml_backend_buffer_get_base(second) + 256) ==
          GGML_STATUS_SUCCESS);

    ggml_backend_buffer_clear(first, '.');
    ggml_backend_tensor_set_2d(a, "ab?cd?ef", 1, 2, 3, 4, 3);
    ggml_backend_tensor_memset(a, '-', 3, 2);
    ggml_backend_tensor_copy(a, b);
    char text[13] = {0}, columns[7] = "______";
    ggml_backend_tensor_get(b, text, 0, 12);
    CHECK(strcmp(text, ".ab--cd..ef.") == 0);
    ggml_backend_tensor_get_2d(b, columns, 2, 1, 3, 4, 2);
    CHECK(strcmp(columns, "b_d_f_") == 0);

    struct ggml_tensor *view = ggml_view_1d(ctx, b, 2, 5);
    CHECK(ggml_backend_view_init(view) == GGML_STATUS_SUCCESS && view->buffer == second);
    ggml_backend_tensor_get(view, text, 0, 2);
    CHECK(memcmp(text, "cd", 2) == 0);
    ggml_backend_buffer_free(first);
    ggml_backend_buffer_free(second);
    ggml_free(ctx);
}

static void test_host_buffers(void) {
    _Alignas(32) char memory[64] = {0};
    ggml_backend_buffer_t mapped = ggml_backend_cpu_buffer_from_ptr(memory, sizeof memory);
    CHECK(strcmp(ggml_backend_buffer_name(mapped), "CPU_Mapped") == 0 && ggml_backend_buffer_is_host(mapped));
    ggml_backend_buffer_clear(mapped, 7);
    ggml_backend_buffer_free(mapped);
    CHECK(memory[63] == 7);

    ggml_backend_buffer_t empty = ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), 0);
    CHECK(ggml_backend_buffer_get_size(empty) == 0 && !ggml_backend_buffer_get_base(empty));
    ggml_backend_buffer_free(empty);
    CHECK(!ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), SIZE_MAX - 4096));
}

static void test_context_over_several_buffers(struct test_device *d) {
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *t[5];
    for (int i = 0; i < 5; i++) {
        t[i] = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 100);
    }
    struct ggml_tensor *view = ggml_view_1d(ctx, t[0], 10, 40);
    d->max_size = 1024;
    CHECK(ggml_backend_alloc_ctx_tensors_from_buft_size(ctx, d->type) == 5 * 512);
    ggml_backend_buffer_t group = ggml_backend_alloc_ctx_tensors_from_buft(ctx, d->type);
    CHECK(ggml_backend_buffer_is_multi_buffer(group) && !ggml_backend_buffer_is_multi_buffer(t[0]->buffer));
    CHECK(d->live_buffers == 3 && ggml_backend_buffer_get_size(group) == 5 * 512);
    CHECK(t[0]->buffer == t[1]->buffer && t[1]->buffer != t[2]->buffer && view->data == (char *)t[0]->data + 40);
    ggml_backend_buffer_set_usage(group, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    CHECK(ggml_backend_buffer_get_usage(t[4]->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    CHECK(!ggml_backend_alloc_ctx_tensors_from_buft(ctx, d->type));
    ggml_backend_buffer_free(group);
    ggml_free(ctx);
}

// The outputs are right only if no two live tensors overlap.
static void test_graph_allocator(struct test_device *d) {
    struct weights w = new_weights(&d->type, 1), on_host = new_host_weights(1);
    ggml_backend_t backend = ggml_backend_dev_init(&d->device, NULL);
    for (uint32_t seed = 1; seed <= 40; seed++) {
        d->max_size = seed % 2 ? 4096 : SIZE_MAX;
        ggml_gallocr_t allocator = ggml_gallocr_new(d->type);
        struct sample largest = new_sample(&w, seed, 8), s = new_sample(&w, seed, 1 + seed % 8);
        size_t size;
        ggml_gallocr_reserve_n_size(allocator, largest.graph, NULL, NULL, &size);
        CHECK(ggml_gallocr_reserve(allocator, largest.graph) && ggml_gallocr_get_buffer_size(allocator, 0) == size);
        int allocated = d->buffers_allocated;
        CHECK(ggml_gallocr_alloc_graph(allocator, s.graph) && d->buffers_allocated == allocated);
        fill_inputs(&s, seed);
        CHECK(ggml_backend_graph_compute(backend, s.graph) == GGML_STATUS_SUCCESS);
        check_sample(&s, &on_host, seed, seed);
        ggml_gallocr_free(allocator);
        ggml_free(largest.ctx);
        ggml_free(s.ctx);
    }
    ggml_backend_free(backend);
    free_weights(&w);
    free_weights(&on_host);
}

int main(void) {
    struct test_device *a = test_device_new("a"), *b = test_device_new("b");
    test_transfers(ggml_backend_cpu_buffer_type(), a->type);
    test_transfers(a->type, ggml_backend_cpu_buffer_type());
    test_transfers(a->type, b->type);
    test_host_buffers();
    test_context_over_several_buffers(a);
    test_graph_allocator(b);
    test_device_free(a);
    test_device_free(b);
    return 0;
}
