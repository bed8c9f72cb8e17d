// Lets one test serve every release. Include it after ggml's headers.
//
// The generated facts.h has IF_CAPABILITY(...) and UNLESS_CAPABILITY(...), which keep or drop their arguments.
// It also turns each function or value NAME that the release lacks into a stand-in, and defines LACKS_NAME.
#pragma once

#include "check.h"

#include <string.h>

enum { lacked_value };

static inline struct ggml_tensor *lacked_function(const void *first, ...) {
    CHECK(first && !"a test called a function that its release lacks");
    return NULL;
}

#define WITH_LACKED_NAMES
#include "facts.h"

// Whether the release has all that an expression names.
#define TEXT_OF(...) #__VA_ARGS__
#define IS_IN_RELEASE(...) (!strstr(TEXT_OF(__VA_ARGS__), "lacked_"))

// The arguments of ggml_set_param.
#define PARAM(context, tensor) IF_SET_PARAM_CONTEXT(context, ) tensor
