// Questions about layouts, ops and elements get the C library's answers.

#include "check.h"
#include "ggml-backend-impl.h"
#include "ggml-cpu.h"
#include "ggml-impl.h"
#include "oracle.h"
#include "release.h"

#define AGREE(function, ...) CHECK(!IS_IN_RELEASE(function) || function(__VA_ARGS__) == ORACLE(function)(__VA_ARGS__))
#define AGREE_ON_TEXT(function, ...) CHECK(strcmp(function(__VA_ARGS__), ORACLE(function)(__VA_ARGS__)) == 0)

// A layout that is often contiguous, and otherwise has gaps, broadcasts or swapped dimensions.
static struct ggml_tensor random_layout(void) {
    static const enum ggml_type types[] = {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q4_0};
    static const int lengths[] = {0, 1, 1, 1, 1, 2, 2, 3, 4, 6};
    static const int spacings[] = {0, 1, 1, 1, 1, 1, 2};
    struct ggml_tensor t = {.type = types[rand() % COUNT_OF(types)]};
    size_t step = ggml_type_size(t.type);
    const int innermost = rand() % 3 ? 0 : rand() % 3;
    for (int i = 0; i < GGML_MAX_DIMS; i++) {
        const int dim = i < 3 ? (innermost + i) % 3 : 3;
        t.ne[dim] = lengths[rand() % COUNT_OF(lengths)];
        t.nb[dim] = step * spacings[rand() % COUNT_OF(spacings)];
        step = t.nb[dim] * t.ne[dim];
    }
    t.ne[0] *= ggml_blck_size(t.type);
    return t;
}

static void layouts(const struct ggml_tensor *a, const struct ggml_tensor *b) {
    AGREE(ggml_nelements, a);
    AGREE(ggml_nrows, a);
    // Until April 2025, the C library gave a size to a tensor with no elements.
    if (IF_SCALE_MODES(true ||) !ggml_is_empty(a)) {
        AGREE(ggml_nbytes, a);
        AGREE(ggml_nbytes_pad, a);
    }
    AGREE(ggml_element_size, a);
    AGREE(ggml_n_dims, a);
    AGREE(ggml_is_empty, a);
    AGREE(ggml_is_view, a);
    AGREE(ggml_is_scalar, a);
    AGREE(ggml_is_vector, a);
    AGREE(ggml_is_matrix, a);
    AGREE(ggml_is_3d, a);
    AGREE(ggml_is_transposed, a);
    AGREE(ggml_is_permuted, a);
    AGREE(ggml_is_contiguous, a);
    AGREE(ggml_is_contiguous_0, a);
    // Until 2026, the C library misjudged a loose dimension of length 1.
    if (IS_IN_RELEASE(ggml_gated_delta_net) || (a->ne[1] != 1 && a->ne[2] != 1)) {
        AGREE(ggml_is_contiguous_1, a);
        AGREE(ggml_is_contiguous_2, a);
    }
    AGREE(ggml_is_contiguous_to_1, a);
    AGREE(ggml_is_contiguous_to_2, a);
    AGREE(ggml_is_contiguous_to_3, a);
    AGREE(ggml_is_contiguously_allocated, a);
    AGREE(ggml_is_contiguous_channels, a);
    AGREE(ggml_is_contiguous_rows, a);
    AGREE(ggml_are_same_shape, a, b);
    AGREE(ggml_are_same_stride, a, b);
    AGREE(ggml_can_repeat, a, b);
    if (!ggml_is_empty(a)) {
        const int64_t index = rand() % ggml_nelements(a);
        int64_t ours[4], theirs[4];
        ggml_unravel_index(a, index, ours, ours + 1, ours + 2, ours + 3);
        ORACLE(ggml_unravel_index)(a, index, theirs, theirs + 1, theirs + 2, theirs + 3);
        CHECK(memcmp(ours, theirs, sizeof ours) == 0);
    }
}

