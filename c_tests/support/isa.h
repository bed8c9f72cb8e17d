// For tests that run once for each RGGML_ISA.
#pragma once

#include "check.h"
#ifndef RGGML_HAS_CLASSIC
#include "ggml-cpu.h"
#endif

#include <string.h>

// Skips the test on a CPU that lacks the instruction set, and checks that the queries report it.
__attribute__((constructor)) static void check_isa(void) {
    const char *isa = getenv("RGGML_ISA");
    if (!isa) {
        return;
    }
#ifdef RGGML_HAS_CLASSIC
    const char *in_use = ggml_cpu_has_avx512_vnni() ? "avx512"
                         : ggml_cpu_has_avx2()      ? "avx2"
                         : ggml_cpu_has_neon()      ? "neon"
                                                    : "portable";
#else
    const char *in_use = ggml_cpu_has_avx512_vnni()   ? "avx512"
                         : ggml_cpu_has_avx_vnni()    ? "avxvnni"
                         : ggml_cpu_has_avx2()        ? "avx2"
                         : ggml_cpu_has_matmul_int8() ? "i8mm"
                         : ggml_cpu_has_dotprod()     ? "dotprod"
                         : ggml_cpu_has_neon()        ? "neon"
                                                      : "portable";
    ggml_backend_reg_t cpu = ggml_backend_cpu_reg();
    const struct ggml_backend_feature *feature =
        ((ggml_backend_get_features_t)ggml_backend_reg_get_proc_address(cpu, "ggml_backend_get_features"))(cpu);
    while (strcmp(feature->name, "RGGML") != 0) {
        feature++;
    }
    // Not every ggml has a query for what these add.
    const char *queried = strcmp(feature->value, "fhm") == 0        ? "dotprod"
                          : strstr("bf16 sme sme2", feature->value) ? "i8mm"
                                                                    : feature->value;
    CHECK(strcmp(queried, in_use) == 0);
    in_use = feature->value;
#endif
    if (strcmp(isa, in_use) != 0) {
        printf("skipped: this CPU cannot run %s\n", isa);
        exit(77);
    }
}
