// Runs code that should abort in a child process, and keeps what the abort callback was told.
#pragma once

#include "check.h"
#include "ggml.h"
#include "release.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Everything that the last child wrote to stderr.
static char abort_output[1 << 16];
static int abort_pipe[2];

static inline void echo_abort(const char *message) { fprintf(stderr, "callback: %s", message); }

// True in the child.
static inline bool fork_to_abort(void) {
    fflush(NULL);
    CHECK(pipe(abort_pipe) == 0);
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(abort_pipe[1], STDERR_FILENO);
#ifndef LACKS_ggml_set_abort_callback
        ggml_set_abort_callback(echo_abort);
#endif
    }
    close(abort_pipe[1]);
    return child == 0;
}

static inline bool child_aborted(void) {
    FILE *output = fdopen(abort_pipe[0], "r");
    abort_output[fread(abort_output, 1, sizeof abort_output - 1, output)] = '\0';
    fclose(output);
    char *from_emulator = strstr(abort_output, "qemu: uncaught target signal");
    if (from_emulator) {
        *from_emulator = '\0';
    }
    int status;
    return wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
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
