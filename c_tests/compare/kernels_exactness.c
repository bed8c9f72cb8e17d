// The exactness limit for one product: each token's error against f64 is at most 1.25 times the C library's, or under
// a thousandth. A huge or tiny token is also held to the C library's error on the same token at an ordinary size.
//
// RGGML_TEST_SLICE=N runs every Nth pair of a type and a kind of input, for an emulator.
#include "hard_inputs.h"

#define FACTOR 1.25
#define NEGLIGIBLE 0.001

// Over this many rows, chance moves an error by a few percent.
enum { ROWS = 128, TOKENS = 48, MAX_TOKENS = 64, MAX_DEPTH = 2048 };

static float values[ROWS * MAX_DEPTH], input[MAX_TOKENS * MAX_DEPTH], found[MAX_TOKENS * ROWS];
static double exact[MAX_TOKENS * ROWS], limits[MAX_TOKENS];
static int failures, cases;

// Of `found` times 2^exponent, as a relative L2 norm. It is infinite if a result is not finite.
static double error_of(int token, int rows, int exponent) {
    double errors = 0, squares = 0;
    for (int i = token * rows; i < (token + 1) * rows; i++) {
        const double error = ldexp(found[i], exponent) - exact[i];
        errors += error * error;
        squares += exact[i] * exact[i];
    }
    return errors == 0 ? 0 : isfinite(errors) ? sqrt(errors / squares) : INFINITY;
}

static void multiply_in_f64(const struct ggml_tensor *weights, int tokens) {
    const int depth = (int)weights->ne[0], rows = (int)weights->ne[1];
    if (weights->type != GGML_TYPE_F32) {
        ggml_get_type_traits(weights->type)->to_float(weights->data, values, depth * rows);
    }
    for (int i = 0; i < tokens * rows; i++) {
        double sum = 0;
        for (int column = 0; column < depth; column++) {
            sum += (double)values[i % rows * depth + column] * input[i / rows * depth + column];
        }
        exact[i] = sum;
    }
}

static void find_limits(const hard_kind *kind, struct ggml_tensor *weights, int tokens) {
    const int depth = (int)weights->ne[0], rows = (int)weights->ne[1];
    multiply(weights, input, tokens, 0, found);
    for (int token = 0; token < tokens; token++) {
        limits[token] = error_of(token, rows, 0);
    }
    if (kind->token_exponents[0] != 0) {
        // Beside extreme weights a token of about 1 would overflow or vanish.
        const int usual = kind->needs_wide_type ? -kind->weight_exponent / 12 : 0;
        for (int i = 0; i < tokens * depth; i++) {
            values[i] = ldexpf(input[i], usual - token_exponent(kind, i / depth));
        }
        multiply(weights, values, tokens, 0, found);
        for (int token = 0; token < tokens; token++) {
            limits[token] = fmin(limits[token], error_of(token, rows, token_exponent(kind, token) - usual));
        }
    }
    for (int token = 0; token < tokens; token++) {
        CHECK(isfinite(limits[token]));
        limits[token] = fmax(FACTOR * limits[token], NEGLIGIBLE);
    }
}

static void check(enum ggml_type type, const hard_kind *kind, int rows, int depth, int tokens) {
    for (int i = 0; i < rows * depth; i++) {
        values[i] = ldexpf(kind->weight(i % depth), kind->weight_exponent);
    }
    for (int i = 0; i < tokens * depth; i++) {
        input[i] = ldexpf(kind->input(i % depth, i / depth), token_exponent(kind, i / depth));
    }
    struct ggml_context *ctx = new_context();
    struct ggml_tensor *weights = ggml_new_tensor_2d(ctx, type, depth, rows);
    fill_weights(weights, values);
    multiply_in_f64(weights, tokens);
    find_limits(kind, weights, tokens);

    const int batches[] = {1, 2, 3, 4, 5, 8, tokens};
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        multiply(weights, input, batches[i], 2, found);
        for (int token = 0; token < batches[i]; token++) {
            const double error = error_of(token, rows, 0);
            if (error > limits[token]) {
                fprintf(stderr, "%s, %s, token %d of %d: the error is %.3g, and the limit %.3g\n", ggml_type_name(type),
                        kind->name, token, batches[i], error, limits[token]);
                failures++;
                break;
            }
        }
    }
    cases++;
    ggml_free(ctx);
}

static int depth_for(enum ggml_type type) {
    // For these the C library also rounds each block's sum to f16, and that can cancel a part of its other error by
    // luck. All rows share the luck of a column, so it takes more large columns to even it out, and not more rows.
    if (type == GGML_TYPE_Q4_1 || type == GGML_TYPE_Q5_1) {
        return MAX_DEPTH;
    }
    // Where the type allows it, a row ends part way through 256 values.
    return ggml_blck_size(type) == 256 ? 512 : 384;
}

int main(void) {
    check(GGML_TYPE_Q4_0, &HARD_KINDS[DEAD_COLUMN_160], 64, 512, 64);
    check(GGML_TYPE_F16, &HARD_KINDS[DEAD_COLUMN_30000], 64, 512, 64);
    check(GGML_TYPE_BF16, &HARD_KINDS[DEAD_COLUMN_30000], 64, 512, 64);
    check(GGML_TYPE_Q4_0, &HARD_KINDS[SMALL_UNDER_LARGE], 64, 2048, 64);
    check(GGML_TYPE_IQ4_NL, &HARD_KINDS[SMALL_UNDER_LARGE], 64, 2048, 64);
    check(GGML_TYPE_Q4_K, &HARD_KINDS[SMALL_UNDER_LARGE], 64, 2048, 64);

    const int slice = getenv("RGGML_TEST_SLICE") ? atoi(getenv("RGGML_TEST_SLICE")) : 1;
    for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        for (int kind = 0; is_weight_type(type) && kind < (int)COUNT_OF(HARD_KINDS); kind++) {
            if (suits(&HARD_KINDS[kind], type) && (type + kind) % slice == 0) {
                random_state = 100 * type + kind;
                check(type, &HARD_KINDS[kind], ROWS, depth_for(type), TOKENS);
            }
        }
    }
    printf("%d cases, %d batches over the limit\n", cases, failures);
    return failures > 0;
}
