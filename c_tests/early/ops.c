// The ops that this generation describes in its own way, against their formulas, and gradients against differences.

#include "early.h"

static float at(const tensor *t, int i0, int i1, int i2) {
    return ggml_get_f32_1d(t, (int)(i0 + t->ne[0] * (i1 + t->ne[1] * i2)));
}

#define NEAR(found, expected) CHECK(fabs((found) - (expected)) < 1e-4)

static void test_functions(void) {
    begin(false);
    tensor *a = R(9), *b = R(9), *c = R(9);
    tensor *results[] = {
        ggml_abs(ctx, a),
        ggml_sgn(ctx, a),
        ggml_neg(ctx, a),
        ggml_step(ctx, a),
        ggml_relu(ctx, a),
        ggml_gelu(ctx, a),
        ggml_gelu_quick(ctx, a),
        ggml_silu(ctx, a),
        ggml_map_unary_f32(ctx, a, twice),
        ggml_map_binary_f32(ctx, a, b, difference),
        ggml_map_custom1_f32(ctx, a, twice_whole),
        ggml_map_custom2_f32(ctx, a, b, difference_whole),
        ggml_map_custom3_f32(ctx, a, b, c, less_twice),
        ggml_map_custom1_inplace_f32(ctx, ggml_dup(ctx, a), twice_whole),
        ggml_map_custom2_inplace_f32(ctx, ggml_dup(ctx, a), b, difference_whole),
        ggml_map_custom3_inplace_f32(ctx, ggml_dup(ctx, a), b, c, less_twice),
    };
    for (size_t op = 0; op < COUNT_OF(results); op++) {
        computed(results[op]);
        CHECK(op >= 8 || results[op]->op == GGML_OP_ABS + op);
        CHECK((results[op]->data == results[op]->src0->data) == (op >= 13));
        for (int i = 0; i < 9; i++) {
            const double x = at(a, i, 0, 0), less = x - at(b, i, 0, 0), least = less - 2 * at(c, i, 0, 0);
            const double gelu = x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
            const double expected[] = {fabs(x),
                                       copysign(1, x),
                                       -x,
                                       x > 0,
                                       fmax(x, 0),
                                       gelu,
                                       x / (1 + exp(-1.702 * x)),
                                       x / (1 + exp(-x)),
                                       2 * x,
                                       less,
                                       2 * x,
                                       less,
                                       least,
                                       2 * x,
                                       less,
                                       least};
            NEAR(at(results[op], i, 0, 0), expected[op]);
        }
    }
    CHECK(strcmp(ggml_op_name(results[12]->op), "MAP_CUSTOM3") == 0 && results[12]->opt[1] == c);
}

// In small numbers the epsilons show.
static void test_norms(void) {
    begin(false);
    tensor *a = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 2);
    memcpy(a->data, (float[]){1e-3f, -1e-3f}, 8);
    NEAR(at(computed(ggml_norm(ctx, a)), 0, 0, 0), 1e-3 / sqrt(1e-6 + 1e-5));
    NEAR(at(computed(ggml_rms_norm(ctx, a)), 0, 0, 0), 1e-3 / sqrt(1e-6 + 1e-6));
}

static void test_rope(int mode) {
    enum { LEN = 16, TOKENS = 9, PAST = 4, CONTEXT = 8 };
    begin(false);
    const int dims = mode & 4 ? LEN / 2 : LEN;
    tensor *a = R(LEN, 3, TOKENS), *turned = computed(ggml_rope(ctx, a, PAST, dims, mode, CONTEXT));
    for (int token = 0; token < TOKENS; token++) {
        const int position = mode & 1 ? (token < PAST ? 0 : token) : PAST + token;
        for (int pair = 0; pair < LEN / 2; pair++) {
            const int block = pair / (dims / 2), within = pair % (dims / 2);
            const int first = mode < 2 ? 2 * pair : block * dims + within, second = first + (mode < 2 ? 1 : dims / 2);
            const double limited = fmin(position, CONTEXT - 2);
            const double turns = !(mode & 4) ? position : block ? position - limited : limited;
            const double angle = turns * pow(1e4, -2.0 * within / dims);
            const double x = at(a, first, 2, token), y = at(a, second, 2, token);
            NEAR(at(turned, first, 2, token), x * cos(angle) - y * sin(angle));
            NEAR(at(turned, second, 2, token), x * sin(angle) + y * cos(angle));
        }
    }
}

static void test_alibi(void) {
    begin(false);
    tensor *biases = computed(ggml_alibi(ctx, ggml_set_f32(R(7, 2, 6), 1), 5, 6, 8));
    const double slopes[] = {1 / 4., 1 / 16., 1 / 64., 1 / 256., 1 / 2., 1 / 8.};
    for (int head = 0; head < 6; head++) {
        for (int column = 0; column < 7; column++) NEAR(at(biases, column, 1, head), 1 + (column - 6) * slopes[head]);
    }
}

