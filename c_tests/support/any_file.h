// What must hold for any bytes that are offered as a GGUF file.
#pragma once

#include "sample_file.h"

static int refusals_logged;

static inline void count_refusal(enum ggml_log_level level, const char *text, void *unused) {
    (void)unused;
    refusals_logged += level == GGML_LOG_LEVEL_ERROR && strstr(text, "cannot read GGUF");
}

static inline struct bytes header_bytes(const struct gguf_context *gguf) {
    struct bytes bytes = {NULL, gguf_get_meta_size(gguf)};
    gguf_get_meta_data(gguf, bytes.data = malloc(bytes.size));
    return bytes;
}

static inline void check_lookups(const struct gguf_context *gguf, struct ggml_context *ctx, struct bytes file) {
    for (int64_t id = 0; id < gguf_get_n_kv(gguf); id++) {
        CHECK(gguf_find_key(gguf, gguf_get_key(gguf, id)) == id);
        const bool has_strings =
            gguf_get_kv_type(gguf, id) == GGUF_TYPE_ARRAY && gguf_get_arr_type(gguf, id) == GGUF_TYPE_STRING;
        for (size_t i = 0; has_strings && i < gguf_get_arr_n(gguf, id); i++) {
            CHECK(strlen(gguf_get_arr_str(gguf, id, i)) < file.size);
        }
    }
    struct ggml_tensor *t = ggml_get_first_tensor(ctx);
    // With data, the first tensor holds all of it.
    t = t && !ggml_get_no_alloc(ctx) ? ggml_get_next_tensor(ctx, t) : t;
    for (int64_t id = 0; id < gguf_get_n_tensors(gguf); id++, t = ggml_get_next_tensor(ctx, t)) {
        CHECK(gguf_find_tensor(gguf, t->name) == id && gguf_get_tensor_size(gguf, id) == ggml_nbytes(t));
        if (t->data) {
            CHECK(memcmp(t->data, file.data + gguf_get_data_offset(gguf) + gguf_get_tensor_offset(gguf, id),
                         ggml_nbytes(t)) == 0);
        }
    }
}

static inline void check_rewriting(const struct gguf_context *gguf) {
    const struct bytes written = header_bytes(gguf);
    struct gguf_context *reread =
        gguf_init_from_buffer(written.data, written.size, (struct gguf_init_params){true, NULL});
    CHECK(reread);
    const struct bytes again = header_bytes(reread);
    CHECK(same_bytes(written, again));
    gguf_free(reread);
    free(written.data);
    free(again.data);
}

// The file is refused with one line in the log, or else is sound and can be written again. Returns whether it loads.
static inline bool check_any_file(struct bytes file) {
    ggml_log_set(count_refusal, NULL);
    bool loads[4];
    for (int way = 0; way < 4; way++) {
        struct ggml_context *ctx = NULL;
        const struct gguf_init_params params = {way < 2, &ctx};
        refusals_logged = 0;
        struct gguf_context *gguf = way % 2 ? gguf_init_from_callback(read_from_bytes, &file, 24, file.size, params)
                                            : gguf_init_from_buffer(file.data, file.size, params);
        loads[way] = gguf;
        CHECK(refusals_logged == !gguf && !ctx == !gguf);
        if (gguf) {
            check_lookups(gguf, ctx, file);
            // Writing pads to the alignment, which a file with no tensors can put at 2 GiB.
            if (gguf_get_alignment(gguf) <= 4096) {
                check_rewriting(gguf);
            }
        }
        ggml_free(ctx);
        gguf_free(gguf);
    }
    CHECK(loads[0] == loads[1] && loads[2] == loads[3] && loads[0] >= loads[2]);
    return loads[2];
}
