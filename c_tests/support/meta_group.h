// A meta device over test devices, which cuts each tensor as its name says.
#pragma once

#include "sample_graphs.h"
#include "test_device.h"

enum { MAX_MEMBERS = 4, SHARES = 4 };

struct group {
    // How many of the SHARES parts of each segment a device gets.
    int count, shares[MAX_MEMBERS];
    struct test_device *members[MAX_MEMBERS];
    struct ggml_backend_reg family;
    ggml_backend_dev_t device;
};

// The name is empty for a whole tensor, or else the axis and the number of equal segments, as in "13".
static inline struct ggml_backend_meta_split_state cut_by_name(const struct ggml_tensor *tensor, void *data) {
    const struct group *group = data;
    struct ggml_backend_meta_split_state state = {.axis = GGML_BACKEND_SPLIT_AXIS_MIRRORED, .nr = {1}, .n_segments = 1};
    if (tensor->name[0] >= '0' && tensor->name[0] <= '3') {
        state.axis = (enum ggml_backend_meta_split_axis)(tensor->name[0] - '0');
        state.n_segments = (uint32_t)(tensor->name[1] - '0');
        for (int i = 0; i < (int)state.n_segments * group->count; i++) {
            state.nr[i / group->count] = 1;
            state.ne[i] = tensor->ne[state.axis] / state.n_segments / SHARES * group->shares[i % group->count];
        }
    }
    return state;
}

// The library keeps a meta device for ever, and so its members must stay too.
static inline void open_group(struct group *group) {
    ggml_backend_dev_t devices[MAX_MEMBERS];
    for (int i = 0; i < group->count; i++) {
        group->members[i] = test_device_new("member");
        devices[i] = &group->members[i]->device;
        devices[i]->reg = &group->family;
    }
    group->device = ggml_backend_meta_device(devices, (size_t)group->count, cut_by_name, group);
    CHECK(group->device == ggml_backend_meta_device(devices, (size_t)group->count, cut_by_name, group));
}

static inline struct ggml_tensor *new_weight(struct ggml_context *ctx, const char *cut, int64_t width, int64_t rows) {
    return ggml_set_name(ggml_new_tensor_2d(ctx, GGML_TYPE_F32, width, rows), cut);
}