static void test_signal(int stride, int len) {
    begin(false);
    tensor *kernel = R(3, 5, 20), *input = R(len, 5);
    tensor *output = computed((stride == 1 ? ggml_conv_1d_s1_ph : ggml_conv_1d_s2_ph)(ctx, kernel, input));
    CHECK(output->ne[0] == len / stride && output->ne[1] == 20);
    for (int i = 0; i < ggml_nelements(output); i++) {
        double sum = 0;
        for (int tap = 0; tap < 15; tap++) {
            const int place = i % (len / stride) * stride + tap % 3 - 1;
            if (place >= 0 && place < len) sum += at(kernel, tap, 0, i / (len / stride)) * at(input, place, tap / 3, 0);
        }
        NEAR(at(output, i, 0, 0), sum);
    }
}

static void test_tiles(void) {
    begin(false);
    tensor *kernel = R(3, 2, 4, 5), *input = R(9, 4, 4), *output = computed(ggml_conv_2d_sk_p0(ctx, kernel, input));
    for (int i = 0; i < 30; i++) {
        double sum = 0;
        for (int tap = 0; tap < 24; tap++) {
            const float pixel = at(input, i % 3 * 3 + tap % 3, i / 3 % 2 * 2 + tap / 3 % 2, tap / 6);
            sum += at(kernel, i / 6 * 24 + tap, 0, 0) * pixel;
        }
        NEAR(at(output, i, 0, 0), sum);
    }
}

static void test_loss_is_summed(void) {
    begin(false);
    tensor *loss = ggml_cross_entropy_loss(ctx, ggml_set_f32(R(8, 5), 3), ggml_set_f32(R(8, 5), 0.125f));
    NEAR(at(computed(loss), 0, 0, 0), 5 * log(8));
}

// The three gradients have no gaps between them, whatever their sizes.
static void test_packed_gradients(void) {
    begin(false);
    tensor *operands[] = {param(R(3, 5)), param(R(3, 7)), param(R(7, 3))};
    tensor *output = ggml_flash_attn(ctx, operands[0], operands[1], operands[2], true);
    differentiated(output, false);
    tensor *packed = computed(ggml_flash_attn_back(ctx, operands[0], operands[1], operands[2], output->grad, true));
    for (int slot = 0, next = 0; slot < 3; slot++) {
        const tensor *grad = operands[slot]->grad;
        for (int i = 0; i < ggml_nelements(grad); i++) NEAR(at(packed, next++, 0, 0), at(grad, i, 0, 0));
    }
}

static tensor *x;

static void check_gradient(tensor *output, bool keep) {
    const float step = 1e-2f;
    const tensor *loss = differentiated(output, keep);
    for (int i = 0; i < ggml_nelements(x); i++) {
        const float start = at(x, i, 0, 0);
        double slope = 0;
        EACH(float, sign, 1, -1) {
            ggml_set_f32_1d(x, i, start + sign * step);
            ggml_graph_compute(ctx, &graph);
            slope += sign * at(loss, 0, 0, 0) / (2 * step);
        }
        ggml_set_f32_1d(x, i, start);
        CHECK(fabs(slope - at(x->grad, i, 0, 0)) < 2e-3 * (1 + fabs(slope)));
    }
}

#define GRADIENT(input, ...) \
    for (int keep = 0; keep < 2; keep++) begin(false), x = param(input), check_gradient(__VA_ARGS__, keep)

static void test_gradients(void) {
    GRADIENT(POSITIVE(8, 3), ggml_relu(ctx, ggml_abs(ctx, ggml_neg(ctx, x))));
    GRADIENT(POSITIVE(8, 3), ggml_mul(ctx, ggml_step(ctx, x), ggml_silu(ctx, x)));
    GRADIENT(R(1), ggml_add1(ctx, R(8, 3), x));
    GRADIENT(R(8, 3), ggml_repeat(ctx, ggml_sum_rows(ctx, x), x));
    GRADIENT(R(8, 3), ggml_soft_max(ctx, ggml_diag_mask_inf(ctx, ggml_rms_norm(ctx, x), 2)));
    GRADIENT(R(8, 3),
             ggml_permute(ctx, ggml_view_3d(ctx, ggml_view_1d(ctx, x, 20, 8), 2, 2, 2, 12, 32, 4), 1, 2, 0, 3));
    GRADIENT(R(8, 3), ggml_cross_entropy_loss(ctx, x, fill(R(8, 3), 0, 1)));
    GRADIENT(R(3, 7), ggml_flash_attn(ctx, R(3, 5), x, R(7, 3), true));
    EACH(int, mode, 0, 1, 2, 4) GRADIENT(R(8, 1, 5), ggml_rope(ctx, x, 2, 4, mode, 6));
}

int main(void) {
    test_functions();
    test_norms();
    EACH(int, mode, 0, 1, 2, 3, 4) test_rope(mode);
    test_alibi();
    EACH(int, stride, 1, 2)
        EACH(int, len, 6, 71) test_signal(stride, len);
    test_tiles();
    test_loss_is_summed();
    test_packed_gradients();
    test_gradients();
    ggml_free(ctx);
    return 0;
}
