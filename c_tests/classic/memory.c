// Scratch buffers, graphs' bookkeeping and the allocators, against the C library's.

#include "classic.h"

static _Alignas(64) char arena[1 << 20];

static void note_scratch(void) {
    note(OP(ggml_set_scratch, (struct ggml_scratch){16, 4096, arena}));
    tensor *a = R(5), *constant = OP(ggml_new_f32, 2), *sum = OP(ggml_add1, a, constant);
    note((char *)a->data - arena);
    note((char *)sum->data - arena);
    note((char *)constant->data - (char *)constant);
    note(OP(ggml_set_scratch, (struct ggml_scratch){0, 0, NULL}));
    note_result(OP(ggml_sqr, sum));
}

static void note_order(const struct ggml_cgraph *listed) {
    for (int i = 0; i < listed->n_nodes; i++) note(place_of(listed->nodes[i]) + listed->nodes[i]->op * 1000);
    note(listed->n_leafs);
    note(listed->grads != NULL);
}

static bool from_second_call(void *calls) { return ++*(int *)calls >= 2; }

static void note_graphs(enum ggml_cgraph_eval_order order) {
    graph->order = order;
    tensor *a = param(R(4)), *sum = OP(ggml_add, OP(ggml_sqr, a), OP(ggml_neg, R(4)));
    note_result(named(OP(ggml_abs, sum), "top"));
    run(graph);
    note_order(graph);
    note(graph->perf_runs);
    note(sum->perf_runs);
    note(CALL(ggml_graph_get_tensor)(graph, "top") == graph->nodes[graph->n_nodes - 1]);
    note(graph->grads[place_of(sum) - 1] == sum->grad);

    struct ggml_cgraph *copy = OP(ggml_graph_dup, graph);
    CALL(ggml_build_forward_expand)(copy, sum);
    note_order(copy);
    IF_VIEW_IN_CONTEXT(note_order(OP(ggml_graph_view, graph, 1, 3)));
    UNLESS_VIEW_IN_CONTEXT(struct ggml_cgraph part = CALL(ggml_graph_view)(graph, 1, 3); note_order(&part));
    CALL(ggml_graph_clear)(copy);
    CALL(ggml_build_forward_expand)(copy, sum);
    note_order(copy);
    CALL(ggml_graph_cpy)(graph, copy);
    note_order(copy);
    for (size_t size = 0; size < 1 << 16; size += size / 2 + 1) note(CALL(ggml_graph_overhead_custom)(size, size % 2));
    note(CALL(ggml_used_mem)(ctx));

    int calls = 0;
    struct ggml_cplan plan = {0, NULL, 1, from_second_call, &calls};
    note(CALL(ggml_graph_compute)(graph, &plan));
}

static void note_sets(void) {
    tensor *keys[5] = {0};
    const struct ggml_hash_set set = {COUNT_OF(keys), keys};
    for (int i = 0; i < 6; i++) {
        tensor *key = (tensor *)(arena + 80 * i * i);
        note(CALL(ggml_hash_contains)(set, key));
        note((ptrdiff_t)CALL(ggml_hash_find)(set, key));
        if (i == 5) break;
        note(i % 2 ? CALL(ggml_hash_insert)(set, key) : CALL(ggml_hash_find_or_insert)(set, key));
        note((ptrdiff_t)CALL(ggml_hash_insert)(set, key));
    }
}

// A graph whose tensors have no memory yet, but for the input. Its last node is the result.
static tensor *tangle(ggml_allocr_t allocator, uint32_t seed) {
    random_state = seed;
    OP(ggml_set_no_alloc, true);
    CALL(ggml_graph_clear)(graph);
    tensor *made[24] = {F(8, 8)};
    CALL(ggml_allocr_alloc)(allocator, made[0]);
    if (!CALL(ggml_allocr_is_measure)(allocator)) fill(made[0], -1, 1);
    random_state = seed;
    for (int i = 1; i < (int)COUNT_OF(made); i++) {
        tensor *a = made[i - 1], *b = made[(int)uniform(0, i)];
        switch ((int)uniform(0, 6)) {
        case 0:
            made[i] = OP(ggml_add, a, b);
            break;
        case 1:
            made[i] = OP(ggml_tanh, OP(ggml_reshape_2d, a, 8, 8));
            break;
        case 2:
            made[i] = OP(ggml_rms_norm, OP(ggml_mul_mat, a, b), 1e-2f);
            break;
        case 3:
            made[i] = OP(ggml_cpy, OP(ggml_transpose, a), F(8, 8));
            break;
        case 4:
            made[i] = OP(ggml_mul_mat, OP(ggml_repeat, a, F(16, 8)), OP(ggml_repeat, OP(ggml_tanh, b), F(16, 8)));
            break;
        default:
            made[i] = OP(ggml_neg_inplace, OP(ggml_dup, a));
        }
    }
    CALL(ggml_build_forward_expand)(graph, made[COUNT_OF(made) - 1]);
    return made[COUNT_OF(made) - 1];
}

