// driver TYPE TOKENS...
// Multiplies one matrix by each number of tokens, on one thread, between calls of getppid. The weights are repacked if
// the library can do that.

#include "ggml-cpp.h"
#include "ggml-cpu.h"

#include <cstdlib>
#include <random>
#include <unistd.h>
#include <vector>

constexpr int DEPTH = 2048, ROWS = 2048;

static ggml_context_ptr new_context() { return ggml_context_ptr(ggml_init({1 << 20, nullptr, true})); }

static ggml_tensor *product(ggml_context *ctx, ggml_tensor *weights, int tokens) {
    return ggml_mul_mat(ctx, weights, ggml_new_tensor_2d(ctx, GGML_TYPE_F32, DEPTH, tokens));
}

static ggml_backend_buffer_ptr allocate(ggml_backend_t cpu, ggml_context *ctx, ggml_tensor *weights) {
    ggml_backend_dev_t device = ggml_backend_get_device(cpu);
    const auto extras = (ggml_backend_dev_get_extra_bufts_t)ggml_backend_reg_get_proc_address(
        ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts");
    ggml_backend_buffer_type_t kind = ggml_backend_cpu_buffer_type();
    if (ggml_backend_buffer_type_t repacked = extras ? *extras(device) : nullptr) {
        const ggml_backend_buffer_ptr empty(ggml_backend_buft_alloc_buffer(repacked, 0));
        weights->buffer = empty.get();
        kind = ggml_backend_dev_supports_op(device, product(new_context().get(), weights, 512)) ? repacked : kind;
        weights->buffer = nullptr;
    }
    return ggml_backend_buffer_ptr(ggml_backend_alloc_ctx_tensors_from_buft(ctx, kind));
}

int main(int argc, char **argv) {
    GGML_ASSERT(argc > 2);
    ggml_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    const ggml_backend_ptr cpu(ggml_backend_cpu_init());
    ggml_backend_cpu_set_n_threads(cpu.get(), 1);
    // The first query chooses the instruction set, which is not to be counted.
    ggml_cpu_has_neon();
    const ggml_context_ptr model = new_context();
    ggml_tensor *weights = ggml_new_tensor_2d(model.get(), ggml_type(atoi(argv[1])), DEPTH, ROWS);
    const ggml_backend_buffer_ptr memory = allocate(cpu.get(), model.get(), weights);

    // Quantising is slow in an emulator. Any two of these bytes are an f16 of either sign, between 0.007 and 0.13.
    std::minstd_rand random;
    std::vector<uint8_t> bytes(ggml_nbytes(weights));
    for (uint8_t &byte : bytes) {
        byte = (random() >> 8 & 0x8F) | 0x20;
    }
    ggml_backend_tensor_set(weights, bytes.data(), 0, bytes.size());

    for (int phase = 2; phase < argc; phase++) {
        const ggml_context_ptr ctx = new_context();
        ggml_tensor *result = product(ctx.get(), weights, atoi(argv[phase]));
        ggml_cgraph *graph = ggml_new_graph(ctx.get());
        ggml_build_forward_expand(graph, result);
        const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(ctx.get(), cpu.get()));
        std::normal_distribution<float> normal;
        for (int64_t i = 0; i < ggml_nelements(result->src[1]); i++) {
            static_cast<float *>(result->src[1]->data)[i] = normal(random);
        }
        getppid();
        GGML_ASSERT(ggml_backend_graph_compute(cpu.get(), graph) == GGML_STATUS_SUCCESS);
        getppid();
    }
}
