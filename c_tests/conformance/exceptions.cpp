// A C++ exception from a callback passes through the library, which still works afterwards.

#include "check.h"
#include "ggml-cpp.h"
#include "ggml-cpu.h"

struct Thrown {};

template <typename Body> static bool throws(Body body) {
    try {
        body();
    } catch (const Thrown &) {
        return true;
    }
    return false;
}

static void from_the_abort_callback() {
    ggml_set_abort_callback([](const char *) { throw Thrown{}; });
    CHECK(throws([] { GGML_ABORT("through a variadic function: %d", 1); }));

    const ggml_context_ptr ctx(ggml_init({1 << 16, nullptr, false}));
    ggml_tensor *three = ggml_new_tensor_1d(ctx.get(), GGML_TYPE_F32, 3);
    ggml_tensor *two = ggml_new_tensor_1d(ctx.get(), GGML_TYPE_F32, 2);
    CHECK(throws([&] { ggml_add(ctx.get(), three, two); }));
    CHECK(ggml_nelements(ggml_add(ctx.get(), three, three)) == 3);
    ggml_set_abort_callback(nullptr);
}

static void from_the_log_callback() {
    ggml_log_set([](ggml_log_level, const char *, void *) { throw Thrown{}; }, nullptr);
    CHECK(throws([] { gguf_init_from_file("/no/such/file.gguf", {true, nullptr}); }));
    ggml_log_set(nullptr, nullptr);
    CHECK(!gguf_init_from_file("/no/such/file.gguf", {true, nullptr}));
}

static void from_an_eval_callback() {
    const ggml_backend_ptr cpu(ggml_backend_cpu_init());
    ggml_backend_t backends[] = {cpu.get()};
    const ggml_backend_sched_ptr sched(ggml_backend_sched_new(backends, nullptr, 1, 64, false, false));
    const ggml_context_ptr ctx(ggml_init({1 << 20, nullptr, true}));
    ggml_tensor *squares = ggml_sqr(ctx.get(), ggml_arange(ctx.get(), 0, 4, 1));
    ggml_cgraph *graph = ggml_new_graph_custom(ctx.get(), 16, false);
    ggml_build_forward_expand(graph, squares);

    ggml_backend_sched_set_eval_callback(
        sched.get(), [](ggml_tensor *, bool, void *) -> bool { throw Thrown{}; }, nullptr);
    CHECK(throws([&] { ggml_backend_sched_graph_compute(sched.get(), graph); }));

    ggml_backend_sched_set_eval_callback(sched.get(), nullptr, nullptr);
    CHECK(ggml_backend_sched_graph_compute(sched.get(), graph) == GGML_STATUS_SUCCESS);
    float last = 0;
    ggml_backend_tensor_get(squares, &last, 3 * sizeof last, sizeof last);
    CHECK(last == 9);
}

int main() {
    from_the_abort_callback();
    from_the_log_callback();
    from_an_eval_callback();
}
