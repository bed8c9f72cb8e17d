// driver THREADS ROW_FILE TYPE DEPTH OUTPUTS EXPERTS
// Answers each token count on the standard input with the seconds that one product takes. Weights are repacked if the
// library can do that.
// driver THREADS chain
// The same for a chain of 100 small products, which shows what handing work to threads costs.

#include "ggml-cpp.h"
#include "ggml-cpu.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <random>
#include <vector>

// More than a cache holds, so that a few tokens wait for memory as they do in a model.
constexpr size_t WEIGHT_BYTES = 96 << 20;
constexpr int EXPERTS_USED = 4;

static ggml_context_ptr new_context() { return ggml_context_ptr(ggml_init({8 << 20, nullptr, true})); }

static std::vector<float> random_values(size_t count) {
    std::minstd_rand random;
    std::normal_distribution<float> normal;
    std::vector<float> values(count);
    std::generate(values.begin(), values.end(), [&] { return normal(random); });
    return values;
}

static ggml_tensor *product(ggml_context *ctx, ggml_tensor *weights, int tokens) {
    if (weights->ne[2] == 1) {
        return ggml_mul_mat(ctx, weights, ggml_new_tensor_2d(ctx, GGML_TYPE_F32, weights->ne[0], tokens));
    }
    ggml_tensor *ids = ggml_new_tensor_2d(ctx, GGML_TYPE_I32, EXPERTS_USED, tokens);
    return ggml_mul_mat_id(ctx, weights, ggml_new_tensor_3d(ctx, GGML_TYPE_F32, weights->ne[0], 1, tokens), ids);
}

// Asks as llama.cpp does when it loads a weight.
static ggml_backend_buffer_type_t preferred_buffer_type(ggml_backend_dev_t device, ggml_tensor *weights) {
    const auto extras = (ggml_backend_dev_get_extra_bufts_t)ggml_backend_reg_get_proc_address(
        ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts");
    for (ggml_backend_buffer_type_t *extra = extras ? extras(device) : nullptr; extra && *extra; extra++) {
        const ggml_backend_buffer_ptr empty(ggml_backend_buft_alloc_buffer(*extra, 0));
        weights->buffer = empty.get();
        const bool is_supported = ggml_backend_dev_supports_op(device, product(new_context().get(), weights, 512));
        weights->buffer = nullptr;
        if (is_supported) {
            return *extra;
        }
    }
    return ggml_backend_cpu_buffer_type();
}

static void fill_weights(const std::vector<ggml_tensor *> &copies, const char *row_file) {
    const ggml_tensor *first = copies[0];
    std::vector<char> bytes(ggml_nbytes(first));
    GGML_ASSERT(std::ifstream(row_file, std::ios::binary).read(bytes.data(), first->nb[1]));
    for (size_t start = first->nb[1]; start < bytes.size(); start += first->nb[1]) {
        std::copy_n(bytes.begin(), first->nb[1], bytes.begin() + start);
    }
    for (ggml_tensor *weights : copies) {
        ggml_backend_tensor_set(weights, bytes.data(), 0, bytes.size());
    }
}

// The first pass wakes the threads, and replaces what the other library left in the caches.
static double warm_seconds(ggml_backend_t cpu, ggml_cgraph *graph) {
    GGML_ASSERT(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
    const auto start = std::chrono::steady_clock::now();
    GGML_ASSERT(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The pool is paused between answers, or it would spin during the other library's turn.
template <typename Time> static void answer(ggml_threadpool_t pool, Time time) {
    for (int tokens; std::cin >> tokens;) {
        const double seconds = time(tokens);
        ggml_threadpool_pause(pool);
        std::cout << seconds << std::endl;
    }
}

static double time_chain(ggml_backend_t cpu, int tokens) {
    const int side = 128;
    const ggml_context_ptr ctx(ggml_init({16 << 20, nullptr, false}));
    ggml_tensor *weights = ggml_set_f32(ggml_new_tensor_2d(ctx.get(), GGML_TYPE_F32, side, side), 1.0f / side);
    ggml_tensor *last = ggml_set_f32(ggml_new_tensor_2d(ctx.get(), GGML_TYPE_F32, side, tokens), 1);
    for (int i = 0; i < 100; i++) {
        last = ggml_mul_mat(ctx.get(), weights, last);
    }
    ggml_cgraph *graph = ggml_new_graph(ctx.get());
    ggml_build_forward_expand(graph, last);
    return warm_seconds(cpu, graph);
}

static double time_product(ggml_backend_t cpu, const std::vector<ggml_tensor *> &copies, int tokens) {
    const size_t count = std::max<size_t>(1, copies.size() / (tokens > 8 ? tokens : 1));
    const ggml_context_ptr ctx = new_context();
    ggml_cgraph *graph = ggml_new_graph(ctx.get());
    for (size_t i = 0; i < count; i++) {
        ggml_build_forward_expand(graph, product(ctx.get(), copies[i], tokens));
    }
    const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(ctx.get(), cpu));
    const std::vector<float> values = random_values(copies[0]->ne[0] * tokens);
    std::minstd_rand random;
    for (size_t i = 0; i < count; i++) {
        ggml_tensor *node = ggml_graph_node(graph, i);
        ggml_backend_tensor_set(node->src[1], values.data(), 0, ggml_nbytes(node->src[1]));
        for (int token = 0; node->src[2] && token < tokens; token++) {
            for (int slot = 0, first = random() % copies[0]->ne[2]; slot < EXPERTS_USED; slot++) {
                ggml_set_i32_nd(node->src[2], slot, token, 0, 0, (first + slot) % copies[0]->ne[2]);
            }
        }
    }
    return warm_seconds(cpu, graph) / count;
}

int main(int argc, char **argv) {
    GGML_ASSERT(argc > 2);
    ggml_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    const ggml_backend_ptr cpu(ggml_backend_cpu_init());
    ggml_threadpool_params params = ggml_threadpool_params_default(atoi(argv[1]));
    ggml_backend_cpu_set_n_threads(cpu.get(), params.n_threads);
    ggml_threadpool_t pool = ggml_threadpool_new(&params);
    ggml_backend_cpu_set_threadpool(cpu.get(), pool);
    if (strcmp(argv[2], "chain") == 0) {
        answer(pool, [&](int tokens) { return time_chain(cpu.get(), tokens); });
        return 0;
    }

    GGML_ASSERT(argc == 7);
    const ggml_context_ptr ctx = new_context();
    std::vector<ggml_tensor *> copies;
    do {
        copies.push_back(
            ggml_new_tensor_3d(ctx.get(), ggml_type(atoi(argv[3])), atoi(argv[4]), atoi(argv[5]), atoi(argv[6])));
    } while (copies.size() * ggml_nbytes(copies[0]) < WEIGHT_BYTES);
    ggml_backend_buffer_type_t kind = preferred_buffer_type(ggml_backend_get_device(cpu.get()), copies[0]);
    const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors_from_buft(ctx.get(), kind));
    fill_weights(copies, argv[2]);
    answer(pool, [&](int tokens) { return time_product(cpu.get(), copies, tokens); });
    return 0;
}
