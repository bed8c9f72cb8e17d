// Where the C library's scheduler writes to the wrong memory, or waits without need, and ours does not.

#include "sample_graphs.h"
#include "test_device.h"

static struct test_device *device;
static ggml_backend_t backends[2], gpu, cpu;
static struct weights weights, on_host;
static char last_message[512];
static int waits;

static void remember(enum ggml_log_level level, const char *text, void *unused) {
    (void)level, (void)unused;
    snprintf(last_message, sizeof last_message, "%s", text);
}

static void count_wait(ggml_backend_t stream) {
    waits++;
    test_stream_synchronize(stream);
}

static ggml_backend_sched_t new_scheduler(bool is_pipelined) {
    return ggml_backend_sched_new(backends, NULL, 2, 1024, is_pipelined, false);
}

static void set_floats(struct ggml_tensor *t, const float *values) {
    ggml_backend_tensor_set(t, values, 0, ggml_nbytes(t));
}

static bool holds(const struct ggml_tensor *t, const float *expected) {
    float values[4];
    CHECK(ggml_nbytes(t) <= sizeof values);
    ggml_backend_tensor_get(t, values, 0, ggml_nbytes(t));
    return memcmp(values, expected, ggml_nbytes(t)) == 0;
}

enum writer { SET_ROWS, CPY, SET, ACC, ADD, WRITER_COUNT };
enum setting { TABLE_ON_CPU, TABLE_ON_DEVICE, DEVICE_LACKS_WRITER, CALLER_MISPLACES_WRITER, SETTING_COUNT };

// Writes or adds `row` to the second row of `table`. ADD adds it to both.
static struct ggml_tensor *write_row(struct ggml_context *ctx, enum writer writer, struct ggml_tensor *table,
                                     struct ggml_tensor *row, struct ggml_tensor *id) {
    const size_t stride = table->nb[1];
    switch (writer) {
    case SET_ROWS:
        return ggml_set_rows(ctx, table, row, id);
    case CPY:
        return ggml_cpy(ctx, row, ggml_view_1d(ctx, table, 2, stride));
    case SET:
        return ggml_set_1d_inplace(ctx, table, row, stride);
    case ACC:
        return ggml_acc_inplace(ctx, table, row, stride, 2 * stride, 2 * stride, stride);
    default:
        return ggml_add_inplace(ctx, table, row);
    }
}

// The table and the row are computed on different backends.
static void test_writer_runs_where_its_target_lies(enum writer writer, enum setting setting) {
    ggml_backend_sched_t sched = new_scheduler(false);
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *x = new_input(ctx, 2, 2), *y = new_input(ctx, 2, 1),
                       *id = ggml_new_tensor_1d(ctx, GGML_TYPE_I32, 1);
    ggml_set_input(id);
    struct ggml_tensor *table = ggml_sqr(ctx, x), *row = ggml_scale(ctx, y, 10),
                       *written = write_row(ctx, writer, table, row, id);
    struct ggml_cgraph *graph = graph_of(ctx, table);
    ggml_build_forward_expand(graph, written);

    const bool is_on_cpu = setting == TABLE_ON_CPU || setting == CALLER_MISPLACES_WRITER;
    device->refused_op = is_on_cpu ? GGML_OP_SQR : setting == DEVICE_LACKS_WRITER ? written->op : GGML_OP_SCALE;
    ggml_backend_sched_set_tensor_backend(sched, is_on_cpu ? row : table, gpu);
    if (setting != TABLE_ON_CPU && setting != DEVICE_LACKS_WRITER) {
        ggml_backend_sched_set_tensor_backend(sched, written, is_on_cpu ? gpu : cpu);
    }
    CHECK(ggml_backend_sched_alloc_graph(sched, graph));
    ggml_backend_t home = setting == TABLE_ON_DEVICE ? gpu : cpu;
    CHECK(ggml_backend_sched_get_tensor_backend(sched, written) == home);
    CHECK(table->buffer->buft == ggml_backend_get_default_buffer_type(home));

    set_floats(x, (float[]){1, 2, 3, 4});
    set_floats(y, (float[]){5, 6});
    if (writer == SET_ROWS) {
        ggml_backend_tensor_set(id, &(int32_t){1}, 0, sizeof(int32_t));
    }
    CHECK(ggml_backend_sched_graph_compute(sched, graph) == GGML_STATUS_SUCCESS);
    CHECK(holds(table, writer == ADD   ? (float[]){51, 64, 59, 76}
                       : writer == ACC ? (float[]){1, 4, 59, 76}
                                       : (float[]){1, 4, 50, 60}));
    device->refused_op = GGML_OP_COUNT;
    ggml_backend_sched_free(sched);
    ggml_free(ctx);
}

