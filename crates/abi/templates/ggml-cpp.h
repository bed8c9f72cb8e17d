// Owning pointers for C++.
#pragma once

#ifndef __cplusplus
#error "ggml-cpp.h needs C++"
#endif

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml.h"
#include "gguf.h"

#include <memory>

// Declares NAME_ptr and NAME_deleter.
#define RGGML_OWNER(name, release)                                   \
    struct name##_deleter {                                          \
        void operator()(struct name *owned) const { release(owned); } \
    };                                                               \
    using name##_ptr = std::unique_ptr<struct name, name##_deleter>

RGGML_OWNER(ggml_context, ggml_free);
RGGML_OWNER(gguf_context, gguf_free);
RGGML_OWNER(ggml_gallocr, ggml_gallocr_free);
RGGML_OWNER(ggml_backend, ggml_backend_free);
RGGML_OWNER(ggml_backend_buffer, ggml_backend_buffer_free);
RGGML_OWNER(ggml_backend_event, ggml_backend_event_free);
RGGML_OWNER(ggml_backend_sched, ggml_backend_sched_free);

#undef RGGML_OWNER
