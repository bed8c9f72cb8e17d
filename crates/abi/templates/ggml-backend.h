// Buffers, devices, backends, their registry, and the scheduler that spreads a graph over them.
#pragma once

#include "ggml-alloc.h"
#include "ggml.h"

@CONSTANTS@

// Marks the functions that a backend exports.
#ifdef GGML_BACKEND_SHARED
#define GGML_BACKEND_API __attribute__((visibility("default"))) extern
#else
#define GGML_BACKEND_API extern
#endif

@DECLARATIONS@