// The device reads a tensor of the CPU's before and after the CPU changes it.
static void test_copy_is_renewed_after_a_write(void) {
    ggml_backend_sched_t sched = new_scheduler(false);
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *x = new_input(ctx, 2, 1), *before = ggml_neg(ctx, x), *after = ggml_neg(ctx, x);
    struct ggml_cgraph *graph = graph_of(ctx, before);
    ggml_build_forward_expand(graph, ggml_sqr_inplace(ctx, x));
    ggml_build_forward_expand(graph, after);
    ggml_set_output(after);
    ggml_backend_sched_set_tensor_backend(sched, before, gpu);
    ggml_backend_sched_set_tensor_backend(sched, after, gpu);
    CHECK(ggml_backend_sched_alloc_graph(sched, graph));
    set_floats(x, (float[]){2, 3});
    CHECK(ggml_backend_sched_graph_compute(sched, graph) == GGML_STATUS_SUCCESS);
    CHECK(holds(before, (float[]){-2, -3}) && holds(after, (float[]){-4, -9}));
    ggml_backend_sched_free(sched);
    ggml_free(ctx);
}

// ggml_opt keeps the moments on the first backend, wherever the weights are.
static void test_moments_are_updated_away_from_their_weights(void) {
    ggml_backend_sched_t sched = new_scheduler(false);
    struct ggml_context *here = new_context(), *there = new_context(), *ctx = new_context();
    struct ggml_tensor *w = new_input(here, 2, 1), *gradient = new_input(here, 2, 1), *settings = new_input(here, 7, 1);
    struct ggml_tensor *mean = ggml_dup_tensor(there, w), *mean_square = ggml_dup_tensor(there, w);
    ggml_backend_buffer_t buffers[] = {ggml_backend_alloc_ctx_tensors(here, cpu),
                                       ggml_backend_alloc_ctx_tensors(there, gpu)};
    ggml_backend_buffer_clear(buffers[0], 0);
    ggml_backend_buffer_clear(buffers[1], 0);
    set_floats(gradient, (float[]){4, 8});
    set_floats(settings, (float[]){1, 0.5f, 0.75f, 1, 0, 1, 1});
    ggml_set_param(w);
    struct ggml_cgraph *graph = graph_of(ctx, ggml_opt_step_adamw(ctx, w, gradient, mean, mean_square, settings));
    for (int step = 0; step < 2; step++) {
        CHECK(ggml_backend_sched_graph_compute(sched, graph) == GGML_STATUS_SUCCESS);
    }
    CHECK(holds(mean, (float[]){3, 6}) && holds(mean_square, (float[]){7, 28}));
    ggml_backend_sched_free(sched);
    ggml_backend_buffer_free(buffers[0]);
    ggml_backend_buffer_free(buffers[1]);
    ggml_free(here);
    ggml_free(there);
    ggml_free(ctx);
}

static void compute_and_check(ggml_backend_sched_t sched, struct sample *s, uint32_t seed, uint32_t input_seed) {
    ggml_backend_sched_reset(sched);
    CHECK(ggml_backend_sched_alloc_graph(sched, s->graph));
    fill_inputs(s, input_seed);
    CHECK(ggml_backend_sched_graph_compute(sched, s->graph) == GGML_STATUS_SUCCESS);
    check_sample(s, &on_host, seed, input_seed);
}

// Each graph is allocated twice in a row, and again after larger ones have replaced the buffers.
static void test_graph_is_allocated_again(ggml_backend_sched_t sched, const struct weights *w) {
    struct sample samples[4];
    for (uint32_t i = 0; i < COUNT_OF(samples); i++) {
        samples[i] = new_sample(w, 3 + i, 1 + 100 * i);
    }
    for (uint32_t round = 0; round < 6 * COUNT_OF(samples); round++) {
        const uint32_t i = round / 2 % COUNT_OF(samples);
        compute_and_check(sched, &samples[i], 3 + i, round);
    }
    // Computing allocates by itself, and the inputs stay where they are.
    struct sample *last = &samples[COUNT_OF(samples) - 1];
    ggml_backend_sched_reset(sched);
    fill_inputs(last, 99);
    CHECK(ggml_backend_sched_graph_compute(sched, last->graph) == GGML_STATUS_SUCCESS);
    check_sample(last, &on_host, 3 + COUNT_OF(samples) - 1, 99);

    ggml_backend_sched_free(sched);
    for (uint32_t i = 0; i < COUNT_OF(samples); i++) {
        ggml_free(samples[i].ctx);
    }
}

