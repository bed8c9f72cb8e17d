// Builders, kernels, gradients, optimisers and files, against the C library's. It is skipped without that.

#include "early.h"

#include <inttypes.h>
#include <unistd.h>

// Tolerances, as shares of an element's size plus the typical size: a few roundings of a float, a sum of many,
// what the C library rounds to half precision or looks up in a table of it, and activations of 8 bits.
#define TIGHT 1e-6
#define SUMMED 2e-5
#define TABLED 2e-3
#define EIGHT_BITS 3e-2

// What each side has noted: numbers that must be close, text that must be equal, and its context's use.
static struct {
    float values[1 << 16];
    int count;
    char *text;
    size_t length, memory;
} notes[2];
static FILE *text;
static int cases, failures;

static void note(double value) {
    CHECK(notes[on_oracle].count < (int)COUNT_OF(notes[0].values));
    notes[on_oracle].values[notes[on_oracle].count++] = (float)value;
}

static void note_elements(const tensor *t) {
    for (int i = 0; i < ggml_nelements(t); i++) note(CALL(ggml_get_f32_1d)(t, i));
}

// Nodes count up from 1, and leaves down from -1.
static int place_of(const tensor *t) {
    for (int i = 0; i < graph.n_nodes; i++) {
        if (graph.nodes[i] == t) return i + 1;
    }
    for (int i = 0; i < graph.n_leafs; i++) {
        if (graph.leafs[i] == t) return -i - 1;
    }
    return 0;
}

static void describe(const tensor *t) {
    fprintf(text, "'%s' %s %s rank %d", t->name, CALL(ggml_op_name)(t->op), CALL(ggml_type_name)(t->type), t->n_dims);
    for (int dim = 0; dim < GGML_MAX_DIMS; dim++) fprintf(text, " %" PRId64 "/%zu", t->ne[dim], t->nb[dim]);
    fprintf(text, " bytes %zu contiguous %d sources", CALL(ggml_nbytes)(t), CALL(ggml_is_contiguous)(t));
    const tensor *sources[] = {t->src0, t->src1, t->opt[0], t->opt[1], t->opt[2], t->opt[3]};
    for (size_t slot = 0; slot < COUNT_OF(sources); slot++) {
        const tensor *source = sources[slot];
        const ptrdiff_t offset = source ? (char *)t->data - (char *)source->data : -1;
        fprintf(text, " %d", place_of(source));
        if (offset >= 0 && offset < (ptrdiff_t)ggml_nbytes(source)) fprintf(text, "+%td", offset);
    }
    fprintf(text, " param %d grad %d", t->is_param, t->grad ? t->grad->n_dims : 0);
    // These hold parameters.
    if (t->op == GGML_OP_NONE && ggml_nbytes(t) <= 20) {
        for (size_t i = 0; i < ggml_nbytes(t) / 4; i++) fprintf(text, " %x", ((uint32_t *)t->data)[i]);
    }
    fputc('\n', text);
}

static void note_graph(tensor *result) {
    CALL(ggml_build_forward_expand)(&graph, result);
    for (int i = 0; i < graph.n_leafs; i++) describe(graph.leafs[i]);
    for (int i = 0; i < graph.n_nodes; i++) describe(graph.nodes[i]);
    note_elements(OP(ggml_view_1d, computed(result), ggml_nelements(result), 0));
}

static void compare_notes(int line, double tolerance) {
    const float *ours = notes[0].values, *theirs = notes[1].values;
    const int count = notes[1].count;
    double typical = 0;
    for (int i = 0; i < count; i++) typical += isfinite(theirs[i]) ? fabsf(theirs[i]) / count : 0;
    int same = 0;
    for (; same < count; same++) {
        const double limit = tolerance * (fabsf(theirs[same]) + typical);
        if (ours[same] != theirs[same] && !(fabsf(ours[same] - theirs[same]) <= limit)) break;
    }
    const bool texts_agree = strcmp(notes[0].text, notes[1].text) == 0;
    if (count == 0 || same < count || notes[0].count != count || !texts_agree || notes[0].memory > notes[1].memory) {
        fprintf(stderr, "line %d: in %zu bytes and their %zu, number %d of %d is %.9g for their %.9g\n", line,
                notes[0].memory, notes[1].memory, same, count, ours[same], theirs[same]);
        if (!texts_agree) fprintf(stderr, "ours:\n%stheirs:\n%s", notes[0].text, notes[1].text);
        failures++;
    }
    cases++;
}

