// Lists the keys and the tensors of a GGUF file. The names are llama.rn's.

#include <gguf.h>

#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s FILE.gguf\n", argv[0]);
        return 2;
    }
    struct lm_gguf_context *file = lm_gguf_init_from_file(argv[1], (struct lm_gguf_init_params){.no_alloc = true});
    if (!file) {
        return 1; // The library has logged the cause.
    }
    for (int64_t key = 0; key < lm_gguf_get_n_kv(file); key++) {
        printf("key %s: %s\n", lm_gguf_get_key(file, key), lm_gguf_type_name(lm_gguf_get_kv_type(file, key)));
    }
    for (int64_t tensor = 0; tensor < lm_gguf_get_n_tensors(file); tensor++) {
        const char *type = lm_ggml_type_name(lm_gguf_get_tensor_type(file, tensor));
        const size_t size = lm_gguf_get_tensor_size(file, tensor);
        printf("tensor %s: %s, %zu bytes\n", lm_gguf_get_tensor_name(file, tensor), type, size);
    }
    lm_gguf_free(file);
    return 0;
}
