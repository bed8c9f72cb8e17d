// Rows of floats to quantize, and ways to measure the result.
#pragma once

#include "ggml.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#define FOR_EACH_TYPE(type) for (enum ggml_type type = 0; type < GGML_TYPE_COUNT; type++)

static inline uint32_t row_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 32;
}

// Strictly between 0 and 1.
static inline float row_uniform(void) { return ((row_bits() >> 9) + 0.5f) / (1 << 23); }

static inline float row_normal(void) {
    const float radius = sqrtf(-2 * logf(row_uniform()));
    return radius * cosf(6.2831853f * row_uniform());
}

// Heavy-tailed and stored as bfloat16, as trained weights are. So few bits make many ties in rounding.
static inline float row_weight(void) {
    const float spread = 0.02f * expf(0.5f * row_normal());
    return ggml_bf16_to_fp32(ggml_fp32_to_bf16(spread * row_normal()));
}

// The squared error as a share of the squared values. `importance` is NULL or one row.
static inline double relative_error(const float *exact, const float *rounded, int count, const float *importance,
                                    int row) {
    double error = 0, total = 0;
    for (int i = 0; i < count; i++) {
        const double weight = importance ? importance[i % row] : 1, difference = (double)exact[i] - rounded[i];
        error += weight * difference * difference;
        total += weight * exact[i] * exact[i];
    }
    return total > 0 ? error / total : error;
}

// Whether the bits match. Which NaN an operation gives is up to the compiler.
static inline bool same_floats(const float *a, const float *b, int count) {
    for (int i = 0; i < count; i++) {
        if (memcmp(&a[i], &b[i], sizeof(float)) != 0 && !(isnan(a[i]) && isnan(b[i]))) {
            return false;
        }
    }
    return true;
}

// Whether ggml_quantize_chunk takes the type and stores blocks.
static inline bool is_weight_format(enum ggml_type type) {
    return ggml_is_quantized(type) && ggml_get_type_traits(type)->to_float;
}
