// Graphs as values, parameters as tensors, scratch memory, views, files, optimisers and quantising.

#include "early.h"

#include <unistd.h>

static void test_graphs_are_values(void) {
    static struct ggml_cgraph first, second;
    begin(false);
    tensor *a = ggml_format_name(ggml_new_f32(ctx, 3), "input %d", 1), *square = ggml_mul(ctx, a, a);
    first = ggml_build_forward(square);
    CHECK(first.n_nodes == 1 && first.n_leafs == 1 && first.n_threads == GGML_DEFAULT_N_THREADS);
    CHECK(ggml_graph_get_tensor(&first, "input 1") == a && ggml_get_tensor(ctx, "node_0") == square);

    second = first;
    tensor *sum = ggml_add(ctx, square, a);
    for (int again = 0; again < 2; again++) ggml_build_forward_expand(&second, sum);
    CHECK(first.n_nodes == 1 && second.n_nodes == 2 && second.n_leafs == 1);
    const size_t used = ggml_used_mem(ctx);
    ggml_graph_compute(ctx, &second);
    CHECK(ggml_get_f32_1d(sum, 0) == 12 && second.perf_runs == 1 && sum->perf_runs == 1 && ggml_used_mem(ctx) == used);
}

// They are read when the graph runs, and never lie in scratch memory.
static void test_parameters(void) {
    static _Alignas(16) char memory[256];
    begin(false);
    tensor *ones = ggml_set_f32(R(5, 1), 1);
    ggml_set_scratch(ctx, (struct ggml_scratch){0, sizeof memory, memory});
    tensor *masked = ggml_diag_mask_zero(ctx, ones, 1), *count = ggml_sum(ctx, masked);
    CHECK(masked->data == memory && count->data == memory + 32);
    CHECK(ggml_set_scratch(ctx, (struct ggml_scratch){0, 0, NULL}) == 48);
    CHECK(masked->src1->type == GGML_TYPE_I32 && ggml_get_i32_1d(masked->src1, 0) == 1);
    CHECK(ggml_get_f32_1d(computed(count), 0) == 2);
    ggml_set_i32_1d(masked->src1, 0, 3);
    CHECK(ggml_get_f32_1d(computed(count), 0) == 4);
}

static void test_views(void) {
    begin(false);
    tensor *whole = R(8, 4), *part = ggml_view_1d(ctx, whole, 4, 16);
    // A view may reach past the one that it is made from, and follows its data if that is moved.
    CHECK(ggml_view_1d(ctx, part, 20, 8)->data == (char *)whole->data + 24);
    float other[4];
    part->data = other;
    CHECK(ggml_view_1d(ctx, part, 2, 8)->data == other + 2);
    CHECK(ggml_nbytes(ggml_view_2d(ctx, whole, 2, 4, 32, 0)) == 128);

    // As llama.cpp saves its state.
    ggml_set_no_alloc(ctx, true);
    tensor *target = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 4);
    CHECK(!target->data);
    target->data = other;
    computed(ggml_cpy(ctx, ggml_view_2d(ctx, whole, 1, 4, 32, 4), target));
    for (int row = 0; row < 4; row++) CHECK(other[row] == ggml_get_f32_1d(whole, 8 * row + 1));
}

static void test_gradients_accumulate(void) {
    static struct ggml_cgraph backward, second;
    begin(false);
    tensor *x = param(ggml_new_f32(ctx, 3)), *cube = ggml_mul(ctx, ggml_mul(ctx, x, x), x);
    ggml_build_forward_expand(&graph, cube);
    backward = ggml_build_backward(ctx, &graph, false);
    tensor *slope = x->grad;
    ggml_graph_reset(&graph);
    ggml_set_f32(cube->grad, 1);
    ggml_set_f32(graph.grads[0], 100);
    ggml_graph_compute(ctx, &backward);
    CHECK(ggml_get_f32_1d(slope, 0) == 100 + 27);

    second = ggml_build_backward(ctx, &backward, true);
    ggml_graph_reset(&backward);
    ggml_set_f32(slope->grad, 1);
    ggml_graph_compute(ctx, &second);
    CHECK(ggml_get_f32_1d(x->grad, 0) == 18);
}

static void test_optimiser(enum ggml_opt_type type) {
    begin(false);
    tensor *weights = param(R(4, 3)), *wanted = R(4, 3);
    struct ggml_opt_params params = quiet(type);
    params.adam.alpha = 0.02f;
    params.adam.decay = 0;
    CHECK(ggml_opt(NULL, params, ggml_sum(ctx, ggml_sqr(ctx, ggml_sub(ctx, weights, wanted)))) == GGML_OPT_OK);
    for (int i = 0; i < 12; i++) CHECK(fabsf(ggml_get_f32_1d(weights, i) - ggml_get_f32_1d(wanted, i)) < 1e-3f);
}

