// The log, the clocks and the other services that backends share.

#include "check.h"
#include "ggml-impl.h"
#include "ggml-threading.h"

#include <pthread.h>
#include <time.h>

static char logged[8192];
static enum ggml_log_level logged_level;

static void record(enum ggml_log_level level, const char *text, void *calls) {
    logged_level = level;
    snprintf(logged, sizeof logged, "%s", text);
    ++*(int *)calls;
}

static void logging(void) {
    int calls = 0;
    ggml_log_callback callback;
    void *data;
    ggml_log_set(record, &calls);
    ggml_log_get(&callback, &data);
    CHECK(callback == record && data == &calls);

    // More integers and floats than go in registers.
    ggml_log_internal(GGML_LOG_LEVEL_WARN, "%d %d %d %d %d %d %lld %s %g %g %g %g %g %g %g %g %g\n", 1, 2, 3, 4, 5, 6,
                      1LL << 40, "text", 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5);
    CHECK(strcmp(logged, "1 2 3 4 5 6 1099511627776 text 0.5 1.5 2.5 3.5 4.5 5.5 6.5 7.5 8.5\n") == 0);
    CHECK(calls == 1 && logged_level == GGML_LOG_LEVEL_WARN);

    for (int length = 1; length < 5000; length++) {
        ggml_log_internal(GGML_LOG_LEVEL_CONT, "%*d", length, 7);
        CHECK((int)strlen(logged) == length && logged[length - 1] == '7');
    }
    CHECK(calls == 5000);

    ggml_log_set(NULL, NULL);
    ggml_log_get(&callback, &data);
    CHECK(callback != NULL && callback != record && data == NULL);
}

static void *count_in_critical_section(void *counter) {
    for (int i = 0; i < 200; i++) {
        ggml_critical_section_start();
        const int seen = *(int *)counter;
        sched_yield();
        *(int *)counter = seen + 1;
        ggml_critical_section_end();
    }
    return NULL;
}

static void critical_section(void) {
    int counter = 0;
    pthread_t other;
    CHECK(pthread_create(&other, NULL, count_in_critical_section, &counter) == 0);
    count_in_critical_section(&counter);
    CHECK(pthread_join(other, NULL) == 0 && counter == 400);
}

static int64_t monotonic_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void clocks(void) {
    ggml_time_init();
    const int64_t before = monotonic_us(), ticks_before = clock();
    const int64_t us = ggml_time_us(), ms = ggml_time_ms(), ticks = ggml_cycles();
    CHECK(before <= us && us / 1000 <= ms && ms <= monotonic_us() / 1000);
    CHECK(ticks_before <= ticks && ticks <= clock());
}

int main(void) {
    logging();
    critical_section();
    clocks();

    void *memory = ggml_aligned_malloc(100);
    CHECK(memory && (uintptr_t)memory % 64 == 0);
    ggml_aligned_free(memory, 100);

    ggml_guid first = {1, 2, 3}, second = {1, 2, 3};
    CHECK(ggml_guid_matches(&first, &second));
    second[15] = 1;
    CHECK(!ggml_guid_matches(&first, &second));

    CHECK(ggml_version()[0] && ggml_commit()[0]);
    CHECK(ggml_fopen("", "r") == NULL);
}