static void start_side(int side) {
    begin(side);
    notes[side].count = 0;
    free(notes[side].text);
    text = open_memstream(&notes[side].text, &notes[side].length);
}

static void end_side(int side) {
    fclose(text);
    notes[side].memory = CALL(ggml_used_mem)(ctx);
}

// Runs a statement on each library, in a new context, and compares what it notes.
#define AGREE(tolerance, ...)                   \
    do {                                        \
        for (int side = 1; side >= 0; side--) { \
            start_side(side);                   \
            __VA_ARGS__;                        \
            end_side(side);                     \
        }                                       \
        compare_notes(__LINE__, tolerance);     \
    } while (0)
#define CASE(tolerance, ...) AGREE(tolerance, note_graph(OP(__VA_ARGS__)))
#define WITH_INPLACE(tolerance, function, ...) \
    CASE(tolerance, function, __VA_ARGS__);    \
    CASE(tolerance, function##_inplace, __VA_ARGS__)

// A parameter, so that the graphs show which ops pass a gradient on.
#define X param(R(8, 5, 3))

static void elements(void) {
    CASE(0, ggml_dup, X);
    WITH_INPLACE(0, ggml_add, X, R(8, 5, 3));
    CASE(1e-3, ggml_add_inplace, H(32, 5), R(32, 5));
    CASE(TABLED, ggml_get_rows, OP(ggml_add_inplace, RANDOM(GGML_TYPE_Q4_0, 32, 6), R(32, 6)), BELOW(6, 6));
    WITH_INPLACE(0, ggml_add1, X, R(1));
    WITH_INPLACE(0, ggml_sub, X, R(8, 5, 3));
    WITH_INPLACE(0, ggml_mul, R(8, 5, 3), R(8, 5));
    WITH_INPLACE(TIGHT, ggml_div, X, POSITIVE(8, 5, 3));
    WITH_INPLACE(0, ggml_sqr, X);
    WITH_INPLACE(TIGHT, ggml_sqrt, POSITIVE(8, 5));
    WITH_INPLACE(TIGHT, ggml_log, POSITIVE(8, 5));
    WITH_INPLACE(0, ggml_abs, X);
    WITH_INPLACE(0, ggml_sgn, X);
    WITH_INPLACE(0, ggml_neg, X);
    WITH_INPLACE(0, ggml_step, X);
    WITH_INPLACE(0, ggml_relu, X);
    WITH_INPLACE(TABLED, ggml_gelu, X);
    WITH_INPLACE(TABLED, ggml_gelu_quick, X);
    WITH_INPLACE(TABLED, ggml_silu, X);
    CASE(TABLED, ggml_silu_back, X, R(8, 5, 3));
    CASE(0, ggml_clamp, R(8, 5), -0.2f, 0.4f);
    WITH_INPLACE(0, ggml_scale, X, OP(ggml_new_f32, 0.3f));
    CASE(0, ggml_map_unary_f32, X, twice);
    CASE(0, ggml_map_unary_inplace_f32, X, twice);
    CASE(0, ggml_map_binary_f32, X, R(8, 5, 3), difference);
    CASE(0, ggml_map_binary_inplace_f32, X, R(8, 5, 3), difference);
    CASE(0, ggml_map_custom1_f32, X, twice_whole);
    CASE(0, ggml_map_custom1_inplace_f32, X, twice_whole);
    CASE(0, ggml_map_custom2_f32, X, R(8, 5, 3), difference_whole);
    CASE(0, ggml_map_custom2_inplace_f32, X, R(8, 5, 3), difference_whole);
    CASE(0, ggml_map_custom3_f32, R(8, 5, 3), R(8, 5, 3), X, less_twice);
    CASE(0, ggml_map_custom3_inplace_f32, X, R(8, 5, 3), R(8, 5, 3), less_twice);
}

static void rows(void) {
    CASE(SUMMED, ggml_sum, param(POSITIVE(8, 5, 3)));
    CASE(SUMMED, ggml_sum_rows, X);
    CASE(SUMMED, ggml_mean, R(8, 5, 3));
    WITH_INPLACE(SUMMED, ggml_norm, fill(R(40, 5), -0.01f, 0.01f));
    WITH_INPLACE(SUMMED, ggml_rms_norm, fill(X, -0.01f, 0.01f));
    CASE(SUMMED, ggml_rms_norm_back, fill(X, -0.01f, 0.01f), R(8, 5, 3));
    WITH_INPLACE(TABLED, ggml_soft_max, X);
    WITH_INPLACE(SUMMED, ggml_soft_max_back, X, R(8, 5, 3));
    // The C library's loss keeps only each thread's last row.
    CASE(TABLED, ggml_cross_entropy_loss, param(R(8)), POSITIVE(8));
    CASE(TABLED, ggml_cross_entropy_loss_back, X, POSITIVE(8, 5, 3), R(1));
}

static void moves(void) {
    CASE(0, ggml_cpy, X, H(120));
    CASE(0, ggml_cont, OP(ggml_transpose, X));
    CASE(0, ggml_cont, OP(ggml_permute, X, 2, 0, 1, 3));
    CASE(0, ggml_cont, OP(ggml_permute, R(8, 5, 3, 2), 2, 0, 3, 1));
    CASE(0, ggml_reshape, X, R(10, 12, 1));
    CASE(0, ggml_reshape_1d, X, 120);
    CASE(0, ggml_reshape_2d, X, 60, 2);
    CASE(0, ggml_reshape_3d, X, 60, 2, 1);
    CASE(0, ggml_reshape_4d, X, 10, 2, 3, 2);
    CASE(0, ggml_view_1d, OP(ggml_view_1d, X, 7, 12), 20, 8);
    CASE(0, ggml_view_2d, X, 4, 3, 64, 8);
    CASE(0, ggml_view_3d, X, 4, 3, 2, 32, 160, 8);
    CASE(0, ggml_view_4d, X, 4, 2, 2, 1, 32, 160, 480, 8);
    CASE(0, ggml_neg, OP(ggml_view_tensor, R(8, 5)));
    WITH_INPLACE(0, ggml_acc, X, R(4, 2), 64, 160, 480, 8);
    WITH_INPLACE(0, ggml_set, X, R(4, 2), 64, 160, 480, 8);
    WITH_INPLACE(0, ggml_set_1d, X, R(4), 8);
    CASE(0, ggml_set_2d, X, R(4, 2), 64, 8);
    CASE(0, ggml_repeat, X, R(16, 5, 6, 1));
    CASE(0, ggml_repeat, R(4, 5), param(R(4, 5)));
    CASE(SUMMED, ggml_repeat_back, X, R(4, 5));
    CASE(0, ggml_repeat_back, R(4, 5), R(4, 5));
    CASE(0, ggml_get_rows, RANDOM(GGML_TYPE_Q5_1, 32, 9), BELOW(9, 4));
    CASE(TIGHT, ggml_get_rows_back, R(8, 4), BELOW(3, 4), R(8, 3));
    CASE(0, ggml_diag, R(6));
    WITH_INPLACE(0, ggml_diag_mask_inf, X, 2);
    WITH_INPLACE(0, ggml_diag_mask_zero, X, 2);
    CASE(0, ggml_win_part, R(4, 7, 5), 3);
    CASE(0, ggml_win_unpart, R(4, 3, 3, 6), 7, 5, 3);
}

static void products(void) {
    CASE(SUMMED, ggml_mul_mat, X, R(8, 7, 3));
    CASE(SUMMED, ggml_mul_mat, R(8, 7), R(8));
    CASE(TABLED, ggml_mul_mat, H(64, 9), R(64, 7));
    CASE(SUMMED, ggml_out_prod, X, R(7, 5, 3));
    CASE(TABLED, ggml_flash_ff, H(32, 5), H(32, 64), R(64), H(64, 32), R(32));
    for (int masked = 0; masked < 2; masked++) {
        CASE(TABLED, ggml_flash_attn, param(R(16, 5, 2, 2)), R(16, 9, 2, 2), R(9, 16, 2, 2), masked);
        CASE(TABLED, ggml_flash_attn, H(32, 40, 2), H(32, 64, 2), H(64, 32, 2), masked);
        CASE(TABLED, ggml_flash_attn_back, R(16, 5, 2, 2), R(16, 9, 2, 2), R(9, 16, 2, 2), R(16, 5, 2, 2), masked);
        CASE(TABLED, ggml_flash_attn_back, R(7, 5, 3), R(7, 9, 3), R(9, 7, 3), R(7, 5, 3), masked);
    }
    EACH(int, heads, 4, 6) CASE(TIGHT, ggml_alibi, R(8, 5, heads), 3, heads, 8.0f);
    // The C library's signals need channels in multiples of 32.
    CASE(SUMMED, ggml_conv_1d_s1_ph, R(3, 32, 5), R(22, 32));
    CASE(SUMMED, ggml_conv_1d_s2_ph, R(5, 32, 5), R(22, 32));
    CASE(TABLED, ggml_conv_1d_s1_ph, H(3, 32, 40), R(100, 32));
    CASE(TABLED, ggml_conv_1d_s2_ph, H(3, 32, 40), R(100, 32));
    CASE(TABLED, ggml_conv_2d_sk_p0, H(3, 2, 4, 5), R(12, 8, 4));
}

static tensor *widened_for_oracle(tensor *t) {
    return on_oracle ? OP(ggml_cpy, t, OP(ggml_new_tensor, GGML_TYPE_F32, t->n_dims, t->ne)) : t;
}

static void rotations(void) {
    EACH(int, mode, 0, 2)
        EACH(int, dims, 8, 16) {
            WITH_INPLACE(SUMMED, ggml_rope, param(R(16, 3, 5, 2)), 7, dims, mode, 0);
            CASE(SUMMED, ggml_rope_inplace, R(16, 3, 5), 2, dims, mode + 1, 0);
            CASE(SUMMED, ggml_rope_back, param(R(16, 3, 5, 2)), 7, dims, mode);
            CASE(TABLED, ggml_rope, H(16, 3, 5), 7, dims, mode, 0);
        }
    WITH_INPLACE(SUMMED, ggml_rope, R(16, 3, 9, 2), 6, 8, 4, 12);
    // In GLM's form the C library turns halves twice, so it is given them as floats.
    AGREE(TABLED, note_elements(computed(OP(ggml_rope, widened_for_oracle(H(16, 3, 9)), 6, 8, 4, 12))));
    CASE(SUMMED, ggml_rope_back, R(16, 3, 5), 7, 8, 4);
}

// The row functions, on blocks that the C library made.
static void note_rows(enum ggml_type type) {
    const quantize_fns_t functions = CALL(ggml_internal_get_quantize_fn)(type);
    const tensor *weights = RANDOM(type, 512), *input = POSITIVE(512), *decoded = R(512);
    float sum, encoded[512];
    functions.dequantize_row_q(weights->data, decoded->data, 512);
    note_elements(decoded);
    ORACLE(ggml_internal_get_quantize_fn)(type).quantize_row_q_dot(input->data, encoded, 512);
    functions.vec_dot_q(512, &sum, weights->data, encoded);
    note(sum);
}

static void note_types(void) {
    for (enum ggml_op op = 0; op < GGML_OP_COUNT; op++) fputs(CALL(ggml_op_name)(op), text);
    for (enum ggml_type type = 0; type < GGML_TYPE_COUNT; type++) {
        const quantize_fns_t f = CALL(ggml_internal_get_quantize_fn)(type);
        EACH(double, fact, !f.dequantize_row_q, !f.quantize_row_q, !f.quantize_row_q_reference, !f.quantize_row_q_dot,
             !f.vec_dot_q, f.vec_dot_type, CALL(ggml_blck_size)(type), CALL(ggml_type_size)(type),
             CALL(ggml_is_quantized)(type)) {
            note(fact);
        }
        if (!ggml_blck_size(type)) continue;
        fputs(CALL(ggml_type_name)(type), text);
        note(CALL(ggml_type_sizef)(type));
    }
    EACH(enum ggml_ftype, kind, 0, 1, 2, 3, 7, 8, 9, 10, 11, 12, 13, 14) note(CALL(ggml_ftype_to_ggml_type)(kind));
    note(CALL(ggml_tensor_overhead)());
    note(CALL(ggml_nbytes_split)(RANDOM(GGML_TYPE_Q4_0, 64, 5), 3));
    note(CALL(ggml_get_max_tensor_size)(ctx));
    CALL(ggml_numa_init)();
    note(CALL(ggml_is_numa)());
}

static void types(void) {
    AGREE(0, note_types());
    EACH(enum ggml_type, type, GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_Q5_0, GGML_TYPE_Q5_1, GGML_TYPE_Q8_0,
         GGML_TYPE_Q2_K, GGML_TYPE_Q3_K, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K) {
        AGREE(TABLED, note_rows(type));
        EACH(int, tokens, 1, 19) CASE(EIGHT_BITS, ggml_mul_mat, RANDOM(type, 256, 9), R(256, tokens));
    }
}

static tensor *x, *y;

static void note_gradients(tensor *output, bool keep) {
    differentiated(output, keep);
    note_elements(OP(ggml_view_1d, x->grad, ggml_nelements(x), 0));
    if (place_of(y)) note_elements(y->grad);
}

#define GRADIENT(tolerance, first, second, ...) \
    for (int keep = 0; keep < 2; keep++)        \
    AGREE(tolerance, x = param(first), y = param(second), note_gradients(__VA_ARGS__, keep))
#define OF_ONE(tolerance, ...) GRADIENT(tolerance, POSITIVE(8, 5, 3), R(1), OP(__VA_ARGS__))
#define OF_TWO(...) GRADIENT(SUMMED, R(8, 5, 3), POSITIVE(8, 5, 3), OP(__VA_ARGS__))

// The C library is wrong or aborts for ReLU, the scalar of ggml_add1, and RoPE. `ops.c` has those.
static void gradients(void) {
    OF_ONE(SUMMED, ggml_dup, x);
    OF_ONE(SUMMED, ggml_sqr, x);
    OF_ONE(SUMMED, ggml_sqrt, x);
    OF_ONE(SUMMED, ggml_log, x);
    OF_ONE(SUMMED, ggml_abs, OP(ggml_neg, x));
    OF_ONE(SUMMED, ggml_mul, OP(ggml_sgn, x), x);
    OF_ONE(TABLED, ggml_silu, x);
    OF_ONE(SUMMED, ggml_sum_rows, x);
    OF_ONE(SUMMED, ggml_rms_norm, x);
    OF_ONE(TABLED, ggml_soft_max, x);
    OF_ONE(SUMMED, ggml_repeat, x, param(R(16, 5, 3, 2)));
    OF_ONE(SUMMED, ggml_repeat_back, x, R(4, 5));
    OF_ONE(SUMMED, ggml_reshape_2d, x, 10, 12);
    OF_ONE(SUMMED, ggml_view_2d, OP(ggml_view_1d, x, 100, 16), 4, 3, 64, 8);
    OF_ONE(SUMMED, ggml_permute, x, 2, 0, 1, 3);
    OF_ONE(SUMMED, ggml_transpose, x);
    OF_ONE(SUMMED, ggml_cpy, x, R(8, 5, 3));
    OF_ONE(SUMMED, ggml_diag_mask_zero, x, 2);
    OF_ONE(TABLED, ggml_cross_entropy_loss, x, POSITIVE(8, 5, 3));
    OF_ONE(SUMMED, ggml_scale, x, y);
    OF_TWO(ggml_add, x, y);
    OF_TWO(ggml_sub, x, y);
    OF_TWO(ggml_div, x, y);
    OF_TWO(ggml_mul, x, OP(ggml_mul, x, y));
    OF_TWO(ggml_mul_mat, x, y);
    GRADIENT(SUMMED, R(8, 9), R(1), OP(ggml_get_rows, x, BELOW(9, 4)));
    GRADIENT(SUMMED, R(8, 5, 3), R(4, 2), OP(ggml_acc, x, y, 64, 160, 480, 8));
    GRADIENT(SUMMED, R(8, 5, 3), R(4, 2), OP(ggml_set, x, y, 64, 160, 480, 8));
    GRADIENT(TABLED, R(7, 5, 3), R(9, 7, 3), OP(ggml_flash_attn, x, param(R(7, 9, 3)), y, true));
}

// Takes a few steps twice.
static void note_steps(enum ggml_opt_type type, int variant) {
    static struct ggml_opt_context state;
    struct ggml_opt_params params = quiet(type);
    params.adam.n_iter = 12;
    params.adam.alpha = 0.05f;
    params.adam.sched = variant ? 0.5f : 1;
    params.adam.decay *= variant == 1 ? 50 : 1;
    params.lbfgs.n_iter = 2;
    params.lbfgs.linesearch = variant;
    params.past = variant == 2 ? 3 : 0;
    params.delta = 0.3f;
    tensor *weights = param(R(4, 3)), *loss = squared_error(weights);
    OP(ggml_opt_init, &state, params, 12);
    for (int round = 0; round < 2; round++) {
        note(OP(ggml_opt_resume, &state, loss));
        note(state.iter);
        note_elements(weights);
        note_elements(type == GGML_OPT_ADAM ? state.adam.m : state.lbfgs.lms);
    }
}

static void note_defaults(enum ggml_opt_type type) {
    const struct ggml_opt_params p = CALL(ggml_opt_default_params)(type);
    EACH(double, value, p.type, p.n_threads, p.past, p.delta, p.max_no_improvement, p.print_forward_graph,
         p.print_backward_graph, p.adam.n_iter, p.adam.sched, p.adam.decay, p.adam.alpha, p.adam.beta1, p.adam.beta2,
         p.adam.eps, p.adam.eps_f, p.adam.eps_g, p.lbfgs.m, p.lbfgs.n_iter, p.lbfgs.max_linesearch, p.lbfgs.eps,
         p.lbfgs.ftol, p.lbfgs.wolfe, p.lbfgs.min_step, p.lbfgs.max_step, p.lbfgs.linesearch) {
        note(value);
    }
}

static void note_scratch(void) {
    static _Alignas(16) char memory[4096];
    OP(ggml_set_scratch, (struct ggml_scratch){16, sizeof memory, memory});
    tensor *result = OP(ggml_neg, OP(ggml_diag_mask_zero, OP(ggml_scale, R(7, 3), OP(ggml_new_f32, 2)), 1));
    note((char *)result->data - memory);
    note(OP(ggml_set_scratch, (struct ggml_scratch){0, 0, NULL}));
    note_graph(result);
}

// One library writes a graph, and the other computes it.
static void note_imported(bool writer) {
    char path[] = "/tmp/early-XXXXXX";
    const bool reader = on_oracle;
    CHECK(close(mkstemp(path)) == 0);
    begin(writer);
    tensor *part = OP(ggml_view_2d, OP(ggml_reshape_2d, OP(ggml_mul_mat, R(8, 6), R(8, 5)), 10, 3), 4, 3, 40, 8);
    tensor *masked = OP(ggml_diag_mask_zero, OP(ggml_cont, OP(ggml_transpose, part)), 1);
    CALL(ggml_build_forward_expand)(&graph, OP(ggml_rms_norm, OP(ggml_relu, masked)));
    CALL(ggml_graph_export)(&graph, path);
    begin(reader);
    struct ggml_context *data = NULL, *rest = NULL;
    graph = CALL(ggml_graph_import)(path, &data, &rest);
    graph.n_threads = 1;
    OP(ggml_graph_compute, &graph);
    note_elements(graph.nodes[graph.n_nodes - 1]);
    CALL(ggml_free)(data);
    CALL(ggml_free)(rest);
    CHECK(unlink(path) == 0);
}

int main(void) {
    // This skips the test before anything else is done.
    (void)ORACLE(ggml_init);
    elements();
    rows();
    moves();
    products();
    rotations();
    types();
    gradients();
    EACH(enum ggml_opt_type, type, GGML_OPT_ADAM, GGML_OPT_LBFGS) {
        AGREE(0, note_defaults(type));
        for (int variant = 0; variant < 3; variant++) AGREE(1e-4, note_steps(type, variant));
    }
    AGREE(0, note_scratch());
    AGREE(SUMMED, note_imported(true));
    AGREE(SUMMED, note_imported(!on_oracle));
    printf("%d cases, of which %d differ\n", cases, failures);
    return failures > 0;
}
