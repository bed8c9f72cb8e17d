// Where our CPU backend does more than the C one: it keeps its threads, and bad data gives a status.
#include "check.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "ggml.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct ggml_context *ctx;
static char last_message[512];

static void remember(enum ggml_log_level level, const char *text, void *unused) {
    (void)level, (void)unused;
    snprintf(last_message, sizeof last_message, "%s", text);
}

static struct ggml_cgraph *graph_of(struct ggml_tensor *result) {
    struct ggml_cgraph *graph = ggml_new_graph_custom(ctx, 16, false);
    ggml_build_forward_expand(graph, result);
    return graph;
}

static enum ggml_status compute(struct ggml_tensor *result) {
    return ggml_graph_compute_with_ctx(ctx, graph_of(result), 2);
}

static struct ggml_tensor *ones(int n0, int n1, int n2, int n3) {
    return ggml_set_f32(ggml_new_tensor_4d(ctx, GGML_TYPE_F32, n0, n1, n2, n3), 1);
}

static void unknown_isa_is_logged(void) {
    setenv("RGGML_ISA", "abacus", 1);
    ggml_cpu_init();
    CHECK(strstr(last_message, "abacus") && strstr(last_message, "portable"));
}

static void bad_indices_fail(void) {
    const char *indices[] = {"-1", "3", "268435456"};
    for (const char **index = indices; index < indices + COUNT_OF(indices); index++) {
        struct ggml_tensor *id = ggml_new_i32(ctx, atoi(*index));
        struct ggml_tensor *results[] = {
            ggml_get_rows(ctx, ones(4, 3, 1, 1), id),
            ggml_set_rows(ctx, ones(4, 3, 1, 1), ones(4, 1, 1, 1), id),
            ggml_set_rows(ctx, ones(1, 3, 1, 1), ones(1, 1, 1, 1), id),
            ggml_get_rows_back(ctx, ones(4, 1, 1, 1), id, ones(4, 3, 1, 1)),
            ggml_add_id(ctx, ones(4, 1, 1, 1), ones(4, 3, 1, 1), id),
            ggml_mul_mat_id(ctx, ones(4, 2, 3, 1), ones(4, 1, 1, 1), id),
        };
        for (size_t i = 0; i < COUNT_OF(results); i++) {
            CHECK(compute(ggml_set_name(results[i], "victim")) == GGML_STATUS_FAILED);
            CHECK(strstr(last_message, "victim") && strstr(last_message, ggml_op_desc(results[i])) &&
                  strstr(last_message, "0..3"));
            CHECK(strncmp(strstr(last_message, "index ") + 6, *index, strlen(*index)) == 0);
        }
    }
}

// The builders take these, as ggml's do.
static void unfit_operands_fail(void) {
    struct ggml_tensor *blocks = ggml_set_zero(ggml_new_tensor_2d(ctx, GGML_TYPE_Q8_0, 64, 32));
    struct ggml_tensor *cell = ones(4, 1, 1, 1), *attention = ggml_flash_attn_ext(ctx, cell, cell, cell, NULL, 1, 0, 0);
    ggml_flash_attn_ext_add_sinks(attention, ones(1, 0, 1, 1));
    struct ggml_tensor *results[] = {
        ggml_silu_back(ctx, ones(4, 3, 1, 1), ones(4, 2, 1, 1)),
        ggml_win_unpart(ctx, ones(1, 2, 2, 1), 4, 4, 2),
        ggml_repeat_4d(ctx, ones(0, 1, 1, 1), 4, 1, 1, 1),
        ggml_cast(ctx, ggml_transpose(ctx, blocks), GGML_TYPE_F32),
        attention,
    };
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        CHECK(compute(results[i]) == GGML_STATUS_FAILED && strstr(last_message, ggml_op_desc(results[i])));
    }
}

static void transposed_view_is_summed(void) {
    struct ggml_tensor *sum =
        ggml_sum(ctx, ggml_transpose(ctx, ggml_reshape_2d(ctx, ggml_arange(ctx, 1, 16, 1), 3, 5)));
    CHECK(compute(sum) == GGML_STATUS_SUCCESS && ggml_get_f32_1d(sum, 0) == 120);
}

// The C library computes only the first image of this batch.
static void transposed_convolution_takes_a_batch(void) {
    struct ggml_tensor *result = ggml_conv_transpose_2d_p0(ctx, ones(2, 2, 1, 3), ones(2, 2, 3, 2), 2);
    CHECK(compute(result) == GGML_STATUS_SUCCESS && ggml_get_f32_nd(result, 3, 3, 0, 1) == 3);
}

static struct ggml_tensor *holding(enum ggml_type type, int n0, int n1, int n2, const float *values) {
    struct ggml_tensor *t = ggml_new_tensor_3d(ctx, type, n0, n1, n2);
    for (int i = 0; i < ggml_nelements(t); i++) ggml_set_f32_1d(t, i, values[i]);
    return t;
}

