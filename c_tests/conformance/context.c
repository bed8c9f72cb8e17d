// Contexts, and the tensors and graphs in them.

#include "check.h"
#include "ggml-cpu.h"
#include "ggml-impl.h"

static void callers_memory(void) {
    static _Alignas(GGML_MEM_ALIGN) char memory[4096];
    const size_t size = 2 * ggml_tensor_overhead() + 48;
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){size, memory, false});
    CHECK(ggml_get_mem_buffer(ctx) == memory && ggml_get_mem_size(ctx) == size);
    CHECK(ggml_used_mem(ctx) == 0 && !ggml_get_first_tensor(ctx));

    struct ggml_tensor *with_data = ggml_new_tensor_2d(ctx, GGML_TYPE_F32, 4, 3);
    CHECK(ggml_get_data(with_data) == memory + ggml_tensor_overhead());
    ggml_set_no_alloc(ctx, true);
    CHECK(ggml_get_no_alloc(ctx) && ggml_new_tensor_3d(ctx, GGML_TYPE_Q8_0, 64, 100, 2)->data == NULL);
    CHECK(ggml_used_mem(ctx) == size && ggml_get_max_tensor_size(ctx) == 68 * 200);

    ggml_reset(ctx);
    CHECK(ggml_used_mem(ctx) == 0 && !ggml_get_first_tensor(ctx));
    CHECK(ggml_new_tensor_1d(ctx, GGML_TYPE_I8, 1) == with_data && !ggml_get_next_tensor(ctx, with_data));
    ggml_free(ctx);
    ggml_free(NULL);
    ggml_reset(NULL);
}

static void tensors(struct ggml_context *ctx) {
    CHECK(ggml_new_buffer(ctx, 5) != NULL);
    struct ggml_tensor *first = ggml_new_tensor(ctx, GGML_TYPE_F16, 2, (int64_t[]){3, 2});
    ggml_new_graph_custom(ctx, 4, false);
    struct ggml_tensor *second = ggml_format_name(ggml_new_f32(ctx, 1.5f), "blk.%d.%s", 7, "norm");
    CHECK(ggml_get_first_tensor(ctx) == first && ggml_get_next_tensor(ctx, first) == second);
    CHECK(ggml_get_tensor(ctx, "blk.7.norm") == second && !ggml_get_tensor(ctx, "blk.7"));
    CHECK(first->ne[1] == 2 && first->ne[2] == 1 && first->nb[1] == 6 && first->nb[3] == 12);

    CHECK(*ggml_get_data_f32(second) == 1.5f && *ggml_get_data_f32(ggml_set_zero(second)) == 0.0f);
    CHECK(ggml_get_i32_1d(ggml_new_i32(ctx, INT32_MAX), 0) == INT32_MAX);

    ggml_format_name(first, "%300d", 1);
    CHECK(ggml_get_name(first) == first->name && strlen(first->name) == GGML_MAX_NAME - 1);
    CHECK(strlen(ggml_set_name(first, first->name + 10)->name) == GGML_MAX_NAME - 11);

    ggml_set_input(first);
    ggml_set_output(ggml_view_1d(ctx, first, 2, 0));
    CHECK(first->flags == (GGML_TENSOR_FLAG_INPUT | GGML_TENSOR_FLAG_OUTPUT));
    CHECK(ggml_get_unary_op(ggml_relu(ctx, first)) == GGML_UNARY_OP_RELU);
    CHECK(ggml_get_glu_op(ggml_swiglu(ctx, first)) == GGML_GLU_OP_SWIGLU);
}

static void graphs(struct ggml_context *ctx) {
    const size_t before = ggml_used_mem(ctx);
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    CHECK(ggml_used_mem(ctx) - before == ggml_graph_overhead() && ggml_graph_size(graph) == GGML_DEFAULT_GRAPH_SIZE);

    struct ggml_tensor *x = ggml_new_f32(ctx, 2), *square = ggml_mul(ctx, x, x), *sum = ggml_add(ctx, square, square);
    ggml_build_forward_expand(graph, sum);
    ggml_build_forward_expand(graph, square);
    CHECK(ggml_graph_n_nodes(graph) == 2 && ggml_graph_nodes(graph)[0] == square && ggml_graph_node(graph, -1) == sum);
    CHECK(ggml_graph_get_tensor(graph, "leaf_0") == x && ggml_graph_get_tensor(graph, "node_1") == sum);
    CHECK(!ggml_graph_get_tensor(graph, "node_2") && !ggml_graph_get_grad(graph, sum));

    struct ggml_cgraph view = ggml_graph_view(graph, 0, 1);
    CHECK(ggml_graph_n_nodes(&view) == 1 && view.n_leafs == 0 && ggml_node_get_use_count(&view, 0) == 2);

    struct ggml_cgraph *copy = ggml_new_graph(ctx);
    ggml_graph_cpy(graph, copy);
    ggml_graph_clear(graph);
    CHECK(ggml_graph_n_nodes(graph) == 0 && ggml_graph_n_nodes(copy) == 2 && ggml_node_get_use_count(copy, 0) == 2);
    ggml_graph_add_node(graph, sum);
    CHECK(ggml_graph_n_nodes(graph) == 1 && graph->n_leafs == 0);

    const uint64_t uid = ggml_graph_next_uid();
    CHECK(uid != 0 && ggml_graph_next_uid() != uid);

    struct ggml_hash_set set = ggml_hash_set_new(10);
    CHECK(set.size == 11 && ggml_hash_insert(&set, x) < set.size && ggml_hash_contains(&set, x));
    ggml_hash_set_reset(&set);
    CHECK(!ggml_hash_contains(&set, x));
    ggml_hash_set_free(&set);
}

static void resetting_gradients(struct ggml_context *ctx) {
    struct ggml_tensor *weight = ggml_new_f32(ctx, 2), *loss = ggml_sqr(ctx, weight);
    struct ggml_tensor *accumulator = ggml_new_f32(ctx, 3), *m = ggml_new_f32(ctx, 4), *v = ggml_new_f32(ctx, 5);
    ggml_set_param(weight);
    ggml_set_loss(loss);
    struct ggml_cgraph *graph = ggml_new_graph_custom(ctx, 16, true);
    ggml_build_forward_expand(graph, loss);
    ggml_build_backward_expand(ctx, graph, (struct ggml_tensor *[]){accumulator, NULL});
    struct ggml_tensor *settings = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 7);
    struct ggml_tensor *grad = ggml_graph_get_grad(graph, weight);
    ggml_build_forward_expand(graph, ggml_opt_step_adamw(ctx, weight, grad, m, v, settings));

    ggml_graph_reset(graph);
    CHECK(ggml_graph_get_grad_acc(graph, weight) == accumulator && ggml_get_f32_1d(accumulator, 0) == 0);
    CHECK(ggml_get_f32_1d(ggml_graph_get_grad(graph, loss), 0) == 1);
    CHECK(ggml_get_f32_1d(m, 0) == 0 && ggml_get_f32_1d(v, 0) == 0 && ggml_get_f32_1d(weight, 0) == 2);
    ggml_graph_reset(NULL);
}

int main(void) {
    callers_memory();
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){.mem_size = 1 << 20});
    tensors(ctx);
    graphs(ctx);
    resetting_gradients(ctx);
    ggml_free(ctx);
}
