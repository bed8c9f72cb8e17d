// What only some releases have, and a second backend under each release's tables.

#include "ggml-impl.h"
#include "gguf.h"
#include "test_device.h"
// It hides the names that the release lacks, so it comes after ggml's headers.
#include "aborts.h"

#include <dlfcn.h>
#include <fcntl.h>

static struct ggml_context *new_context(void) { return ggml_init((struct ggml_init_params){1 << 20, NULL, true}); }

static bool is_ours(void) { return dlsym(RTLD_DEFAULT, "rggml_version"); }

static void forget_callback(void) {
#ifndef LACKS_ggml_set_abort_callback
    ggml_set_abort_callback(NULL);
#endif
}

static void test_backtrace(void) {
    // The C library has had the variable since January 2025.
    UNLESS_GRADIENT_FIRST(if (!is_ours()) return;)
    CHECK_ABORTS("file.c:3: bare", setenv("GGML_NO_BACKTRACE", "1", 1), forget_callback(),
                 ggml_abort("file.c", 3, "bare"));
    CHECK(strcmp(abort_output, "file.c:3: bare\n") == 0);
    // The C library starts a debugger for it.
    if (!is_ours()) return;
    const size_t bare_length = strlen(abort_output);
    CHECK_ABORTS("file.c:3: bare", unsetenv("GGML_NO_BACKTRACE"), forget_callback(), ggml_abort("file.c", 3, "bare"));
    CHECK(strlen(abort_output) > bare_length + 100);
}

// The C library has this only when it is built for Android, in some releases.
static void test_descriptors(void) {
    char path[] = "descriptor-XXXXXX", number[16];
    CHECK(close(mkstemp(path)) == 0);
    struct gguf_context *file = gguf_init_empty();
    gguf_set_val_u32(file, "answer", 42);
    CHECK(gguf_write_to_file(file, path, false));
    gguf_free(file);
    const int descriptor = open(path, O_RDONLY);
    CHECK(descriptor >= 0);
    snprintf(number, sizeof number, "%d", descriptor);

    file = gguf_init_from_file(number, (struct gguf_init_params){true, NULL});
#ifdef RGGML_HAS_FOPEN_DESCRIPTORS
    if (is_ours()) {
        CHECK(file && gguf_get_val_u32(file, 0) == 42 && lseek(descriptor, 0, SEEK_SET) == 0);
        FILE *stream = ggml_fopen(number, "rb");
        CHECK(stream && fgetc(stream) == 'G' && fclose(stream) == 0);
        // The C library would read this name as descriptor 0.
        CHECK(!ggml_fopen("absent.gguf", "rb"));
    }
    gguf_free(file);
#else
    CHECK(!file && !ggml_fopen(number, "rb"));
#endif
    CHECK(close(descriptor) == 0 && unlink(path) == 0);
}

#ifdef RGGML_HAS_SCHED_COPY_CALLBACK
static int copies_asked, growths;

static bool copy_twos(ggml_backend_t backend, const struct ggml_tensor *source, struct ggml_tensor *copy,
                      struct ggml_cgraph *graph, void *accepts) {
    CHECK(backend && ggml_are_same_shape(source, copy) && ggml_graph_node(graph, 0)->src[0] == copy);
    copies_asked++;
    ggml_backend_tensor_set(copy, (float[]){2, 2, 2, 2}, 0, ggml_nbytes(copy));
    return accepts;
}

static void count_growth(ggml_backend_sched_t sched, struct ggml_cgraph *graph, bool moved, bool resized, void *data) {
    CHECK(sched && graph && (moved || resized) && data == &growths);
    growths++;
}
#endif

