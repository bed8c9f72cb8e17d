// Reads and writes GGUF model files.
#pragma once

#include "ggml.h"

@CONSTANTS@
#define GGUF_MAGIC "GGUF"
#define GGUF_KEY_GENERAL_ALIGNMENT "general.alignment"

@DECLARATIONS@
