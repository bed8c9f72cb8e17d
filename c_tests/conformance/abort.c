// A broken contract goes to the abort callback, and ends the process.

#include "aborts.h"

static struct ggml_context *ctx;

static struct ggml_tensor *matrix(int columns, int rows) {
    return ggml_new_tensor_2d(ctx, GGML_TYPE_F32, columns, rows);
}

#define REFUSED(...) CHECK_ABORTS("callback: ", __VA_ARGS__)

int main(void) {
    CHECK(ggml_set_abort_callback(echo_abort) == NULL);
    CHECK(ggml_set_abort_callback(NULL) == echo_abort);

    CHECK_ABORTS("callback: file.c:12: 7 2.5 text", ggml_abort("file.c", 12, "%d %.1f %s", 7, 2.5, "text"));
    CHECK_ABORTS("ctx != NULL", GGML_ASSERT(ctx != NULL));
    CHECK_ABORTS("", setenv("GGML_NO_BACKTRACE", "1", 1), ggml_set_abort_callback(NULL),
                 ggml_abort("file.c", 3, "bare"));
    CHECK(strcmp(abort_output, "file.c:3: bare\n") == 0);
    CHECK_ABORTS("printed", dup2(STDERR_FILENO, STDOUT_FILENO), printf("printed"), GGML_ABORT("now"));

    ctx = ggml_init((struct ggml_init_params){.mem_size = 1 << 16});
    struct ggml_tensor *a = matrix(4, 3), *b = matrix(5, 3), *ids = ggml_new_tensor_1d(ctx, GGML_TYPE_I32, 2);
    REFUSED(matrix(1 << 10, 1 << 10));
    REFUSED(ggml_new_tensor(ctx, GGML_TYPE_F32, 5, (int64_t[]){1, 1, 1, 1, 1}));
    REFUSED(ggml_new_tensor_1d(ctx, GGML_TYPE_COUNT, 1));
    REFUSED(ggml_add(ctx, a, b));
    REFUSED(ggml_mul_mat(ctx, a, b));
    REFUSED(ggml_mul_mat(ctx, ggml_transpose(ctx, a), matrix(3, 2)));
    REFUSED(ggml_mul_mat_set_prec(a, GGML_PREC_F32));
    REFUSED(ggml_reshape_1d(ctx, a, 13));
    REFUSED(ggml_reshape_1d(ctx, ggml_transpose(ctx, a), 12));
    REFUSED(ggml_view_1d(ctx, a, 12, 4));
    REFUSED(ggml_permute(ctx, a, 0, 1, 1, 3));
    REFUSED(ggml_concat(ctx, a, b, 1));
    REFUSED(ggml_cpy(ctx, a, b));
    REFUSED(ggml_get_rows(ctx, a, matrix(2, 1)));
    REFUSED(ggml_soft_max_ext(ctx, a, NULL, 1.0f, 8.0f));
    REFUSED(ggml_rope(ctx, a, ids, 4, GGML_ROPE_TYPE_NORMAL));
    REFUSED(ggml_conv_1d(ctx, b, a, 1, 0, 1));
    REFUSED(ggml_top_k(ctx, a, 5));
    REFUSED(ggml_set_loss(a));
    REFUSED(ggml_set_param(ggml_neg(ctx, a)));

    struct ggml_cgraph *graph = ggml_new_graph_custom(ctx, 2, true);
    REFUSED(ggml_build_forward_expand(graph, ggml_neg(ctx, ggml_neg(ctx, ggml_neg(ctx, a)))));
    ggml_build_forward_expand(graph, ggml_neg(ctx, a));
    REFUSED(ggml_graph_node(graph, 1));
    REFUSED(ggml_graph_node(graph, -2));
    REFUSED(ggml_build_backward_expand(ctx, graph, NULL));
    ggml_free(ctx);
}
