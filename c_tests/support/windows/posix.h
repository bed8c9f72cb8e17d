// The few POSIX and Linux calls that the conformance tests use and MinGW lacks. The build includes it in each.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <stdlib.h>
#include <windows.h>

static inline int setenv(const char *name, const char *value, int overwrite) {
    return overwrite || !getenv(name) ? _putenv_s(name, value) : 0;
}

static inline int unsetenv(const char *name) { return _putenv_s(name, ""); }

typedef KAFFINITY cpu_set_t;
#define CPU_COUNT(set) __builtin_popcountll(*(set))
#define CPU_ISSET(core, set) (*(set) >> (core) & 1)

static inline int sched_getcpu(void) { return (int)GetCurrentProcessorNumber(); }

// Only for the calling thread.
static inline int sched_getaffinity(int thread, size_t size, cpu_set_t *set) {
    GROUP_AFFINITY affinity;
    if (thread != 0 || size != sizeof *set || !GetThreadGroupAffinity(GetCurrentThread(), &affinity)) {
        abort();
    }
    *set = affinity.Mask;
    return 0;
}
