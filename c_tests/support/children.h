// The child processes of aborts.h.
#pragma once

#include "check.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int abort_pipe[2];

// True in the child.
static inline bool start_child(void) {
    CHECK(pipe(abort_pipe) == 0);
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(abort_pipe[1], STDERR_FILENO);
    }
    close(abort_pipe[1]);
    return child == 0;
}

static inline FILE *child_output(void) { return fdopen(abort_pipe[0], "r"); }

static inline bool child_has_aborted(void) {
    int status;
    return wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

// What an emulator adds to the child's own words.
#define ABORT_NOTICE "qemu: uncaught target signal"
