// Builds a seeded graph, and disturbs it at random wherever a pattern calls `step`.
#pragma once

#include "check.h"
#include "ggml-backend.h"

#include <math.h>
#include <string.h>

typedef struct ggml_tensor tensor;

enum { MOST_NODES = 2048, MOST_LEAVES = 512, RECENT = 6 };

// What a leaf holds. The indices are below its `limit`.
enum content {
    ORDINARY, // From -1 to 1.
    WEIGHTS,  // From -0.15 to 0.15, in any type.
    POSITIVE, // From 0.5 to 1.5.
    NEGATIVE, // From -2 to -0.1.
    MASK,     // Zeros, and some -infinity after the first cell.
    RANKS,    // In each row, a shuffle of values so far apart that adding probabilities keeps their order.
    INDICES,  // Any.
    DISTINCT, // None twice.
    SLOTS,    // Mostly those from `first` on, as in a recurrent cache whose sequences stay where they are.
};

struct leaf {
    tensor *tensor;
    enum content content;
    int limit, first;
    bool is_input;
};

struct builder {
    uint32_t random;
    // The allocator places the tensors of `ctx`. Those of `lasting`, the weights and caches, outlive the graph.
    struct ggml_context *ctx, *lasting;
    struct ggml_cgraph *graph;
    struct leaf leaves[MOST_LEAVES];
    int leaf_count;

    // One step in so many is disturbed, or none if it is 0.
    int calm;
    // What a disturbance may overwrite, and what one has promised to read later.
    tensor *recent[RECENT], *postponed[MOST_NODES];
    int postponed_count;

    // The stream that runs from pattern to pattern has `tokens` rows of `width`, in `sequences` of equal length.
    int64_t width, tokens, sequences;
    bool is_quantized, is_first_pattern;
};

static inline int draw(uint32_t *random, int limit) {
    *random = *random * 747796405u + 2891336453u;
    const uint32_t mixed = ((*random >> ((*random >> 28) + 4)) ^ *random) * 277803737u;
    return (int)((mixed ^ (mixed >> 22)) % (uint32_t)limit);
}

static inline int below(struct builder *b, int64_t limit) { return draw(&b->random, (int)limit); }
static inline int between(struct builder *b, int low, int high) { return low + below(b, high - low + 1); }
static inline bool one_in(struct builder *b, int count) { return below(b, count) == 0; }
static inline bool is_disturbed(struct builder *b) { return b->calm > 0 && one_in(b, b->calm); }

// A tensor of this name is not wholly written, so nobody compares it.
#define PARTLY_WRITTEN "partly written"

static inline bool holds_floats(const tensor *t) {
    return t->type == GGML_TYPE_F32 && ggml_nelements(t) > 0 && strcmp(t->name, PARTLY_WRITTEN) != 0;
}

static inline bool can_be_overwritten(const tensor *t) {
    return holds_floats(t) && ggml_is_contiguous(t) && t->nb[0] == sizeof(float) && t->nb[2] == t->ne[1] * t->nb[1] &&
           t->nb[3] == t->ne[2] * t->nb[2];
}

static inline tensor *remember(struct builder *b, tensor *t) {
    if (can_be_overwritten(t)) {
        memmove(b->recent + 1, b->recent, (RECENT - 1) * sizeof t);
        b->recent[0] = t;
    }
    return t;
}

#define SHAPE(...) ((const int64_t[]){__VA_ARGS__, 1, 1, 1})

static inline tensor *add_leaf(struct builder *b, enum ggml_type type, const int64_t *shape, struct leaf leaf) {
    CHECK(b->leaf_count < MOST_LEAVES);
    leaf.tensor = ggml_new_tensor(leaf.is_input ? b->ctx : b->lasting, type, GGML_MAX_DIMS, shape);
    if (leaf.is_input) {
        ggml_set_input(leaf.tensor);
    }
    b->leaves[b->leaf_count++] = leaf;
    return leaf.content == RANKS ? leaf.tensor : remember(b, leaf.tensor);
}

static inline tensor *input(struct builder *b, enum ggml_type type, const int64_t *shape, enum content content) {
    return add_leaf(b, type, shape, (struct leaf){.content = content, .is_input = true});
}

static inline tensor *lasting(struct builder *b, enum ggml_type type, const int64_t *shape, enum content content) {
    return add_leaf(b, type, shape, (struct leaf){.content = content});
}

static inline tensor *indices(struct builder *b, enum ggml_type type, int64_t count, enum content content,
                              int64_t limit, int64_t first) {
    return add_leaf(b, type, SHAPE(count), (struct leaf){NULL, content, (int)limit, (int)first, true});
}

// Puts `t`, and whatever it still needs, next in the graph.
static inline tensor *emit(struct builder *b, tensor *t) {
    ggml_build_forward_expand(b->graph, t);
    return t;
}

static inline void mark_output(tensor *t) {
    ggml_set_output(t);
    if (t->view_src) {
        ggml_set_output(t->view_src);
    }
}

