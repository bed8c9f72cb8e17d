// Each allocation fails in turn, from loading a model to computing with it. The failure is reported or worked around,
// nothing leaks, and the same call then succeeds on the same objects.
#include "scarce_memory.h"

#include "sample_file.h"
#include "sample_graphs.h"
#include "test_device.h"

#include <limits.h>
#include <unistd.h>

static int errors_logged, failures;

static void count_errors(enum ggml_log_level level, const char *text, void *unused) {
    (void)text, (void)unused;
    errors_logged += level >= GGML_LOG_LEVEL_WARN;
}

static void end_shortage(const char *call, int errors_before) {
    if (errors_logged == errors_before || requests <= first_refused || last_refused < 0) {
        fprintf(stderr, "%s failed in silence or with no cause, at request %ld\n", call, (long)first_refused);
        exit(1);
    }
    last_refused = -1;
    failures++;
}

// Repeats a call that fails, once memory is back.
#define RETRY(succeeds)                             \
    do {                                            \
        const int errors_before = errors_logged;    \
        if (!(succeeds)) {                          \
            end_shortage(#succeeds, errors_before); \
            CHECK(succeeds);                        \
        }                                           \
    } while (0)

// What the test does for itself.
#define EXEMPT(...) (is_exempt++, (__VA_ARGS__), is_exempt--)

static bool ran(enum ggml_status status) {
    CHECK(status == GGML_STATUS_SUCCESS || status == GGML_STATUS_ALLOC_FAILED);
    return status == GGML_STATUS_SUCCESS;
}

static void sweep(const char *name, void (*scenario)(void)) {
    // The first run also makes what lasts as long as the process.
    scenario();
    for (int lasts = 0; lasts < 2; lasts++) {
        failures = 0;
        for (long number = 0; number == 0 || requests >= number; number++) {
            const long before = live_blocks;
            requests = 0;
            first_refused = number;
            last_refused = lasts ? LONG_MAX : number;
            scenario();
            last_refused = -1;
            CHECK(live_blocks == before);
        }
        fprintf(stderr, "%s: %ld requests, %d failures\n", name, (long)requests, failures);
        CHECK(failures > 0);
    }
}

static char path[] = "no-memory-XXXXXX";
static struct bytes file;

static void load(void) {
    for (int way = 0; way < 4; way++) {
        struct ggml_context *ctx = NULL;
        struct gguf_context *gguf;
        const struct gguf_init_params params = {way == 0, &ctx};
        RETRY(gguf = way < 2    ? gguf_init_from_file(path, params)
                     : way == 2 ? gguf_init_from_buffer(file.data, file.size, params)
                                : gguf_init_from_callback(read_from_bytes, &file, 64, file.size, params));
        CHECK(gguf_get_val_u8(gguf, gguf_find_key(gguf, "u8")) == 200 && ggml_get_tensor(ctx, "quantised"));
        ggml_backend_buffer_t buffer = NULL;
        RETRY(!params.no_alloc ||
              (buffer = ggml_backend_alloc_ctx_tensors_from_buft(ctx, ggml_backend_cpu_buffer_type())));
        ggml_backend_buffer_free(buffer);
        ggml_free(ctx);
        gguf_free(gguf);
    }
}

static struct test_device *device;
static ggml_backend_t gpu;
static struct weights weights, on_host;

static ggml_backend_buffer_t exempt_allocate(ggml_backend_buffer_type_t type, size_t size) {
    ggml_backend_buffer_t buffer;
    EXEMPT(buffer = test_type_allocate(type, size));
    return buffer;
}

static enum ggml_status exempt_compute(ggml_backend_t stream, struct ggml_cgraph *graph) {
    EXEMPT(test_stream_queue(stream, graph), test_stream_synchronize(stream));
    return GGML_STATUS_SUCCESS;
}

static void schedule(void) {
    ggml_backend_t backends[2] = {gpu};
    ggml_backend_sched_t sched;
    RETRY(backends[1] = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL));
    RETRY(sched = ggml_backend_sched_new(backends, NULL, 2, 256, false, true));
    // The second graph outgrows what the first reserved.
    for (uint32_t seed = 2; seed <= 3; seed++) {
        struct sample s;
        EXEMPT(s = new_sample(&weights, seed, seed * seed));
        if (seed == 2) {
            RETRY(ggml_backend_sched_reserve(sched, s.graph));
        } else {
            RETRY(ggml_backend_sched_alloc_graph(sched, s.graph));
            RETRY((EXEMPT(fill_inputs(&s, 1)), ran(ggml_backend_sched_graph_compute(sched, s.graph))));
            EXEMPT(check_sample(&s, &on_host, seed, 1));
        }
        ggml_backend_sched_reset(sched);
        ggml_free(s.ctx);
    }
    ggml_backend_sched_free(sched);
    ggml_backend_free(backends[1]);
}

