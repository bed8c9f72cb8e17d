// A failure is reported, at once and with its cause, when the heap gives nothing at all.
#include "scarce_memory.h"

#include "aborts.h"
#include "ggml-cpu.h"
#include "gguf.h"

#include <limits.h>

// For a child that should abort. If it hangs, the alarm ends it with another signal.
static void starve(ggml_abort_callback_t callback) {
    alarm(30);
    ggml_set_abort_callback(callback);
    first_refused = requests = 0;
    last_refused = LONG_MAX;
}

static bool has_backtrace(void) { return strstr(abort_output, "ggml.so+0x") || strstr(abort_output, "ggml.so.0+0x"); }

static void aborts(struct ggml_context *ctx) {
    CHECK_ABORTS("file.c:7: why\n", starve(NULL), ggml_abort("file.c", 7, "%s", "why"));
    CHECK(has_backtrace() && strstr(abort_output, " rggml_abort_text\n"));
    CHECK_ABORTS("file.c:7: why\n", setenv("GGML_NO_BACKTRACE", "1", 1), starve(NULL), ggml_abort("file.c", 7, "why"));
    CHECK(!has_backtrace());

    // Text may be cut in the middle of a character.
    CHECK_ABORTS("callback: file.c:7: caf\uFFFD", starve(echo_abort), ggml_abort("file.c", 7, "caf\xC3"));
    struct ggml_tensor *a = ggml_set_name(ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 3), "caf\xC3");
    struct ggml_tensor *b = ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 2);
    CHECK_ABORTS("ADD needs", starve(NULL), ggml_add(ctx, a, b));
    CHECK(strstr(abort_output, "caf\uFFFD"));

    struct gguf_context *file = gguf_init_empty();
    CHECK_ABORTS("memory", starve(NULL), gguf_set_val_str(file, "key", "value"));
    gguf_free(file);
}

// An operand that shrinks after its node is built trips one of the kernels' own assertions.
static void panics(struct ggml_context *ctx) {
    struct ggml_tensor *a = ggml_set_zero(ggml_new_tensor_2d(ctx, GGML_TYPE_F32, 4, 2));
    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, ggml_neg(ctx, a));
    // The first run leaves all the memory that the second needs.
    CHECK_ABORTS("callback: rggml: internal error", ggml_graph_compute_with_ctx(ctx, graph, 1), a->ne[1] = 1,
                 starve(echo_abort), ggml_graph_compute_with_ctx(ctx, graph, 1));
    CHECK(strstr(abort_output, ".rs:") && strstr(abort_output, "outside its tensor"));
}

// The child aborts only to hand its log over.
static void logs(void) {
    const struct gguf_init_params params = {true, NULL};
    CHECK_ABORTS("No such file", starve(NULL); CHECK(!gguf_init_from_file("/no/such/model", params)); abort());
    CHECK_ABORTS("memory", starve(NULL); CHECK(!ggml_init((struct ggml_init_params){1 << 20, NULL, false}));
                 fputs("returned", stderr); abort());
    CHECK(strstr(abort_output, "returned"));
}

int main(void) {
    // This makes Rust's own reports want the heap too.
    CHECK(setenv("RUST_BACKTRACE", "1", 1) == 0 && unsetenv("GGML_NO_BACKTRACE") == 0);
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){1 << 20, NULL, false});
    aborts(ctx);
    panics(ctx);
    logs();
    ggml_free(ctx);
}
