// Threads come, go and fail to start, and results stay right.
#include "sample_file.h"
#include "sample_graphs.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int threads_allowed = INT_MAX;
static pthread_t newest;

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*body)(void *), void *argument) {
    if (threads_allowed == 0) {
        return EAGAIN;
    }
    threads_allowed--;
    const int error = ((__typeof__(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(id, attributes, body, argument);
    newest = *id;
    return error;
}

static int thread_count(void) {
    FILE *status = fopen("/proc/self/status", "r");
    int count = 0;
    for (char line[256]; count == 0 && fgets(line, sizeof line, status);) {
        sscanf(line, "Threads: %d", &count);
    }
    fclose(status);
    return count;
}

// The kernel counts a thread for a moment after it is joined. The alarm ends a wait that is in vain.
static void wait_until_alone(void) {
    while (thread_count() > 1) {
        usleep(1000);
    }
}

enum { SIDE = 128, STEPS = 12 };

static struct ggml_context *ctx;
static struct ggml_cgraph *chain;
static struct ggml_tensor *last;

// Products that are large enough to share out, and that each double their input.
static void build_chain(void) {
    ctx = ggml_init((struct ggml_init_params){4 << 20, NULL, false});
    struct ggml_tensor *matrix = ggml_set_f32(ggml_new_tensor_2d(ctx, GGML_TYPE_F32, SIDE, SIDE), 2.0f / SIDE);
    last = ggml_set_f32(ggml_dup_tensor(ctx, matrix), 1);
    for (int i = 0; i < STEPS; i++) {
        last = ggml_mul_mat(ctx, matrix, last);
    }
    chain = graph_of(ctx, last);
}

static void check_run(ggml_backend_t cpu) {
    for (int i = 0; i < STEPS; i++) {
        ggml_set_zero(ggml_graph_node(chain, i));
    }
    CHECK(ggml_backend_graph_compute(cpu, chain) == GGML_STATUS_SUCCESS);
    for (int i = 0; i < SIDE * SIDE; i++) {
        CHECK(((float *)last->data)[i] == 1 << STEPS);
    }
}

static ggml_backend_t cpu_with(int threads) {
    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(cpu, threads);
    return cpu;
}

static void count_may_change(void) {
    const int counts[] = {2, 8, 1, 3, GGML_MAX_N_THREADS, 2, INT_MAX, 0, -1};
    struct ggml_threadpool_params params = ggml_threadpool_params_default(3);
    ggml_threadpool_t pool = ggml_threadpool_new(&params);
    ggml_backend_t cpu = ggml_backend_cpu_init();
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++) {
        ggml_backend_cpu_set_threadpool(cpu, i % 2 ? pool : NULL);
        ggml_backend_cpu_set_n_threads(cpu, counts[i / 2]);
        check_run(cpu);
    }
    ggml_backend_free(cpu);
    ggml_threadpool_free(pool);
}

static bool count_down(void *left) { return --*(int *)left == 0; }

static void any_call_may_abort(void) {
    ggml_backend_t cpu = cpu_with(4);
    for (int call = 1; call <= STEPS; call++) {
        int left = call;
        ggml_backend_cpu_set_abort_callback(cpu, count_down, &left);
        CHECK(ggml_backend_graph_compute(cpu, chain) == GGML_STATUS_ABORTED && left == 0);
        check_run(cpu);
    }
    ggml_backend_free(cpu);
}

static void freeing_may_follow_at_once(void) {
    for (int round = 0; round < 100; round++) {
        struct ggml_threadpool_params params = ggml_threadpool_params_default(2 + round % 3);
        params.poll = round;
        struct ggml_cplan plan = ggml_graph_plan(chain, 0, ggml_threadpool_new(&params));
        CHECK(ggml_graph_compute(chain, &plan) == GGML_STATUS_SUCCESS);
        ggml_threadpool_free(plan.threadpool);
    }
}

static void count_calls(struct ggml_tensor *dst, int ith, int nth, void *shares) {
    (void)dst, (void)ith;
    *(atomic_int *)shares += 12 / nth;
}

// Runs a custom op, which starts threads even on one core.
static void check_custom_op(ggml_backend_t cpu) {
    atomic_int shares = 0;
    struct ggml_tensor *node =
        ggml_custom_4d(ctx, GGML_TYPE_F32, 1, 1, 1, 1, NULL, 0, count_calls, GGML_N_TASKS_MAX, &shares);
    CHECK(ggml_backend_graph_compute(cpu, graph_of(ctx, node)) == GGML_STATUS_SUCCESS && shares == 12);
}

static void starting_may_fail(void) {
    for (int allowed = 0; allowed < 3; allowed++) {
        ggml_backend_t cpu = cpu_with(4);
        threads_allowed = allowed;
        check_run(cpu);
        check_custom_op(cpu);
        CHECK(threads_allowed == 0);
        threads_allowed = INT_MAX;
        check_custom_op(cpu);
        CHECK(threads_allowed < INT_MAX);
        ggml_backend_free(cpu);
    }
}

static void idle_workers_use_no_cpu(void) {
    struct ggml_threadpool_params params = ggml_threadpool_params_default(2);
    params.poll = 100;
    ggml_threadpool_t pool = ggml_threadpool_new(&params);
    ggml_backend_t cpu = cpu_with(2);
    for (int has_pool = 0; has_pool < 2; has_pool++) {
        ggml_backend_cpu_set_threadpool(cpu, has_pool ? pool : NULL);
        check_custom_op(cpu);
        clockid_t clock;
        CHECK(pthread_getcpuclockid(newest, &clock) == 0);
        struct timespec before, after;
        do {
            CHECK(clock_gettime(clock, &before) == 0 && usleep(200000) == 0 && clock_gettime(clock, &after) == 0);
        } while (memcmp(&before, &after, sizeof before) != 0);
    }
    ggml_backend_free(cpu);
    ggml_threadpool_free(pool);
}

// A copy of the library, since this program is linked to the original.
static void unloading_ends_the_workers(void) {
    Dl_info library;
    CHECK(dladdr(ggml_version(), &library));
    const struct bytes code = read_path(library.dli_fname);
    const int file = memfd_create("copy", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    CHECK(write(file, code.data, code.size) == (ssize_t)code.size);
    void *copy = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
    CHECK(copy);
    const __typeof__(&ggml_graph_compute_with_ctx) compute = dlsym(copy, "ggml_graph_compute_with_ctx");
    atomic_int shares = 0;
    struct ggml_tensor *node = ggml_custom_4d(ctx, GGML_TYPE_F32, 1, 1, 1, 1, NULL, 0, count_calls, 2, &shares);
    CHECK(compute(ctx, graph_of(ctx, node), 2) == GGML_STATUS_SUCCESS && thread_count() == 2);
    CHECK(dlclose(copy) == 0);
    free(code.data);
}

int main(void) {
    alarm(300);
    build_chain();
    void (*const tests[])(void) = {count_may_change,  any_call_may_abort,      freeing_may_follow_at_once,
                                   starting_may_fail, idle_workers_use_no_cpu, unloading_ends_the_workers};
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        tests[i]();
        wait_until_alone();
    }
    ggml_free(ctx);
}
