// Both libraries write the same bytes, and make the same of every file, sound or damaged.
// Any arguments are sound files, to read in place of the samples.
#include "oracle.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bool on_oracle;
#define GGUF_CALL(function) (on_oracle ? ORACLE(function) : function)
#include "sample_file.h"

static void ignore_log(enum ggml_log_level level, const char *text, void *user_data) {
    (void)level, (void)text, (void)user_data;
}

static void ignore_abort(const char *message) { (void)message; }

// All that a caller can see of a file, or nothing if it is refused.
static struct bytes describe(struct bytes file, bool no_alloc) {
    struct ggml_context *ctx = NULL;
    struct gguf_init_params params = {no_alloc, &ctx};
    struct gguf_context *gguf = GGUF_CALL(gguf_init_from_buffer)(file.data, file.size, params);
    FILE *out = tmpfile();
    if (gguf) {
        fprintf(out, "%zu %zu %zu %zu\n", GGUF_CALL(gguf_get_data_offset)(gguf), GGUF_CALL(gguf_get_alignment)(gguf),
                GGUF_CALL(ggml_used_mem)(ctx), GGUF_CALL(ggml_get_mem_size)(ctx));
        for (int64_t id = 0; id < GGUF_CALL(gguf_get_n_kv)(gguf); id++) {
            const char *key = GGUF_CALL(gguf_get_key)(gguf, id);
            fprintf(out, "%s %d %zu\n", key, (int)GGUF_CALL(gguf_find_key)(gguf, key),
                    GGUF_CALL(gguf_get_arr_n)(gguf, id));
        }
        struct ggml_tensor *tensor = GGUF_CALL(ggml_get_first_tensor)(ctx);
        for (; tensor; tensor = GGUF_CALL(ggml_get_next_tensor)(ctx, tensor)) {
            fprintf(out, "%s %d\n", tensor->name, tensor->type);
            fwrite(tensor->ne, sizeof tensor->ne, 1, out);
            fwrite(tensor->nb, sizeof tensor->nb, 1, out);
            if (tensor->data) {
                fwrite(tensor->data, ggml_nbytes(tensor), 1, out);
            }
        }
        CHECK(GGUF_CALL(gguf_write_to_file_ptr)(gguf, out, true));
    }
    struct bytes description = read_stream(out);
    fclose(out);
    GGUF_CALL(ggml_free)(ctx);
    GGUF_CALL(gguf_free)(gguf);
    return description;
}

// Returns whether the file was accepted.
static bool read_alike(struct bytes file, bool no_alloc, size_t position) {
    on_oracle = false;
    struct bytes ours = describe(file, no_alloc);
    on_oracle = true;
    struct bytes theirs = describe(file, no_alloc);
    if (!same_bytes(ours, theirs)) {
        fprintf(stderr, "changed at byte %zu: we see %zu bytes, and the C library %zu\n", position, ours.size,
                theirs.size);
        exit(1);
    }
    free(ours.data);
    free(theirs.data);
    return ours.size > 0;
}

// The C library gets a process of its own. It aborts if a tensor claims more than there is memory for,
// and that of llama.rn 0.12.9 divides by a dimension of 0.
static bool read_damaged_alike(struct bytes file, size_t position) {
    on_oracle = false;
    struct bytes ours = describe(file, false);
    free(ours.data);
    if (fork() == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        read_alike(file, false, position);
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0);
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    CHECK(status == 0 || signal == SIGFPE || (signal == SIGABRT && ours.size == 0));
    return ours.size > 0;
}

static struct bytes edited_sample(struct ggml_context *tensors, bool only_meta) {
    struct gguf_context *sample = sample_file(tensors), *copy = GGUF_CALL(gguf_init_empty)();
    GGUF_CALL(gguf_set_val_u32)(copy, GGUF_KEY_GENERAL_ALIGNMENT, 32);
    GGUF_CALL(gguf_set_arr_str)(copy, "u16", NULL, 0);
    GGUF_CALL(gguf_set_kv)(sample, copy);
    GGUF_CALL(gguf_remove_key)(sample, GGUF_KEY_GENERAL_ALIGNMENT);
    GGUF_CALL(gguf_set_tensor_type)(sample, "matrix", GGML_TYPE_F16);
    struct bytes file = written_bytes(sample, only_meta);
    GGUF_CALL(gguf_free)(copy);
    GGUF_CALL(gguf_free)(sample);
    return file;
}

static struct bytes written_alike(struct ggml_context *tensors, bool only_meta) {
    on_oracle = false;
    struct bytes ours = edited_sample(tensors, only_meta);
    on_oracle = true;
    struct bytes theirs = edited_sample(tensors, only_meta);
    CHECK(same_bytes(ours, theirs));
    free(theirs.data);
    return ours;
}

int main(int argc, char **argv) {
    ggml_log_set(ignore_log, NULL);
    ORACLE(ggml_log_set)(ignore_log, NULL);
    ORACLE(ggml_set_abort_callback)(ignore_abort);
    for (int i = 1; i < argc; i++) {
        puts(argv[i]);
        const struct bytes file = read_path(argv[i]);
        CHECK(read_alike(file, false, 0));
        free(file.data);
    }
    if (argc > 1) {
        return 0;
    }
    for (int type = 0; type < GGUF_TYPE_COUNT; type++) {
        CHECK(strcmp(gguf_type_name(type), ORACLE(gguf_type_name)(type)) == 0);
    }

    struct ggml_context *tensors = sample_tensors();
    struct bytes meta = written_alike(tensors, true), file = written_alike(tensors, false);
    CHECK(read_alike(file, false, 0) && read_alike(meta, true, 0));

    for (size_t size = 0; size < file.size; size++) {
        CHECK(!read_alike((struct bytes){file.data, size}, false, size));
        CHECK(read_alike((struct bytes){file.data, size}, true, size) == (size >= meta.size));
    }

    size_t accepted = 0;
    for (size_t position = 0; position < meta.size; position++) {
        const unsigned char original = file.data[position];
        for (unsigned step = 1; step <= 128; step = step == 1 ? 32 : step * 4) {
            file.data[position] = (unsigned char)(original + step);
            accepted += read_damaged_alike(file, position);
        }
        file.data[position] = original;
    }
    CHECK(accepted > 0);

    free(meta.data);
    free(file.data);
    ggml_free(tensors);
    return 0;
}
