// The groups of nodes that a planner may fuse, built as llama.cpp, whisper.cpp and ggml's own builders make them.
// Each pattern takes the stream of tokens, and returns one of the same shape.
//
// C leaves the order of arguments open, but both runs of a seed are of this one program, and so build the same graph.
#pragma once

#include "builder.h"

#define F32 GGML_TYPE_F32
#define F16 GGML_TYPE_F16
#define NODE(function, ...) step(b, function(b->ctx, __VA_ARGS__))

static int64_t any_width(struct builder *b) {
    return !b->is_quantized && one_in(b, 2) ? between(b, 3, 100) : one_in(b, 3) ? 256 : 32 * between(b, 1, 5);
}

static tensor *matrices(struct builder *b, int64_t inputs, int64_t outputs, int64_t count) {
    const enum ggml_type types[] = {F32,           F16, GGML_TYPE_Q4_0, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0, GGML_TYPE_Q4_K,
                                    GGML_TYPE_Q4_K};
    const int choices = !b->is_quantized || inputs % 32 != 0 ? 2 : inputs % 256 != 0 ? 5 : 7;
    return lasting(b, types[below(b, choices)], SHAPE(inputs, outputs, count), WEIGHTS);
}

static tensor *product(struct builder *b, tensor *x, int64_t outputs) {
    return NODE(ggml_mul_mat, matrices(b, x->ne[0], outputs, 1), laid_out_anyhow(b, x));
}

static tensor *sum(struct builder *b, tensor *x, tensor *y) {
    const bool swaps = ggml_are_same_shape(x, y) && ggml_is_contiguous_rows(y) && one_in(b, 3);
    return NODE(ggml_add, swaps ? y : x, swaps ? x : y);
}

static tensor *biased(struct builder *b, tensor *x) { return sum(b, x, operand_for(b, x, SHAPE(x->ne[0]), ORDINARY)); }
static tensor *scaled(struct builder *b, tensor *x) {
    return NODE(ggml_mul, x, operand_for(b, x, SHAPE(x->ne[0]), POSITIVE));
}

static tensor *linear(struct builder *b, tensor *x, int64_t outputs) {
    tensor *y = product(b, x, outputs);
    return one_in(b, 3) ? biased(b, y) : y;
}

static tensor *normed(struct builder *b, tensor *x) {
    const float epsilon = one_in(b, 2) ? 1e-5f : 0.3f;
    const bool is_centred = one_in(b, 3);
    tensor *y = NODE((is_centred ? ggml_norm : ggml_rms_norm), laid_out_anyhow(b, x), epsilon);
    y = one_in(b, 6) ? y : scaled(b, y);
    return one_in(b, is_centred ? 1 : 8) ? biased(b, y) : y;
}

static tensor *activated(struct builder *b, tensor *x) {
    const enum ggml_unary_op ops[] = {GGML_UNARY_OP_GELU,   GGML_UNARY_OP_GELU_ERF, GGML_UNARY_OP_GELU_QUICK,
                                      GGML_UNARY_OP_SILU,   GGML_UNARY_OP_RELU,     GGML_UNARY_OP_TANH,
                                      GGML_UNARY_OP_SIGMOID};
    return NODE(ggml_unary, x, ops[below(b, COUNT_OF(ops))]);
}

static enum ggml_glu_op any_glu(struct builder *b) {
    const enum ggml_glu_op ops[] = {GGML_GLU_OP_SWIGLU, GGML_GLU_OP_SWIGLU, GGML_GLU_OP_GEGLU, GGML_GLU_OP_GEGLU_ERF,
                                    GGML_GLU_OP_REGLU};
    return ops[below(b, COUNT_OF(ops))];
}

// Projects `y` back to the stream's width, and adds the stream, after Gemma's norm or Granite's scale or neither.
static tensor *rejoin(struct builder *b, tensor *stream, tensor *y) {
    y = linear(b, NODE(ggml_reshape_2d, y, ggml_nelements(y) / b->tokens, b->tokens), b->width);
    y = one_in(b, 5) ? normed(b, y) : one_in(b, 5) ? NODE(ggml_scale, y, 0.25f) : y;
    return sum(b, y, stream);
}

static tensor *shared_input(struct builder *b, tensor *stream) {
    tensor *x = normed(b, stream);
    for (int others = between(b, 1, 4); others > 0; others--) {
        mark_output(emit(b, linear(b, x, between(b, 1, 150))));
    }
    return sum(b, product(b, x, b->width), stream);
}

