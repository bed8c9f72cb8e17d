// These give their message to the abort callback, and abort. They stay on in release builds.
#define GGML_ABORT(...) ggml_abort(__FILE__, __LINE__, __VA_ARGS__)
#define GGML_ASSERT(condition) if (!(condition)) GGML_ABORT("GGML_ASSERT(%s) failed", #condition)

struct ggml_object;
typedef struct ggml_bf16_t ggml_bf16_t;
typedef struct ggml_fp8_e4m3_t ggml_fp8_e4m3_t;
