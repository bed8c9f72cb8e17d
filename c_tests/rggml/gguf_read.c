// Every file that is refused is refused with its cause, and at once.
#include "sample_file.h"

#include <time.h>
#include <unistd.h>

static char logged[1024];

static void keep_log(enum ggml_log_level level, const char *text, void *user_data) {
    (void)user_data;
    if (level == GGML_LOG_LEVEL_ERROR) {
        snprintf(logged, sizeof logged, "%s", text);
    }
}

static void check_refused(const struct gguf_context *gguf, const char *cause) {
    if (gguf || !strstr(logged, cause)) {
        fprintf(stderr, "expected a refusal with \"%s\", got %s\n", cause, gguf ? "a file" : logged);
        exit(1);
    }
    logged[0] = 0;
}

static unsigned char storage[1024];
static struct bytes made = {storage, 0};

static void put(const void *data, size_t size) {
    CHECK(made.size + size <= sizeof storage);
    memcpy(made.data + made.size, data, size);
    made.size += size;
}

static void put32(uint32_t number) { put(&number, 4); }
static void put64(uint64_t number) { put(&number, 8); }

static void put_string(const char *text) {
    put64(strlen(text));
    put(text, strlen(text));
}

static void start(uint32_t version, uint64_t tensors, uint64_t keys) {
    memset(storage, 0, sizeof storage);
    made.size = 0;
    put("GGUF", 4);
    put32(version);
    put64(tensors);
    put64(keys);
}

static void put_key(const char *name, uint32_t type, uint32_t first_word) {
    put_string(name);
    put32(type);
    put32(first_word);
}

static void put_tensor(const char *name, uint32_t type, uint64_t columns, uint64_t rows, uint64_t offset) {
    put_string(name);
    put32(2);
    put64(columns);
    put64(rows);
    put32(type);
    put64(offset);
}

static struct ggml_context *ctx;
static const struct gguf_init_params with_data = {false, &ctx};

// Reads what was made, followed by zeros.
static struct gguf_context *read_made(void) { return gguf_init_from_buffer(storage, sizeof storage, with_data); }

static void names_each_cause(void) {
    start(1, 0, 0);
    check_refused(read_made(), "version 1");
    start(4, 0, 0);
    check_refused(read_made(), "version 4");
    start(3u << 24, 0, 0);
    check_refused(read_made(), "byte order");
    check_refused(gguf_init_from_buffer("lmgg and so on", 14, with_data), "not a GGUF file");

    const struct {
        const char *name;
        uint32_t type, first_word;
        const char *cause;
    } keys[] = {
        {"general.alignment", GGUF_TYPE_INT32, 32, "key 'general.alignment': the alignment must be one u32, not i32"},
        {"general.alignment", GGUF_TYPE_UINT32, 24, "power of two"},
        {"general.alignment", GGUF_TYPE_UINT32, 0, "power of two"},
        {"", GGUF_TYPE_UINT32, 0, "empty"},
        {"first", GGUF_TYPE_UINT32, 0, "key 'first': duplicate"},
        {"odd\n", 13, 0, "key 'odd\\n': unknown value type 13"},
        {"nested", GGUF_TYPE_ARRAY, GGUF_TYPE_ARRAY, "key 'nested': arrays of arrays"},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        start(3, 0, 2);
        put_key("first", GGUF_TYPE_UINT32, 1);
        put_key(keys[i].name, keys[i].type, keys[i].first_word);
        check_refused(read_made(), keys[i].cause);
    }

    const struct {
        const char *name;
        uint32_t type;
        uint64_t columns, rows, offset;
        const char *cause;
    } tensors[] = {
        {"first", GGML_TYPE_F32, 1, 1, 32, "tensor 'first': duplicate"},
        {"t", 4, 32, 1, 32, "tensor 't': element type 4"},
        {"t", GGML_TYPE_Q4_0, 33, 1, 32, "not whole q4_0 blocks"},
        {"t", GGML_TYPE_F32, 1, 1, 64, "offset 64"},
        {"t", GGML_TYPE_F32, (uint64_t)-1, 1, 32, "overflows"},
        {"t", GGML_TYPE_F32, 1ull << 32, 1ull << 32, 32, "overflows"},
        {"t", GGML_TYPE_F32, 1ull << 62, 0, 32, "overflows"},
        {"t", GGML_TYPE_F32, 1 << 14, 1 << 14, 32, "cut off"},
        {"0123456789012345678901234567890123456789012345678901234567890123", 0, 1, 1, 32, "limit of 63"},
    };
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        start(3, 2, 0);
        put_tensor("first", GGML_TYPE_F32, 1, 1, 0);
        put_tensor(tensors[i].name, tensors[i].type, tensors[i].columns, tensors[i].rows, tensors[i].offset);
        check_refused(read_made(), tensors[i].cause);
    }

    check_refused(gguf_init_from_file("no such model", with_data), "'no such model': No such file");
    check_refused(gguf_init_from_file(".", with_data), "Is a directory");
    FILE *folder = fopen(".", "rb");
    check_refused(gguf_init_from_file_ptr(folder, with_data), "Is a directory");
    fclose(folder);
}

