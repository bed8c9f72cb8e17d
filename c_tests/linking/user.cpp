// One library's user in a program that has two. USER names the namespace, and ABI the release.

#include "check.h"
#include "ggml-cpp.h"
#include "ggml-cpu.h"
#include "rggml.h"

#include <string>

namespace USER {

static std::string logged;
struct Aborted {};

void set_up() {
    ggml_log_set([](ggml_log_level, const char *text, void *) { logged += text; }, nullptr);
    ggml_set_abort_callback([](const char *) { throw Aborted{}; });
}

static void computes() {
    const ggml_context_ptr ctx(ggml_init({1 << 20, nullptr, false}));
    ggml_tensor *ones = ggml_set_f32(ggml_new_tensor_2d(ctx.get(), GGML_TYPE_F32, 64, 8), 1.0f);
    ggml_tensor *product = ggml_mul_mat(ctx.get(), ones, ones);
    ggml_cgraph *graph = ggml_new_graph(ctx.get());
    ggml_build_forward_expand(graph, product);
    CHECK(ggml_graph_compute_with_ctx(ctx.get(), graph, 2) == GGML_STATUS_SUCCESS);
    CHECK(ggml_get_f32_1d(product, 63) == 64.0f);
}

static bool throws() {
    try {
        GGML_ABORT("on purpose");
    } catch (const Aborted &) {
        return true;
    }
    return false;
}

void work() {
    CHECK(rggml_abi() == std::string(ABI));
    logged.clear();
    rggml_log_text(GGML_LOG_LEVEL_INFO, ABI);
    CHECK(logged == ABI);
    CHECK(throws());
    computes();
}

} // namespace USER
