// A backend in a shared library, with no devices. The build sets its score and its API version.

#include "ggml-backend-impl.h"

#define TEXT_OF(number) #number
#define NAME(score) "plugin " TEXT_OF(score)

static const char *name(ggml_backend_reg_t reg) { return reg->context; }

static size_t device_count(ggml_backend_reg_t reg) {
    (void)reg;
    return 0;
}

int ggml_backend_score(void) { return SCORE; }

ggml_backend_reg_t ggml_backend_init(void) {
    static struct ggml_backend_reg reg = {
        GGML_BACKEND_API_VERSION - AGE, {name, device_count, NULL, NULL}, NAME(SCORE)};
    return &reg;
}
