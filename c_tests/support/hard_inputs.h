// Operands on which a coarse scale or a narrow float shows. Each kind gives one weight, and one value of a token.
#pragma once

#include "products.h"

typedef struct {
    const char *name;
    float (*weight)(int column);
    float (*input)(int column, int token);
    // Token t is then multiplied by a power of two in this range, and the weights by this one.
    int token_exponents[2];
    int weight_exponent;
    // Only types with the exponents of a float can hold the weights.
    bool needs_wide_type;
} hard_kind;

// The columns that stand out.
static bool is_marked(int column) { return column % 256 == 37; }

// From a hundredth to a hundred, evenly on a log scale.
static float channel_size(int column) { return exp2f((float)(column * 2654435761u >> 24) / 19.2f - 6.64f); }

static float plain_weight(int column) { return (void)column, 0.02f * normal(); }
static float weight_with_a_dead_column(int column) { return column == 37 ? 0 : plain_weight(column); }
static float weight_with_large_columns(int column) { return plain_weight(column) * (is_marked(column) ? 100 : 1); }
static float weight_with_outliers(int column) { return plain_weight(column) * (uniform() < 0.01f ? 50 : 1); }
static float weight_against_channels(int column) { return plain_weight(column) / channel_size(column); }
static float positive_weight(int column) { return 0.05f + plain_weight(column); }

static float plain_input(int column, int token) { return (void)column, (void)token, normal(); }
static float input_of_160(int column, int token) { return column == 37 ? 160 : plain_input(column, token); }
static float input_of_30000(int column, int token) { return column == 37 ? 30000 : plain_input(column, token); }
static float input_with_small_columns(int column, int token) {
    return plain_input(column, token) / (is_marked(column) ? 100 : 1);
}
static float input_with_outliers(int column, int token) {
    return plain_input(column, token) * (uniform() < 0.01f ? 100 : 1);
}
static float input_in_channels(int column, int token) { return plain_input(column, token) * channel_size(column); }
// As attention's probabilities: one sink, and many small values that all round the same way. They are scaled up to
// where the C library's f16 scales keep their bits, or its error would be theirs, and the same luck in every row.
static float input_with_a_sink(int column, int token) {
    return column == token ? 1000 : 0.01f * (float)(1 + 9 * token);
}

enum { DEAD_COLUMN_160 = 1, DEAD_COLUMN_30000, SMALL_UNDER_LARGE };

static const hard_kind HARD_KINDS[] = {
    {.name = "plain", plain_weight, plain_input},
    [DEAD_COLUMN_160] = {.name = "160 over zero weights", weight_with_a_dead_column, input_of_160},
    [DEAD_COLUMN_30000] = {.name = "30,000 over zero weights", weight_with_a_dead_column, input_of_30000},
    [SMALL_UNDER_LARGE] = {.name = "small input under large weights",
                           weight_with_large_columns,
                           input_with_small_columns},
    {.name = "columns of large weights", weight_with_large_columns, plain_input},
    {.name = "outliers in both", weight_with_outliers, input_with_outliers},
    {.name = "channels of unlike size", weight_against_channels, input_in_channels},
    {.name = "a sink", positive_weight, input_with_a_sink},
    {.name = "huge tokens", plain_weight, plain_input, .token_exponents = {125, 10}},
    {.name = "tiny tokens", plain_weight, plain_input, .token_exponents = {-135, -10}, .weight_exponent = 12},
    {.name = "weights at the bottom of f16", plain_weight, plain_input, .weight_exponent = -12},
    {.name = "weights at the top of f16", plain_weight, plain_input, .weight_exponent = 19},
    {.name = "huge weights", plain_weight, plain_input, {-130, -10}, 125, .needs_wide_type = true},
    {.name = "tiny weights", plain_weight, plain_input, {125, 30}, -120, .needs_wide_type = true},
};

static inline bool suits(const hard_kind *kind, enum ggml_type type) {
    return !kind->needs_wide_type || type == GGML_TYPE_F32 || type == GGML_TYPE_BF16 || type == GGML_TYPE_MXFP4;
}

// The first token has the range's extreme, and the next few are spread over it, since small batches see only those.
static inline int token_exponent(const hard_kind *kind, int token) {
    return kind->token_exponents[0] + (kind->token_exponents[1] - kind->token_exponents[0]) * (token * 13 % 48) / 47;
}