// Gives whether the file was taken. With `expected`, it computes the graph.
static bool import_graph(const char *path, const tensor *expected) {
    static struct ggml_cgraph read;
    struct ggml_context *data = NULL, *rest = NULL;
    read = ggml_graph_import(path, &data, &rest);
    if (expected) {
        ggml_graph_compute(rest, &read);
        CHECK(memcmp(ggml_graph_get_tensor(&read, "result")->data, expected->data, ggml_nbytes(expected)) == 0);
    }
    const bool is_taken = data;
    CHECK(is_taken == !!rest && (is_taken || read.n_nodes == 0));
    ggml_free(data);
    ggml_free(rest);
    return is_taken;
}

static void test_files(void) {
    char path[] = "/tmp/early-XXXXXX";
    const int file = mkstemp(path);
    CHECK(close(file) == 0);
    begin(false);
    tensor *part = ggml_view_3d(ctx, ggml_view_1d(ctx, ggml_mul_mat(ctx, H(8, 6), R(8, 5)), 28, 8), 4, 1, 3, 16, 32, 4);
    tensor *result = ggml_set_name(ggml_silu(ctx, ggml_rope(ctx, ggml_cont(ctx, part), 5, 4, 0, 0)), "result");
    computed(result);
    ggml_graph_export(&graph, path);
    CHECK(import_graph(path, result));

    FILE *stream = fopen(path, "r+b");
    int refused = 0, size = 0;
    for (int byte; (byte = fgetc(stream)) != EOF; size++) {
        CHECK(pwrite(fileno(stream), &(char){(char)(byte ^ 0x80)}, 1, size) == 1);
        refused += !import_graph(path, NULL);
        CHECK(pwrite(fileno(stream), &(char){(char)byte}, 1, size) == 1);
    }
    CHECK(refused > 100 && fclose(stream) == 0);
    for (size -= 1; size >= 0; size -= 7) CHECK(truncate(path, size) == 0 && !import_graph(path, NULL));
    CHECK(unlink(path) == 0 && !import_graph(path, NULL));
}

// `step` is about the distance between two codes.
static void test_quantising(enum ggml_type type, double step) {
    enum { LEN = 512 };
    begin(false);
    const quantize_fns_t functions = ggml_internal_get_quantize_fn(type);
    tensor *values = R(LEN), *blocks = SHAPED(type, LEN), *input = R(LEN);
    int64_t counts[16] = {0}, total = 0;
    CHECK(ggml_quantize_chunk(type, values->data, blocks->data, 0, LEN, counts) == ggml_nbytes(blocks));
    for (int bin = 0; bin < 16; bin++) total += counts[bin];
    CHECK(total == (ggml_blck_size(type) == 32 ? LEN : 0));

    float decoded[LEN], encoded[LEN], dot;
    double squares = 0, exact = 0;
    functions.dequantize_row_q(blocks->data, decoded, LEN);
    for (int i = 0; i < LEN; i++) {
        squares += pow(decoded[i] - ggml_get_f32_1d(values, i), 2);
        exact += decoded[i] * ggml_get_f32_1d(input, i);
    }
    functions.quantize_row_q_dot(input->data, encoded, LEN);
    functions.vec_dot_q(LEN, &dot, blocks->data, encoded);
    CHECK(sqrt(squares / LEN) < step / 2 && fabs(dot - exact) < 0.15);
    CHECK(fabs(ggml_get_f32_1d(computed(ggml_mul_mat(ctx, blocks, input)), 0) - exact) < 0.15);
}

int main(void) {
    CHECK(!ggml_is_numa());
    ggml_numa_init();
    CHECK(ggml_is_numa() == (access("/sys/devices/system/node/node1", F_OK) == 0));
    test_graphs_are_values();
    test_parameters();
    test_views();
    test_gradients_accumulate();
    EACH(enum ggml_opt_type, type, GGML_OPT_ADAM, GGML_OPT_LBFGS) test_optimiser(type);
    test_files();
    test_quantising(GGML_TYPE_Q2_K, 2 / 4.);
    test_quantising(GGML_TYPE_Q3_K, 2 / 8.);
    EACH(enum ggml_type, type, GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_Q4_K) test_quantising(type, 2 / 16.);
    EACH(enum ggml_type, type, GGML_TYPE_Q5_0, GGML_TYPE_Q5_1, GGML_TYPE_Q5_K) test_quantising(type, 2 / 32.);
    test_quantising(GGML_TYPE_Q6_K, 2 / 64.);
    test_quantising(GGML_TYPE_Q8_0, 2 / 256.);
    ggml_free(ctx);
    return 0;
}
