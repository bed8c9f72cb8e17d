#include "rggml-options.h"

#include <stdlib.h>

// It stays on in release builds.
#define GGML_ASSERT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition), abort()))

// An IEEE half-precision float, or its bits.
#ifdef __ARM_NEON
typedef __fp16 ggml_fp16_t;
#else
typedef uint16_t ggml_fp16_t;
#endif

static const size_t GGML_OBJECT_SIZE = 3 * sizeof(void *) + 8;

typedef struct quantize_fns_t quantize_fns_t;
