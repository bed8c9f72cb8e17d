// Fused and unfused agree. Each seed builds a random graph of the patterns that may be fused, with disturbances that
// should stop that, and runs it as a consumer would. Whatever a consumer can read is then compared with a run of the same
// graph one node at a time, in which each tensor has memory of its own.
//
// RGGML_TEST_SEEDS=COUNT or COUNT,FIRST runs other seeds. A failure prints its seed and its graph.

#include "fusion/fill.h"
#include "fusion/patterns.h"
#include "ggml-alloc.h"
#include "ggml-cpu.h"

// A fused kernel may round to F16 elsewhere, and after the least difference a quantised product rounds its input anew.
// Errors are shares of a tensor's root mean square, or of `floor` if that is larger, since sums may cancel by chance.
static const struct limits {
    float floor, element, root_mean_square;
} FLOAT_LIMITS = {0.02f, 0.01f, 0.003f}, QUANTIZED_LIMITS = {0.2f, 0.4f, 0.05f};

enum way { NODE_BY_NODE, ALLOCATOR, SCHEDULER, CALLBACKS, OWN_MEMORY };
static const char *const WAY_NAMES[] = {"node by node", "the graph allocator", "the scheduler", "eval callbacks",
                                        "memory of its own"};

// A graph is computed again with new inputs, as llama.cpp does for each token.
enum { ROUNDS = 2, MOST_VALUES = 1 << 25 };

static struct builder builder;
static struct {
    uint32_t seed;
    enum way way;
    bool is_watched[MOST_NODES];
    // The first run of a seed writes what it sees, and the second compares.
    bool is_comparing;
    float *expected, *found;
    size_t place;
    float worst_error[2];
} test;

static int index_of(const tensor *t) {
    int index = ggml_graph_n_nodes(builder.graph) - 1;
    while (index >= 0 && ggml_graph_node(builder.graph, index) != t) {
        index--;
    }
    return index;
}

static void describe(const tensor *t) {
    if (t->op != GGML_OP_NONE) {
        fprintf(stderr, "#%d %s ", index_of(t), ggml_op_desc(t));
    }
    fprintf(stderr, "%s[%d,%d,%d,%d]", ggml_type_name(t->type), (int)t->ne[0], (int)t->ne[1], (int)t->ne[2],
            (int)t->ne[3]);
}

static void print_graph(void) {
    for (int i = 0; i < ggml_graph_n_nodes(builder.graph); i++) {
        const tensor *node = ggml_graph_node(builder.graph, i);
        describe(node);
        fprintf(stderr, " at %p%s%s", node->data, node->flags & GGML_TENSOR_FLAG_OUTPUT ? " output" : "",
                test.is_watched[i] ? " watched" : "");
        for (int source = 0; source < GGML_MAX_SRC && node->src[source]; source++) {
            fputs(source == 0 ? " <- " : ", ", stderr);
            describe(node->src[source]);
        }
        fputc('\n', stderr);
    }
}

static void read_values(const tensor *t, float *values) {
    const int64_t block = ggml_blck_size(t->type);
    for (int64_t row = 0; row < ggml_nrows(t); row++) {
        const int64_t i1 = row % t->ne[1], i2 = row / t->ne[1] % t->ne[2], i3 = row / t->ne[1] / t->ne[2];
        const char *data = (char *)t->data + i1 * t->nb[1] + i2 * t->nb[2] + i3 * t->nb[3];
        for (int64_t i = 0; i < t->ne[0]; i += block, data += t->nb[0], values += block) {
            if (t->type == GGML_TYPE_F32) {
                *values = *(const float *)data;
            } else if (t->type == GGML_TYPE_I32 || t->type == GGML_TYPE_I64) {
                *values = t->type == GGML_TYPE_I32 ? (float)*(const int32_t *)data : (float)*(const int64_t *)data;
            } else {
                ggml_get_type_traits(t->type)->to_float(data, values, block);
            }
        }
    }
}