static size_t peaks[2];

static void note_allocated(uint32_t seed, bool in_pairs) {
    ggml_allocr_t allocator = CALL(ggml_allocr_new_measure)(32);
    for (int pass = 0; pass < 3; pass++) {
        CALL(ggml_allocr_reset)(allocator);
        tensor *result = tangle(allocator, seed);
        int order[256], count = 0;
        for (int i = 0; in_pairs && i < graph->n_nodes; i++) {
            order[count++] = i;
            if (i % 2) order[count++] = -1;
        }
        CALL(ggml_allocr_set_parse_seq)(allocator, order, count);
        const size_t peak = CALL(ggml_allocr_alloc_graph)(allocator, graph);
        CHECK(peak == CALL(ggml_allocr_max_size)(allocator));
        if (pass > 0) {
            // The kernels are ours on both sides, so only the allocators can differ.
            CHECK(ggml_graph_compute(graph, &(struct ggml_cplan){.n_threads = 2}) == GGML_EXIT_SUCCESS);
            note_elements(result);
            continue;
        }
        peaks[on_oracle] = peak;
        CALL(ggml_allocr_free)(allocator);
        // The memory starts off its alignment.
        allocator = CALL(ggml_allocr_new)(arena + 4, peak + 32, 32);
    }
    CALL(ggml_allocr_free)(allocator);
}

// Attention as whisper.cpp writes it. Under the allocator we compute it in one step, and never store the scores.
static void note_attention(bool reads_scores) {
    tensor *q = R(16, 40, 2), *k = H(16, 48, 2), *v = H(48, 16, 2);
    OP(ggml_set_no_alloc, true);
    tensor *scores = OP(ggml_mul_mat, k, q), *weights = OP(ggml_soft_max, SCALE(ggml_scale, scores, 0.25f));
    tensor *result = OP(ggml_neg, OP(ggml_mul_mat, v, weights));
    if (reads_scores) result = OP(ggml_add1, result, OP(ggml_sum, OP(ggml_view_1d, weights, 5, 0)));
    CALL(ggml_build_forward_expand)(graph, result);
    ggml_tallocr_t tensors = CALL(ggml_tallocr_new)(memset(arena, 0, sizeof arena), sizeof arena, 32);
    ggml_gallocr_t graphs = CALL(ggml_gallocr_new)();
    CHECK(CALL(ggml_gallocr_alloc_graph)(graphs, tensors, graph) == CALL(ggml_tallocr_max_size)(tensors));
    note_result(result);
    CHECK((ggml_get_f32_1d(weights, 3000) == 0) == (!on_oracle && !reads_scores));
    CALL(ggml_gallocr_free)(graphs);
    CALL(ggml_tallocr_free)(tensors);
}

int main(void) {
    AGREE(0, note_scratch());
    AGREE(0, note_graphs(GGML_CGRAPH_EVAL_ORDER_LEFT_TO_RIGHT));
    AGREE(0, note_graphs(GGML_CGRAPH_EVAL_ORDER_RIGHT_TO_LEFT));
    AGREE(0, note_sets());
    for (uint32_t seed = 0; seed < 200; seed++) {
        AGREE(0, note_allocated(seed * 2654435761u, seed % 4 == 0));
        CHECK(peaks[0] <= peaks[1]);
    }
    AGREE(TABLED, note_attention(false));
    AGREE(TABLED, note_attention(true));
    return conclude();
}
