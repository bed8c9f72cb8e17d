// Building, editing, writing and reading GGUF files.
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "sample_file.h"

#include <unistd.h>

static int64_t key(const struct gguf_context *gguf, const char *name, enum gguf_type type) {
    int64_t id = gguf_find_key(gguf, name);
    CHECK(id >= 0 && strcmp(gguf_get_key(gguf, id), name) == 0 && gguf_get_kv_type(gguf, id) == type);
    return id;
}

static void check_keys(const struct gguf_context *gguf) {
    CHECK(gguf_get_n_kv(gguf) == 16 && gguf_find_key(gguf, "absent") == -1);
    CHECK(gguf_get_val_u8(gguf, key(gguf, "u8", GGUF_TYPE_UINT8)) == 200);
    CHECK(gguf_get_val_i8(gguf, key(gguf, "i8", GGUF_TYPE_INT8)) == -100);
    CHECK(gguf_get_val_u16(gguf, key(gguf, "u16", GGUF_TYPE_UINT16)) == 60000);
    CHECK(gguf_get_val_i16(gguf, key(gguf, "i16", GGUF_TYPE_INT16)) == -30000);
    CHECK(gguf_get_val_u32(gguf, key(gguf, "u32", GGUF_TYPE_UINT32)) == 4000000000u);
    CHECK(gguf_get_val_i32(gguf, key(gguf, "i32", GGUF_TYPE_INT32)) == -2000000000);
    CHECK(gguf_get_val_f32(gguf, key(gguf, "f32", GGUF_TYPE_FLOAT32)) == 1.5f);
    CHECK(gguf_get_val_u64(gguf, key(gguf, "u64", GGUF_TYPE_UINT64)) == UINT64_MAX);
    CHECK(gguf_get_val_i64(gguf, key(gguf, "i64", GGUF_TYPE_INT64)) == INT64_MIN);
    CHECK(gguf_get_val_f64(gguf, key(gguf, "f64", GGUF_TYPE_FLOAT64)) == 0.1);
    CHECK(*(const double *)gguf_get_val_data(gguf, gguf_find_key(gguf, "f64")) == 0.1);
    CHECK(gguf_get_val_bool(gguf, key(gguf, "bool", GGUF_TYPE_BOOL)));
    CHECK(strcmp(gguf_get_val_str(gguf, key(gguf, "str", GGUF_TYPE_STRING)), "not \xff UTF-8") == 0);

    int64_t shorts = key(gguf, "shorts", GGUF_TYPE_ARRAY), tokens = key(gguf, "tokens", GGUF_TYPE_ARRAY);
    CHECK(gguf_get_arr_type(gguf, shorts) == GGUF_TYPE_INT16 && gguf_get_arr_n(gguf, shorts) == 3);
    CHECK(((const int16_t *)gguf_get_arr_data(gguf, shorts))[1] == -2);
    CHECK(gguf_get_arr_n(gguf, key(gguf, "nothing", GGUF_TYPE_ARRAY)) == 0);
    CHECK(gguf_get_arr_type(gguf, tokens) == GGUF_TYPE_STRING && gguf_get_arr_n(gguf, tokens) == 3);
    CHECK(strcmp(gguf_get_arr_str(gguf, tokens, 0), "a") == 0 && *gguf_get_arr_str(gguf, tokens, 1) == 0);
}

// Checks and frees what was read from the sample.
static void check_read(struct gguf_context *gguf, struct gguf_init_params params, struct ggml_context *tensors) {
    CHECK(gguf && gguf_get_version(gguf) == GGUF_VERSION && gguf_get_alignment(gguf) == 32);
    check_keys(gguf);
    CHECK(gguf_get_n_tensors(gguf) == 3 && gguf_find_tensor(gguf, "absent") == -1);
    CHECK(ggml_get_no_alloc(*params.ctx) == params.no_alloc);
    const size_t offsets[] = {0, 64, 192};
    for (int64_t id = 0; id < 3; id++) {
        const char *name = gguf_get_tensor_name(gguf, id);
        struct ggml_tensor *original = ggml_get_tensor(tensors, name), *read = ggml_get_tensor(*params.ctx, name);
        CHECK(gguf_find_tensor(gguf, name) == id && gguf_get_tensor_offset(gguf, id) == offsets[id]);
        CHECK(gguf_get_tensor_type(gguf, id) == original->type && read->type == original->type);
        CHECK(gguf_get_tensor_size(gguf, id) == ggml_nbytes(original) && ggml_are_same_shape(read, original));
        CHECK(memcmp(gguf_get_tensor_ne(gguf, id), original->ne, sizeof original->ne) == 0);
        CHECK(params.no_alloc ? !read->data : memcmp(read->data, original->data, ggml_nbytes(read)) == 0);
    }
    ggml_free(*params.ctx);
    gguf_free(gguf);
}

static size_t read_little(void *userdata, void *output, uint64_t offset, size_t len) {
    CHECK(len <= 5);
    return read_from_bytes(userdata, output, offset, len);
}

