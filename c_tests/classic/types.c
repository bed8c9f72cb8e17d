// Element types, quantising and single elements, against the C library's.

#include "classic.h"

enum { LENGTH = 512 };

static void note_text(const char *text) {
    do note(*text);
    while (*text++);
}

static void note_names(void) {
    for (enum ggml_op op = 0; op < GGML_OP_COUNT; op++) {
        note_text(CALL(ggml_op_name)(op));
        note_text(CALL(ggml_op_symbol)(op));
    }
    for (enum ggml_type type = 0; type < GGML_TYPE_COUNT; type++) {
        const ggml_type_traits_t traits = CALL(ggml_internal_get_type_traits)(type);
        EACH(double, fact, traits.blck_size, traits.type_size, traits.is_quantized, !traits.to_float,
             !traits.from_float, !traits.from_float_reference, !traits.vec_dot, traits.vec_dot_type,
             CALL(ggml_blck_size)(type), CALL(ggml_type_size)(type), CALL(ggml_is_quantized)(type)) {
            note(fact);
        }
        note_text(CALL(ggml_type_name)(type));
        if (traits.blck_size) note(CALL(ggml_type_sizef)(type));
    }
    EACH(enum ggml_ftype, kind, 0, 1, 2, 3, 7, 8, 9, 10, 11, 12, 13, 14) note(CALL(ggml_ftype_to_ggml_type)(kind));
}

static void note_elements_by_index(enum ggml_type type) {
    tensor *whole = CALL(ggml_set_i32)(SHAPED(type, 4, 3, 2), 7), *turned = OP(ggml_transpose, whole);
    CALL(ggml_set_i32_1d)(turned, 5, -3);
    CALL(ggml_set_f32_1d)(whole, 9, 2.5f);
    CALL(ggml_set_i32_nd)(whole, 1, 2, 1, 0, 11);
    CALL(ggml_set_f32_nd)(turned, 1, 2, 1, 0, -8.25f);
    for (int i = 0; i < 24; i++) {
        int64_t at[4];
        CALL(ggml_unravel_index)(turned, i, at, at + 1, at + 2, at + 3);
        note(CALL(ggml_get_i32_nd)(turned, at[0], at[1], at[2], at[3]) + 100 * at[1]);
        note(CALL(ggml_get_f32_1d)(whole, i));
    }
    note(CALL(ggml_fp16_to_fp32)(CALL(ggml_fp32_to_fp16)(0.1f)));
}

// The row functions, on blocks that the C library made.
static void note_rows(enum ggml_type type) {
    const ggml_type_traits_t traits = CALL(ggml_internal_get_type_traits)(type);
    const tensor *weights = RANDOM(type, LENGTH), *input = POSITIVE(LENGTH), *decoded = F(LENGTH);
    float sum, encoded[LENGTH];
    traits.to_float(weights->data, decoded->data, LENGTH);
    note_elements(decoded);
    ORACLE(ggml_internal_get_type_traits)(traits.vec_dot_type).from_float(input->data, encoded, LENGTH);
    traits.vec_dot(LENGTH, &sum, weights->data, encoded);
    note(sum);

    // The C library reads our activations too. Each is within half a step of 2 / 127.
    double exact = 0, bound = 0;
    for (int i = 0; i < LENGTH; i++) {
        exact += ggml_get_f32_1d(decoded, i) * ggml_get_f32_1d(input, i);
        bound += pow(ggml_get_f32_1d(decoded, i) / 127, 2);
    }
    ggml_internal_get_type_traits(traits.vec_dot_type).from_float(input->data, encoded, LENGTH);
    ORACLE(ggml_internal_get_type_traits)(type).vec_dot(LENGTH, &sum, weights->data, encoded);
    CHECK(fabs(sum - exact) < 3 * sqrt(bound));
}

typedef size_t quantizer(const float *, void *, int, int, int64_t *);

static double squared_error(enum ggml_type type, const float *values, const void *blocks) {
    float decoded[LENGTH];
    double sum = 0;
    ORACLE(ggml_internal_get_type_traits)(type).to_float(blocks, decoded, LENGTH);
    for (int i = 0; i < LENGTH; i++) sum += pow(decoded[i] - values[i], 2);
    return sum;
}

// Our search may choose other codes than the C library's, and its error is no larger.
static void test_quantizer(enum ggml_type type, quantizer *ours, quantizer *theirs) {
    begin(false);
    const float *values = R(2 * LENGTH)->data;
    char blocks[2][4 * LENGTH];
    int64_t counts[3][16] = {0};
    const size_t size = ours(values, blocks[0], LENGTH, 256, counts[0]);
    CHECK(size == theirs(values, blocks[1], LENGTH, 256, counts[1]));
    CHECK(squared_error(type, values, blocks[0]) <= 1.001 * squared_error(type, values, blocks[1]));
    // The first release takes the fifth bits for its histogram from the wrong elements.
    const bool is_miscounted = IF_STAGED_CONVOLUTIONS(type == GGML_TYPE_Q5_0 || type == GGML_TYPE_Q5_1 ||) false;
    CHECK(is_miscounted || memcmp(counts[0], counts[1], sizeof counts[0]) == 0);

    CHECK(size == ggml_quantize_chunk(type, values - LENGTH, blocks[1], LENGTH,
                                      IF_FLAT_CHUNKS(LENGTH, counts[2]) UNLESS_FLAT_CHUNKS(2, 256, counts[2], NULL)));
    CHECK(memcmp(blocks[0], blocks[1] + size, size) == 0 && memcmp(counts[0], counts[2], sizeof counts[0]) == 0);
    ggml_free(ctx);
}

#define QUANTIZED(TYPE, name)                 \
    AGREE(2e-3, note_rows(GGML_TYPE_##TYPE)); \
    test_quantizer(GGML_TYPE_##TYPE, name, ORACLE(name))

int main(void) {
    AGREE(0, note_names());
    EACH(enum ggml_type, type, GGML_TYPE_I8, GGML_TYPE_I16, GGML_TYPE_I32, GGML_TYPE_F32)
        AGREE(0, note_elements_by_index(type));
    AGREE(SUMMED, note_rows(GGML_TYPE_F16));
    QUANTIZED(Q4_0, ggml_quantize_q4_0);
    QUANTIZED(Q4_1, ggml_quantize_q4_1);
    QUANTIZED(Q5_0, ggml_quantize_q5_0);
    QUANTIZED(Q5_1, ggml_quantize_q5_1);
    QUANTIZED(Q8_0, ggml_quantize_q8_0);
    QUANTIZED(Q2_K, ggml_quantize_q2_K);
    QUANTIZED(Q3_K, ggml_quantize_q3_K);
    QUANTIZED(Q4_K, ggml_quantize_q4_K);
    QUANTIZED(Q5_K, ggml_quantize_q5_K);
    QUANTIZED(Q6_K, ggml_quantize_q6_K);
    ggml_numa_init();
    CHECK(ggml_is_numa() == (ORACLE(ggml_numa_init)(), ORACLE(ggml_is_numa)()));
    return conclude();
}
