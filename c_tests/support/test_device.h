// A device for tests, as unforgiving as a GPU.
//
// Its memory is unreadable except while the device itself uses it, so a missing copy is a segmentation fault.
// Its work is put off until someone waits for it, so a missing wait gives wrong values.
#pragma once

#include "check.h"
#include "ggml-backend-impl.h"
#include "ggml-cpu.h"

#include <string.h>
#include <sys/mman.h>

enum { TEST_MAX_BUFFERS = 64, TEST_MAX_JOBS = 4096 };

// A node and its operands, as they were when the node was queued.
struct test_job {
    struct ggml_tensor node, operands[GGML_MAX_SRC];
};

struct test_device {
    struct ggml_backend_device device;
    struct ggml_backend_buffer_type own_type;

    // A test may change these after `test_device_new`.
    char name[16];
    enum ggml_backend_dev_type kind;
    ggml_backend_buffer_type_t type;
    bool is_host, reads_host, offloads, fails_init, keeps_first_node;
    enum ggml_op refused_op;
    size_t alignment, max_size, refuses_above, scratch_size;
    __typeof__(&ggml_backend_buffer_init) buffer_init;

    // What the device has seen.
    size_t bytes_written;
    const struct ggml_tensor *scratch;
    int nodes_computed, buffers_allocated, live_buffers, live_events, events_recorded, graphs_optimized;

    ggml_backend_buffer_t buffers[TEST_MAX_BUFFERS];
    struct test_job *jobs[TEST_MAX_JOBS];
    int job_count;
};

static inline void test_protect(ggml_backend_buffer_t buffer, bool is_open) {
    const struct test_device *d = buffer->buft->context;
    CHECK(mprotect(buffer->context, buffer->size, is_open || d->is_host ? PROT_READ | PROT_WRITE : PROT_NONE) == 0);
}

static inline void test_protect_all(struct test_device *d, bool is_open) {
    for (int i = 0; i < TEST_MAX_BUFFERS; i++) {
        if (d->buffers[i]) {
            test_protect(d->buffers[i], is_open);
        }
    }
}

static inline void test_run_jobs(struct test_device *d) {
    if (d->job_count == 0) {
        return;
    }
    struct ggml_context *ctx =
        ggml_init((struct ggml_init_params){ggml_graph_overhead_custom(1, false) + 4096, NULL, true});
    struct ggml_cgraph *graph = ggml_new_graph_custom(ctx, 1, false);
    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(cpu, 1);
    test_protect_all(d, true);
    for (int i = 0; i < d->job_count; i++) {
        ggml_graph_clear(graph);
        ggml_graph_add_node(graph, &d->jobs[i]->node);
        CHECK(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
        free(d->jobs[i]);
    }
    d->job_count = 0;
    test_protect_all(d, false);
    ggml_backend_free(cpu);
    ggml_free(ctx);
}

// Buffers

static inline void test_buffer_free(ggml_backend_buffer_t buffer) {
    struct test_device *d = buffer->buft->context;
    for (int i = 0; i < TEST_MAX_BUFFERS; i++) {
        d->buffers[i] = d->buffers[i] == buffer ? NULL : d->buffers[i];
    }
    d->live_buffers--;
    CHECK(munmap(buffer->context, buffer->size) == 0);
}

static inline void *test_buffer_base(ggml_backend_buffer_t buffer) { return buffer->context; }

static inline IF_ALLOC_STATUS(enum ggml_status) UNLESS_ALLOC_STATUS(void)
    test_buffer_init_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor) {
    char *start = buffer->context, *data = tensor->data;
    CHECK(ggml_nbytes(tensor) == 0 || (data >= start && data + ggml_nbytes(tensor) <= start + buffer->size));
#ifdef RGGML_HAS_ALLOC_STATUS
    return ((const struct test_device *)buffer->buft->context)->fails_init ? GGML_STATUS_ALLOC_FAILED
                                                                           : GGML_STATUS_SUCCESS;
#endif
}

static inline void test_buffer_fill(ggml_backend_buffer_t buffer, struct ggml_tensor *t, uint8_t value, size_t offset,
                                    size_t size) {
    test_protect(buffer, true);
    memset((char *)t->data + offset, value, size);
    test_protect(buffer, false);
}

static inline void test_buffer_write(ggml_backend_buffer_t buffer, struct ggml_tensor *t, const void *data,
                                     size_t offset, size_t size) {
    test_protect(buffer, true);
    memcpy((char *)t->data + offset, data, size);
    test_protect(buffer, false);
    ((struct test_device *)buffer->buft->context)->bytes_written += size;
}

