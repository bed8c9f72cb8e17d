// A program for a ggml that is newer than rggml, and that was built with GGML_MAX_NAME=128 and GGML_SCHED_MAX_COPIES=2.
// xtask/src/test/releases/newer.rs makes up that release.

#include "../support/check.h"
#include "ggml-cpu.h"
#include "gguf.h"

#include <string.h>

static char logged[1024];

static void keep_log(enum ggml_log_level level, const char *text, void *data) {
    (void)level, (void)data;
    strncat(logged, text, sizeof logged - strlen(logged) - 1);
}

static enum ggml_status compute(struct ggml_context *ctx, struct ggml_tensor *result) {
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, result);
    logged[0] = '\0';
    return ggml_graph_compute_with_ctx(ctx, graph, 1);
}

static void unknown_op_fails(struct ggml_context *ctx, struct ggml_tensor *node, const char *name) {
    CHECK(strcmp(ggml_op_desc(node), name) == 0);
    CHECK(!ggml_backend_dev_supports_op(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU), node));
    CHECK(compute(ctx, node) == GGML_STATUS_FAILED && strstr(logged, name));
}

static void long_names_survive_a_file(struct ggml_tensor *tensor) {
    char name[128] = {0}, bytes[1024];
    memset(name, 'n', sizeof name - 1);
    CHECK(strcmp(ggml_set_name(tensor, name)->name, name) == 0 && !tensor->extra);
    struct gguf_context *file = gguf_init_empty();
    gguf_add_tensor(file, tensor);
    const size_t size = gguf_get_meta_size(file);
    CHECK(size <= sizeof bytes);
    gguf_get_meta_data(file, bytes);
    gguf_free(file);

    struct ggml_context *loaded;
    file = gguf_init_from_buffer(bytes, size, (struct gguf_init_params){true, &loaded});
    CHECK(file && ggml_get_tensor(loaded, name));
    gguf_free(file);
    ggml_free(loaded);
}

static void a_pipeline_has_two_stages(void) {
    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_sched_t sched = ggml_backend_sched_new(&cpu, NULL, 1, 16, true, false);
    CHECK(ggml_backend_sched_get_n_copies(sched) == 2);
    ggml_backend_sched_free(sched);
    ggml_backend_free(cpu);
}

int main(int argc, char **argv) {
    (void)argv;
    ggml_log_set(keep_log, NULL);
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){1 << 20, NULL, false});
    struct ggml_tensor *x = ggml_new_f32(ctx, 3), *product = ggml_mul(ctx, x, x);
#ifdef CALLS_NOVEL
    ggml_novel(ctx, x, GGML_NOVEL_LIMIT);
#endif
    if (argc > 1) ggml_new_tensor_1d(ctx, GGML_TYPE_NOVEL, 1);

    // The new op has moved this one's number.
    CHECK(product->op == GGML_OP_MUL && compute(ctx, product) == GGML_STATUS_SUCCESS);
    CHECK(ggml_get_f32_1d(product, 0) == 9);
    product->op = GGML_OP_NOVEL;
    unknown_op_fails(ctx, product, "NOVEL");
    unknown_op_fails(ctx, ggml_unary(ctx, x, GGML_UNARY_OP_NOVELTY), "NOVELTY");
    long_names_survive_a_file(x);
    a_pipeline_has_two_stages();
    ggml_free(ctx);
}