// The sum of squares of a product, with weights of 1 in host memory. The device computes all but the sum.
static float compute_on(struct test_device *device, void (*prepare)(ggml_backend_sched_t), float *product) {
    ggml_backend_t backends[] = {ggml_backend_dev_init(&device->device, NULL), ggml_backend_cpu_init()};
    struct ggml_context *model = new_context(), *ctx = new_context();
    struct ggml_tensor *weights = ggml_new_tensor_2d(model, GGML_TYPE_F32, 2, 2);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(model, backends[1]);
    ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    ggml_backend_tensor_set(weights, (float[]){1, 1, 1, 1}, 0, ggml_nbytes(weights));

    struct ggml_tensor *input = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 2), *first = ggml_mul_mat(ctx, weights, input);
    struct ggml_tensor *sum = ggml_sum(ctx, ggml_neg(ctx, ggml_neg(ctx, ggml_sqr(ctx, first))));
    ggml_set_input(input);
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, sum);
    ggml_backend_sched_t sched = ggml_backend_sched_new(backends, NULL, 2, 64, false IF_SCHED_OP_OFFLOAD(, true));
    if (prepare) prepare(sched);
    CHECK(ggml_backend_sched_alloc_graph(sched, graph));
    ggml_backend_tensor_set(input, (float[]){1, 2}, 0, ggml_nbytes(input));
    CHECK(ggml_backend_sched_graph_compute(sched, graph) == GGML_STATUS_SUCCESS);
    float result;
    ggml_backend_tensor_get(sum, &result, 0, sizeof result);
    ggml_backend_tensor_get(first, product, 0, sizeof *product);

    ggml_backend_sched_free(sched);
    ggml_backend_buffer_free(buffer);
    for (size_t i = 0; i < COUNT_OF(backends); i++) ggml_backend_free(backends[i]);
    ggml_free(ctx);
    ggml_free(model);
    return result;
}

#ifdef RGGML_HAS_SCHED_COPY_CALLBACK
static void accept_copies(ggml_backend_sched_t sched) { ggml_backend_sched_set_copy_callback(sched, copy_twos, sched); }

static void decline_copies(ggml_backend_sched_t sched) {
    ggml_backend_sched_set_copy_callback(sched, copy_twos, NULL);
    ggml_backend_sched_set_realloc_callback(sched, count_growth, &growths);
}
#endif

static void test_scheduler(void) {
    struct test_device *device = test_device_new("device");
    device->offloads = true;
    device->refused_op = GGML_OP_SUM;
    float product;
    // The square takes the product's place.
    CHECK(compute_on(device, NULL, &product) == 18 && device->nodes_computed == 4 && product != 3);
    IF_GRAPH_OPTIMIZE(CHECK(device->graphs_optimized == 1));
    IF_OPTIMIZE_GRAPH(CHECK(device->graphs_optimized == 1));
#ifdef RGGML_HAS_SCHED_COPY_CALLBACK
    CHECK(compute_on(device, accept_copies, &product) == 72 && copies_asked == 1);
    CHECK(compute_on(device, decline_copies, &product) == 18 && copies_asked == 2 && growths == 1);
#endif
    device->keeps_first_node = true;
    IF_GRAPH_OPTIMIZE_PARAMS(CHECK(compute_on(device, NULL, &product) == 18 && product == 3));
    device->scratch_size = 1000;
    IF_GRAPH_SCRATCH(CHECK(compute_on(device, NULL, &product) == 18 && device->scratch));
    test_device_free(device);
}

#ifdef RGGML_HAS_ALLOC_BUFFER_N
static ggml_backend_buffer_t allocate_by_count(ggml_backend_buffer_type_t type, struct ggml_tensor **tensors,
                                               int count) {
    return ggml_backend_buft_alloc_buffer(type, count * ggml_nbytes(tensors[1]));
}

static size_t size_by_count(ggml_backend_buffer_type_t type, struct ggml_tensor **tensors, int count) {
    return type && tensors ? count : 0;
}

static void test_lists_of_tensors(void) {
    struct test_device *device = test_device_new("device");
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *tensors[] = {ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 1),
                                     ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 40)};
    CHECK(ggml_backend_buft_get_alloc_size_n(device->type, tensors, 2) == 128 + 256);
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer_n(device->type, tensors + 1, 1);
    CHECK(ggml_backend_buffer_get_size(buffer) == 256 && tensors[1]->buffer == buffer && !tensors[0]->buffer);
    ggml_backend_buffer_free(buffer);

    device->type->iface.alloc_buffer_n = allocate_by_count;
    device->type->iface.get_alloc_size_n = size_by_count;
    CHECK(ggml_backend_alloc_ctx_tensors_from_buft_size(ctx, device->type) == 2);
    buffer = ggml_backend_alloc_ctx_tensors_from_buft(ctx, device->type);
    CHECK(ggml_backend_buffer_get_size(buffer) == 2 * 160);
    ggml_backend_buffer_free(buffer);
    ggml_free(ctx);
    test_device_free(device);
}
#endif

