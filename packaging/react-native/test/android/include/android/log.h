#pragma once

#include <stdarg.h>

typedef enum {
    ANDROID_LOG_DEFAULT = 1,
    ANDROID_LOG_VERBOSE,
    ANDROID_LOG_DEBUG,
    ANDROID_LOG_INFO,
    ANDROID_LOG_WARN,
    ANDROID_LOG_ERROR
} android_LogPriority;

#ifdef __cplusplus
extern "C" {
#endif
int __android_log_print(int priority, const char *tag, const char *format, ...);
int __android_log_vprint(int priority, const char *tag, const char *format, va_list arguments);
#ifdef __cplusplus
}
#endif
