// Scratch memory is small, and goes back to the system with its backend. Both are seen in the resident memory.
#include "sample_graphs.h"

#include <limits.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MB = 1 << 20 };

static long resident_bytes(void) {
    long all, resident;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%ld %ld", &all, &resident) == 2);
    fclose(file);
    return resident * sysconf(_SC_PAGESIZE);
}

// Its tensors are zero, and resident before anything is measured.
static struct ggml_context *zeroed_context(size_t size) {
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){size, NULL, false});
    memset(ggml_get_mem_buffer(ctx), 0, size);
    return ctx;
}

static void compute(ggml_backend_t cpu, struct ggml_cgraph *graph) {
    CHECK(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
}

// Sorting needs room for a row, so a very long one stands for a large model.
static void scratch_leaves_with_its_backend(ggml_threadpool_t pool) {
    struct ggml_context *ctx = zeroed_context(26 * MB);
    struct ggml_cgraph *graphs[2];
    ggml_backend_t backends[2];
    enum { SMALL, LARGE };
    for (int i = SMALL; i <= LARGE; i++) {
        struct ggml_tensor *row = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, i == LARGE ? 3 * MB : 64);
        graphs[i] = graph_of(ctx, ggml_argsort(ctx, row, GGML_SORT_ORDER_ASC));
        backends[i] = ggml_backend_cpu_init();
        ggml_backend_cpu_set_n_threads(backends[i], 1);
        ggml_backend_cpu_set_threadpool(backends[i], pool);
    }
    compute(backends[SMALL], graphs[SMALL]);
    const long before = resident_bytes();
    compute(backends[LARGE], graphs[LARGE]);
    compute(backends[SMALL], graphs[SMALL]);
    CHECK(resident_bytes() > before + 20 * MB);
    ggml_backend_free(backends[LARGE]);
    CHECK(resident_bytes() < before + 2 * MB);
    compute(backends[SMALL], graphs[SMALL]);
    ggml_backend_free(backends[SMALL]);
    ggml_free(ctx);
}

static void attention_on_a_long_cache_needs_little(void) {
    struct ggml_context *ctx = zeroed_context(67 * MB);
    struct ggml_tensor *queries = ggml_new_tensor_3d(ctx, GGML_TYPE_F32, 64, 8, 32);
    struct ggml_tensor *cache = ggml_new_tensor_3d(ctx, GGML_TYPE_F16, 64, 65536, 8);
    struct ggml_cgraph *graph = graph_of(ctx, ggml_flash_attn_ext(ctx, queries, cache, cache, NULL, 1, 0, 0));
    ggml_backend_t cpu = ggml_backend_cpu_init();
    const long before = resident_bytes();
    compute(cpu, graph);
    const long used = resident_bytes() - before;
    fprintf(stderr, "attention took %ld KB\n", used / 1024);
    CHECK(used < 16 * 1000 * 1000);
    ggml_backend_free(cpu);
    ggml_free(ctx);
}

int main(void) {
    // A huge page would count for more than was touched.
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    attention_on_a_long_cache_needs_little();

    // The allocator keeps what is freed, as it does once a program has freed a few large blocks.
    CHECK(mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, INT_MAX));
    scratch_leaves_with_its_backend(NULL);
    struct ggml_threadpool_params params = ggml_threadpool_params_default(1);
    ggml_threadpool_t pool = ggml_threadpool_new(&params);
    scratch_leaves_with_its_backend(pool);
    ggml_threadpool_free(pool);
}