static void reads_from_every_source(struct gguf_context *sample, struct ggml_context *tensors) {
    char path[] = "gguf-XXXXXX";
    CHECK(close(mkstemp(path)) == 0 && gguf_write_to_file(sample, path, false));
    struct bytes file = read_path(path);
    const size_t meta_size = gguf_get_meta_size(sample);
    CHECK(file.size == meta_size + 224);

    // Models are also embedded in other files.
    FILE *container = tmpfile();
    CHECK(fseek(container, 4096, SEEK_SET) == 0 && gguf_write_to_file_ptr(sample, container, false));

    for (int no_alloc = 0; no_alloc < 2; no_alloc++) {
        struct ggml_context *ctx = NULL;
        struct gguf_init_params params = {no_alloc, &ctx};
        check_read(gguf_init_from_file(path, params), params, tensors);
        check_read(gguf_init_from_buffer(file.data, no_alloc ? meta_size : file.size, params), params, tensors);
        check_read(gguf_init_from_callback(read_little, &file, 5, UINT64_MAX, params), params, tensors);
        CHECK(!gguf_init_from_callback(read_from_bytes, &file, 0, meta_size - 1, params));

        CHECK(fseek(container, 4096, SEEK_SET) == 0);
        struct gguf_context *embedded = gguf_init_from_file_ptr(container, params);
        CHECK(embedded && gguf_get_data_offset(embedded) == 4096 + meta_size);
        check_read(embedded, params, tensors);
    }

    void *meta = malloc(meta_size);
    gguf_get_meta_data(sample, meta);
    CHECK(memcmp(meta, file.data, meta_size) == 0);
    free(meta);
    free(file.data);
    CHECK(fclose(container) == 0 && unlink(path) == 0);
}

static void edits_keys(struct gguf_context *sample) {
    struct gguf_context *copy = gguf_init_empty();
    gguf_set_kv(copy, sample);
    check_keys(copy);
    CHECK(gguf_get_n_tensors(copy) == 0);

    // Pointers to a value outlive changes to other keys.
    const char *token = gguf_get_arr_str(copy, gguf_find_key(copy, "tokens"), 2);
    const double *number = gguf_get_val_data(copy, gguf_find_key(copy, "f64"));
    gguf_set_val_str(copy, "u8", "now a string");
    CHECK(key(copy, "u8", GGUF_TYPE_STRING) == 15);
    CHECK(gguf_remove_key(copy, "i16") == 2 && gguf_remove_key(copy, "i16") == -1 && gguf_find_key(copy, "u32") == 2);
    for (int i = 0; i < 100; i++) {
        char name[32];
        snprintf(name, sizeof name, "extra %d", i);
        gguf_set_val_i32(copy, name, i);
    }
    CHECK(*number == 0.1 && strcmp(token, "a token too long for a small string") == 0);
    gguf_free(copy);
}

static void writes_from_a_buffer_or_from_other_data(void) {
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){.mem_size = 4096, .no_alloc = true});
    struct ggml_tensor *converted = ggml_set_name(ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 32), "converted");
    struct ggml_tensor *kept = ggml_set_name(ggml_new_tensor_1d(ctx, GGML_TYPE_I8, 4), "kept");
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors_from_buft(ctx, ggml_backend_cpu_buffer_type());
    ggml_backend_tensor_set(kept, "kept", 0, 4);

    struct gguf_context *gguf = gguf_init_empty();
    gguf_add_tensor(gguf, converted);
    gguf_add_tensor(gguf, kept);
    CHECK(gguf_get_tensor_offset(gguf, 1) == 128);
    const char block[34] = "one block";
    gguf_set_tensor_type(gguf, "converted", GGML_TYPE_Q8_0);
    gguf_set_tensor_data(gguf, "converted", block);
    CHECK(gguf_get_tensor_size(gguf, 0) == 34 && gguf_get_tensor_offset(gguf, 1) == 64);

    struct bytes file = written_bytes(gguf, false);
    const unsigned char *data = file.data + gguf_get_meta_size(gguf);
    CHECK(memcmp(data, block, 34) == 0 && memcmp(data + 64, "kept", 4) == 0);
    free(file.data);
    gguf_free(gguf);
    ggml_backend_buffer_free(buffer);
    ggml_free(ctx);
}

int main(void) {
    struct ggml_context *tensors = sample_tensors();
    struct gguf_context *sample = sample_file(tensors);
    check_keys(sample);
    reads_from_every_source(sample, tensors);
    edits_keys(sample);
    writes_from_a_buffer_or_from_other_data();

    const struct gguf_init_params nothing = {0};
    CHECK(!gguf_init_from_file_ptr(NULL, nothing) && !gguf_init_from_buffer(NULL, 0, nothing));
    CHECK(!gguf_init_from_callback(NULL, NULL, 0, 100, nothing));
    CHECK(strcmp(gguf_type_name(GGUF_TYPE_ARRAY), "arr") == 0 && !gguf_type_name(GGUF_TYPE_COUNT));
    gguf_free(NULL);
    gguf_free(sample);
    ggml_free(tensors);
    return 0;
}
