// Workers have their caller's priority, and a pool gives the caller its own back. This runs unprivileged, as an app does.
#include "each_thread.h"

#include <linux/capability.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static atomic_int warnings;

static void count_warnings(enum ggml_log_level level, const char *text, void *unused) {
    (void)text, (void)unused;
    warnings += level >= GGML_LOG_LEVEL_WARN;
}

// For this thread, and those that it starts.
static void drop_privileges(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    CHECK(syscall(SYS_capget, &header, sets) == 0);
    sets[0].effective &= ~CAP_TO_MASK(CAP_SYS_NICE);
    CHECK(syscall(SYS_capset, &header, sets) == 0);
    CHECK(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - 1) != 0);
}

struct standing {
    int nice, policy;
};

static struct standing seen[2];
static pid_t worker;

static void note(enum role role) {
    seen[role] = (struct standing){getpriority(PRIO_PROCESS, 0), sched_getscheduler(0)};
    if (role == WORKER) {
        worker = gettid();
    }
}

static bool both_were(struct standing expected) {
    return seen[CALLER].nice == expected.nice && seen[CALLER].policy == expected.policy &&
           seen[WORKER].nice == expected.nice && seen[WORKER].policy == expected.policy;
}

static void on_new_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0 && pthread_join(thread, NULL) == 0);
}

struct call {
    ggml_backend_t cpu;
    struct standing standing;
};

static void *call_as(void *argument) {
    const struct call *call = argument;
    CHECK(setpriority(PRIO_PROCESS, 0, call->standing.nice) == 0);
    CHECK(sched_setscheduler(0, call->standing.policy, &(struct sched_param){0}) == 0);
    on_each_thread(call->cpu, note);
    CHECK(both_were(call->standing));
    return NULL;
}

// Returns the worker.
static pid_t compute_as(ggml_backend_t cpu, int nice, int policy) {
    on_new_thread(call_as, &(struct call){cpu, {nice, policy}});
    return worker;
}

static int foreground;

static void workers_follow_their_caller(ggml_threadpool_t pool) {
    ggml_backend_t first = ggml_backend_cpu_init(), second = ggml_backend_cpu_init();
    ggml_backend_cpu_set_threadpool(first, pool);
    ggml_backend_cpu_set_threadpool(second, pool);
    const pid_t slow = compute_as(first, 19, SCHED_OTHER), quick = compute_as(second, foreground, SCHED_OTHER);
    // Callers may share a backend too, and taking turns starts no thread.
    CHECK(compute_as(second, 19, SCHED_OTHER) == slow && compute_as(second, foreground, SCHED_OTHER) == quick);
    const int policies[] = {SCHED_IDLE, SCHED_BATCH, SCHED_OTHER};
    for (size_t i = 0; i < 2 * COUNT_OF(policies); i++) {
        compute_as(first, i % 2 ? foreground : 19, policies[i / 2]);
    }
    ggml_backend_free(first);
    ggml_backend_free(second);
}

// Computes a few times on a new pool, which must leave this thread as it was at every point.
static void use_pool(enum ggml_sched_priority priority) {
    const int policy = sched_getscheduler(0);
    struct ggml_threadpool_params params = ggml_threadpool_params_default(2);
    params.prio = priority;
    ggml_threadpool_t pool = ggml_threadpool_new(&params);
    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_threadpool(cpu, pool);
    for (int round = 0; round < 5; round++) {
        CHECK(sched_getscheduler(0) == policy);
        on_each_thread(cpu, note);
    }
    ggml_backend_free(cpu);
    ggml_threadpool_free(pool);
    CHECK(sched_getscheduler(0) == policy && getpriority(PRIO_PROCESS, 0) == foreground);
}

// The system may grant a thread what it could never take back by itself.
static void *a_granted_priority_is_kept(void *unused) {
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) != 0) {
        fprintf(stderr, "skipped the real-time caller: this user cannot make one\n");
        return unused;
    }
    drop_privileges();
    use_pool(GGML_SCHED_PRIO_LOW);
    CHECK(seen[CALLER].policy == SCHED_FIFO && seen[WORKER].policy == SCHED_BATCH);
    return unused;
}

int main(void) {
    alarm(300);
    foreground = getpriority(PRIO_PROCESS, 0);
    skip_unless(foreground < 19 && sched_getscheduler(0) == SCHED_OTHER, "the test began in the background");
    CHECK(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}) == 0 && setrlimit(RLIMIT_RTPRIO, &(struct rlimit){0, 0}) == 0);
    ggml_log_set(count_warnings, NULL);
    on_new_thread(a_granted_priority_is_kept, NULL);
    drop_privileges();

    workers_follow_their_caller(NULL);
    struct ggml_threadpool_params params = ggml_threadpool_params_default(2);
    ggml_threadpool_t pool = ggml_threadpool_new(&params);
    workers_follow_their_caller(pool);
    ggml_threadpool_free(pool);

    use_pool(GGML_SCHED_PRIO_LOW);
    CHECK(both_were((struct standing){foreground, SCHED_BATCH}) && warnings == 0);
    // A refusal is logged once for each thread, and not for each graph.
    use_pool(GGML_SCHED_PRIO_HIGH);
    CHECK(both_were((struct standing){foreground, SCHED_OTHER}) && warnings == 2);
}
