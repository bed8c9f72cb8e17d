// A backend keeps its plan of the last graph. Whatever a caller changes between two runs, the second writes the same bytes
// as it does on a new backend, and skips the same writes.

#include "check.h"
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "ggml-impl.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 64, ROOM = 1 << 16 };

static struct {
    struct ggml_context *ctx, *lasting;
    ggml_backend_buffer_t results, inputs;
    struct ggml_cgraph *graph;
    // How many of its nodes are computed, as a scheduler's split would have them. With 0, the graph itself is.
    int part;
    bool is_plain;
    struct ggml_tensor *x, *scale, *other_scale, *weights, *norm, *scaled, *product, *sum, *last, *later, *alias;
} g;

static void build(void) {
    const struct ggml_init_params params = {1 << 20, NULL, true};
    struct ggml_context *ctx = g.ctx = ggml_init(params);
    g.lasting = ggml_init(params);
    g.x = ggml_new_tensor_2d(g.lasting, GGML_TYPE_F32, WIDTH, 2);
    g.scale = ggml_new_tensor_1d(g.lasting, GGML_TYPE_F32, WIDTH);
    g.other_scale = ggml_new_tensor_1d(g.lasting, GGML_TYPE_F32, WIDTH);
    g.weights = ggml_new_tensor_2d(g.lasting, GGML_TYPE_F32, WIDTH, WIDTH);
    g.norm = ggml_rms_norm(ctx, g.x, 1e-5f);
    g.scaled = ggml_mul(ctx, g.norm, g.scale);
    g.product = ggml_mul_mat(ctx, g.weights, g.scaled);
    g.sum = ggml_add(ctx, g.product, g.x);
    g.last = ggml_neg(ctx, ggml_abs(ctx, g.sum));
    g.later = ggml_sqr(ctx, g.norm);
    g.alias = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 1);
    g.graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(g.graph, g.last);
    g.part = ggml_graph_n_nodes(g.graph);
    g.is_plain = false;

    g.inputs = ggml_backend_alloc_ctx_tensors_from_buft(g.lasting, ggml_backend_cpu_buffer_type());
    float *values = ggml_backend_buffer_get_base(g.inputs);
    for (size_t i = 0; i < ggml_backend_buffer_get_size(g.inputs) / sizeof(float); i++) {
        // Each is also two finite halves.
        values[i] = roundf(sinf((float)i) * 64) / 64;
    }
    // The results count as the allocator's, so writes may be skipped, but no two share memory.
    g.results = ggml_backend_alloc_ctx_tensors_from_buft(ctx, ggml_backend_cpu_buffer_type());
    ggml_backend_buffer_set_usage(g.results, GGML_BACKEND_BUFFER_USAGE_COMPUTE);
    CHECK(ggml_backend_buffer_get_size(g.results) <= ROOM);
}

static void destroy(void) {
    ggml_backend_buffer_free(g.results);
    ggml_backend_buffer_free(g.inputs);
    ggml_free(g.ctx);
    ggml_free(g.lasting);
}

struct outcome {
    enum ggml_status status;
    char bytes[ROOM];
};

static void compute(ggml_backend_t cpu, struct outcome *outcome) {
    struct ggml_cgraph part = ggml_graph_view(g.graph, 0, g.part);
    memset(outcome, 0, sizeof *outcome);
    ggml_backend_buffer_clear(g.results, 0x7b);
    ggml_backend_cpu_set_use_ref(cpu, g.is_plain);
    outcome->status = ggml_backend_graph_compute(cpu, g.part ? &part : g.graph);
    memcpy(outcome->bytes, ggml_backend_buffer_get_base(g.results), ggml_backend_buffer_get_size(g.results));
}

static void move_an_input(void) { g.scale->data = g.other_scale->data; }
static void move_a_result(void) { g.last->data = g.later->data; }
static void take_its_memory(void) { g.sum->data = NULL; }
static void change_a_type(void) { g.weights->type = GGML_TYPE_F16, g.weights->nb[0] = 2; }
static void change_a_stride(void) { g.weights->nb[1] = 0; }
static void shorten_an_input(void) { g.scale->ne[0] = 1; }
static void empty_a_result(void) { g.last->ne[1] = 0; }
static void change_a_parameter(void) { ggml_set_op_params_f32(g.norm, 0, 0.5f); }
static void change_an_op(void) { g.scaled->op = GGML_OP_ADD; }
static void change_an_operand(void) { g.scaled->src[1] = g.other_scale; }
static void mark_an_output(void) { ggml_set_output(g.norm); }
static void skip_a_node(void) { g.last->flags &= ~GGML_TENSOR_FLAG_COMPUTE; }
static void take_the_buffer(void) { ggml_backend_buffer_set_usage(g.results, GGML_BACKEND_BUFFER_USAGE_ANY); }
static void read_in_a_later_part(void) { ggml_build_forward_expand(g.graph, g.later); }
static void view_from_an_input(void) { g.x->view_src = g.product; }
static void stop_sooner(void) { g.part -= 2; }
static void use_plain_kernels(void) { g.is_plain = true; }

static void add_a_leaf_that_views(void) {
    g.alias->view_src = g.norm;
    ggml_build_forward_expand(g.graph, g.alias);
    g.part = 0;
}

#define CHANGE(function) {#function, function}
static const struct {
    const char *name;
    void (*make)(void);
} CHANGES[] = {
    CHANGE(move_an_input),     CHANGE(move_a_result),         CHANGE(take_its_memory),    CHANGE(change_a_type),
    CHANGE(change_a_stride),   CHANGE(shorten_an_input),      CHANGE(empty_a_result),     CHANGE(change_a_parameter),
    CHANGE(change_an_op),      CHANGE(change_an_operand),     CHANGE(mark_an_output),     CHANGE(skip_a_node),
    CHANGE(take_the_buffer),   CHANGE(read_in_a_later_part),  CHANGE(view_from_an_input), CHANGE(stop_sooner),
    CHANGE(use_plain_kernels), CHANGE(add_a_leaf_that_views),
};

static bool agree(const struct outcome *a, const struct outcome *b) { return memcmp(a, b, sizeof *a) == 0; }

int main(void) {
    static struct outcome before, found, expected;
    ggml_backend_t cpu = ggml_backend_cpu_init();
    for (size_t i = 0; i < COUNT_OF(CHANGES); i++) {
        fprintf(stderr, "%s\n", CHANGES[i].name);
        build();
        compute(cpu, &before);
        compute(cpu, &found);
        CHECK(before.status == GGML_STATUS_SUCCESS && agree(&found, &before));

        CHANGES[i].make();
        ggml_backend_t fresh = ggml_backend_cpu_init();
        compute(fresh, &expected);
        ggml_backend_free(fresh);
        CHECK(!agree(&expected, &before));
        for (int round = 0; round < 2; round++) {
            compute(cpu, &found);
            CHECK(agree(&found, &expected));
        }
        destroy();
    }
    ggml_backend_free(cpu);
    return 0;
}
