// Backward passes against the C library's: the same gradients, in no more memory.

#include "classic.h"

static tensor *x, *y;
static size_t memory[2];

// Gradients of the sum of the outputs, each with its own weight. With checkpoints, only those values are kept.
static void note_gradients(tensor *output, tensor **checkpoints, int count) {
    tensor *loss = OP(ggml_sum, OP(ggml_mul, OP(ggml_cont, output), fill(OP(ggml_dup_tensor, output), -1, 1)));
    CALL(ggml_build_forward_expand)(graph, loss);
    struct ggml_cgraph *backward = OP(ggml_graph_dup, graph);
    if (checkpoints) {
        OP(ggml_build_backward_gradient_checkpointing, graph, backward, OP(ggml_graph_dup, graph), checkpoints, count);
        note(backward->n_nodes);
    } else {
        OP(ggml_build_backward_expand, graph, backward, true);
    }
    memory[on_oracle] = CALL(ggml_used_mem)(ctx);
    CALL(ggml_graph_reset)(graph);
    ggml_set_f32(loss->grad, 1);
    run(backward);
    note_elements(x->grad);
    if (ggml_hash_contains(graph->visited_hash_table, y)) note_elements(y->grad);
}

#define GRADIENT(tolerance, first, second, ...)                                                      \
    do {                                                                                             \
        AGREE(tolerance, x = param(first), y = param(second), note_gradients(__VA_ARGS__, NULL, 0)); \
        CHECK(memory[0] <= memory[1]);                                                               \
    } while (0)
#define OF_ONE(tolerance, ...) GRADIENT(tolerance, POSITIVE(8, 5, 3), R(1), OP(__VA_ARGS__))
#define OF_TWO(...) GRADIENT(SUMMED, R(8, 5, 3), POSITIVE(8, 5, 3), OP(__VA_ARGS__))

static void layers(int checkpoint_count) {
    tensor *outputs[4], *current = x = param(R(8, 5));
    y = param(R(8, 8));
    for (int layer = 0; layer < 4; layer++) {
        tensor *mixed = OP(ggml_mul_mat, y, OP(ggml_rms_norm, current, 1e-5f));
        current = outputs[layer] = OP(ggml_add, current, OP(ggml_sqr, OP(ggml_relu, mixed)));
    }
    note_gradients(current, outputs, checkpoint_count);
}

int main(void) {
    OF_ONE(SUMMED, ggml_dup, x);
    OF_ONE(SUMMED, ggml_sqr, x);
    OF_ONE(SUMMED, ggml_sqrt, x);
    OF_ONE(SUMMED, ggml_log, x);
    OF_ONE(SUMMED, ggml_abs, OP(ggml_neg, x));
    OF_ONE(TABLED, ggml_silu, x);
    OF_ONE(SUMMED, ggml_sum_rows, x);
    OF_ONE(SUMMED, ggml_rms_norm, x, 1e-5f);
    OF_ONE(TABLED, ggml_soft_max, x);
    OF_ONE(SUMMED, ggml_repeat, x, R(16, 5, 3, 2));
    OF_ONE(SUMMED, ggml_repeat_back, x, R(4, 5));
    OF_ONE(SUMMED, ggml_reshape_2d, x, 10, 12);
    OF_ONE(SUMMED, ggml_view_2d, x, 4, 3, 64, 8);
    OF_ONE(SUMMED, ggml_permute, x, 2, 0, 1, 3);
    OF_ONE(SUMMED, ggml_transpose, x);
    OF_ONE(SUMMED, ggml_cpy, x, R(8, 5, 3));
    OF_ONE(SUMMED, ggml_diag_mask_zero, x, 2);
    OF_ONE(SUMMED, ggml_neg, SCALE(ggml_scale, x, 0.3f));
    OF_ONE(SUMMED, ggml_cross_entropy_loss, x, POSITIVE(8, 5, 3));
    // The first release reads the parameters of a rotation from the wrong places.
    UNLESS_SHORT_ROPE_BACK(OF_ONE(SUMMED, ggml_rope, x, BELOW(30, 3), 8, 2, 0));
    IF_SCALE_TENSOR(OF_ONE(SUMMED, ggml_scale, x, y));
    OF_TWO(ggml_add, x, y);
    OF_TWO(ggml_sub, x, y);
    OF_TWO(ggml_div, x, y);
    OF_TWO(ggml_mul, OP(ggml_relu, x), OP(ggml_mul, x, y));
    OF_TWO(ggml_mul_mat, x, y);
    GRADIENT(SUMMED, R(8, 9), R(1), OP(ggml_get_rows, x, BELOW(9, 4)));
    GRADIENT(SUMMED, R(8, 5, 3), R(4, 2), OP(ggml_acc, x, y, 64, 160, 480, 8));
    GRADIENT(SUMMED, R(8, 5, 3), R(4, 2), OP(ggml_set, x, y, 64, 160, 480, 8));
    GRADIENT(TABLED, R(8, 5, 4), R(7, 8, 2), OP(ggml_flash_attn, x, param(R(8, 7, 2)), y, true));
    EACH(int, count, 0, 2) AGREE(SUMMED, layers(count));

    // A rotation keeps lengths, so the gradient of the squares after it is twice what went in.
    begin(false);
    x = param(R(8, 5, 3));
    tensor *loss = OP(ggml_sum, OP(ggml_sqr, OP(ggml_rope, x, BELOW(30, 3), 8, 0, 0)));
    ggml_build_forward_expand(graph, loss);
    struct ggml_cgraph *backward = ggml_graph_dup(ctx, graph);
    ggml_build_backward_expand(ctx, graph, backward, false);
    ggml_set_f32(loss->grad, 1);
    run(backward);
    for (int i = 0; i < 120; i++) CHECK(fabsf(ggml_get_f32_1d(x->grad, i) - 2 * ggml_get_f32_1d(x, i)) < 1e-5f);
    ggml_free(ctx);
    return conclude();
}
