// An application's own backends start on the registry's first use, and come before the CPU.

#include "check.h"
#include "ggml-backend-impl.h"

// No public header declares it.
void rggml_backend_add_builtin(ggml_backend_init_t reg_function);

static size_t no_devices(ggml_backend_reg_t reg) {
    (void)reg;
    return 0;
}

static struct ggml_backend_reg families[2];
static int started;

static ggml_backend_reg_t start_next(void) {
    families[started].iface.get_device_count = no_devices;
    return &families[started++];
}

static ggml_backend_reg_t start_nothing(void) { return NULL; }

int main(void) {
    rggml_backend_add_builtin(start_nothing);
    rggml_backend_add_builtin(start_next);
    CHECK(started == 0);
    CHECK(ggml_backend_reg_count() == 2 && ggml_backend_reg_get(0) == &families[0]);
    rggml_backend_add_builtin(start_next);
    CHECK(ggml_backend_reg_count() == 3 && ggml_backend_reg_get(2) == &families[1]);
    return 0;
}
