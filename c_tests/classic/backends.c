// Buffers, backends, their list and the scheduler, against the C library's.

#include "classic_device.h"
// It hides the names that the release lacks, so it comes after ggml's headers.
#include "aborts.h"

static ggml_backend_t cpu;

static tensor *uploaded(ggml_tallocr_t allocator, int columns, int rows) {
    float values[64];
    for (size_t i = 0; i < COUNT_OF(values); i++) values[i] = uniform(-1, 1);
    tensor *t = F(columns, rows);
    CALL(ggml_tallocr_alloc)(allocator, t);
    if (!CALL(ggml_tallocr_is_measure)(allocator)) CALL(ggml_backend_tensor_set)(t, values, 0, ggml_nbytes(t));
    return t;
}

static void note_downloaded(const tensor *t) {
    float values[64];
    CALL(ggml_backend_tensor_get)(t, values, 0, ggml_nbytes(t));
    for (int i = 0; i < ggml_nelements(t); i++) note(values[i]);
}

static void note_transfers(void) {
    ggml_tallocr_t here = CALL(ggml_tallocr_new_from_backend)(cpu, 1000);
    ggml_tallocr_t there = CALL(ggml_tallocr_new_from_backend)(&device, 1000);
    tensor *route[] = {uploaded(here, 5, 3), uploaded(there, 5, 3), uploaded(there, 5, 3), uploaded(here, 5, 3)};
    for (int i = 1; i < 4; i++) CALL(ggml_backend_tensor_copy)(route[i - 1], route[i]);
    note_downloaded(route[3]);
    EACH(ggml_tallocr_t, allocator, here, there) {
        ggml_backend_buffer_t buffer = CALL(ggml_tallocr_get_buffer)(allocator);
        note(CALL(ggml_backend_buffer_get_size)(buffer));
        note(CALL(ggml_backend_buffer_get_alignment)(buffer));
        note(CALL(ggml_backend_buffer_get_alloc_size)(buffer, route[0]));
        IF_NAMED_BUFFERS(note(CALL(ggml_backend_buffer_is_host)(buffer)));
    }
    note(device_tensors);
    note(CALL(ggml_backend_is_cpu)(cpu) + 2 * CALL(ggml_backend_is_cpu)(&device));
    CHECK(strcmp(CALL(ggml_backend_name)(cpu), "CPU") == 0);

    tensor *square = OP(ggml_sqr, route[0]);
    CALL(ggml_tallocr_alloc)(here, square);
    CALL(ggml_build_forward_expand)(graph, square);
    CHECK(CALL(ggml_backend_supports_op)(cpu, square));
    ggml_backend_graph_plan_t plan = CALL(ggml_backend_graph_plan_create)(cpu, graph);
    CALL(ggml_backend_graph_plan_compute)(cpu, plan);
    CALL(ggml_backend_graph_plan_free)(cpu, plan);
    note_downloaded(square);
    CALL(ggml_tallocr_free)(here);
    CALL(ggml_tallocr_free)(there);
}

#ifdef RGGML_HAS_NAMED_BUFFERS
static bool watch_products(tensor *t, bool ask, void *data) {
    CHECK(data == &device);
    if (!ask) note_downloaded(t);
    return !ask || t->op == GGML_OP_MUL_MAT;
}
#endif

