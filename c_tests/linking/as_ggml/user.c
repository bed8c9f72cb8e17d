// Uses something of each of upstream's three libraries, and prints the version and a sum.

#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <ggml.h>

int main(void) {
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){.mem_size = 1 << 20});
    struct ggml_tensor *sum = ggml_sum(ctx, ggml_arange(ctx, 1, 101, 1));
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, sum);
    ggml_backend_t cpu = ggml_backend_init_best();
    if (!ggml_backend_is_cpu(cpu) || ggml_backend_graph_compute(cpu, graph) != GGML_STATUS_SUCCESS) {
        return 1;
    }
    printf("%s: %g", ggml_version(), ggml_get_f32_1d(sum, 0));
    ggml_backend_free(cpu);
    ggml_free(ctx);
}