static tensor *feed_forward(struct builder *b, tensor *stream) {
    return rejoin(b, stream, activated(b, biased(b, product(b, normed(b, stream), any_width(b)))));
}

static tensor *gated_feed_forward(struct builder *b, tensor *stream) {
    const int64_t width = any_width(b);
    tensor *x = normed(b, stream);
    if (one_in(b, 5)) {
        return rejoin(b, stream, NODE(ggml_glu, linear(b, x, 2 * width), any_glu(b), one_in(b, 2)));
    }
    tensor *up = linear(b, x, width);
    tensor *gate = is_disturbed(b) && one_in(b, 2) ? up : linear(b, x, width);
    return rejoin(b, stream,
                  one_in(b, 5) ? NODE(ggml_mul, activated(b, gate), up) : NODE(ggml_glu_split, gate, up, any_glu(b)));
}

static tensor *experts(struct builder *b, tensor *stream) {
    const int64_t count = between(b, 2, 8), used = between(b, 1, (int)count), width = any_width(b), tokens = b->tokens;
    tensor *x = normed(b, stream);
    tensor *logits = NODE(ggml_mul_mat, lasting(b, F32, SHAPE(b->width, count), WEIGHTS), x);
    tensor *chances = one_in(b, 4) ? NODE(ggml_sigmoid, logits) : NODE(ggml_soft_max, logits);
    // After another pattern, rounding alone could change which experts win.
    tensor *merits =
        b->is_first_pattern ? chances : ggml_add(b->ctx, chances, input(b, F32, SHAPE(count, tokens), RANKS));
    tensor *chosen = NODE(ggml_argsort_top_k, merits, (int)used);
    tensor *shares = NODE(ggml_get_rows, NODE(ggml_reshape_3d, chances, 1, count, tokens), chosen);
    if (one_in(b, 2)) {
        shares = NODE(ggml_reshape_2d, shares, used, tokens);
        shares = NODE(ggml_div, shares, NODE(ggml_clamp, NODE(ggml_sum_rows, shares), 1e-4f, INFINITY));
        shares = NODE(ggml_reshape_3d, shares, 1, used, tokens);
    }
    emit(b, shares);

    x = NODE(ggml_reshape_3d, x, b->width, 1, tokens);
    tensor *up = NODE(ggml_mul_mat_id, matrices(b, b->width, width, count), x, chosen);
    up = one_in(b, 5) ? NODE(ggml_add_id, up, lasting(b, F32, SHAPE(width, count), ORDINARY), chosen) : up;
    tensor *gate = NODE(ggml_mul_mat_id, matrices(b, b->width, width, count), x, chosen);
    tensor *down =
        NODE(ggml_mul_mat_id, matrices(b, width, b->width, count), NODE(ggml_glu_split, gate, up, any_glu(b)), chosen);
    tensor *weighted =
        emit(b, NODE(ggml_mul, down, is_disturbed(b) ? operand_for(b, down, SHAPE(1, used), POSITIVE) : shares));

    tensor *parts[8];
    for (int64_t i = 0; i < used; i++) {
        // A disturbed sum has one expert twice, or lacks one.
        const int64_t expert = is_disturbed(b) ? below(b, used) : i;
        parts[i] = emit(b, NODE(ggml_view_2d, weighted, b->width, tokens, weighted->nb[2], expert * weighted->nb[1]));
    }
    tensor *total = used == 1 ? NODE(ggml_cont, parts[0]) : parts[0];
    for (int64_t i = 1; i < used; i++) {
        total = emit(b, NODE(ggml_add, total, parts[i]));
    }
    return sum(b, total, stream);
}

// The heads of queries or keys, with their positions.
static tensor *rotated_heads(struct builder *b, tensor *x, int64_t len, int64_t heads, tensor *positions, int mode) {
    tensor *y = NODE(ggml_reshape_3d, linear(b, x, len * heads), len, heads, b->tokens);
    y = one_in(b, 2) ? normed(b, y) : y;
    const int rotated = (int)(one_in(b, 3) ? len / 4 * 2 : len);
    tensor *factors = one_in(b, 4) ? lasting(b, F32, SHAPE(len / 2), POSITIVE) : NULL;
    if (mode == GGML_ROPE_TYPE_IMROPE) {
        int sections[4] = {rotated / 2 - 2, 1, 1, 0};
        return NODE(ggml_rope_multi, y, positions, factors, rotated, sections, mode, 512, 1e4f, 1, 0, 1, 0, 0);
    }
    return NODE(ggml_rope_ext, laid_out_anyhow(b, y), positions, factors, rotated, mode, 512, 1e4f, 1, 0, 1, 0, 0);
}

