// Type traits, decoding, validation and float conversions match the C library's.

#include "check.h"
#include "ggml-cpu.h"
#include "ggml-quants.h"
#include "oracle.h"
#include "rows.h"

#define SAME(function, ...) CHECK(function(__VA_ARGS__) == ORACLE(function)(__VA_ARGS__))

enum { COUNT = 1 << 18 };
static float ours[COUNT], theirs[COUNT], values[COUNT];
static _Alignas(8) uint8_t bytes[4 * COUNT + 1], other[4 * COUNT + 1];

static void randomize(size_t size) {
    for (size_t i = 0; i < size; i++) {
        bytes[i] = row_bits();
    }
}

static void traits(enum ggml_type type) {
    const struct ggml_type_traits *a = ggml_get_type_traits(type), *b = ORACLE(ggml_get_type_traits)(type);
    CHECK(strcmp(a->type_name, b->type_name) == 0 && strcmp(ggml_type_name(type), b->type_name) == 0);
    CHECK(a->blck_size == b->blck_size && a->blck_size_interleave == b->blck_size_interleave);
    CHECK(a->type_size == b->type_size && a->is_quantized == b->is_quantized);
    CHECK(!a->to_float == !b->to_float && !a->from_float_ref == !b->from_float_ref);
    SAME(ggml_blck_size, type);
    SAME(ggml_type_size, type);
    SAME(ggml_is_quantized, type);
    SAME(ggml_quantize_requires_imatrix, type);
    if (a->blck_size > 0) {
        SAME(ggml_row_size, type, 0);
        SAME(ggml_row_size, type, 768);
    }
    const struct ggml_type_traits_cpu *c = ggml_get_type_traits_cpu(type), *d = ORACLE(ggml_get_type_traits_cpu)(type);
    CHECK(!c->from_float == !d->from_float && !c->vec_dot == !d->vec_dot);
    CHECK(c->vec_dot_type == d->vec_dot_type && (c->nrows == 0) == (d->nrows == 0));
}

// Enough random blocks to meet every point of every codebook. Ours also reads them at an odd address.
static void decoding(enum ggml_type type, ggml_to_float_t our_decoder, ggml_to_float_t their_decoder) {
    const size_t size = ggml_row_size(type, COUNT);
    randomize(size);
    their_decoder(bytes, theirs, COUNT);
    for (int offset = 0; offset < 2; offset++) {
        our_decoder(memcpy(other + offset, bytes, size), ours, COUNT);
        CHECK(same_floats(ours, theirs, COUNT));
    }
}

static void dot_products(enum ggml_type type) {
    const struct ggml_type_traits_cpu *cpu = ggml_get_type_traits_cpu(type);
    const int count = 768 + ggml_blck_size(type);
    for (int i = 0; i < count; i++) {
        values[i] = row_normal();
        ours[i] = 1;
    }
    ggml_quantize_chunk(type, values, bytes, 0, 1, count, ours);
    ggml_get_type_traits_cpu(cpu->vec_dot_type)->from_float(values, other, count);
    float a, b;
    cpu->vec_dot(count, &a, 0, bytes, 0, other, 0, 1);
    ORACLE(ggml_get_type_traits_cpu)(type)->vec_dot(count, &b, 0, bytes, 0, other, 0, 1);
    // Q8_1 rounds its sum to a half, and only the C library uses it.
    CHECK(b > count / 4 && fabsf(a - b) <= (cpu->vec_dot_type == GGML_TYPE_Q8_1 ? 1e-3f : 1e-5f) * b);
}

// The C library reports each refusal on stderr, so there are few: each byte of one block in turn is the bad one.
static void validation(enum ggml_type type) {
    const size_t block = ggml_type_size(type), size = 3 * block;
    memset(bytes, 0, size);
    SAME(ggml_validate_row_data, type, bytes, size);
    SAME(ggml_validate_row_data, type, bytes, size - 1);
    for (size_t i = 2 * block; i < size; i++) {
        memset(bytes, 0, size);
        memset(bytes + i, 0xff, size - i < 4 ? size - i : 4);
        SAME(ggml_validate_row_data, type, bytes, size);
    }
    memset(bytes, 0xff, size);
    SAME(ggml_validate_row_data, type, bytes, size);
}