// Walking back from the result ends at the scheduler's copies, so such a graph lacks the nodes before them.
static void test_graph_built_from_split_nodes_is_refused(void) {
    ggml_backend_sched_t sched = new_scheduler(false);
    struct sample s = new_sample(&weights, 3, 2);
    compute_and_check(sched, &s, 3, 1);
    ggml_backend_sched_reset(sched);
    struct ggml_context *ctx = new_context();
    CHECK(!ggml_backend_sched_alloc_graph(sched, graph_of(ctx, s.values[s.count - 1])));
    CHECK(strstr(last_message, "new tensors"));
    compute_and_check(sched, &s, 3, 2);
    ggml_backend_sched_free(sched);
    ggml_free(ctx);
    ggml_free(s.ctx);
}

// Gives how often allocating the graph waited for the device. Without `finishes`, the graph is left running.
static int waits_to_run(ggml_backend_sched_t sched, uint32_t seed, int rows, bool finishes) {
    struct sample s = new_sample(&weights, seed, rows);
    ggml_backend_sched_reset(sched);
    waits = 0;
    CHECK(ggml_backend_sched_alloc_graph(sched, s.graph));
    const int counted = waits;
    fill_inputs(&s, seed);
    CHECK(ggml_backend_sched_graph_compute_async(sched, s.graph) == GGML_STATUS_SUCCESS);
    if (finishes) {
        ggml_backend_sched_synchronize(sched);
        check_sample(&s, &on_host, seed, seed);
    }
    ggml_free(s.ctx);
    return counted;
}

static void test_reservation_survives(bool finishes) {
    enum { USUAL = 3, OTHER = 4 };
    ggml_backend_sched_t sched = new_scheduler(false);
    struct sample largest = new_sample(&weights, USUAL, 512);
    CHECK(ggml_backend_sched_reserve(sched, largest.graph));
    const int allocated = device->buffers_allocated;
    int total = waits_to_run(sched, OTHER, 1, finishes);
    for (int rows = 1; rows <= 20; rows++) {
        total += waits_to_run(sched, USUAL, 8 * rows, finishes);
    }
    // The one wait is needed: the other graph is still using addresses that the reservation gives to new inputs.
    CHECK(total == (finishes ? 0 : 1));

    // It outlives any number of other plans, and a measurement.
    ggml_backend_sched_reserve_size(sched, largest.graph, (size_t[2]){0});
    for (int rows = 1; rows <= 20; rows++) {
        CHECK(waits_to_run(sched, OTHER, rows, true) == 0);
    }
    for (int rows = 1; rows <= 20; rows++) {
        CHECK(waits_to_run(sched, USUAL, 8 * rows, finishes) == 0);
    }
    CHECK(device->buffers_allocated == allocated);
    ggml_backend_sched_synchronize(sched);
    ggml_backend_sched_free(sched);
    ggml_free(largest.ctx);
}

int main(void) {
    ggml_log_set(remember, NULL);
    device = test_device_new("gpu");
    backends[0] = gpu = ggml_backend_dev_init(&device->device, NULL);
    backends[1] = cpu = new_cpu();
    gpu->iface.synchronize = count_wait;
    weights = new_weights((ggml_backend_buffer_type_t[]){device->type, ggml_backend_cpu_buffer_type()}, 2);
    on_host = new_host_weights(2);

    for (int i = 0; i < WRITER_COUNT * SETTING_COUNT; i++) {
        test_writer_runs_where_its_target_lies(i % WRITER_COUNT, i / WRITER_COUNT);
    }
    test_copy_is_renewed_after_a_write();
    test_moments_are_updated_away_from_their_weights();
    test_graph_is_allocated_again(new_scheduler(false), &weights);
    test_graph_is_allocated_again(new_scheduler(true), &weights);
    test_graph_is_allocated_again(ggml_backend_sched_new(&cpu, NULL, 1, 1024, false, false), &on_host);
    test_graph_built_from_split_nodes_is_refused();
    test_reservation_survives(true);
    test_reservation_survives(false);

    free_weights(&weights);
    free_weights(&on_host);
    ggml_backend_free(gpu);
    ggml_backend_free(cpu);
    test_device_free(device);
    return 0;
}