// Four layers, whose weights lie on the two backends in turn.
static void note_scheduled(void) {
    ggml_backend_t backends[] = {&device, cpu};
    ggml_tallocr_t stores[2];
    tensor *weights[4];
    for (int i = 0; i < 4; i++) {
        if (i < 2) stores[i] = CALL(ggml_tallocr_new_from_backend)(backends[i], 2000);
        weights[i] = uploaded(stores[i % 2], 8, 8);
        IF_NAMED_BUFFERS(CALL(ggml_backend_buffer_set_usage)(weights[i]->buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS));
    }
    ggml_backend_sched_t sched =
        CALL(ggml_backend_sched_new)(backends, IF_NAMED_BUFFERS(NULL, ) 2 IF_NAMED_BUFFERS(, 512));
    for (int pass = 0; pass < 3; pass++) {
        IF_NAMED_BUFFERS(CALL(ggml_backend_sched_reset)(sched));
        CALL(ggml_graph_clear)(graph);
        tensor *x = uploaded(CALL(ggml_backend_sched_get_tallocr)(sched, cpu), 8, 3);
        for (int i = 0; i < 4; i++) x = OP(ggml_tanh, OP(ggml_reshape_2d, OP(ggml_mul_mat, weights[i], x), 8, 3));
        CALL(ggml_build_forward_expand)(graph, x);
        if (pass == 0) {
            CALL(ggml_backend_sched_init_measure)(sched, graph);
            continue;
        }
        IF_NAMED_BUFFERS(if (pass == 2) CALL(ggml_backend_sched_set_eval_callback)(sched, watch_products, &device));
        CALL(ggml_backend_sched_graph_compute)(sched, graph);
        note_downloaded(x);
        IF_NAMED_BUFFERS(note(CALL(ggml_backend_sched_get_n_splits)(sched)); note(device_nodes));
        IF_NAMED_BUFFERS(note(CALL(ggml_backend_sched_get_node_backend)(sched, x) == cpu));
    }
    // The copies of a second run would be put on top of the tensors of the first.
    if (!on_oracle) CHECK_ABORTS("new tensors", ggml_backend_sched_graph_compute(sched, graph));
    CHECK(device_nodes > 0 && CALL(ggml_backend_sched_get_buffer)(sched, &device)->iface.get_base == device_base);
    CALL(ggml_backend_sched_free)(sched);
    CALL(ggml_tallocr_free)(stores[0]);
    CALL(ggml_tallocr_free)(stores[1]);
}

#ifndef RGGML_HAS_BACKEND_OWNS_BUFFERS
static ggml_backend_t start_device(const char *params, void *data) {
    note(strlen(params));
    return data;
}

static void note_registry(void) {
    CHECK(CALL(ggml_backend_reg_get_count)() == 1);
    CALL(ggml_backend_register)("Device", start_device, &device_kind, &device);
    note(CALL(ggml_backend_reg_find_by_name)("Device"));
    CHECK(CALL(ggml_backend_reg_find_by_name)("absent") == SIZE_MAX &&
          !CALL(ggml_backend_reg_init_backend_from_str)("absent"));
    CHECK(CALL(ggml_backend_reg_init_backend_from_str)("Device:a:b") == &device);
    CHECK(CALL(ggml_backend_reg_init_backend_from_str)("Device") == &device);
    CHECK(strcmp(CALL(ggml_backend_reg_get_name)(0), "CPU") == 0);
    CHECK(CALL(ggml_backend_reg_get_default_buffer_type)(0) == CALL(ggml_backend_cpu_buffer_type)());
    CALL(ggml_backend_free)(CALL(ggml_backend_reg_init_backend)(0, NULL));
    CALL(ggml_backend_buffer_free)(CALL(ggml_backend_reg_alloc_buffer)(1, 100));
}

static bool note_pair(int index, tensor *first, tensor *second, void *data) {
    CHECK(!data && first != second);
    note(index);
    note_downloaded(first);
    note_downloaded(second);
    return true;
}

static void note_comparison(void) {
    tensor *a = F(8, 3), *result = OP(ggml_sqr, OP(ggml_reshape_1d, OP(ggml_neg, a), 24));
    ggml_backend_buffer_t buffer = OP(ggml_backend_alloc_ctx_tensors, cpu);
    note(CALL(ggml_backend_buffer_get_size)(buffer));
    CHECK(!OP(ggml_backend_alloc_ctx_tensors, cpu) && fill(a, -1, 1));
    CALL(ggml_build_forward_expand)(graph, result);
    CALL(ggml_backend_compare_graph_backend)(cpu, &device, graph, note_pair, NULL);
    CALL(ggml_backend_buffer_free)(buffer);
}
#endif

static void with_backends(void (*steps)(void)) {
    OP(ggml_set_no_alloc, true);
    cpu = CALL(ggml_backend_cpu_init)();
    CALL(ggml_backend_cpu_set_n_threads)(cpu, 1);
    device_nodes = device_tensors = 0;
    steps();
    CALL(ggml_backend_free)(cpu);
    CHECK(device_buffers == 0);
}

int main(void) {
    AGREE(0, with_backends(note_transfers));
    AGREE(SUMMED, with_backends(note_scheduled));
    UNLESS_BACKEND_OWNS_BUFFERS(AGREE(0, with_backends(note_registry)); AGREE(0, with_backends(note_comparison)));
    return conclude();
}
