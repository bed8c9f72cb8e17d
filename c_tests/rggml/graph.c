// Where building and showing graphs goes better than in the C library.

#include "aborts.h"

#include <pthread.h>

static struct ggml_context *ctx;
static char logged[4096];

static void record(enum ggml_log_level level, const char *text, void *data) {
    GGML_UNUSED(level), GGML_UNUSED(data);
    strncat(logged, text, sizeof logged - strlen(logged) - 1);
}

static struct ggml_tensor *matrix(const char *name, int64_t columns, int64_t rows) {
    return ggml_set_name(ggml_new_tensor_2d(ctx, GGML_TYPE_F32, columns, rows), name);
}

static void *build_deep_chain(void *unused) {
    enum { DEPTH = 50000 };
    struct ggml_tensor *last = matrix("start", 1, 1);
    for (int i = 0; i < DEPTH; i++) last = ggml_neg(ctx, last);
    struct ggml_cgraph *graph = ggml_new_graph_custom(ctx, DEPTH, false);
    ggml_build_forward_expand(graph, last);
    CHECK(ggml_graph_n_nodes(graph) == DEPTH && strcmp(last->name, "node_49999") == 0);
    return unused;
}

static void depth_takes_no_stack(void) {
    pthread_attr_t small_stack;
    pthread_t thread;
    CHECK(pthread_attr_init(&small_stack) == 0 && pthread_attr_setstacksize(&small_stack, 256 << 10) == 0);
    CHECK(pthread_create(&thread, &small_stack, build_deep_chain, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void refusals_name_their_cause(void) {
    CHECK_ABORTS("MUL_MAT needs rows of one length. Operands: 'w' (f32 [4, 3, 1, 1]), 'x' (f32 [5, 2, 1, 1])",
                 ggml_mul_mat(ctx, matrix("w", 4, 3), matrix("x", 5, 2)));
    CHECK_ABORTS("b is NULL", ggml_add(ctx, matrix("a", 1, 1), NULL));
    CHECK_ABORTS("too large", matrix("huge", INT64_MAX / 2, 16));
    CHECK_ABORTS("positive strides", ggml_conv_1d(ctx, matrix("kernel", 3, 2), matrix("signal", 9, 2), 0, 0, 1));
    CHECK_ABORTS("no room for a graph", ggml_new_graph_custom(ctx, 1 << 24, false));
    CHECK(ggml_new_buffer(ctx, SIZE_MAX) == NULL);
}

static void large_sizes_stay_whole(void) {
    // 3 GiB.
    struct ggml_tensor *large = matrix("large", 1 << 20, 768);
    CHECK(ggml_permute(ctx, large, 1, 0, 2, 3)->nb[2] == large->nb[2]);
    CHECK_ABORTS("within 2 GiB", ggml_acc(ctx, large, matrix("part", 1, 1), 4, 4, 4, 1u << 31));
    const int64_t length = (1 << 24) + 3;
    CHECK(ggml_pool_1d(ctx, matrix("long", length, 1), GGML_OP_POOL_MAX, 1, 1, 0)->ne[0] == length);
    // The length times a block's bytes would overflow, though the size does not.
    const int64_t blocks = PTRDIFF_MAX / 64;
    struct ggml_tensor *row = ggml_new_tensor_1d(ctx, GGML_TYPE_Q4_0, 32 * blocks);
    CHECK(ggml_nbytes(row) == 18 * (size_t)blocks && ggml_is_contiguously_allocated(row));
}

static void attention_has_a_backward_node(void) {
    struct ggml_tensor *q = matrix("q", 3, 2), *k = matrix("k", 3, 5), *v = matrix("v", 5, 3);
    struct ggml_tensor *grads = ggml_flash_attn_back(ctx, q, k, v, q, true);
    CHECK(grads->op == GGML_OP_FLASH_ATTN_BACK && grads->src[2] == v && grads->op_params[0] == 1);
    CHECK(ggml_nbytes(grads) == ggml_nbytes_pad(q) + ggml_nbytes_pad(k) + ggml_nbytes_pad(v));
}

static void showing(void) {
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, ggml_gelu(ctx, matrix("a\"|{<b>}\\\n", 4, 3)));
    ggml_graph_print(graph);
    CHECK(strstr(logged, "GELU") && strstr(logged, "[4, 3, 1, 1]"));

    char path[] = "graph-XXXXXX", text[4096] = "";
    FILE *file = fdopen(mkstemp(path), "r");
    ggml_graph_dump_dot(graph, NULL, path);
    CHECK(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0 && remove(path) == 0);
    CHECK(strstr(text, "digraph") && strstr(text, "\" -> \""));
    CHECK(strstr(text, "a\\\"\\|\\{\\<b\\>\\}\\\\  (f32)|[4, 3]"));

    ggml_graph_dump_dot(graph, NULL, "no-such-folder/graph.dot");
    CHECK(strstr(logged, "cannot write a graph to no-such-folder/graph.dot"));
}

int main(void) {
    ggml_log_set(record, NULL);
    ctx = ggml_init((struct ggml_init_params){.mem_size = 32 << 20, .no_alloc = true});
    depth_takes_no_stack();
    refusals_name_their_cause();
    large_sizes_stay_whole();
    attention_has_a_backward_node();
    showing();
    ggml_free(ctx);
}
