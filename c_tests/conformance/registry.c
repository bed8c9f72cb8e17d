// The registry, and backends in shared libraries.

#include "test_device.h"

static const char *family_name(ggml_backend_reg_t reg) {
    (void)reg;
    return "Family";
}

static size_t one_device(ggml_backend_reg_t reg) { return reg->context != NULL; }

static ggml_backend_dev_t family_device(ggml_backend_reg_t reg, size_t index) {
    CHECK(index == 0);
    return &TEST_DEVICE(reg)->device;
}

static void check_best_is(const char *name) {
    ggml_backend_t best = ggml_backend_init_best();
    CHECK(strcmp(ggml_backend_name(best), name) == 0);
    ggml_backend_free(best);
}

static void test_registering(void) {
    CHECK(ggml_backend_reg_count() == 1 && ggml_backend_dev_count() == 1);
    CHECK(ggml_backend_reg_by_name("cpu") == ggml_backend_cpu_reg() && !ggml_backend_init_by_name("gpu", NULL));
    CHECK(ggml_backend_reg_get_proc_address(ggml_backend_reg_get(0), "ggml_backend_set_n_threads"));
    check_best_is("CPU");

    struct test_device *d = test_device_new("Gpu");
    struct ggml_backend_reg family = {GGML_BACKEND_API_VERSION, {family_name, one_device, family_device, NULL}, d};
    d->device.reg = &family;
    ggml_backend_register(&family);
    ggml_backend_register(&family);
    ggml_backend_device_register(&d->device);
    CHECK(ggml_backend_reg_count() == 2 && ggml_backend_dev_count() == 2 && ggml_backend_dev_get(1) == &d->device);
    CHECK(ggml_backend_dev_by_name("GPU") == &d->device && !ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_ACCEL));
    CHECK(!ggml_backend_reg_get_proc_address(&family, "anything"));
    check_best_is("Gpu");

    ggml_backend_unload(&family);
    CHECK(ggml_backend_reg_count() == 1 && ggml_backend_dev_count() == 1);
    test_device_free(d);
}

#ifdef _WIN32
#define PLUGIN_FILE "ggml-cuda-%s.dll"
#else
#define PLUGIN_FILE "libggml-cuda-%s.so"
#endif

static ggml_backend_reg_t load(const char *folder, const char *variant) {
    char path[4096];
    snprintf(path, sizeof path, "%s/" PLUGIN_FILE, folder, variant);
    return ggml_backend_load(path);
}

static void test_loading(const char *folder) {
    CHECK(!load(folder, "missing") && !load(folder, "unfit") && !load(folder, "old"));
    ggml_backend_reg_t slow = load(folder, "slow");
    CHECK(slow && slow == ggml_backend_reg_by_name("plugin 2") && slow == load(folder, "slow"));
    ggml_backend_unload(slow);
    CHECK(ggml_backend_reg_count() == 1);

    ggml_backend_load_all_from_path(folder);
    CHECK(ggml_backend_reg_count() == 2 && ggml_backend_reg_by_name("plugin 3"));
}

int main(void) {
    test_registering();
    const char *folder = getenv("RGGML_PLUGINS");
    if (!folder) {
        puts("skipped: RGGML_PLUGINS does not name the folder of the test backends");
        return 77;
    }
    test_loading(folder);
    return 0;
}