// Writes each token's heads to a row of a new cache, and returns all of that as attention reads it.
static tensor *cached(struct builder *b, tensor *x, enum ggml_type type, int64_t cells, tensor *rows) {
    const int64_t len = x->ne[0], heads = x->ne[1];
    tensor *cache = lasting(b, type, SHAPE(len * heads, cells), WEIGHTS);
    if (rows) {
        emit(b, ggml_set_rows(b->ctx, cache, NODE(ggml_view_2d, x, len * heads, b->tokens, x->nb[2], 0), rows));
    } else {
        emit(b,
             ggml_cpy(b->ctx, x,
                      ggml_view_1d(b->ctx, cache, ggml_nelements(x), below(b, cells - b->tokens + 1) * cache->nb[1])));
    }
    return ggml_permute(
        b->ctx, ggml_view_3d(b->ctx, cache, len, heads, cells, ggml_row_size(type, len), cache->nb[1], 0), 0, 2, 1, 3);
}

static tensor *attention(struct builder *b, tensor *stream) {
    const int64_t len = b->is_quantized || one_in(b, 2) ? 32 * between(b, 1, 2) : 2 * between(b, 6, 20),
                  cells = b->tokens + below(b, 40);
    const int64_t groups = between(b, 1, 2), heads = groups * between(b, 1, 2);
    const int modes[] = {GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX, GGML_ROPE_TYPE_IMROPE}, mode = modes[below(b, 3)];
    const bool is_flash = one_in(b, 2);
    const enum ggml_type type = is_flash && b->is_quantized && one_in(b, 2) ? GGML_TYPE_Q8_0 : one_in(b, 4) ? F32 : F16;
    const float scale = 0.5f / sqrtf((float)len);

    tensor *x = normed(b, stream);
    tensor *positions = indices(b, GGML_TYPE_I32, b->tokens * (mode == GGML_ROPE_TYPE_IMROPE ? 4 : 1), INDICES, 500, 0);
    tensor *q = emit(b, rotated_heads(b, x, len, heads, positions, mode));
    tensor *v = emit(b, NODE(ggml_reshape_3d, linear(b, x, len * groups), len, groups, b->tokens));
    tensor *k = emit(b, rotated_heads(b, x, len, groups, positions, mode));
    tensor *rows =
        one_in(b, 3) ? NULL : indices(b, one_in(b, 4) ? GGML_TYPE_I32 : GGML_TYPE_I64, b->tokens, DISTINCT, cells, 0);
    k = cached(b, k, type, cells, rows);
    v = cached(b, v, type, cells, rows);
    q = NODE(ggml_permute, q, 0, 2, 1, 3);

    tensor *mask = one_in(b, 4) ? NULL : input(b, is_flash || one_in(b, 2) ? F16 : F32, SHAPE(cells, b->tokens), MASK);
    if (is_flash) {
        return rejoin(b, stream, NODE(ggml_flash_attn_ext, q, k, v, mask, scale, 0, 0));
    }
    v = emit(b, NODE(ggml_cont, ggml_transpose(b->ctx, v)));
    tensor *scores = NODE(ggml_mul_mat, k, q);
    // Some image encoders scale the scores in a node of their own.
    tensor *weights = one_in(b, 4) ? NODE(ggml_soft_max, NODE(ggml_scale, scores, scale))
                                   : NODE(ggml_soft_max_ext, scores, mask, scale, 0);
    return rejoin(b, stream, NODE(ggml_cont, NODE(ggml_permute, NODE(ggml_mul_mat, v, weights), 0, 2, 1, 3)));
}

// Sends the nodes that one of ggml's own builders made for `result` through `step`, back to the im2col.
static void disturb_convolution(struct builder *b, tensor *result) {
    for (int i = 0; i < 2 && result->op != GGML_OP_IM2COL; i++) {
        tensor *source = result->src[i];
        if (source && source->op != GGML_OP_NONE) {
            disturb_convolution(b, source);
            step(b, source);
        }
    }
}

