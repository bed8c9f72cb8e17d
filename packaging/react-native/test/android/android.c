#include <android/log.h>
#include <stdio.h>

int __android_log_vprint(int priority, const char *tag, const char *format, va_list arguments) {
    fprintf(stderr, "%d %s: ", priority, tag);
    return vfprintf(stderr, format, arguments);
}

int __android_log_print(int priority, const char *tag, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int count = __android_log_vprint(priority, tag, format, arguments);
    va_end(arguments);
    return count;
}
