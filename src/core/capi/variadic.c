// The C halves of the variadic exports: each formats its text and calls back into Rust.
// It includes no libc header, so that it compiles for a phone without that phone's SDK.

#include <stdarg.h>
#include <stddef.h>

#ifdef __MINGW32__
#define HIDDEN
// The system's own lacks %zu.
#define vsnprintf __mingw_vsnprintf
#else
#define HIDDEN __attribute__((visibility("hidden")))
#endif

struct ggml_tensor;

int vsnprintf(char *buffer, size_t size, const char *format, va_list arguments);
void *malloc(size_t size);
void free(void *pointer);

struct ggml_tensor *ggml_set_name(struct ggml_tensor *tensor, const char *name);
_Noreturn void rggml_abort_text(const char *file, int line, const char *text);
void rggml_log_text(int level, const char *text);

HIDDEN _Noreturn void rggml_abort_variadic(const char *file, int line, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rggml_abort_text(file, line, text);
}

HIDDEN struct ggml_tensor *rggml_format_name_variadic(struct ggml_tensor *tensor, const char *format, ...) {
    char name[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return ggml_set_name(tensor, name);
}

HIDDEN void rggml_log_internal_variadic(int level, const char *format, ...) {
    if (!format) {
        return;
    }
    char start[256];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(start, sizeof start, format, arguments);
    va_end(arguments);

    char *whole = length >= (int)sizeof start ? malloc((size_t)length + 1) : NULL;
    if (whole) {
        va_start(arguments, format);
        vsnprintf(whole, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    rggml_log_text(level, whole ? whole : start);
    free(whole);
}