static tensor *convolution(struct builder *b, tensor *stream) {
    const int kernel = between(b, 1, 5), stride = between(b, 1, 2), dilation = one_in(b, 5) ? 2 : 1;
    const int padding = one_in(b, 3) ? 0 : dilation * (kernel / 2), reach = dilation * (kernel - 1) + 1;
    const bool is_2d = one_in(b, 2), is_depthwise = one_in(b, 3);
    const int64_t across = reach + below(b, is_2d ? 12 : 70), down = is_2d ? reach + below(b, 8) : 1,
                  batch = one_in(b, 4) ? 2 : 1;
    const int64_t channels = between(b, 1, 20), outputs = is_depthwise ? channels : between(b, 1, 40),
                  inputs = is_depthwise ? 1 : channels;
    const enum ggml_type type = is_depthwise || !is_2d || one_in(b, 2) ? F16 : F32;

    // The image is a computed tensor, so its memory is free for the result as soon as the im2col has run.
    const int64_t *shape = is_2d ? SHAPE(across, down, channels, batch) : SHAPE(across, channels, batch);
    tensor *image = NODE(ggml_scale, input(b, F32, shape, ORDINARY), 2);
    tensor *weights =
        lasting(b, type, is_2d ? SHAPE(kernel, kernel, inputs, outputs) : SHAPE(kernel, inputs, outputs), WEIGHTS);
    tensor *y =
        is_2d ? (is_depthwise ? ggml_conv_2d_dw : ggml_conv_2d)(b->ctx, weights, image, stride, stride, padding,
                                                                padding, dilation, dilation)
              : (is_depthwise ? ggml_conv_1d_dw : ggml_conv_1d)(b->ctx, weights, image, stride, padding, dilation);
    disturb_convolution(b, y);
    y = step(b, y);
    y = one_in(b, 3) ? y : sum(b, y, operand_for(b, y, is_2d ? SHAPE(1, 1, outputs) : SHAPE(1, outputs), ORDINARY));
    mark_output(emit(b, one_in(b, 2) ? activated(b, y) : y));
    return stream;
}

// Where the sequences of a batch keep their states. They write from `head` on, and read wherever `sources` says.
// Past them, `extra` idle states are moved. `cleared` is a slot that starts anew, or -1.
struct slots {
    int64_t count, head, extra, cleared, snapshots;
    tensor *sources, *extra_sources;
};

static struct slots any_slots(struct builder *b) {
    struct slots slots = {.head = one_in(b, 3), .extra = one_in(b, 4), .snapshots = 1};
    slots.count = slots.head + b->sequences + slots.extra + one_in(b, 3);
    slots.cleared = one_in(b, 3) ? below(b, slots.count) : -1;
    tensor *all = indices(b, GGML_TYPE_I32, b->sequences + slots.extra, SLOTS, slots.count, slots.head);
    slots.sources = ggml_view_1d(b->ctx, all, b->sequences, 0);
    slots.extra_sources = ggml_view_1d(b->ctx, all, slots.extra, b->sequences * sizeof(int32_t));
    return slots;
}

static tensor *new_states(struct builder *b, const struct slots *slots, int64_t len) {
    return lasting(b, F32, SHAPE(len, slots->count * slots->snapshots), ORDINARY);
}

// llama.cpp reads a cache of states between these two.
static tensor *open_states(struct builder *b, const struct slots *slots, tensor *cache) {
    const bool clears = slots->cleared >= 0;
    tensor *states = ggml_reshape_2d(b->ctx, cache, cache->ne[0], cache->ne[1]);
    emit(b,
         ggml_scale_inplace(
             b->ctx, ggml_view_1d(b->ctx, states, clears * cache->ne[0], clears * slots->cleared * cache->nb[1]), 0));
    return states;
}

static void move_idle_states(struct builder *b, const struct slots *slots, tensor *cache, tensor *states) {
    tensor *place = ggml_view_2d(b->ctx, cache, cache->ne[0], slots->extra, cache->nb[1],
                                 (slots->head + b->sequences) * cache->nb[1]);
    emit(b, ggml_cpy(b->ctx, NODE(ggml_get_rows, states, slots->extra_sources), place));
}

static tensor *load_states(struct builder *b, const struct slots *slots, tensor *cache) {
    tensor *states = open_states(b, slots, cache);
    tensor *loaded = emit(b, NODE(ggml_get_rows, states, slots->sources));
    move_idle_states(b, slots, cache, states);
    return loaded;
}