static void conversions(void) {
    // Every half, the ties between halves and between bfloat16 values, and arbitrary bits.
    for (uint32_t i = 0; i < COUNT; i++) {
        const float half = ORACLE(ggml_fp16_to_fp32)(i), ours = ggml_fp16_to_fp32(i);
        CHECK(same_floats(&half, &ours, 1));
        const uint32_t bits = i >> 16 == 2 ? i << 16 | 0x8000 : row_bits();
        memcpy(&values[i], &bits, sizeof(bits));
        if (i >> 16 < 2) {
            values[i] = i >> 16 ? (half + ggml_fp16_to_fp32(i + 1)) / 2 : half;
        }
    }
    ggml_fp16_t *halves = (ggml_fp16_t *)bytes;
    ggml_bf16_t *brains = (ggml_bf16_t *)other;
    for (int cpu = 0; cpu < 2; cpu++) {
        (cpu ? ggml_cpu_fp32_to_fp16 : ggml_fp32_to_fp16_row)(values, halves, COUNT);
        (cpu ? ggml_cpu_fp32_to_bf16 : ggml_fp32_to_bf16_row)(values, brains, COUNT);
        (cpu ? ggml_cpu_fp16_to_fp32 : ggml_fp16_to_fp32_row)(halves, ours, COUNT);
        (cpu ? ggml_cpu_bf16_to_fp32 : ggml_bf16_to_fp32_row)(brains, theirs, COUNT);
        ggml_fp16_t (*to_half)(float) = ORACLE(ggml_fp32_to_fp16);
        ggml_bf16_t (*to_brain)(float) = ORACLE(ggml_fp32_to_bf16);
        for (int i = 0; i < COUNT; i++) {
            CHECK(isnan(values[i]) || (halves[i] == to_half(values[i]) && halves[i] == ggml_fp32_to_fp16(values[i])));
            CHECK(brains[i].bits == to_brain(values[i]).bits && brains[i].bits == ggml_fp32_to_bf16(values[i]).bits);
            const float half = ggml_fp16_to_fp32(halves[i]), brain = ggml_bf16_to_fp32(brains[i]);
            CHECK(same_floats(&ours[i], &half, 1) && same_floats(&theirs[i], &brain, 1));
            CHECK(!isnan(half) == !isnan(values[i]));
        }
    }
}

static void decode_q8_K(const void *x, float *y, int64_t k) { dequantize_row_q8_K(x, y, k); }
static void oracle_decode_q8_K(const void *x, float *y, int64_t k) { ORACLE(dequantize_row_q8_K)(x, y, k); }

int main(void) {
    ORACLE(ggml_cpu_init)();
    FOR_EACH_TYPE(type) {
        printf("%s\n", ggml_type_name(type));
        traits(type);
        if (ggml_get_type_traits(type)->to_float) {
            decoding(type, ggml_get_type_traits(type)->to_float, ORACLE(ggml_get_type_traits)(type)->to_float);
        }
        if (ggml_get_type_traits_cpu(type)->vec_dot) {
            dot_products(type);
        }
        // The C library refuses all Q8_1, and reads F64 as floats.
        if (ggml_type_size(type) > 0 && type != GGML_TYPE_Q8_1 && type != GGML_TYPE_F64) {
            validation(type);
        }
    }
    decoding(GGML_TYPE_Q8_K, decode_q8_K, oracle_decode_q8_K);
    for (enum ggml_ftype ftype = GGML_FTYPE_ALL_F32; ftype <= GGML_FTYPE_MOSTLY_Q2_0; ftype++) {
        if (ftype < GGML_FTYPE_MOSTLY_Q4_1_SOME_F16 || ftype >= GGML_FTYPE_MOSTLY_Q8_0) {
            SAME(ggml_ftype_to_ggml_type, ftype);
        }
    }
    conversions();
    return 0;
}