#ifdef RGGML_HAS_TRANSFER_N
static int batched_runs;

static void write_all(ggml_backend_buffer_t buffer, struct ggml_tensor *const *tensors, const void *const *data,
                      const size_t *offsets, const size_t *sizes, size_t count) {
    for (size_t i = 0; i < count; i++) test_buffer_write(buffer, tensors[i], data[i], offsets[i], sizes[i]);
    batched_runs += count;
}

static void read_all(ggml_backend_buffer_t buffer, const struct ggml_tensor *const *tensors, void *const *data,
                     const size_t *offsets, const size_t *sizes, size_t count) {
    for (size_t i = 0; i < count; i++) test_buffer_read(buffer, tensors[i], data[i], offsets[i], sizes[i]);
    batched_runs += count;
}

static bool decline_all(ggml_backend_buffer_t buffer, const struct ggml_tensor *const *sources,
                        struct ggml_tensor *const *targets, size_t count) {
    CHECK(targets[0]->buffer == buffer && sources[0]->buffer != buffer);
    batched_runs += count;
    return false;
}

// Two tensors on a device that takes batches, and between them one on the host.
static void test_batched_transfers(void) {
    struct test_device *device = test_device_new("device");
    struct ggml_context *far = new_context(), *near = new_context();
    struct ggml_tensor *tensors[3];
    for (int i = 0; i < 3; i++) tensors[i] = ggml_new_tensor_1d(i == 1 ? near : far, GGML_TYPE_I8, 4);
    const struct ggml_tensor *const *readable = (const struct ggml_tensor *const *)tensors;
    ggml_backend_buffer_t remote = ggml_backend_alloc_ctx_tensors_from_buft(far, device->type);
    ggml_backend_buffer_t host = ggml_backend_alloc_ctx_tensors_from_buft(near, ggml_backend_cpu_buffer_type());
    remote->iface.set_tensor_n = write_all;
    remote->iface.get_tensor_n = read_all;
    remote->iface.cpy_tensor_n = decline_all;
    // Since 1.0 a buffer need not be able to fill a tensor.
    IF_TENSOR_TYPEDEF(remote->iface.memset_tensor = NULL);
    for (int i = 0; i < 3; i++) ggml_backend_tensor_memset(tensors[i], '.', 0, 4);

    char text[13] = {0};
    const size_t starts[] = {0, 0, 0}, whole[] = {4, 4, 4}, places[] = {0, 4, 8};
    ggml_backend_tensor_set_n(tensors, "abcdef", (size_t[]){1, 0, 3}, (size_t[]){2, 3, 1}, (size_t[]){4, 1, 0}, 3);
    ggml_backend_tensor_get_n(readable, text, starts, whole, places, 3);
    CHECK(strcmp(text, ".ef.bcd....a") == 0 && batched_runs == 4);
    ggml_backend_tensor_copy_n(readable + 1, tensors, 2);
    ggml_backend_tensor_get_n(readable, text, starts, whole, places, 3);
    CHECK(strcmp(text, "bcd....a...a") == 0 && batched_runs == 7);
    ggml_backend_tensor_set_n(NULL, NULL, NULL, NULL, NULL, 0);
    CHECK_ABORTS("bounds", ggml_backend_tensor_set_n(tensors, text, whole, whole, starts, 1));
    CHECK_ABORTS("", ggml_view_2d(near, tensors[1], 1, 2, 4, 0));

    ggml_backend_buffer_free(remote);
    ggml_backend_buffer_free(host);
    ggml_free(far);
    ggml_free(near);
    test_device_free(device);
}
#endif

int main(void) {
    ggml_free(new_context());
#ifdef RGGML_HAS_F16_TABLE
    const float *halves = dlsym(RTLD_DEFAULT, "ggml_table_f32_f16");
    CHECK(halves[0x3c00] == 1 && halves[0xc100] == -2.5f);
#endif
    test_backtrace();
    test_descriptors();
    test_scheduler();
    IF_ALLOC_BUFFER_N(test_lists_of_tensors());
    IF_TRANSFER_N(test_batched_transfers());
}
