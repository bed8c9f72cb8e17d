// RGGML_PROFILE prints a table and writes a trace, in which a tensor's name stays text.

#include "check.h"
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"

#include <string.h>
#include <unistd.h>

static void compute_attention(void) {
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){1 << 20, NULL, true});
    struct ggml_tensor *x = ggml_new_tensor_2d(ctx, GGML_TYPE_F32, 32, 32);
    struct ggml_tensor *mixed = ggml_mul_mat(ctx, x, ggml_soft_max(ctx, ggml_mul_mat(ctx, x, x)));
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, ggml_set_name(ggml_neg(ctx, mixed), "a \"b\"\\\n\xc3\xa9"));

    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_gallocr_t allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
    CHECK(ggml_gallocr_alloc_graph(allocator, graph));
    ggml_set_f32(x, 0.5f);
    CHECK(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
    ggml_gallocr_free(allocator);
    ggml_backend_free(cpu);
    ggml_free(ctx);
}

static bool holds(int file, const char *text) {
    char content[4096] = {0};
    return pread(file, content, sizeof content - 1, 0) > 0 && strstr(content, text);
}

int main(void) {
    char path[] = "/tmp/rggml-trace-XXXXXX";
    const int trace = mkstemp(path), table = fileno(tmpfile()), terminal = dup(STDERR_FILENO);
    CHECK(trace >= 0 && setenv("RGGML_PROFILE", path, 1) == 0);
    dup2(table, STDERR_FILENO);
    compute_attention();
    dup2(terminal, STDERR_FILENO);
    unlink(path);

    CHECK(holds(table, "MUL_MAT+SOFT_MAX+MUL_MAT f32 32x32, f32 32x32"));
    CHECK(holds(table, " LOWER\n") && holds(table, " PLAN\n"));
    CHECK(holds(trace, "\"name\":\"NEG f32 32x32\""));
    CHECK(holds(trace, "\"tensor\":\"a \\u0022b\\u0022\\u005c\\u000a\\u00e9\"}}"));
    return 0;
}