static void store_states(struct builder *b, const struct slots *slots, tensor *cache, tensor *states) {
    if (is_disturbed(b)) {
        read_again(b, cache);
    }
    const size_t offset = slots->head * cache->nb[1];
    emit(b, ggml_cpy(b->ctx, states,
                     one_in(b, 2) ? ggml_view_1d(b->ctx, cache, ggml_nelements(states), offset)
                                  : ggml_view_2d(b->ctx, cache, cache->ne[0], b->sequences, cache->nb[1], offset)));
}

// Convolves each channel of `x` over its last few tokens, of which a cache holds those before this batch.
static tensor *short_convolution(struct builder *b, const struct slots *slots, tensor *x) {
    const int64_t past = between(b, 1, 3), channels = x->ne[0];
    tensor *cache = new_states(b, slots, past * channels);
    tensor *earlier = NODE(ggml_reshape_3d, load_states(b, slots, cache), past, channels, b->sequences);
    tensor *window = NODE(ggml_concat, earlier, NODE(ggml_transpose, x), 0);
    // With snapshots, llama.cpp also keeps windows that end earlier.
    const int64_t start = is_disturbed(b) ? below(b, x->ne[1] + 1) : x->ne[1];
    tensor *last =
        NODE(ggml_view_3d, window, past, channels, b->sequences, window->nb[1], window->nb[2], start * sizeof(float));
    store_states(b, slots, cache, last);
    return NODE(ggml_ssm_conv, window, lasting(b, F32, SHAPE(past + 1, channels), ORDINARY));
}

static tensor *in_sequences(struct builder *b, tensor *x) {
    return NODE(ggml_reshape_3d, x, x->ne[0], b->tokens / b->sequences, b->sequences);
}

// Of each token of `x`, `len` values from `first` on.
static tensor *columns(struct builder *b, tensor *x, int64_t first, int64_t len) {
    return NODE(ggml_view_3d, x, len, x->ne[1], x->ne[2], x->nb[1], x->nb[2], first * sizeof(float));
}

static tensor *heads_at(struct builder *b, tensor *x, int64_t first, int64_t len, int64_t heads) {
    return NODE(ggml_view_4d, x, len, heads, x->ne[1], x->ne[2], len * sizeof(float), x->nb[1], x->nb[2],
                first * sizeof(float));
}

// LFM2's layer.
static tensor *gated_convolution(struct builder *b, tensor *stream) {
    const struct slots slots = any_slots(b);
    const int64_t width = any_width(b);
    tensor *all = product(b, in_sequences(b, normed(b, stream)), 3 * width);
    tensor *x = NODE(ggml_mul, columns(b, all, 0, width), columns(b, all, 2 * width, width));
    tensor *y = short_convolution(b, &slots, x);
    return rejoin(b, stream, NODE(ggml_mul, columns(b, all, width, width), y));
}

// Qwen3.5's layer.
static tensor *delta_net(struct builder *b, tensor *stream) {
    struct slots slots = any_slots(b);
    slots.snapshots = one_in(b, 5) ? between(b, 2, 3) : 1;
    const int64_t len = one_in(b, 2) ? 16 * between(b, 1, 4) : between(b, 3, 20);
    const int64_t key_heads = between(b, 1, 2), heads = key_heads * between(b, 1, 2);
    const int64_t sequences = b->sequences, steps = b->tokens / sequences, state_len = len * len * heads,
                  decays = one_in(b, 5) ? len : 1;
    tensor *x = emit(b, normed(b, stream));
    tensor *mixed = short_convolution(b, &slots, in_sequences(b, product(b, x, len * (2 * key_heads + heads))));
    tensor *cache = new_states(b, &slots, state_len);
    tensor *state = NODE(ggml_reshape_4d, load_states(b, &slots, cache), len, len, heads, sequences);

    mixed = NODE(ggml_silu, mixed);
    tensor *q = NODE(ggml_l2_norm, heads_at(b, mixed, 0, len, key_heads), 0.1f);
    tensor *k = NODE(ggml_l2_norm, heads_at(b, mixed, len * key_heads, len, key_heads), 0.1f);
    tensor *v = heads_at(b, mixed, 2 * len * key_heads, len, heads);
    tensor *decay = NODE(ggml_softplus, biased(b, product(b, x, decays * heads)));
    decay = NODE(ggml_mul, decay, lasting(b, F32, SHAPE(decays * heads), NEGATIVE));
    decay = NODE(ggml_reshape_4d, decay, decays, heads, steps, sequences);
    tensor *beta = NODE(ggml_sigmoid, NODE(ggml_reshape_4d, product(b, x, heads), 1, heads, steps, sequences));
    tensor *both = ggml_gated_delta_net(b->ctx, q, k, v, decay, beta, state, slots.snapshots);
    both = step(b, steps < slots.snapshots ? ggml_set_name(both, PARTLY_WRITTEN) : both);

    const size_t row = len * sizeof(float), after_outputs = row * heads * b->tokens;
    if (slots.snapshots == 1) {
        store_states(b, &slots, cache,
                     NODE(ggml_view_4d, both, len, len, heads, sequences, row, row * len, cache->nb[1], after_outputs));
    } else {
        const int64_t written = steps < slots.snapshots ? steps : slots.snapshots;
        tensor *snapshots = NODE(ggml_view_3d, both, state_len, sequences, written, cache->nb[1],
                                 cache->nb[1] * sequences, after_outputs);
        const size_t slot = cache->nb[1];
        tensor *place =
            ggml_view_3d(b->ctx, cache, state_len, sequences, written, slot, slots.count * slot, slots.head * slot);
        emit(b, ggml_cpy(b->ctx, snapshots, place));
    }
    tensor *y = NODE(ggml_view_4d, both, len, heads, steps, sequences, row, row * heads, row * heads * steps, 0);
    tensor *gate = NODE(ggml_reshape_4d, product(b, x, len * heads), len, heads, steps, sequences);
    return rejoin(b, stream, NODE(ggml_mul, scaled(b, NODE(ggml_rms_norm, y, 0.01f)), NODE(ggml_silu, gate)));
}

