// A tensor's elements, found from its strides and decoded by the C library. None of our code takes part.
#pragma once

#include "ggml.h"
#include "oracle.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

using tensor = ggml_tensor;
using Shape = std::array<int64_t, 4>;
using Bytes = std::vector<char>;
using Values = std::vector<float>;

constexpr ggml_type F32 = GGML_TYPE_F32, F16 = GGML_TYPE_F16, BF16 = GGML_TYPE_BF16;
constexpr ggml_type I32 = GGML_TYPE_I32, I64 = GGML_TYPE_I64;

inline Shape shape_of(const tensor *t) { return {t->ne[0], t->ne[1], t->ne[2], t->ne[3]}; }
inline int64_t count_of(Shape shape) { return shape[0] * shape[1] * shape[2] * shape[3]; }
inline bool is_integer(ggml_type type) { return type == I32 || type == I64; }

template <typename Visit> void for_each_block(const tensor *t, Visit visit) {
    const int64_t blocks = t->ne[0] / ggml_blck_size(t->type);
    for (int64_t row = 0; row < t->ne[1] * t->ne[2] * t->ne[3]; row++) {
        const int64_t i1 = row % t->ne[1], i2 = row / t->ne[1] % t->ne[2], i3 = row / t->ne[1] / t->ne[2];
        for (int64_t i0 = 0; i0 < blocks; i0++) {
            visit(static_cast<char *>(t->data) + i0 * t->nb[0] + i1 * t->nb[1] + i2 * t->nb[2] + i3 * t->nb[3]);
        }
    }
}

inline Bytes packed(const tensor *t) {
    const size_t size = ggml_type_size(t->type);
    Bytes bytes(ggml_row_size(t->type, ggml_nelements(t)));
    char *next = bytes.data();
    for_each_block(t, [&](const char *block) { next = std::copy_n(block, size, next); });
    return bytes;
}

inline Values values_of(const tensor *t) {
    const Bytes bytes = packed(t);
    Values values(ggml_nelements(t));
    if (t->type == F32) {
        std::copy_n(reinterpret_cast<const float *>(bytes.data()), values.size(), values.begin());
    } else if (t->type == I32) {
        std::copy_n(reinterpret_cast<const int32_t *>(bytes.data()), values.size(), values.begin());
    } else if (t->type == I64) {
        std::copy_n(reinterpret_cast<const int64_t *>(bytes.data()), values.size(), values.begin());
    } else {
        ORACLE(ggml_get_type_traits)(t->type)->to_float(bytes.data(), values.data(), values.size());
    }
    return values;
}

inline float largest_finite(const Values &values) {
    float largest = 0;
    for (const float value : values) {
        largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
    }
    return largest;
}