static struct ggml_tensor *leaf(struct ggml_context *ctx, enum ggml_type type, int n0, int n1, int n2) {
    struct ggml_tensor *t = ggml_new_tensor_3d(ctx, type, n0, n1, n2);
    ggml_set_output(t);
    return t;
}

// A node for each family of kernels. With all operands zero, every result is.
static struct ggml_tensor *every_kernel(struct ggml_context *ctx, int tokens) {
    const enum ggml_type f32 = GGML_TYPE_F32, f16 = GGML_TYPE_F16;
    struct ggml_tensor *x = leaf(ctx, f32, 256, tokens, 1), *cache = leaf(ctx, f16, 256, 64, 1);
    struct ggml_tensor *results[] = {
        ggml_mul_mat(ctx, leaf(ctx, GGML_TYPE_Q4_K, 256, 256, 1), ggml_rms_norm(ctx, x, 1)),
        ggml_mul_mat(ctx, leaf(ctx, GGML_TYPE_Q8_0, 256, 256, 1), x),
        ggml_mul_mat(ctx, cache, ggml_rope(ctx, x, leaf(ctx, GGML_TYPE_I32, 1, 1, 1), 64, 0)),
        ggml_mul_mat_id(ctx, leaf(ctx, f16, 256, 8, 2), x, leaf(ctx, GGML_TYPE_I32, tokens, 1, 1)),
        ggml_flash_attn_ext(ctx, x, cache, cache, leaf(ctx, f16, 64, tokens, 1), 1, 0, 0),
        ggml_mul_mat(ctx, leaf(ctx, f16, 64, 8, 1), ggml_soft_max(ctx, ggml_mul_mat(ctx, cache, x))),
        ggml_conv_2d_direct(ctx, leaf(ctx, f16, 3, 3, 1), x, 1, 1, 1, 1, 1, 1),
        ggml_cont(ctx, ggml_transpose(ctx, x)),
    };
    struct ggml_tensor *total = ggml_sum(ctx, x);
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        total = ggml_add(ctx, total, ggml_sum(ctx, results[i]));
    }
    return ggml_scale_bias(ctx, total, 1, 7);
}

static void compute(void) {
    struct ggml_threadpool_params params = ggml_threadpool_params_default(2);
    ggml_threadpool_t pool;
    ggml_backend_t cpu;
    ggml_gallocr_t allocator;
    RETRY(pool = ggml_threadpool_new(&params));
    RETRY(cpu = ggml_backend_cpu_init());
    RETRY(allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type()));
    ggml_backend_cpu_set_n_threads(cpu, 2);
    for (int tokens = 1; tokens <= 64; tokens *= 64) {
        struct ggml_context *ctx;
        RETRY(ctx = new_context());
        struct ggml_tensor *result = every_kernel(ctx, tokens);
        struct ggml_cgraph *graph = graph_of(ctx, result);
        RETRY(ggml_gallocr_alloc_graph(allocator, graph));
        ggml_backend_graph_plan_t plan;
        RETRY(plan = ggml_backend_graph_plan_create(cpu, graph));
        RETRY((ggml_backend_buffer_clear(result->buffer, 0), ran(ggml_backend_graph_plan_compute(cpu, plan))));
        CHECK(*(float *)result->data == 7);
        ggml_backend_graph_plan_free(cpu, plan);
        ggml_backend_cpu_set_threadpool(cpu, pool);
        ggml_free(ctx);
    }
    ggml_gallocr_free(allocator);
    ggml_backend_free(cpu);
    ggml_threadpool_free(pool);
}

int main(void) {
    ggml_log_set(count_errors, NULL);
    struct ggml_context *tensors = sample_tensors();
    struct gguf_context *sample = sample_file(tensors);
    file = written_bytes(sample, false);
    CHECK(close(mkstemp(path)) == 0 && gguf_write_to_file(sample, path, false));
    sweep("load", load);
    remove(path);

    sweep("compute", compute);

    device = test_device_new("gpu");
    device->own_type.iface.alloc_buffer = exempt_allocate;
    gpu = ggml_backend_dev_init(&device->device, NULL);
    gpu->iface.graph_compute = exempt_compute;
    weights = new_weights((ggml_backend_buffer_type_t[]){device->type, ggml_backend_cpu_buffer_type()}, 2);
    on_host = new_host_weights(2);
    sweep("schedule", schedule);
}
