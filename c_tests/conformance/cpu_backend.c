// The CPU backend: its device, plans, thread pools, abort callback and custom ops.
#include "check.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "ggml.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum { LENGTH = 50000, STEPS = 5 };

// A chain of nodes that each add one.
struct chain {
    struct ggml_context *ctx;
    struct ggml_cgraph *graph;
    struct ggml_tensor *steps[STEPS];
};

static struct chain new_chain(void) {
    struct chain chain = {.ctx = ggml_init((struct ggml_init_params){4 << 20, NULL, false})};
    struct ggml_tensor *t = ggml_set_f32(ggml_new_tensor_2d(chain.ctx, GGML_TYPE_F32, LENGTH / 10, 10), 0);
    for (int i = 0; i < STEPS; i++) {
        t = chain.steps[i] = ggml_set_f32(ggml_scale_bias(chain.ctx, t, 1, 1), -1);
    }
    chain.graph = ggml_new_graph(chain.ctx);
    ggml_build_forward_expand(chain.graph, t);
    return chain;
}

// How many nodes have run. It also undoes them.
static int progress(struct chain *chain) {
    int done = 0;
    for (int i = 0; i < STEPS; i++) {
        const float first = ggml_get_f32_1d(chain->steps[i], 0);
        CHECK(first == ggml_get_f32_1d(chain->steps[i], LENGTH - 1));
        done += first == i + 1;
        ggml_set_f32(chain->steps[i], -1);
    }
    return done;
}

static void device(void) {
    ggml_backend_reg_t registration = ggml_backend_cpu_reg();
    CHECK(strcmp(ggml_backend_reg_name(registration), "CPU") == 0 && ggml_backend_reg_dev_count(registration) == 1);
    ggml_backend_dev_t cpu = ggml_backend_reg_dev_get(registration, 0);
    struct ggml_backend_dev_props props;
    ggml_backend_dev_get_props(cpu, &props);
    CHECK(props.type == GGML_BACKEND_DEVICE_TYPE_CPU && props.memory_total > 0 && props.description[0]);
    CHECK(props.caps.buffer_from_host_ptr && !props.caps.async && !props.caps.events && !props.caps.host_buffer);
    CHECK(ggml_backend_dev_buffer_type(cpu) == ggml_backend_cpu_buffer_type());

    const char *names[] = {"ggml_backend_set_n_threads",   "ggml_backend_set_abort_callback",
                           "ggml_backend_get_features",    "ggml_backend_dev_get_extra_bufts",
                           "ggml_backend_cpu_numa_init",   "ggml_backend_cpu_is_numa",
                           "ggml_backend_cpu_set_use_ref", "ggml_backend_cpu_set_threadpool",
                           "ggml_threadpool_new",          "ggml_threadpool_free"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CHECK(ggml_backend_reg_get_proc_address(registration, names[i]));
    }
    CHECK(!ggml_backend_reg_get_proc_address(registration, "nothing"));

    ggml_backend_get_features_t features =
        (ggml_backend_get_features_t)ggml_backend_reg_get_proc_address(registration, names[2]);
    int avx2 = 0, neon = 0;
    for (struct ggml_backend_feature *feature = features(registration); feature->name; feature++) {
        avx2 += strcmp(feature->name, "AVX2") == 0;
        neon += strcmp(feature->name, "NEON") == 0;
    }
    CHECK(avx2 == ggml_cpu_has_avx2() && neon == ggml_cpu_has_neon());
}

static bool count_down(void *left) { return --*(int *)left == 0; }