// Records or compares a tensor. One that `is_gone` has rightly lost its values in this run.
static void look_at(const tensor *t, bool is_gone, const char *when) {
    const size_t count = strcmp(t->name, PARTLY_WRITTEN) == 0 ? 0 : (size_t)ggml_nelements(t);
    CHECK(test.place + count <= MOST_VALUES);
    float *expected = test.expected + test.place;
    test.place += count;
    if (count == 0 || is_gone) {
        return;
    }
    read_values(t, test.is_comparing ? test.found : expected);
    if (!test.is_comparing) {
        return;
    }
    double squares = 0, squared_errors = 0;
    for (size_t i = 0; i < count; i++) {
        squares += isinf(expected[i]) ? 0 : expected[i] * expected[i];
    }
    const struct limits limits = t->type == GGML_TYPE_I32 ? (struct limits){1, 0, 0}
                                 : builder.is_quantized   ? QUANTIZED_LIMITS
                                                          : FLOAT_LIMITS;
    const float size = fmaxf((float)sqrt(squares / (double)count), limits.floor);
    float worst_error = 0;
    size_t worst = 0;
    for (size_t i = 0; i < count && !isnan(worst_error); i++) {
        const float error =
            test.found[i] == expected[i] ? 0 : fabsf(test.found[i] - expected[i]) / (size + fabsf(expected[i]));
        squared_errors += error * error;
        if (!(error <= worst_error)) {
            worst_error = error;
            worst = i;
        }
    }
    if (!(worst_error <= limits.element && sqrt(squared_errors / (double)count) <= limits.root_mean_square)) {
        print_graph();
        fprintf(stderr, "seed %u, through %s, %s: element %zu of ", test.seed, WAY_NAMES[test.way], when, worst);
        describe(t);
        fprintf(stderr, " at %p is %g and should be %g\n", t->data, test.found[worst], expected[worst]);
        exit(1);
    }
    test.worst_error[builder.is_quantized] = fmaxf(worst_error, test.worst_error[builder.is_quantized]);
}

static bool overlap(const tensor *a, const tensor *b) {
    return (char *)a->data < (char *)b->data + ggml_nbytes(b) && (char *)b->data < (char *)a->data + ggml_nbytes(a);
}

// Reads a watched node and its sources, as llama.cpp's debugging and importance matrix tools do.
static bool watch(tensor *node, bool is_question, void *unused) {
    (void)unused;
    if (is_question) {
        return test.is_watched[index_of(node)];
    }
    look_at(node, false, "at a callback");
    for (int i = 0; i < GGML_MAX_SRC && node->src[i]; i++) {
        // The allocator may have put the node on its source.
        look_at(node->src[i], !node->view_src && overlap(node, node->src[i]), "as a source at a callback");
    }
    return true;
}

static void look_at_results(void) {
    for (int i = 0; i < ggml_graph_n_nodes(builder.graph); i++) {
        const tensor *node = ggml_graph_node(builder.graph, i);
        if (test.way == OWN_MEMORY || node->flags & GGML_TENSOR_FLAG_OUTPUT) {
            look_at(node, false, "at the end");
        }
    }
    for (int i = 0; i < builder.leaf_count; i++) {
        // No cache has these types, and they are slow to read.
        const tensor *leaf = builder.leaves[i].tensor;
        if (!builder.leaves[i].is_input && leaf->type != GGML_TYPE_Q4_0 && leaf->type != GGML_TYPE_Q4_K) {
            look_at(leaf, false, "in a cache or a weight");
        }
    }
}

static void build(uint32_t seed) {
    struct builder *b = &builder;
    const size_t size = 2 * (MOST_NODES * ggml_tensor_overhead() + ggml_graph_overhead_custom(MOST_NODES, false));
    const struct ggml_init_params params = {size, NULL, true};
    *b = (struct builder){
        .random = seed, .ctx = ggml_init(params), .lasting = ggml_init(params), .is_first_pattern = true};
    b->graph = ggml_new_graph_custom(b->ctx, MOST_NODES, false);
    b->calm = (const int[]){0, 20, 8, 8, 4, 4, 2}[below(b, 7)];
    b->is_quantized = one_in(b, 2);
    b->width = any_width(b);
    b->sequences = one_in(b, 4) ? between(b, 2, 3) : 1;
    b->tokens = b->sequences * (one_in(b, 3) ? 1 : between(b, 1, one_in(b, 2) ? 6 : 70 / (int)b->sequences));

    tensor *stream = NODE(ggml_scale, input(b, F32, SHAPE(b->width, b->tokens), ORDINARY), 2);
    for (int left = between(b, 1, 3); left > 0; left--, b->is_first_pattern = false) {
        stream = emit(b, PATTERNS[below(b, COUNT_OF(PATTERNS))](b, stream));
        if (one_in(b, 2)) {
            read_postponed(b);
        }
    }
    // A graph's last node is a special case for fusion, so the last pattern may or may not end the graph.
    mark_output(one_in(b, 2) ? stream : emit(b, ggml_neg(b->ctx, stream)));
    read_postponed(b);

    const int rarity = between(b, 3, 30);
    for (int i = 0; i < ggml_graph_n_nodes(b->graph); i++) {
        test.is_watched[i] = one_in(b, rarity) && test.way == CALLBACKS;
    }
}

