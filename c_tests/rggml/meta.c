// What our meta device does that the C library's does not.

#include "meta_group.h"

static struct group group = {.count = 3, .shares = {1, 0, 3}};

static void test_any_range_can_be_moved(const char *cut) {
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *t = ggml_set_name(ggml_new_tensor_4d(ctx, GGML_TYPE_I8, 8, 8, 8, 8), cut);
    ggml_backend_buffer_t buffer =
        ggml_backend_alloc_ctx_tensors_from_buft(ctx, ggml_backend_dev_buffer_type(group.device));
    ggml_backend_buffer_clear(buffer, 0);
    uint8_t expected[4096] = {0}, seen[4096];
    uint32_t seed = 1;
    for (int round = 0; round < 20; round++) {
        uint32_t offset = draw(&seed, 4096), size = draw(&seed, 4096 - offset);
        for (uint32_t i = 0; i < size; i++) {
            expected[offset + i] = round % 2 ? 9 : (uint8_t)draw(&seed, 256);
        }
        round % 2 ? ggml_backend_tensor_memset(t, 9, offset, size)
                  : ggml_backend_tensor_set(t, expected + offset, offset, size);
        offset = draw(&seed, 100);
        ggml_backend_tensor_get(t, seen, offset, 4096 - offset);
        CHECK(memcmp(seen, expected + offset, 4096 - offset) == 0);
    }
    ggml_backend_buffer_free(buffer);
    ggml_free(ctx);
}

static void test_graphs(void) {
    ggml_backend_t meta = ggml_backend_dev_init(group.device, NULL);
    struct ggml_context *model = new_context(), *ctx = new_context();
    struct ggml_tensor *row = new_weight(model, "01", 4, 1);
    group.members[2]->refuses_above = 0;
    CHECK(!ggml_backend_alloc_ctx_tensors(model, meta) && !row->buffer && group.members[0]->live_buffers == 0);
    group.members[2]->refuses_above = SIZE_MAX;
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(model, meta);
    ggml_backend_tensor_set(row, (float[]){1, 2, 3, 4}, 0, ggml_nbytes(row));
    ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(meta));

    // No device has the whole row to normalise.
    CHECK(!ggml_gallocr_alloc_graph(allocator, graph_of(ctx, ggml_soft_max(ctx, row))));
    ggml_reset(ctx);

    // The terms are summed even when the product is the last node.
    struct ggml_tensor *square = ggml_mul_mat(ctx, row, row);
    struct ggml_cgraph *graph = graph_of(ctx, square);
    CHECK(ggml_gallocr_alloc_graph(allocator, graph) && ggml_backend_graph_compute(meta, graph) == GGML_STATUS_SUCCESS);
    float value;
    ggml_backend_tensor_get(square, &value, 0, sizeof value);
    CHECK(value == 30);

    ggml_gallocr_free(allocator);
    ggml_backend_buffer_free(buffer);
    ggml_backend_free(meta);
    ggml_free(ctx);
    ggml_free(model);
}

// Views that take a cut tensor apart into heads and streams keep its cut. `regroup` says which of two it is.
static void test_permuted_view(bool regroup) {
    ggml_backend_t meta = ggml_backend_dev_init(group.device, NULL);
    struct ggml_context *model = new_context(), *ctx = new_context();
    struct ggml_tensor *x = regroup ? ggml_set_name(ggml_new_tensor_3d(model, GGML_TYPE_F32, 4, 6, 8), "21")
                                    : new_weight(model, "01", 32, 6);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(model, meta);
    float values[192];
    for (size_t i = 0; i < COUNT_OF(values); i++) values[i] = i;
    ggml_backend_tensor_set(x, values, 0, sizeof values);

    struct ggml_tensor *view = regroup ? ggml_view_4d(ctx, ggml_permute(ctx, x, 0, 2, 1, 3), 4, 8, 3, 2, 96, 16, 48, 0)
                                       : ggml_view_3d(ctx, x, 4, 6, 8, 128, 16, 0);
    struct ggml_tensor *packed = ggml_cont(ctx, view);
    struct ggml_cgraph *graph = graph_of(ctx, packed);
    ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(meta));
    CHECK(ggml_gallocr_alloc_graph(allocator, graph) && ggml_backend_graph_compute(meta, graph) == GGML_STATUS_SUCCESS);
    ggml_backend_tensor_get(packed, values, 0, sizeof values);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        int64_t at[4];
        ggml_unravel_index(view, i, at, at + 1, at + 2, at + 3);
        CHECK(values[i] == at[0] + (at[1] * view->nb[1] + at[2] * view->nb[2] + at[3] * view->nb[3]) / sizeof(float));
    }

    ggml_gallocr_free(allocator);
    ggml_backend_buffer_free(buffer);
    ggml_backend_free(meta);
    ggml_free(ctx);
    ggml_free(model);
}

int main(void) {
    open_group(&group);
    const char *cuts[] = {"", "01", "02", "11", "12", "22", "31"};
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        test_any_range_can_be_moved(cuts[i]);
    }
    test_graphs();
    test_permuted_view(false);
    test_permuted_view(true);
    return 0;
}
