// Paths are UTF-8 on every system.

#include "ggml.h"
#include "sample_file.h"

#include <unistd.h>

// Latin, Cyrillic, Chinese, and a character that takes two units of UTF-16. No code page has them all.
#define STEM "modèle-модель-模型-🦙"

static char path[128];

// Finds and removes the file under the name that the system's own tools would show.
static bool removes(void) {
#ifdef _WIN32
    wchar_t wide[COUNT_OF(path)];
    CHECK(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, COUNT_OF(wide)));
    return _wremove(wide) == 0;
#else
    return remove(path) == 0;
#endif
}

static void models(struct ggml_context *tensors) {
    struct gguf_context *sample = sample_file(tensors);
    // The second replaces the first.
    CHECK(gguf_write_to_file(sample, path, true) && gguf_write_to_file(sample, path, false));
    struct ggml_context *ctx = NULL;
    struct gguf_context *read = gguf_init_from_file(path, (struct gguf_init_params){false, &ctx});
    CHECK(read && memcmp(ggml_get_tensor(ctx, "matrix")->data, ggml_get_tensor(tensors, "matrix")->data, 60) == 0);

    FILE *file = ggml_fopen(path, "rb");
    CHECK(file);
    const struct bytes found = read_stream(file), expected = written_bytes(sample, false);
    CHECK(same_bytes(found, expected) && fclose(file) == 0 && removes());
    CHECK(!ggml_fopen(path, "rb") && !gguf_init_from_file(path, (struct gguf_init_params){true, NULL}));
    free(found.data);
    free(expected.data);
    ggml_free(ctx);
    gguf_free(read);
    gguf_free(sample);
}

static void drawings(void) {
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){.mem_size = 1 << 20});
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, ggml_neg(ctx, ggml_arange(ctx, 0, 8, 1)));
    ggml_graph_dump_dot(graph, NULL, path);
    CHECK(removes());
    ggml_free(ctx);
}

int main(void) {
    snprintf(path, sizeof path, STEM "-%d", (int)getpid());
    FILE *file = ggml_fopen(path, "wb");
    CHECK(file && fclose(file) == 0 && removes());

    struct ggml_context *tensors = sample_tensors();
    models(tensors);
    ggml_free(tensors);
    drawings();
}