static void compute_node_by_node(ggml_backend_t cpu, struct ggml_cgraph *single) {
    for (int i = 0; i < ggml_graph_n_nodes(builder.graph); i++) {
        tensor *node = ggml_graph_node(builder.graph, i);
        ggml_graph_clear(single);
        ggml_graph_add_node(single, node);
        CHECK(ggml_backend_graph_compute(cpu, single) == GGML_STATUS_SUCCESS);
        if (test.is_watched[i]) {
            watch(node, false, NULL);
        }
    }
}

static void run(ggml_backend_t cpu, enum way way) {
    build(test.seed);
    test.is_comparing = way != NODE_BY_NODE;
    test.place = 0;
    struct ggml_cgraph *graph = builder.graph, *single = ggml_new_graph_custom(builder.ctx, 1, false);
    ggml_backend_buffer_t weights = ggml_backend_alloc_ctx_tensors(builder.lasting, cpu), own = NULL;
    ggml_gallocr_t allocator = NULL;
    ggml_backend_sched_t scheduler = NULL;
    if (way == ALLOCATOR) {
        allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
        CHECK(ggml_gallocr_alloc_graph(allocator, graph));
    } else if (way == SCHEDULER || way == CALLBACKS) {
        scheduler = ggml_backend_sched_new(&cpu, NULL, 1, MOST_NODES, false, false);
        ggml_backend_sched_set_eval_callback(scheduler, way == CALLBACKS ? watch : NULL, NULL);
        CHECK(ggml_backend_sched_alloc_graph(scheduler, graph));
    } else {
        own = ggml_backend_alloc_ctx_tensors(builder.ctx, cpu);
    }

    fill_leaves(&builder, false, test.seed * (ROUNDS + 1));
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        // A value that is read but never written is then NaN. The first leaf is the stream.
        ggml_backend_buffer_clear(builder.leaves[0].tensor->buffer, 0xff);
        fill_leaves(&builder, true, test.seed * (ROUNDS + 1) + round);
        if (way == NODE_BY_NODE) {
            compute_node_by_node(cpu, single);
        } else if (scheduler) {
            CHECK(ggml_backend_sched_graph_compute(scheduler, graph) == GGML_STATUS_SUCCESS);
        } else {
            CHECK(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
        }
        look_at_results();
    }
    ggml_backend_sched_free(scheduler);
    ggml_gallocr_free(allocator);
    ggml_backend_buffer_free(own);
    ggml_backend_buffer_free(weights);
    ggml_free(builder.ctx);
    ggml_free(builder.lasting);
}

static void name_seed(const char *message) { fprintf(stderr, "seed %u: %s\n", test.seed, message); }

int main(void) {
    unsigned count = 1200, first = 0;
    const char *seeds = getenv("RGGML_TEST_SEEDS");
    CHECK(!seeds || sscanf(seeds, "%u,%u", &count, &first) >= 1);
    test.expected = malloc(MOST_VALUES * sizeof(float));
    test.found = malloc(MOST_VALUES * sizeof(float));
    CHECK(test.expected && test.found);
    ggml_set_abort_callback(name_seed);

    // One backend serves every graph, so anything that it keeps from one graph for the next is tested too.
    ggml_backend_t cpu = ggml_backend_cpu_init();
    for (test.seed = first; test.seed < first + count; test.seed++) {
        test.way = (const enum way[]){
            ALLOCATOR, SCHEDULER, CALLBACKS, SCHEDULER, CALLBACKS, ALLOCATOR, OWN_MEMORY}[test.seed % 7];
        ggml_backend_cpu_set_n_threads(cpu, 1);
        run(cpu, NODE_BY_NODE);
        const size_t recorded = test.place;
        ggml_backend_cpu_set_n_threads(cpu, 1 + (int)test.seed % 3);
        run(cpu, test.way);
        CHECK(test.place == recorded);
    }
    printf("%u graphs agree. The worst error is %.1e in floats, and %.1e with quantised weights.\n", count,
           test.worst_error[0], test.worst_error[1]);
    ggml_backend_free(cpu);
    free(test.expected);
    free(test.found);
    return 0;
}