// Reads `t` into a new output: directly, through a view of its last row, or through a transposed one.
static inline void read_again(struct builder *b, tensor *t) {
    const size_t last_row = (t->ne[1] - 1) * t->nb[1];
    const int way = below(b, 3);
    tensor *copy = !ggml_is_contiguous_rows(t) ? ggml_cont(b->ctx, t)
                   : way == 0                  ? ggml_neg(b->ctx, t)
                   : way == 1                  ? ggml_neg(b->ctx, ggml_view_1d(b->ctx, t, t->ne[0], last_row))
                                               : ggml_cont(b->ctx, ggml_transpose(b->ctx, t));
    mark_output(emit(b, copy));
}

static inline void read_postponed(struct builder *b) {
    while (b->postponed_count > 0) {
        read_again(b, b->postponed[--b->postponed_count]);
    }
}

// Halves `t` where it lies, or its second half. Later readers of `t` see that, though no edge of the graph says so.
static inline void overwrite(struct builder *b, tensor *t) {
    const int64_t len = ggml_nelements(t);
    tensor *target = one_in(b, 2) ? t : ggml_view_1d(b->ctx, t, len - len / 2, len / 2 * sizeof(float));
    emit(b, ggml_scale_inplace(b->ctx, target, 0.5f));
}

// Nodes that have nothing to do with the pattern, but may be given the memory of its dead operands.
static inline void interrupt(struct builder *b, const tensor *like) {
    tensor *seed = input(b, GGML_TYPE_F32, SHAPE(like->ne[0]), ORDINARY);
    tensor *result =
        emit(b, ggml_sqr(b->ctx, ggml_repeat_4d(b->ctx, seed, like->ne[0], like->ne[1], like->ne[2], like->ne[3])));
    if (one_in(b, 2)) {
        mark_output(result);
    } else {
        b->postponed[b->postponed_count++] = result;
    }
}

// Every intermediate of a pattern passes through here, and the pattern goes on with the result.
static inline tensor *step(struct builder *b, tensor *t) {
    if (ggml_nelements(t) == 0 || strcmp(t->name, PARTLY_WRITTEN) == 0 || !is_disturbed(b)) {
        return remember(b, t);
    }
    const int kind = below(b, 8);
    tensor *earlier = b->recent[below(b, RECENT)];
    if (kind == 0) {
        mark_output(t);
    } else if (kind <= 2 && holds_floats(t)) {
        b->postponed[b->postponed_count++] = t;
    } else if (kind == 3 && holds_floats(t)) {
        read_again(b, t);
    } else if (kind == 4 && can_be_overwritten(t)) {
        if (one_in(b, 2)) {
            return remember(b, ggml_scale_inplace(b->ctx, t, 0.5f));
        }
        overwrite(b, t);
    } else if (kind == 5 || kind == 6) {
        tensor *operand = t->src[t->src[1] && one_in(b, 2)];
        const bool suits = kind == 5 && operand && can_be_overwritten(operand);
        emit(b, t);
        if (suits || earlier) {
            overwrite(b, suits ? operand : earlier);
        }
    } else {
        interrupt(b, emit(b, t));
    }
    return remember(b, t);
}

// The same values as `t`, but sometimes with gaps between its rows, or with its rows and planes swapped in memory.
static inline tensor *laid_out_anyhow(struct builder *b, tensor *t) {
    if (!is_disturbed(b)) {
        return t;
    }
    if (one_in(b, 2)) {
        return ggml_permute(b->ctx, ggml_cont(b->ctx, ggml_permute(b->ctx, t, 0, 2, 1, 3)), 0, 2, 1, 3);
    }
    tensor *wide = ggml_pad(b->ctx, t, between(b, 1, 9), 0, 0, 0);
    return ggml_view_4d(b->ctx, wide, t->ne[0], t->ne[1], t->ne[2], t->ne[3], wide->nb[1], wide->nb[2], wide->nb[3], 0);
}

// A scale or a bias for `t`. It is a weight of the `usual` shape, or else broadcast in another way, transposed or computed.
static inline tensor *operand_for(struct builder *b, const tensor *t, const int64_t *usual, enum content content) {
    if (!is_disturbed(b)) {
        return lasting(b, GGML_TYPE_F32, usual, content);
    }
    int64_t shape[GGML_MAX_DIMS];
    for (int dim = 0; dim < GGML_MAX_DIMS; dim++) {
        const int kind = below(b, 5);
        shape[dim] = kind < 2 ? 1 : kind == 2 && t->ne[dim] % 2 == 0 ? t->ne[dim] / 2 : t->ne[dim];
    }
    switch (below(b, 3)) {
    case 0:
        return ggml_transpose(b->ctx, input(b, GGML_TYPE_F32, SHAPE(shape[1], shape[0], shape[2], shape[3]), content));
    case 1:
        return step(b, ggml_scale(b->ctx, input(b, GGML_TYPE_F32, shape, content), 0.9f));
    default:
        return input(b, GGML_TYPE_F32, shape, content);
    }
}
