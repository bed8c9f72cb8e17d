// app [LLAMA_JNI_LIBRARY MODEL] WHISPER_LIBRARY MODEL SAMPLES: loads the packages as Android does, and runs each.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *load(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return function;
}

int main(int argc, char **argv) {
    if (argc != 4 && argc != 6) {
        return 2;
    }
    int (*answer)(const char *) = argc == 6 ? load(argv[1], "answer") : NULL;
    int (*transcribe)(const char *, const char *) = load(argv[argc - 3], "transcribe");
    return (answer && answer(argv[2])) || transcribe(argv[argc - 2], argv[argc - 1]);
}
