// The tuned kernels hold assembly, and Windows has its own calling convention. So each type meets the plain kernel here.

#include "check.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"

#include <string.h>

enum { WIDTH = 512, ROWS = 96, MAX_TOKENS = 70 };

// Upstream's limit on the squared error of a product, as a share of its squares.
static const double MAX_ERROR = 5e-4;

static void fill(float *values, int count) {
    for (int i = 0; i < count; i++) values[i] = 2.0f * (float)rand() / RAND_MAX - 1;
}

static void compare(ggml_backend_t cpu, enum ggml_type type, int tokens) {
    static float floats[WIDTH * ROWS], importance[WIDTH], plain[ROWS * MAX_TOKENS];
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){.mem_size = 4 << 20});
    struct ggml_tensor *weights = ggml_new_tensor_2d(ctx, type, WIDTH, ROWS);
    struct ggml_tensor *input = ggml_new_tensor_2d(ctx, GGML_TYPE_F32, WIDTH, tokens);
    struct ggml_tensor *product = ggml_mul_mat(ctx, weights, input);
    fill(floats, WIDTH * ROWS);
    fill(input->data, WIDTH * tokens);
    for (int i = 0; i < WIDTH; i++) importance[i] = 1;
    ggml_quantize_chunk(type, floats, weights->data, 0, ROWS, WIDTH, importance);
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, product);

    for (int is_plain = 1; is_plain >= 0; is_plain--) {
        ggml_backend_cpu_set_use_ref(cpu, is_plain);
        memset(product->data, 0, ggml_nbytes(product));
        CHECK(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
        if (is_plain) memcpy(plain, product->data, ggml_nbytes(product));
    }
    double errors = 0, squares = 0;
    for (int i = 0; i < ROWS * tokens; i++) {
        const double error = ggml_get_f32_1d(product, i) - plain[i];
        errors += error * error;
        squares += plain[i] * plain[i];
    }
    printf("%s, %d tokens: %g\n", ggml_type_name(type), tokens, errors / squares);
    CHECK(errors / squares < MAX_ERROR);
    ggml_free(ctx);
}

int main(void) {
    const enum ggml_type types[] = {GGML_TYPE_F32,    GGML_TYPE_F16,    GGML_TYPE_BF16, GGML_TYPE_Q4_0,
                                    GGML_TYPE_Q4_1,   GGML_TYPE_Q5_0,   GGML_TYPE_Q8_0, GGML_TYPE_Q2_K,
                                    GGML_TYPE_Q3_K,   GGML_TYPE_Q4_K,   GGML_TYPE_Q5_K, GGML_TYPE_Q6_K,
                                    GGML_TYPE_IQ4_NL, GGML_TYPE_IQ4_XS, GGML_TYPE_MXFP4};
    const int tokens[] = {1, 5, MAX_TOKENS};
    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(cpu, 2);
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        for (size_t n = 0; n < COUNT_OF(tokens); n++) compare(cpu, types[t], tokens[n]);
    }
    ggml_backend_free(cpu);
}
