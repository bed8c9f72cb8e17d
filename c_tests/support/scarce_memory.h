// Replaces glibc's allocator with one that counts blocks, and refuses those that a test chooses.
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

void *__libc_calloc(size_t count, size_t size), *__libc_memalign(size_t alignment, size_t size);
void *__libc_realloc(void *block, size_t size), __libc_free(void *block);

// Requests are numbered, and those from `first_refused` to `last_refused` fail.
static atomic_long requests, first_refused = -1, last_refused = -1, live_blocks;
// While this is set, the thread's requests are neither numbered nor refused.
static _Thread_local int is_exempt;

static bool refuses(void) {
    const long number = is_exempt ? -2 : requests++;
    const bool is_refused = number >= first_refused && number <= last_refused;
    errno = is_refused ? ENOMEM : errno;
    return is_refused;
}

static void *counted(void *block) {
    live_blocks += block != NULL;
    return block;
}

void *aligned_alloc(size_t alignment, size_t size) {
    return refuses() ? NULL : counted(__libc_memalign(alignment, size));
}
void *malloc(size_t size) { return aligned_alloc(1, size); }
void *calloc(size_t count, size_t size) { return refuses() ? NULL : counted(__libc_calloc(count, size)); }
void *realloc(void *block, size_t size) {
    return !block ? malloc(size) : refuses() ? NULL : __libc_realloc(block, size);
}
int posix_memalign(void **block, size_t alignment, size_t size) {
    return (*block = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

void free(void *block) {
    live_blocks -= block != NULL;
    __libc_free(block);
}
