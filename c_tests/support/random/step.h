// One op of a random graph.
#pragma once

#include "operands.h"

#include <functional>

// An element may be off by this, times the sum of the largest result and the product of the largest operands.
constexpr double ROUNDING = 2e-5, HALF_ROUNDING = 2e-3, BYTE_ROUNDING = 1e-2;

struct Step {
    // A missing one is null.
    std::vector<tensor *> operands;
    // Runs twice: on the operands, and for the C library on dense f32 copies of them.
    std::function<tensor *(ggml_context *, tensor *const *)> build;
    double tolerance = ROUNDING;
};

// In the expression, `c` is the context and `t` the operands.
#define OP(...) [=](ggml_context *c, [[maybe_unused]] tensor *const *t) { return __VA_ARGS__; }

struct Kind {
    const char *name;
    Step (*draw)(Operands &);
};
