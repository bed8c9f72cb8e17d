// A second backend under the tables of 2023. Its memory is the host's, and it computes with the CPU's functions.
#pragma once

#include "classic.h"

static int device_nodes, device_tensors, device_buffers;

static const char *device_name(ggml_backend_t backend) {
    (void)backend;
    return "Device";
}

static void *device_base(ggml_backend_buffer_t buffer) { return buffer->context; }

static void device_free_buffer(ggml_backend_buffer_t buffer) {
    free(buffer->context);
    device_buffers--;
}

static void device_init_tensor(ggml_backend_buffer_t buffer, tensor *t) {
    CHECK(buffer && t->data);
    device_tensors++;
}

#ifdef RGGML_HAS_BACKEND_OWNS_BUFFERS
typedef ggml_backend_t device_memory, device_owner;
#else
typedef ggml_backend_buffer_type_t device_memory;
typedef ggml_backend_buffer_t device_owner;
#endif

static void device_write(device_owner owner, tensor *t, const void *data, size_t offset, size_t size) {
    CHECK(owner);
    memcpy((char *)t->data + offset, data, size);
}

static void device_read(device_owner owner, const tensor *t, void *data, size_t offset, size_t size) {
    CHECK(owner);
    memcpy(data, (char *)t->data + offset, size);
}

static ggml_backend_buffer_t device_allocate(device_memory memory, size_t size) {
    const struct ggml_backend_buffer_i table = {
        .free_buffer = device_free_buffer,
        .get_base = device_base,
        .init_tensor = device_init_tensor,
        UNLESS_BACKEND_OWNS_BUFFERS(.set_tensor = device_write, .get_tensor = device_read)};
    device_buffers++;
    return CALL(ggml_backend_buffer_init)(memory, table, aligned_alloc(128, GGML_PAD(size + 1, 128)), size);
}

static size_t device_alignment(device_memory memory) {
    (void)memory;
    return 128;
}

static void device_synchronize(ggml_backend_t backend) { (void)backend; }

static IF_NAMED_BUFFERS(bool) UNLESS_NAMED_BUFFERS(void)
    device_compute(ggml_backend_t backend, struct ggml_cgraph *part) {
    for (int i = 0; i < part->n_nodes; i++) {
        const tensor *node = part->nodes[i];
        for (int slot = 0; node->op != GGML_OP_RESHAPE && slot < 2 && node->src[slot]; slot++) {
            CHECK(backend && node->src[slot]->buffer->iface.get_base == device_base);
        }
    }
    device_nodes += part->n_nodes;
    run(part);
    IF_NAMED_BUFFERS(return true);
}

#ifndef RGGML_HAS_BACKEND_OWNS_BUFFERS
static bool device_suits(device_memory memory, ggml_backend_t backend) {
    return memory && backend->iface.get_name == device_name;
}

static struct ggml_backend_buffer_type device_kind = {
    .iface = {.alloc_buffer = device_allocate, .get_alignment = device_alignment, .supports_backend = device_suits}};

static device_memory device_buffer_type(ggml_backend_t backend) {
    (void)backend;
    return &device_kind;
}
#endif

static struct ggml_backend device = {
    .iface = {.get_name = device_name,
              .free = device_synchronize,
              .synchronize = device_synchronize,
              .graph_compute = device_compute,
              UNLESS_BACKEND_OWNS_BUFFERS(.get_default_buffer_type = device_buffer_type)
                  IF_BACKEND_OWNS_BUFFERS(.alloc_buffer = device_allocate, .get_alignment = device_alignment,
                                          .set_tensor_async = device_write, .get_tensor_async = device_read)}};
