// Where an op writes one place several times, the writes take effect in order, on any number of threads.

#include "check.h"
#include "ggml-cpu.h"

#include <string.h>

// A race shows only now and then.
enum { ROUNDS = 200 };

static struct ggml_context *ctx;
static ggml_threadpool_t pool;

// Each element is the number of its row, counted through all planes, modulo what F16 holds exactly.
static struct ggml_tensor *numbered_rows(int len, int rows, int planes) {
    struct ggml_tensor *t = ggml_new_tensor_3d(ctx, GGML_TYPE_F32, len, rows, planes);
    for (int i = 0; i < len * rows * planes; i++) ggml_get_data_f32(t)[i] = (float)(i / len % 2039);
    return t;
}

// `result` lies in `target`, which starts each round as zeros.
static void check_rounds(struct ggml_tensor *result, struct ggml_tensor *target, const struct ggml_tensor *expected) {
    struct ggml_cgraph *graph = ggml_new_graph_custom(ctx, 8, false);
    ggml_build_forward_expand(graph, result);
    for (int round = 0; round < ROUNDS; round++) {
        ggml_set_zero(target);
        struct ggml_cplan plan = ggml_graph_plan(graph, 1 + round % 4, pool);
        CHECK(ggml_graph_compute(graph, &plan) == GGML_STATUS_SUCCESS);
        CHECK(memcmp(target->data, expected->data, ggml_nbytes(target)) == 0);
    }
    ggml_reset(ctx);
}

static void test_set_rows(enum ggml_type type, int len, int rows, int planes, int places) {
    struct ggml_tensor *values = numbered_rows(len, rows, planes), *ids = ggml_new_tensor_1d(ctx, GGML_TYPE_I32, rows);
    struct ggml_tensor *table = ggml_new_tensor_3d(ctx, type, len, places + 1, planes);
    struct ggml_tensor *expected = ggml_set_zero(ggml_dup_tensor(ctx, table));
    for (int row = 0; row < rows; row++) {
        const int place = rand() % places;
        ggml_set_i32_1d(ids, row, place);
        for (int i = 0; i < len * planes; i++) {
            ggml_set_f32_nd(expected, i % len, place, i / len, 0, ggml_get_f32_nd(values, 0, row, i / len, 0));
        }
    }
    check_rounds(ggml_set_rows(ctx, table, values, ids), table, expected);
}

// Each row starts `step` elements after the one before, as the windows of a signal do.
static void test_overlapping_rows(enum ggml_op op, int step) {
    enum { LEN = 4096, ROWS = 64 };
    struct ggml_tensor *values = numbered_rows(LEN, ROWS, 1),
                       *target = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, LEN * ROWS);
    struct ggml_tensor *expected = ggml_set_zero(ggml_dup_tensor(ctx, target));
    for (int i = 0; i < LEN * ROWS; i++) {
        float *element = ggml_get_data_f32(expected) + i / LEN * step + i % LEN;
        *element = (op == GGML_OP_ACC ? *element : 0) + (float)(i / LEN);
    }
    const size_t stride = step * sizeof(float);
    struct ggml_tensor *result = op == GGML_OP_CPY
                                     ? ggml_cpy(ctx, values, ggml_view_2d(ctx, target, LEN, ROWS, stride, 0))
                                 : op == GGML_OP_SET ? ggml_set_inplace(ctx, target, values, stride, 0, 0, 0)
                                                     : ggml_acc_inplace(ctx, target, values, stride, 0, 0, 0);
    check_rounds(result, target, expected);
}

int main(void) {
    ctx = ggml_init((struct ggml_init_params){16 << 20, NULL, false});
    struct ggml_threadpool_params params = ggml_threadpool_params_default(4);
    pool = ggml_threadpool_new(&params);
    test_set_rows(GGML_TYPE_F32, 4096, 64, 1, 1);
    test_set_rows(GGML_TYPE_F16, 4096, 64, 1, 7);
    test_set_rows(GGML_TYPE_F32, 512, 100, 3, 60);
    test_set_rows(GGML_TYPE_F16, 1, 50000, 1, 9000);
    const enum ggml_op ops[] = {GGML_OP_CPY, GGML_OP_SET, GGML_OP_ACC};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        test_overlapping_rows(ops[i], 0);
        test_overlapping_rows(ops[i], 100);
    }
    ggml_threadpool_free(pool);
    ggml_free(ctx);
    return 0;
}
