// Runs code that should abort in a child process, and keeps what the abort callback was told.
#pragma once

#include "check.h"
#include "ggml.h"
#include "release.h"

#include <string.h>
#include <unistd.h>

#ifdef _WIN32
#include "windows/children.h"
#else
#include "children.h"
#endif

// Everything that the last child wrote to stderr.
static char abort_output[1 << 16];

static inline void echo_abort(const char *message) { fprintf(stderr, "callback: %s", message); }

// True in the child.
static inline bool fork_to_abort(void) {
    fflush(NULL);
    if (!start_child()) {
        return false;
    }
#ifndef LACKS_ggml_set_abort_callback
    ggml_set_abort_callback(echo_abort);
#endif
    return true;
}

static inline bool child_aborted(void) {
    FILE *output = child_output();
    CHECK(output);
    abort_output[fread(abort_output, 1, sizeof abort_output - 1, output)] = '\0';
    fclose(output);
    char *notice = strstr(abort_output, ABORT_NOTICE);
    if (notice) {
        *notice = '\0';
    }
    return child_has_aborted();
}

// Checks that the statement aborts, and that stderr then holds `text`.
#define CHECK_ABORTS(text, ...)                               \
    do {                                                      \
        if (fork_to_abort()) {                                \
            __VA_ARGS__;                                      \
            _exit(0);                                         \
        }                                                     \
        CHECK(child_aborted() && strstr(abort_output, text)); \
    } while (0)
