// The CPU backend.
#pragma once

#include "ggml-backend.h"
#include "ggml.h"

@DECLARATIONS@
