// Multiplies two matrices on the CPU. The names are llama.rn's.

#include <ggml-cpu.h>
#include <ggml.h>

#include <stdio.h>
#include <string.h>

int main(void) {
    // Each element of the product is a row of `weights` times a row of `inputs`.
    const float weights[3][2] = {{1, 2}, {3, 4}, {5, 6}};
    const float inputs[2][2] = {{1, 10}, {100, 1000}};

    struct lm_ggml_context *context = lm_ggml_init((struct lm_ggml_init_params){.mem_size = 1 << 20});
    if (!context) {
        return 1;
    }
    struct lm_ggml_tensor *a = lm_ggml_new_tensor_2d(context, LM_GGML_TYPE_F32, 2, 3);
    struct lm_ggml_tensor *b = lm_ggml_new_tensor_2d(context, LM_GGML_TYPE_F32, 2, 2);
    memcpy(a->data, weights, sizeof weights);
    memcpy(b->data, inputs, sizeof inputs);

    struct lm_ggml_tensor *product = lm_ggml_mul_mat(context, a, b);
    struct lm_ggml_cgraph *graph = lm_ggml_new_graph(context);
    lm_ggml_build_forward_expand(graph, product);
    const bool has_computed = lm_ggml_graph_compute_with_ctx(context, graph, 2) == LM_GGML_STATUS_SUCCESS;

    for (int row = 0; has_computed && row < product->ne[1]; row++) {
        const float *values = lm_ggml_get_data_f32(product) + row * product->ne[0];
        printf("%g %g %g\n", values[0], values[1], values[2]);
    }
    lm_ggml_free(context);
    return !has_computed;
}
