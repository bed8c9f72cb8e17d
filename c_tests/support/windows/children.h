// aborts.h without fork. The child is this program again, which stops at the case that its environment names.
// On the way it reads what the earlier cases wrote from their files, so that the checks between the cases hold.
#pragma once

#include <io.h>
#include <process.h>

enum { ABORTED = 3 };

static int abort_cases;
static bool has_aborted;

static inline const char *case_file(int number) {
    static char path[64];
    const char *parent = getenv("ABORT_PARENT");
    snprintf(path, sizeof path, "abort-%d-%d.txt", parent ? atoi(parent) : _getpid(), number);
    return path;
}

static inline void remove_case_files(void) {
    while (abort_cases > 0) remove(case_file(abort_cases--));
}

static inline void set_number(const char *name, int number) {
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    CHECK(setenv(name, text, 1) == 0);
}

// True in the child.
static inline bool start_child(void) {
    const char *wanted = getenv("ABORT_CASE");
    abort_cases++;
    if (wanted) {
        has_aborted = true;
        if (atoi(wanted) != abort_cases) return false;
        FILE *output = fopen(case_file(abort_cases), "w");
        CHECK(output && dup2(fileno(output), STDERR_FILENO) == 0);
        return true;
    }
    if (abort_cases == 1) atexit(remove_case_files);
    set_number("ABORT_PARENT", _getpid());
    set_number("ABORT_CASE", abort_cases);
    has_aborted = _spawnl(_P_WAIT, _pgmptr, "child", NULL) == ABORTED;
    unsetenv("ABORT_CASE");
    return false;
}

static inline FILE *child_output(void) { return fopen(case_file(abort_cases), "r"); }

static inline bool child_has_aborted(void) { return has_aborted; }

// What the C library adds to the child's own words.
#define ABORT_NOTICE "\nabnormal program termination"
