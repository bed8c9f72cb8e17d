// The message for a broken contract names the op, and each operand with its shape.
#include "aborts.h"

int main(void) {
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){1 << 16, NULL, true});
    struct ggml_tensor *weights = ggml_set_name(ggml_new_tensor_2d(ctx, GGML_TYPE_F16, 47, 3), "blk.0.weight");
    struct ggml_tensor *input = ggml_set_name(ggml_new_tensor_2d(ctx, GGML_TYPE_F32, 59, 2), "tokens %s");
    CHECK_ABORTS("callback: MUL_MAT needs", ggml_mul_mat(ctx, weights, input));
    const char *parts[] = {"blk.0.weight", "f16", "47, 3", "tokens %s", "f32", "59, 2"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        CHECK(strstr(abort_output, parts[i]));
    }
    ggml_free(ctx);
}
