// A failed write is reported and destroys nothing, and only a regular file is ever replaced.
#include "sample_file.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int errors;

static void count_errors(enum ggml_log_level level, const char *text, void *user_data) {
    (void)user_data;
    errors += level == GGML_LOG_LEVEL_ERROR && strstr(text, "cannot write");
}

static void check_holds(const char *path, struct bytes expected) {
    struct bytes found = read_path(path);
    CHECK(same_bytes(found, expected));
    free(found.data);
}

// A limit on the size of files stands in for a full disk.
static void survives_a_failure_at_each_byte(struct gguf_context *sample, struct bytes file) {
    struct gguf_context *empty = gguf_init_empty();
    CHECK(gguf_write_to_file(empty, "model", false));
    struct bytes old = read_path("model");

    struct rlimit unlimited;
    CHECK(getrlimit(RLIMIT_FSIZE, &unlimited) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    for (size_t room = 0; room < file.size; room++) {
        FILE *stream = tmpfile();
        errors = 0;
        CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, unlimited.rlim_max}) == 0);
        bool any_written = gguf_write_to_file(sample, "model", false) || gguf_write_to_file(sample, "new", false) ||
                           gguf_write_to_file_ptr(sample, stream, false);
        CHECK(setrlimit(RLIMIT_FSIZE, &unlimited) == 0);
        CHECK(!any_written && errors == 3 && access("new", F_OK) != 0);
        check_holds("model", old);
        fclose(stream);
    }
    CHECK(!gguf_write_to_file(sample, "missing/model", false) && !gguf_write_to_file(sample, ".", false));
    CHECK(gguf_write_to_file(sample, "model", false));
    check_holds("model", file);
    CHECK(unlink("model") == 0);
    free(old.data);
    gguf_free(empty);
}

static void writes_into_a_pipe(struct gguf_context *sample, struct bytes file) {
    CHECK(mkfifo("pipe", 0600) == 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    CHECK(reader >= 0 && gguf_write_to_file(sample, "pipe", false));
    unsigned char received[4096];
    CHECK(same_bytes((struct bytes){received, (size_t)read(reader, received, sizeof received)}, file));
    struct stat status;
    CHECK(stat("pipe", &status) == 0 && S_ISFIFO(status.st_mode));
    CHECK(close(reader) == 0 && unlink("pipe") == 0);
}

// This is how Android apps name a document that they were handed.
static void writes_through_a_descriptor(struct gguf_context *sample, struct bytes file) {
    FILE *opened = fopen("document", "w+b");
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(opened));
    CHECK(gguf_write_to_file(sample, path, false));
    struct bytes found = read_stream(opened);
    CHECK(same_bytes(found, file));
    free(found.data);
    CHECK(fclose(opened) == 0 && unlink("document") == 0);
}

// The C library writes the key, lays the file out for 32, and cannot read it back.
static void honours_a_new_alignment(struct gguf_context *sample) {
    gguf_set_val_u32(sample, GGUF_KEY_GENERAL_ALIGNMENT, 256);
    CHECK(gguf_get_alignment(sample) == 256 && gguf_get_tensor_offset(sample, 2) == 512);
    struct bytes file = written_bytes(sample, false);
    struct ggml_context *ctx = NULL;
    struct gguf_context *read = gguf_init_from_buffer(file.data, file.size, (struct gguf_init_params){false, &ctx});
    CHECK(read && *(const char *)ggml_get_tensor(ctx, "scalar")->data == 3);
    free(file.data);
    gguf_free(read);
    ggml_free(ctx);
}

// The C library frees the old value before it reads the new one.
static void sets_a_key_from_itself(struct gguf_context *sample) {
    int64_t id = gguf_find_key(sample, "tokens");
    gguf_set_val_str(sample, gguf_get_key(sample, id), gguf_get_arr_str(sample, id, 0));
    gguf_set_kv(sample, sample);
    CHECK(strcmp(gguf_get_val_str(sample, gguf_find_key(sample, "tokens")), "a") == 0);
}

int main(void) {
    char folder[] = "gguf-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    ggml_log_set(count_errors, NULL);
    struct ggml_context *tensors = sample_tensors();
    struct gguf_context *sample = sample_file(tensors);
    struct bytes file = written_bytes(sample, false);

    survives_a_failure_at_each_byte(sample, file);
    writes_into_a_pipe(sample, file);
    writes_through_a_descriptor(sample, file);
    honours_a_new_alignment(sample);
    sets_a_key_from_itself(sample);

    // This fails if a temporary file was left behind.
    CHECK(chdir("..") == 0 && rmdir(folder) == 0);
    free(file.data);
    gguf_free(sample);
    ggml_free(tensors);
    return 0;
}