static inline void test_buffer_read(ggml_backend_buffer_t buffer, const struct ggml_tensor *t, void *data,
                                    size_t offset, size_t size) {
    test_protect(buffer, true);
    memcpy(data, (char *)t->data + offset, size);
    test_protect(buffer, false);
}

static inline void test_buffer_clear(ggml_backend_buffer_t buffer, uint8_t value) {
    test_protect(buffer, true);
    memset(buffer->context, value, buffer->size);
    test_protect(buffer, false);
}

static inline ggml_backend_buffer_t test_type_allocate(ggml_backend_buffer_type_t type, size_t size) {
    struct test_device *d = type->context;
    if (size > d->refuses_above) {
        return NULL;
    }
    void *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    struct ggml_backend_buffer_i table = {
        .free_buffer = test_buffer_free,
        .get_base = test_buffer_base,
        .init_tensor = test_buffer_init_tensor,
        .memset_tensor = test_buffer_fill,
        .set_tensor = test_buffer_write,
        .get_tensor = test_buffer_read,
        .clear = test_buffer_clear,
    };
    int slot = 0;
    while (d->buffers[slot]) {
        CHECK(++slot < TEST_MAX_BUFFERS);
    }
    d->buffers[slot] = d->buffer_init(type, table, memory, size);
    test_protect(d->buffers[slot], false);
    d->buffers_allocated++;
    d->live_buffers++;
    return d->buffers[slot];
}

#define TEST_DEVICE(object) ((struct test_device *)(object)->context)

static inline const char *test_type_name(ggml_backend_buffer_type_t type) { return TEST_DEVICE(type)->name; }
static inline size_t test_type_alignment(ggml_backend_buffer_type_t type) { return TEST_DEVICE(type)->alignment; }
static inline size_t test_type_max_size(ggml_backend_buffer_type_t type) { return TEST_DEVICE(type)->max_size; }
static inline bool test_type_is_host(ggml_backend_buffer_type_t type) { return TEST_DEVICE(type)->is_host; }

// Streams

static inline const char *test_stream_name(ggml_backend_t stream) { return TEST_DEVICE(stream)->name; }
static inline void test_stream_free(ggml_backend_t stream) { free(stream); }
static inline void test_stream_synchronize(ggml_backend_t stream) { test_run_jobs(TEST_DEVICE(stream)); }

static inline enum ggml_status test_stream_queue(ggml_backend_t stream, struct ggml_cgraph *graph) {
    struct test_device *d = TEST_DEVICE(stream);
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++) {
        const struct ggml_tensor *node = ggml_graph_node(graph, i);
        CHECK(node->op != d->refused_op && d->job_count < TEST_MAX_JOBS);
        struct test_job *job = d->jobs[d->job_count++] = malloc(sizeof *job);
        job->node = *node;
        // Scratch lies apart from every node that may use it.
        const char *scratch = d->scratch ? d->scratch->data : NULL, *data = node->data;
        CHECK(!d->scratch || (scratch && (scratch + d->scratch_size <= data || data + ggml_nbytes(node) <= scratch)));
        for (int j = 0; j < GGML_MAX_SRC && node->src[j]; j++) {
            job->operands[j] = *node->src[j];
            job->node.src[j] = &job->operands[j];
        }
        d->nodes_computed++;
    }
    return GGML_STATUS_SUCCESS;
}

static inline void test_stream_record(ggml_backend_t stream, ggml_backend_event_t event) {
    CHECK(event->device == stream->device);
    TEST_DEVICE(stream)->events_recorded++;
}

static inline void test_stream_wait(ggml_backend_t stream, ggml_backend_event_t event) {
    if (event->device != stream->device) {
        test_run_jobs(TEST_DEVICE(event));
    }
}

static inline void test_stream_optimize(
    ggml_backend_t stream,
    struct ggml_cgraph *graph IF_GRAPH_OPTIMIZE_PARAMS(, struct ggml_backend_graph_optimize_params *params)) {
    (void)graph;
#ifdef RGGML_HAS_GRAPH_OPTIMIZE_PARAMS
    if (TEST_DEVICE(stream)->keeps_first_node) {
        params->add_alloc_dep(params->user_data, ggml_graph_node(graph, 0), ggml_graph_node(graph, -1));
    }
#endif
#ifdef RGGML_HAS_GRAPH_SCRATCH
    if (TEST_DEVICE(stream)->scratch_size) {
        TEST_DEVICE(stream)->scratch = params->add_scratch(params->user_data, TEST_DEVICE(stream)->scratch_size,
                                                           ggml_graph_node(graph, 0), ggml_graph_node(graph, -1));
    }
#endif
    TEST_DEVICE(stream)->graphs_optimized++;
}

