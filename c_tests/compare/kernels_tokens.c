// A token's result depends on that token alone: not on the values of the others, their experts, or the threads.
#include "products.h"

enum { DEPTH = 256, ROWS = 40, MAX_TOKENS = 64, EXPERTS = 8 };

static float input[MAX_TOKENS * DEPTH], expected[MAX_TOKENS * ROWS], found[MAX_TOKENS * ROWS];

static bool is_unchanged(int token) {
    return memcmp(&found[token * ROWS], &expected[token * ROWS], sizeof(float) * ROWS) == 0;
}

// Puts `value` in the first `count` places of the middle token.
static void check_beside(struct ggml_tensor *weights, int tokens, float value, int count) {
    const int odd = tokens / 2;
    float saved[DEPTH];
    memcpy(saved, &input[odd * DEPTH], sizeof saved);
    for (int i = 0; i < count; i++) {
        input[odd * DEPTH + i] = value;
    }
    multiply(weights, input, tokens, 3, found);
    memcpy(&input[odd * DEPTH], saved, sizeof saved);

    for (int token = 0; token < tokens; token++) {
        CHECK(token == odd || is_unchanged(token));
    }
    for (int row = 0; row < ROWS; row++) {
        const float result = found[odd * ROWS + row];
        CHECK(isfinite(result) == isfinite(value) && (isnan(result) || !isnan(value)));
    }
}

static void check_neighbours(struct ggml_tensor *weights, int tokens) {
    multiply(weights, input, tokens, 1, expected);
    check_beside(weights, tokens, NAN, DEPTH);
    check_beside(weights, tokens, NAN, 1);
    check_beside(weights, tokens, -INFINITY, 1);
    check_beside(weights, tokens, 1e30f, 1);
}

// The first token has expert 0. The others crowd onto it, or spread over the rest.
static void multiply_by_experts(struct ggml_tensor *experts, int tokens, bool is_crowded, float *out) {
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *rows = ggml_new_tensor_3d(ctx, GGML_TYPE_F32, DEPTH, 1, tokens);
    struct ggml_tensor *ids = ggml_new_tensor_2d(ctx, GGML_TYPE_I32, 1, tokens);
    memcpy(rows->data, input, ggml_nbytes(rows));
    for (int token = 0; token < tokens; token++) {
        ((int32_t *)ids->data)[token] = is_crowded || token == 0 ? 0 : 1 + token % (EXPERTS - 1);
    }
    compute_product(ctx, ggml_mul_mat_id(ctx, experts, rows, ids), 2, out);
    ggml_free(ctx);
}

static void check_experts(struct ggml_context *ctx, const struct ggml_tensor *weights, int tokens) {
    struct ggml_tensor *experts = ggml_new_tensor_3d(ctx, weights->type, DEPTH, ROWS, EXPERTS);
    for (int expert = 0; expert < EXPERTS; expert++) {
        memcpy((char *)experts->data + expert * experts->nb[2], weights->data, ggml_nbytes(weights));
    }
    multiply_by_experts(experts, tokens, false, expected);
    multiply_by_experts(experts, tokens, true, found);
    // The experts are all alike, so this holds for every token.
    for (int token = 0; token < tokens; token++) {
        CHECK(is_unchanged(token));
    }
}

int main(void) {
    static float values[ROWS * DEPTH];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = 0.02f * normal();
    }
    for (size_t i = 0; i < COUNT_OF(input); i++) {
        input[i] = normal();
    }
    for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        if (is_weight_type(type)) {
            struct ggml_context *ctx = new_context();
            struct ggml_tensor *weights = ggml_new_tensor_2d(ctx, type, DEPTH, ROWS);
            fill_weights(weights, values);
            fprintf(stderr, "%s\n", ggml_type_name(type));
            const int batches[] = {1, 3, 8, MAX_TOKENS};
            for (size_t i = 0; i < COUNT_OF(batches); i++) {
                check_neighbours(weights, batches[i]);
            }
            check_experts(ctx, weights, 18);
            check_experts(ctx, weights, MAX_TOKENS);
            ggml_free(ctx);
        }
    }
    return 0;
}
