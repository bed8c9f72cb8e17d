// Graphs and GGUF files: each library writes the same bytes, and reads the other's.

#include "classic.h"

#include <unistd.h>

static char path[] = "/tmp/classic-XXXXXX";
static unsigned char bytes[1 << 15];
static size_t size;

static void read_file(void) {
    FILE *file = fopen(path, "rb");
    size = fread(bytes, 1, sizeof bytes, file);
    CHECK(feof(file) && fclose(file) == 0);
}

static void write_file(size_t length) {
    FILE *file = fopen(path, "wb");
    CHECK(fwrite(bytes, 1, length, file) == length && fclose(file) == 0);
}

static void note_file(void) {
    read_file();
    for (size_t i = 0; i < size; i++) note(bytes[i]);
}

static tensor *layer(void) {
    tensor *product = OP(ggml_mul_mat, named(H(8, 6), "weights"), named(R(8, 5), "input"));
    tensor *part = OP(ggml_view_2d, OP(ggml_reshape_2d, product, 10, 3), 4, 3, 40, 8);
    tensor *turned = OP(ggml_cont, OP(ggml_permute, OP(ggml_transpose, part), 1, 0, 2, 3));
    return named(OP(ggml_rms_norm, turned, 1e-3f), "result");
}

static void export_graph(void) {
    CALL(ggml_build_forward_expand)(graph, layer());
    CALL(ggml_graph_export)(graph, path);
}

// Gives whether the file was taken.
static bool import_graph(bool compute) {
    struct ggml_context *data = NULL, *rest = NULL;
    struct ggml_cgraph *imported = CALL(ggml_graph_import)(path, &data, &rest);
    if (imported && compute) {
        run(imported);
        note_elements(CALL(ggml_graph_get_tensor)(imported, "result"));
    }
    CHECK(!imported == !data && !imported == !rest);
    CALL(ggml_free)(data);
    CALL(ggml_free)(rest);
    return imported;
}

// Ours refuses them or keeps within them. The C library does neither.
static void test_damaged_graphs(void) {
    on_oracle = false;
    read_file();
    for (size_t length = 0; length < size; length += 7) {
        write_file(length);
        CHECK(!import_graph(false));
    }
    int refused = 0;
    for (size_t i = 0; i < size; i++) {
        bytes[i] ^= 0x80;
        write_file(size);
        refused += !import_graph(false);
        bytes[i] ^= 0x80;
    }
    CHECK(refused > 100);
}

static void write_gguf(void) {
    struct gguf_context *file = CALL(gguf_init_empty)();
    CALL(gguf_set_val_u32)(file, "answer", 42);
    CALL(gguf_set_val_str)(file, "name", "héllo");
    CALL(gguf_set_arr_data)(file, "numbers", GGUF_TYPE_INT16, (int16_t[]){1, -2, 3}, 3);
    CALL(gguf_set_arr_str)(file, "words", (const char *[]){"a", "bc"}, 2);
    CALL(gguf_add_tensor)(file, named(R(32, 3), "first"));
    CALL(gguf_add_tensor)(file, named(R(5), "second"));
    const tensor *smaller = RANDOM(GGML_TYPE_Q4_0, 32, 3);
    CALL(gguf_set_tensor_type)(file, "first", smaller->type);
    CALL(gguf_set_tensor_data)(file, "first", smaller->data, ggml_nbytes(smaller));
    note(CALL(gguf_get_meta_size)(file));
    CALL(gguf_write_to_file)(file, path, false);
    CALL(gguf_free)(file);
}

static void read_gguf(void) {
    struct ggml_context *tensors = NULL;
    struct gguf_context *file = CALL(gguf_init_from_file)(path, (struct gguf_init_params){false, &tensors});
    note(CALL(gguf_get_version)(file));
    note(CALL(gguf_get_n_kv)(file));
    note(CALL(gguf_find_key)(file, "absent"));
    note(CALL(gguf_get_val_u32)(file, CALL(gguf_find_key)(file, "answer")));
    note(CALL(gguf_get_arr_n)(file, 2));
    CHECK(strcmp(CALL(gguf_get_arr_str)(file, 3, 1), "bc") == 0 &&
          strcmp(CALL(gguf_get_tensor_name)(file, 1), "second") == 0);
    note(CALL(gguf_get_n_tensors)(file));
    note(CALL(gguf_find_tensor)(file, "second"));
    note(CALL(gguf_get_data_offset)(file));
    const tensor *second = CALL(ggml_get_tensor)(tensors, "second");
    CHECK(second->data == (char *)CALL(gguf_get_data)(file) + CALL(gguf_get_tensor_offset)(file, 1));
    note_elements(second);
    CALL(gguf_free)(file);
    CALL(ggml_free)(tensors);
}

int main(void) {
    CHECK(close(mkstemp(path)) == 0);
    AGREE(0, write_gguf(), note_file());
    AGREE(0, read_gguf());
    AGREE(0, export_graph(), note_file());
    // The C library's own reader loses the offset of a view that is viewed again.
    AGREE(1e-3, on_oracle ? note_result(layer()) : (void)import_graph(true));
    test_damaged_graphs();
    CHECK(unlink(path) == 0);
    return conclude();
}
