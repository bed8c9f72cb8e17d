// Gives a graph's leaves their seeded values.
#pragma once

#include "builder.h"

static float uniform(uint32_t *random, float low, float high) {
    return low + (high - low) * (float)draw(random, 1 << 20) / (1 << 20);
}

// Quantising for each graph would take most of the time, so weights are cut from one sample of each type.
static void fill_weights(uint32_t *random, tensor *t) {
    enum { ROWS = 101, ROW_LEN = 256 };
    static char samples[GGML_TYPE_COUNT][ROWS * ROW_LEN * sizeof(float)];
    static size_t sizes[GGML_TYPE_COUNT];
    if (sizes[t->type] == 0) {
        static float values[ROWS * ROW_LEN];
        uint32_t own_random = t->type;
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            values[i] = uniform(&own_random, -0.15f, 0.15f);
        }
        sizes[t->type] = ggml_quantize_chunk(t->type, values, samples[t->type], 0, ROWS, ROW_LEN, NULL);
    }
    const size_t size = sizes[t->type];
    size_t start = (size_t)draw(random, ROWS) * (size / ROWS);
    for (size_t done = 0, part; done < ggml_nbytes(t); done += part, start = 0) {
        part = size - start < ggml_nbytes(t) - done ? size - start : ggml_nbytes(t) - done;
        ggml_backend_tensor_set(t, samples[t->type] + start, done, part);
    }
}

// The numbers below `count`, in any order. The result lasts until the next call.
static const int *shuffled(uint32_t *random, int count) {
    static int order[128];
    CHECK(count <= (int)COUNT_OF(order));
    for (int i = 0; i < count; i++) {
        const int other = draw(random, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static void fill_indices(uint32_t *random, const struct leaf *leaf) {
    const int *order = leaf->content == DISTINCT ? shuffled(random, leaf->limit) : NULL;
    const bool stays = leaf->content == SLOTS && draw(random, 3) > 0;
    for (int i = 0; i < leaf->tensor->ne[0]; i++) {
        const int index = order ? order[i] : stays ? leaf->first + i : draw(random, leaf->limit);
        if (leaf->tensor->type == GGML_TYPE_I64) {
            ((int64_t *)leaf->tensor->data)[i] = index;
        } else {
            ((int32_t *)leaf->tensor->data)[i] = index;
        }
    }
}

static void fill_floats(uint32_t *random, tensor *t, enum content content) {
    const int *order = NULL;
    for (int64_t i = 0; i < ggml_nelements(t); i++) {
        const int64_t column = i % t->ne[0];
        order = content == RANKS && column == 0 ? shuffled(random, (int)t->ne[0]) : order;
        const float value = content == RANKS      ? 4.0f * (float)order[column]
                            : content == MASK     ? (column > 0 && draw(random, 3) == 0 ? -INFINITY : 0)
                            : content == POSITIVE ? uniform(random, 0.5f, 1.5f)
                            : content == NEGATIVE ? uniform(random, -2, -0.1f)
                                                  : uniform(random, -1, 1);
        if (t->type == GGML_TYPE_F16) {
            ((ggml_fp16_t *)t->data)[i] = ggml_fp32_to_fp16(value);
        } else {
            ((float *)t->data)[i] = value;
        }
    }
}

// Each leaf has a seed of its own, since the allocator gives no memory to one that no node reads.
static void fill_leaves(const struct builder *b, bool inputs, uint32_t seed) {
    for (int i = 0; i < b->leaf_count; i++) {
        const struct leaf *leaf = &b->leaves[i];
        uint32_t random = seed * MOST_LEAVES + (uint32_t)i;
        if (leaf->is_input != inputs || !leaf->tensor->data) {
            continue;
        }
        if (leaf->content == WEIGHTS) {
            fill_weights(&random, leaf->tensor);
        } else if (leaf->limit > 0) {
            fill_indices(&random, leaf);
        } else {
            fill_floats(&random, leaf->tensor, leaf->content);
        }
    }
}