static void backend(void) {
    struct chain chain = new_chain();
    ggml_backend_t cpu = ggml_backend_cpu_init();
    CHECK(ggml_backend_is_cpu(cpu) && !ggml_backend_is_cpu(NULL));
    for (int threads = 1; threads <= 3; threads++) {
        int left = 2;
        ggml_backend_cpu_set_n_threads(cpu, threads);
        ggml_backend_cpu_set_use_ref(cpu, threads == 2);
        ggml_backend_cpu_set_abort_callback(cpu, count_down, &left);
        CHECK(ggml_backend_graph_compute(cpu, chain.graph) == GGML_STATUS_ABORTED && progress(&chain) == 2);
        ggml_backend_cpu_set_abort_callback(cpu, NULL, NULL);
        CHECK(ggml_backend_graph_compute(cpu, chain.graph) == GGML_STATUS_SUCCESS && progress(&chain) == STEPS);
    }
    ggml_backend_graph_plan_t plan = ggml_backend_graph_plan_create(cpu, chain.graph);
    CHECK(ggml_backend_graph_plan_compute(cpu, plan) == GGML_STATUS_SUCCESS && progress(&chain) == STEPS);
    ggml_backend_graph_plan_free(cpu, plan);

    chain.steps[STEPS - 1]->flags &= ~GGML_TENSOR_FLAG_COMPUTE;
    CHECK(ggml_backend_graph_compute(cpu, chain.graph) == GGML_STATUS_SUCCESS && progress(&chain) == STEPS - 1);
    ggml_backend_free(cpu);
    ggml_free(chain.ctx);
}

static void pools(void) {
    struct ggml_threadpool_params params = ggml_threadpool_params_default(2), other;
    ggml_threadpool_params_init(&other, 2);
    other.paused = true;
    CHECK(params.poll == 50 && !params.strict_cpu && ggml_threadpool_params_match(&params, &other));
    other.cpumask[GGML_MAX_N_THREADS - 1] = true;
    CHECK(!ggml_threadpool_params_match(&params, &other));

    struct chain chain = new_chain();
    ggml_backend_t cpu = ggml_backend_cpu_init();
    for (int i = 0; i < 3; i++) {
        params.poll = 50 * i;
        params.paused = i == 1;
        ggml_threadpool_t pool = ggml_threadpool_new(&params);
        struct ggml_cplan plan = ggml_graph_plan(chain.graph, 0, pool);
        CHECK(plan.threadpool == pool && plan.work_size == 0);
        CHECK(ggml_graph_compute(chain.graph, &plan) == GGML_STATUS_SUCCESS && progress(&chain) == STEPS);
        ggml_threadpool_pause(pool);
        ggml_threadpool_resume(pool);
        ggml_threadpool_pause(pool);
        ggml_backend_cpu_set_n_threads(cpu, 2);
        ggml_backend_cpu_set_threadpool(cpu, pool);
        CHECK(ggml_backend_graph_compute(cpu, chain.graph) == GGML_STATUS_SUCCESS && progress(&chain) == STEPS);
        ggml_backend_cpu_set_threadpool(cpu, NULL);
        ggml_threadpool_free(pool);
    }
    ggml_threadpool_free(NULL);
    ggml_backend_free(cpu);
    ggml_free(chain.ctx);
}

static atomic_int arrived, seen, strays;

// Waits for all its threads, so it ends only if they run at once. Each sums its share of the operands.
static void sum_together(struct ggml_tensor *dst, int ith, int nth, void *only_core) {
    seen |= 1 << ith;
    arrived++;
    while (arrived < nth) {
        sched_yield();
    }
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    strays += only_core && (CPU_COUNT(&cores) != 1 || !CPU_ISSET(*(int *)only_core, &cores));
    for (int i = ith; i < dst->ne[0]; i += nth) {
        float sum = 0;
        for (int source = 0; dst->src[source]; source++) {
            sum += ggml_get_f32_1d(dst->src[source], i);
        }
        ggml_set_f32_1d(dst, i, sum);
    }
}

static void sum1(struct ggml_tensor *dst, const struct ggml_tensor *a, int ith, int nth, void *data) {
    CHECK(a == dst->src[0]);
    sum_together(dst, ith, nth, data);
}

static void sum2(struct ggml_tensor *dst, const struct ggml_tensor *a, const struct ggml_tensor *b, int ith, int nth,
                 void *data) {
    CHECK(b == dst->src[1]);
    sum1(dst, a, ith, nth, data);
}