// A reader that believed these counts would take gigabytes, and seconds to clear them.
static void refuses_huge_counts_at_once(void) {
    const clock_t before = clock();
    const uint64_t counts[] = {1 << 30, 1ull << 40, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (int place = 0; place < 5; place++) {
            start(3, place == 0 ? counts[i] : 0, place == 1 ? counts[i] : 1);
            if (place >= 3) {
                put_key("array", GGUF_TYPE_ARRAY, place == 3 ? GGUF_TYPE_UINT8 : GGUF_TYPE_STRING);
            }
            if (place >= 2) {
                put64(counts[i]);
            }
            const char *cause = i == 0 ? "cut off" : "over the limit";
            check_refused(read_made(), cause);
            check_refused(gguf_init_from_callback(read_from_bytes, &made, 0, UINT64_MAX, with_data), cause);
        }
    }
    CHECK(clock() - before < CLOCKS_PER_SEC);
}

static void refuses_a_cut_at_each_byte(struct bytes file) {
    for (size_t size = 0; size < file.size; size++) {
        struct bytes cut = {file.data, size};
        check_refused(gguf_init_from_buffer(cut.data, size, with_data), "cut off");
        check_refused(gguf_init_from_callback(read_from_bytes, &cut, 0, UINT64_MAX, with_data), "cut off");
        FILE *stream = tmpfile();
        CHECK(fwrite(cut.data, 1, size, stream) == size);
        rewind(stream);
        check_refused(gguf_init_from_file_ptr(stream, with_data), "cut off");
        fclose(stream);
    }
}

static void loads_an_empty_tensor(void) {
    start(2, 1, 0);
    put_tensor("empty", GGML_TYPE_F32, 3, 0, 0);
    struct gguf_context *gguf = read_made();
    CHECK(gguf && gguf_get_version(gguf) == 2 && gguf_get_tensor_size(gguf, 0) == 0);
    struct ggml_tensor *empty = ggml_get_tensor(ctx, "empty");
    CHECK(empty->ne[0] == 3 && empty->ne[1] == 0);

    // The C library would write it as 3 x 1.
    struct bytes again = written_bytes(gguf, false);
    CHECK(memcmp(again.data, made.data, made.size) == 0);
    free(again.data);
    gguf_free(gguf);
    ggml_free(ctx);
}

static void loads_from_a_pipe(struct bytes file) {
    int ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], file.data, file.size) == (ssize_t)file.size && close(ends[1]) == 0);
    FILE *stream = fdopen(ends[0], "rb");
    struct gguf_context *gguf = gguf_init_from_file_ptr(stream, with_data);
    CHECK(gguf && *(const char *)ggml_get_tensor(ctx, "scalar")->data == 3);
    gguf_free(gguf);
    ggml_free(ctx);
    fclose(stream);
}

// Comparing each name with all before it would take a minute or more.
static void loads_many_names_in_linear_time(void) {
    enum { NAMES = 100000 };
    FILE *stream = tmpfile();
    start(3, NAMES, NAMES);
    for (int i = 0; i < 2 * NAMES; i++) {
        char name[32];
        snprintf(name, sizeof name, "name %d", i);
        i < NAMES ? put_key(name, GGUF_TYPE_UINT32, 0) : put_tensor(name, GGML_TYPE_F32, 8, 1, (i - NAMES) * 32ull);
        CHECK(fwrite(made.data, made.size, 1, stream) == 1);
        made.size = 0;
    }
    CHECK(fwrite(storage, 32, 1, stream) == 1);
    rewind(stream);
    const clock_t before = clock();
    struct gguf_context *gguf = gguf_init_from_file_ptr(stream, (struct gguf_init_params){0});
    CHECK(gguf && gguf_find_tensor(gguf, "name 199999") == NAMES - 1);
    CHECK(clock() - before < 15 * CLOCKS_PER_SEC);
    gguf_free(gguf);
    fclose(stream);
}

int main(void) {
    ggml_log_set(keep_log, NULL);
    struct ggml_context *tensors = sample_tensors();
    struct gguf_context *sample = sample_file(tensors);
    struct bytes file = written_bytes(sample, false);

    names_each_cause();
    refuses_huge_counts_at_once();
    refuses_a_cut_at_each_byte(file);
    CHECK(!ctx);
    loads_an_empty_tensor();
    loads_from_a_pipe(file);
    loads_many_names_in_linear_time();

    free(file.data);
    gguf_free(sample);
    ggml_free(tensors);
    return 0;
}
