// Workers have the caller's priority or the pool's, and idle ones survive the library's unloading.

#include "each_thread.h"

#include <dlfcn.h>

static int seen[2];

static void note_priority(enum role role) { seen[role] = GetThreadPriority(GetCurrentThread()); }

static bool both_have(ggml_backend_t cpu, int priority) {
    on_each_thread(cpu, note_priority);
    return seen[CALLER] == priority && seen[WORKER] == priority;
}

static void priorities(void) {
    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(cpu, 2);
    CHECK(SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_LOWEST) && both_have(cpu, THREAD_PRIORITY_LOWEST));
    CHECK(SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_NORMAL) && both_have(cpu, THREAD_PRIORITY_NORMAL));

    struct ggml_threadpool_params params = ggml_threadpool_params_default(2);
    params.prio = GGML_SCHED_PRIO_LOW;
    ggml_threadpool_t pool = ggml_threadpool_new(&params);
    ggml_backend_cpu_set_threadpool(cpu, pool);
    CHECK(both_have(cpu, THREAD_PRIORITY_BELOW_NORMAL));
    ggml_backend_free(cpu);
    ggml_threadpool_free(pool);
    CHECK(GetThreadPriority(GetCurrentThread()) == THREAD_PRIORITY_NORMAL);
}

static void unloading(void) {
    // The library that this program links to can never be unloaded.
    char original[MAX_PATH];
    CHECK(GetModuleFileNameA(RTLD_DEFAULT, original, MAX_PATH) && CopyFileA(original, "copy.dll", false));
    const HMODULE copy = LoadLibraryA("./copy.dll");
    __typeof__(&ggml_graph_compute_with_ctx) compute = dlsym(copy, "ggml_graph_compute_with_ctx");
    CHECK(compute && compute != dlsym(RTLD_DEFAULT, "ggml_graph_compute_with_ctx"));

    struct ggml_context *ctx = ggml_init((struct ggml_init_params){.mem_size = 16 << 20});
    struct ggml_tensor *squares = ggml_sqr(ctx, ggml_set_f32(ggml_new_tensor_2d(ctx, GGML_TYPE_F32, 1000, 1000), 3));
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, squares);
    CHECK(compute(ctx, graph, 2) == GGML_STATUS_SUCCESS && ggml_get_f32_1d(squares, 999999) == 9);
    CHECK(FreeLibrary(copy) && GetModuleHandleA("copy.dll") == copy);
    ggml_free(ctx);
}

int main(void) {
    priorities();
    unloading();
}