static void names(void) {
    for (int op = 0; op < GGML_OP_COUNT; op++) {
        const struct ggml_tensor node = {.op = op, .op_params = {2}};
        AGREE_ON_TEXT(ggml_op_name, op);
        AGREE_ON_TEXT(ggml_op_symbol, op);
        AGREE_ON_TEXT(ggml_op_desc, &node);
#ifndef LACKS_ggml_op_can_inplace
        AGREE(ggml_op_can_inplace, op);
#endif
#ifndef LACKS_ggml_op_alloc_size_may_expand
        AGREE(ggml_op_alloc_size_may_expand, op);
#endif
    }
    for (int op = 0; op < GGML_UNARY_OP_COUNT; op++) AGREE_ON_TEXT(ggml_unary_op_name, op);
#ifndef LACKS_ggml_glu_op_name
    for (int op = 0; op < GGML_GLU_OP_COUNT; op++) AGREE_ON_TEXT(ggml_glu_op_name, op);
#endif
    for (int status = -3; status <= 2; status++) AGREE_ON_TEXT(ggml_status_to_string, status);
    IF_FP8(for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        AGREE_ON_TEXT(ggml_type_name, type);
        CHECK(ggml_get_type_traits_cpu(type)->vec_dot_type == ORACLE(ggml_get_type_traits_cpu)(type)->vec_dot_type);
    })
    AGREE(ggml_tensor_overhead, );
    AGREE(ggml_graph_overhead, );
    AGREE(ggml_cycles_per_ms, );
}

// Writes to `ours` with our library and to `theirs` with the C one, and reads back with both.
#define WRITE(function, ...)                                             \
    do {                                                                 \
        function(ours, __VA_ARGS__);                                     \
        ORACLE(function)(theirs, __VA_ARGS__);                           \
        CHECK(memcmp(ours->data, theirs->data, ggml_nbytes(ours)) == 0); \
        for (int i = 0; i < ggml_nelements(ours); i++) {                 \
            AGREE(ggml_get_i32_1d, ours, i);                             \
            AGREE(ggml_get_f32_1d, ours, i);                             \
        }                                                                \
        AGREE(ggml_get_i32_nd, ours, 1, 2, 1, 1);                        \
        AGREE(ggml_get_f32_nd, ours, 1, 2, 1, 1);                        \
    } while (0)

static void elements(enum ggml_type type) {
    // This fills the C library's table of f16 values.
    ORACLE(ggml_cpu_init)();
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){.mem_size = 1 << 16});
    struct ggml_tensor *ours = ggml_new_tensor_4d(ctx, type, 4, 3, 2, 2), *theirs = ggml_dup_tensor(ctx, ours);
    WRITE(ggml_set_i32, -1001);
    WRITE(ggml_set_f32, 3.7f);
    for (int transposed = 0; transposed < 2; transposed++) {
        WRITE(ggml_set_i32_1d, 17, 2051);
        WRITE(ggml_set_f32_1d, 29, -99.99f);
        WRITE(ggml_set_i32_nd, 1, 2, 1, 1, 77);
        WRITE(ggml_set_f32_nd, 1, 2, 1, 1, 0.1f);
        ours = ggml_transpose(ctx, ours);
        theirs = ggml_transpose(ctx, theirs);
    }
    ggml_free(ctx);
}

#ifdef RGGML_HAS_FP8
// Every code, and every bfloat16 with its two neighbours, which include each tie.
static void eight_bit_floats(void) {
    const struct ggml_type_traits *ours = ggml_get_type_traits(GGML_TYPE_F8_E4M3);
    const struct ggml_type_traits *theirs = ORACLE(ggml_get_type_traits)(GGML_TYPE_F8_E4M3);
    CHECK(ours->type_size == theirs->type_size && ours->is_quantized == theirs->is_quantized);
    AGREE(ggml_ftype_to_ggml_type, GGML_FTYPE_MOSTLY_F8_E4M3);
    for (int i = 0; i < 256; i++) {
        const uint8_t code = i;
        float values[2];
        ours->to_float(&code, values, 1);
        theirs->to_float(&code, values + 1, 1);
        CHECK(memcmp(values, values + 1, sizeof *values) == 0);
        AGREE(ggml_validate_row_data, GGML_TYPE_F8_E4M3, &code, 1);
    }
    for (uint32_t i = 0; i < 3 << 16; i++) {
        const uint32_t bits = (i / 3 << 16) + i % 3 - 1;
        float value;
        uint8_t codes[2];
        memcpy(&value, &bits, sizeof value);
        ours->from_float_ref(&value, codes, 1);
        theirs->from_float_ref(&value, codes + 1, 1);
        CHECK(codes[0] == codes[1]);
    }
}
#endif

int main(void) {
    for (int i = 0; i < 10000; i++) {
        const struct ggml_tensor a = random_layout(), b = random_layout();
        layouts(&a, &b);
    }
    names();
    IF_FP8(eight_bit_floats());
    const enum ggml_type types[] = {GGML_TYPE_I8,  GGML_TYPE_I16,  GGML_TYPE_I32,
                                    GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_F32};
    for (size_t i = 0; i < COUNT_OF(types); i++) elements(types[i]);
}
