// Quantizing as a converter does it: in chunks, through the traits, and through the functions that backends call.

#include "check.h"
#include "ggml-cpu.h"
#include "ggml-quants.h"
#include "rows.h"

enum { ROW = 512, ROWS = 4, COUNT = ROW * ROWS };
static float values[COUNT], decoded[COUNT], again[COUNT], importance[ROW];
static _Alignas(8) uint8_t whole[4 * COUNT], pieces[4 * COUNT];

static void chunks_fit_together(enum ggml_type type) {
    const size_t row_size = ggml_row_size(type, ROW);
    ggml_quantize_init(type);
    CHECK(ggml_quantize_chunk(type, values, whole, 0, ROWS, ROW, importance) == ROWS * row_size);
    CHECK(ggml_validate_row_data(type, whole, ROWS * row_size));

    memset(pieces, 0x55, sizeof(pieces));
    CHECK(ggml_quantize_chunk(type, values, pieces, ROW, ROWS - 1, ROW, importance) == (ROWS - 1) * row_size);
    CHECK(pieces[row_size - 1] == 0x55 && pieces[ROWS * row_size] == 0x55);
    CHECK(ggml_quantize_chunk(type, values, pieces, 0, 1, ROW, importance) == row_size);
    CHECK(memcmp(whole, pieces, ROWS * row_size) == 0);

    // Each bit should about quarter the error. The ternary formats are not meant for such values.
    ggml_get_type_traits(type)->to_float(whole, decoded, COUNT);
    const double bits = 8.0 * row_size / ROW;
    CHECK(relative_error(values, decoded, COUNT, NULL, ROW) < fmin(0.5, 8 * pow(4, -bits)));
}

static void private_functions_agree_with_the_traits(void) {
    quantize_row_q4_0_ref(values, (block_q4_0 *)whole, COUNT);
    CHECK(quantize_q4_0(values, pieces, ROWS, ROW, NULL) == ggml_row_size(GGML_TYPE_Q4_0, COUNT));
    CHECK(memcmp(whole, pieces, ggml_row_size(GGML_TYPE_Q4_0, COUNT)) == 0);
    dequantize_row_q4_0((block_q4_0 *)whole, decoded, COUNT);
    ggml_get_type_traits(GGML_TYPE_Q4_0)->to_float(whole, again, COUNT);
    CHECK(same_floats(decoded, again, COUNT));
}

static void floats_become_integers(void) {
    const float floats[] = {-2.9f, -0.5f, 0.99f, 7, 1e9f};
    int32_t integers[5];
    ggml_cpu_fp32_to_i32(floats, integers, 5);
    CHECK(memcmp(integers, (int32_t[]){-2, 0, 0, 7, 1000000000}, sizeof(integers)) == 0);
}

int main(void) {
    for (int i = 0; i < COUNT; i++) {
        values[i] = 2 * row_uniform() - 1;
        importance[i % ROW] = 1 + row_uniform();
    }
    FOR_EACH_TYPE(type) {
        if (is_weight_format(type)) {
            chunks_fit_together(type);
        }
    }
    ggml_quantize_free();
    private_functions_agree_with_the_traits();
    floats_become_integers();
    CHECK(!ggml_validate_row_data(GGML_TYPE_COUNT, whole, 4));
    return 0;
}