static bool computes_to(struct ggml_tensor *result, const struct ggml_tensor *expected) {
    CHECK(compute(result) == GGML_STATUS_SUCCESS && ggml_are_same_shape(result, expected));
    return memcmp(result->data, expected->data, ggml_nbytes(expected)) == 0;
}

static void convolution_keeps_a_batch_apart(void) {
    struct ggml_tensor *filters = holding(GGML_TYPE_F16, 1, 1, 2, (float[]){1, 10});
    struct ggml_tensor *signals = holding(GGML_TYPE_F32, 2, 1, 2, (float[]){1, 2, 3, 4});
    struct ggml_tensor *expected = holding(GGML_TYPE_F32, 2, 2, 2, (float[]){1, 2, 10, 20, 3, 4, 30, 40});
    CHECK(computes_to(ggml_conv_1d(ctx, filters, signals, 1, 0, 1), expected));
    CHECK(computes_to(ggml_conv_1d_ph(ctx, filters, signals, 1, 1), expected));
}

static void depthwise_convolution_takes_a_batch(void) {
    struct ggml_tensor *filters = holding(GGML_TYPE_F16, 2, 1, 2, (float[]){1, 10, 100, -1});
    struct ggml_tensor *signals = holding(GGML_TYPE_F32, 3, 2, 2, (float[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 3, 2, 1});
    struct ggml_tensor *expected = holding(GGML_TYPE_F32, 2, 2, 2, (float[]){21, 32, 395, 494, 87, 98, 298, 199});
    CHECK(computes_to(ggml_conv_1d_dw(ctx, filters, signals, 1, 0, 1), expected));
}

// With one block in a row, the strides of these look like those of whole rows.
static void transposed_blocks_fail(void) {
    struct ggml_tensor *blocks = ggml_set_zero(ggml_new_tensor_2d(ctx, GGML_TYPE_Q8_0, 32, 32));
    struct ggml_tensor *turned = ggml_transpose(ctx, blocks);
    struct ggml_tensor *results[] = {
        ggml_cast(ctx, turned, GGML_TYPE_F32),
        ggml_mul_mat(ctx, ggml_permute(ctx, blocks, 1, 0, 2, 3), ones(32, 1, 1, 1)),
        ggml_cast(ctx, ggml_reshape_2d(ctx, turned, 64, 16), GGML_TYPE_F32),
        ggml_cpy(ctx, ones(32, 32, 1, 1), turned),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        CHECK(compute(results[i]) == GGML_STATUS_FAILED && strstr(last_message, "blocks"));
    }
    CHECK(compute(ggml_cast(ctx, ggml_transpose(ctx, turned), GGML_TYPE_F32)) == GGML_STATUS_SUCCESS);
    CHECK(compute(ggml_cast(ctx, ggml_permute(ctx, blocks, 0, 2, 1, 3), GGML_TYPE_F32)) == GGML_STATUS_SUCCESS);
}

static void note_worker(struct ggml_tensor *dst, int ith, int nth, void *worker) {
    static _Atomic int arrived;
    (void)dst;
    CHECK(nth == 2 && ith < 2);
    // Waiting for each other puts the two calls on two threads.
    for (int goal = (arrived++ | 1) + 1; arrived < goal;) {
        usleep(100);
    }
    if (gettid() != getpid()) {
        *(pid_t *)worker = gettid();
    }
}

static pid_t worker_of_new_backend(void) {
    pid_t worker = 0;
    ggml_backend_t cpu = ggml_backend_cpu_init();
    struct ggml_tensor *node = ggml_custom_4d(ctx, GGML_TYPE_F32, 1, 1, 1, 1, NULL, 0, note_worker, 2, &worker);
    CHECK(ggml_backend_graph_compute(cpu, graph_of(node)) == GGML_STATUS_SUCCESS && worker != 0);
    ggml_backend_free(cpu);
    return worker;
}

static void threads_live_as_long_as_some_backend(void) {
    ggml_backend_t keeper = ggml_backend_cpu_init();
    const pid_t worker = worker_of_new_backend();
    CHECK(worker_of_new_backend() == worker);

    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(worker_of_new_backend() == worker);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    ggml_backend_free(keeper);
    CHECK(worker_of_new_backend() != worker);
}

int main(void) {
    ggml_log_set(remember, NULL);
    ctx = ggml_init((struct ggml_init_params){1 << 20, NULL, false});
    unknown_isa_is_logged();
    bad_indices_fail();
    unfit_operands_fail();
    transposed_view_is_summed();
    transposed_convolution_takes_a_batch();
    convolution_keeps_a_batch_apart();
    depthwise_convolution_takes_a_batch();
    transposed_blocks_fail();
    threads_live_as_long_as_some_backend();
    ggml_free(ctx);
    return 0;
}
