// Inputs on which the C library's quantizers and validator crash or go wrong.

#include "check.h"
#include "rows.h"

enum { ROW = 256 };
static float values[ROW], decoded[ROW], importance[ROW];
static _Alignas(8) uint8_t blocks[4 * ROW];

static double round_trip(enum ggml_type type) {
    ggml_quantize_chunk(type, values, blocks, 0, 1, ROW, importance);
    ggml_get_type_traits(type)->to_float(blocks, decoded, ROW);
    return relative_error(values, decoded, ROW, NULL, ROW);
}

int main(void) {
    // An expert that no calibration token reached has no importance at all.
    for (int i = 0; i < ROW; i++) {
        values[i] = 2 * row_uniform() - 1;
    }
    FOR_EACH_TYPE(type) {
        CHECK(!is_weight_format(type) || round_trip(type) < 0.5);
    }

    // Below MXFP4's smallest exponent.
    for (int i = 0; i < ROW; i++) {
        values[i] = 0x1p-127f;
    }
    CHECK(round_trip(GGML_TYPE_MXFP4) == 0);

    const double large = 1e300;
    memset(blocks, 0, sizeof(blocks));
    CHECK(ggml_validate_row_data(GGML_TYPE_F64, &large, sizeof(large)));
    CHECK(ggml_validate_row_data(GGML_TYPE_Q8_1, blocks, ggml_type_size(GGML_TYPE_Q8_1)));
    CHECK(!ggml_validate_row_data((enum ggml_type)4, blocks, 4));
    CHECK(strcmp(ggml_type_name(GGML_TYPE_COUNT), "NONE") == 0);
    return 0;
}
