// Calls the C library from a test that is linked to ours: ORACLE(ggml_add)(ctx, a, b).
// RGGML_ORACLE holds its path. Tests are compiled with _GNU_SOURCE.
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// Both libraries define the same names, and each must call its own. A sanitiser forbids the flag.
#ifndef ORACLE_BINDING
#define ORACLE_BINDING RTLD_DEEPBIND
#endif

static inline void *oracle_symbol(const char *name) {
    static void *library;
    if (!library) {
        const char *path = getenv("RGGML_ORACLE");
        if (!path || !*path) {
            puts("skipped: RGGML_ORACLE does not name the C library");
            exit(77);
        }
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL | ORACLE_BINDING);
    }
    void *symbol = library ? dlsym(library, name) : NULL;
    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return symbol;
}

#define ORACLE(function) ((__typeof__(&function))oracle_symbol(#function))
