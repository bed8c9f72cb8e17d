// Quantizing gives the C library's bytes where the rule is fixed, and otherwise an error no higher than its own.

#include "check.h"
#include "ggml-cpu.h"
#include "ggml-quants.h"
#include "oracle.h"
#include "rows.h"

enum { ROW = 2048, ROWS = 8, COUNT = ROW * ROWS };
enum Data { NORMAL, WEIGHTS, UNIFORM, POSITIVE, SPARSE, TERNARY, SMALL, LARGE, ZEROS, TINY, HUGE, DATA_COUNT };
static const char *const DATA_NAMES[] = {"normal", "weights", "uniform", "positive", "sparse", "ternary",
                                         "small",  "large",   "zeros",   "tiny",     "huge"};

static float values[COUNT], decoded[COUNT], importance[ROW];
static _Alignas(8) uint8_t ours[4 * COUNT], theirs[4 * COUNT];
static int failures;

static float draw(enum Data data) {
    switch (data) {
    case NORMAL:
        return row_normal();
    case WEIGHTS:
        return row_weight();
    case UNIFORM:
        return 2 * row_uniform() - 1;
    case POSITIVE:
        return 1 + 0.1f * row_normal();
    case SPARSE:
        return row_bits() % 8 ? 0 : row_normal();
    case TERNARY:
        return 0.25f * ((int)(row_bits() % 3) - 1);
    case SMALL:
        return 1e-4f * row_normal();
    case LARGE:
        return 3000 * row_normal();
    case TINY:
        return 1e-25f * row_normal();
    case HUGE:
        return 1e15f * row_normal();
    default:
        return 0;
    }
}

static bool has_fixed_rule(enum ggml_type type, bool weighted) {
    switch (type) {
    case GGML_TYPE_Q4_0:
    case GGML_TYPE_Q4_1:
    case GGML_TYPE_Q5_0:
    case GGML_TYPE_Q5_1:
        return !weighted;
    case GGML_TYPE_Q8_0:
    case GGML_TYPE_Q2_0:
    case GGML_TYPE_TQ1_0:
    case GGML_TYPE_TQ2_0:
    case GGML_TYPE_MXFP4:
        return true;
    default:
        return !ggml_is_quantized(type);
    }
}

static void expect(bool holds, enum ggml_type type, enum Data data, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s, %s values: %s\n", ggml_type_name(type), DATA_NAMES[data], what);
        failures++;
    }
}

static double error_of(enum ggml_type type, const uint8_t *blocks, const float *weights) {
    ORACLE(ggml_get_type_traits)(type)->to_float(blocks, decoded, COUNT);
    return relative_error(values, decoded, COUNT, weights, ROW);
}

static void compare_chunks(enum ggml_type type, enum Data data, const float *weights) {
    const size_t size = ggml_quantize_chunk(type, values, ours, 0, ROWS, ROW, weights);
    if (data == HUGE && !has_fixed_rule(type, weights)) {
        // The C library's scales overflow, or it aborts.
        expect(ggml_validate_row_data(type, ours, size) || type == GGML_TYPE_Q1_0, type, data, "a scale is not finite");
        return;
    }
    CHECK(size == ORACLE(ggml_quantize_chunk)(type, values, theirs, 0, ROWS, ROW, weights));
    if (has_fixed_rule(type, weights)) {
        expect(memcmp(ours, theirs, size) == 0, type, data, "the bytes differ");
        return;
    }
    const double our_error = error_of(type, ours, weights), their_error = error_of(type, theirs, weights);
    char finding[100];
    snprintf(finding, sizeof(finding), "error %.4g against %.4g%s", our_error, their_error,
             weights ? ", weighted" : "");
    // Rounding a scale to a half alone errs by up to 2^-22.
    expect(our_error <= their_error + 0x1p-22, type, data, finding);
}

// The rules for KV caches and activations, which differ from those for weights or have no chunk function.
static void compare_rows(enum Data data) {
    const enum ggml_type types[] = {GGML_TYPE_Q8_1, GGML_TYPE_IQ4_NL, GGML_TYPE_Q8_K};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const enum ggml_type type = types[i];
        memset(theirs, 0, sizeof(theirs));
        ggml_get_type_traits_cpu(type)->from_float(values, ours, COUNT);
        if (type == GGML_TYPE_Q8_K) {
            ORACLE(quantize_row_q8_K_ref)(values, (block_q8_K *)theirs, COUNT);
        } else {
            ORACLE(ggml_get_type_traits)(type)->from_float_ref(values, theirs, COUNT);
        }
        if (type != GGML_TYPE_IQ4_NL) {
            expect(memcmp(ours, theirs, ggml_row_size(type, COUNT)) == 0, type, data, "the row's bytes differ");
        } else if (data < ZEROS) {
            // The scale is a quotient of sums, whose last bit depends on how the compiler fused them.
            for (int block = 0; block < COUNT / QK4_NL; block++) {
                const block_iq4_nl *a = (block_iq4_nl *)ours + block, *b = (block_iq4_nl *)theirs + block;
                const bool same = b->d == 0 ? a->d == 0 : abs(a->d - b->d) <= 1 && !memcmp(a->qs, b->qs, sizeof(a->qs));
                expect(same, type, data, "a block of the row differs");
            }
        }
    }
}

int main(void) {
    for (int i = 0; i < ROW; i++) {
        importance[i] = expf(row_normal());
    }
    for (enum Data data = 0; data < DATA_COUNT; data++) {
        for (int i = 0; i < COUNT; i++) {
            values[i] = draw(data);
        }
        FOR_EACH_TYPE(type) {
            if (ggml_get_type_traits(type)->to_float || type == GGML_TYPE_F32) {
                compare_chunks(type, data, importance);
                if (!ggml_quantize_requires_imatrix(type)) {
                    compare_chunks(type, data, NULL);
                }
            }
        }
        compare_rows(data);
    }
    return failures > 0;
}