// The device

static inline const char *test_device_name(ggml_backend_dev_t device) { return TEST_DEVICE(device)->name; }
static inline enum ggml_backend_dev_type test_device_kind(ggml_backend_dev_t device) {
    return TEST_DEVICE(device)->kind;
}
static inline void test_device_properties(ggml_backend_dev_t device, struct ggml_backend_dev_props *properties) {
    properties->name = properties->description = TEST_DEVICE(device)->name;
    properties->type = TEST_DEVICE(device)->kind;
}
static inline ggml_backend_buffer_type_t test_device_type(ggml_backend_dev_t device) {
    return TEST_DEVICE(device)->type;
}

static inline ggml_backend_t test_device_open(ggml_backend_dev_t device, const char *params) {
    (void)params;
    ggml_backend_t stream = malloc(sizeof *stream);
    struct ggml_backend_i table = {.get_name = test_stream_name,
                                   .free = test_stream_free,
                                   .synchronize = test_stream_synchronize,
                                   .graph_compute = test_stream_queue,
                                   .event_record = test_stream_record,
                                   .event_wait = test_stream_wait,
                                   IF_GRAPH_OPTIMIZE(.graph_optimize = test_stream_optimize)
                                       IF_OPTIMIZE_GRAPH(.optimize_graph = test_stream_optimize)};
    *stream = (struct ggml_backend){.iface = table, .device = device, .context = device->context};
    return stream;
}

static inline bool test_device_supports_op(ggml_backend_dev_t device, const struct ggml_tensor *node) {
    return node->op != TEST_DEVICE(device)->refused_op;
}

static inline bool test_device_supports_type(ggml_backend_dev_t device, ggml_backend_buffer_type_t type) {
    return type == TEST_DEVICE(device)->type || (TEST_DEVICE(device)->reads_host && ggml_backend_buft_is_host(type));
}

static inline bool test_device_wants_op(ggml_backend_dev_t device, const struct ggml_tensor *node) {
    return TEST_DEVICE(device)->offloads && (node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID);
}

static inline ggml_backend_event_t test_event_new(ggml_backend_dev_t device) {
    ggml_backend_event_t event = malloc(sizeof *event);
    *event = (struct ggml_backend_event){device, device->context};
    TEST_DEVICE(device)->live_events++;
    return event;
}

static inline void test_event_free(ggml_backend_dev_t device, ggml_backend_event_t event) {
    TEST_DEVICE(device)->live_events--;
    free(event);
}

static inline void test_event_synchronize(ggml_backend_dev_t device, ggml_backend_event_t event) {
    CHECK(event->device == device);
    test_run_jobs(TEST_DEVICE(device));
}

static inline struct test_device *test_device_new(const char *name) {
    struct test_device *d = calloc(1, sizeof *d);
    d->device.context = d;
    d->device.iface = (struct ggml_backend_device_i){
        .get_name = test_device_name,
        .get_description = test_device_name,
        .get_type = test_device_kind,
        .get_props = test_device_properties,
        .init_backend = test_device_open,
        .get_buffer_type = test_device_type,
        .supports_op = test_device_supports_op,
        .supports_buft = test_device_supports_type,
        .offload_op = test_device_wants_op,
        .event_new = test_event_new,
        .event_free = test_event_free,
        .event_synchronize = test_event_synchronize,
    };
    d->own_type = (struct ggml_backend_buffer_type){
        {.get_name = test_type_name,
         .alloc_buffer = test_type_allocate,
         .get_alignment = test_type_alignment,
         .get_max_size = test_type_max_size,
         .is_host = test_type_is_host},
        &d->device,
        d,
    };
    snprintf(d->name, sizeof d->name, "%s", name);
    d->kind = GGML_BACKEND_DEVICE_TYPE_GPU;
    d->type = &d->own_type;
    d->refused_op = GGML_OP_COUNT;
    d->alignment = 128;
    d->max_size = d->refuses_above = SIZE_MAX;
    d->buffer_init = ggml_backend_buffer_init;
    return d;
}

// Also checks that the library left nothing of the device's behind.
static inline void test_device_free(struct test_device *d) {
    CHECK(d->live_buffers == 0 && d->live_events == 0 && d->job_count == 0);
    free(d);
}