static void sum3(struct ggml_tensor *dst, const struct ggml_tensor *a, const struct ggml_tensor *b,
                 const struct ggml_tensor *c, int ith, int nth, void *data) {
    CHECK(c == dst->src[2]);
    sum2(dst, a, b, ith, nth, data);
}

static void custom_ops(ggml_threadpool_t pool, int *only_core) {
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){4 << 20, NULL, false});
    struct ggml_tensor *x[4];
    for (int i = 0; i < 4; i++) {
        x[i] = ggml_set_f32(ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 7), 1 << i);
    }
    struct ggml_tensor *sums[] = {
        ggml_map_custom1(ctx, x[0], sum1, 1, only_core),
        ggml_map_custom2(ctx, x[0], x[1], sum2, 2, only_core),
        ggml_map_custom3(ctx, x[0], x[1], x[2], sum3, GGML_N_TASKS_MAX, only_core),
        ggml_custom_4d(ctx, GGML_TYPE_F32, 7, 1, 1, 1, x, 4, sum_together, 8, only_core),
    };
    for (int i = 0; i < 4; i++) {
        struct ggml_cgraph *graph = ggml_new_graph(ctx);
        ggml_build_forward_expand(graph, sums[i]);
        arrived = seen = 0;
        struct ggml_cplan plan = ggml_graph_plan(graph, 3, pool);
        CHECK(ggml_graph_compute(graph, &plan) == GGML_STATUS_SUCCESS);
        const int threads = i < 3 ? i + 1 : 3;
        CHECK(arrived == threads && seen == (1 << threads) - 1 && strays == 0);
        for (int element = 0; element < 7; element++) {
            CHECK(ggml_get_f32_1d(sums[i], element) == (2 << i) - 1);
        }
    }
    ggml_free(ctx);
}

// A pool places its caller too, so this has a thread of its own.
static void *pinned_pool(void *is_strict) {
    int core = sched_getcpu();
    struct ggml_threadpool_params params = ggml_threadpool_params_default(3);
    params.cpumask[core] = true;
    params.strict_cpu = params.paused = is_strict;
    params.poll = 0;
    ggml_threadpool_t pool = ggml_threadpool_new(&params);
    custom_ops(pool, &core);
    ggml_threadpool_free(pool);
    return NULL;
}

static void *compute_often(void *unused) {
    struct chain chain = new_chain();
    for (int i = 0; i < 10; i++) {
        ggml_backend_t cpu = ggml_backend_cpu_init();
        ggml_backend_cpu_set_n_threads(cpu, 2);
        CHECK(ggml_backend_graph_compute(cpu, chain.graph) == GGML_STATUS_SUCCESS && progress(&chain) == STEPS);
        ggml_backend_free(cpu);
    }
    ggml_free(chain.ctx);
    return unused;
}

static bool compute_within(void *chain) {
    struct chain *inner = chain;
    return ggml_graph_compute_with_ctx(inner->ctx, inner->graph, 2) != GGML_STATUS_SUCCESS || progress(inner) != STEPS;
}

static void several_at_once(void) {
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        CHECK(pthread_create(&threads[i], NULL, compute_often, NULL) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    struct chain outer = new_chain(), inner = new_chain();
    struct ggml_cplan plan = ggml_graph_plan(outer.graph, 2, NULL);
    plan.abort_callback = compute_within;
    plan.abort_callback_data = &inner;
    CHECK(ggml_graph_compute(outer.graph, &plan) == GGML_STATUS_SUCCESS && progress(&outer) == STEPS);
    ggml_free(outer.ctx);
    ggml_free(inner.ctx);
}

int main(void) {
    device();
    backend();
    pools();
    custom_ops(NULL, NULL);
    for (int is_strict = 0; is_strict < 2; is_strict++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, pinned_pool, is_strict ? &thread : NULL) == 0);
        pthread_join(thread, NULL);
    }
    several_at_once();
    return 0;
}
