// A pool's mask holds while a graph is computed and no longer, and never crowds threads onto what is left of it.
#include "each_thread.h"

#include <sched.h>
#include <stdatomic.h>

static atomic_int warnings;

static void count_warnings(enum ggml_log_level level, const char *text, void *unused) {
    (void)text, (void)unused;
    warnings += level >= GGML_LOG_LEVEL_WARN;
}

// Two cores that the process has, and one that it has not. Sets of them are written as bits.
enum { FIRST = 1, SECOND = 2, BOTH = 3, ABSENT = 4 };
static int cores[3];

static void set_affinity(int bits) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int i = 0; i < 2; i++) {
        if (bits >> i & 1) {
            CPU_SET(cores[i], &set);
        }
    }
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
}

static int affinity(void) {
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
    return (CPU_ISSET(cores[0], &set) ? FIRST : 0) | (CPU_ISSET(cores[1], &set) ? SECOND : 0);
}

static ggml_backend_t cpu;
static int seen[2];

static void note(enum role role) { seen[role] = affinity(); }

static bool computes_on(int caller, int worker) {
    const int before = affinity();
    on_each_thread(cpu, note);
    CHECK(affinity() == before);
    return seen[CALLER] == caller && seen[WORKER] == worker;
}

static ggml_threadpool_t use_pool(int bits, bool is_strict) {
    struct ggml_threadpool_params params = ggml_threadpool_params_default(2);
    params.strict_cpu = is_strict;
    for (int i = 0; i < 3; i++) {
        params.cpumask[cores[i]] = bits >> i & 1;
    }
    ggml_threadpool_t pool = ggml_threadpool_new(&params);
    ggml_backend_cpu_set_threadpool(cpu, pool);
    return pool;
}

static void the_caller_gets_its_cores_back(void) {
    ggml_threadpool_t pool = use_pool(BOTH, true);
    CHECK(affinity() == BOTH && computes_on(SECOND, FIRST));
    ggml_threadpool_free(pool);
    pool = use_pool(FIRST, false);
    CHECK(computes_on(FIRST, FIRST));
    ggml_threadpool_free(pool);
    CHECK(affinity() == BOTH);
}

static void lost_cores_void_the_mask(void) {
    for (int is_strict = 0; is_strict < 2; is_strict++) {
        for (int bits = ABSENT; bits <= (ABSENT | FIRST); bits++) {
            ggml_threadpool_t pool = use_pool(bits, is_strict);
            CHECK(computes_on(BOTH, BOTH));
            ggml_threadpool_free(pool);
        }
    }
    ggml_threadpool_t pool = use_pool(BOTH | ABSENT, true);
    CHECK(computes_on(SECOND, FIRST));
    set_affinity(SECOND);
    CHECK(computes_on(SECOND, SECOND));
    set_affinity(BOTH);
    CHECK(computes_on(SECOND, FIRST));
    ggml_threadpool_free(pool);
}

static void *call_from_the_first_core(void *unused) {
    set_affinity(FIRST);
    // The process still has the other core.
    ggml_threadpool_t pool = use_pool(SECOND, true);
    CHECK(computes_on(SECOND, SECOND));
    ggml_threadpool_free(pool);
    ggml_backend_cpu_set_threadpool(cpu, NULL);
    CHECK(computes_on(FIRST, FIRST));
    return unused;
}

static void a_pinned_caller_pins_nobody_elses_workers(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, call_from_the_first_core, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(computes_on(BOTH, BOTH));
}

int main(void) {
    alarm(300);
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
    int found = 0;
    cores[2] = GGML_MAX_N_THREADS - 1;
    for (int core = 0; core < cores[2] && found < 2; core++) {
        if (CPU_ISSET(core, &set)) {
            cores[found++] = core;
        }
    }
    skip_unless(found == 2, "the process has only one core");
    set_affinity(BOTH);
    ggml_log_set(count_warnings, NULL);

    cpu = ggml_backend_cpu_init();
    the_caller_gets_its_cores_back();
    lost_cores_void_the_mask();
    a_pinned_caller_pins_nobody_elses_workers();
    ggml_backend_free(cpu);
    CHECK(warnings == 0);
}
