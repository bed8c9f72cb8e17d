// In seeded random graphs, the allocator never puts two live tensors on the same memory.
#include "ggml-impl.h"
#include "sample_graphs.h"
#include "test_device.h"

// The nodes that write a tensor and last read it, through any view.
struct life {
    const struct ggml_tensor *tensor;
    int first, last;
};

static struct life life_of(const struct ggml_cgraph *graph, const struct ggml_tensor *tensor) {
    struct life life = {tensor, -1, -1};
    for (int i = 0; i < graph->n_nodes; i++) {
        const struct ggml_tensor *node = graph->nodes[i];
        life.first = node == tensor ? i : life.first;
        for (int j = 0; j < GGML_MAX_SRC && node->src[j]; j++) {
            life.last = node->src[j] == tensor || node->src[j]->view_src == tensor ? i : life.last;
        }
    }
    life.last = tensor->flags & GGML_TENSOR_FLAG_OUTPUT ? graph->n_nodes : life.last;
    return life;
}

static int reuses;

static void check_apart(struct life earlier, struct life later) {
    const struct ggml_tensor *a = earlier.tensor, *b = later.tensor;
    const uintptr_t a_start = (uintptr_t)a->data, b_start = (uintptr_t)b->data;
    if (a_start < b_start + ggml_nbytes(b) && b_start < a_start + ggml_nbytes(a)) {
        const bool is_in_place = a_start == b_start && ggml_are_same_layout(a, b) && b->op != GGML_OP_MUL_MAT;
        CHECK(earlier.last < later.first || (earlier.last == later.first && is_in_place));
        reuses++;
    }
}

static void check_graph(const struct ggml_cgraph *graph, size_t alignment) {
    struct life lives[4 * MAX_STEPS];
    int count = 0;
    for (int i = 0; i < graph->n_leafs + graph->n_nodes; i++) {
        const struct ggml_tensor *t = i < graph->n_leafs ? graph->leafs[i] : graph->nodes[i - graph->n_leafs];
        if (!t->view_src) {
            CHECK(t->data && (uintptr_t)t->data % alignment == 0);
            lives[count] = life_of(graph, t);
            for (int earlier = 0; earlier < count; earlier++) {
                check_apart(lives[earlier], lives[count]);
            }
            count++;
        }
    }
}

int main(void) {
    struct test_device *device = test_device_new("gpu");
    struct weights weights = new_weights(&device->type, 1);
    for (uint32_t seed = 0; seed < 200; seed++) {
        uint32_t state = seed;
        device->max_size = seed % 2 ? SIZE_MAX : 4096;
        ggml_gallocr_t allocator = ggml_gallocr_new(device->type);
        // A later graph may take over the plan of an earlier one.
        for (int round = 0; round < 4; round++) {
            struct sample s = new_sample(&weights, seed + draw(&state, 2), 1 + draw(&state, 20));
            CHECK(ggml_gallocr_alloc_graph(allocator, s.graph));
            check_graph(s.graph, device->alignment);
            ggml_free(s.ctx);
        }
        ggml_gallocr_free(allocator);
    }
    CHECK(reuses > 0);
    free_weights(&weights);
    test_device_free(device);
}