// Mamba-2's layer, or with a decay for each element of the state, Mamba's.
static tensor *scan(struct builder *b, tensor *stream) {
    const struct slots slots = any_slots(b);
    const int64_t depth = one_in(b, 2) ? 16 * between(b, 1, 3) : between(b, 2, 20),
                  len = one_in(b, 2) ? 16 : between(b, 1, 9);
    const int64_t groups = between(b, 1, 2), heads = groups * between(b, 1, 3), width = len * heads;
    const int64_t mixed_width = width + 2 * groups * depth;
    tensor *all = product(b, in_sequences(b, normed(b, stream)), width + mixed_width + heads);
    tensor *mixed = NODE(ggml_silu, biased(b, short_convolution(b, &slots, columns(b, all, width, mixed_width))));
    tensor *x = heads_at(b, mixed, 0, len, heads);
    tensor *into = heads_at(b, mixed, width, depth, groups);
    tensor *out_of = heads_at(b, mixed, width + groups * depth, depth, groups);
    tensor *steps = NODE(ggml_add, NODE(ggml_cont, columns(b, all, width + mixed_width, heads)),
                         lasting(b, F32, SHAPE(heads), NEGATIVE));
    tensor *decay = lasting(b, F32, SHAPE(one_in(b, 5) ? depth : 1, heads), NEGATIVE);

    tensor *cache = new_states(b, &slots, depth * width);
    tensor *states = open_states(b, &slots, cache);
    tensor *shaped = ggml_reshape_4d(b->ctx, states, depth, len, heads, slots.count);
    tensor *both = emit(b, step(b, ggml_ssm_scan(b->ctx, shaped, x, steps, decay, into, out_of,
                                                 slots.sources IF_SSM_SCAN_SNAPSHOTS(, 1))));
    move_idle_states(b, &slots, cache, states);
    store_states(b, &slots, cache,
                 NODE(ggml_view_1d, both, depth * width * b->sequences, ggml_nelements(x) * sizeof(float)));

    tensor *y = NODE(ggml_view_4d, both, len, heads, x->ne[2], x->ne[3], x->nb[1], heads * x->nb[1],
                     x->ne[2] * heads * x->nb[1], 0);
    y = NODE(ggml_add, y, NODE(ggml_mul, x, lasting(b, F32, SHAPE(1, heads), POSITIVE)));
    y = NODE(ggml_swiglu_split, NODE(ggml_cont, heads_at(b, all, 0, len, heads)), y);
    y = NODE(ggml_rms_norm, NODE(ggml_reshape_4d, y, width / groups, groups, x->ne[2], x->ne[3]), 0.1f);
    return rejoin(b, stream, scaled(b, y));
}

static tensor *(*const PATTERNS[])(struct builder *, tensor *stream) = {
    shared_input, feed_forward, gated_feed_forward, experts,   attention,
    attention,    convolution,  gated_convolution,  delta_net, scan,
};
