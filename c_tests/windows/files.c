// What a path or a stream can do wrong on Windows, and backends in a folder whose name is not ASCII.

#include "ggml-backend.h"
#include "sample_file.h"

#include <errno.h>

static char logged[1024];

static void record(enum ggml_log_level level, const char *text, void *data) {
    (void)level, (void)data;
    snprintf(logged, sizeof logged, "%s", text);
}

static void failures_name_their_cause(void) {
    const struct gguf_init_params header = {true, NULL};
    CHECK(!gguf_init_from_file("absent-é.gguf", header) && strstr(logged, "'absent-é.gguf'"));
    CHECK(strstr(logged, "not found") || strstr(logged, "cannot find"));
    // As a program would spell it in the code page of Western Europe.
    CHECK(!gguf_init_from_file("mod\xe8le.gguf", header) && strstr(logged, "not UTF-8"));
    CHECK(!ggml_fopen("mod\xe8le.gguf", "wb") && errno == EILSEQ);

    struct gguf_context *empty = gguf_init_empty();
    CHECK(!gguf_write_to_file(empty, "mod\xe8le.gguf", false) && strstr(logged, "not UTF-8"));
    FILE *read_only = fopen(_pgmptr, "rb");
    CHECK(!gguf_write_to_file_ptr(empty, read_only, false) && strstr(logged, strerror(EBADF)));
    fclose(read_only);
    gguf_free(empty);
}

// A `long` has 32 bits here.
static void streams_reach_past_4_gib(void) {
    const int64_t start = 5LL << 30;
    struct ggml_context *tensors = sample_tensors();
    struct gguf_context *sample = sample_file(tensors);
    FILE *file = tmpfile();
    CHECK(_fseeki64(file, start, SEEK_SET) == 0 && gguf_write_to_file_ptr(sample, file, false));
    CHECK(_fseeki64(file, start, SEEK_SET) == 0);
    struct gguf_context *read = gguf_init_from_file_ptr(file, (struct gguf_init_params){true, NULL});
    CHECK(read && gguf_get_data_offset(read) == start + gguf_get_meta_size(sample));
    fclose(file);
    gguf_free(read);
    gguf_free(sample);
    ggml_free(tensors);
}

static void backends_load_from_any_folder(void) {
    const wchar_t *const folder = L"后端", *const copy = L"后端/ggml-cuda-fast.dll";
    wchar_t original[MAX_PATH];
    swprintf(original, MAX_PATH, L"%ls/ggml-cuda-fast.dll", _wgetenv(L"RGGML_PLUGINS"));
    CreateDirectoryW(folder, NULL);
    CHECK(CopyFileW(original, copy, false));
    ggml_backend_load_all_from_path("后端");
    CHECK(ggml_backend_reg_by_name("plugin 3"));
    CHECK(!ggml_backend_load("后端/absent.dll") && strstr(logged, "os error 126"));
}

int main(void) {
    ggml_log_set(record, NULL);
    failures_name_their_cause();
    streams_reach_past_4_gib();
    backends_load_from_any_folder();
}
