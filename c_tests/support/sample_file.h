// A GGUF file with every kind of value, and ways to hold files in memory.
// Define GGUF_CALL first to choose the library that builds the sample.
#pragma once

#include "check.h"
#include "gguf.h"

#include <string.h>

#ifndef GGUF_CALL
#define GGUF_CALL(function) function
#endif

struct bytes {
    unsigned char *data;
    size_t size;
};

static inline struct bytes read_stream(FILE *file) {
    CHECK(fseek(file, 0, SEEK_END) == 0);
    struct bytes bytes = {NULL, (size_t)ftell(file)};
    rewind(file);
    bytes.data = malloc(bytes.size + 1);
    CHECK(fread(bytes.data, 1, bytes.size, file) == bytes.size);
    return bytes;
}

static inline struct bytes read_path(const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file);
    struct bytes bytes = read_stream(file);
    fclose(file);
    return bytes;
}

static inline bool same_bytes(struct bytes a, struct bytes b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline struct bytes written_bytes(const struct gguf_context *gguf, bool only_meta) {
    FILE *file = tmpfile();
    CHECK(file && GGUF_CALL(gguf_write_to_file_ptr)(gguf, file, only_meta));
    struct bytes bytes = read_stream(file);
    fclose(file);
    return bytes;
}

// Three tensors whose sizes all need padding: 60, 108 and 1 bytes.
static inline struct ggml_context *sample_tensors(void) {
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){.mem_size = 4096});
    struct ggml_tensor *tensors[] = {
        ggml_set_name(ggml_new_tensor_2d(ctx, GGML_TYPE_F32, 3, 5), "matrix"),
        ggml_set_name(ggml_new_tensor_4d(ctx, GGML_TYPE_Q4_0, 64, 1, 1, 3), "quantised"),
        ggml_set_name(ggml_new_tensor_1d(ctx, GGML_TYPE_I8, 1), "scalar"),
    };
    for (size_t t = 0; t < COUNT_OF(tensors); t++) {
        for (size_t i = 0; i < ggml_nbytes(tensors[t]); i++) {
            ((unsigned char *)tensors[t]->data)[i] = (unsigned char)(i * 7 + t + 1);
        }
    }
    return ctx;
}

static inline struct gguf_context *sample_file(struct ggml_context *tensors) {
    struct gguf_context *gguf = GGUF_CALL(gguf_init_empty)();
    GGUF_CALL(gguf_set_val_u8)(gguf, "u8", 200);
    GGUF_CALL(gguf_set_val_i8)(gguf, "i8", -100);
    GGUF_CALL(gguf_set_val_u16)(gguf, "u16", 60000);
    GGUF_CALL(gguf_set_val_i16)(gguf, "i16", -30000);
    GGUF_CALL(gguf_set_val_u32)(gguf, "u32", 4000000000u);
    GGUF_CALL(gguf_set_val_i32)(gguf, "i32", -2000000000);
    GGUF_CALL(gguf_set_val_f32)(gguf, "f32", 1.5f);
    GGUF_CALL(gguf_set_val_u64)(gguf, "u64", UINT64_MAX);
    GGUF_CALL(gguf_set_val_i64)(gguf, "i64", INT64_MIN);
    GGUF_CALL(gguf_set_val_f64)(gguf, "f64", 0.1);
    GGUF_CALL(gguf_set_val_bool)(gguf, "bool", true);
    GGUF_CALL(gguf_set_val_str)(gguf, "str", "not \xff UTF-8");
    GGUF_CALL(gguf_set_arr_data)(gguf, "shorts", GGUF_TYPE_INT16, (int16_t[]){1, -2, 3}, 3);
    GGUF_CALL(gguf_set_arr_data)(gguf, "flags", GGUF_TYPE_BOOL, (bool[]){true, false}, 2);
    GGUF_CALL(gguf_set_arr_data)(gguf, "nothing", GGUF_TYPE_FLOAT64, NULL, 0);
    GGUF_CALL(gguf_set_arr_str)(gguf, "tokens", (const char *[]){"a", "", "a token too long for a small string"}, 3);
    for (struct ggml_tensor *t = ggml_get_first_tensor(tensors); t; t = ggml_get_next_tensor(tensors, t)) {
        GGUF_CALL(gguf_add_tensor)(gguf, t);
    }
    return gguf;
}

// A reader callback over `struct bytes`.
static inline size_t read_from_bytes(void *userdata, void *output, uint64_t offset, size_t len) {
    const struct bytes *bytes = userdata;
    CHECK(len > 0);
    if (offset >= bytes->size) {
        return 0;
    }
    len = len < bytes->size - offset ? len : (size_t)(bytes->size - offset);
    memcpy(output, bytes->data + offset, len);
    return len;
}
