// test-gguf calls this C++ function of the C library's, which is no part of the C ABI.
#include "gguf.h"

size_t gguf_type_size(enum gguf_type type) {
    const size_t sizes[GGUF_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    return unsigned(type) < GGUF_TYPE_COUNT ? sizes[type] : 0;
}
